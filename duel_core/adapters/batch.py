"""The two-seat batch: many games, with both seats driven by the caller, for self-play."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from duel_core.compiled import rng
from duel_core.compiled.episodes import NEVER, SAME_STEP
from duel_core.compiled.loops import BothOutputs
from duel_core.engine.base import check_reset
from duel_core.engine.game_batch import Positions
from duel_core.engine.spaces import observation_space, seat_of
from duel_core.engine.two_seats import TwoSeats
from duel_core.game import Game
from duel_core.io import inputs
from duel_core.io.inputs import InputError
from duel_core.view import View


class BatchStep(NamedTuple):
    """What a batch env returns. Every field but `terminated` is indexed by seat first, then by game.

    Attributes:
        observations: An array for each seat.
        masks: The legal actions. A seat that waits is allowed action 0.
        to_move: Whose actions the next step will play.
        rewards: What the step paid.
        terminated: The games that the step ended.
        illegal: Whose action was illegal.
    """

    observations: tuple[np.ndarray, ...]
    masks: tuple[np.ndarray, ...]
    to_move: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    illegal: np.ndarray


class BatchEnv:
    """Many games, with both seats driven by the caller. `batch_env` makes one."""

    def __init__(
        self,
        game_class: type[Game],
        num_envs: int,
        *,
        autoreset: bool = True,
        starts: Positions | None = None,
        **options: Any,
    ) -> None:
        mode = SAME_STEP if inputs.flag(autoreset, "autoreset") else NEVER
        self._engine = engine = TwoSeats(
            game_class, num_envs, options=options, extra=("autoreset", "starts"), autoreset=mode, starts=starts
        )
        self.game = engine.game
        self.num_envs = engine.batch.size
        self.layouts = tuple(dict(encoding.layout) for encoding in engine.encodings)
        self.observation_spaces = tuple(observation_space(engine.game, encoding) for encoding in engine.encodings)
        self.action_spaces = tuple(spaces.Discrete(encoding.actions) for encoding in engine.encodings)

    def reset(self, *, seed: rng.Seed = None, options: dict[str, Any] | None = None) -> BatchStep:
        """Deal every game anew.

        Args:
            seed: One seed for the batch, or a list with one for each game.
            options: `{"view": view}` starts each game from that position, and draws afresh what it does not show.
        """
        out = self._engine.outputs()
        self._engine.reset(seed, options, out)
        return self._shown(out)

    def step(self, actions: Any) -> BatchStep:
        """Play a move for each seat that is to move, in every game.

        Args:
            actions: Indexed by seat, then by game. A waiting seat's action is ignored, but must be in its action space.
        """
        engine = self._engine
        check_reset(engine.ready)
        if not (isinstance(actions, list | tuple) or getattr(actions, "ndim", 0) == 2) or len(actions) != 2:
            raise InputError(f"actions must have the shape (2, {self.num_envs}): a row for each seat")
        rows = [inputs.actions(actions[seat], self.num_envs, engine.encodings[seat].actions) for seat in range(2)]
        engine.actions[:, 0], engine.actions[:, 1] = rows
        out = engine.outputs()
        engine.step(out)
        return self._shown(out)

    def _shown(self, out: BothOutputs) -> BatchStep:
        """The engine's outputs as the caller gets them. In the render mode `human`, the window is drawn too."""
        if self._engine.render_mode == "human":
            self.render()
        movers = self._engine.batch.states["board"]["movers"]
        to_move = np.stack([movers & 1 != 0, movers & 2 != 0])
        masks = tuple(mask.view(np.bool_) for mask in out.masks)
        return BatchStep(out.observations, masks, to_move, out.rewards.T, out.ended, out.illegal.T)

    def view(self, index: int, agent: str | int | None = None) -> View:
        """All that a seat may know of one game.

        Args:
            index: The game's row in the batch.
            agent: 0 or 1, or `"player_0"` or `"player_1"`. With None, it is a spectator's view.
        """
        return self._engine.view(index, None if agent is None else seat_of(agent))

    def render(self, index: int = 0) -> Any:
        return self._engine.render(index)

    def close(self) -> None:
        self._engine.close()
