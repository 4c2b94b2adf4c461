"""Exact grading of OpenSpiel's games, beside OpenSpiel's own in C++: CPU time for one policy's exploitability.

Both are given the policy as a table, and OpenSpiel's is already in C++. The two take turns, and so share any load.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pyspiel
from open_spiel.python.policy import TabularPolicy
from scipy.special import softmax

import agents
from agents.grading import exact, strategies
from benchmarks.output import table

GAMES = ("kuhn_poker", "leduc_poker", "goofspiel(num_cards=4,imp_info=True)", "liars_dice")
SECONDS = 0.2  # for which one timing repeats its work


def seconds_a_call(work: Callable[[], object]) -> float:
    began = time.process_time()
    calls = 0
    while time.process_time() - began < SECONDS:
        work()
        calls += 1
    return (time.process_time() - began) / calls


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.3g}" if seconds < 1 else f"{1000 * seconds:,.0f}"


def measure(name: str, repeats: int) -> list[str]:
    """Return a game's row of the table, for a random linear policy."""
    game = agents.make_game(f"openspiel:{name}")
    weights = np.random.default_rng(0).normal(size=(game.encoding().size, game.encoding().actions))

    def policy(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return softmax(np.where(masks, observations @ weights, -np.inf), axis=1)

    spiel_game = pyspiel.load_game_as_turn_based(name)
    tabular = TabularPolicy(spiel_game)
    observations = np.array([state.information_state_tensor() for state in tabular.states])
    tabular.action_probability_array = policy(observations, tabular.legal_actions_mask == 1)
    theirs = partial(pyspiel.exploitability, spiel_game, pyspiel.TabularPolicy(tabular.to_dict()))

    grader = game.grader()
    ours = partial(grader.respond, strategies.strategy_of(grader, agents.load(game, policy)))
    ours_with_asking = partial(exact.exploitability, game, policy)

    ours()  # compiles
    difference = abs(theirs() - ours_with_asking())
    timings = [[seconds_a_call(work) for work in (theirs, ours, ours_with_asking)] for _ in range(repeats)]
    medians = np.median(timings, axis=0)
    return [f"`{name}`", f"{len(game.tree.nodes):,}", *map(milliseconds, medians), f"{difference:.0e}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", action="append", help="as pyspiel.load_game takes it")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    header = ["Game", "Nodes", "OpenSpiel", "Ours", "Ours, with asking the policy", "Difference"]
    rows = [measure(name, args.repeats) for name in args.game or GAMES]
    table("Milliseconds for an exploitability", header, rows)


if __name__ == "__main__":
    main()
