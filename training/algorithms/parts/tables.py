"""What a rollout and its batches share: the play since the last update, with a row for each distinct observation."""

from functools import cached_property

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from training.algorithms.parts.networks import MASKED_OUT, Model
from training.algorithms.parts.trajectories import DistinctObservations, Trajectories


class Tables:
    """`Trajectories`, with what a loss needs of them as tensors. A *place* is an index into the flat [tick, game]."""

    def __init__(self, played: Trajectories, critic: Model, balance: float, shared_values: bool) -> None:
        self.played = played
        self.tensor = critic.tensor
        self.balance = balance
        self.shared_values = shared_values
        self.observations = self.tensor(played.observations)
        self.masks = self.tensor(played.masks)
        self.values = torch.zeros(0)  # the critic's value at each place, which `Rollout.of` fills in

        # A move that was carried over was made under earlier weights, so its probabilities have a row of their own.
        self._old_probs = np.concatenate([played.probs[:, 0], played.carried_probs])
        self.old_rows = played.rows.copy()
        self.old_rows[0] = len(played.masks) + np.arange(played.rows.shape[1])

        # These three are [tick, game]. Tick 0 holds a move only where one was carried over, and the last tick none.
        self.is_position = np.ones(played.rows.shape, np.bool_)
        self.is_position[0] = played.carried
        self.is_settled = ~np.isnan(played.rewards(shared_values))
        self.is_open = ~self.is_settled
        self.is_open[[0, -1]] = False

    @cached_property
    def old_log_probs(self) -> Tensor:
        """The log-probabilities with which moves were made, in the rows that `old_rows` gives."""
        return self._log(self._old_probs)

    @cached_property
    def old_log_probs_taken(self) -> Tensor:
        """At each place, the log-probability with which its action was taken."""
        entries = self.old_rows * self._old_probs.shape[1] + self.played.actions
        return self._log(self._old_probs.take(entries).ravel())

    def _log(self, probs: ndarray) -> Tensor:
        with np.errstate(divide="ignore"):
            return self.tensor(np.log(probs)).clamp_(min=MASKED_OUT)

    @cached_property
    def both_seats(self) -> tuple[Tensor, ndarray]:
        """A table of the distinct pairs of the mover's observation and the other seat's, and each place's row in it."""
        played = self.played
        places = np.arange(played.rows.size)
        pairs = np.hstack([played.observations[played.rows.ravel()], played.other_observations(places)])
        distinct = DistinctObservations(pairs.shape[1], 1, len(pairs))
        rows = distinct.rows_of(pairs, np.zeros((len(pairs), 1), np.bool_))
        return self.tensor(distinct.observations), rows

    @cached_property
    def counts(self) -> ndarray:
        """The number of settled moves at each distinct observation."""
        return np.bincount(self.played.rows[self.is_settled], minlength=len(self.masks))

    @cached_property
    def weights(self) -> ndarray:
        """The weight of a move at each observation: its count to the power −balance, scaled to a mean of 1 a move."""
        weights = np.maximum(self.counts, 1) ** -float(self.balance)
        return (weights * self.counts.sum() / max((weights * self.counts).sum(), 1e-30)).astype(np.float32)
