"""Exact grading of OpenSpiel's games, beside OpenSpiel's own in C++: CPU time for one policy's exploitability.

Both are given the policy as a table, and OpenSpiel's is already in C++. The two take turns, and so share any load.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
import pyspiel
from open_spiel.python.policy import TabularPolicy
from scipy.special import softmax

import agents
from agents.grading import exact, strategies
from benchmarks.output import table

GAMES = ("kuhn_poker", "leduc_poker", "goofspiel(num_cards=4,imp_info=True)", "liars_dice")
SECONDS = 0.2  # for which one timing repeats its work


def timed(work: Callable[[], float]) -> tuple[float, float]:
    """The result, and the CPU seconds of one call."""
    began, calls = time.process_time(), 1
    result = work()
    while time.process_time() - began < SECONDS:
        result, calls = work(), calls + 1
    return result, (time.process_time() - began) / calls


def measure(name: str, repeats: int) -> list[str]:
    game, spiel = agents.make_game(f"openspiel:{name}"), pyspiel.load_game_as_turn_based(name)
    weights = np.random.default_rng(0).normal(size=(game.encoding().size, game.encoding().actions))

    def policy(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return softmax(np.where(masks, observations @ weights, -np.inf), axis=1)

    theirs, grader = TabularPolicy(spiel), game.grader()
    seen = np.array([state.information_state_tensor() for state in theirs.states])
    theirs.action_probability_array = policy(seen, theirs.legal_actions_mask == 1)
    strategy = strategies.strategy_of(grader, agents.load(game, policy))
    works = (
        partial(pyspiel.exploitability, spiel, pyspiel.TabularPolicy(theirs.to_dict())),
        lambda: grader.respond(strategy)[0],
        partial(exact.exploitability, game, policy),
    )
    works[1]()  # compiles
    rounds = [[timed(work) for work in works] for _ in range(repeats)]
    peer, ours, whole = (median(each[index][1] for each in rounds) for index in range(3))
    difference = abs(rounds[0][0][0] - rounds[0][2][0])
    times = (f"{1000 * seconds:,.3g}" if seconds < 1 else f"{1000 * seconds:,.0f}" for seconds in (peer, ours, whole))
    return [f"`{name}`", f"{len(game.tree.nodes):,}", *times, f"{difference:.0e}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", action="append", help="as pyspiel.load_game takes it")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    header = ["Game", "Nodes", "OpenSpiel", "Ours", "Ours, with asking the policy", "Difference"]
    table(
        "Milliseconds for an exploitability", header, [measure(n, arguments.repeats) for n in arguments.game or GAMES]
    )


if __name__ == "__main__":
    main()
