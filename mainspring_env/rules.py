"""The rules of Mainspring. A winding is 16·g1 + 4·g2 + g3; house 0 is Ivory, and house 1 is Coral.

A *floor* is the number of one of the game's floors, and a *cell* is a square of one of them.
"""

from functools import reduce

import numpy as np

from duel_core.compiled import bits, rng
from duel_core.compiled.functions import BOARD_FIELDS, NOBODY
from duel_core.compiled.jit import Record, compiled, compiled_pass, kernel, wide
from mainspring_env.floor import MAX_SIDE, ahead_of
from mainspring_env.floors import MAX_CELLS, MAX_FLOORS, Floors

GEARS = ("up", "down", "left", "right")
UP, DOWN, LEFT, RIGHT = range(4)
IVORY, CORAL = range(2)
BOTH = 0b11  # as `movers`
WINDINGS = 64
MAX_WINDS = 256
LEAD_RULES = ("drawn", "alternating")
NONE = -1

TABLED = 64  # on floors of up to so many squares, steps are looked up

# Only the part of a table that a game fills takes memory.
RULES = np.dtype(
    [
        ("floors", "u2"),
        ("squares", "u2"),
        ("width", "u2"),
        ("winds", "u2"),
        ("alternating", "?"),
        ("drawn", "?"),
        ("words", "u1"),  # of 64 bits, for a floor's vises
        ("beside", "u2", (MAX_SIDE**2, 4)),  # [square, gear]: the next square that way, or the same at a wall
        ("benches", "i1", MAX_SIDE**2),  # [square]: the house whose bench it is, or NOBODY
        # `_fill_steps` works these out for each position: both couriers' squares as one number.
        ("deliverers", "i1", TABLED**2),
        ("steps", "u2", (TABLED**2, 2, 4)),  # [position, house, gear]: the position after that step
        ("starts", "u2", (MAX_FLOORS, 2)),
        ("vises", "i8", MAX_FLOORS + MAX_CELLS // 64),  # each floor's in turn, and then a bare floor's
        ("prints", "i8", MAX_FLOORS),  # the fingerprints of those, in order
        ("by_print", "i2", MAX_FLOORS),  # the floor of each
        ("distances", "i2", (MAX_CELLS, 2)),  # [cell, house]
    ],
    align=True,
)
BOARD = np.dtype(
    [
        *BOARD_FIELDS,
        ("floor", "i2"),  # NONE until it is drawn
        ("couriers", "u2", 2),
        ("wind", "u2"),  # from 1
        ("lead", "i1"),  # NONE until the first is drawn
        # The last march: who led it, how many steps ran, from where, and each house's gears as far as they ran.
        ("last_lead", "i1"),
        ("steps", "u1"),
        ("origins", "u2", 2),
        ("ran", "u1", 2),
    ],
    align=True,
)
STATE = np.dtype([("board", BOARD), ("wound", "i1", 2), ("leads", "i8", MAX_WINDS // 64)], align=True)


@compiled
def cell(rules: Record, floor: int, square: int) -> int:
    return np.uint32(floor * rules.squares + square)  # type: ignore[return-value]


@compiled
def vises(rules: Record, floor: int, word: int) -> int:
    """The set of a floor's vises, among 64 of its squares."""
    return rules.vises[np.uint32(floor * rules.words + word)]


@compiled
def ahead(rules: Record, floor: int, square: int, gear: int) -> int:
    """The next square that way, or the same square if a wall or a vise is there."""
    target = wide(rules.beside[square, gear])
    return square if bits.has(vises(rules, floor, target >> 6), target & 63) else target


@compiled
def step(rules: Record, floor: int, courier: int, rival: int, gear: int) -> tuple[int, int]:
    """The courier's square and its rival's, after one gear."""
    target = ahead(rules, floor, courier, gear)
    if target == courier:  # a wall or a vise: the gear burns
        return courier, rival
    if target != rival:  # a free square
        return target, rival
    behind = ahead(rules, floor, rival, gear)
    if behind == rival:  # the rival, with a wall or a vise behind it: the gear burns
        return courier, rival
    return target, behind  # a shove


@compiled
def deliverer(rules: Record, ivory: int, coral: int) -> int:
    """The house whose courier stands on its bench, if any."""
    if rules.benches[ivory] == IVORY:
        return IVORY
    if rules.benches[coral] == CORAL:
        return CORAL
    return NOBODY


@compiled
def advance(rules: Record, floor: int, ivory: int, coral: int, house: int, gear: int) -> tuple[int, int]:
    """Both couriers' squares after a house's gear. After a delivery, no gear moves anyone."""
    if deliverer(rules, ivory, coral) != NOBODY:
        return ivory, coral
    if house == IVORY:
        return step(rules, floor, ivory, coral, gear)
    coral, ivory = step(rules, floor, coral, ivory, gear)
    return ivory, coral


@compiled
def worn_out_winner(rules: Record, ivory: int, coral: int, lead: int) -> int:
    """The courier fewer columns from its bench; if neither is, the house that did not lead."""
    ivory_gap, coral_gap = rules.width - 1 - ivory % rules.width, coral % rules.width
    if ivory_gap == coral_gap:
        return 1 - lead
    return IVORY if ivory_gap < coral_gap else CORAL


@compiled
def gear_of(winding: int, index: int) -> int:
    return (winding >> (4 - 2 * index)) & 3


@compiled_pass
def _work_out(
    rules: Record, floor: int, ivory: int, coral: int, lead: int, first: int, second: int
) -> tuple[int, int, int, int]:
    steps = 0
    for index in range(3):
        for house, winding in ((lead, first), (lead ^ 1, second)):
            steps += deliverer(rules, ivory, coral) == NOBODY
            ivory, coral = advance(rules, floor, ivory, coral, house, gear_of(winding, index))
    return ivory, coral, deliverer(rules, ivory, coral), steps


@compiled
def tabled_step(rules: Record, blocked: int, position: int, house: int, gear: int) -> int:
    """`advance`, from the table. A step that would put either courier on a `blocked` square burns."""
    onward = wide(rules.steps[np.uint64(position), house, gear])
    free = ((blocked >> (onward >> 6) | blocked >> (onward & 63)) & 1) - 1  # every bit or none, which needs no branch
    return position + (onward - position & free)


@compiled
def _look_up(
    rules: Record, blocked: int, ivory: int, coral: int, lead: int, first: int, second: int
) -> tuple[int, int, int, int]:
    position, steps = ivory * TABLED + coral, 0
    for index in range(3):
        for house, winding in ((lead, first), (lead ^ 1, second)):
            steps += rules.deliverers[np.uint64(position)] == NOBODY
            position = tabled_step(rules, blocked, position, house, gear_of(winding, index))
    return position >> 6, position & 63, wide(rules.deliverers[np.uint64(position)]), steps


@compiled
def march(
    rules: Record, floor: int, ivory: int, coral: int, lead: int, windings: tuple[int, int]
) -> tuple[int, int, int, int]:
    """Both couriers' squares after a march, the house that delivered if any, and how many steps ran."""
    first, second = (windings[CORAL], windings[IVORY]) if lead else windings
    if rules.squares > TABLED:
        return _work_out(rules, floor, ivory, coral, lead, first, second)
    if rules.floors == 1:  # whose vises are in the table
        return _look_up(rules, 0, ivory, coral, lead, first, second)
    return _look_up(rules, vises(rules, floor, 0), ivory, coral, lead, first, second)


@compiled
def gears_run(board: Record, house: int) -> int:
    """How many of a house's gears ran in the last march."""
    return (board.steps + (house == board.last_lead)) >> 1


@compiled
def _publish_march(state: Record, steps: int) -> None:
    """Put the march on the board. Gears that never ran stay secret."""
    board = state.board
    board.last_lead, board.steps = board.lead, steps
    for house in range(2):
        unrun_bits = 2 * (3 - gears_run(board, house))
        board.ran[house] = state.wound[house] >> unrun_bits << unrun_bits
        board.origins[house] = board.couriers[house]
        state.wound[house] = NONE


@compiled
def play(rules: Record, state: Record, seat: int, winding: int) -> None:
    board = state.board
    state.wound[seat] = winding
    board.movers &= ~(1 << seat)
    if board.movers:  # the rival has yet to wind
        return

    lead, windings = board.lead & 1, (wide(state.wound[IVORY]), wide(state.wound[CORAL]))
    ivory, coral = wide(board.couriers[IVORY]), wide(board.couriers[CORAL])
    ivory, coral, winner, steps = march(rules, wide(board.floor), ivory, coral, lead, windings)
    _publish_march(state, steps)
    board.couriers[IVORY], board.couriers[CORAL], board.winner = ivory, coral, winner

    if board.wind == rules.winds and board.winner == NOBODY:
        board.winner = worn_out_winner(rules, ivory, coral, lead)
    goes_on = board.winner == NOBODY
    board.movers = BOTH if goes_on else 0
    board.wind += goes_on
    board.lead = lead_of(state, board.wind)


@compiled
def secret(state: Record, seat: int) -> int:
    return wide(state.wound[seat])


@compiled
def lead_of(state: Record, wind: int) -> int:
    """`state.leads` holds a bit for each wind, in four words."""
    return bits.has(state.leads[(wind - 1) >> 6 & 3], (wind - 1) & 63)


@compiled
def deal(rules: Record, state: Record, key: int) -> None:
    """Draw a floor, and a lead for every wind, but keep any that is on show."""
    board = state.board
    if board.floor == NONE:
        board.floor = floor = rng.below(rng.bits(key, MAX_WINDS // 64), wide(rules.floors))
        board.couriers[IVORY], board.couriers[CORAL] = rules.starts[floor, IVORY], rules.starts[floor, CORAL]
    for word in range((rules.winds + 63) // 64):
        state.leads[word] = ~0x5555555555555555 if rules.alternating else rng.bits(key, word)
    if board.lead == NONE:
        board.lead = lead_of(state, board.wind)
    else:
        word, bit = divmod(board.wind - 1, 64)
        state.leads[word] = bits.put(state.leads[word], bit, board.lead == CORAL)


@kernel
def _fill_steps(rule_row: np.ndarray) -> None:
    """On the game's one floor, or else on a bare one."""
    rules = rule_row[0]
    floor = 0 if rules.floors == 1 else wide(rules.floors)
    for ivory, coral, house, gear in np.ndindex(wide(rules.squares), wide(rules.squares), 2, 4):
        first, second = advance(rules, floor, ivory, coral, house, gear)
        rules.steps[ivory * TABLED + coral, house, gear] = first * TABLED + second
        rules.deliverers[ivory * TABLED + coral] = deliverer(rules, ivory, coral)


def tabulate(floors: Floors, winds: int, alternating: bool, drawn: bool) -> np.ndarray:
    """The rule options as compiled code takes them."""
    row, count, squares = np.zeros(1, RULES), len(floors), floors.squares
    rules = row[0]
    rules["floors"], rules["squares"], rules["width"] = count, squares, floors.width
    rules["winds"], rules["alternating"], rules["drawn"] = winds, alternating, drawn
    rules["benches"][:squares] = np.tile([CORAL, *[NOBODY] * (floors.width - 2), IVORY], floors.height)
    rules["beside"][:squares] = ahead_of(np.zeros((1, squares), np.bool_), floors.width)[0]
    rules["distances"][: count * squares] = floors.distances.transpose(0, 2, 1).reshape(-1, 2)
    words = np.packbits(np.pad(floors.vises, ((0, 0), (0, -squares % 64))), axis=1, bitorder="little").view("<i8")
    prints = reduce(lambda found, word: rng.mix(found ^ word), words.T, np.zeros(count, np.int64))
    rules["vises"][: words.size], rules["words"], rules["starts"][:count] = words.ravel(), words.shape[1], floors.starts
    rules["prints"][:count], rules["by_print"][:count] = np.sort(prints), prints.argsort(kind="stable")
    if squares <= TABLED:
        _fill_steps(row)
    return row
