"""The self-play VecEnv. The learner holds one seat of each game, and the other is played inside the step.

So every reward goes to the player who earned it, and both seats are learned equally.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

import agents
from agents.loading.sb3.live_model import LivePolicy, LiveRecurrent
from duel_core import Agent, Game, InputError
from duel_core.engine.player import Player
from duel_core.io import inputs
from duel_core.registry import lookup
from training.opponents import PAST, SELF, guest, word_of
from training.sb3.vec import DuelVecEnv


class _Slot:
    """A policy that plays as whichever policy it currently holds, with that policy's memory if it has any."""

    def __init__(self) -> None:
        self.held: Any = None

    def __call__(self, observations: np.ndarray, masks: np.ndarray, *state: Any) -> Any:
        if self.held is None:
            raise RuntimeError("the self-play env has no model to play as: call env.play_as(model) first")
        return self.held(observations, masks, *state)

    @property
    def initial_state(self) -> Any:
        """The held policy's `initial_state`. If that has none, nor has the slot, as this raises `AttributeError`."""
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
        self._self = _Slot()
        self._past: list[_Slot] = []
        stand_in = Agent(SELF, encoding=options.get("encoding"))
        game_class, options = lookup(game, options)
        game = game_class.create({key: value for key, value in options.items() if key in game_class.option_names()})
        mix: dict[Any, Any] = {}
        for source, weight in (opponent if isinstance(opponent, Mapping) else {opponent: 1}).items():
            word = word_of(source)
            if word == SELF:
                mix[replace(stand_in, policy=self._self)] = weight
            elif word == PAST:
                count = inputs.whole_number(past_selves, "past_selves", 1, 1000)
                self._past = self._past or [_Slot() for _ in range(count)]  # it may be named in two spellings
                mix |= {replace(stand_in, name=PAST, policy=past): weight / count for past in self._past}
            else:
                mix[guest(game, source)] = weight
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
        """Seat the slots again, now that they are filled: whether a player has memory is settled as it is seated."""
        opponents = self._engine.opponents
        for index, agent in enumerate(opponents.agents):
            if isinstance(agent.policy, _Slot):
                opponents.players[index] = Player(replace(agent), opponents.batch)

    @property
    def past(self) -> list[Any]:
        """The frozen selves, oldest first."""
        return [slot.held for slot in self._past]

    @past.setter
    def past(self, networks: list[Any]) -> None:
        for slot, network in zip(self._past, networks, strict=True):
            slot.held = network

    def step_wait(self) -> Any:
        before = self.steps
        self.steps += self.num_envs
        if self._past and before // self.freeze_every != self.steps // self.freeze_every:
            self.past = [*self.past[1:], self._frozen(self._self.held)]
        return super().step_wait()
