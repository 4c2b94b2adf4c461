"""The decisions at which a strategy gives most away, as a report lists them."""

import numpy as np

from agents.reports.results import Mistake
from duel_core.game import PERFECT
from duel_core.grader import Strategy
from duel_core.solution import Solution

SMALLEST_COST = 1e-6  # anything less is rounding
SMALLEST_PROB = 0.005  # of a move that a mistake lists


def costliest_mistakes(solution: Solution, strategy: Strategy, response: np.ndarray, count: int) -> tuple[Mistake, ...]:
    """The decisions that give most away to the strategy's best response, by cost times frequency."""
    visits, costs = solution.faults(strategy, solution.pure(response))
    faulty = np.flatnonzero((costs > SMALLEST_COST) & (visits > 0))
    losses = visits[faulty] * costs[faulty]
    return tuple(
        mistake(solution, decision, solution.mix(strategy, decision), costs[decision], visits[decision])
        for decision in faulty[np.argsort(-losses, kind="stable")[:count]].tolist()
    )


def mistake(solution: Solution, decision: int, played: np.ndarray, cost: float, frequency: float) -> Mistake:
    """Describe a decision at which an agent played each action with the probabilities `played`."""
    game = solution.game

    def by_name(probs: np.ndarray) -> dict[str, float]:
        actions = [action for action in np.argsort(-probs, kind="stable").tolist() if probs[action] >= SMALLEST_PROB]
        return {game.action_name(action, solution.encoding.name): float(probs[action]) for action in actions}

    view = solution.view(decision)
    _, (seat,) = solution.states(np.array([decision]))
    best = by_name(solution.mix(solution.rung(PERFECT), decision))
    return Mistake(view.to_dict(), game.text(view), int(seat), by_name(played), best, float(cost), float(frequency))
