"""Exact grading on a tree, in the sequence form.

A *plan* holds, for each sequence, the probability that its seat makes all of its moves if the rest allow. A return is
linear in each seat's plan, so a best response is one pass over the ends of the game, and one back over the decisions.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy import ndarray

from duel_core.compiled import bits
from duel_core.compiled.jit import kernel
from duel_core.grader import Grader, Strategy
from duel_core.solution import tidy
from duel_core.tree.walk import EMPTY, OVER, Tree

if TYPE_CHECKING:
    from duel_core.game import Game


@kernel
def _plan(decisions: ndarray, strategy: ndarray, plan: ndarray) -> None:
    """Fill in a strategy's plan. Each decision comes later than the one that leads to it."""
    actions = strategy.shape[1]
    plan[EMPTY] = 1.0
    for index in range(len(decisions)):
        decision = decisions[index]
        total = 0.0
        for action in bits.each(decision.legal):
            total += strategy[index, action]
        for action in bits.each(decision.legal):
            plan[index * actions + action] = plan[decision.before] * strategy[index, action] / total


@kernel
def _respond(decisions: ndarray, actions: int, values: ndarray, best: ndarray) -> None:
    """Add to each sequence's value that of the best play after it, and note the best action at each decision."""
    for index in range(len(decisions) - 1, -1, -1):
        top = -np.inf
        for action in bits.each(decisions[index].legal):
            if values[index * actions + action] > top:
                top = values[index * actions + action]
                best[index] = action
        values[decisions[index].before] += top


class TreeGrader(Grader):
    """A grader for a game whose whole tree is held. The sequence `decision * actions + action` ends in that action."""

    blends = True

    def __init__(self, game: "Game", tree: Tree, examples: ndarray) -> None:
        """`examples` has a state for each of the tree's decisions."""
        self.game = game
        self.tree = tree
        self.examples = examples
        self.encoding = game.encoding()
        self.decisions = len(tree.decisions)
        self.sequences = self.decisions * self.encoding.actions + 1  # the last is the empty one
        self.masks = (tree.decisions["legal"][:, None] >> np.arange(self.encoding.actions)) & 1 == 1
        ends = tree.nodes[tree.nodes["mover"] == OVER]
        self.ends = np.ascontiguousarray(ends["sequences"].T, np.int64) % self.sequences  # [seat, end]: its sequence
        self.chances = ends["reach"].copy()  # [end]: chance's factor in its probability
        self.stakes = ends["reach"] * ends["payoff"]  # [end]: player_0's payoff, times that factor

    def states(self, decisions: ndarray) -> tuple[ndarray, ndarray]:
        return self.examples[decisions], self.tree.decisions["seat"][decisions].astype(np.int64)

    def plan(self, strategy: Strategy) -> ndarray:
        """The realisation plan of a strategy, for both seats."""
        plan = np.zeros(self.sequences)
        _plan(self.tree.decisions, np.ascontiguousarray(strategy, np.float64), plan)
        return plan

    def from_plan(self, plan: ndarray) -> Strategy:
        """The strategy that has this plan. It is uniform at the decisions that the plan never reaches."""
        weights = plan[:EMPTY].reshape(self.masks.shape)
        weights = np.where(weights.any(axis=1, keepdims=True), weights, self.masks)
        return weights / weights.sum(axis=1, keepdims=True)

    def best_against(self, plan: ndarray, worths: tuple[ndarray, ndarray]) -> tuple[ndarray, ndarray]:
        """Each sequence's counterfactual value, and the best actions, given what each end is worth to each seat."""
        values = np.zeros(self.sequences)
        for seat in range(2):
            values += np.bincount(self.ends[seat], worths[seat] * plan[self.ends[1 - seat]], self.sequences)
        best = np.empty(self.decisions, np.int8)
        _respond(self.tree.decisions, self.encoding.actions, values, best)
        return values, best

    def respond(self, strategy: Strategy) -> tuple[float, ndarray]:
        values, best = self.best_against(self.plan(strategy), (self.stakes, -self.stakes))
        return tidy(values[EMPTY] / 2), best

    def duel(self, strategy: Strategy, rival: Strategy) -> float:
        own = self.plan(strategy)[self.ends]
        other = self.plan(rival)[self.ends]
        return tidy((self.stakes * (own[0] * other[1] - other[0] * own[1])).sum() / 2)

    def blend(self, members: Iterable[tuple[Strategy, float]]) -> Strategy:
        plan = np.zeros(self.sequences)
        for strategy, weight in members:
            plan += weight * self.plan(strategy)
        return self.from_plan(plan)
