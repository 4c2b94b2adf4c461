"""Magnetic mirror descent (Sokota et al., arXiv 2206.05825), in its deep form: PPO with two regularisers.

The magnet is the uniform policy, so its pull is the entropy bonus. A KL term to the policy that played the rollout is
mirror descent's step size. Departures: those of `ppo`; and the KL is exact over the actions, not sampled.
"""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from training.algorithms.parts.batch import Batch
from training.algorithms.self_play import SelfPlay
from training.recipe import Schedule


class MMD(SelfPlay):
    @dataclass(frozen=True)
    class Settings(SelfPlay.Settings):
        pull: Schedule = (0.05, 0.05)  # the weight of KL(actor, the policy that played)

    defaults: ClassVar = {
        "sorts": {
            "learning_rate": (0.026, 0.001),
            "entropy": (0.068, 0.038),
            "gae_lambda": 0.49,
            "pull": (1.5, 0.8),
            "clip": 0.2,
        },
        "mainspring": {
            "learning_rate": (0.0042, 0.00019),
            "entropy": (0.64, 0.025),
            "gae_lambda": 0.43,
            "pull": (0.84, 2.7),
            "clip": 0.2,
        },
        "openspiel": {
            "learning_rate": (0.0036, 0.00016),
            "entropy": (0.38, 0.092),
            "gae_lambda": 0.42,
            "pull": (0.47, 2.2),
            "epochs": 3,
        },
        "openspiel:kuhn_poker": {"pull": 1.0, "epochs": 2},
    }

    search: ClassVar = {"pull": (0.03, 10), "epochs": (1, 3)}

    def loss(self, batch: Batch) -> Tensor:
        cross_entropy = -(batch.probs * batch.old_log_probs).sum(dim=1)
        kl = cross_entropy - batch.entropy
        return super().loss(batch) + self.scheduled(self.settings.pull) * (batch.weights * kl).mean()
