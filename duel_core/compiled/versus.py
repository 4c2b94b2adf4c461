"""The step of one seat of many games, against opponents.

It works on a few games at a time, which stay in the processor's cache, in short passes. A pass first lists the rows
that it concerns, with no branch. Those all take much the same path, so the processor seldom has to guess.

Compiled code cannot allocate, so a list is written into `room` that the caller gives, and its length is returned.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from duel_core.compiled import memo, moves, rng
from duel_core.compiled.episodes import LOTS, NEVER, POLICY, RANDOM_SEAT, RESET, RESUME, SAME_STEP, STEP, Rows, Terms
from duel_core.compiled.episodes import OPPONENT as OPPONENT
from duel_core.compiled.functions import Functions
from duel_core.compiled.jit import Record, compiled, compiled_pass, kernel, wide

CHUNK = 256
LISTS = 3  # of rows, which a chunk needs at once


class Seating(NamedTuple):
    """The learner, and whom it faces."""

    seat: int
    encoding: int
    opponents: ndarray
    tables: Any  # the rungs'
    memos: memo.Memos


class _Shown(NamedTuple):
    """What the learner is told of each game."""

    observations: ndarray
    masks: ndarray
    seats: ndarray
    opponents: ndarray


class Outputs(NamedTuple):
    observations: ndarray
    masks: ndarray
    seats: ndarray
    opponents: ndarray
    final_observations: ndarray  # with same-step autoreset, these four have the rows of the games that ended
    final_masks: ndarray
    final_seats: ndarray
    final_opponents: ndarray
    rewards: ndarray
    ended: ndarray
    illegal: ndarray


@compiled
def _seat_learner(episode: Record, seating: Seating) -> None:
    """Draw the learner's seat, and its opponent."""
    lot = rng.draw(episode.streams, LOTS)
    episode.seat = lot & 1 if seating.seat == RANDOM_SEAT else seating.seat
    chosen = 0
    for other in range(len(seating.opponents) - 1):
        chosen += seating.opponents[other].upto <= rng.fraction(lot)
    episode.opponent = chosen


@kernel
def seat_learners(episodes: ndarray, rows: ndarray, seating: Seating) -> None:
    """Ready games that were dealt elsewhere for `step` to resume."""
    for row in rows:
        _seat_learner(episodes[row], seating)
        episodes[row].awaits_policy = True


@compiled
def _add(rows: ndarray, count: int, row: int, wanted: bool) -> int:
    """Add a row to a list if it is wanted. Returns the list's new length."""
    rows[np.uint32(count)] = row
    return count + wanted


@compiled
def _opponent_to_move(batch: Rows, row: int) -> bool:
    """Where both seats may move, the learner goes first, so the opponent's choice is never held between steps."""
    return batch.states[row].board.movers == 2 >> wide(batch.episodes[row].seat)


@compiled
def _begin_step(first: int, stop: int, out: Outputs, room: ndarray) -> int:
    for index in range(stop - first):
        room[index] = first + index
    out.rewards[first:stop] = 0.0
    out.ended[first:stop] = False
    out.illegal[first:stop] = False
    return stop - first


@compiled
def _resumed(batch: Rows, first: int, stop: int, room: ndarray) -> int:
    count = 0
    for row in range(first, stop):
        count = _add(room, count, row, batch.episodes[row].awaits_policy)
        batch.episodes[row].awaits_policy = False
    return count


@compiled
def _sort_out(batch: Rows, rows: ndarray, moving: ndarray, finished: ndarray) -> tuple[int, int]:
    """List the games in which the learner has a move, and those that are due to be dealt again."""
    movers = due = 0
    for row in rows:
        movers = _add(moving, movers, row, batch.states[row].board.movers != 0)
        due = _add(finished, due, row, batch.episodes[row].redeal)
    return movers, due


@compiled_pass
def _move_learners(
    functions: Functions, batch: Rows, rows: ndarray, encoding: int, forfeit: bool, actions: ndarray, illegal: ndarray
) -> None:
    for row in rows:
        episode = batch.episodes[row]
        seat = wide(episode.seat)
        illegal[row] = wrong = moves.decide(functions, batch, row, seat, encoding, episode.allowed[seat], actions[row])
        if wrong and forfeit:
            moves.forfeit(batch, row, seat)
        else:
            moves.make_move(functions, batch, row, seat)


@compiled_pass
def _deal(functions: Functions, batch: Rows, rows: ndarray, seating: Seating) -> None:
    for row in rows:
        moves.deal(functions, batch, row)
        _seat_learner(batch.episodes[row], seating)


@compiled
def _decide_for_opponents(functions: Functions, batch: Rows, rows: ndarray, seating: Seating) -> int:
    """Keep in `rows` those that were decided. The others await a policy."""
    count = 0
    for row in rows:
        episode = batch.episodes[row]
        seat, opponent = wide(episode.seat) ^ 1, seating.opponents[episode.opponent]
        if opponent.rung != POLICY:
            moves.decide_as_rung(functions, batch, row, seat, seating.tables, opponent.rung)
        elif opponent.memo == memo.NO_MEMO or not memo.decide(functions, batch, row, seat, opponent, seating.memos):
            episode.awaits_policy = True
            continue
        count = _add(rows, count, row, True)
    return count


@compiled_pass
def _move_opponents(functions: Functions, batch: Rows, rows: ndarray, seating: Seating, room: ndarray) -> None:
    """Play until each game is over, is the learner's to move, or awaits a policy."""
    count = 0
    for row in rows:
        count = _add(room, count, row, _opponent_to_move(batch, row))
    while count:
        decided, count = _decide_for_opponents(functions, batch, room[:count], seating), 0
        for row in room[:decided]:
            moves.make_move(functions, batch, row, wide(batch.episodes[row].seat) ^ 1)
            count = _add(room, count, row, _opponent_to_move(batch, row))


@compiled_pass
def _pay(functions: Functions, batch: Rows, rows: ndarray, terms: Terms, out: Outputs, room: ndarray) -> int:
    """List the games that ended. One that ends before the learner has seen it is paid on the next step."""
    owed = ended = 0
    for row in rows:
        episode = batch.episodes[row]
        changed = terms.by_margin | (batch.states[row].board.movers == 0)
        owed = _add(room, owed, row, changed & (not (episode.unseen | episode.awaits_policy)))
    for row in room[:owed]:
        episode, over = batch.episodes[row], batch.states[row].board.movers == 0
        out.rewards[row] += moves.pay(functions, batch, row, terms) * (1 - 2 * wide(episode.seat))
        out.ended[row], episode.redeal = over, over & (terms.autoreset != NEVER)
        ended = _add(room, ended, row, over)
    return ended


@compiled_pass
def _show(functions: Functions, batch: Rows, rows: ndarray, encoding: int, out: _Shown) -> int:
    """Returns how many of the games cannot be shown yet, as they await a policy."""
    waiting = 0
    for row in rows:
        episode = batch.episodes[row]
        if episode.awaits_policy:
            waiting += 1
            continue
        seat, observation, mask = wide(episode.seat), out.observations[row], out.masks[row]
        out.seats[row], out.opponents[row], episode.unseen = seat, episode.opponent, False
        allowed = moves.show(functions, batch.rules[0], batch.states[row], seat, encoding, observation, mask)
        episode.allowed[seat] = allowed
    return waiting


@compiled
def step(
    functions: Functions, command: int, span: tuple[int, int], batch: Rows, terms: Terms, seating: Seating,
    lists: ndarray, actions: ndarray, out: Outputs,
) -> int:  # fmt: skip
    """Bring each game in a span of rows to the learner's next move. Returns how many await a policy on the way."""
    now = _Shown(out.observations, out.masks, out.seats, out.opponents)
    final = _Shown(out.final_observations, out.final_masks, out.final_seats, out.final_opponents)
    waiting, chunk, room, finished = 0, lists[0], lists[1], lists[2]
    for first in range(span[0], span[1], CHUNK):
        stop = min(first + CHUNK, span[1])
        count = _resumed(batch, first, stop, chunk) if command == RESUME else _begin_step(first, stop, out, chunk)
        rows = chunk[:count]
        if command == RESET:
            _deal(functions, batch, rows, seating)
        elif command == STEP:
            movers, due = _sort_out(batch, rows, room, finished)
            _move_learners(functions, batch, room[:movers], seating.encoding, terms.forfeit, actions, out.illegal)
            _deal(functions, batch, finished[:due], seating)
        _move_opponents(functions, batch, rows, seating, room)
        ended = finished[: _pay(functions, batch, rows, terms, out, finished)]
        if terms.autoreset == SAME_STEP:
            _show(functions, batch, ended, seating.encoding, final)
            _deal(functions, batch, ended, seating)
            _move_opponents(functions, batch, ended, seating, room)
        waiting += _show(functions, batch, rows, seating.encoding, now)
    return waiting
