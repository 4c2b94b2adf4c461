"""The rung `reader`: the best replies to `racer` in one march.

`best_replies` works them out for one position, when play first meets it. On many floors, play would keep meeting new
ones, so `fill` finds them all beforehand, and shares the work among a floor's positions.
"""

import numpy as np
from numpy import ndarray

from duel_core.compiled import bits
from duel_core.compiled.functions import NOBODY, Sight
from duel_core.compiled.jit import Record, compiled, compiled_pass, kernel, wide
from mainspring_env.floor import CUT_OFF
from mainspring_env.rules import TABLED, WINDINGS, cell, gear_of, march, tabled_step, vises

DELIVERY = 100
LANE = 16  # bits. The scores of a gear's four choices are kept in one int64, each raised by DELIVERY, and added at once

_SCRATCH = np.dtype(
    [
        ("positions", "u2", TABLED**2),  # those in which both couriers can reach their benches
        ("scores", "i8", TABLED**2),  # [position]: Ivory's
        ("onward", "u2", (2, TABLED**2, 4, 4)),  # [seat, position, the rival's gear, its own]: the position after both
        ("lasts", "i8", (2, TABLED**2, 4)),  # [seat, position, the rival's last gear]: the scores of its own
    ],
    align=True,
)


@compiled
def _score(rules: Record, floor: int, ivory: int, coral: int, winner: int) -> int:
    """Ivory's."""
    gain = rules.distances[cell(rules, floor, coral), 1] - rules.distances[cell(rules, floor, ivory), 0]
    return gain if winner == NOBODY else DELIVERY * (1 - 2 * winner)


@compiled_pass
def best_replies(rules: Record, sight: Sight, racer_windings: int) -> int:
    board, seat = sight.board, sight.seat
    best, top, floor, first, second = 0, -(1 << 30), wide(board.floor), wide(board.couriers[0]), wide(board.couriers[1])
    for winding in range(WINDINGS):
        score = 0
        for other in bits.each(racer_windings):
            windings = (other, winding) if seat else (winding, other)
            ivory, coral, winner, _ = march(rules, floor, first, second, wide(board.lead), windings)
            score += (1 - 2 * seat) * _score(rules, floor, ivory, coral, winner)
        if score > top:
            best, top = 0, score
        best |= (score == top) << winding
    return best


@compiled
def _list_positions(rules: Record, floor: int, scratch: Record) -> int:
    """Returns how many there are."""
    count = 0
    for ivory, coral in np.ndindex(wide(rules.squares), wide(rules.squares)):
        farthest = max(rules.distances[cell(rules, floor, ivory), 0], rules.distances[cell(rules, floor, coral), 1])
        if ivory != coral and farthest < CUT_OFF:
            scratch.positions[count] = position = ivory * TABLED + coral
            scratch.scores[position] = _score(rules, floor, ivory, coral, wide(rules.deliverers[position]))
            count += 1
    return count


@compiled
def _pair_gears(rules: Record, blocked: int, lead: int, position: int, scratch: Record) -> None:
    for seat, other in np.ndindex(2, 4):
        scratch.lasts[seat, position, other] = 0
    for first in range(4):
        between = tabled_step(rules, blocked, wide(position), lead, first)
        for second in range(4):
            reached = tabled_step(rules, blocked, between, lead ^ 1, second)
            score = scratch.scores[np.uint16(reached)] * (1 - 2 * lead)
            scratch.onward[lead, position, second, first] = scratch.onward[lead ^ 1, position, first, second] = reached
            scratch.lasts[lead, position, second] += DELIVERY + score << LANE * first
            scratch.lasts[lead ^ 1, position, first] += DELIVERY - score << LANE * second


@compiled
def _best(seat: int, position: int, racer_windings: int, scratch: Record, totals: ndarray, lanes: ndarray) -> int:
    for index in range(16):
        totals[index] = 0
    for other in bits.each(racer_windings):
        for first in range(4):
            between = scratch.onward[seat, position, gear_of(other, 0), first]
            for second in range(4):
                reached = scratch.onward[seat, between, gear_of(other, 1), second]
                totals[4 * first + second] += scratch.lasts[seat, reached, gear_of(other, 2)]
    best, top = 0, lanes[0]
    for winding in range(WINDINGS):
        top = max(top, lanes[winding])
    for winding in range(WINDINGS):
        best |= wide(lanes[winding] == top) << winding
    return best


@kernel
def _fill(
    rule_row: ndarray, routes: ndarray, replies: ndarray, scratch_row: ndarray, totals: ndarray, lanes: ndarray
) -> None:
    rules, scratch = rule_row[0], scratch_row[0]
    for floor in range(rules.floors):
        count = _list_positions(rules, floor, scratch)
        for lead in range(2):
            for index in range(count):
                _pair_gears(rules, vises(rules, floor, 0), lead, scratch.positions[index], scratch)
            for index, seat in np.ndindex(count, 2):
                position = scratch.positions[index]
                if rules.deliverers[position] == NOBODY:
                    ivory, coral = position // TABLED, position % TABLED
                    racing = routes[cell(rules, floor, ivory if seat else coral), seat ^ 1, 0]
                    best = _best(seat, position, racing, scratch, totals, lanes)
                    replies[cell(rules, floor, ivory), coral, lead, seat] = best


def fill(rules: ndarray, routes: ndarray, replies: ndarray) -> None:
    """For floors of up to `TABLED` squares."""
    totals = np.zeros(16, "<i8")
    _fill(rules, routes, replies, np.zeros(1, _SCRATCH), totals, totals.view("<u2"))
