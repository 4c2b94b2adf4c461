"""The Gymnasium env: one seat of one game, against an opponent."""

from typing import Any, ClassVar

import gymnasium
import numpy as np

from duel_core import inputs
from duel_core.base import RENDER_FPS, RENDER_MODES, check_reset, observation_space, seat_of
from duel_core.copies import OwnsArrays
from duel_core.game import Game, View
from duel_core.one_seat import OneSeat
from duel_core.replay import Replay


class SingleEnv(OwnsArrays, gymnasium.Env[np.ndarray, Any]):
    kind: ClassVar[type[Game]]
    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(self, *, opponent: Any = None, seat: int | str = "random", **options: Any) -> None:
        self._core = core = OneSeat(self.kind, 1, opponent=opponent, seat=seat, options=options, record=True)
        self.game = core.game
        self.layout = dict(core.encoding.layout)
        self.render_mode = core.render_mode
        self.observation_space = observation_space(core.game, core.encoding)
        self.action_space = gymnasium.spaces.Discrete(core.encoding.actions)
        self._out = core.outputs()
        self._action = np.zeros(1, np.int64)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        if seed is not None:
            seed = inputs.whole_number(seed, "seed", 0)
        self._core.reset(seed, options, self._out)
        super().reset(seed=seed)
        return self._shown()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        out = self._out
        self._action[0] = inputs.action(action, self._core.encoding.actions)
        self._core.step(self._action, out)
        observation, info = self._shown()
        return observation, out.rewards.item(), out.ended.item(), False, info

    def _shown(self) -> tuple[np.ndarray, dict[str, Any]]:
        out = self._out
        if self.render_mode == "human":
            self.render()
        info = {"action_mask": out.masks[0].copy(), "illegal": out.illegal.item(), "seat": out.seats.item()}
        return out.observations[0].copy(), info

    def action_masks(self) -> np.ndarray:
        check_reset(self._core.ready)
        return self._out.masks[0].astype(np.bool_)

    @property
    def seat(self) -> int:
        """The learner's seat in the current game."""
        check_reset(self._core.ready)
        return self._out.seats.item()

    def view(self, agent: str | int | None = None) -> View:
        """All that a seat may know: by default the learner's."""
        return self._core.view(0, self.seat if agent is None else seat_of(agent))

    def replay(self) -> Replay:
        """The game that has just finished."""
        opponent = self._core.opponents[self._core.table.slots[0]["opponent"]].name
        return self._core.table.replay(0, (opponent, "learner") if self.seat else ("learner", opponent))

    def render(self) -> Any:
        return self._core.render()

    def close(self) -> None:
        self._core.close()
