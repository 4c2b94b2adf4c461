"""What each of a seat's sequences gains against a rival's plan: the payoff matrix times that plan.

A *plan* has, for each sequence, the probability that its seat makes all those tries if the other allows it. `sequences`
explains standings and slices. The games have some twenty billion histories, which are merged and never visited:

- At each of its decisions, the seat has a *belief*. For each standing that the rival may have, that is the sum of the
  plan's slices over all the rival's histories that lead there. It is not normalised.
- A try changes the beliefs of all decisions of one standing in the same way. So they are stacked, a row for each
  decision, in a *block* for each of the rival's standings, and the rules are consulted once for the whole block.

The seat's standings are taken a level at a time, by their number of tries. To keep the levels small, that is done anew
for each first try.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray, uint64

from duel_core.compiled import bits
from duel_core.compiled.jit import Record, compiled, compiled_pass, kernel, wide
from known_games.phantom.rules import MAX_CELLS
from known_games.phantom.sequences import NO_STANDING, OPENING, entry_of

SPAN = np.dtype([("first_row", "i8"), ("rows", "i8"), ("first_block", "i8"), ("blocks", "i8")])
BLOCK = np.dtype([("standing", "i8"), ("start", "i8")])  # the rival's standing, and where in `beliefs` the block begins
NO_BLOCK = -1
ROWS, BLOCKS, BELIEFS = range(3)
# No level of any board passes these, as the tests show for each.
MAX_BLOCKS = 40_000
BELIEFS_PER_SEQUENCE = 2.3


class Level(NamedTuple):
    """The seat's decisions after some number of tries, with their beliefs."""

    spans: ndarray  # [standing]: which rows and blocks are its own
    slices: ndarray  # [row]: where that decision's slice begins
    blocks: ndarray
    beliefs: ndarray


class Work(NamedTuple):
    """What stays the same from level to level."""

    seat: int
    own: ndarray  # the seat's standings
    rival: ndarray
    gains: ndarray  # [sequence]
    won: ndarray  # [row]: the probability that the try at hand wins
    lost: ndarray  # [row]: the probability that the rival's reply to it does
    starts: ndarray  # [rival's standing]: where its block begins, for the seat's standing at hand
    used: ndarray  # how many ROWS, BLOCKS and BELIEFS the new level has so far
    scratch: ndarray  # a block and a stack, for `_skip_finding`
    stack: ndarray


class Rows(NamedTuple):
    """Some rows of `width` numbers, from `start` in a flat array."""

    numbers: ndarray
    start: int
    width: int
    rows: int


class Target(NamedTuple):
    """The rows of the new level into which one try leads: those of a `standing`, from its row `first` on."""

    level: Level
    standing: int
    first: int


def working_bytes(rival: ndarray) -> int:
    """About the most memory that `gains_against` takes beside its result: that of two levels and a scratch block."""
    return 4 * (2 * _most_beliefs(rival) + int(rival["size"][OPENING]))


def _most_beliefs(rival: ndarray) -> int:
    return int(BELIEFS_PER_SEQUENCE * rival["size"][OPENING])


def gains_against(rules: ndarray, seat: int, own: ndarray, rival: ndarray, plan: ndarray) -> ndarray:
    """For each of the seat's sequences, its payoff from the games that end there, weighted by the rival's plan."""
    rows = own["decisions"][OPENING]
    work = Work(
        seat,
        own,
        rival,
        gains=np.zeros(own["size"][OPENING], np.float32),
        won=np.empty(rows, np.float32),
        lost=np.empty(rows, np.float32),
        starts=np.full(len(rival), NO_BLOCK),
        used=np.zeros(3, np.int64),
        scratch=np.empty(len(plan), np.float32),
        stack=np.empty((2 * MAX_CELLS**2, 3), np.int64),
    )
    levels = [
        Level(
            spans=np.zeros(len(own), SPAN),
            slices=np.empty(rows, np.int32),
            blocks=np.empty(MAX_BLOCKS, BLOCK),
            beliefs=np.empty(_most_beliefs(rival), np.float32),
        )
        for _ in range(2)
    ]
    cells = int(rules["cells"][0])
    first_standings = np.searchsorted(own["tries"], np.arange(cells + 2))
    for first_try in range(cells):
        before = _opening(seat, rival, plan)
        for tries in range(1, cells + 1):
            after = levels[tries % 2]
            allowed = 1 << first_try if tries == 1 else (1 << cells) - 1
            _advance(rules, work, before, after, first_standings[tries], first_standings[tries + 1], allowed)
            before = after
    return work.gains


def _opening(seat: int, rival: ndarray, plan: ndarray) -> Level:
    """The seat's first decision. Its beliefs are the plan itself: all of it, or its slices after each first stone."""
    if seat == 0:
        blocks = [(OPENING, 0)]
    else:
        after_first_stone = zip(rival["children"][OPENING, :, 0], rival["offsets"][OPENING, :, 0], strict=True)
        blocks = [(standing, start) for standing, start in after_first_stone if standing != NO_STANDING]
    return Level(np.array([(0, 1, 0, len(blocks))], SPAN), np.zeros(1, np.int32), np.array(blocks, BLOCK), plan)


@kernel
def _advance(rules: ndarray, work: Work, before: Level, after: Level, first: int, stop: int, allowed: int) -> None:
    """Make the level of the standings from `first` to `stop` from the level before, by tries at the `allowed` cells."""
    work.used[:] = 0
    for number in range(first, stop):
        standing = work.own[number]
        span = after.spans[number]
        span.first_row = work.used[ROWS]
        span.first_block = work.used[BLOCKS]
        span.rows = 0
        last_tries = 0
        for cell in bits.each(allowed):
            if standing.parents[cell] != NO_STANDING and before.spans[standing.parents[cell]].rows:
                last_tries |= 1 << cell
                span.rows += before.spans[standing.parents[cell]].rows
        row = 0
        for cell in bits.each(last_tries):
            _try(rules[0], work, before, cell, Target(after, number, row))
            row += before.spans[standing.parents[cell]].rows
        span.blocks = work.used[BLOCKS] - span.first_block
        if standing.legal:
            work.used[ROWS] += span.rows
        for block in after.blocks[span.first_block : work.used[BLOCKS]]:
            work.starts[block.standing] = NO_BLOCK


@compiled_pass
def _try(rules: Record, work: Work, before: Level, cell: int, target: Target) -> None:
    """Follow the seat's try at `cell` into the target's standing, and the rival's reply if it has one."""
    standing = work.own[target.standing]
    parent = work.own[standing.parents[cell]]
    source = before.spans[standing.parents[cell]]
    taken = bits.has(standing.found, cell)
    work.won[: source.rows] = 0
    work.lost[: source.rows] = 0

    for block in before.blocks[source.first_block : source.first_block + source.blocks]:
        rival = work.rival[block.standing]
        if bits.has(rival.stones, cell) != taken:
            continue
        beliefs = Rows(before.beliefs, block.start, wide(rival.size), source.rows)
        if rules.wins[work.seat, standing.stones]:
            _add_reach(Rows(work.won, 0, 1, source.rows), rival, beliefs)
        elif bits.count(wide(standing.stones | rival.stones)) == rules.cells:
            continue  # a draw
        elif rules.abrupt:
            _reply(rules, work, block.standing, beliefs, target)
        elif taken:  # the seat tries again
            _merge(work, target, block.standing, beliefs, 0)
        else:
            merged = _skip_finding(work, block.standing, cell, beliefs)
            _reply(rules, work, wide(rival.children[cell, 1]), merged, target)

    entry = entry_of(parent, cell)
    first_row = target.level.spans[target.standing].first_row + target.first
    for row in range(source.rows):
        start = before.slices[source.first_row + row]
        work.gains[start + entry] += work.won[row] - work.lost[row]
        if standing.legal:
            target.level.slices[first_row + row] = start + parent.offsets[cell, taken]


@compiled
def _skip_finding(work: Work, standing: int, cell: int, beliefs: Rows) -> Rows:
    """The beliefs as if the rival, at this standing, had already found the new stone on `cell`.

    In a classic game it loses nothing by finding that later. So its sequences that differ only in when it tries the
    cell are added up, under the sequence that leaves the try out. Its every try is then a whole turn.

    Wherever the rival is still `unaware` of the stone, it may try the cell and find it, so the standing at which it
    is `aware` exists. That one's slice lays the sums out.
    """
    aware = work.rival[work.rival[standing].children[cell, 1]]
    merged = Rows(work.scratch, 0, wide(aware.size), beliefs.rows)
    _clear(merged)
    if aware.choices == 0:
        _add_reach(merged, work.rival[standing], beliefs)
        return merged
    work.stack[0, 0] = standing
    work.stack[0, 1] = work.stack[0, 2] = 0
    waiting = 1
    while waiting:  # over the rival's decisions before it tries the cell, each with its slice in both layouts
        waiting -= 1
        number, old_start, new_start = work.stack[waiting]
        unaware = work.rival[number]
        aware = work.rival[unaware.children[cell, 1]]
        # It tries the cell now, and all that follows is added whole; or it tries a lower cell, or a higher one.
        _add(merged, new_start, beliefs, old_start + unaware.offsets[cell, 1], wide(aware.size))
        lower = entry_of(unaware, cell)
        _add(merged, new_start, beliefs, old_start, lower)
        _add(merged, new_start + lower, beliefs, old_start + lower + 1, bits.count(wide(aware.legal)) - lower)
        for branch in bits.each(wide(aware.branches)):
            other, taken = divmod(branch, 2)
            work.stack[waiting, 0] = unaware.children[other, taken]
            work.stack[waiting, 1] = old_start + unaware.offsets[other, taken]
            work.stack[waiting, 2] = new_start + aware.offsets[other, taken]
            waiting += 1
    return merged


@compiled
def _reply(rules: Record, work: Work, standing: int, beliefs: Rows, target: Target) -> None:
    """Follow each try of the rival's from its `standing`: into the seat's losses, or into its new beliefs."""
    stones = wide(work.own[target.standing].stones)
    rival = work.rival[standing]
    for cell in bits.each(wide(rival.legal)):
        taken = bits.has(stones, cell)
        child = wide(rival.children[cell, taken])
        rival_stones = wide(work.rival[child].stones)
        if rules.wins[1 - work.seat, rival_stones]:
            _add(Rows(work.lost, 0, 1, beliefs.rows), 0, beliefs, entry_of(rival, cell), 1)
        elif bits.count(stones | rival_stones) < rules.cells:
            _merge(work, target, child, beliefs, wide(rival.offsets[cell, taken]))


@compiled
def _merge(work: Work, target: Target, standing: int, beliefs: Rows, column: int) -> None:
    """Add the slices that begin at a column of `beliefs` to the target's block for the rival's `standing`."""
    level = target.level
    width = wide(work.rival[standing].size)
    if work.starts[standing] == NO_BLOCK:
        whole = Rows(level.beliefs, work.used[BELIEFS], width, level.spans[target.standing].rows)
        _clear(whole)
        if work.used[BLOCKS] == len(level.blocks):
            raise MemoryError("a level has more blocks than its array")
        block = level.blocks[work.used[BLOCKS]]
        block.standing = standing
        block.start = work.starts[standing] = whole.start
        work.used[BLOCKS] += 1
        work.used[BELIEFS] += whole.rows * width
    rows = Rows(level.beliefs, work.starts[standing] + target.first * width, width, beliefs.rows)
    _add(rows, 0, beliefs, column, width)


@compiled
def _clear(block: Rows) -> None:
    stop = block.start + block.rows * block.width
    if stop > len(block.numbers):
        raise MemoryError("the beliefs are larger than their array")
    block.numbers[block.start : stop] = 0


@compiled
def _add_reach(totals: Rows, rival: Record, beliefs: Rows) -> None:
    """Add to each total the probability that the rival is at this standing: the sum over its next tries."""
    for entry in range(max(bits.count(wide(rival.legal)), 1)):
        _add(totals, 0, beliefs, entry, 1)


@compiled
def _add(target: Rows, target_column: int, source: Rows, source_column: int, columns: int) -> None:
    """In every row, add so many columns of the source to those of the target."""
    # The longer loop goes inside. An unsigned index spares the test for a negative one, which would stop vectorising.
    if columns >= source.rows or columns >= 8:
        for row in range(source.rows):
            to = target.start + row * target.width + target_column
            at = source.start + row * source.width + source_column
            for column in range(columns):
                target.numbers[uint64(to + column)] += source.numbers[uint64(at + column)]
    else:
        for column in range(columns):
            to = target.start + target_column + column
            at = source.start + source_column + column
            for row in range(source.rows):
                target.numbers[uint64(to + row * target.width)] += source.numbers[uint64(at + row * source.width)]
