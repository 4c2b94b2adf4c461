"""The encodings of Mainspring. Every winding is always legal, and an action is a winding."""

import numpy as np

from duel_core.compiled import bits, rng
from duel_core.compiled.functions import NOBODY, Sight
from duel_core.compiled.jit import Record, compiled, wide
from duel_core.view import Encoding, lay_out
from mainspring_env.floors import Floors
from mainspring_env.rules import BOTH, NONE, WINDINGS, gear_of, gears_run, vises

FLOOR, HISTORY, PLAN = range(3)
MAX_KEYED_FLOORS = 16  # on more, a position seldom recurs


def encodings(floors: Floors, winds: int, drawn: bool) -> dict[str, Encoding]:
    """`observe` writes the parts in this order. Where floors are drawn, every encoding shows the vises."""
    squares, gears = floors.squares, {"own_gears": 12, "rival_gears": 12}
    floor = {"own_courier": squares, "rival_courier": squares, "house": 2, "lead": 2, "wind": winds}
    plan = floor | {"vises": squares}
    listed = {"plan": (PLAN, plan), "history": (HISTORY, plan | gears)}
    if not drawn:
        listed = {"floor": (FLOOR, floor), "history": (HISTORY, floor | gears), "plan": (PLAN, plan)}
    grids = dict.fromkeys(("own_courier", "rival_courier", "vises"), (floors.height, floors.width))
    grids |= dict.fromkeys(gears, (3, 4))  # each gear, and its direction
    keyed = len(floors) <= MAX_KEYED_FLOORS
    made = {}
    for name, (index, parts) in listed.items():
        shapes = {part: grids[part] for part in parts if part in grids}
        made[name] = Encoding(name, index, WINDINGS, lay_out(**parts), keyed=keyed, shapes=shapes)
    return made


@compiled
def allowed(rules: Record, sight: Sight, encoding: int) -> int:
    return -1  # all 64 bits


@compiled
def _shows_vises(rules: Record, encoding: int) -> bool:
    return rules.drawn or encoding == PLAN


@compiled
def _write(out: np.ndarray, at: int, size: int, hot: int) -> int:
    out[np.uint32(at + hot)] = 1
    return at + size


@compiled
def observe(rules: Record, sight: Sight, encoding: int, out: np.ndarray) -> None:
    board, seat = sight.board, sight.seat
    out[:] = 0
    at = _write(out, 0, rules.squares, board.couriers[seat])
    at = _write(out, at, rules.squares, board.couriers[seat ^ 1])
    at = _write(out, at, 2, seat)
    at = _write(out, at, 2, board.lead != seat)
    at = _write(out, at, rules.winds, board.wind - 1)
    if _shows_vises(rules, encoding):
        for word in range(rules.words):
            at = bits.write(out, at, min(rules.squares - 64 * word, 64), vises(rules, max(board.floor, 0), word))
    if encoding == HISTORY:
        for house in (seat, seat ^ 1):
            for index in range(gears_run(board, house)):
                _write(out, at + 4 * index, 4, gear_of(board.ran[house], index))
            at += 12


@compiled
def _read(observation: np.ndarray, at: int, size: int) -> tuple[int, int]:
    """Which number of a one-hot part is set, or 0 if none is; and where the part stops."""
    hot = 0
    for index in range(size):
        hot = index if observation[at + index] > 0.5 else hot
    return hot, at + size


@compiled
def _read_floor(rules: Record, observation: np.ndarray, at: int) -> int:
    """The floor with these vises, if the game has one."""
    wanted = 0
    for first in range(0, rules.squares, 64):
        word = 0
        for square in range(first, min(first + 64, rules.squares)):
            word |= wide(observation[at + square] > 0.5) << square - first
        wanted = rng.mix(wanted ^ wide(word))
    low, high = 0, rules.floors - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rules.prints[middle] < wanted else (low, middle)
    return rules.by_print[low]


@compiled
def recall(rules: Record, observation: np.ndarray, encoding: int, state: Record) -> int:
    board = state.board
    own, at = _read(observation, 0, wide(rules.squares))
    rival, at = _read(observation, at, wide(rules.squares))
    seat, at = _read(observation, at, 2)
    rival_leads, at = _read(observation, at, 2)
    wind, at = _read(observation, at, wide(rules.winds))
    board.couriers[seat], board.couriers[seat ^ 1], board.lead, board.wind = own, rival, seat ^ rival_leads, wind + 1
    board.movers, board.winner, state.wound[0], state.wound[1] = BOTH, NOBODY, NONE, NONE
    if _shows_vises(rules, encoding):
        board.floor, at = _read_floor(rules, observation, at), at + rules.squares
    if encoding == HISTORY:
        surplus = 0  # of its own gears: whoever ran more of them led
        for house in (seat, seat ^ 1):
            for _ in range(3):
                gear, at = _read(observation, at, 4)
                ran = wide(observation[at - 4 + gear] > 0.5)
                board.ran[house], board.steps = 4 * board.ran[house] + gear, board.steps + ran
                surplus += ran if house == seat else -ran
        board.last_lead = seat if surplus > 0 else seat ^ 1
    return seat


@compiled
def key(rules: Record, sight: Sight, encoding: int) -> int:
    board = sight.board
    stage = wide(board.floor) * rules.winds + board.wind - 1
    position = (stage * rules.squares + board.couriers[0]) * rules.squares + board.couriers[1]
    number = 4 * position + 2 * board.lead + sight.seat
    if encoding == HISTORY:  # a mover's last march ran in full, or there has been none
        return 2 * ((number * WINDINGS + board.ran[0]) * WINDINGS + board.ran[1]) + (board.steps > 0)
    return number
