"""Magnetic mirror descent (Sokota et al., arXiv 2206.05825), in its deep form: PPO with two regularisers.

The magnet is the uniform policy, so its pull is the entropy bonus. A KL term to the policy that played the rollout is
mirror descent's step size. Departures: those of `ppo`; and the KL is exact over the actions, not sampled.
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from torch import Tensor

from training.algorithms.parts.batch import Batch
from training.algorithms.self_play import SelfPlay
from training.recipe import Schedule


class MMD(SelfPlay):
    @dataclass(frozen=True)
    class Settings(SelfPlay.Settings):
        pull: Annotated[Schedule, "the weight of KL(actor, the policy that played)"] = (0.05, 0.05)

    settings: Settings
    search: ClassVar = {"pull": (0.03, 10), "epochs": (1, 3)}

    def loss(self, batch: Batch) -> Tensor:
        cross_entropy = -(batch.probs * batch.old_log_probs).sum(dim=1)
        kl = cross_entropy - batch.entropy
        return super().loss(batch) + self.scheduled(self.settings.pull) * (batch.weights * kl).mean()
