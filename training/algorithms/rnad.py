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
from typing import Annotated, Any, ClassVar

import torch
from torch import Tensor

from duel_core import Game
from training.algorithms.parts.batch import Batch, Moves
from training.algorithms.parts.rollout import Rollout
from training.algorithms.self_play import SelfPlay
from training.recipe import Amount, Count, Schedule, Share


class RNaD(SelfPlay):
    @dataclass(frozen=True)
    class Settings(SelfPlay.Settings):
        entropy: Schedule = (0.0, 0.0)
        normalise: bool = False
        pull: Annotated[Schedule, "the paper's η: the weight of a move's cost, log(actor / reference)"] = (0.2, 0.2)
        rounds: Annotated[Count, "references in the whole run"] = 15
        threshold: Annotated[Amount, "NeuRD pushes no logit further than this from their mean"] = 5.0
        force_clip: Annotated[Amount, "the limit on an action's advantage"] = 10_000.0
        target_rate: Annotated[Share, "how far the average moves toward the actor at each rollout"] = 0.3

    settings: Settings
    search: ClassVar = {
        "entropy": None,
        "pull": (0.01, 3),
        "rounds": (2, 120),
        "threshold": (1.5, 16),
        "force_clip": (2, 10_000),
    }

    def __init__(self, game: Game, settings: Settings, seed: int) -> None:
        super().__init__(game, settings, seed)
        self.target = self.actor.copy()  # the running average of the actor
        self.reference = self.actor.copy()
        self.previous = self.actor.copy()  # the last round's reference

    def reference_log_probs(self, moves: Moves) -> Tensor:
        """Return the reference's log-probabilities. Over the first half of a round, they take over from the last's."""
        alpha = 2 * self.round_progress(self.settings.rounds)
        log_probs = moves.log_probs_of(self.reference)
        if alpha >= 1:
            return log_probs
        return moves.log_probs_of(self.previous).lerp_(log_probs, alpha)

    def targets(self, rollout: Rollout) -> tuple[Tensor, Tensor]:
        """Return the transformed game's returns, and advantages without the move's own cost, which `loss` adds."""
        rewards = torch.empty(0)

        def transformed_rewards(moves: Moves) -> Tensor:
            nonlocal rewards
            log_ratios = moves.taken(moves.old_log_probs) - moves.taken(self.reference_log_probs(moves))
            rewards = -self.scheduled(self.settings.pull) * log_ratios
            return rewards

        returns = rollout.lambda_returns(self.settings.gae_lambda, transformed_rewards)
        own_rewards = rewards[: len(rollout)]  # the function was also asked about the moves that are still open
        return returns, returns - own_rewards - rollout.values

    def loss(self, batch: Batch) -> Tensor:
        """Return NeuRD's loss, by which each logit rises with its action's advantage, however unlikely the action."""
        settings = self.settings
        legal = batch.masks.float()
        logits = batch.logits * legal
        logits = logits - logits.sum(dim=1, keepdim=True) / legal.sum(dim=1, keepdim=True)
        with torch.no_grad():
            # Every action has its exact cost. The one that was taken also has its importance-weighted advantage.
            q = (self.reference_log_probs(batch) - batch.log_probs) * self.scheduled(settings.pull)
            q -= self.scheduled(settings.entropy) * batch.log_probs
            sampled = batch.advantages / batch.taken(batch.old_log_probs).exp()
            q.scatter_add_(1, batch.actions[:, None], sampled[:, None])

            forces = q - (batch.probs * q).sum(dim=1, keepdim=True)
            forces.clamp_(-settings.force_clip, settings.force_clip)
            headroom = settings.threshold - logits * forces.sign()
            forces *= legal * headroom.sign().relu()  # no force pushes a logit that is past the threshold
        return -(batch.weights * (logits * forces).sum(dim=1)).mean()

    def after_update(self) -> None:
        self.target.move_toward(self.actor, self.settings.target_rate)
        if self.round_ends(self.settings.rounds):
            self.previous.move_toward(self.reference)
            self.reference.move_toward(self.target)

    def agent(self) -> Any:
        return self.target.to_network()
