"""Neural fictitious self-play (Heinrich and Silver, arXiv 1603.01121).

In a share of its games a seat plays an ε-greedy best response, which DQN learns from all play; in the rest, the average
policy, which imitates a reservoir of the best response's moves. The average policy is the agent.

Departures: one pair of networks plays both seats; many games are played between updates; the optimiser is not plain
SGD; the target is double Q-learning's; the reservoir gets the greedy move, so that the agent does not imitate the
exploration; and a resumed run fills its replay memory anew.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy import ndarray
from torch.nn.functional import cross_entropy, mse_loss

from duel_core import Game
from training.algorithms.learner import Learner
from training.algorithms.parts.arena import Arena
from training.algorithms.parts.memory import Memory, halved
from training.algorithms.parts.trajectories import OPEN, OVER, Trajectories
from training.recipe import Count, Share

AVERAGE, RESPONSE = range(2)


class NFSP(Learner):
    @dataclass(frozen=True)
    class Settings(Learner.Settings):
        samples: Count = 1024  # from a memory, in each update, in place of `batch_size`
        anticipation: Share = 0.1  # the share of games in which a seat plays its best response
        exploration: tuple[Share, Share] = (0.2, 0.02)  # that response's ε
        updates: Count = 8  # of each network, for each rollout
        target_every: Count = 8  # updates between copies to the target network
        replay: Count = 200_000  # moves in the response's memory
        reservoir: Count = 400_000  # moves in the average policy's

    defaults: ClassVar = {
        "sorts": {"learning_rate": (0.006, 0.0008), "anticipation": 0.75},
        "mainspring": {
            "learning_rate": (0.0094, 0.0037),
            "anticipation": 0.11,
            "exploration": (0.049, 0.0055),
            "updates": 18,
        },
        "openspiel": {
            "learning_rate": (0.015, 0.001),
            "rollout": 8,
            "anticipation": 0.3,
            "exploration": (0.2, 0.1),
            "target_every": 4,
            "replay": 100_000,
            "reservoir": 1_000_000,
        },
    }

    search: ClassVar = {"anticipation": (0.05, 0.9), "exploration": (0.005, 0.5), "updates": (2, 24)}

    def __init__(self, game: Game, settings: Any, seed: int) -> None:
        super().__init__(game, settings, seed)
        self.average = self.new_actor()
        self.q = self.new_value_network(game.encoding(settings.encoding).actions)
        self.average_optimiser, self.q_optimiser = self.new_optimiser(self.average), self.new_optimiser(self.q)
        self.target, self.updates = self.q.copy(), 0
        self._replay = Memory(settings.replay, False, self.rng.spawn(1)[0])
        self.reservoir = Memory(settings.reservoir, True, self.rng.spawn(1)[0])
        shares = 1 - settings.anticipation, settings.anticipation
        self._arena = Arena(game, settings, self.rng, np.outer(shares, shares))

    def learn(self, progress: float) -> dict[str, float]:
        self.advance(progress)
        self._remember(played := self._arena.play(self._policies))
        self.together(self._improve_response, self._improve_average)
        self.average.refuse_divergence(played.observations)
        self.q.refuse_divergence(played.observations)
        return {"moves": played.moves}

    def _policies(self, observations: ndarray, masks: ndarray) -> ndarray:
        q, epsilon = self.q, self.scheduled(self.settings.exploration)
        best = q.mask(q.infer(q.tensor(observations)), q.tensor(masks)).cpu().numpy().argmax(axis=1)
        response = masks * (epsilon / masks.sum(axis=1, keepdims=True)).astype(np.float32)
        response[np.arange(len(masks)), best] += 1 - epsilon
        return np.stack([self.average.probabilities(observations, masks), response], axis=1)

    def _remember(self, played: Trajectories) -> None:
        following, masks, observations = played.following(), played.masks, halved(played.observations)
        settled = np.nonzero(following != OPEN)
        rows, actions, ticks = played.rows[settled], played.actions[settled], following[settled]
        rewards = played.returns(np.zeros(played.rows.shape, np.float32), 0)[settled]
        after = played.rows[ticks, settled[1]]  # any row, where the game is over
        next_position = observations.take(after, axis=0), masks.take(after, axis=0)
        self._replay.add(observations.take(rows, axis=0), actions, rewards, ticks != OVER, *next_position)
        rows = played.rows[1:-1][played.policies[1:-1] == RESPONSE]
        self.reservoir.add(observations[rows], masks[rows], played.probabilities[rows, RESPONSE].argmax(axis=1))

    def _improve_response(self) -> None:
        q = self.q
        for sample in self._replay.samples(self.settings):
            observations, actions, rewards, goes_on, after, masks = map(q.tensor, sample)
            best = q.mask(q.infer(after), masks).max(dim=1, keepdim=True).indices
            targets = rewards + goes_on * self.target.infer(after).gather(1, best)[:, 0]
            predicted = q(observations).gather(1, actions[:, None])[:, 0]
            self.gradient_step(self.q_optimiser, mse_loss(predicted, targets) / 2)
            self.updates += 1
            if self.updates % self.settings.target_every == 0:
                self.target.move_toward(q)

    def _improve_average(self) -> None:
        average = self.average
        for sample in self.reservoir.samples(self.settings):
            observations, masks, actions = map(average.tensor, sample)
            loss = cross_entropy(average.mask(average(observations), masks), actions)
            self.gradient_step(self.average_optimiser, loss)

    def agent(self) -> Any:
        return self.average.to_network()

    @classmethod
    def memory_needed(cls, game: Game, settings: Any) -> int:
        encoding = game.encoding(settings.encoding)
        memories = (2 * settings.replay + settings.reservoir) * (2 * encoding.size + encoding.actions + 8)
        return super().memory_needed(game, settings) + memories
