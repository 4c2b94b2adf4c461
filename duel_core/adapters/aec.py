"""The PettingZoo AEC env. It makes the checks of PettingZoo's wrappers itself, at a fraction of their cost."""

from typing import Any

from pettingzoo import AECEnv

from duel_core.adapters.pettingzoo_shared import PettingZooEnv
from duel_core.compiled.episodes import NOTHING
from duel_core.engine.base import check_reset
from duel_core.engine.spaces import AGENTS, seat_of
from duel_core.io import inputs
from duel_core.io.inputs import InputError

_NEXT_AGENT = {0b01: AGENTS[0], 0b10: AGENTS[1], 0b11: AGENTS[0]}  # by the board's `movers`


class TurnEnv(PettingZooEnv, AECEnv):
    """Both seats of one game, in turn. Where both are to move, player_0 goes first, unseen by player_1."""

    agent_selection: str

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        movers = self._engine.reset(seed, options, self._out)
        self.agents = list(AGENTS)
        self.rewards = dict.fromkeys(AGENTS, 0.0)
        self._cumulative_rewards = dict.fromkeys(AGENTS, 0.0)
        self.terminations = dict.fromkeys(AGENTS, False)
        self.truncations = dict.fromkeys(AGENTS, False)
        self.infos = {agent: {"illegal": False} for agent in AGENTS}
        self.agent_selection = _NEXT_AGENT[movers]
        self._skip_agent_selection = None
        if self.render_mode == "human":
            self.render()

    def step(self, action: Any) -> None:
        engine, out = self._engine, self._out
        if not self.agents:
            check_reset(False)
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:  # only a wrapper truncates
            self._retire(agent, action)
            return
        seat = AGENTS.index(agent)
        rival = AGENTS[1 - seat]
        engine.actions[0, seat] = inputs.action(action, engine.encodings[seat].actions)
        engine.actions[0, 1 - seat] = NOTHING
        movers = engine.step(out)

        reward = out.rewards.item(seat)
        self.rewards = {AGENTS[0]: out.rewards.item(0), AGENTS[1]: out.rewards.item(1)}
        self._cumulative_rewards[agent] = reward
        self._cumulative_rewards[rival] -= reward
        self.infos = {**self.infos, agent: {"illegal": out.illegal.item(seat)}}
        if movers:
            self.agent_selection = _NEXT_AGENT[movers]
        else:
            self.terminations = dict.fromkeys(AGENTS, True)
            self.agent_selection = rival
        if self.render_mode == "human":
            self.render()

    def _retire(self, agent: str, action: Any) -> None:
        """Take PettingZoo's last `step(None)` for a finished agent, and remove it.

        If a wrapper has truncated it alone, its rival is truncated too. The dicts are new: the caller may keep the old.
        """
        if action is not None:
            raise InputError(f"{agent} is finished, so its only valid action is None")
        self.agents = left = [other for other in self.agents if other != agent]
        self.rewards = dict.fromkeys(left, 0.0)
        self.terminations = dict.fromkeys(left, any(self.terminations.values()))
        self.truncations = dict.fromkeys(left, any(self.truncations.values()))
        self._cumulative_rewards = {other: self._cumulative_rewards[other] for other in left}
        self.infos = {other: self.infos[other] for other in left}
        if left:
            self.agent_selection = left[0]

    def observe(self, agent: str) -> Any:
        check_reset(self._engine.ready)
        return self._observe(seat_of(agent))

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self.agents:
            check_reset(False)
        agent = self.agent_selection
        observation = self._observe(AGENTS.index(agent)) if observe else None
        reward = self._cumulative_rewards[agent]
        info = self.infos[agent].copy()
        return observation, reward, self.terminations[agent], self.truncations[agent], info

    def agent_iter(self, max_iter: int = 2**63) -> Any:
        check_reset(self._engine.ready)
        return super().agent_iter(max_iter)
