"""The board of Sorts, and the only functions that change which sorts are dark, marked, turned or claimed.

Sets of places and sets of letters are the bits of an integer. A turned sort is not dark. One that was marked stays
marked, and one that was dark is marked only by a mismatch.
"""

import numpy as np

from duel_core import BOARD_FIELDS, NOBODY, Record, bits, jit, wide

PLACES = 32  # the most that a case can have
NONE = -1

BOARD = np.dtype(
    [
        *BOARD_FIELDS,
        ("turned", "i1"),  # the place of this turn's first sort, or NONE
        ("letter", "u1"),  # its letter
        ("turned_dark", "?"),
        ("after_idle", "?"),
        ("sticks", "i2", 2),  # each seat's points
        ("claimed", "u2"),  # a set of letters
        ("dark", "u4"),  # a set of places
        ("marks", "u4", PLACES // 2),  # each letter's marked places
        ("faces", "u1", PLACES),  # each marked or turned sort's letter, from 1; elsewhere 0
        # These follow from `marks`. `_set_marks` keeps them in step.
        ("halves", "u2"),  # the letters with one sort marked
        ("wholes", "u2"),  # the letters with both sorts marked
        ("marked", "u4"),  # the places of all marked sorts
        ("paired", "u4"),  # the places of marked sorts whose partner is marked
    ],
    align=True,
)
STATE = np.dtype([("board", BOARD), ("deal", "u1", PLACES)], align=True)


@jit
def _set_marks(board: Record, letter: int, places: int) -> None:
    """Replace the set of a letter's marked places, and update the four sets that follow from it."""
    old_places = wide(board.marks[letter])
    count = bits.count(places)
    board.marks[letter] = places
    board.halves = bits.put(board.halves, letter, count == 1)
    board.wholes = bits.put(board.wholes, letter, count == 2)
    board.marked = (board.marked & ~old_places) | places
    board.paired = (board.paired & ~old_places) | bits.only_if(count == 2, places)


@jit
def set_opening(board: Record, pairs: int) -> None:
    """Set up the opening: every sort is dark, and player_0 is to move."""
    board.movers = 0b01
    board.winner = NOBODY
    board.after_idle = False
    board.dark = (1 << 2 * pairs) - 1
    board.claimed = board.halves = board.wholes = board.marked = board.paired = 0
    board.sticks[:] = board.marks[:] = board.faces[:] = 0
    end_turn(board)


@jit
def _reveal(board: Record, place: int, face: int) -> None:
    """Take a place out of the dark, and give it a face: 1 + its letter, or 0 for a claimed sort."""
    board.dark &= ~(1 << place)
    board.faces[place & (PLACES - 1)] = face  # the mask spares Numba's test for a negative index


@jit
def turn(board: Record, place: int, letter: int) -> None:
    """Turn over the first sort of a turn."""
    board.turned = place
    board.letter = letter
    board.turned_dark = bits.has(board.dark, place) == 1
    _reveal(board, place, letter + 1)


@jit
def end_turn(board: Record) -> None:
    """Leave no sort turned."""
    board.turned = NONE
    board.letter = 0
    board.turned_dark = False


@jit
def mark(board: Record, place: int, letter: int) -> None:
    """Mark the sort at a place, so that both players can read its letter for good."""
    _reveal(board, place, letter + 1)
    _set_marks(board, letter, board.marks[letter] | (1 << place))


@jit
def claim(board: Record, first: int, second: int, letter: int) -> None:
    """Take the pair at two places out of the case."""
    _reveal(board, first, 0)
    _reveal(board, second, 0)
    _set_marks(board, letter, 0)
    board.claimed |= 1 << letter


@jit
def turned_place(board: Record) -> int:
    """Return the set that holds the place of the turned sort. It is empty before a first flip."""
    return bits.only_if(board.turned != NONE, 1 << (board.turned & (PLACES - 1)))


@jit
def marked_partner(board: Record) -> int:
    """Return the set that holds the place of the turned sort's partner. It is empty unless that is marked."""
    return bits.only_if(board.turned != NONE, board.marks[board.letter] & ~turned_place(board))
