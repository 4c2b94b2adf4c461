"""The self-play VecEnv. The learner holds one seat of each game, and the other is played inside the step.

So every reward goes to the player who earned it, and both seats are learned equally.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

import agents
from agents.loading.live import LivePolicy, LiveRecurrent
from duel_core import Agent, Game, InputError
from duel_core.engine.one_seat import Outputs
from duel_core.engine.player import Player
from duel_core.io import inputs
from duel_core.registry import lookup
from training.opponents import PAST, SELF, guest, word_of
from training.sb3.vec import DuelVecEnv


class _Stand:
    """A policy that plays as whichever policy it currently holds, with that policy's memory if it has any."""

    def __init__(self) -> None:
        self.held: Any = None

    def __call__(self, observations: np.ndarray, masks: np.ndarray, *state: Any) -> Any:
        if self.held is None:
            raise RuntimeError("the self-play env has no model to play as: call env.play_as(model) first")
        return self.held(observations, masks, *state)

    @property
    def initial_state(self) -> Any:
        """It has this attribute only while the policy that it holds does."""
        return self.held.initial_state


class SelfPlayVecEnv(DuelVecEnv):
    """Besides any agent, `opponent` may name "self", the model as it is now, and "past", frozen copies of it.

    Every `freeze_every` steps, the oldest of the `past_selves` copies is replaced.
    """

    def __init__(
        self,
        game: str | Game,
        num_envs: int = 1,
        *,
        opponent: Any = SELF,
        past_selves: int = 4,
        freeze_every: int = 500_000,
        **options: Any,
    ) -> None:
        self.freeze_every = inputs.whole_number(freeze_every, "freeze_every", 1)
        self.steps = 0
        self._self, self._past = _Stand(), list[_Stand]()
        stand_in = Agent(SELF, encoding=options.get("encoding"))
        kind, options = lookup(game, options)
        game = kind.create({key: value for key, value in options.items() if key in kind.option_names()})
        mix: dict[Any, Any] = {}
        self.guests: dict[Any, Agent] = {}  # the other opponents, by what named them
        for source, weight in (opponent if isinstance(opponent, Mapping) else {opponent: 1}).items():
            word = word_of(source)
            if word == SELF:
                mix[replace(stand_in, policy=self._self)] = weight
            elif word == PAST:
                count = inputs.whole_number(past_selves, "past_selves", 1, 1000)
                self._past = self._past or [_Stand() for _ in range(count)]  # it may be named in two spellings
                mix |= {replace(stand_in, name=PAST, policy=past): weight / count for past in self._past}
            else:
                self.guests[source] = guest(game, source)
                mix[self.guests[source]] = weight
        super().__init__(game, num_envs, opponent=mix, **options)

    def play_as(self, model: Any) -> None:
        """Let this SB3 model play "self" as it learns. The past selves begin as copies of it."""
        agent = agents.load(self.game, model)
        if not isinstance(agent.policy, LivePolicy | LiveRecurrent):
            raise InputError(f"play_as takes a stable-baselines3 model, not {inputs.shown(model)}")
        if self._past:
            self.past = [self._frozen(agent.policy)] * len(self._past)
        self._self.held = agent.policy
        self._reseat()

    def _frozen(self, policy: LivePolicy | LiveRecurrent) -> Any:
        return policy.freeze(self.game, self._engine.encoding.name)

    def _reseat(self) -> None:
        """Whether a player has memory is settled when it is seated, which was before the stands held anything."""
        opponents = self._engine.opponents
        for place, agent in enumerate(opponents.agents):
            if isinstance(agent.policy, _Stand):
                opponents.players[place] = Player(replace(agent), opponents.batch)

    @property
    def past(self) -> list[Any]:
        """The frozen selves, oldest first."""
        return [stand.held for stand in self._past]

    @past.setter
    def past(self, networks: list[Any]) -> None:
        for stand, network in zip(self._past, networks, strict=True):
            stand.held = network

    def advance(self, actions: np.ndarray) -> Outputs:
        before, self.steps = self.steps, self.steps + self.num_envs
        if self._past and before // self.freeze_every != self.steps // self.freeze_every:
            self.past = [*self.past[1:], self._frozen(self._self.held)]
        return super().advance(actions)
