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
    actions, plan[EMPTY] = strategy.shape[1], 1.0
    for index in range(len(decisions)):
        decision, total = decisions[index], 0.0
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
                top, best[index] = values[index * actions + action], action
        values[decisions[index].before] += top


class TreeGrader(Grader):
    blends = True

    def __init__(self, game: "Game", tree: Tree, examples: ndarray) -> None:
        """`examples` has a state for each of the tree's decisions."""
        self.game, self.tree, self.examples, self.encoding = game, tree, examples, game.encoding()
        self.decisions, self.sequences = len(tree.decisions), len(tree.decisions) * self.encoding.actions + 1
        self.masks = tree.decisions["legal"][:, None] >> np.arange(self.encoding.actions) & 1 == 1
        ends = tree.nodes[tree.nodes["mover"] == OVER]
        self.ends = np.ascontiguousarray(ends["sequences"].T, np.int64) % self.sequences  # [seat, end]
        self.chances, self.stakes = ends["reach"].copy(), ends["reach"] * ends["payoff"]

    def states(self, decisions: ndarray) -> tuple[ndarray, ndarray]:
        return self.examples[decisions], self.tree.decisions["seat"][decisions].astype(np.int64)

    def plan(self, strategy: Strategy) -> ndarray:
        plan = np.zeros(self.sequences)
        _plan(self.tree.decisions, np.ascontiguousarray(strategy, np.float64), plan)
        return plan

    def from_plan(self, plan: ndarray) -> Strategy:
        """It picks evenly at the decisions that the plan never reaches."""
        weights = plan[:EMPTY].reshape(self.masks.shape)
        weights = np.where(weights.any(axis=1, keepdims=True), weights, self.masks)
        return weights / weights.sum(axis=1, keepdims=True)

    def best_against(self, plan: ndarray, worths: tuple[ndarray, ndarray]) -> tuple[ndarray, ndarray]:
        """Each sequence's counterfactual value, and the best actions, given what each end is worth to each seat."""
        values, best = np.zeros(self.sequences), np.empty(self.decisions, np.int8)
        for seat in range(2):
            values += np.bincount(self.ends[seat], worths[seat] * plan[self.ends[1 - seat]], self.sequences)
        _respond(self.tree.decisions, self.encoding.actions, values, best)
        return values, best

    def respond(self, strategy: Strategy) -> tuple[float, ndarray]:
        values, best = self.best_against(self.plan(strategy), (self.stakes, -self.stakes))
        return tidy(values[EMPTY] / 2), best

    def duel(self, strategy: Strategy, rival: Strategy) -> float:
        own, other = self.plan(strategy)[self.ends], self.plan(rival)[self.ends]
        return tidy((self.stakes * (own[0] * other[1] - other[0] * own[1])).sum() / 2)

    def blend(self, members: Iterable[tuple[Strategy, float]]) -> Strategy:
        return self.from_plan(sum((weight * self.plan(each) for each, weight in members), np.zeros(self.sequences)))
