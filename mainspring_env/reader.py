"""The table of the rung `reader`: its best replies to `racer` for one march, in every position.

A march is three *rounds*, in each of which both houses run a gear. A round's outcome is worked out once for each
position of a floor, so scoring a march takes three look-ups. A *position* is Ivory's square × squares + Coral's square.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from duel_core import NOBODY, Record, bits, jit, wide
from duel_core.compiled.jit import kernel
from mainspring_env.floor import CUT_OFF
from mainspring_env.rules import CORAL, EVERY_WINDING, IVORY, WINDINGS, advance, deliverer, distance, gear_of

DELIVERY = 100  # the score of a march in which the reader delivers

# The scores of a last gear's four directions share an int64, 16 bits to each, so that one addition sums all four.
_LANE_BITS = 16
_PACKED_ZEROS = wide(0x8000_8000_8000_8000 - 2**64)  # each sum starts mid-range, so it never borrows from the next


class _Scratch(NamedTuple):
    """Working space for one floor at a time, since compiled code cannot allocate."""

    positions: ndarray  # a list of those that can occur
    scores: ndarray  # [position]: Ivory's score, if the march ends there
    after_step: ndarray  # [position, house, gear]: the next position
    after_round: ndarray  # [position, the racer's gear, the reader's gear]: the position after both
    last_scores: ndarray  # [position, the racer's gear]: the reader's packed scores, if that round is the last
    packed_totals: ndarray  # [4 × the reader's first gear + its second]: its packed scores, summed over the racer's
    totals: ndarray  # [the reader's winding]: the same memory, as 64 numbers


@jit
def _score(rules: Record, floor: int, ivory: int, coral: int) -> int:
    """Return Ivory's score for a march that ends on these squares: ±DELIVERY, or how much nearer its bench it is."""
    winner = deliverer(rules, ivory, coral)
    if winner == NOBODY:
        return distance(rules, floor, CORAL, coral) - distance(rules, floor, IVORY, ivory)
    return DELIVERY if winner == IVORY else -DELIVERY


@jit
def _fill_steps(rules: Record, floor: int, scratch: _Scratch) -> int:
    """Fill a floor's `positions`, `scores` and `after_step`, and return how many positions it has."""
    squares = wide(rules.squares)
    count = 0
    for ivory, coral in np.ndindex(squares, squares):
        farthest = max(distance(rules, floor, IVORY, ivory), distance(rules, floor, CORAL, coral))
        if ivory == coral or farthest == CUT_OFF:
            continue
        position = ivory * squares + coral
        scratch.positions[count] = position
        count += 1
        scratch.scores[position] = _score(rules, floor, ivory, coral)
        for house in range(2):
            for gear in range(4):
                next_ivory, next_coral = advance(rules, floor, ivory, coral, house, gear)
                scratch.after_step[position, house, gear] = next_ivory * squares + next_coral
    return count


@jit
def _fill_rounds(position: int, lead: int, seat: int, scratch: _Scratch) -> None:
    """Fill one position's `after_round` and `last_scores`, for a reader in this seat."""
    sign = 1 if seat == IVORY else -1
    for rival_gear in range(4):
        packed = 0
        for gear in range(4):
            first, second = (gear, rival_gear) if seat == lead else (rival_gear, gear)
            reached = scratch.after_step[scratch.after_step[position, lead, first], lead ^ 1, second]
            scratch.after_round[position, rival_gear, gear] = reached
            packed += scratch.scores[reached] << (_LANE_BITS * gear)
        scratch.last_scores[position, rival_gear] = sign * packed


@jit
def _best_replies(position: int, racer_windings: int, scratch: _Scratch) -> int:
    """Return the set of the reader's windings whose score, summed over the racer's windings, is highest."""
    scratch.packed_totals[:] = _PACKED_ZEROS
    for rival in bits.each(racer_windings):
        for first in range(4):
            after_first = scratch.after_round[position, gear_of(rival, 0), first]
            for second in range(4):
                after_second = scratch.after_round[after_first, gear_of(rival, 1), second]
                scratch.packed_totals[4 * first + second] += scratch.last_scores[after_second, gear_of(rival, 2)]
    highest = scratch.totals[0]
    for winding in range(WINDINGS):
        highest = max(highest, scratch.totals[winding])
    best = 0
    for winding in range(WINDINGS):
        best |= wide(scratch.totals[winding] == highest) << winding
    return best


@kernel
def _fill(rule_row: ndarray, racer_routes: ndarray, replies: ndarray, scratch: _Scratch) -> None:
    """Write the best replies into `replies`, for every position of every floor in which nobody has delivered."""
    rules = rule_row[0]
    for floor in range(rules.floors):
        positions = scratch.positions[: _fill_steps(rules, floor, scratch)]
        for lead, seat in np.ndindex(2, 2):
            for position in positions:
                _fill_rounds(position, lead, seat, scratch)
            for position in positions:
                ivory, coral = position // rules.squares, position % rules.squares
                if deliverer(rules, ivory, coral) == NOBODY:
                    racer_windings = racer_routes[floor, coral if seat == IVORY else ivory, seat ^ 1]
                    replies[floor, ivory, coral, lead, seat] = _best_replies(position, racer_windings, scratch)


def best_replies(rules: ndarray, racer_routes: ndarray) -> ndarray:
    """Return the set of the reader's windings for each [floor, Ivory's square, Coral's square, lead, its house].

    `racer_routes` holds the set of the racer's windings for each [floor, its square, its house].
    """
    floors, squares, _ = racer_routes.shape
    replies = np.full((floors, squares, squares, 2, 2), EVERY_WINDING, np.int64)
    packed_totals = np.zeros(16, "<i8")
    scratch = _Scratch(
        positions=np.zeros(squares**2, np.uint32),
        scores=np.zeros(squares**2, np.int64),
        after_step=np.zeros((squares**2, 2, 4), np.uint32),
        after_round=np.zeros((squares**2, 4, 4), np.uint32),
        last_scores=np.zeros((squares**2, 4), np.int64),
        packed_totals=packed_totals,
        totals=packed_totals.view("<u2"),
    )
    _fill(rules, racer_routes, replies, scratch)
    return replies
