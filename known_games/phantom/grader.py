"""Exact grading of the phantom games. A strategy is both seats' plans, one after the other: see `gains`."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy import ndarray

from duel_core.compiled import bits
from duel_core.compiled.functions import NOBODY
from duel_core.compiled.jit import kernel, wide
from duel_core.grader import Grader, Strategy
from duel_core.io.cache import cached
from duel_core.translation import even_odds, recall
from known_games.phantom import gains, rules
from known_games.phantom.rules import MAX_CELLS, STATE
from known_games.phantom.sequences import NO_STANDING, OPENING, entry_of, standings

if TYPE_CHECKING:
    from known_games.phantom.game import Phantom

ROUND = 32_768  # decisions in a round of questions
NOISE = 1e-6  # the rounding of float32, within which a whole number is shown as one
DECISION = np.dtype(
    [
        ("history", "i8"),
        ("seat", "i2"),
        ("standing", "i2"),
        ("start", "i4"),  # of its slice, in the strategy
        ("reach", "f4"),  # the plan's entry for the try that led here
    ],
    align=True,
)
VISIT = np.dtype([("standing", "i8"), ("start", "i8"), ("number", "i8"), ("entry", "i8"), ("branches", "i8")])


class PhantomGrader(Grader):
    """Its decisions are `DECISION` records. A best response numbers those with a choice, and then one for each cell."""

    blends = True

    def __init__(self, game: "Phantom") -> None:
        self.game = game
        self.encoding = game.encoding()
        tables = cached(game, "standings", lambda: {str(seat): standings(game.rules, seat) for seat in range(2)})
        self.standings = tables["0"], tables["1"]
        self.sizes = [int(table["size"][OPENING]) for table in self.standings]
        self.choices = [int(table["choices"][OPENING]) for table in self.standings]
        self.decisions = sum(self.choices) + game.cells

    # Asking an agent.

    @property
    def working_bytes(self) -> int:
        return max(gains.working_bytes(self.standings[seat], self.standings[1 - seat]) for seat in range(2))

    def strategy_bytes(self, pure: bool) -> int:
        return 4 * sum(self.sizes)

    def blank(self, pure: bool) -> Strategy:
        return np.zeros(sum(self.sizes), np.float32)

    def questions(self, strategy: Strategy) -> Iterator[ndarray]:
        """Depth first, a round at a time, so that few decisions wait at once."""
        waiting = [self._openings()]
        while waiting:
            decisions = waiting.pop()
            yield decisions
            following = self._following(strategy, decisions)
            waiting += [following[first : first + ROUND] for first in range(0, len(following), ROUND)]

    def probes(self, count: int) -> ndarray:
        everywhere = np.broadcast_to(np.float32(1), sum(self.sizes))
        levels = [self._openings()]
        while len(following := self._following(everywhere, levels[-1])):
            levels.append(following[:: 1 + len(following) // count])
        decisions = np.concatenate(levels)
        return decisions[np.linspace(0, len(decisions) - 1, count).astype(np.int64)]

    def _openings(self) -> ndarray:
        return np.array([(0, 0, OPENING, 0, 1), (0, 1, OPENING, self.sizes[0], 1)], DECISION)

    def _following(self, strategy: Strategy, decisions: ndarray) -> ndarray:
        following = np.empty(2 * MAX_CELLS * len(decisions), DECISION)
        return following[: _follow(self.standings, strategy, decisions, following)]

    def states(self, decisions: ndarray) -> tuple[ndarray, ndarray]:
        states = np.zeros(len(decisions), STATE)
        _pose(decisions, states)
        return states, decisions["seat"].astype(np.int64)

    def store(self, strategy: Strategy, decisions: ndarray, probs: ndarray) -> None:
        _store(self.game.rules, strategy, decisions, probs)

    def rung(self, name: str) -> Strategy:
        strategy = self.blank(pure=False)
        for decisions in self.questions(strategy):
            self.store(strategy, decisions, even_odds(self.game, self.game.rung_tables, name, *self.states(decisions)))
        return strategy

    def blend(self, members: Iterable[tuple[Strategy, float]]) -> Strategy:
        blended = self.blank(pure=False)
        for strategy, weight in members:
            blended += np.float32(weight) * strategy
        return blended

    # Grading a strategy.

    def _plans(self, strategy: Strategy) -> list[ndarray]:
        return np.split(strategy, self.sizes[:1])

    def _gains(self, seat: int, rival: Strategy) -> ndarray:
        rival_plan = self._plans(rival)[1 - seat]
        return gains.gains_against(self.game.rules, seat, self.standings[seat], self.standings[1 - seat], rival_plan)

    def duel(self, strategy: Strategy, rival: Strategy) -> float:
        plans = self._plans(strategy)
        return _mean(np.einsum("s,s", plans[seat], self._gains(seat, rival), dtype=np.float64) for seat in range(2))

    def respond(self, strategy: Strategy) -> tuple[float, ndarray]:
        actions = np.empty(self.decisions, np.int8)
        *by_seat, forced = np.split(actions, np.cumsum(self.choices))
        forced[:] = np.arange(len(forced))
        path = np.empty(MAX_CELLS, VISIT)
        values = [_respond(self.standings[seat], self._gains(seat, strategy), path, by_seat[seat]) for seat in range(2)]
        return _mean(values), actions

    def locate(self, observations: ndarray) -> ndarray:
        states, seats = recall(self.game, observations, None)
        numbers = np.empty(len(states), np.int64)
        _locate(self.standings, states, seats, numbers)
        return numbers


def _mean(returns: Iterable[float]) -> float:
    """The mean of both seats' returns, without the rounding that would show an exact 0 or 1 as something else."""
    mean = float(sum(returns)) / 2
    return float(round(mean)) if abs(mean - round(mean)) < NOISE else mean


@kernel
def _pose(decisions: ndarray, states: ndarray) -> None:
    for index in range(len(decisions)):
        seat = decisions[index].seat
        state = states[index]
        state.board.movers = 1 << seat
        state.board.winner = NOBODY
        state.histories[seat] = decisions[index].history


@kernel
def _store(game_rules: ndarray, strategy: ndarray, decisions: ndarray, probs: ndarray) -> None:
    for index in range(len(decisions)):
        decision = decisions[index]
        total = 0.0
        for cell in range(probs.shape[1]):
            total += probs[index, cell]
        scale = decision.reach / total
        entry = wide(decision.start)
        for cell in bits.each(rules.untried(game_rules[0], decision.history)):
            strategy[entry] = scale * probs[index, cell]
            entry += 1


@kernel
def _follow(tables: tuple[ndarray, ndarray], strategy: ndarray, decisions: ndarray, following: ndarray) -> int:
    """Write the decisions with a choice that the strategy can reach in one try from these. Returns their number."""
    count = 0
    for index in range(len(decisions)):
        decision = decisions[index]
        standing = tables[decision.seat][decision.standing]
        for branch in bits.each(wide(standing.branches)):
            cell, taken = divmod(branch, 2)
            reach = strategy[decision.start + entry_of(standing, cell)]
            if reach > 0:
                child = following[count]
                child.history = rules.after_try(decision.history, cell, taken)
                child.seat = decision.seat
                child.standing = standing.children[cell, taken]
                child.start = decision.start + standing.offsets[cell, taken]
                child.reach = reach
                count += 1
    return count


@kernel
def _respond(table: ndarray, values: ndarray, path: ndarray, actions: ndarray) -> float:
    """The most that a seat can make of its sequences' gains. Writes the best action at each decision with a choice.

    The decisions are visited depth first. On the way back, each adds its best value to that of the try before it.
    """
    visit = path[0]
    visit.standing = OPENING
    visit.start = visit.number = 0
    visit.branches = table[OPENING].branches
    depth = 0
    while True:
        visit = path[depth]
        standing = table[visit.standing]
        if visit.branches:
            cell, taken = divmod(bits.lowest(visit.branches), 2)
            visit.branches &= visit.branches - 1
            depth += 1
            child = path[depth]
            child.standing = standing.children[cell, taken]
            child.start = visit.start + standing.offsets[cell, taken]
            child.number = visit.number + standing.skips[cell, taken]
            child.entry = visit.start + entry_of(standing, cell)
            child.branches = table[child.standing].branches
            continue
        best = 0
        for entry in range(1, bits.count(wide(standing.legal))):
            if values[visit.start + entry] > values[visit.start + best]:
                best = entry
        actions[visit.number] = bits.nth(wide(standing.legal), best)
        if depth == 0:
            return float(values[best])
        values[visit.entry] += values[visit.start + best]
        depth -= 1


@kernel
def _locate(tables: tuple[ndarray, ndarray], states: ndarray, seats: ndarray, numbers: ndarray) -> None:
    """Each mover's number in a best response. A history that no game can have gets that of a forced, legal try."""
    forced = tables[0][OPENING].choices + tables[1][OPENING].choices
    for index, seat in enumerate(seats):
        history = states[index].histories[seat]
        table = tables[seat]
        standing = wide(OPENING)
        number = wide(tables[0][OPENING].choices) if seat else 0
        for n in range(rules.count_tries(history)):
            cell = rules.nth_try(history, n)
            taken = bits.has(rules.found_by(history), cell)
            if standing != NO_STANDING:
                number += table[standing].skips[cell, taken]
                standing = wide(table[standing].children[cell, taken])
        if standing == NO_STANDING or table[standing].choices == 0:
            legal = table[OPENING].legal & ~rules.stones_of(history) & ~rules.found_by(history)
            number = forced + (bits.lowest(legal) if legal else 0)
        numbers[index] = number
