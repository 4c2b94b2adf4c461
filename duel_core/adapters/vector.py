"""The native Gymnasium vector env: one seat of many games, stepped by one compiled loop."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from duel_core.compiled import rng
from duel_core.compiled.episodes import NEVER, NEXT_STEP, SAME_STEP
from duel_core.compiled.versus import Outputs
from duel_core.engine.base import RENDER_FPS, RENDER_MODES, check_reset
from duel_core.engine.game_batch import OwnsArrays, Positions
from duel_core.engine.one_seat import OneSeat
from duel_core.engine.spaces import observation_space
from duel_core.game import Game
from duel_core.io import inputs
from duel_core.io.inputs import InputError
from duel_core.view import View

_AUTORESET = {
    AutoresetMode.NEXT_STEP: NEXT_STEP,
    AutoresetMode.SAME_STEP: SAME_STEP,
    AutoresetMode.DISABLED: NEVER,
}


def _autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    """Gymnasium's mode, from itself, its name (`next_step`) or its value (`NextStep`)."""
    if isinstance(mode, AutoresetMode):
        return mode
    names = {known.name.lower(): known for known in AutoresetMode}
    aliases = {known.value: known.name for known in AutoresetMode}
    name = aliases.get(str(mode), str(mode).replace("-", "_"))
    return names[inputs.one_of(name, names, "autoreset_mode")]


class CompiledVectorEnv(OwnsArrays, VectorEnv):
    """`register_envs` makes a subclass for each game, whose `kind` is the game's class."""

    kind: ClassVar[type[Game]]
    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """Make `VectorEnv` a direct base of each subclass, as libraries such as skrl look only at those."""
        super().__init_subclass__(**kwargs)
        if VectorEnv not in cls.__bases__:
            cls.__bases__ += (VectorEnv,)

    def __init__(
        self,
        num_envs: int = 1,
        *,
        opponent: Any = None,
        seat: int | str = "random",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        copy: bool = True,
        threads: int = 1,
        starts: Positions | None = None,
        **options: Any,
    ) -> None:
        mode = _autoreset_mode(autoreset_mode)
        self._engine = engine = OneSeat(
            self.kind,
            num_envs,
            opponent=opponent,
            seat=seat,
            options=options,
            extra=("autoreset_mode", "copy", "threads", "starts"),
            autoreset=_AUTORESET[mode],
            threads=threads,
            starts=starts,
        )
        self.game = engine.game
        self.layout = dict(engine.encoding.layout)
        self.num_envs = engine.batch.size
        self.metadata = {**self.metadata, "render_modes": engine.render_modes, "autoreset_mode": mode}
        self.autoreset_mode = mode
        self.render_mode = engine.render_mode
        self.single_observation_space = observation_space(engine.game, engine.encoding)
        self.single_action_space = spaces.Discrete(engine.encoding.actions)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._everyone = np.ones(self.num_envs, np.bool_)
        self._observation_space: spaces.Space | None = None
        self._copy = inputs.flag(copy, "copy")
        self._reused: tuple[Outputs, Outputs] | None = None

    @property
    def observation_space(self) -> spaces.Space:
        """The space of the whole batch. It is built on first use, as its bounds take more memory than the games do."""
        if self._observation_space is None:
            self._observation_space = batch_space(self.single_observation_space, self.num_envs)
        return self._observation_space

    @observation_space.setter
    def observation_space(self, space: spaces.Space) -> None:
        self._observation_space = space

    def reset(
        self, *, seed: rng.Seed = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        rows = None
        if isinstance(options, Mapping) and "reset_mask" in options:
            check_reset(self._engine.ready)
            options = dict(options)
            chosen = inputs.as_array(options.pop("reset_mask"))
            if chosen.shape != (self.num_envs,) or chosen.dtype != np.bool_:
                raise InputError(f"reset_mask must be a boolean array of shape ({self.num_envs},)")
            rows = np.flatnonzero(chosen)
        written, out = self._outputs()
        self._engine.reset(seed, options, written, rows)
        if isinstance(seed, int):
            super().reset(seed=seed)
        return out.observations, self._info(out)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        engine = self._engine
        written, out = self._outputs()
        engine.step(inputs.actions(actions, self.num_envs, engine.encoding.actions), written)
        info = self._info(out)
        if engine.terms.autoreset == SAME_STEP and out.ended.any():
            final = _infos(out.ended, out.final_masks, out.illegal & out.ended, out.final_seats, out.final_opponents)
            info["final_obs"] = out.final_observations
            info["_final_obs"] = out.ended.copy()
            info["final_info"] = final
            info["_final_info"] = out.ended.copy()
            info["illegal"] = out.illegal & ~out.ended
        return out.observations, out.rewards, out.ended, np.zeros(self.num_envs, np.bool_), info

    def _outputs(self) -> tuple[Outputs, Outputs]:
        """The arrays to write, and the same to return. The caller gets views of reused ones, which it may reshape."""
        if self._copy:
            fresh = self._engine.outputs()
            return fresh, fresh
        if self._reused is None:
            own = self._engine.outputs()
            self._reused = own, Outputs._make(array.view() for array in own)
        return self._reused

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_reused": None}

    def _info(self, out: Outputs) -> dict[str, Any]:
        """The info of a reset or a step. In the render mode `human`, the window is drawn too."""
        if self.render_mode == "human":
            self._engine.render()
        return _infos(self._everyone, out.masks, out.illegal, out.seats, out.opponents)

    def action_masks(self) -> np.ndarray:
        return self._engine.action_masks()

    def view(self, index: int) -> View:
        """All that the learner may know of one game."""
        return self._engine.learner_view(index)

    def render(self) -> Any:
        """A frame for each game. A window shows the first game alone."""
        if self.render_mode in (None, "human"):
            return self._engine.render()
        return tuple(self._engine.render(row) for row in range(self.num_envs))

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "_engine"):  # Gymnasium 1.2 also closes an env whose constructor raised
            self._engine.close()


def _infos(present: np.ndarray, masks: Any, illegal: Any, seats: Any, opponents: Any) -> dict[str, Any]:
    """Infos in Gymnasium's vector form: beside each key, `_key` says which games have it."""
    return {
        "action_mask": masks,
        "illegal": illegal,
        "seat": seats,
        "opponent": opponents,
        "_action_mask": present.copy(),
        "_illegal": present.copy(),
        "_seat": present.copy(),
        "_opponent": present.copy(),
    }
