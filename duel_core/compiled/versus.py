"""The step of one seat of many games, against opponents.

It works on a few games at a time, which stay in the processor's cache, in short passes. A pass first lists the rows
that it concerns, with no branch. Those all take much the same path, so the processor seldom has to guess.

Compiled code cannot allocate, so a list of rows is written into an array of the caller's, and its length is returned.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from duel_core.compiled import memo, moves, rng
from duel_core.compiled.episodes import LOTS, NEVER, POLICY, RANDOM_SEAT, RESET, RESUME, SAME_STEP, STEP, Rows, Terms
from duel_core.compiled.functions import Functions
from duel_core.compiled.jit import Record, compiled, compiled_pass, kernel, wide

CHUNK = 256  # the games that are stepped together
LISTS = 3  # how many lists of rows a chunk needs at once


class Seating(NamedTuple):
    """The learner's seat and encoding, and the opponents that it may face."""

    seat: int
    encoding: int
    opponents: ndarray
    tables: Any  # the game's `rung_tables`
    memos: memo.Memos


class _Shown(NamedTuple):
    """What the learner is told of each game."""

    observations: ndarray
    masks: ndarray
    seats: ndarray
    opponents: ndarray


class Outputs(NamedTuple):
    """The arrays that `step` fills, with a row for each game."""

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
    chosen = 0  # the number of opponents whose cumulative probability the lot reaches
    for other in range(len(seating.opponents) - 1):
        chosen += seating.opponents[other].cumulative_prob <= rng.fraction(lot)
    episode.opponent = chosen


@kernel
def seat_learners(episodes: ndarray, rows: ndarray, seating: Seating) -> None:
    """Ready games that were dealt elsewhere for `step` to resume."""
    for row in rows:
        _seat_learner(episodes[row], seating)
        episodes[row].awaits_policy = True


@compiled
def _append_if(rows: ndarray, count: int, row: int, wanted: bool) -> int:
    """Append a row to a list of `count` rows if it is wanted, and return the list's new length.

    The row is written either way, since the processor could not predict a branch on `wanted`.
    """
    rows[np.uint32(count)] = row
    return count + wanted


@compiled
def _opponent_to_move(batch: Rows, row: int) -> bool:
    """Return whether the opponent alone may move. Where both seats may, the learner goes first."""
    opponent_alone = 0b10 >> wide(batch.episodes[row].seat)
    return batch.states[row].board.movers == opponent_alone


@compiled
def _begin_step(first: int, stop: int, out: Outputs, scratch: ndarray) -> int:
    """Clear the results of the games from `first` to `stop`, list them all, and return how many they are."""
    for index in range(stop - first):
        scratch[index] = first + index
    out.rewards[first:stop] = 0.0
    out.ended[first:stop] = False
    out.illegal[first:stop] = False
    return stop - first


@compiled
def _list_resumed(batch: Rows, first: int, stop: int, scratch: ndarray) -> int:
    """List the games from `first` to `stop` that awaited a policy, and return how many they are."""
    count = 0
    for row in range(first, stop):
        count = _append_if(scratch, count, row, batch.episodes[row].awaits_policy)
        batch.episodes[row].awaits_policy = False
    return count


@compiled
def _list_moving_and_finished(batch: Rows, rows: ndarray, moving: ndarray, finished: ndarray) -> tuple[int, int]:
    """List the games that go on, and those that are due to be dealt again. Returns both lists' lengths."""
    movers = due = 0
    for row in rows:
        movers = _append_if(moving, movers, row, batch.states[row].board.movers != 0)
        due = _append_if(finished, due, row, batch.episodes[row].redeal)
    return movers, due


@compiled_pass
def _move_learners(
    functions: Functions, batch: Rows, rows: ndarray, encoding: int, forfeit: bool, actions: ndarray, illegal: ndarray
) -> None:
    """Play the learner's action in each of these rows. An illegal one forfeits, or is replaced."""
    for row in rows:
        episode = batch.episodes[row]
        seat = wide(episode.seat)
        is_illegal = moves.decide(functions, batch, row, seat, encoding, episode.allowed[seat], actions[row])
        illegal[row] = is_illegal
        if is_illegal and forfeit:
            moves.forfeit(batch, row, seat)
        else:
            moves.make_move(functions, batch, row, seat)


@compiled_pass
def _deal(functions: Functions, batch: Rows, rows: ndarray, seating: Seating) -> None:
    """Begin a new game in each of these rows, and draw its learner's seat and its opponent."""
    for row in rows:
        moves.deal(functions, batch, row)
        _seat_learner(batch.episodes[row], seating)


@compiled
def _decide_for_opponents(functions: Functions, batch: Rows, rows: ndarray, seating: Seating) -> int:
    """Decide the move of each opponent that is a rung or has a remembered answer; the others await a policy.

    The rows that were decided are gathered at the front of `rows`, and their number is returned.
    """
    count = 0
    for row in rows:
        episode = batch.episodes[row]
        seat = wide(episode.seat) ^ 1
        opponent = seating.opponents[episode.opponent]
        if opponent.rung != POLICY:
            moves.decide_as_rung(functions, batch, row, seat, seating.tables, opponent.rung)
        elif opponent.memo == memo.NO_MEMO or not memo.decide(functions, batch, row, seat, opponent, seating.memos):
            episode.awaits_policy = True
            continue
        count = _append_if(rows, count, row, True)
    return count


@compiled_pass
def _move_opponents(functions: Functions, batch: Rows, rows: ndarray, seating: Seating, scratch: ndarray) -> None:
    """Move the opponents until each game is over, is the learner's to move, or awaits a policy."""
    count = 0
    for row in rows:
        count = _append_if(scratch, count, row, _opponent_to_move(batch, row))
    while count:
        decided = _decide_for_opponents(functions, batch, scratch[:count], seating)
        count = 0
        for row in scratch[:decided]:
            moves.make_move(functions, batch, row, wide(batch.episodes[row].seat) ^ 1)
            count = _append_if(scratch, count, row, _opponent_to_move(batch, row))


@compiled_pass
def _pay(functions: Functions, batch: Rows, rows: ndarray, terms: Terms, out: Outputs, scratch: ndarray) -> int:
    """Write the learner's rewards, list the games that ended, and return how many they are.

    A game that ends before the learner has seen it is paid on the next step.
    """
    owed = ended = 0
    for row in rows:
        episode = batch.episodes[row]
        may_earn = terms.by_margin | (batch.states[row].board.movers == 0)
        postponed = episode.unseen | episode.awaits_policy
        owed = _append_if(scratch, owed, row, may_earn & (not postponed))
    for row in scratch[:owed]:
        episode = batch.episodes[row]
        over = batch.states[row].board.movers == 0
        sign = 1 - 2 * wide(episode.seat)
        out.rewards[row] += sign * moves.pay(functions, batch, row, terms)
        out.ended[row] = over
        episode.redeal = over & (terms.autoreset != NEVER)
        ended = _append_if(scratch, ended, row, over)
    return ended


@compiled_pass
def _show(functions: Functions, batch: Rows, rows: ndarray, encoding: int, out: _Shown) -> int:
    """Write what the learner sees of each game. Returns how many cannot be shown yet, as they await a policy."""
    waiting = 0
    for row in rows:
        episode = batch.episodes[row]
        if episode.awaits_policy:
            waiting += 1
            continue
        seat = wide(episode.seat)
        observation = out.observations[row]
        mask = out.masks[row]
        out.seats[row] = seat
        out.opponents[row] = episode.opponent
        episode.unseen = False
        allowed = moves.show(functions, batch.rules[0], batch.states[row], seat, encoding, observation, mask)
        episode.allowed[seat] = allowed
    return waiting


@compiled
def step(
    functions: Functions,
    command: int,
    span: tuple[int, int],
    batch: Rows,
    terms: Terms,
    seating: Seating,
    lists: ndarray,
    actions: ndarray,
    out: Outputs,
) -> int:
    """Bring each game in a span of rows to the learner's next move. Returns how many await a policy on the way."""
    now = _Shown(out.observations, out.masks, out.seats, out.opponents)
    final = _Shown(out.final_observations, out.final_masks, out.final_seats, out.final_opponents)
    chunk, scratch, finished = lists[0], lists[1], lists[2]
    waiting = 0
    for first in range(span[0], span[1], CHUNK):
        stop = min(first + CHUNK, span[1])
        count = _list_resumed(batch, first, stop, chunk) if command == RESUME else _begin_step(first, stop, out, chunk)
        rows = chunk[:count]
        if command == RESET:
            _deal(functions, batch, rows, seating)
        elif command == STEP:
            movers, due = _list_moving_and_finished(batch, rows, scratch, finished)
            _move_learners(functions, batch, scratch[:movers], seating.encoding, terms.forfeit, actions, out.illegal)
            _deal(functions, batch, finished[:due], seating)
        _move_opponents(functions, batch, rows, seating, scratch)
        ended_count = _pay(functions, batch, rows, terms, out, finished)
        if terms.autoreset == SAME_STEP:
            ended = finished[:ended_count]
            _show(functions, batch, ended, seating.encoding, final)
            _deal(functions, batch, ended, seating)
            _move_opponents(functions, batch, ended, seating, scratch)
        waiting += _show(functions, batch, rows, seating.encoding, now)
    return waiting
