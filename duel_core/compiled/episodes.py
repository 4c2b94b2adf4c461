"""The records that the loops work on, and the steps on them that are the same for every game.

A batch has a *row* for each game in play. Beside its state, a row has an *episode*: its random streams and bookkeeping.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from duel_core.compiled import bits, rng
from duel_core.compiled.jit import Record, compiled, kernel, wide

EPISODE = np.dtype(
    [
        ("streams", "i8", 4),
        ("allowed", "i8", 2),  # each seat's legal actions when it was last shown the game; none while it waits
        ("base", "f8"),  # the margin at the start
        ("paid", "f8"),  # player_0's return so far
        ("number", "u4"),  # how many games this row has begun
        ("plies", "u4"),
        ("opponent", "u2"),
        ("seat", "u1"),  # the learner's, in a one-seat env
        ("move", "u1"),  # chosen, and about to be made
        ("forfeited", "?"),
        ("unseen", "?"),  # the learner has not been shown this game yet
        ("awaits_policy", "?"),  # its opponent is not compiled, and Python must be asked for the move
        ("redeal", "?"),  # the result has been paid, and a new game is due
    ],
    align=True,
)
DEALS = 0  # the random stream that draws secrets
LOTS = 1  # the stream that draws seats, opponents and starts
DICE = 2  # the first of two streams, one for each seat's own choices
# What a loop is asked to do: deal; play the actions; or go on from games that Python has dealt or moved in.
RESET, STEP, RESUME = range(3)
NEVER, NEXT_STEP, SAME_STEP = range(3)  # when a finished game is dealt again
NOTHING = -1  # in place of an action
RANDOM_SEAT = -1  # in place of a seat
SEAT_SHIFT = 6  # a log entry is `seat << SEAT_SHIFT | move`
POLICY = -1  # in place of a rung's number, for an opponent that is not compiled
# `cumulative_prob` is the cumulative probability that this opponent, or an earlier one, is drawn.
OPPONENT = np.dtype([("cumulative_prob", "f8"), ("rung", "i8"), ("encoding", "i8"), ("memo", "i8")], align=True)


class Rows(NamedTuple):
    """The arrays of a batch of games."""

    rules: Any  # `Game.rules`
    states: ndarray
    episodes: ndarray
    logs: ndarray  # each game's moves, if they are recorded
    starts: ndarray  # the states in which a game may begin


class Terms(NamedTuple):
    """The options of an env that its compiled loop needs."""

    by_margin: bool  # whether rewards follow the game's `margin`, and not its `payoff`
    forfeit: bool  # whether an illegal action loses the game
    autoreset: int
    fine: float  # what a forfeit costs


@compiled
def roll(episode: Record, seat: int) -> int:
    """Return 64 random bits from a seat's own stream."""
    return rng.draw(episode.streams, DICE + seat)


@compiled
def pick(episode: Record, seat: int, members: int) -> int:
    """Return a uniformly random member of a bit set, drawn from the seat's own stream."""
    return bits.nth(members, rng.below(roll(episode, seat), bits.count(members)))


@compiled
def draw_lots(episode: Record, starts: int) -> int:
    """Reset an episode for its next game, and return which of `starts` opening states that game begins in.

    The seats' streams are seeded afresh, so that a game never depends on how earlier ones were played.
    """
    lot = rng.draw(episode.streams, LOTS)
    episode.streams[DICE] = lot
    episode.streams[DICE + 1] = ~lot
    episode.paid = 0.0
    episode.number += 1
    episode.plies = 0
    episode.forfeited = episode.awaits_policy = episode.redeal = False
    episode.unseen = True
    return rng.below(lot, starts)


@kernel
def sample(episodes: ndarray, rows: ndarray, seats: ndarray, probs: ndarray, actions: ndarray) -> None:
    """Fill `actions` with a sample from each row of `probs`, drawn from the stream of that row's seat."""
    for index in range(len(rows)):
        total = 0.0
        for prob in probs[index]:
            total += float(prob)
        remaining = rng.fraction(roll(episodes[rows[index]], wide(seats[index]))) * total
        for action in range(probs.shape[1]):
            if probs[index, action] > 0:
                actions[index] = action
                remaining -= float(probs[index, action])
                if remaining < 0:
                    break
