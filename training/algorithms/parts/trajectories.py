"""A stretch of play in many games, with each distinct observation held once.

Games repeat their positions, so a network is run once for each distinct observation, and each move looks its row up.
That gives the same gradient as one pass for each move, at a fraction of the cost.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from duel_core.compiled.jit import kernel, wide

OVER, OPEN = -1, -2  # in place of a seat's next move: the game ended first; the rollout did


class Distinct:
    """Numbers observations, with their masks, in the order in which they are first met."""

    def __init__(self, features: int, actions: int, most: int) -> None:
        self.observations = np.empty((most, features), np.float32)
        self.masks = np.empty((most, actions), np.bool_)
        self.count = 0
        self._slots = np.zeros(1 << (2 * most).bit_length(), np.int32)
        self._salts = np.random.default_rng(0).integers(2**62, size=features)

    def clear(self) -> None:
        self._slots[:] = self.count = 0

    def rows_of(self, observations: ndarray, masks: ndarray) -> ndarray:
        rows = np.empty(len(masks), np.int64)
        known = self.observations.view(np.uint32), self.masks
        self.count = _number(observations.view(np.uint32), masks, *known, self._slots, self._salts, self.count, rows)
        return rows


@kernel
def _number(
    words: ndarray, masks: ndarray, known: ndarray, known_masks: ndarray, slots: ndarray, salts: ndarray, count: int,
    rows: ndarray,
) -> int:  # fmt: skip
    """A hash table with linear probing, whose slots hold a row's number plus one. Returns the new count."""
    for game in range(len(rows)):
        slot = 0
        for index in range(words.shape[1]):
            slot += wide(words[game, index]) * salts[index]
        slot >>= 36
        while True:
            slot = (slot + 1) & (len(slots) - 1)
            if slots[slot] == 0:
                for index in range(words.shape[1]):
                    known[count, index] = words[game, index]
                for index in range(masks.shape[1]):
                    known_masks[count, index] = masks[game, index]
                slots[slot] = count = count + 1
            rows[game] = row = slots[slot] - 1
            differences = 0
            for index in range(words.shape[1]):
                differences |= known[row, index] ^ words[game, index]
            for index in range(masks.shape[1]):
                differences |= known_masks[row, index] != masks[game, index]
            if not differences:
                break
    return count


@dataclass
class Trajectories:
    """In each game the learner makes one move a tick, for whichever seat is due. It is valid until the next is played.

    A seat's move is settled when it next moves, or the game ends. So tick 0 holds each game's move that the last
    rollout left open, where `carried`; and the last tick holds only the observations that come next.
    """

    observations: ndarray  # these three have a row for each distinct observation
    masks: ndarray
    probabilities: ndarray  # [row, policy, action]
    rows: ndarray  # the rest are [tick, game]
    seats: ndarray
    policies: ndarray
    actions: ndarray
    numbers: ndarray  # one that the moves of a game share, from one rollout to the next
    ended: ndarray  # whether the game ended before the next tick
    results: ndarray  # if so, seat 0's payoff, as a share of the game's largest
    carried: ndarray  # [game]
    carried_probabilities: ndarray  # [game, action]: those with which the moves of tick 0 were made
    moves: int  # the opponents' too
    others: Callable[[ndarray], ndarray]  # what the other seat saw, at some places in the flattened [tick, game]

    @property
    def steps(self) -> int:
        return self.rows[1:-1].size

    @property
    def entropy(self) -> float:
        """An estimate of the first policy's, from the moves of one tick."""
        return -float(np.log(self.probabilities[self.rows[1], 0, self.actions[1]]).mean())

    def following(self) -> ndarray:
        """The tick of the same seat's next move, or OVER or OPEN."""
        following, ahead = np.empty_like(self.rows), np.full((self.rows.shape[1], 2), OPEN)
        _link(self.seats, self.ended, ahead, following)
        following[0, ~self.carried] = OPEN
        return following

    def returns(self, values: ndarray, lam: float, rewards: ndarray | float = 0, shared: bool = False) -> ndarray:
        """Each move's λ-return for its seat; NaN if it is not settled.

        `values` and `rewards` are [tick, game]. A move's reward is paid to its seat by the other, beside the game's.
        If `shared`, a value holds for both seats, with the sign changed, so that a move is settled by the next one.
        """
        earned = self.results + (1 - 2 * self.seats) * np.asarray(rewards, np.float32)
        returns, ahead = np.empty_like(earned), np.full((self.rows.shape[1], 2), np.nan, np.float32)
        _look_back(self.seats, self.ended, earned, values, float(lam), shared, ahead, returns)
        returns[0, shared | ~self.carried] = np.nan
        return returns


@kernel
def _link(seats: ndarray, ended: ndarray, ahead: ndarray, following: ndarray) -> None:
    for tick in range(len(seats) - 1, -1, -1):
        for game, seat in enumerate(seats[tick]):
            if ended[tick, game]:
                ahead[game, 0] = ahead[game, 1] = OVER
            following[tick, game], ahead[game, seat] = ahead[game, seat], tick


@kernel
def _look_back(
    seats: ndarray, ended: ndarray, earned: ndarray, values: ndarray, lam: float, shared: bool, ahead: ndarray,
    returns: ndarray,
) -> None:  # fmt: skip
    """`ahead` is what each seat of each game can expect from here on."""
    for tick in range(len(seats) - 1, -1, -1):
        for game, seat in enumerate(seats[tick]):
            if ended[tick, game]:
                ahead[game, 0] = ahead[game, 1] = 0
            ahead[game, 0] += earned[tick, game]
            ahead[game, 1] -= earned[tick, game]
            returns[tick, game] = seen = ahead[game, seat]
            value = values[tick, game]
            ahead[game, seat] = value if np.isnan(seen) else value + lam * (seen - value)
            if shared:
                ahead[game, 1 - seat] = -ahead[game, seat]
