"""One exact exploitability of a 64×64 network in each phantom game, asking included: CPU time and peak memory."""

import resource
import time
from itertools import pairwise
from multiprocessing import get_context

import numpy as np
from threadpoolctl import threadpool_limits

import agents
from agents.grading.exact import exploitability
from benchmarks.output import table
from benchmarks.waits import MAXRSS_BYTES
from duel_core import Game

GAMES = ("phantom-ttt", "phantom-ttt-abrupt", "dark-hex", "dark-hex-abrupt")
HIDDEN = (64, 64)


def random_network(game: Game) -> agents.Network:
    """Its softmax rules no move out, so it is asked about every decision that has a choice."""
    rng = np.random.default_rng(0)
    widths = (game.encoding().size, *HIDDEN, game.encoding().actions)
    layers = tuple(
        (rng.normal(0, inputs**-0.5, (outputs, inputs)).astype(np.float32), np.zeros(outputs, np.float32))
        for inputs, outputs in pairwise(widths)
    )
    return agents.Network(layers, "relu", masked=True)


def measure(name: str, repeats: int) -> list[str]:
    """A row of the table. The peak memory is the whole process's."""
    threadpool_limits(1)
    small = agents.make_game("dark-hex", rows=2, columns=2)
    exploitability(small, random_network(small))  # loads the compiled code
    game = agents.make_game(name)
    seconds = []
    for _ in range(repeats):
        began = time.process_time()
        exploitability(game, random_network(game))
        seconds.append(time.process_time() - began)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MAXRSS_BYTES
    return [
        f"`{name}`",
        f"{np.median(seconds):.1f} s",
        f"{min(seconds):.1f}–{max(seconds):.1f} s",
        f"{peak / 1e9:.2f} GB",
    ]


def grading(repeats: int, games: tuple[str, ...] = GAMES) -> None:
    """Print the table. Each game gets a new process, so that its peak memory is its own."""
    with get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rows = [pool.apply(measure, (name, repeats)) for name in games]
    table("One exact exploitability of a 64×64 network", ["", "CPU time", "range", "peak memory"], rows)
