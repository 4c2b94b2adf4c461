"""The scripted players of Mainspring. Each names the windings among which it picks evenly."""

from typing import Any

import numpy as np

from duel_core.compiled import bits, rng
from duel_core.compiled.functions import Sight, tosses
from duel_core.compiled.jit import PLAIN, Record, compiled, compiled_pass, kernel, wide
from mainspring_env import reader
from mainspring_env.floors import Floors
from mainspring_env.rules import DOWN, LEFT, RIGHT, TABLED, UP, WINDINGS, ahead, cell

RUNGS = ("random", "drifter", "racer", "walker", "reader", "perfect")
RANDOM, DRIFTER, RACER, WALKER, READER, PERFECT = range(6)

_UP_AT = (0xFFFF, 0x000F000F000F000F, 0x1111111111111111)  # the windings whose first, second or third gear is up


def tables_for(rules: np.ndarray, floors: Floors) -> tuple[np.ndarray, ...]:
    """The rungs' tables. The solver supplies the last two.

    - [cell, house, racer or walker]: its windings.
    - [Ivory's cell, Coral's square, lead, house]: the reader's windings, or 0 until they are worked out.
    - [floor, Ivory's square, Coral's square]: the position's number.
    - [wind, lead, house, position, winding]: the cumulative mix of `perfect`.
    """
    cells = len(floors) * floors.squares
    routes, replies = np.zeros((cells, 2, 2), np.int64), np.zeros((cells, floors.squares, 2, 2), np.int64)
    _fill_routes(rules, routes)
    if len(floors) > 1 and floors.squares <= TABLED and not PLAIN:
        reader.fill(rules, routes, replies)
    return routes, replies, np.zeros((0, 0, 0), np.int32), np.zeros((0, 0, 0, 0, 0))


@compiled_pass
def _good_gears(rules: Record, floor: int, house: int, square: int, walks: int) -> int:
    """Those that shorten the distance, or any on arrival. One who `walks` takes the first in its order."""
    distance, good = rules.distances[cell(rules, floor, square), house], 0
    for gear in (LEFT, UP, DOWN, RIGHT) if house else (RIGHT, UP, DOWN, LEFT):
        nearer = rules.distances[cell(rules, floor, _next(rules, floor, house, square, gear)), house] < distance
        if (nearer or distance == 0) and not (walks and good):
            good |= 1 << gear
    return good


@compiled
def _next(rules: Record, floor: int, house: int, square: int, gear: int) -> int:
    """Where a gear takes a courier that is alone on the floor."""
    return square if rules.benches[square] == house else ahead(rules, floor, square, gear)


@kernel
def _fill_routes(rule_row: np.ndarray, routes: np.ndarray) -> None:
    rules = rule_row[0]
    for floor, start, house, walks in np.ndindex(wide(rules.floors), wide(rules.squares), 2, 2):
        for first in bits.each(_good_gears(rules, floor, house, start, walks)):
            square = _next(rules, floor, house, start, first)
            for second in bits.each(_good_gears(rules, floor, house, square, walks)):
                thirds = _good_gears(rules, floor, house, _next(rules, floor, house, square, second), walks)
                routes[cell(rules, floor, start), house, walks] |= thirds << 16 * first + 4 * second


@tosses(3)
@compiled
def choices(rules: Record, tables: Any, sight: Sight, rung: int, dice: int) -> int:
    routes, replies, numbers, mixes = tables
    board, seat = sight.board, sight.seat
    floor, lead, ivory, coral = wide(board.floor), board.lead & 1, board.couriers[0], board.couriers[1]
    if rung == READER:
        at = cell(rules, floor, ivory), coral, lead, seat
        if replies[at] == 0:  # threads that race here write the same value
            rival = cell(rules, floor, board.couriers[seat ^ 1])
            replies[at] = reader.best_replies(rules, sight, routes[rival, seat ^ 1, 0])
        return replies[at]
    if rung == RACER or rung == WALKER:  # noqa: SIM109
        return routes[cell(rules, floor, board.couriers[seat]), seat, rung - RACER]
    if rung == PERFECT:
        cumulative = mixes[board.wind - 1, lead, seat, numbers[floor, ivory, coral]]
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
