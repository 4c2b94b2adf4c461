"""Mainspring solved by backward induction over 64×64 matrix games. The terms are those of `grader`."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from numpy import ndarray

from duel_core.compiled.jit import kernel
from duel_core.game import PERFECT
from duel_core.io import memory
from duel_core.io.cache import Arrays, cached
from duel_core.io.inputs import one_of
from duel_core.solution import ENDS, Branches, Solution, Strategy, openings, tidy
from duel_core.translation import recall
from mainspring_env import rules
from mainspring_env.rules import WINDINGS
from mainspring_env.solver.grader import MainspringGrader

if TYPE_CHECKING:
    from mainspring_env.game import Mainspring


@kernel
def _spread(outcomes: ndarray, visits: ndarray, ivory: ndarray, coral: ndarray, onward: ndarray) -> None:
    for position, first in np.ndindex(ivory.shape):
        flow = visits[position] * ivory[position, first]
        if flow > 0:
            for second in range(WINDINGS):
                onward[outcomes[position, first, second]] += flow * coral[position, second]


@kernel
def _answer(outcomes: ndarray, after: ndarray, house: int, rival: ndarray, own: ndarray, values: ndarray) -> None:
    """Add up, by [position, response], the value of the house's `own` winding against the rival's mix."""
    for position, other in np.ndindex(rival.shape):
        chance = rival[position, other]
        if chance > 0:
            for response in range(own.shape[1]):
                winding = own[position, response]
                outcome = outcomes[position, other, winding] if house else outcomes[position, winding, other]
                values[position, response] += chance * after[outcome, response]


class MainspringSolution(MainspringGrader, Solution):
    watching = "history"

    def __init__(self, game: "Mainspring") -> None:
        super().__init__(game)
        self.stages = self.decisions + len(ENDS)
        # A solve holds a few copies of one wind's payoffs, and a few of the mixes.
        size = 8 * WINDINGS * (4 * len(self._squares) * WINDINGS + 3 * self.decisions)
        with memory.needed(size, "solving these rules", "use a smaller floor, or fewer winds"):
            solved = cached(game, "outcome", self._solve)
            cumulative = solved["perfect"].cumsum(axis=-1)
            cumulative /= cumulative[..., -1:].copy()
        self._values, self._perfect = solved["values"], solved["perfect"]
        self.value = tidy(self._at_opening(self._values))
        self.rung_tables = (*game.rung_tables[:2], self._numbers, cumulative)

    def _solve(self) -> Arrays:
        from mainspring_env.solver import (
            matrix_games,  # SciPy's optimiser is slow to import, and a cached solution needs none
        )

        perfect = np.empty((*self._shape, WINDINGS))
        likely = self._mixes(self.rung("random"))[0] + self._mixes(self.rung("racer"))[0]
        seen: dict[tuple[int, bytes], tuple[int, ndarray]] = {}

        def stage(wind: int, lead: int, after: ndarray) -> ndarray:
            key = lead, (after.round(12) + 0.0).tobytes()
            if key not in seen:
                payoffs = after[self._outcomes[lead]]
                worth = matrix_games.values(payoffs)
                for house, own in enumerate((payoffs, -payoffs.transpose(0, 2, 1))):
                    rivals = likely[lead, 1 - house]
                    perfect[wind, lead, house] = matrix_games.favourite_equilibria(own, worth * (1 - 2 * house), rivals)
                seen[key] = wind, worth
            perfect[wind, lead] = perfect[seen[key][0], lead]
            return seen[key][1]

        return {"values": self._induct(stage), "perfect": perfect}

    def locate(self, observations: ndarray) -> ndarray:
        parts, floor = self.encoding.layout.values(), np.zeros(1, np.int64)
        own, rival, house, rival_leads, wind, *_ = (observations[:, part].argmax(axis=1) for part in parts)
        if self.game.drawn:
            floor = recall(self.game, observations[:, : self.encoding.size], None)[0]["board"]["floor"]
        positions = np.where(house, self._numbers[floor, rival, own], self._numbers[floor, own, rival])
        return np.ravel_multi_index((wind, house ^ rival_leads, house, positions), self._shape)

    def rung(self, name: str) -> Strategy:
        if one_of(name, self.game.rungs, "mainspring rung") == PERFECT:
            return self._perfect.reshape(-1, WINDINGS).copy()
        return super().rung(name)

    def faults(self, strategy: Strategy, rival: Strategy) -> tuple[ndarray, ndarray]:
        """A mix gives away what a rival who knows it gains in this march, over the position's value."""
        ours, theirs = self._mixes(strategy), self._mixes(rival)
        visits, costs = np.zeros(self._shape), np.zeros(self._shape)
        for house in range(2):
            reached = np.zeros(len(self._squares) + 2)
            reached[self._openings] = 0.5 / len(self._openings)
            for wind in range(self.game.winds):
                visits[wind, :, house] = np.outer(self._lead_chances(wind), reached[:-2])
                reached[:] = 0
                for lead in range(2):
                    own, other = ours[wind, lead, house], theirs[wind, lead, 1 - house]
                    ivory, coral = (other, own) if house else (own, other)
                    _spread(self._outcomes[lead], visits[wind, lead, house], ivory, coral, reached)
                    punished = self._winding_values(lead, self._after(self._values, wind, lead), 1 - house, own)
                    costs[wind, lead, house] = self._values[wind, lead] * (1 - 2 * house) + punished.max(axis=1)
        return visits.ravel(), costs.ravel()

    @cached_property
    def _against_perfect(self) -> ndarray:
        values = np.empty((*self._shape, WINDINGS))
        for wind, lead, house in np.ndindex(self._shape[:3]):
            after, rival = self._after(self._values, wind, lead), self._perfect[wind, lead, 1 - house]
            values[wind, lead, house] = self._winding_values(lead, after, house, rival)
        return values

    def _positions(self, boards: ndarray) -> ndarray:
        return self._numbers[boards["floor"], *boards["couriers"].T]

    def move_values(self, states: ndarray, seats: ndarray) -> tuple[ndarray, ndarray]:
        boards = states["board"]
        at = boards["wind"] - 1, boards["lead"], seats, self._positions(boards)
        return self._against_perfect[at], self._perfect[at]

    def losses(self, states: ndarray, seats: ndarray, moves: ndarray) -> ndarray:
        """A march's whole change of value is put down to the house that winds second."""
        boards, rivals = states["board"], states["wound"][np.arange(len(seats)), 1 - seats]
        wind, lead, position = boards["wind"] - 1, boards["lead"], self._positions(boards)
        outcomes = self._outcomes[lead, position, np.where(seats, rivals, moves), np.where(seats, moves, rivals)]
        after = np.array(
            [[self._after(self._values, each, led) for led in range(2)] for each in range(self.game.winds)]
        )
        fall = (self._values[wind, lead, position] - after[wind, lead, outcomes]) * (1 - 2 * seats)
        return np.where(rivals == rules.NONE, 0.0, fall)

    @cached_property
    def _next_stages(self) -> ndarray:
        """[wind, lead, house, outcome, the next lead]."""
        count, winds = len(self._squares), self.game.winds
        ends = self.decisions + 1 + self._endings.astype(np.int64)[:, None] * np.array([[1], [-1]])
        stages = np.tile(ends[..., None], (winds, 1, 1, 1, 2))
        stages[:-1, :, :, :count] = np.arange(self.decisions).reshape(self._shape)[1:].transpose(0, 2, 3, 1)[:, None]
        return stages

    def openings(self, strategies: Sequence[Strategy]) -> Branches:
        stages = np.add.outer(np.arange(4) * len(self._squares), self._openings).ravel()
        return openings(
            stages, np.repeat(self._lead_chances(0), len(stages) // 2) / (len(stages) // 2), len(strategies)
        )

    def branches(self, stage: int, strategies: Sequence[Strategy]) -> Branches:
        """An event is the rival's winding, with the next lead. Of windings that always end alike, one is listed."""
        wind, lead, house, position = map(int, np.unravel_index(stage, self._shape))
        rival = stage + (1 - 2 * house) * len(self._squares)
        mixes = np.array([strategy[rival] for strategy in strategies], np.float64).T
        windings = np.flatnonzero(mixes.any(axis=1))
        outcomes = (self._outcomes[lead, position].T if house else self._outcomes[lead, position])[:, windings]
        actions = np.array(list({row.tobytes(): action for action, row in enumerate(outcomes)}.values()))
        stages = self._next_stages[wind, lead, house][outcomes[actions]].reshape(len(actions), -1).astype(np.int32)
        chances = np.broadcast_to(np.tile(self._lead_chances(wind + 1), len(windings)), stages.shape)
        return Branches(
            actions, stages, chances, (mixes[windings] / mixes.sum(axis=0)).repeat(2, 0), windings.repeat(2)
        )

    def returns(self, strategy: Strategy, responses: ndarray) -> ndarray:
        mixes, own = self._mixes(strategy), responses.reshape(*self._shape, -1)
        values = np.zeros((self.stages, responses.shape[1]))
        values[self.decisions :] = np.array(ENDS)[:, None]
        by_part = values[: self.decisions].reshape(own.shape)
        for wind, lead, house in product(reversed(range(self.game.winds)), range(2), range(2)):
            at = wind, lead, house
            after = self._lead_chances(wind + 1) @ values[self._next_stages[at]]
            _answer(self._outcomes[lead], after, house, mixes[wind, lead, 1 - house], own[at], by_part[at])
        return values

    def signals(self, observations: ndarray) -> ndarray:
        gears = observations[:, self.game.encoding(self.watching).layout["rival_gears"]]
        return gears.reshape(-1, 3, 4).argmax(axis=2) @ np.array([16, 4, 1])
