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
DEALS, LOTS, DICE = 0, 1, 2  # the streams: secrets; seats, opponents and starts; each seat's own choices
RESET, STEP, RESUME = range(3)  # commands
NEVER, NEXT_STEP, SAME_STEP = range(3)  # when a finished game is dealt again
NOTHING = RANDOM_SEAT = -1  # no action; no fixed seat
SEAT_SHIFT = 6  # a log entry is `seat << SEAT_SHIFT | move`
POLICY = -1  # in place of a rung's number
# `upto` is the cumulative probability of being drawn.
OPPONENT = np.dtype([("upto", "f8"), ("rung", "i8"), ("encoding", "i8"), ("memo", "i8")], align=True)


class Rows(NamedTuple):
    """A batch's arrays."""

    rules: Any  # `Game.rules`
    states: ndarray
    episodes: ndarray
    logs: ndarray  # each game's moves, if they are recorded
    starts: ndarray  # the states in which a game may begin


class Terms(NamedTuple):
    """An env's options."""

    by_margin: bool
    forfeit: bool  # whether an illegal action loses the game
    autoreset: int
    fine: float  # what a forfeit costs


@compiled
def roll(episode: Record, seat: int) -> int:
    """64 random bits from a seat's own stream."""
    return rng.draw(episode.streams, DICE + seat)


@compiled
def pick(episode: Record, seat: int, members: int) -> int:
    return bits.nth(members, rng.below(roll(episode, seat), bits.count(members)))


@compiled
def draw_lots(episode: Record, starts: int) -> int:
    """Ready a row for its next game, and choose its start. Nothing here depends on how earlier games were played."""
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
def sample(episodes: ndarray, rows: ndarray, seats: ndarray, probabilities: ndarray, actions: ndarray) -> None:
    """Draw an action from each row of probabilities, on the seat's own stream."""
    for index in range(len(rows)):
        total = 0.0
        for weight in probabilities[index]:
            total += float(weight)
        ticket = rng.fraction(roll(episodes[rows[index]], wide(seats[index]))) * total
        for action in range(probabilities.shape[1]):
            if probabilities[index, action] > 0:
                actions[index] = action
                ticket -= float(probabilities[index, action])
                if ticket < 0:
                    break
