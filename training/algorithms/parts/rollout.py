"""The moves from which one update learns: their λ-returns, and their division into batches."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy import ndarray
from torch import Tensor

from duel_core import InputError
from duel_core.io.inputs import shown
from training.algorithms.parts.batch import Batch, Moves, Positions
from training.algorithms.parts.networks import Model
from training.algorithms.parts.tables import Tables


class Rollout(Moves):
    """The moves since the last update whose outcome is known. Those of a game are side by side, in order."""

    @classmethod
    def of(cls, tables: Tables, critic_values: Callable[[Positions], Tensor]) -> "Rollout":
        """Have the critic value every position in the tables, and return their settled moves."""
        positions = Positions.everywhere(tables)
        tables.values = _checked(critic_values(positions), positions, "what critic_values returns")
        places = positions._places.reshape(tables.is_settled.shape)
        return cls(tables, places.T[tables.is_settled.T])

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
        returns = tables.played.returns(self._all_values(values), lam, self._all_rewards(rewards), tables.shared_values)
        return self._column(returns)

    def _all_values(self, values: Tensor | Callable[[Positions], Tensor] | None) -> ndarray:
        """Return a value for every [tick, game]: the one that is given, or else the critic's."""
        tables = self._tables
        grid = tables.values.cpu().numpy().copy().reshape(tables.played.rows.shape)
        if callable(values):
            positions = Positions(tables, np.flatnonzero(tables.is_position))
            _put(grid, positions, values(positions), "values")
        elif values is not None:
            _put(grid, self, values, "values")
        return grid

    def _all_rewards(self, rewards: Tensor | Callable[[Moves], Tensor] | None) -> ndarray:
        """Return a reward for every [tick, game]. An open move that is given none gets the mean of its seat's."""
        tables = self._tables
        grid = np.zeros(tables.played.rows.shape, np.float32)
        if callable(rewards):
            moves = Moves(tables, np.append(self._places, np.flatnonzero(tables.is_open)))
            _put(grid, moves, rewards(moves), "rewards")
        elif rewards is not None:
            _put(grid, self, rewards, "rewards")
            for seat in range(2):
                by_seat = tables.played.seats == seat
                known = grid[tables.is_settled & by_seat]
                grid[tables.is_open & by_seat] = known.mean() if len(known) else 0
        return grid

    def batches(
        self, returns: Tensor, advantages: Tensor, actor: Model, critic: Model, count: int, rng: np.random.Generator
    ) -> Iterator[Batch]:
        """Yield batches that each hold an equal, random part of the distinct observations, with all their moves."""
        tables = self._tables
        shuffled = rng.permutation(np.flatnonzero(tables.counts))
        rank_of_row = np.zeros_like(tables.counts)
        rank_of_row[shuffled] = np.arange(len(shuffled))
        ranks = rank_of_row[tables.played.rows.ravel()[self._places]]  # where each move's observation was shuffled to
        count = min(count, len(shuffled))
        for index in range(count):
            start = len(shuffled) * index // count
            stop = len(shuffled) * (index + 1) // count
            moves = np.flatnonzero((ranks >= start) & (ranks < stop))
            selected = tables.tensor(moves)
            batch = Batch(
                tables,
                self._places[moves],
                returns=returns.index_select(0, selected),
                advantages=advantages.index_select(0, selected),
                share=len(moves) / (stop - start) * len(shuffled) / len(self),
                _actor=actor,
                _critic=critic,
            )
            batch._distinct = (tables.tensor(shuffled[start:stop]), tables.tensor(ranks[moves] - start))
            yield batch


def _put(grid: ndarray, positions: Positions, column: object, argument: str) -> None:
    """Write a number for each of these positions into a [tick, game] array."""
    grid.ravel()[positions._places] = _checked(column, positions, f"the {argument} of lambda_returns").cpu().numpy()


def _checked(column: object, positions: Positions, name: str) -> Tensor:
    """Return a user's tensor with no gradient. It must have a number for each position."""
    if not isinstance(column, Tensor) or column.shape != (len(positions),):
        given = tuple(column.shape) if isinstance(column, Tensor) else shown(column)
        raise InputError(f"{name} must be a tensor of the shape (moves,), here {(len(positions),)}, not {given}")
    return column.detach().float()
