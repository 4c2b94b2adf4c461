"""The scripted players of Mainspring. Each names the windings among which it picks evenly."""

from typing import Any

import numpy as np

from duel_core.compiled import bits, rng
from duel_core.compiled.functions import NOBODY, Sight, tosses
from duel_core.compiled.jit import Record, compiled, compiled_pass, wide
from mainspring_env.floor import Floor
from mainspring_env.rules import DOWN, LEFT, RIGHT, UP, WINDINGS, couriers_at, gear_of, march, position_of

RUNGS = ("random", "drifter", "racer", "walker", "reader", "perfect")
RANDOM, DRIFTER, RACER, WALKER, READER, PERFECT = range(6)
DELIVERY = 100

_UP_AT = (0xFFFF, 0x000F000F000F000F, 0x1111111111111111)  # the windings whose first, second or third gear is up


def tables_for(floor: Floor) -> tuple[np.ndarray, ...]:
    """The rungs' tables. The solver supplies the last two.

    - [racer or walker, house, square]: its windings.
    - [house, lead, own square, rival's square]: the reader's windings, filled in when first needed.
    - [Ivory's square, Coral's square]: the position's number.
    - [wind, lead, house, position, winding]: the cumulative mix of `perfect`.
    """
    replies = np.zeros((2, 2, floor.squares, floor.squares), np.int64)
    return _routes(floor), replies, np.zeros((0, 0), np.int16), np.zeros((0, 0, 0, 0, 0))


def _routes(floor: Floor) -> np.ndarray:
    routes = np.zeros((2, 2, floor.squares), np.int64)
    for house, order in enumerate(((RIGHT, UP, DOWN, LEFT), (LEFT, UP, DOWN, RIGHT))):
        distances = floor.distances[house]
        shortens = (distances[floor.ahead] < distances[:, None]) | (distances == 0)[:, None]
        first_choice = np.arange(4) == np.array(order)[shortens[:, order].argmax(axis=1), None]
        ahead = np.where((distances == 0)[:, None], np.arange(floor.squares)[:, None], floor.ahead)
        for rung, good in enumerate((shortens, first_choice)):
            at, fits = np.arange(floor.squares)[:, None], np.ones((floor.squares, WINDINGS), np.bool_)
            for index in range(3):
                gears = [gear_of(winding, index) for winding in range(WINDINGS)]
                fits &= good[at, gears]
                at = ahead[at, gears]
            routes[rung, house] = np.packbits(fits, axis=1, bitorder="little").view("<i8")[:, 0]
    return routes


@compiled_pass
def _best_replies(rules: Record, sight: Sight, racer_windings: int) -> int:
    board, seat = sight.board, sight.seat
    best, top, start = 0, -(1 << 30), position_of(board.couriers[0], board.couriers[1])
    for winding in range(WINDINGS):
        score = 0
        for other in bits.each(racer_windings):
            windings = (other, winding) if seat else (winding, other)
            position = march(rules, start, wide(board.lead), windings)[0]
            (ivory, coral), winner = couriers_at(position), rules.deliverers[position]
            gain = rules.distances[1, coral] - rules.distances[0, ivory]
            score += (1 - 2 * seat) * (gain if winner == NOBODY else DELIVERY * (1 - 2 * winner))
        if score > top:
            best, top = 0, score
        best |= (score == top) << winding
    return best


@tosses(3)
@compiled
def choices(rules: Record, tables: Any, sight: Sight, rung: int, dice: int) -> int:
    routes, replies, numbers, mixes = tables
    board, seat = sight.board, sight.seat
    lead, own, rival = board.lead & 1, board.couriers[seat], board.couriers[seat ^ 1]
    if rung == READER:
        if replies[seat, lead, own, rival] == 0:  # threads that race here write the same value
            replies[seat, lead, own, rival] = _best_replies(rules, sight, routes[0, 1 - seat, rival])
        return replies[seat, lead, own, rival]
    if rung == RACER or rung == WALKER:  # noqa: SIM109
        return routes[rung - RACER, seat, own]
    if rung == PERFECT:
        cumulative = mixes[board.wind - 1, lead, seat, numbers[board.couriers[0], board.couriers[1]]]
        ticket, winding = rng.fraction(dice), 0
        for index in range(WINDINGS - 1):
            winding += cumulative[index] <= ticket
        return 1 << winding
    windings = -1
    if rung == DRIFTER:
        forward = LEFT if seat else RIGHT
        for index in range(3):
            windings &= _UP_AT[index] << (forward << (4 - 2 * index)) if bits.has(dice, index) else -1
    return windings
