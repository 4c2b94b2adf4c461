"""ESCHER (McAleer et al., arXiv 2206.04122): counterfactual regret minimisation, with no importance sampling.

In each game one seat explores, by picking uniformly, and the other plays the current policy: regret matching on the
regret network. A value network sees both seats' observations, and gives the explorer's regrets, Q − V. The regret
network fits a reservoir of those, and the average network one of the other seat's policies. That one is the agent.

Departures: one set of networks plays both seats; each goes on from its weights, and is not trained anew for each
iteration; an iteration is one rollout; and Q is learned from the explorer's own games, by expected SARSA.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy import ndarray
from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss, one_hot

from duel_core import Game
from training.algorithms.learner import Learner
from training.algorithms.parts.arena import Arena
from training.algorithms.parts.memory import Memory, halved
from training.algorithms.parts.trajectories import OPEN, Distinct, Trajectories
from training.recipe import Count

CURRENT, EXPLORER = range(2)


class Escher(Learner):
    @dataclass(frozen=True)
    class Settings(Learner.Settings):
        samples: Count = 1024  # in each update, in place of `batch_size`
        updates: Count = 8  # of each network, for each rollout
        reservoir: Count = 400_000  # rows in each of the two memories

    defaults: ClassVar = {
        "sorts": {"learning_rate": (0.0039, 0.002), "updates": 5},
        "mainspring": {"learning_rate": (0.0035, 0.00024), "updates": 12},
        "openspiel": {"rollout": 8, "learning_rate": (0.00098, 0.0062), "updates": 24},
        "openspiel:kuhn_poker": {"rollout": 8},
    }
    search: ClassVar = {"updates": (2, 24)}

    def __init__(self, game: Game, settings: Any, seed: int) -> None:
        super().__init__(game, settings, seed)
        encoding = game.encoding(settings.encoding)
        self.regret = self.new_actor()
        self.average = self.new_actor()
        self.q = self.new_value_network(encoding.actions, both_seats=True)
        optimisers = map(self.new_optimiser, (self.regret, self.average, self.q))
        self.regret_optimiser, self.average_optimiser, self.q_optimiser = optimisers
        self.regrets, self.policies = (Memory(settings.reservoir, True, rng) for rng in self.rng.spawn(2))
        self.iteration, self._own = 0, slice(encoding.size)
        self._distinct = Distinct(encoding.size, encoding.actions, settings.envs * (settings.rollout + 2))
        self._arena = Arena(game, settings, self.rng, [[0, 0.5], [0.5, 0]], both_seats=True)

    def learn(self, progress: float) -> dict[str, float]:
        self.advance(progress)
        self.iteration += 1
        played = self._arena.play(self._behaviour)
        current = self._current(played.observations, played.masks)
        settled = played.following() != OPEN
        explored, followed = (settled & (played.policies == policy) for policy in (EXPLORER, CURRENT))
        self._improve_q(played, current, explored)

        q = self.q.infer(self.q.tensor(played.observations))
        self._remember(self.regrets, played, explored, q - (current * q).sum(dim=1, keepdim=True))
        self._remember(self.policies, played, followed, current)
        self.together(self._improve_regret, self._improve_average)
        self.average.refuse_divergence(played.observations[:, self._own])
        self.regret.refuse_divergence(played.observations[:, self._own])
        return {"moves": played.moves}

    def _current(self, observations: ndarray, masks: ndarray) -> Tensor:
        """Regret matching. Where no regret is positive, it plays the greatest."""
        net = self.regret
        regrets = net.mask(net.infer(net.tensor(observations[:, self._own])), net.tensor(masks))
        positive = regrets.relu() + 1e-20 * one_hot(regrets.argmax(dim=1), regrets.shape[1])
        return positive / positive.sum(dim=1, keepdim=True)

    def _behaviour(self, observations: ndarray, masks: ndarray) -> ndarray:
        uniform = masks / masks.sum(axis=1, keepdims=True)
        return np.stack([self._current(observations, masks).cpu().numpy(), uniform], axis=1)

    def _improve_q(self, played: Trajectories, current: Tensor, moves: ndarray) -> None:
        q, settings = self.q, self.settings
        histories = q.tensor(played.observations)
        values = (current * q.infer(histories)).sum(dim=1).cpu().numpy()
        columns = played.rows[moves], played.actions[moves], played.returns(values[played.rows], 0)[moves]
        for _ in range(settings.updates * settings.epochs if moves.any() else 0):
            drawn = self.rng.integers(len(columns[0]), size=settings.samples)
            rows, actions, targets = (q.tensor(column[drawn]) for column in columns)
            predicted = q(histories.index_select(0, rows)).gather(1, actions[:, None])[:, 0]
            self.gradient_step(self.q_optimiser, mse_loss(predicted, targets))

    def _remember(self, memory: Memory, played: Trajectories, moves: ndarray, table: Tensor) -> None:
        """For each observation at which these moves were made: the mean of their rows of `table`, and its weight.

        That is their number times the iteration's, as in linear CFR.
        """
        distinct, histories = self._distinct, played.rows[moves]
        distinct.clear()
        rows = distinct.rows_of(played.observations[histories, self._own], played.masks[histories])
        counts = np.bincount(rows)
        means = np.column_stack([np.bincount(rows, each) / counts for each in table.cpu().numpy()[histories].T])
        seen = halved(distinct.observations[: distinct.count]), distinct.masks[: distinct.count]
        memory.add(*seen, means.astype(np.float32), counts * self.iteration)

    def _improve_regret(self) -> None:
        for sample in self.regrets.samples(self.settings):
            observations, masks, regrets, weights = map(self.regret.tensor, sample)
            errors = ((self.regret(observations) - regrets).square() * masks).sum(dim=1)
            self.gradient_step(self.regret_optimiser, (errors * weights).sum() / weights.sum())

    def _improve_average(self) -> None:
        average = self.average
        for sample in self.policies.samples(self.settings):
            observations, masks, policies, weights = map(average.tensor, sample)
            errors = cross_entropy(average.mask(average(observations), masks), policies, reduction="none")
            self.gradient_step(self.average_optimiser, (errors * weights).sum() / weights.sum())

    def agent(self) -> Any:
        return self.average.to_network()

    @classmethod
    def memory_needed(cls, game: Game, settings: Any) -> int:
        encoding = game.encoding(settings.encoding)
        memories = 2 * settings.reservoir * (2 * encoding.size + 5 * encoding.actions + 8)
        return 2 * super().memory_needed(game, settings) + memories
