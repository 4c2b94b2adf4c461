"""The rules of Sorts. A move is the place of one flip.

Conditions that depend on the deal are joined by `&` and `|`, which do not branch as `and` and `or` do.
"""

import numpy as np

from duel_core import SHARED, Record, bits, jit, rng, wide
from sorts_env.board import NONE, claim, end_turn, mark, marked_partner, turn, turned_place

MAX_PAIRS = 16
MAX_WORTH = 1000
IDLE_RULES = ("once", "never", "ends")
ONCE, NEVER, ENDS = range(3)

RULES = np.dtype(
    [
        ("pairs", "u1"),
        ("total", "i8"),  # the sum of the worths
        ("idle", "i8"),
        ("bookkeeping", "?"),
        ("worths", "i2", MAX_PAIRS),
        ("dearest", "u2", 1 << MAX_PAIRS),  # [set of letters]: those of them that are worth most
    ],
    align=True,
)


@jit
def deal(rules: Record, state: Record, key: int) -> None:
    """Shuffle the unseen letters into the dark places. `state.deal` comes in with them there, in any order."""
    unshuffled = wide(state.board.dark)
    for place in bits.each(unshuffled):
        other = bits.nth(unshuffled, rng.below(rng.bits(key, place), bits.count(unshuffled)))
        state.deal[place], state.deal[other] = state.deal[other], state.deal[place]
        unshuffled &= ~(1 << place)


@jit
def must_progress(rules: Record, board: Record) -> bool:
    """Return whether a marked sort is turned, and the idle rule forbids a second flip that mismatches a marked one."""
    no_idling = (rules.idle == NEVER) | ((rules.idle == ONCE) & board.after_idle)
    return no_idling & (board.turned != NONE) & (not board.turned_dark)


@jit
def legal(rules: Record, board: Record) -> int:
    """Return the set of places that the mover may flip."""
    if must_progress(rules, board):
        return board.dark | marked_partner(board)
    return board.dark | (board.marked & ~turned_place(board))


@jit
def richer(first_stick: int, second_stick: int) -> int:
    """Return the seat whose stick holds more points, or SHARED."""
    if first_stick == second_stick:
        return SHARED
    return 0 if first_stick > second_stick else 1


@jit
def play(rules: Record, state: Record, seat: int, place: int) -> None:
    """Flip the sort at a place. A second flip claims the pair or marks both sorts, and settles who moves next."""
    board = state.board
    letter = wide(state.deal[place])
    if board.turned == NONE:  # the first flip
        turn(board, place, letter)
        return

    both_marked = (not board.turned_dark) & (not bits.has(board.dark, place))
    if letter == board.letter:
        claim(board, wide(board.turned), place, letter)
        board.sticks[seat] += rules.worths[letter]
        keeps_turn = not (both_marked & rules.bookkeeping)
        idle = False
    else:
        mark(board, wide(board.turned), wide(board.letter))
        mark(board, place, letter)
        keeps_turn = False
        idle = both_marked
    end_turn(board)

    is_empty = (board.dark | board.marked) == 0
    if is_empty or (idle & board.after_idle):  # only the rule "ends" allows two idle turns in a row
        board.movers = 0
        board.winner = richer(board.sticks[0], board.sticks[1])
    else:
        board.movers = 1 << (seat if keeps_turn else seat ^ 1)
    board.after_idle = idle


@jit
def margin(rules: Record, board: Record) -> float:
    """Return player_0's lead, as a share of all the points."""
    return (board.sticks[0] - board.sticks[1]) / rules.total
