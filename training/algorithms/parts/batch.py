"""Moves as a loss sees them: tensors with a row for each move.

Behind them are tables with a row for each distinct observation, on which the networks run. A field is looked up in
those when it is first read, so one that a loss does not read costs nothing.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from duel_core import InputError
from duel_core.io.inputs import shown
from training.algorithms.parts.networks import MASKED_OUT, Model, by_row
from training.algorithms.parts.trajectories import Distinct, Trajectories


class Tables:
    """All that was played between two updates. A position's *place* is its index in the flattened [tick, game]."""

    def __init__(self, played: Trajectories, critic: Model, balance: float, shared_values: bool) -> None:
        self.played = played
        self.tensor = critic.tensor
        self.balance = balance
        self.shared_values = shared_values
        self.observations = self.tensor(played.observations)
        self.masks = self.tensor(played.masks)
        self.values = torch.zeros(0)  # the critic's, at each place

        # A move that was carried over was made under earlier weights, so it has a row of its own.
        self._old_probs = np.concatenate([played.probabilities[:, 0], played.carried_probabilities])
        self.old_rows = played.rows.copy()
        self.old_rows[0] = len(played.masks) + np.arange(played.rows.shape[1])

        # These three are [tick, game]. Tick 0 holds a move only where one was carried over, and the last tick none.
        self.is_position = np.ones(played.rows.shape, np.bool_)
        self.is_position[0] = played.carried
        self.is_settled = ~np.isnan(played.returns(np.zeros(played.rows.shape, np.float32), 0, 0, shared_values))
        self.is_open = ~self.is_settled
        self.is_open[[0, -1]] = False

    @cached_property
    def old_log_probs(self) -> Tensor:
        return self._log(self._old_probs)

    @cached_property
    def old_taken(self) -> Tensor:
        """At each place, the log-probability with which its action was taken."""
        return self._log(self._old_probs.take(self.old_rows * self._old_probs.shape[1] + self.played.actions).ravel())

    def _log(self, probs: ndarray) -> Tensor:
        with np.errstate(divide="ignore"):
            return self.tensor(np.log(probs)).clamp_(min=MASKED_OUT)

    @cached_property
    def both_seats(self) -> tuple[Tensor, ndarray]:
        """A table of the distinct pairs of the mover's observation and the other seat's, and each place's row in it."""
        played = self.played
        pairs = np.hstack([played.observations[played.rows.ravel()], played.others(np.arange(played.rows.size))])
        distinct = Distinct(pairs.shape[1], 1, len(pairs))
        rows = distinct.rows_of(pairs, np.zeros((len(pairs), 1), np.bool_))
        return self.tensor(distinct.observations[: distinct.count]), rows

    @cached_property
    def counts(self) -> ndarray:
        """Of the settled moves at each distinct observation."""
        return np.bincount(self.played.rows[self.is_settled], minlength=len(self.masks))

    @cached_property
    def weights(self) -> ndarray:
        """A move at an observation that was met n times weighs n^−balance, scaled so that the mean move weighs 1."""
        weights = np.maximum(self.counts, 1) ** -float(self.balance)
        return (weights * self.counts.sum() / max((weights * self.counts).sum(), 1e-30)).astype(np.float32)


def _select(outputs: Tensor, rows: Tensor) -> Tensor:
    """PyTorch selects from a vector several times as fast as from a matrix with one column."""
    return outputs.squeeze(1).index_select(0, rows).view(len(rows), outputs.shape[1])


def _renumbered(rows: ndarray) -> tuple[ndarray, ndarray]:
    """The distinct rows, and each row's index among them. It is `np.unique`, without the sort."""
    is_used = np.bincount(rows) > 0
    return np.flatnonzero(is_used), (is_used.cumsum() - 1)[rows]


@dataclass(eq=False)
class Positions:
    """Positions in which the learner is due to move."""

    _tables: Tables
    _places: ndarray

    def _column(self, column: ndarray) -> Tensor:
        return self._tables.tensor(column.take(self._places))

    @cached_property
    def _distinct(self) -> tuple[Tensor, Tensor]:
        """The rows of the tables that these positions use, and each position's index among those."""
        used, rows = _renumbered(self._tables.played.rows.ravel()[self._places])
        return self._tables.tensor(used), self._tables.tensor(rows)

    @cached_property
    def _observations(self) -> Tensor:
        return self._tables.observations.index_select(0, self._distinct[0])

    @cached_property
    def _masks(self) -> Tensor:
        return self._tables.masks.index_select(0, self._distinct[0])

    def _spread(self, table: Tensor) -> Tensor:
        """From a row for each distinct observation to a row for each position."""
        return table.index_select(0, self._distinct[1])

    @cached_property
    def observations(self) -> Tensor:
        """(moves, features): what the mover saw."""
        return self._spread(self._observations)

    @cached_property
    def other_observations(self) -> Tensor:
        """(moves, features): what the other seat saw at that moment. The agent that plays never gets it."""
        return self._tables.tensor(self._tables.played.others(self._places))

    @cached_property
    def masks(self) -> Tensor:
        """(moves, actions): True for a legal action."""
        return self._spread(self._masks)

    @cached_property
    def seats(self) -> Tensor:
        """(moves,): the mover, 0 or 1."""
        return self._column(self._tables.played.seats).long()

    @cached_property
    def games(self) -> Tensor:
        """(moves,): a number that the moves of one game share."""
        return self._column(self._tables.played.numbers)

    @cached_property
    def values(self) -> Tensor:
        """(moves,): the critic's, before this update."""
        return self._tables.values.index_select(0, self._tables.tensor(self._places))

    def outputs_of(self, network: Model) -> Tensor:
        """(moves, outputs): those of any of the learner's networks, with no gradient."""
        inputs, rows = self._inputs_of(network)
        return _select(network.infer(inputs), rows)

    def _inputs_of(self, network: Model) -> tuple[Tensor, Tensor]:
        """Its distinct inputs, and each position's index among them."""
        if not network.blueprint.both_seats:
            return self._observations, self._distinct[1]
        pairs, rows = self._tables.both_seats
        used, rows = _renumbered(rows[self._places])
        return pairs.index_select(0, network.tensor(used)), network.tensor(rows)

    def log_probs_of(self, network: Model) -> Tensor:
        """(moves, actions): those of the actor or a copy of it, with no gradient."""
        return self._spread(self._table_of(network))

    def _table_of(self, network: Model) -> Tensor:
        return by_row(torch.log_softmax, network.mask(network.infer(self._observations), self._masks))

    def __len__(self) -> int:
        return len(self._places)


class Moves(Positions):
    @cached_property
    def actions(self) -> Tensor:
        """(moves,): those that were taken."""
        return self._column(self._tables.played.actions)

    @cached_property
    def old_log_probs(self) -> Tensor:
        """(moves, actions): those with which the moves were made."""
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

    def anew(self, critic: Model) -> "Batch":
        """The same moves, with nothing kept from a network."""
        batch = Batch(self._tables, self._places, self.returns, self.advantages, self.share, self._actor, critic)
        vars(batch).update({name: getattr(self, name) for name in ("_distinct", "_observations", "_masks", "weights")})
        return batch

    @cached_property
    @torch.enable_grad()  # these fields are kept, though a loss may first read them under `no_grad`
    def _policy(self) -> tuple[Tensor, Tensor, Tensor]:
        """The actor's logits, log-probabilities and probabilities, with a row for each distinct observation."""
        logits = self._actor.mask(self._actor(self._observations), self._masks)
        return logits, by_row(torch.log_softmax, logits), by_row(torch.softmax, logits)

    @cached_property
    @torch.enable_grad()
    def logits(self) -> Tensor:
        """(moves, actions): the actor's, with a gradient."""
        return self._spread(self._policy[0])

    @cached_property
    @torch.enable_grad()
    def log_probs(self) -> Tensor:
        """(moves, actions): the actor's, with a gradient."""
        return self._spread(self._policy[1])

    @cached_property
    @torch.enable_grad()
    def probs(self) -> Tensor:
        """(moves, actions): the actor's, with a gradient."""
        return self._spread(self._policy[2])

    @cached_property
    @torch.enable_grad()
    def ratios(self) -> Tensor:
        """(moves,): the probability of the action taken, over that with which it was taken. It has a gradient."""
        width = self._masks.shape[1]
        old = self._tables.old_taken.index_select(0, self._tables.tensor(self._places))
        new = self._policy[1].flatten().index_select(0, self._distinct[1] * width + self.actions)
        return (new - old).exp()

    @cached_property
    @torch.enable_grad()
    def entropy(self) -> Tensor:
        """(moves,): the actor's, with a gradient."""
        _, log_probs, probs = self._policy
        return -self._spread((probs * log_probs).sum(dim=1))

    @cached_property
    @torch.enable_grad()
    def mean_log_prob(self) -> Tensor:
        """(moves,): the mean of the legal actions' log-probabilities, with a gradient."""
        legal = self._masks.float()
        return self._spread((legal * self._policy[1]).sum(dim=1) / legal.sum(dim=1))

    def kl(self, network: Model) -> Tensor:
        """(moves,): KL(actor, a copy of it), with a gradient for the actor."""
        _, log_probs, probs = self._policy
        return self._spread((probs * (log_probs - self._table_of(network))).sum(dim=1))

    @cached_property
    @torch.enable_grad()
    def critic_outputs(self) -> Tensor:
        """(moves, outputs): the critic's. In `critic_loss` they have a gradient."""
        inputs, rows = self._inputs_of(self._critic)
        return _select(self._critic(inputs), rows)


class Rollout(Moves):
    """The moves since the last update whose outcome is known. Those of a game are side by side, in order."""

    @classmethod
    def of(cls, tables: Tables, critic_values: Callable[[Positions], Tensor]) -> "Rollout":
        places = np.arange(tables.played.rows.size)
        positions = Positions(tables, places)
        every_row = tables.tensor(np.arange(len(tables.masks))), tables.tensor(tables.played.rows.ravel())
        vars(positions).update(_distinct=every_row, _observations=tables.observations, _masks=tables.masks)
        tables.values = _checked(critic_values(positions), positions, "what critic_values returns")
        return cls(tables, places.reshape(tables.is_settled.shape).T[tables.is_settled.T])

    def lambda_returns(
        self,
        lam: float,
        rewards: Tensor | Callable[[Moves], Tensor] | None = None,
        values: Tensor | Callable[[Positions], Tensor] | None = None,
    ) -> Tensor:
        """(moves,): each move's λ-return for its own seat, with no discount.

        A return also depends on the moves and positions that follow the rollout's own. A function is asked about
        those too. Beyond a tensor, the critic's values serve, and the mean of each seat's rewards.

        Args:
            lam: From 0, one-step returns, to 1, whole games.
            rewards: What the other seat pays the mover, beside the game's rewards. A function gets the rollout's moves
                first, and then those that still wait for their outcome.
            values: What stands in for the critic's values.
        """
        tables = self._tables
        played = tables.played
        worth = tables.values.cpu().numpy().copy()
        if callable(values):
            self._fill(worth, values, Positions(tables, np.flatnonzero(tables.is_position)), "values")
        elif values is not None:
            self._fill(worth, values, self, "values")

        paid = np.zeros_like(worth)
        if callable(rewards):
            self._fill(paid, rewards, Moves(tables, np.append(self._places, np.flatnonzero(tables.is_open))), "rewards")
        elif rewards is not None:
            self._fill(paid, rewards, self, "rewards")
            for seat in range(2):
                known = paid[(tables.is_settled & (played.seats == seat)).ravel()]
                paid[(tables.is_open & (played.seats == seat)).ravel()] = known.mean() if len(known) else 0

        shape = played.rows.shape
        return self._column(played.returns(worth.reshape(shape), lam, paid.reshape(shape), tables.shared_values))

    @staticmethod
    def _fill(column: ndarray, given: Tensor | Callable[..., Tensor], where: Positions, name: str) -> None:
        found = _checked(given(where) if callable(given) else given, where, f"the {name} of lambda_returns")
        column[where._places] = found.cpu().numpy()

    def batches(
        self, returns: Tensor, advantages: Tensor, actor: Model, critic: Model, count: int, rng: np.random.Generator
    ) -> Iterator[Batch]:
        """Each holds an equal part of the distinct observations, drawn at random, with all the moves made at them."""
        tables = self._tables
        order = rng.permutation(np.flatnonzero(tables.counts))
        ranks = np.zeros_like(tables.counts)
        ranks[order] = np.arange(len(order))
        ranks = ranks[tables.played.rows.ravel()[self._places]]
        count = min(count, len(order))
        for index in range(count):
            first = len(order) * index // count
            last = len(order) * (index + 1) // count
            inside = np.flatnonzero((ranks >= first) & (ranks < last))
            moves = tables.tensor(inside)
            share = len(inside) / (last - first) * len(order) / len(self)
            targets = returns.index_select(0, moves), advantages.index_select(0, moves)
            batch = Batch(tables, self._places[inside], *targets, share, actor, critic)
            vars(batch)["_distinct"] = tables.tensor(order[first:last]), tables.tensor(ranks[inside] - first)
            yield batch


def _checked(column: object, positions: Positions, what: str) -> Tensor:
    if not isinstance(column, Tensor) or column.shape != (len(positions),):
        found = tuple(column.shape) if isinstance(column, Tensor) else shown(column)
        raise InputError(f"{what} must be a tensor of the shape (moves,), here {(len(positions),)}, not {found}")
    return column.detach().float()
