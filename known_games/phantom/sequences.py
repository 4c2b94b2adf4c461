"""Where a strategy keeps each of a seat's sequences of tries, with no stored tree.

A seat's *standing* is its stones and the stones that it has found, without their order. All that can follow a decision
depends on its standing alone. So, with the sequences in depth-first order, those below any decision are one slice of
the strategy, and all decisions of one standing lay their slices out alike: an entry for each legal try, and then the
slices of the decisions that follow. A seat with one legal try, or none, has no slice: the entry of the try that led
there stands for it.

With the legal tries a, b and c, a slice is: a, b, c, the slice after a places a stone, that after a finds one, and the
same for b and c. The `offsets` of a's first child are then 3, and those of its second 3 plus the first's `size`.
"""

from itertools import combinations

import numpy as np
from numpy import ndarray

from duel_core.compiled import bits
from duel_core.compiled.jit import Record, compiled
from known_games.phantom.rules import MAX_CELLS

OPENING = 0  # the standing before any try
NO_STANDING = -1
STANDING = np.dtype(
    [
        ("stones", "i4"),
        ("found", "i4"),
        ("legal", "i4"),  # the cells that it may try, or none if the game cannot come back to the seat
        ("tries", "i4"),  # so far
        ("size", "i4"),  # of its slice; 1 where it has no choice
        ("decisions", "i4"),  # this one and all below it, the forced ones included
        ("choices", "i4"),  # those of them with more than one legal try
        ("children", "i4", (MAX_CELLS, 2)),  # [cell, taken]: the standing after that try, if it can have that outcome
        ("parents", "i4", MAX_CELLS),  # [cell]: the standing before, had that been the last try
        ("offsets", "i4", (MAX_CELLS, 2)),  # from the start of this slice to that of the child's
        ("skips", "i4", (MAX_CELLS, 2)),  # likewise, when the decisions with a choice are numbered depth first
        ("branches", "i4"),  # a bit, 2 * cell + taken, for each child that has a choice
    ],
    align=True,
)


@compiled
def entry_of(standing: Record, cell: int) -> int:
    """The place of a legal try within its decision's slice."""
    return bits.count(standing.legal & (1 << cell) - 1)


def standings(rules: ndarray, seat: int) -> ndarray:
    """All of one seat's standings, in the order of their number of tries."""
    cells = range(int(rules["cells"][0]))
    abrupt = bool(rules["abrupt"][0])
    wins = rules["wins"][0].tolist()
    pairs = [(0, 0)]
    numbers = {(0, 0): OPENING}
    table = np.zeros(3 ** len(cells), STANDING)
    table["children"] = table["parents"] = NO_STANDING
    for number, (stones, found) in enumerate(pairs):  # the list grows as it is read
        untried = [cell for cell in cells if not (stones | found) >> cell & 1]
        table[["stones", "found", "tries"]][number] = stones, found, len(cells) - len(untried)
        if not _can_move(wins, abrupt, seat, stones, found, untried):
            continue
        table["legal"][number] = sum(1 << cell for cell in untried)
        can_find = found.bit_count() < _rival_turns(abrupt, seat, stones, found)
        for cell in untried:
            outcomes = [(stones | 1 << cell, found), (stones, found | 1 << cell)]
            for taken, pair in enumerate(outcomes if can_find else outcomes[:1]):
                if pair not in numbers:
                    numbers[pair] = len(pairs)
                    pairs.append(pair)
                table["children"][number, cell, taken] = numbers[pair]
                table["parents"][numbers[pair], cell] = number
    return _with_slices(table[: len(pairs)])


def _rival_turns(abrupt: bool, seat: int, stones: int, found: int) -> int:
    """How many turns the rival has had when this seat is to move."""
    lost_turns = found.bit_count() if abrupt else 0
    return seat + stones.bit_count() + lost_turns


def _can_move(wins: list[list[bool]], abrupt: bool, seat: int, stones: int, found: int, untried: list[int]) -> bool:
    """Whether the rival can have spent its turns without ending the game."""
    most_lost_turns = stones.bit_count() if abrupt else 0
    unseen = max(_rival_turns(abrupt, seat, stones, found) - most_lost_turns - found.bit_count(), 0)
    if wins[seat][stones] or unseen >= len(untried):
        return False
    rival_stones = (found | sum(1 << cell for cell in more) for more in combinations(untried, unseen))
    return not all(wins[1 - seat][candidate] for candidate in rival_stones)


def _with_slices(table: ndarray) -> ndarray:
    """Fill in the sizes, counts and offsets, from the last tries back to the first. A column is one branch."""
    for tries in range(MAX_CELLS, -1, -1):
        rows = np.flatnonzero(table["tries"] == tries)
        legal = table["legal"][rows]
        entries = np.bitwise_count(legal).astype(np.int32)
        children = table["children"][rows].reshape(len(rows), 2 * MAX_CELLS)
        exists = children != NO_STANDING
        sizes = np.where(exists & (table["choices"][children] > 0), table["size"][children], 0)
        slice_starts = entries[:, None] + sizes.cumsum(axis=1) - sizes
        own_entries = np.bitwise_count(legal[:, None] & (1 << np.arange(MAX_CELLS).repeat(2)) - 1)
        table["offsets"][rows] = np.where(sizes > 0, slice_starts, own_entries).reshape(len(rows), MAX_CELLS, 2)
        choices = table["choices"][children] * exists
        table["skips"][rows] = (1 + choices.cumsum(axis=1) - choices).reshape(len(rows), MAX_CELLS, 2)
        table["branches"][rows] = (choices > 0) @ (1 << np.arange(2 * MAX_CELLS))
        table["size"][rows] = np.maximum(entries, 1) + sizes.sum(axis=1)
        table["decisions"][rows] = (entries > 0) + (table["decisions"][children] * exists).sum(axis=1)
        table["choices"][rows] = (entries > 1) + choices.sum(axis=1)
    return table
