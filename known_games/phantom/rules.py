"""The rules of all four phantom games. They differ in which sets of stones win, and in what a failed try costs.

A move is a *try* at a cell. It places a stone, or else *finds* the rival's stone there. A seat's secret is its
*history*: its tries and their outcomes, packed in one integer. Sets of cells are the bits of an integer too.
"""

from typing import Any

import numpy as np
from numpy import ndarray

from duel_core.compiled import bits, rng
from duel_core.compiled.functions import BOARD_FIELDS, NOBODY, SHARED, Functions, Sight, same_number, tosses
from duel_core.compiled.jit import Record, compiled, compiled_pass, kernel, wide

MAX_CELLS = 9
MAX_LINES = 16
RUNGS = ("random", "builder")
RANDOM = 0
MAX_ATTEMPTS = 100_000  # to draw a rival's history that fits a view

RULES = np.dtype(
    [
        ("cells", "i8"),
        ("abrupt", "?"),  # whether a try that finds a stone loses the turn
        ("lines", "i8", (2, MAX_LINES)),  # each seat's smallest winning sets of stones, padded with 0
        ("wins", "i1", (2, 1 << MAX_CELLS)),  # [seat, set of stones]
        # The observation shows a cell by a 1 at `cell * stride + mark`.
        ("stride", "i8"),
        ("untried_mark", "i8"),
        ("stone_marks", "i8", 2),
        ("winning_marks", "i8", 2),  # for the stone with which the seat has won
        ("first_try", "i8"),  # where the observation's list of tries begins
    ],
    align=True,
)
BOARD = np.dtype([*BOARD_FIELDS, ("turn", "i1"), ("stones", "i2", 2)], align=True)  # `stones` is empty until the end
STATE = np.dtype(
    [
        ("board", BOARD),
        ("histories", "i8", 2),
        ("start", "i8", 2),  # the histories with which play began
        ("posed", "i1"),  # the seat from whose view the game begins, or NOBODY
    ],
    align=True,
)


# A history has the seat's stones in its lowest bits, then the stones that it found, then four bits for each try.


@compiled
def stones_of(history: int) -> int:
    return history & (1 << MAX_CELLS) - 1


@compiled
def found_by(history: int) -> int:
    return stones_of(history >> MAX_CELLS)


@compiled
def count_tries(history: int) -> int:
    return bits.count(stones_of(history) | found_by(history))


@compiled
def nth_try(history: int, n: int) -> int:
    return history >> (2 * MAX_CELLS + 4 * n) & 15


@compiled
def after_try(history: int, cell: int, taken: int) -> int:
    """The history with one more try. `taken` is 1 if the rival had a stone on the cell, and 0 if not."""
    outcome = 1 << (cell + MAX_CELLS * taken)
    return history | outcome | cell << (2 * MAX_CELLS + 4 * count_tries(history))


@compiled
def untried(rules: Record, history: int) -> int:
    return (1 << rules.cells) - 1 - stones_of(history) - found_by(history)


@compiled
def play(rules: Record, state: Record, seat: int, move: int) -> None:
    board = state.board
    rival_stones = stones_of(state.histories[1 - seat])
    taken = bits.has(rival_stones, wide(move))
    state.histories[seat] = after_try(state.histories[seat], wide(move), taken)
    stones = stones_of(state.histories[seat])
    if rules.wins[seat, stones] or bits.count(stones | rival_stones) == rules.cells:
        board.movers = 0
        board.winner = seat if rules.wins[seat, stones] else SHARED
        board.stones[seat] = stones
        board.stones[1 - seat] = rival_stones
    elif rules.abrupt or not taken:
        board.movers = 1 << (1 - seat)
        board.turn += 1


@compiled
def secret(state: Record, seat: int) -> int:
    return state.histories[seat]


@compiled
def allowed(rules: Record, sight: Sight, encoding: int) -> int:
    return untried(rules, sight.secret)


@compiled
def key(rules: Record, sight: Sight, encoding: int) -> int:
    return 2 * sight.secret + sight.seat


@compiled
def observe(rules: Record, sight: Sight, encoding: int, out: ndarray) -> None:
    """OpenSpiel's information-state tensor, and then the seat."""
    history = sight.secret
    stones = stones_of(history)
    tries = count_tries(history)
    out[:] = 0
    for cell in bits.each(untried(rules, history)):
        out[cell * rules.stride + rules.untried_mark] = 1
    for n in range(tries):
        cell = nth_try(history, n)
        owner = sight.seat ^ bits.has(found_by(history), cell)
        has_won = n == tries - 1 and rules.wins[sight.seat, stones]
        mark = rules.winning_marks[owner] if has_won else rules.stone_marks[owner]
        out[cell * rules.stride + mark] = 1
        out[rules.first_try + n * rules.cells + cell] = 1
    out[len(out) - 2 + sight.seat] = 1


@compiled
def recall(rules: Record, observation: ndarray, encoding: int, state: Record) -> int:
    """An observation does not say whose turn it is, so the seat is taken to move if it can."""
    seat = wide(observation[len(observation) - 1] > 0.5)
    history = 0
    for n in range(rules.cells):
        for cell in bits.each(untried(rules, history)):
            if observation[rules.first_try + n * rules.cells + cell] > 0.5:
                taken = wide(observation[cell * rules.stride + rules.stone_marks[1 - seat]] > 0.5)
                history = after_try(history, cell, taken)
    is_over = rules.wins[seat, stones_of(history)] or untried(rules, history) == 0
    state.board.movers = 0 if is_over else 1 << seat
    state.board.winner = NOBODY
    state.board.turn = count_tries(history)  # not the true count, but it too is 0 only at the seat's first move
    state.histories[seat] = history
    state.posed = seat
    return seat


@tosses(0)
@compiled
def rung(rules: Record, tables: Any, sight: Sight, rung: int, dice: int) -> int:
    """`builder` tries a cell of a line that lacks the fewest stones, among those that it has not found blocked."""
    chosen = untried(rules, sight.secret)
    if rung == RANDOM:
        return chosen
    fewest = MAX_CELLS + 1
    for index in range(MAX_LINES):
        line = rules.lines[sight.seat, index]
        if line == 0 or line & found_by(sight.secret):
            continue
        lacking = line & ~stones_of(sight.secret)
        if bits.count(lacking) < fewest:
            fewest = bits.count(lacking)
            chosen = lacking
        elif bits.count(lacking) == fewest:
            chosen |= lacking
    return chosen


# These games have no chance. Only a game that begins from one seat's view has something to deal: the rival's history.


@compiled
def deal(rules: Record, state: Record, key: int) -> None:
    if state.posed != NOBODY:
        _deal_rival(rules, state, key)


@kernel
def deal_example(rules: ndarray, states: ndarray) -> bool:
    """Give the rival in the posed `states[0]` one history that fits the view. Returns whether there is any."""
    return _deal_rival(rules[0], states[0], 0)


@compiled_pass
def _deal_rival(rules: Record, state: Record, key: int) -> bool:
    """Play the posed seat's tries against random rivals, until one leads to its view. Returns whether one did."""
    seat = wide(state.posed)
    history = state.histories[seat]
    movers = state.board.movers
    for attempt in range(MAX_ATTEMPTS):
        _play_through(rules, state, seat, history, movers, rng.bits(key, attempt))
        if state.histories[seat] == history and state.board.movers == movers:
            state.start[0] = state.histories[0]
            state.start[1] = state.histories[1]
            return True
    return False


@compiled
def _play_through(rules: Record, state: Record, seat: int, history: int, movers: int, key: int) -> None:
    """Play from the opening until the seat has made the tries in `history`, and it is the turn of `movers`."""
    board = state.board
    board.movers = 1
    board.winner = NOBODY
    board.turn = 0
    for each_seat in range(2):
        board.stones[each_seat] = 0
        state.histories[each_seat] = 0
    for step in range(2 * rules.cells):
        made = count_tries(state.histories[seat])
        is_done = made == count_tries(history)
        if board.movers == 0 or (is_done and (board.movers == movers or board.movers == 1 << seat)):
            return
        if board.movers == 1 << seat:
            play(rules, state, seat, nth_try(history, made))
        else:
            play(rules, state, 1 - seat, _guess_try(rules, state, seat, history, rng.bits(key, step)))


@compiled
def _guess_try(rules: Record, state: Record, seat: int, history: int, dice: int) -> int:
    """A random try for the seat's rival, with good chances of fitting the seat's `history`."""
    cells = untried(rules, state.histories[1 - seat])
    if dice & 1:  # half of the time, it takes the next cell at which the seat will find a stone
        for n in range(count_tries(history)):
            if bits.has(cells & found_by(history), nth_try(history, n)):
                return nth_try(history, n)
    stones_to_come = stones_of(history) & ~stones_of(state.histories[seat])
    if cells & ~stones_to_come:
        cells &= ~stones_to_come
    return bits.nth(cells, rng.below(dice, bits.count(cells)))


FUNCTIONS = Functions(deal, play, allowed, same_number, observe, rung, secret, recall=recall, key=key)
