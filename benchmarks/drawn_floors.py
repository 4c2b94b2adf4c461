"""What drawn floors cost: the vector env's speed beside a fixed floor's, its start and its memory, and a grading."""

import argparse
import subprocess
import sys
import time
from itertools import pairwise
from statistics import median

import gymnasium
import numpy as np

import agents
from agents.grading import exact, floors
from benchmarks.loops import GAMES
from benchmarks.output import table

ID = "mainspring_env:Mainspring-v0"
ROUNDS = 50
HIDDEN = (256, 256)

# It prints the seconds to the first step, and its peak memory in MB after many more.
START = f"""
import resource, sys, time, gymnasium, numpy
env = gymnasium.make_vec({ID!r}, {GAMES}, floor=sys.argv[1])
env.reset(seed=0)
env.step(env.action_space.sample())
print(time.process_time())
for _ in range(200):
    env.step(env.action_space.sample())
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000)
"""


def speeds(opponent: str, repeats: int) -> list[str]:
    """The two envs take turns. No game is played twice, so nothing is gained from remembering one."""
    envs = [gymnasium.make_vec(ID, GAMES, floor=floor, opponent=opponent, copy=False) for floor in ("crowded", "drawn")]
    rng, rates = np.random.default_rng(0), np.zeros((repeats, 2))
    for env in envs:
        env.reset(seed=0)
    for turn in np.ndindex(rates.shape):
        script, began = rng.integers(64, size=(ROUNDS, GAMES)), time.process_time()
        for actions in script:
            envs[turn[1]].step(actions)
        rates[turn] = script.size / (time.process_time() - began)
    figures = (f"{rate / 1e6:.1f}M" for rate in np.median(rates, axis=0))
    return [f"`{opponent}`", *figures, f"{median(rates[:, 1] / rates[:, 0]):.2f}"]


def start(floor: str, repeats: int) -> list[str]:
    command = [sys.executable, "-c", START, floor]
    runs = [subprocess.run(command, check=True, capture_output=True).stdout.split() for _ in range(1 + repeats)]
    seconds, peak = np.median(np.array(runs[1:], float), axis=0)  # the first may have compiled
    return [f"`{floor}`", f"{seconds:.2f}", f"{peak:.0f}"]


def grading() -> list[str]:
    game, rng = agents.make_game("mainspring-drawn"), np.random.default_rng(0)
    sizes = pairwise((game.encoding().size, *HIDDEN, game.encoding().actions))
    layers = tuple((rng.normal(0, ins**-0.5, (outs, ins)).astype("f4"), np.zeros(outs, "f4")) for ins, outs in sizes)
    agent = agents.load(game, agents.Network(layers, "relu", False))
    exact.of_variants(game, agent, game.floors.drawings[:1])  # type: ignore[attr-defined]
    began, spent = time.perf_counter(), time.process_time()
    floors.held_out(game, agent)
    return ["×".join(map(str, HIDDEN)), f"{time.perf_counter() - began:.1f}", f"{time.process_time() - spent:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    rows = [start(floor, repeats) for floor in ("crowded", "drawn")]
    table(f"A new process with {GAMES:,} games", ["Floor", "CPU seconds to the first step", "Peak MB"], rows)
    rows = [speeds(opponent, 10 * repeats) for opponent in ("random", "racer", "reader")]
    table("Steps a CPU second", ["Against", "`crowded`", "`drawn`", "Ratio"], rows)
    table("Grading the held-out floors", ["Network", "Seconds", "CPU seconds"], [grading()])


if __name__ == "__main__":
    main()
