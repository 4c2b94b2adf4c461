"""Nash policy gradient (Yu et al., arXiv 2510.18183): PPO with a strong, fixed pull toward a reference policy.

Each round solves the game as regularised toward the reference, and its result is the next round's reference.
Departures: those of `ppo`; one network plays both seats; and a round is a share of the run, not a count of updates.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor

from duel_core import Game
from training.algorithms.parts.batch import Batch
from training.algorithms.self_play import SelfPlay
from training.recipe import Count, Schedule


class NashPG(SelfPlay):
    @dataclass(frozen=True)
    class Settings(SelfPlay.Settings):
        entropy: Schedule = (0.05, 0.05)
        pull: Schedule = (0.2, 0.2)  # the weight of KL(actor, reference)
        rounds: Count = 25  # references in the whole run

    defaults: ClassVar = {
        "sorts": {
            "learning_rate": (0.012, 0.0013),
            "entropy": (0.38, 0.062),
            "gae_lambda": 0.14,
            "pull": (0.13, 0.12),
            "rounds": 54,
            "clip": 0.2,
        },
        "mainspring": {
            "learning_rate": (0.0075, 0.001),
            "entropy": (0.08, 0.012),
            "clip": 0.2,
            "pull": 1.2,
            "rounds": 50,
        },
        "mainspring-crowded": {
            "learning_rate": (0.0042, 0.00031),
            "entropy": (0.0094, 0.0028),
            "gae_lambda": 0.16,
            "pull": (0.55, 2.7),
            "rounds": 19,
            "clip": 0.2,
        },
        "openspiel": {
            "learning_rate": (0.021, 0.00038),
            "entropy": (0.2, 0.088),
            "gae_lambda": 0.43,
            "pull": (0.42, 0.054),
            "rounds": 17,
            "balance": 0.3,
        },
        "openspiel:kuhn_poker": {"learning_rate": (0.01, 0.001), "entropy": (0.2, 0.12), "rounds": 20, "balance": 0.3},
    }

    search: ClassVar = {"pull": (0.03, 5), "rounds": (4, 200)}

    def __init__(self, game: Game, settings: Any, seed: int) -> None:
        super().__init__(game, settings, seed)
        self.reference = self.actor.copy()

    def loss(self, batch: Batch) -> Tensor:
        kl = batch.kl(self.reference)
        return super().loss(batch) + self.scheduled(self.settings.pull) * (batch.weights * kl).mean()

    def after_update(self) -> None:
        if self.round_ends(self.settings.rounds):
            self.reference.move_toward(self.actor)
