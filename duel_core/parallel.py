"""The PettingZoo Parallel env. Where seats take turns, the waiting seat's action is ignored."""

from collections.abc import Mapping
from typing import Any

from pettingzoo import ParallelEnv

from duel_core import inputs
from duel_core.base import AGENTS, check_reset
from duel_core.kernels import NOTHING
from duel_core.zoo import ZooEnv

ByAgent = dict[str, Any]


class SimultaneousEnv(ZooEnv, ParallelEnv):
    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        self._movers = self._core.reset(seed, options, self._out)
        self.agents = list(AGENTS)
        return self._shown()

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        core, out = self._core, self._out
        if not self.agents:
            check_reset(core.ready)
            return {}, {}, {}, {}, {}
        if not isinstance(actions, dict | Mapping):
            raise ValueError(f"actions must be a dict by agent, not {inputs.shown(actions)}")
        for agent in actions:
            if agent not in AGENTS:
                raise ValueError(f"unknown agent {inputs.shown(agent)}; choose from: {', '.join(AGENTS)}")
        for seat, agent in enumerate(AGENTS):
            action = actions.get(agent)
            if action is None and self._movers >> seat & 1:
                raise ValueError(f"{agent} is to move, but has no action")
            core.actions[0, seat] = NOTHING if action is None else inputs.action(action, core.encodings[seat].actions)
        self._movers = core.step(out)

        if not self._movers:
            self.agents = []
        observations, infos = self._shown()
        rewards = {AGENTS[0]: out.rewards.item(0), AGENTS[1]: out.rewards.item(1)}
        return observations, rewards, dict.fromkeys(AGENTS, not self._movers), dict.fromkeys(AGENTS, False), infos

    def _shown(self) -> tuple[ByAgent, ByAgent]:
        if self.render_mode == "human":
            self.render()
        (first, second), illegal, movers = AGENTS, self._out.illegal, self._movers
        return {first: self._observe(0), second: self._observe(1)}, {
            first: {"illegal": illegal.item(0), "to_move": movers & 1 == 1},
            second: {"illegal": illegal.item(1), "to_move": movers >= 2},
        }
