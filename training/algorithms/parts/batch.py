"""Moves as a loss sees them: tensors with a row for each move.

Behind them are tables with a row for each distinct observation, on which the networks run. A field is looked up in
those when it is first read, so one that a loss does not read costs nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from training.algorithms.parts.networks import MASKED_OUT, MLP, Actor
from training.algorithms.parts.trajectories import Trajectories


@dataclass
class Moves:
    actions: Tensor  # (moves,)
    values: Tensor  # (moves,): the critic's, before this update
    _rows: Tensor  # each move's row in the next two
    _observations: Tensor
    _masks: Tensor
    _old_rows: Tensor  # and in the next
    _old_log_probs: Tensor

    @cached_property
    def observations(self) -> Tensor:
        """(moves, features): what the mover saw."""
        return self._observations.index_select(0, self._rows)

    @cached_property
    def masks(self) -> Tensor:
        """(moves, actions): True for a legal action."""
        return self._masks.index_select(0, self._rows)

    @cached_property
    def old_log_probs(self) -> Tensor:
        """(moves, actions): those with which the moves were made."""
        return self._old_log_probs.index_select(0, self._old_rows)

    def log_probs_of(self, network: Actor) -> Tensor:
        """(moves, actions): those of a copy of the actor, with no gradient."""
        return self._table_of(network).index_select(0, self._rows)

    def _table_of(self, network: Actor) -> Tensor:
        return network.mask(network.infer(self._observations), self._masks).log_softmax(dim=1)

    def taken(self, table: Tensor) -> Tensor:
        """(moves,): from a (moves, actions) tensor, the entries of the actions that were taken."""
        return table.gather(1, self.actions[:, None])[:, 0]

    def __len__(self) -> int:
        return len(self.actions)


@dataclass
class Batch(Moves):
    """The moves of one gradient step. An illegal action's logit and log-probability are about −1e8."""

    returns: Tensor  # (moves,): the critic's targets
    advantages: Tensor  # (moves,)
    _weights: Tensor  # of each distinct observation's moves, in the gradient
    _actor: Actor

    @cached_property
    @torch.enable_grad()  # these fields are kept, though a loss may first read them under `no_grad`
    def _tables(self) -> tuple[Tensor, Tensor, Tensor]:
        """The actor's logits, log-probabilities and probabilities, with a row for each distinct observation."""
        logits = self._actor(self._observations)
        logits.register_hook(self._weights[:, None].mul)  # a hook that held `self` would never be freed
        logits = self._actor.mask(logits, self._masks)
        return logits, logits.log_softmax(dim=1), logits.softmax(dim=1)

    @cached_property
    @torch.enable_grad()
    def logits(self) -> Tensor:
        """(moves, actions): the actor's, with a gradient."""
        return self._tables[0].index_select(0, self._rows)

    @cached_property
    @torch.enable_grad()
    def log_probs(self) -> Tensor:
        """(moves, actions): the actor's, with a gradient."""
        return self._tables[1].index_select(0, self._rows)

    @cached_property
    @torch.enable_grad()
    def probs(self) -> Tensor:
        """(moves, actions): the actor's, with a gradient."""
        return self._tables[2].index_select(0, self._rows)

    @cached_property
    @torch.enable_grad()
    def ratios(self) -> Tensor:
        """(moves,): the probability of the action taken, over that with which it was taken. It has a gradient."""
        log_probs, width = self._tables[1], self._masks.shape[1]
        new = log_probs.flatten().index_select(0, self._rows * width + self.actions)
        return (new - self._old_log_probs.take(self._old_rows * width + self.actions)).exp()

    @cached_property
    @torch.enable_grad()
    def entropy(self) -> Tensor:
        """(moves,): the actor's, with a gradient."""
        _, log_probs, probs = self._tables
        return -(probs * log_probs).sum(dim=1).index_select(0, self._rows)

    def kl(self, network: Actor) -> Tensor:
        """(moves,): KL(actor, a copy of it), with a gradient for the actor."""
        _, log_probs, probs = self._tables
        return (probs * (log_probs - self._table_of(network))).sum(dim=1).index_select(0, self._rows)

    def value_loss(self, critic: MLP) -> Tensor:
        errors = critic(self._observations)[:, 0].index_select(0, self._rows) - self.returns
        return (errors.square() * self._weights.index_select(0, self._rows)).mean() / 2


@dataclass
class Rollout(Moves):
    """All the moves between two updates, with the positions that follow them."""

    _played: Trajectories
    _shared_values: bool

    @classmethod
    def of(cls, played: Trajectories, critic: MLP, shared_values: bool) -> "Rollout":
        tensor, old_rows = critic.tensor, played.rows.copy()
        rows, observations = tensor(played.rows.ravel()), tensor(played.observations)
        values = critic.infer(observations)[:, 0].index_select(0, rows)
        old_rows[0] = len(played.masks) + np.arange(old_rows.shape[1])
        with np.errstate(divide="ignore"):
            old = np.log(np.concatenate([played.probabilities[:, 0], played.carried_probabilities]))
        old_log_probs = tensor(old_rows.ravel()), tensor(old).clamp_(min=MASKED_OUT)
        seen = rows, observations, tensor(played.masks)
        return cls(tensor(played.actions.ravel()), values, *seen, *old_log_probs, played, shared_values)

    def lambda_returns(self, lam: float, rewards: Tensor | None = None, values: Tensor | None = None) -> Tensor:
        """(moves,): each move's λ-return for its own seat, with no discount.

        `rewards` are paid to the mover by the other seat, beside the game's. `values` stand in for the critic's.
        The return is NaN where the move's outcome lies beyond the rollout; no batch holds such a move.
        """

        def by_tick(column: Tensor) -> np.ndarray:
            return column.detach().float().cpu().contiguous().numpy().reshape(self._played.rows.shape)

        paid = 0 if rewards is None else by_tick(rewards)
        values = self.values if values is None else values
        returns = self._played.returns(by_tick(values), lam, paid, self._shared_values)
        return torch.from_numpy(returns.ravel()).to(self.values.device)

    @cached_property
    def _settled(self) -> np.ndarray:
        """The moves whose outcome the rollout shows."""
        return np.flatnonzero(self.lambda_returns(0, values=torch.zeros_like(self.values)).isfinite().cpu().numpy())

    def normalised(self, advantages: Tensor) -> Tensor:
        known = advantages[self._settled]
        return (advantages - known.mean()) / (known.std(correction=0) + 1e-8) if len(known) > 1 else advantages

    def batches(
        self, returns: Tensor, advantages: Tensor, actor: Actor, count: int, balance: float, rng: np.random.Generator
    ) -> Iterator[Batch]:
        """Each holds an equal share of the distinct observations, drawn at random, with all the moves made at them.

        A move at an observation that was met n times weighs n^−balance, whichever batch it is in.
        """
        rows = self._played.rows.ravel()[self._settled]
        counts = np.bincount(rows, minlength=len(self._masks))
        order = rng.permutation(np.flatnonzero(counts))
        places = np.zeros_like(counts)
        places[order] = np.arange(len(order))
        rows, counts, count = places[rows], counts[order], min(count, len(order))
        weights = counts**-balance
        weights /= (weights * counts).sum() / max(len(order), 1) or 1
        for index in range(count):
            first, last = len(order) * index // count, len(order) * (index + 1) // count
            inside = np.flatnonzero((rows >= first) & (rows < last))
            moves, distinct = actor.tensor(self._settled[inside]), actor.tensor(order[first:last])
            yield Batch(
                actions=self.actions.index_select(0, moves),
                values=self.values.index_select(0, moves),
                returns=returns.index_select(0, moves),
                advantages=advantages.index_select(0, moves),
                _rows=actor.tensor(rows[inside] - first),
                _observations=self._observations.index_select(0, distinct),
                _masks=self._masks.index_select(0, distinct),
                _old_rows=self._old_rows.index_select(0, moves),
                _old_log_probs=self._old_log_probs,
                _weights=actor.tensor(weights[first:last] * (len(inside) / (last - first))),
                _actor=actor,
            )
