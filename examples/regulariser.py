"""A tutorial: a new regulariser. It is PPO with a squared pull toward a slow copy of the actor.

duel compare sorts-small ppo examples/regulariser.py:Anchored --moves 1M --out runs/anchored
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from training import SelfPlay


class Anchored(SelfPlay):
    @dataclass(frozen=True)
    class Settings(SelfPlay.Settings):
        strength: Annotated[float, "the weight of the pull"] = 1.0

    search: ClassVar = {"strength": (0.1, 10)}  # for duel compare --tune

    def __init__(self, game, settings, seed):
        super().__init__(game, settings, seed)
        self.anchor = self.actor.copy()

    def loss(self, batch):
        distance = (batch.probs - batch.log_probs_of(self.anchor).exp()).square().sum(dim=1)
        return super().loss(batch) + self.settings.strength * (batch.weights * distance).mean()

    def after_update(self):
        self.anchor.move_toward(self.actor, 0.1)
