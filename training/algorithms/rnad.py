"""Regularised Nash dynamics, as in DeepNash (Perolat et al., arXiv 2206.15378).

A move costs its seat η × log(policy / reference), and pays that to the other seat. NeuRD follows the replicator
dynamics of this transformed game, whose fixed point is the next round's reference. The agent is a running average of
the actor's weights, and so is each reference.

Departures: play is on-policy, so V-trace is the λ-return; actor and critic are separate, and the critic is its own
target; a round is a share of the run; and there is no fine-tuning that rounds small probabilities down. An advantage is
divided by its action's probability, which among Mainspring's 64 drowns the gradient in noise, so there `force_clip` is
far below the paper's.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from duel_core import Game
from training.algorithms.parts.batch import Batch, Moves, Rollout
from training.algorithms.self_play import SelfPlay
from training.recipe import Amount, Count, Schedule, Share


class RNaD(SelfPlay):
    @dataclass(frozen=True)
    class Settings(SelfPlay.Settings):
        entropy: Schedule = (0.0, 0.0)
        normalise: bool = False
        pull: Schedule = (0.2, 0.2)  # the paper's η
        rounds: Count = 15  # references in the whole run
        threshold: Amount = 5.0  # NeuRD pushes no logit further than this from their mean
        force_clip: Amount = 10_000.0  # the limit on an action's advantage
        target_rate: Share = 0.3  # how far the average moves toward the actor at each rollout

    defaults: ClassVar = {
        "sorts": {
            "learning_rate": (0.017, 0.0042),
            "gae_lambda": 0.38,
            "pull": (0.12, 0.079),
            "rounds": 12,
            "threshold": 4.4,
            "force_clip": 15,
        },
        "mainspring": {
            "learning_rate": (0.011, 0.0026),
            "gae_lambda": 0.65,
            "pull": (0.15, 0.19),
            "rounds": 49,
            "threshold": 7.2,
            "force_clip": 140,
        },
        "openspiel": {
            "learning_rate": (0.012, 0.0035),
            "entropy": 0.005,
            "gae_lambda": 0.22,
            "pull": (0.039, 0.059),
            "rounds": 11,
            "threshold": 1.7,
            "force_clip": 2200,
            "target_rate": 0.005,
            "balance": 0.3,
        },
        "openspiel:kuhn_poker": {
            "learning_rate": (0.01, 0.001),
            "pull": 0.1,
            "rounds": 12,
            "threshold": 4.5,
            "target_rate": 0.005,
        },
    }

    search: ClassVar = {
        "entropy": None,
        "pull": (0.01, 3),
        "rounds": (2, 120),
        "threshold": (1.5, 16),
        "force_clip": (2, 10_000),
    }

    def __init__(self, game: Game, settings: Any, seed: int) -> None:
        super().__init__(game, settings, seed)
        self.target, self.reference, self.previous = (self.actor.copy() for _ in range(3))

    def reference_log_probs(self, moves: Moves) -> Tensor:
        """Over the first half of a round, the previous reference gives way to the new one."""
        alpha = 2 * self.round_progress(self.settings.rounds)
        log_probs = moves.log_probs_of(self.reference)
        return log_probs if alpha >= 1 else moves.log_probs_of(self.previous).lerp_(log_probs, alpha)

    def targets(self, rollout: Rollout) -> tuple[Tensor, Tensor]:
        """An advantage leaves out the move's own cost, which `loss` knows for every action."""
        paid = torch.empty(0)

        def rewards(moves: Moves) -> Tensor:
            nonlocal paid
            log_ratios = moves.taken(moves.old_log_probs) - moves.taken(self.reference_log_probs(moves))
            paid = -self.scheduled(self.settings.pull) * log_ratios
            return paid

        returns = rollout.lambda_returns(self.settings.gae_lambda, rewards)
        return returns, returns - paid[: len(rollout)] - rollout.values

    def loss(self, batch: Batch) -> Tensor:
        """NeuRD: each logit rises by its action's advantage, however unlikely the action is."""
        settings, legal = self.settings, batch.masks.float()
        logits = batch.logits * legal
        logits = logits - logits.sum(dim=1, keepdim=True) / legal.sum(dim=1, keepdim=True)
        with torch.no_grad():
            q = (self.reference_log_probs(batch) - batch.log_probs) * self.scheduled(settings.pull)
            q -= self.scheduled(settings.entropy) * batch.log_probs
            sampled = batch.advantages / batch.taken(batch.old_log_probs).exp()
            q.scatter_add_(1, batch.actions[:, None], sampled[:, None])
            forces = (q - (batch.probs * q).sum(dim=1, keepdim=True)).clamp_(-settings.force_clip, settings.force_clip)
            forces *= legal * (settings.threshold - logits * forces.sign()).sign().relu()  # 0 past the threshold
        return -(batch.weights * (logits * forces).sum(dim=1)).mean()

    def after_update(self) -> None:
        self.target.move_toward(self.actor, self.settings.target_rate)
        if self.round_ends(self.settings.rounds):
            self.previous.move_toward(self.reference)
            self.reference.move_toward(self.target)

    def agent(self) -> Any:
        return self.target.to_network()
