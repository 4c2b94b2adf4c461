"""Self-play with an actor and a critic, which play both seats and learn from both. A subclass writes the actor's loss.

As it stands it is PPO (Schulman et al., arXiv 1707.06347), with normalised advantages and a large entropy bonus, as in
arXiv 2502.08938. Departures: there is no discount; gradients and the value loss are not clipped; and a minibatch is a
share of the rollout's distinct observations, with all the moves made at them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Literal

import torch
from msgspec import Meta
from torch import Tensor

import agents
from duel_core import Agent, Game, InputError
from duel_core.io.inputs import shown
from training.algorithms.learner import Learner, read_only
from training.algorithms.parts.arena import Arena
from training.algorithms.parts.attributes import Unmade
from training.algorithms.parts.batch import Batch, Positions, Rollout, Tables
from training.algorithms.parts.networks import Model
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
        critic_sees: Literal["own", "both"] = "own"  # the mover's observation, or the other seat's too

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

    _saved = ("_chosen",)

    steps = read_only("steps")  # the learner's moves so far
    past = read_only("past")  # the weights of each past self, oldest first

    def __init__(self, game: Game, settings: Any, seed: int) -> None:
        super().__init__(game, settings, seed)
        self.actor = self.new_actor()
        self.critic = self.new_critic()
        self.actor_optimiser = self.new_optimiser(self.actor)
        self.critic_optimiser = self.new_optimiser(self.critic)
        self._still_critic = self.critic.copy()
        self._steps = 0
        self._past_weights, self._guests = line_up(game, settings.opponents, settings.past_selves)
        self._past = [self.actor.copy().state_dict() for _ in self._past_weights]
        self._past_agents: list[Agent] = []
        self._chosen: list[tuple[Agent | None, float]] | None = None  # by `play_against`, in place of the settings'
        self._arena = Arena(game, settings, self.rng, keeps_states=True)
        self._meet_opponents()

    def loss(self, batch: Batch) -> Tensor:
        """What the actor minimises: PPO's clipped surrogate, with its entropy bonus."""
        clipped = batch.ratios.clamp(1 - self.settings.clip, 1 + self.settings.clip)
        surrogate = torch.minimum(batch.ratios * batch.advantages, clipped * batch.advantages)
        return -(batch.weights * (surrogate + self.scheduled(self.settings.entropy) * batch.entropy)).mean()

    def targets(self, rollout: Rollout) -> tuple[Tensor, Tensor]:
        """The critic's target and the advantage of each move: λ-returns, and so GAE."""
        returns = rollout.lambda_returns(self.settings.gae_lambda)
        return returns, returns - rollout.values

    def new_critic(self, outputs: int = 1) -> Model:
        """The critic, which sees what `critic_sees` says. Override it to ask for more outputs."""
        critic = self.new_value_network(outputs, both_seats=self.settings.critic_sees == "both")
        critic.refuse_one_sided()
        return critic

    def critic_values(self, positions: Positions) -> Tensor:
        """The value of each position to its mover. These become the `values` of a rollout and its batches."""
        return positions.outputs_of(self.critic).squeeze(1)

    def critic_loss(self, batch: Batch) -> Tensor:
        """What the critic minimises: half of its squared error."""
        errors = batch.critic_outputs.squeeze(1) - batch.returns
        return (batch.weights * errors.square()).mean() / 2

    def after_update(self) -> None:
        """Called once the networks have learned from a rollout: the place to move a copy of the actor."""

    def agent(self) -> Any:
        return self.actor.to_network()

    def play_against(self, opponents: Sequence[tuple[Any, float]]) -> None:
        """Let each new game draw one of these opponents, by weight, from now on and after a resume.

        Each is anything that `agents.load` takes, or a copy of the actor. None is the learner itself.
        """
        self._chosen = [(None if source is None else self._seated(source), weight) for source, weight in opponents]
        self._arena.meet(self._chosen)

    def _seated(self, source: Any) -> Agent:
        if isinstance(source, Model):
            return source.to_agent("a copy of the actor")
        if isinstance(source, Agent):
            return source
        agent = agents.load(self.game, source)
        return replace(agent, encoding=agent.encoding or self.settings.encoding) if agent.policy else agent

    def learn(self, progress: float) -> dict[str, float]:
        """Play a rollout, and learn from it."""
        settings = self.settings
        self.advance(progress)
        self._refuse_bare_modules()
        played = self._arena.play(lambda observations, masks: self.actor.probabilities(observations, masks)[:, None])
        with torch.no_grad():
            tables = Tables(played, self.critic, settings.balance, settings.shared_values)
            rollout = Rollout.of(tables, self.critic_values)
        figures = self._learn_from(rollout, -(-played.steps // settings.batch_size)) if len(rollout) else {}
        self.actor.refuse_divergence(played.observations)
        self.critic.refuse_divergence(played.observations)

        before = self._steps
        self._steps += played.steps
        if self._past and before // settings.freeze_every != self._steps // settings.freeze_every:
            self._past = [*self._past[1:], self.actor.copy().state_dict()]
            del self._past_agents[0]
            self._meet_opponents()
        self.after_update()
        return {"moves": played.moves, "steps": played.steps, "entropy": played.entropy, **figures}

    def _learn_from(self, rollout: Rollout, batch_count: int) -> dict[str, float]:
        with torch.no_grad():
            returns, advantages = self._checked_targets(rollout)
        if self.settings.normalise and len(rollout) > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)
        batches = list(rollout.batches(returns, advantages, self.actor, self.critic, batch_count, self.rng))
        batches *= self.settings.epochs

        # The two may learn at once. So that the actor's loss can read `self.critic`, that stands still for it.
        critic = self.critic
        if self._still_critic.blueprint is not critic.blueprint:
            self._still_critic = critic.copy()
        self._still_critic.move_toward(critic)

        def improve_actor() -> float:
            self.critic = self._still_critic
            try:
                return self._improve("loss", self.actor_optimiser, batches, self._still_critic)
            finally:
                self.critic = critic

        def improve_critic() -> float:
            return self._improve("critic_loss", self.critic_optimiser, batches, critic)

        if type(self).critic_loss is SelfPlay.critic_loss:
            loss, value_loss = self.together(improve_actor, improve_critic)
        else:  # it may read the actor
            loss = improve_actor()
            value_loss = improve_critic()
        return {"loss": loss, "value_loss": value_loss}

    def _improve(self, hook: str, optimiser: torch.optim.Optimizer, batches: list[Batch], critic: Model) -> float:
        """A step for each batch. Returns the last loss."""
        what = f"{type(self).__name__}.{hook}"
        for batch in batches:
            loss = getattr(self, hook)(batch.anew(critic))
            if not isinstance(loss, Tensor) or loss.numel() != 1:
                found = f"the shape {tuple(loss.shape)}; take its .mean()" if isinstance(loss, Tensor) else shown(loss)
                raise InputError(f"{what} must return a scalar tensor, not {found}")
            if not loss.requires_grad:
                fields = "batch.logits, batch.log_probs or batch.probs" if hook == "loss" else "batch.critic_outputs"
                raise InputError(f"{what} has no gradient: make it from {fields}")
            last = self.gradient_step(optimiser, loss, batch.share)
        return last

    def _checked_targets(self, rollout: Rollout) -> tuple[Tensor, Tensor]:
        pair = self.targets(rollout)
        what = f"{type(self).__name__}.targets"
        if not isinstance(pair, tuple) or [getattr(each, "shape", ()) for each in pair] != [(len(rollout),)] * 2:
            wanted = "the critic's targets and the advantages, each with the shape of rollout.values"
            raise InputError(f"{what} must return two tensors: {wanted}")
        if not (pair[0].sum() + pair[1].sum()).isfinite():
            raise InputError(f"{what} returned a NaN or an infinity: look for a log(0) or a division by 0")
        return pair

    def _refuse_bare_modules(self) -> None:
        name = type(self).__name__
        for role, setting in (("actor", "network"), ("critic", "critic_network")):
            if not isinstance(getattr(self, role), Model):
                raise InputError(f"{name} replaces self.{role}: give that module's class as the setting `{setting}`")

    def _meet_opponents(self) -> None:
        """Those of the settings, unless the algorithm has chosen its own."""
        for weights in self._past[len(self._past_agents) :]:
            self._past_agents.append(self.actor.holding(weights).to_agent("past"))
        if self._chosen is None:
            self._arena.meet([*zip(self._past_agents, self._past_weights, strict=True), *self._guests])

    def _renew_past(self, past: list[Any]) -> None:
        self._past = past
        self._past_agents = []
        self._meet_opponents()

    def start_from(self, agent: Agent, state: Mapping[str, Any] | None = None) -> None:
        super().start_from(agent, state)
        self._renew_past([self.actor.copy().state_dict() for _ in self._past])

    def state(self) -> dict[str, Any]:
        return super().state() | {"steps": self._steps, "past": self._past}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore({name: saved for name, saved in state.items() if name not in ("steps", "past")})
        self._steps = state["steps"]
        self._renew_past(list(state["past"]))
        if self._chosen is not None and not any(isinstance(agent, Unmade) for agent, _ in self._chosen):
            self._arena.meet(self._chosen)
