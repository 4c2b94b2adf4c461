"""Best responses as policies. They look their actions up by the solver's numbers for the decisions."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from duel_core import Agent, Game, InputError
from duel_core.agent import Policy

SIGNALS = 64


@dataclass(frozen=True, eq=False)
class Response:
    """A policy that plays one fixed action at each decision."""

    game: Game
    actions: np.ndarray

    def __post_init__(self) -> None:
        grader = self.game.grader()
        _check(self.actions, (grader.decisions,), 0, grader.encoding.actions)

    def __call__(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return self.actions[self.game.grader().locate(observations)]

    def agent(self, name: str) -> Agent:
        return Agent(name, self, self.game.grader().encoding.name, deterministic=True, game=self.game)


@dataclass(frozen=True, eq=False)
class Watcher:
    """A response that adapts to what it sees of its rival. Its memory is one number for each game.

    From 0, that is the node of its search at which it last acted, which stands for a belief. Below 0, it has settled
    for the rest of the game on the row `~memory` of `settled`.
    """

    game: Game
    keys: np.ndarray  # in order: each `key` that it expects
    memories: np.ndarray  # [key]: the memory that follows
    actions: np.ndarray  # [node]
    otherwise: np.ndarray  # [node]: the memory that follows any other key
    settled: np.ndarray  # [response, decision]: actions

    def __post_init__(self) -> None:
        solution = self.game.solve()
        nodes = self.actions.size
        responses = len(np.atleast_1d(self.settled))
        _check(self.settled, (responses, solution.decisions), 0, solution.encoding.actions)
        _check(self.actions, (max(nodes, 1),), 0, solution.encoding.actions)
        _check(self.otherwise, (nodes,), -responses, 0)
        _check(self.keys, (max(self.keys.size, 1),), 0, nodes * solution.decisions * SIGNALS)
        _check(self.memories, self.keys.shape, -responses, nodes)

    def initial_state(self, games: int) -> np.ndarray:
        return np.zeros(games, np.int64)

    def __call__(self, observations: np.ndarray, masks: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        solution = self.game.solve()
        nodes = np.maximum(state, 0)
        decisions = solution.locate(observations)
        keys = key(nodes, decisions, solution.signals(observations), solution.decisions)
        nearest = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        following = np.where(self.keys[nearest] == keys, self.memories[nearest], self.otherwise[nodes])
        state = np.where(state < 0, state, following)
        settled_actions = self.settled[~np.minimum(state, -1), decisions]
        return np.where(state < 0, settled_actions, self.actions[np.maximum(state, 0)]), state

    def agent(self, name: str) -> Agent:
        solution = self.game.solve()
        return Agent(name, cast(Policy, self), solution.watching or solution.encoding.name, game=self.game)


def key(nodes: np.ndarray, decisions: np.ndarray, signals: np.ndarray, all_decisions: int) -> np.ndarray:
    """One number for what a watcher remembers and what it is shown."""
    return (nodes * all_decisions + decisions) * SIGNALS + signals


def _check(table: np.ndarray, shape: tuple[int, ...], low: int, high: int) -> None:
    """Refuse a table, perhaps from a file, unless it has this shape and holds integers in `range(low, high)`."""
    if table.shape != shape or table.dtype.kind != "i" or ((table < low) | (table >= high)).any():
        raise InputError("the response's tables do not fit this game: compute it again with agents.best_response")
