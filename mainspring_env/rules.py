"""The rules of Mainspring. A winding is 16·g1 + 4·g2 + g3; house 0 is Ivory, and house 1 is Coral.

In compiled code a *floor* is the number of one of the game's floors.
"""

from typing import Any

import numpy as np

from duel_core import BOARD_FIELDS, NOBODY, Record, bits, jit, rng, wide
from duel_core.compiled.jit import compiled_pass, kernel
from mainspring_env.floor import MAX_SIDE, ahead_of
from mainspring_env.floors import MAX_CELLS, MAX_FLOORS, Floors

GEARS = ("up", "down", "left", "right")
UP, DOWN, LEFT, RIGHT = range(4)
IVORY, CORAL = range(2)
BOTH = 0b11  # as `movers`
WINDINGS = 64
EVERY_WINDING = -1  # as a bit set
MAX_WINDS = 256
LEAD_RULES = ("drawn", "alternating")
NONE = -1

TABLED = 64  # on floors of up to so many squares, each step of a march is looked up in a table
_CORAL_LEADS_EVEN_WINDS = ~0x5555555555555555  # as a word of `leads`

# Only the part of a table that a game fills takes memory.
RULES = np.dtype(
    [
        ("floors", "u2"),
        ("squares", "u2"),
        ("width", "u2"),
        ("winds", "u2"),
        ("alternating", "?"),
        ("drawn", "?"),
        ("words", "u1"),  # how many int64s the bit set of a floor's vises takes
        ("beside", "u2", (MAX_SIDE**2, 4)),  # [square, gear]: the next square that way, or the same at a wall
        ("benches", "i1", MAX_SIDE**2),  # [square]: the house whose bench it is, or NOBODY
        # `_fill_steps` works these out for each position, which is Ivory's square × TABLED + Coral's.
        ("deliverers", "i1", TABLED**2),  # [position]: the house that has delivered, or NOBODY
        ("steps", "u2", (TABLED**2, 2, 4)),  # [position, house, gear]: the position after that step
        ("starts", "u2", (MAX_FLOORS, 2)),
        ("vises", "i8", MAX_FLOORS + MAX_CELLS // 64),  # each floor's words in turn, then a bare floor's
        ("hashes", "i8", MAX_FLOORS),  # a hash of each floor's vises, sorted
        ("floor_by_hash", "i2", MAX_FLOORS),  # the floor that has each of those hashes
        ("distances", "i2", (MAX_CELLS, 2)),  # [floor × squares + square, house]: the steps to its bench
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


@jit
def distance(rules: Record, floor: int, house: int, square: int) -> int:
    """Return the number of steps from a square to a house's bench, round the vises, or CUT_OFF."""
    return wide(rules.distances[floor * rules.squares + square, house])


@jit
def vises(rules: Record, floor: int, word: int) -> int:
    """Return the set of a floor's vises among the 64 squares from 64 × `word`."""
    return rules.vises[np.uint32(floor * rules.words + word)]  # Numba tests a signed index for being negative


@jit
def ahead(rules: Record, floor: int, square: int, gear: int) -> int:
    """Return the next square in a gear's direction, or the same square if a wall or a vise is there."""
    target = wide(rules.beside[square, gear])
    return square if bits.has(vises(rules, floor, target >> 6), target & 63) else target


@jit
def step(rules: Record, floor: int, courier: int, rival: int, gear: int) -> tuple[int, int]:
    """Return a courier's square and its rival's, after the courier has run one gear."""
    target = ahead(rules, floor, courier, gear)
    if target == courier:  # a wall or a vise: the gear burns
        return courier, rival
    if target != rival:  # a free square
        return target, rival
    behind = ahead(rules, floor, rival, gear)
    if behind == rival:  # the rival, with a wall or a vise behind it: the gear burns
        return courier, rival
    return target, behind  # a shove


@jit
def deliverer(rules: Record, ivory: int, coral: int) -> int:
    """Return the house whose courier stands on its bench, or NOBODY."""
    if rules.benches[ivory] == IVORY:
        return IVORY
    if rules.benches[coral] == CORAL:
        return CORAL
    return NOBODY


@jit
def advance(rules: Record, floor: int, ivory: int, coral: int, house: int, gear: int) -> tuple[int, int]:
    """Return Ivory's square and Coral's after a house's gear. After a delivery, no gear moves anyone."""
    if deliverer(rules, ivory, coral) != NOBODY:
        return ivory, coral
    if house == IVORY:
        return step(rules, floor, ivory, coral, gear)
    coral, ivory = step(rules, floor, coral, ivory, gear)
    return ivory, coral


@jit
def worn_out_winner(rules: Record, ivory: int, coral: int, lead: int) -> int:
    """Return who wins after the last wind: the house fewer columns from its bench, or else the one not leading."""
    ivory_columns = rules.width - 1 - ivory % rules.width
    coral_columns = coral % rules.width
    if ivory_columns == coral_columns:
        return 1 - lead
    return IVORY if ivory_columns < coral_columns else CORAL


@jit
def gear_of(winding: Any, index: int) -> Any:
    """Return gear 0, 1 or 2 of a winding. This also runs on arrays."""
    return (winding >> (4 - 2 * index)) & 3


@compiled_pass
def _march_by_rule(
    rules: Record, floor: int, ivory: int, coral: int, lead: int, windings: tuple[int, int]
) -> tuple[int, int, int, int]:
    """Do as `march` does, on a floor of any size. The lead's winding comes first."""
    steps = 0
    for index in range(3):
        for turn in range(2):
            steps += deliverer(rules, ivory, coral) == NOBODY
            ivory, coral = advance(rules, floor, ivory, coral, lead ^ turn, gear_of(windings[turn], index))
    return ivory, coral, deliverer(rules, ivory, coral), steps


@jit
def _march_by_table(
    rules: Record, blocked: int, ivory: int, coral: int, lead: int, windings: tuple[int, int]
) -> tuple[int, int, int, int]:
    """Do as `march` does, from `rules.steps`. The lead's winding comes first.

    `blocked` is the set of vises that the table lacks: a step that would put either courier on one of them burns.
    """
    position = ivory * TABLED + coral
    steps = 0
    for index in range(3):
        for house, winding in ((lead, windings[0]), (lead ^ 1, windings[1])):
            steps += rules.deliverers[np.uint64(position)] == NOBODY
            reached = wide(rules.steps[np.uint64(position), house, gear_of(winding, index)])
            burns = bits.has(blocked, reached >> 6) | bits.has(blocked, reached & 63)
            position += (reached - position) & (burns - 1)  # `if not burns`, as a mask: the branch is unpredictable
    return position >> 6, position & 63, wide(rules.deliverers[np.uint64(position)]), steps


@jit
def march(
    rules: Record, floor: int, ivory: int, coral: int, lead: int, windings: tuple[int, int]
) -> tuple[int, int, int, int]:
    """Run both houses' windings. Returns both couriers' squares, who delivered or NOBODY, and how many steps ran."""
    lead_first = (windings[CORAL], windings[IVORY]) if lead == CORAL else windings
    if rules.squares > TABLED:
        return _march_by_rule(rules, floor, ivory, coral, lead, lead_first)
    if rules.floors == 1:  # the table is of this very floor
        return _march_by_table(rules, 0, ivory, coral, lead, lead_first)
    return _march_by_table(rules, vises(rules, floor, 0), ivory, coral, lead, lead_first)


@jit
def gears_run(board: Record, house: int) -> int:
    """Return how many of a house's gears ran in the last march."""
    return (board.steps + (house == board.last_lead)) >> 1


@jit
def _publish_march(state: Record, steps: int) -> None:
    """Put the march on the board. Gears that never ran stay secret."""
    board = state.board
    board.last_lead = board.lead
    board.steps = steps
    for house in range(2):
        unrun_bits = 2 * (3 - gears_run(board, house))
        board.ran[house] = state.wound[house] >> unrun_bits << unrun_bits
        board.origins[house] = board.couriers[house]
        state.wound[house] = NONE


@jit
def play(rules: Record, state: Record, seat: int, winding: int) -> None:
    """Take a seat's winding. Once both houses have wound, march, and end the game or begin the next wind."""
    board = state.board
    state.wound[seat] = winding
    board.movers &= ~(1 << seat)
    if board.movers:  # the rival has yet to wind
        return

    lead = board.lead & 1  # the mask spares Numba's test for a negative index
    windings = wide(state.wound[IVORY]), wide(state.wound[CORAL])
    ivory, coral = wide(board.couriers[IVORY]), wide(board.couriers[CORAL])
    ivory, coral, winner, steps = march(rules, wide(board.floor), ivory, coral, lead, windings)
    _publish_march(state, steps)
    board.couriers[IVORY], board.couriers[CORAL] = ivory, coral
    board.winner = winner

    if board.wind == rules.winds and board.winner == NOBODY:
        board.winner = worn_out_winner(rules, ivory, coral, lead)
    goes_on = board.winner == NOBODY
    board.movers = BOTH if goes_on else 0
    board.wind += wide(goes_on)
    board.lead = lead_of(state, board.wind)


@jit
def secret(state: Record, seat: int) -> int:
    """Return the winding that a seat has made and its rival has yet to see, or NONE."""
    return wide(state.wound[seat])


@jit
def lead_of(state: Record, wind: int) -> int:
    """Return the house that leads a wind. `state.leads` holds a bit for each wind, in four words."""
    word = ((wind - 1) >> 6) & 3
    return bits.has(state.leads[word], (wind - 1) & 63)


@jit
def deal(rules: Record, state: Record, key: int) -> None:
    """Draw a floor, and a lead for every wind, but keep a floor or a lead that the board already shows."""
    board = state.board
    if board.floor == NONE:
        floor = rng.below(rng.bits(key, len(state.leads)), wide(rules.floors))  # the earlier bits are the leads'
        board.floor = floor
        board.couriers[IVORY], board.couriers[CORAL] = rules.starts[floor, IVORY], rules.starts[floor, CORAL]
    for word in range((rules.winds + 63) // 64):
        state.leads[word] = _CORAL_LEADS_EVEN_WINDS if rules.alternating else rng.bits(key, word)
    if board.lead == NONE:
        board.lead = lead_of(state, board.wind)
    else:
        word, bit = divmod(board.wind - 1, 64)
        state.leads[word] = bits.put(state.leads[word], bit, board.lead == CORAL)


@kernel
def _fill_steps(rule_row: np.ndarray) -> None:
    """Fill the rules' `steps` and `deliverers`: for the game's floor if it has only one, or else for a bare floor."""
    rules = rule_row[0]
    floor = 0 if rules.floors == 1 else wide(rules.floors)
    for ivory, coral, house, gear in np.ndindex(wide(rules.squares), wide(rules.squares), 2, 4):
        next_ivory, next_coral = advance(rules, floor, ivory, coral, house, gear)
        rules.steps[ivory * TABLED + coral, house, gear] = next_ivory * TABLED + next_coral
        rules.deliverers[ivory * TABLED + coral] = deliverer(rules, ivory, coral)


def tabulate(floors: Floors, winds: int, alternating: bool, drawn: bool) -> np.ndarray:
    """Return the rule options as compiled code takes them: an array of one `RULES` record."""
    count = len(floors)
    squares = floors.squares
    row = np.zeros(1, RULES)
    rules = row[0]
    rules["floors"] = count
    rules["squares"] = squares
    rules["width"] = floors.width
    rules["winds"] = winds
    rules["alternating"] = alternating
    rules["drawn"] = drawn
    rules["starts"][:count] = floors.starts
    rules["benches"][:squares] = np.tile([CORAL, *[NOBODY] * (floors.width - 2), IVORY], floors.height)
    rules["beside"][:squares] = ahead_of(np.zeros((1, squares), np.bool_), floors.width)[0]
    rules["distances"][: count * squares] = floors.distances.transpose(0, 2, 1).reshape(-1, 2)

    padded = np.pad(floors.vises, ((0, 0), (0, -squares % 64)))
    words = np.packbits(padded, axis=1, bitorder="little").view("<i8")  # [floor, word]
    rules["words"] = words.shape[1]
    rules["vises"][: words.size] = words.ravel()
    hashes = np.zeros(count, np.int64)
    for word in words.T:
        hashes = rng.mix(hashes ^ word)
    rules["hashes"][:count] = np.sort(hashes)
    rules["floor_by_hash"][:count] = hashes.argsort(kind="stable")
    if squares <= TABLED:
        _fill_steps(row)
    return row
