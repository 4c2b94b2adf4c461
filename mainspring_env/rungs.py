"""The scripted players of Mainspring. Each names the windings among which it picks evenly."""

from typing import Any

import numpy as np

from duel_core import Record, Sight, bits, jit, rng, tosses
from duel_core.compiled.jit import compiled_pass, kernel
from mainspring_env import reader
from mainspring_env.floors import Floors
from mainspring_env.rules import CORAL, DOWN, EVERY_WINDING, IVORY, LEFT, RIGHT, UP, ahead, distance

RUNGS = ("random", "drifter", "racer", "walker", "reader", "perfect")
RANDOM, DRIFTER, RACER, WALKER, READER, PERFECT = range(6)

_UP_AT = (0xFFFF, 0x000F000F000F000F, 0x1111111111111111)  # the sets of windings whose gear 0, 1 or 2 is up


def tables_for(rules: np.ndarray, floors: Floors) -> tuple[np.ndarray, ...]:
    """Return the four tables that `choices` reads. The last two are empty here, and the solver supplies them.

    - `routes[floor, square, house, 0 for racer or 1 for walker]`: the set of that rung's windings.
    - `replies[floor, Ivory's square, Coral's square, lead, house]`: the set of the reader's windings.
    - `numbers[floor, Ivory's square, Coral's square]`: the position's number.
    - `mixes[wind, lead, house, position, winding]`: the cumulative probabilities of `perfect`.
    """
    routes = np.zeros((len(floors), floors.squares, 2, 2), np.int64)
    _fill_routes(rules, routes)
    replies = reader.best_replies(rules, routes[..., 0].copy())
    return routes, replies, np.zeros((0, 0, 0), np.int32), np.zeros((0, 0, 0, 0, 0))


@jit
def _step_alone(rules: Record, floor: int, house: int, square: int, gear: int) -> int:
    """Return the square to which a gear takes a courier that has the floor to itself. It stays on its bench."""
    return square if rules.benches[square] == house else ahead(rules, floor, square, gear)


@compiled_pass
def _good_gears(rules: Record, floor: int, house: int, square: int, is_walker: int) -> int:
    """Return the set of gears that shorten a courier's way, or all four on its bench. A walker takes only the first."""
    steps_left = distance(rules, floor, house, square)
    good = 0
    for gear in (RIGHT, UP, DOWN, LEFT) if house == IVORY else (LEFT, UP, DOWN, RIGHT):
        reached = _step_alone(rules, floor, house, square, gear)
        if steps_left == 0 or distance(rules, floor, house, reached) < steps_left:
            good |= 1 << gear
            if is_walker:
                break
    return good


@kernel
def _fill_routes(rule_row: np.ndarray, routes: np.ndarray) -> None:
    """Fill the zeroed `routes` with the windings that are made of three good gears."""
    rules = rule_row[0]
    for floor, start, house, is_walker in np.ndindex(routes.shape):
        for first in bits.each(_good_gears(rules, floor, house, start, is_walker)):
            after_first = _step_alone(rules, floor, house, start, first)
            for second in bits.each(_good_gears(rules, floor, house, after_first, is_walker)):
                after_second = _step_alone(rules, floor, house, after_first, second)
                thirds = _good_gears(rules, floor, house, after_second, is_walker)
                routes[floor, start, house, is_walker] |= thirds << (16 * first + 4 * second)


@jit
def _drift(house: int, dice: int) -> int:
    """Return the set of windings in which a gear is forward wherever its bit of `dice` is set."""
    forward = RIGHT if house == IVORY else LEFT
    windings = EVERY_WINDING
    for index in range(3):
        forward_here = _UP_AT[index] << (forward << (4 - 2 * index))  # as this gear goes from up to forward
        windings &= forward_here if bits.has(dice, index) else EVERY_WINDING
    return windings


@tosses(3)
@jit
def choices(rules: Record, tables: Any, sight: Sight, rung: int, dice: int) -> int:
    """Return the set of windings among which a rung picks."""
    routes, replies, numbers, mixes = tables
    board = sight.board
    lead = board.lead & 1  # the mask spares Numba's test for a negative index
    ivory, coral = board.couriers[IVORY], board.couriers[CORAL]
    if rung == READER:
        return replies[board.floor, ivory, coral, lead, sight.seat]
    if rung == RACER or rung == WALKER:  # noqa: SIM109
        return routes[board.floor, board.couriers[sight.seat], sight.seat, rung - RACER]
    if rung == PERFECT:
        cumulative = mixes[board.wind - 1, lead, sight.seat, numbers[board.floor, ivory, coral]]
        return 1 << rng.choose(cumulative[:-1], rng.fraction(dice))
    return _drift(sight.seat, dice) if rung == DRIFTER else EVERY_WINDING
