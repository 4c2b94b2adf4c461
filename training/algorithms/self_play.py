"""Self-play with an actor and a critic, which play both seats and learn from both. A subclass writes the actor's loss.

As it stands it is PPO (Schulman et al., arXiv 1707.06347), with normalised advantages and a large entropy bonus, as in
arXiv 2502.08938. Departures: there is no discount; gradients and the value loss are not clipped; and a minibatch is a
share of the rollout's distinct observations, with all the moves made at them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar

import torch
from msgspec import Meta
from torch import Tensor

from duel_core import Agent, Game, InputError
from duel_core.io.inputs import shown
from training.algorithms.learner import Learner
from training.algorithms.parts.arena import Arena
from training.algorithms.parts.batch import Batch, Rollout
from training.algorithms.parts.networks import MLP, network_of, together
from training.opponents import line_up
from training.recipe import Count, Schedule, Share

_SORTS = {"shared_values": True, "gae_lambda": 0.4, "balance": 0.3}


class SelfPlay(Learner):
    """The base of an algorithm that is a loss. Override `loss`, and perhaps `targets` and `after_update`.

    Rollouts, the critic, the optimisers and checkpoints come with it. A subclass that overrides nothing is PPO.

    Args:
        game: The game to learn.
        settings: An instance of the class's `Settings`.
        seed: The source of all its chance.
    """

    @dataclass(frozen=True)
    class Settings(Learner.Settings):
        opponents: dict[str, float] = field(default_factory=lambda: {"self": 1.0})  # self, past or any AGENT, by weight
        past_selves: Annotated[int, Meta(ge=1, le=100)] = 4  # `past` is so many frozen copies of the actor
        freeze_every: Count = 500_000  # steps after which the oldest of those is replaced
        entropy: Schedule = (0.1, 0.1)  # the weight of the entropy bonus
        gae_lambda: Share = 0.7  # from 0, one-step targets, to 1, whole games
        clip: Share = 0.2  # how far from 1 a probability ratio may go before its advantage stops counting
        normalise: bool = True  # whether a rollout's advantages are given a mean of 0 and a spread of 1
        balance: Share = 0.0  # from 0 to 1: how far rare observations count as much as common ones
        shared_values: bool = False  # whether one seat's value is minus the other's, as when neither has a secret

    defaults: ClassVar = {
        "sorts": _SORTS | {"learning_rate": (0.016, 0.0014), "entropy": (0.05, 0.018), "clip": 0.08},
        "mainspring": {"gae_lambda": 0.5, "learning_rate": (0.003, 0.0004), "entropy": (0.75, 0.125), "clip": 0.08},
        "mainspring-crowded": {
            "gae_lambda": 0.37,
            "learning_rate": (0.0024, 0.00018),
            "entropy": (0.29, 0.052),
            "clip": 0.08,
        },
        "openspiel": {"gae_lambda": 0.32, "learning_rate": (0.0035, 0.00022), "entropy": (0.2, 0.18)},
        "openspiel:kuhn_poker": {"gae_lambda": 0.3, "learning_rate": (0.003, 0.00005), "entropy": (0.3, 0.1)},
    }

    search: ClassVar = {"entropy": ((0.003, 2), (0.0003, 0.5)), "gae_lambda": (0, 1)}

    def __init__(self, game: Game, settings: Any, seed: int) -> None:
        super().__init__(game, settings, seed)
        self.actor = self.new_actor(settings.actor)
        self.critic = MLP((game.encoding(settings.encoding).size, *settings.critic, 1), 1.0, self.rng, settings.device)
        self.actor_optimiser, self.critic_optimiser = self.new_optimiser(self.actor), self.new_optimiser(self.critic)
        self.steps, self._still_critic = 0, self.critic.copy()
        self._past_weights, self._guests = line_up(game, settings.opponents, settings.past_selves)
        self.past = [self.actor.copy().state_dict() for _ in self._past_weights]  # oldest first
        self._arena = Arena(game, settings, self.rng)
        self._meet_opponents()

    def loss(self, batch: Batch) -> Tensor:
        """What the actor minimises: PPO's clipped surrogate, with its entropy bonus."""
        clipped = batch.ratios.clamp(1 - self.settings.clip, 1 + self.settings.clip)
        surrogate = torch.minimum(batch.ratios * batch.advantages, clipped * batch.advantages)
        return -(surrogate + self.scheduled(self.settings.entropy) * batch.entropy).mean()

    def targets(self, rollout: Rollout) -> tuple[Tensor, Tensor]:
        """The critic's target and the advantage of each move: λ-returns, and so GAE."""
        returns = rollout.lambda_returns(self.settings.gae_lambda)
        return returns, returns - rollout.values

    def after_update(self) -> None:
        """Called once the networks have learned from a rollout: the place to move a copy of the actor."""

    def agent(self) -> Any:
        return self.actor.to_network()

    def play_against(self, opponents: Sequence[tuple[Agent | None, float]]) -> None:
        """Let each new game draw one of these opponents, by weight. None is the learner itself."""
        self._arena.meet(opponents)

    def learn(self, progress: float) -> dict[str, float]:
        """Play a rollout, and learn from it."""
        settings = self.settings
        self.advance(progress)
        played = self._arena.play(lambda observations, masks: self.actor.probabilities(observations, masks)[:, None])
        rollout = Rollout.of(played, self.critic, settings.shared_values)
        with torch.no_grad():
            returns, advantages = self._checked_targets(rollout)
        advantages = rollout.normalised(advantages) if settings.normalise else advantages
        count = -(-played.steps // settings.batch_size)
        batches = list(rollout.batches(returns, advantages, self.actor, count, settings.balance, self.rng))
        figures = self._update(batches * settings.epochs) if batches else {}
        self.actor.refuse_divergence(played.observations)
        self.critic.refuse_divergence(played.observations)

        before, self.steps = self.steps, self.steps + played.steps
        if self.past and before // settings.freeze_every != self.steps // settings.freeze_every:
            self.past = [*self.past[1:], self.actor.copy().state_dict()]
            self._meet_opponents()
        self.after_update()
        return {"moves": played.moves, "steps": played.steps, "entropy": played.entropy, **figures}

    def _update(self, batches: list[Batch]) -> dict[str, float]:
        """Both networks learn at once. Meanwhile `self.critic` stands still, for a loss that reads it."""
        self._still_critic.move_toward(self.critic)
        critic, self.critic, step = self.critic, self._still_critic, self.gradient_step
        try:
            losses, value_losses = together(
                self.settings.threads,
                lambda: [step(self.actor_optimiser, self._checked_loss(replace(batch))) for batch in batches],
                lambda: [step(self.critic_optimiser, batch.value_loss(critic)) for batch in batches],
            )
        finally:
            self.critic = critic
        return {"loss": losses[-1], "value_loss": value_losses[-1]}

    def _checked_loss(self, batch: Batch) -> Tensor:
        loss, what = self.loss(batch), f"{type(self).__name__}.loss"
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            found = f"the shape {tuple(loss.shape)}; take its .mean()" if isinstance(loss, Tensor) else shown(loss)
            raise InputError(f"{what} must return a scalar tensor, not {found}")
        if not loss.requires_grad:
            raise InputError(f"{what} has no gradient: make it from batch.logits, batch.log_probs or batch.probs")
        return loss

    def _checked_targets(self, rollout: Rollout) -> tuple[Tensor, Tensor]:
        pair = self.targets(rollout)
        if not isinstance(pair, tuple) or [getattr(each, "shape", ()) for each in pair] != [(len(rollout),)] * 2:
            wanted = "the critic's targets and the advantages, each with the shape of rollout.values"
            raise InputError(f"{type(self).__name__}.targets must return two tensors: {wanted}")
        return pair

    def _meet_opponents(self) -> None:
        past = [Agent("past", network_of(each, self.game.masked), self.settings.encoding) for each in self.past]
        self.play_against([*zip(past, self._past_weights, strict=True), *self._guests])

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        if self.past:
            self._meet_opponents()
