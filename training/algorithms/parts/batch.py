"""Moves as a loss sees them: tensors with a row for each move.

Behind them are tables with a row for each distinct observation, on which the networks run. A field is looked up in
those when it is first read, so one that a loss does not read costs nothing.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from training.algorithms.parts.networks import Model, over_actions
from training.algorithms.parts.tables import Tables


def _select_rows(outputs: Tensor, rows: Tensor) -> Tensor:
    """Return `outputs[rows]`. PyTorch selects from a vector several times as fast as from a one-column matrix."""
    return outputs.squeeze(1).index_select(0, rows).view(len(rows), outputs.shape[1])


def _renumbered(rows: ndarray) -> tuple[ndarray, ndarray]:
    """Return the distinct rows, and each row's index among them: `np.unique`, without the sort."""
    is_used = np.bincount(rows) > 0
    return np.flatnonzero(is_used), (is_used.cumsum() - 1)[rows]


@dataclass(eq=False)
class Positions:
    """Positions in which the learner is due to move."""

    _tables: Tables
    _places: ndarray  # each position's index into the flattened [tick, game]

    @classmethod
    def everywhere(cls, tables: Tables) -> Self:
        """Return every place in the tables. These use every row, so no rows need to be selected."""
        rows = tables.played.rows.ravel()
        positions = cls(tables, np.arange(len(rows)))
        positions._distinct = (tables.tensor(np.arange(len(tables.masks))), tables.tensor(rows))
        positions._observations = tables.observations
        positions._masks = tables.masks
        return positions

    def _column(self, grid: ndarray) -> Tensor:
        """Return the entries of a [tick, game] array at these positions."""
        return self._tables.tensor(grid.take(self._places))

    @cached_property
    def _distinct(self) -> tuple[Tensor, Tensor]:
        """The rows of the tables that these positions use, and each position's index among those."""
        used, rows = _renumbered(self._tables.played.rows.ravel()[self._places])
        return self._tables.tensor(used), self._tables.tensor(rows)

    @cached_property
    def _observations(self) -> Tensor:
        """The distinct observations among these positions."""
        return self._tables.observations.index_select(0, self._distinct[0])

    @cached_property
    def _masks(self) -> Tensor:
        """The mask of each distinct observation."""
        return self._tables.masks.index_select(0, self._distinct[0])

    def _for_each_move(self, table: Tensor) -> Tensor:
        """Expand a table with a row for each distinct observation to a row for each move."""
        return table.index_select(0, self._distinct[1])

    @cached_property
    def observations(self) -> Tensor:
        """(moves, features): what the mover saw."""
        return self._for_each_move(self._observations)

    @cached_property
    def other_observations(self) -> Tensor:
        """(moves, features): what the other seat saw at that moment. The agent that plays never gets it."""
        return self._tables.tensor(self._tables.played.other_observations(self._places))

    @cached_property
    def masks(self) -> Tensor:
        """(moves, actions): True for a legal action."""
        return self._for_each_move(self._masks)

    @cached_property
    def seats(self) -> Tensor:
        """(moves,): the mover, 0 or 1."""
        return self._column(self._tables.played.seats).long()

    @cached_property
    def games(self) -> Tensor:
        """(moves,): a number that the moves of one game share."""
        return self._column(self._tables.played.game_numbers)

    @cached_property
    def values(self) -> Tensor:
        """(moves,): the critic's value, before this update."""
        return self._tables.values.index_select(0, self._tables.tensor(self._places))

    def outputs_of(self, network: Model) -> Tensor:
        """(moves, outputs): the outputs of any of the learner's networks, with no gradient."""
        inputs, rows = self._inputs_of(network)
        return _select_rows(network.infer(inputs), rows)

    def _inputs_of(self, network: Model) -> tuple[Tensor, Tensor]:
        """Return a network's distinct inputs, and each position's index among them."""
        if not network.blueprint.both_seats:
            return self._observations, self._distinct[1]
        pairs, rows = self._tables.both_seats
        used, rows = _renumbered(rows[self._places])
        return pairs.index_select(0, network.tensor(used)), network.tensor(rows)

    def log_probs_of(self, network: Model) -> Tensor:
        """(moves, actions): the log-probabilities of the actor or a copy of it, with no gradient."""
        return self._for_each_move(self._distinct_log_probs_of(network))

    def _distinct_log_probs_of(self, network: Model) -> Tensor:
        return over_actions(torch.log_softmax, network.mask(network.infer(self._observations), self._masks))

    def __len__(self) -> int:
        return len(self._places)


class Moves(Positions):
    """Positions, each with the move that the learner made there."""

    @cached_property
    def actions(self) -> Tensor:
        """(moves,): the actions that were taken."""
        return self._column(self._tables.played.actions)

    @cached_property
    def old_log_probs(self) -> Tensor:
        """(moves, actions): the log-probabilities with which the moves were made."""
        return self._tables.old_log_probs.index_select(0, self._column(self._tables.old_rows))

    @cached_property
    def weights(self) -> Tensor:
        """(moves,): what `balance` gives each move. Their mean over a rollout is 1."""
        return self._tables.tensor(self._tables.weights.take(self._tables.played.rows.take(self._places)))

    def taken(self, table: Tensor) -> Tensor:
        """(moves,): from a (moves, actions) tensor, the entries of the actions that were taken."""
        return table.gather(1, self.actions[:, None])[:, 0]


@dataclass(eq=False)
class Batch(Moves):
    """The moves of one gradient step. An illegal action's logit and log-probability are about −1e8."""

    returns: Tensor  # (moves,): the critic's targets
    advantages: Tensor  # (moves,)
    share: float  # its size, over that of an average batch with as many distinct observations
    _actor: Model
    _critic: Model

    def fresh(self, critic: Model) -> "Batch":
        """Return the same moves for another gradient step, with none of the networks' outputs cached."""
        batch = replace(self, _critic=critic)
        for name in ("_distinct", "_observations", "_masks", "weights"):
            setattr(batch, name, getattr(self, name))
        return batch

    @cached_property
    @torch.enable_grad()  # these fields are kept, though a loss may first read them under `no_grad`
    def _policy(self) -> tuple[Tensor, Tensor, Tensor]:
        """The actor's logits, log-probabilities and probabilities, with a row for each distinct observation."""
        logits = self._actor.mask(self._actor(self._observations), self._masks)
        return logits, over_actions(torch.log_softmax, logits), over_actions(torch.softmax, logits)

    @cached_property
    @torch.enable_grad()
    def logits(self) -> Tensor:
        """(moves, actions): the actor's logits, with a gradient."""
        return self._for_each_move(self._policy[0])

    @cached_property
    @torch.enable_grad()
    def log_probs(self) -> Tensor:
        """(moves, actions): the actor's log-probabilities, with a gradient."""
        return self._for_each_move(self._policy[1])

    @cached_property
    @torch.enable_grad()
    def probs(self) -> Tensor:
        """(moves, actions): the actor's probabilities, with a gradient."""
        return self._for_each_move(self._policy[2])

    @cached_property
    @torch.enable_grad()
    def ratios(self) -> Tensor:
        """(moves,): the probability of the action taken, over that with which it was taken. It has a gradient."""
        _, log_probs, _ = self._policy
        _, rows = self._distinct
        old = self._tables.old_log_probs_taken.index_select(0, self._tables.tensor(self._places))
        new = log_probs.flatten().index_select(0, rows * log_probs.shape[1] + self.actions)
        return (new - old).exp()

    @cached_property
    @torch.enable_grad()
    def entropy(self) -> Tensor:
        """(moves,): the entropy of the actor's policy, with a gradient."""
        _, log_probs, probs = self._policy
        return -self._for_each_move((probs * log_probs).sum(dim=1))

    @cached_property
    @torch.enable_grad()
    def mean_log_prob(self) -> Tensor:
        """(moves,): the mean of the legal actions' log-probabilities, with a gradient."""
        _, log_probs, _ = self._policy
        legal = self._masks.float()
        return self._for_each_move((legal * log_probs).sum(dim=1) / legal.sum(dim=1))

    def kl(self, network: Model) -> Tensor:
        """(moves,): KL(actor, a copy of it), with a gradient for the actor."""
        _, log_probs, probs = self._policy
        return self._for_each_move((probs * (log_probs - self._distinct_log_probs_of(network))).sum(dim=1))

    @cached_property
    @torch.enable_grad()
    def critic_outputs(self) -> Tensor:
        """(moves, outputs): the critic's outputs. In `critic_loss` they have a gradient."""
        inputs, rows = self._inputs_of(self._critic)
        return _select_rows(self._critic(inputs), rows)
