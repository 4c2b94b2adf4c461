"""PPO with a magnet, as in EMAgnet (Maidment et al., arXiv 2606.23995): the default, whose self-play does not cycle.

The magnet is a running average of the actor's weights. The loss pulls the actor toward the magnet's policy, as in
magnetic mirror descent (Sokota et al., arXiv 2206.05825), which damps the circling of two players who chase each other.
The magnet follows the actor, so the pull leaves no bias at the end; and being an average, it is the better player of
the two, and is the agent. Where it pulls, advantages are not normalised, which keeps the pull on the reward's scale.

A move's gradient is in proportion to its probability, so a good move that one bad step has ruled out is never tried
again. `spread` weighs a log barrier (Agarwal et al., arXiv 1908.00261), whose push does not fade in that way.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor

from duel_core import Game
from training.algorithms.parts.batch import Batch
from training.algorithms.self_play import SelfPlay
from training.recipe import Schedule, Share, Span


class Magnet(SelfPlay):
    @dataclass(frozen=True)
    class Settings(SelfPlay.Settings):
        entropy: Schedule = (0.03, 0.005)
        normalise: bool = False
        clip: Share = 0.2
        pull: Schedule = (0.1, 0.1)  # the weight of KL(actor, magnet)
        averaging: tuple[Span, Span] = (0.03, 0.1)  # the magnet's memory, as a share of the run
        spread: Schedule = (0.0, 0.0)  # the weight of KL(uniform, actor), which keeps every legal move in use

    defaults: ClassVar = {
        "sorts": {
            "steps": 38_000_000,
            "grade_every": 9_500_000,
            "actor": (96, 96),
            "critic": (96, 96),
            "learning_rate": (0.016, 0.0018),
            "entropy": (0.006, 0.001),
            "gae_lambda": 0.18,
            "clip": 0.2,
            "pull": 0,
            "averaging": 0.04,
            "spread": (0.014, 0.0008),
        },
        "sorts-small": {
            "steps": 36_000_000,
            "grade_every": 4_500_000,
            "envs": 8192,
            "batch_size": 8192,  # larger ones end a little lower, but leave runs of a few million steps stuck
            "learning_rate": (0.03, 0.0012),
            "entropy": (0.3, 0.01),
            "gae_lambda": 0.6,
            "clip": 0.5,
            "normalise": True,
            "pull": 0,
            "averaging": 0.04,
            "spread": (0.06, 0.001),
        },
        "mainspring": {"learning_rate": (0.01, 0.002), "entropy": (0.02, 0.002), "averaging": 0.04},
        "mainspring-crowded": {
            "steps": 88_000_000,
            "grade_every": 11_000_000,
            "learning_rate": (0.0089, 0.00035),
            "entropy": (0.0032, 0.00043),
            "gae_lambda": 0.24,
            "pull": (0.24, 0.18),
            "averaging": (0.0077, 0.042),
            "spread": (0.012, 0.00004),
        },
        "mainspring-drawn": {
            "learning_rate": (0.01, 0.0006),
            "entropy": (0.004, 0.0005),
            "gae_lambda": 0.4,
            "pull": 0.3,
            "averaging": (0.006, 0.03),
            "spread": (0.04, 0.0005),
        },
        "openspiel": {
            "learning_rate": (0.0038, 0.0059),
            "entropy": (0.03, 0.012),
            "gae_lambda": 0.36,
            "pull": 0.03,
            "averaging": (0.038, 0.14),
            "spread": (0.004, 0.001),
            "balance": 0.4,
        },
        "openspiel:kuhn_poker": {"learning_rate": (0.01, 0.001), "entropy": (0.02, 0.0005), "pull": 0.2},
    }

    search: ClassVar = {"entropy": ((0.002, 0.3), (0.0002, 0.05)), "pull": (0.01, 1), "averaging": (0.004, 0.2)}

    def __init__(self, game: Game, settings: Any, seed: int) -> None:
        super().__init__(game, settings, seed)
        self.magnet = self.actor.copy()

    def loss(self, batch: Batch) -> Tensor:
        loss = super().loss(batch)
        if pull := self.scheduled(self.settings.pull):
            loss += pull * (batch.weights * batch.kl(self.magnet)).mean()
        if spread := self.scheduled(self.settings.spread):
            loss -= spread * (batch.weights * batch.mean_log_prob).mean()
        return loss

    def after_update(self) -> None:
        rate = self.pace / self.scheduled(self.settings.averaging) if self.progress else 1.0
        self.magnet.move_toward(self.actor, min(rate, 1.0))

    def agent(self) -> Any:
        return self.magnet.to_network()
