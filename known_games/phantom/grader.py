"""Exact grading of the phantom games. A strategy is both seats' plans, one after the other: see `gains`."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy import ndarray

from duel_core.compiled import bits
from duel_core.compiled.functions import NOBODY
from duel_core.compiled.jit import Record, compiled, kernel, wide
from duel_core.grader import Grader, Strategy
from duel_core.io.cache import cached
from duel_core.solution import tidy
from duel_core.translation import recall, rung_probs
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
VISIT = np.dtype(
    [
        ("standing", "i8"),
        ("start", "i8"),
        ("number", "i8"),
        ("cell", "i8"),  # the try that led here
        ("branches", "i8"),  # those that are still to be visited
        ("values", "f8", MAX_CELLS),  # [cell]: what the best play after that try gains, in the branches so far
    ]
)


class Gains(NamedTuple):
    """What each sequence of each seat gains against some strategy. All grading of that strategy follows from these."""

    first: ndarray
    second: ndarray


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
        return 4 * sum(self.sizes) + max(map(gains.working_bytes, self.standings))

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
            self.store(strategy, decisions, rung_probs(self.game, self.game.rung_tables, name, *self.states(decisions)))
        return strategy

    def blend(self, members: Iterable[tuple[Strategy, float]]) -> Strategy:
        blended = self.blank(pure=False)
        for strategy, weight in members:
            blended += np.float32(weight) * strategy
        return blended

    # Grading a strategy.

    def prepare(self, strategy: Strategy | Gains) -> Gains:
        if isinstance(strategy, Gains):
            return strategy
        plans = np.split(strategy, self.sizes[:1])
        first = gains.gains_against(self.game.rules, 0, self.standings[0], self.standings[1], plans[1])
        second = gains.gains_against(self.game.rules, 1, self.standings[1], self.standings[0], plans[0])
        return Gains(first, second)

    def duel(self, strategy: Strategy | Gains, rival: Strategy) -> float:
        by_seat = zip(self.prepare(strategy), np.split(rival, self.sizes[:1]), strict=True)
        return _mean(-np.einsum("s,s", rival_gains, plan, dtype=np.float64) for rival_gains, plan in by_seat)

    def respond(self, strategy: Strategy | Gains) -> tuple[float, ndarray]:
        actions = np.empty(self.decisions, np.int8)
        *actions_by_seat, forced = np.split(actions, np.cumsum(self.choices))
        forced[:] = np.arange(len(forced))
        path = np.empty(MAX_CELLS, VISIT)
        by_seat = zip(self.standings, self.prepare(strategy), actions_by_seat, strict=True)
        returns = [_respond(table, own_gains, path, own_actions) for table, own_gains, own_actions in by_seat]
        return _mean(returns), actions

    def locate(self, observations: ndarray) -> ndarray:
        states, seats = recall(self.game, observations, None)
        numbers = np.empty(len(states), np.int64)
        _locate(self.standings, states, seats, numbers)
        return numbers


def _mean(returns: Iterable[float]) -> float:
    """The mean of both seats' returns."""
    return tidy(float(sum(returns)) / 2, NOISE)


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
def _respond(table: ndarray, own_gains: ndarray, path: ndarray, actions: ndarray) -> float:
    """The most that a seat can make of its sequences' gains. Writes the best action at each decision with a choice.

    The decisions are visited depth first. On the way back, each adds its best value to that of the try before it.
    """
    _enter(path[0], table, OPENING, 0, 0)
    depth = 0
    while True:
        visit = path[depth]
        standing = table[visit.standing]
        if visit.branches:
            cell, taken = divmod(bits.lowest(visit.branches), 2)
            visit.branches &= visit.branches - 1
            depth += 1
            start = visit.start + standing.offsets[cell, taken]
            _enter(
                path[depth], table, standing.children[cell, taken], start, visit.number + standing.skips[cell, taken]
            )
            path[depth].cell = cell
            continue
        best = -np.inf
        for cell in bits.each(wide(standing.legal)):
            value = visit.values[cell] + own_gains[visit.start + entry_of(standing, cell)]
            if value > best:
                best = value
                actions[visit.number] = cell
        if depth == 0:
            return best
        depth -= 1
        path[depth].values[visit.cell] += best


@compiled
def _enter(visit: Record, table: ndarray, standing: int, start: int, number: int) -> None:
    visit.standing = standing
    visit.start = start
    visit.number = number
    visit.branches = table[standing].branches
    for cell in range(MAX_CELLS):
        visit.values[cell] = 0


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
