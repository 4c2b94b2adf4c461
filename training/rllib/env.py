"""Both seats of a game as an RLlib multi-agent env."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import ray
from gymnasium import spaces
from ray.rllib.env.multi_agent_env import MultiAgentEnv

from duel_core import Game
from duel_core.adapters.parallel import ByAgent, SimultaneousEnv
from duel_core.engine.spaces import AGENTS, observation_space


def seat_spaces(game: Game, encoding: str | None) -> tuple[spaces.Box, spaces.Discrete]:
    """Return a seat's observation and action spaces. In a game with masks, the observation begins with the mask."""
    chosen = game.encoding(encoding)
    flat = observation_space(game, chosen)
    padding = (chosen.actions if game.masked else 0, 0)
    low = np.pad(flat.low, padding)
    high = np.pad(flat.high, padding, constant_values=1)
    return spaces.Box(low, high, dtype=np.float32), spaces.Discrete(chosen.actions)


def _restarted() -> bool:
    """Return whether this process replaces an env runner that died."""
    if not ray.is_initialized():
        return False
    context = ray.get_runtime_context()
    with warnings.catch_warnings(action="ignore"):  # Ray's property uses a deprecated one of its own
        return context.get_actor_id() is not None and context.was_current_actor_reconstructed


class DuelEnv(MultiAgentEnv):
    """Only the seats that are to move get an observation, so no waiting move is trained on. Both get every reward.

    The config holds a `game`, and may hold an `encoding` and a `reward`.
    """

    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        options = dict(config)
        game = options.pop("game")
        self.env = SimultaneousEnv(type(game), **game.options, **options, illegal="raise")
        self.runner = getattr(config, "worker_index", 0)
        self.agents = list(AGENTS)
        self.possible_agents = list(AGENTS)
        observations, actions = seat_spaces(game, options.get("encoding"))
        self.observation_spaces = dict.fromkeys(AGENTS, observations)
        self.action_spaces = dict.fromkeys(AGENTS, actions)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        # RLlib seeds env i of runner r with seed + r + i, so runners would share their deals; and it gives a
        # replacement the seed of the runner that died, whose deals would be played again.
        if seed is not None:
            entropy = None if _restarted() else [seed, self.runner]
            seed = int(np.random.SeedSequence(entropy).generate_state(1, np.uint64)[0])
        return self._shown(*self.env.reset(seed, options)), {}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        observations, rewards, ended, _, infos = self.env.step(actions)
        return self._shown(observations, infos), rewards, {**ended, "__all__": not self.env.agents}, {}, {}

    def _shown(self, observations: ByAgent, infos: ByAgent) -> ByAgent:
        """Return the flat observations of the seats that are to move, or of both once the game is over."""
        shown = {agent: observations[agent] for agent in AGENTS if infos[agent]["to_move"] or not self.env.agents}
        if not self.env.game.masked:
            return shown
        return {agent: np.concatenate([seen["action_mask"], seen["observation"]]) for agent, seen in shown.items()}
