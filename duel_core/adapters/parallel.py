"""The PettingZoo Parallel env. Where seats take turns, the waiting seat's action is ignored."""

from collections.abc import Mapping
from typing import Any

from pettingzoo import ParallelEnv

from duel_core.adapters.pettingzoo_shared import PettingZooEnv
from duel_core.compiled.episodes import NOTHING
from duel_core.engine.base import check_reset
from duel_core.engine.spaces import AGENTS
from duel_core.io import inputs
from duel_core.io.inputs import InputError

ByAgent = dict[str, Any]


class SimultaneousEnv(PettingZooEnv, ParallelEnv):
    """Both seats of one game, with an action from each mover at every step."""

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        self._movers = self._engine.reset(seed, options, self._out)
        self.agents = list(AGENTS)
        return self._shown()

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        engine, out = self._engine, self._out
        if not self.agents:
            check_reset(engine.ready)
            return {}, {}, {}, {}, {}
        if type(actions) is not dict and not isinstance(actions, Mapping):
            raise InputError(f"actions must be a dict by agent, not {inputs.shown(actions)}")
        for agent in actions:
            if agent not in AGENTS:
                raise InputError(f"unknown agent {inputs.shown(agent)}; choose from: {', '.join(AGENTS)}")
        for seat in (0, 1):
            action = actions.get(AGENTS[seat])
            if action is not None:
                engine.actions[0, seat] = inputs.action(action, engine.encodings[seat].actions)
            elif self._movers >> seat & 1:
                raise InputError(f"{AGENTS[seat]} is to move, but has no action")
            else:
                engine.actions[0, seat] = NOTHING
        self._movers = engine.step(out)

        first, second = AGENTS
        over = not self._movers
        if over:
            self.agents = []
        observations, infos = self._shown()
        rewards = {first: out.rewards.item(0), second: out.rewards.item(1)}
        return observations, rewards, {first: over, second: over}, {first: False, second: False}, infos

    def _shown(self) -> tuple[ByAgent, ByAgent]:
        """Both agents' observations and infos. In the render mode `human`, the window is drawn too."""
        if self.render_mode == "human":
            self.render()
        first, second = AGENTS
        illegal = self._out.illegal
        observations = {first: self._observe(0), second: self._observe(1)}
        infos = {
            first: {"illegal": illegal.item(0), "to_move": self._movers & 0b01 != 0},
            second: {"illegal": illegal.item(1), "to_move": self._movers & 0b10 != 0},
        }
        return observations, infos
