"""ESCHER (McAleer et al., arXiv 2206.04122): counterfactual regret minimisation, with no importance sampling.

In each game one seat explores, by picking uniformly, and the other plays the current policy: regret matching on the
regret network. A value network sees both seats' observations, and gives the explorer's regrets, Q − V. The regret
network fits a reservoir of those, and the average network one of the other seat's policies. That one is the agent.

Departures: one set of networks plays both seats; each goes on from its weights, and is not trained anew for each
iteration; an iteration is one rollout; and Q is learned from the explorer's own games, by expected SARSA.
"""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy import ndarray
from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss, one_hot

from duel_core import Game
from training.algorithms.learner import Learner
from training.algorithms.parts.arena import Arena
from training.algorithms.parts.memory import Memory, as_float16
from training.algorithms.parts.network_checks import refuse_divergence
from training.algorithms.parts.trajectories import OPEN, DistinctObservations, Trajectories
from training.recipe import Count, Recipe

CURRENT, EXPLORER = range(2)  # the two policies that a seat may play


class Escher(Learner):
    @dataclass(frozen=True)
    class Settings(Learner.Settings):
        samples: Annotated[Count, "rows in each update, in place of `batch_size`"] = 1024
        updates: Annotated[Count, "updates of each network, for each rollout"] = 8
        reservoir: Annotated[Count, "rows in each of the two memories"] = 400_000

    settings: Settings
    search: ClassVar = {"updates": (2, 24)}

    def __init__(self, game: Game, settings: Settings, seed: int) -> None:
        super().__init__(game, settings, seed)
        encoding = game.encoding(settings.encoding)
        self.regret = self.new_actor()
        self.average = self.new_actor()
        self.q = self.new_value_network(encoding.actions, both_seats=True)
        self.regret_optimiser = self.new_optimiser(self.regret)
        self.average_optimiser = self.new_optimiser(self.average)
        self.q_optimiser = self.new_optimiser(self.q)
        regrets_rng, policies_rng = self.rng.spawn(2)
        self.regrets = Memory(settings.reservoir, regrets_rng, is_reservoir=True)
        self.policies = Memory(settings.reservoir, policies_rng, is_reservoir=True)
        self.iteration = 0

        # The arena gives histories: the mover's observation, and then the other seat's. Only Q may read both.
        self._arena = Arena(game, settings, self.rng, pair_probs=[[0, 0.5], [0.5, 0]], both_seats=True)
        self._movers_part = slice(encoding.size)
        self._distinct = DistinctObservations(encoding.size, encoding.actions, settings.envs * (settings.rollout + 2))

    def learn(self, progress: float) -> dict[str, float]:
        self.advance(progress)
        self.iteration += 1
        played = self._arena.play(self._policies)
        probs = self._regret_matching(played.observations, played.masks)
        settled = played.next_ticks() != OPEN
        by_explorer = settled & (played.policies == EXPLORER)
        by_current = settled & (played.policies == CURRENT)
        if by_explorer.any():
            self._train_q(played, by_explorer, probs)

        q = self.q.infer(self.q.tensor(played.observations))
        regrets = q - (probs * q).sum(dim=1, keepdim=True)
        self._remember(self.regrets, played, by_explorer, regrets)
        self._remember(self.policies, played, by_current, probs)
        self.together(self._train_regret, self._train_average)
        refuse_divergence(self.average, played.observations[:, self._movers_part])
        refuse_divergence(self.regret, played.observations[:, self._movers_part])
        return {"moves": played.moves}

    def _regret_matching(self, histories: ndarray, masks: ndarray) -> Tensor:
        """Return the current policy's probabilities. Where no regret is positive, it plays the greatest."""
        regrets = self.regret.masked_outputs(histories[:, self._movers_part], masks)
        positive = regrets.relu() + 1e-20 * one_hot(regrets.argmax(dim=1), regrets.shape[1])
        return positive / positive.sum(dim=1, keepdim=True)

    def _policies(self, histories: ndarray, masks: ndarray) -> ndarray:
        """Return the probabilities of the current policy and the explorer, as [row, policy, action]."""
        current = self._regret_matching(histories, masks).cpu().numpy()
        uniform = masks / masks.sum(axis=1, keepdims=True)
        return np.stack([current, uniform], axis=1)

    def _train_q(self, played: Trajectories, selected: ndarray, probs: Tensor) -> None:
        """Fit Q to the expected-SARSA targets of the selected moves, under the policy `probs`."""
        q = self.q
        histories = q.tensor(played.observations)
        values = (probs * q.infer(histories)).sum(dim=1).cpu().numpy()
        rows = played.rows[selected]
        actions = played.actions[selected]
        targets = played.returns(values[played.rows], lam=0)[selected]
        for _ in range(self.settings.updates * self.settings.epochs):
            drawn = self.rng.integers(len(rows), size=self.settings.samples)
            outputs = q(histories.index_select(0, q.tensor(rows[drawn])))
            predicted = outputs.gather(1, q.tensor(actions[drawn])[:, None])[:, 0]
            self.gradient_step(self.q_optimiser, mse_loss(predicted, q.tensor(targets[drawn])))

    def _remember(self, memory: Memory, played: Trajectories, selected: ndarray, targets: Tensor) -> None:
        """Add a row to a memory for each observation at which the selected moves were made.

        `targets` has a row for each history. The memory gets their mean over the observation's moves, with a weight of
        the number of those moves times the iteration, as in linear CFR.
        """
        histories = played.rows[selected]
        distinct = self._distinct
        distinct.clear()
        rows = distinct.rows_of(played.observations[histories, self._movers_part], played.masks[histories])
        counts = np.bincount(rows)
        means = np.column_stack([np.bincount(rows, column) / counts for column in targets.cpu().numpy()[histories].T])
        memory.add(as_float16(distinct.observations), distinct.masks, means.astype(np.float32), counts * self.iteration)

    def _train_regret(self) -> None:
        """Fit the regret network to the regrets in its reservoir."""
        settings = self.settings
        for sample in self.regrets.samples(settings.updates * settings.epochs, settings.samples):
            observations, masks, regrets, weights = map(self.regret.tensor, sample)
            errors = ((self.regret(observations) - regrets).square() * masks).sum(dim=1)
            self.gradient_step(self.regret_optimiser, (errors * weights).sum() / weights.sum())

    def _train_average(self) -> None:
        """Fit the average network to the past policies in its reservoir."""
        settings = self.settings
        for sample in self.policies.samples(settings.updates * settings.epochs, settings.samples):
            observations, masks, probs, weights = map(self.average.tensor, sample)
            logits = self.average.mask(self.average(observations), masks)
            errors = cross_entropy(logits, probs, reduction="none")
            self.gradient_step(self.average_optimiser, (errors * weights).sum() / weights.sum())

    def agent(self) -> Any:
        return self.average.to_network()

    @classmethod
    def memory_needed(cls, game: Game, settings: Recipe) -> int:
        assert isinstance(settings, Escher.Settings)
        encoding = game.encoding(settings.encoding)
        memories = 2 * settings.reservoir * (2 * encoding.size + 5 * encoding.actions + 8)
        return 2 * super().memory_needed(game, settings) + memories
