"""Nash policy gradient (Yu et al., arXiv 2510.18183): PPO with a strong, fixed pull toward a reference policy.

Each round solves the game as regularised toward the reference, and its result is the next round's reference.
Departures: those of `ppo`; one network plays both seats; and a round is a share of the run, not a count of updates.
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from torch import Tensor

from duel_core import Game
from training.algorithms.parts.batch import Batch
from training.algorithms.self_play import SelfPlay
from training.recipe import Count, Schedule


class NashPG(SelfPlay):
    @dataclass(frozen=True)
    class Settings(SelfPlay.Settings):
        entropy: Schedule = (0.05, 0.05)
        pull: Annotated[Schedule, "the weight of KL(actor, reference)"] = (0.2, 0.2)
        rounds: Annotated[Count, "references in the whole run"] = 25

    settings: Settings
    search: ClassVar = {"pull": (0.03, 5), "rounds": (4, 200)}

    def __init__(self, game: Game, settings: Settings, seed: int) -> None:
        super().__init__(game, settings, seed)
        self.reference = self.actor.copy()

    def loss(self, batch: Batch) -> Tensor:
        kl = batch.kl(self.reference)
        return super().loss(batch) + self.scheduled(self.settings.pull) * (batch.weights * kl).mean()

    def after_update(self) -> None:
        if self.round_ends(self.settings.rounds):
            self.reference.move_toward(self.actor)
