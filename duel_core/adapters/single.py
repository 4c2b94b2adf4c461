"""The Gymnasium env: one seat of one game, against an opponent."""

from typing import Any, ClassVar

import gymnasium
import numpy as np

from duel_core.engine.base import RENDER_FPS, RENDER_MODES, check_reset
from duel_core.engine.game_batch import OwnsArrays
from duel_core.engine.one_seat import OneSeat
from duel_core.engine.replay import Replay
from duel_core.engine.spaces import observation_space, seat_of
from duel_core.game import Game
from duel_core.io import inputs
from duel_core.view import View


class SingleEnv(OwnsArrays, gymnasium.Env[np.ndarray, Any]):
    """`register_envs` makes a subclass for each game, whose `kind` is the game's class."""

    kind: ClassVar[type[Game]]
    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """Make `gymnasium.Env` a direct base of each subclass, as libraries such as skrl look only at those."""
        super().__init_subclass__(**kwargs)
        if gymnasium.Env not in cls.__bases__:
            cls.__bases__ += (gymnasium.Env,)

    def __init__(self, *, opponent: Any = None, seat: int | str = "random", **options: Any) -> None:
        self._engine = engine = OneSeat(self.kind, 1, opponent=opponent, seat=seat, options=options, record=True)
        self.game = engine.game
        self.layout = dict(engine.encoding.layout)
        self.render_mode = engine.render_mode
        self.metadata = {**self.metadata, "render_modes": engine.render_modes}
        self.observation_space = observation_space(engine.game, engine.encoding)
        self.action_space = gymnasium.spaces.Discrete(engine.encoding.actions)
        self._out = engine.outputs()
        self._action = np.zeros(1, np.int64)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        if seed is not None:
            seed = inputs.whole_number(seed, "seed", 0)
        self._engine.reset(seed, options, self._out)
        super().reset(seed=seed)
        return self._shown()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        out = self._out
        self._action[0] = inputs.action(action, self._engine.encoding.actions)
        self._engine.step(self._action, out)
        observation, info = self._shown()
        return observation, out.rewards.item(), out.ended.item(), False, info

    def _shown(self) -> tuple[np.ndarray, dict[str, Any]]:
        """Copies of the current observation and info. In the render mode `human`, the window is drawn too."""
        out = self._out
        if self.render_mode == "human":
            self.render()
        info = {
            "action_mask": out.masks[0].copy(),
            "illegal": out.illegal.item(),
            "seat": out.seats.item(),
            "opponent": out.opponents.item(),
        }
        return out.observations[0].copy(), info

    def action_masks(self) -> np.ndarray:
        check_reset(self._engine.ready)
        return self._out.masks[0].astype(np.bool_)

    @property
    def seat(self) -> int:
        """The learner's seat in the current game."""
        check_reset(self._engine.ready)
        return self._out.seats.item()

    def view(self, agent: str | int | None = None) -> View:
        """All that a seat may know: by default the learner's."""
        return self._engine.view(0, self.seat if agent is None else seat_of(agent))

    def replay(self) -> Replay:
        """The game that has just finished."""
        opponent = self._engine.opponents.agents[self._out.opponents.item()].name
        return Replay.of(self._engine.batch, 0, (opponent, "learner") if self.seat else ("learner", opponent))

    def render(self) -> Any:
        return self._engine.render()

    def close(self) -> None:
        self._engine.close()
