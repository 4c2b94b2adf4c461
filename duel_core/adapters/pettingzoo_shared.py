"""What PettingZoo's AEC and Parallel envs share."""

from typing import Any

import numpy as np
from gymnasium import spaces

from duel_core.engine.base import RENDER_FPS, check_reset
from duel_core.engine.game_batch import OwnsArrays
from duel_core.engine.replay import Replay
from duel_core.engine.spaces import AGENTS, observation_space, seat_of, stamped
from duel_core.engine.two_seats import TwoSeats
from duel_core.game import Game
from duel_core.view import Encoding, View, observe


def _zoo_space(game: Game, encoding: Encoding) -> spaces.Space:
    """An agent's observation space: in a game with illegal actions, a dict that holds the mask too."""
    flat = observation_space(game, encoding)
    if not game.masked:
        return flat
    mask = spaces.Box(0, 1, (encoding.actions,), np.int8)
    return stamped(spaces.Dict({"observation": flat, "action_mask": mask}), game, encoding)


class PettingZooEnv(OwnsArrays):
    """The spaces, views and rendering of one game whose seats are both the caller's."""

    def __init__(self, game_class: type[Game], **options: Any) -> None:
        self._engine = engine = TwoSeats(game_class, 1, options=options, record=True)
        self._out = engine.outputs()
        self.game = game = engine.game
        self.render_mode = engine.render_mode
        self.metadata = {
            "name": f"{game.name}_v{game.version}",
            "render_modes": engine.render_modes,
            "render_fps": RENDER_FPS,
            "is_parallelizable": bool(game.opening()[0]["board"]["movers"] == 0b11),  # both seats move at once
        }
        self.possible_agents = list(AGENTS)
        self.agents: list[str] = []
        encodings = dict(zip(AGENTS, engine.encodings, strict=True))
        self.layouts = {agent: dict(encoding.layout) for agent, encoding in encodings.items()}
        self.observation_spaces = {agent: _zoo_space(game, encoding) for agent, encoding in encodings.items()}
        self.action_spaces = {agent: spaces.Discrete(encoding.actions) for agent, encoding in encodings.items()}
        if game.public_state:
            self.state_space = observation_space(game, game.encoding())

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[AGENTS[seat_of(agent)]]

    def action_space(self, agent: str) -> spaces.Discrete:
        return self.action_spaces[AGENTS[seat_of(agent)]]

    def _observe(self, seat: int) -> Any:
        """A copy of a seat's current observation, in the form of its space."""
        observation = self._out.observations[seat][0].copy()
        if self.game.masked:
            return {"observation": observation, "action_mask": self._out.masks[seat][0].copy()}
        return observation

    def view(self, agent: str | int | None = None) -> View:
        """All that an agent may know; with no agent, all that a spectator may."""
        return self._engine.view(0, None if agent is None else seat_of(agent))

    def state(self) -> np.ndarray:
        """The spectator's view, laid out as player_0's observation in the default encoding."""
        if not self.game.public_state:  # PettingZoo's own way to say so
            raise NotImplementedError(f"{self.game!r} has no tensor for a spectator: use both seats' observations")
        check_reset(self._engine.ready)
        public = np.zeros(1, self.game.state_dtype)
        public["board"] = self._engine.batch.states["board"]
        return observe(self.game, public, np.zeros(1, np.int64), self.game.encoding())[0][0]

    def replay(self) -> Replay:
        """The game that has just finished."""
        return Replay.of(self._engine.batch, 0)

    def render(self) -> Any:
        return self._engine.render()

    def close(self) -> None:
        self._engine.close()
