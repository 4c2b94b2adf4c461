"""Perfect play in a tabulated game. The linear program is solved only when something asks for it."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy import ndarray

from duel_core import translation
from duel_core.grader import Strategy
from duel_core.io.cache import Arrays
from duel_core.solution import TIE, Solution, tidy
from duel_core.tree.grader import TreeGrader
from duel_core.tree.walk import EMPTY

if TYPE_CHECKING:
    from known_games.openspiel.game import OpenSpiel

TREMBLE = 1e-10  # a rival errs so often, which gives beliefs where perfect play never goes


class KnownSolution(TreeGrader, Solution):
    """An equilibrium of one of OpenSpiel's games, and each move's value against it."""

    game: "OpenSpiel"
    caches_rungs = False  # they are quick to find, and a game that is written in Python may change

    @cached_property
    def perfect(self) -> Strategy:
        """The equilibrium's strategy."""

        def compute() -> Arrays:
            from duel_core.tree.equilibrium import equilibrium  # SciPy's solvers are slow to import

            return {"perfect": equilibrium(self)}

        return self.game.kept("equilibrium", compute)["perfect"]

    @cached_property
    def value(self) -> float:  # type: ignore[override]
        return tidy((self.stakes * self.plan(self.perfect)[self.ends].prod(axis=0)).sum())

    @cached_property
    def rung_tables(self) -> tuple[ndarray, ...]:  # type: ignore[override]
        """The decision of each row of the game's tables, and `perfect`'s cumulative probabilities at each decision."""
        numbers = np.arange(self.decisions)
        rows = self.examples["rows"][numbers, self.tree.decisions["seat"]]
        decisions = np.zeros(len(self.game.rules[0].legal), np.int64)
        decisions[rows] = numbers
        cumulative = self.perfect.cumsum(axis=1)
        return decisions, cumulative / cumulative[:, -1:]

    @cached_property
    def _values(self) -> ndarray:
        """Each action's return against `perfect`, by [decision, action], with best play after it."""
        plan = self.plan(self.perfect + TREMBLE * self.masks)
        earned = self.best_against(plan, (self.stakes, -self.stakes))[0][:EMPTY]
        reached = self.best_against(plan, (self.chances, self.chances))[0][:EMPTY]
        values = np.divide(earned, reached, out=np.zeros_like(earned), where=reached > 0)
        return np.where(self.masks, values.reshape(self.masks.shape), np.nan)

    def rung(self, name: str) -> Strategy:
        return self.perfect if name == "perfect" else self.masks / self.masks.sum(axis=1, keepdims=True)

    def locate(self, observations: ndarray) -> ndarray:
        states, _ = translation.recall(self.game, observations, None)
        return self.tree.nodes["decision"][states["node"]].astype(int)

    def move_values(self, states: ndarray, seats: ndarray) -> tuple[ndarray, ndarray]:
        decisions = self.tree.nodes["decision"][states["node"]]
        return self._values[decisions], self.perfect[decisions]

    def _reached(self, rival: Strategy) -> ndarray:
        """The probability with which chance and the rival let a game come to each decision."""
        by_sequence = self.best_against(self.plan(rival), (self.chances, self.chances))[0]
        return by_sequence[:EMPTY].reshape(self.masks.shape).max(axis=1)

    def faults(self, strategy: Strategy, rival: Strategy) -> tuple[ndarray, ndarray]:
        """Costs are those against `perfect`, so they are known only where it lets a game come."""
        costs = np.nansum(strategy * (np.nanmax(self._values, axis=1, keepdims=True) - self._values), axis=1)
        visits = self.plan(strategy)[self.tree.decisions["before"]] * self._reached(rival) / 2
        return visits, np.where(self._reached(self.perfect) > TIE, costs, 0.0)
