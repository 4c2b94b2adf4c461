"""The base of both engines: the options that every adapter takes, and rendering."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

from gymnasium.error import ResetNeeded

from duel_core.compiled.episodes import Terms
from duel_core.compiled.functions import bound
from duel_core.compiled.jit import pinned
from duel_core.engine.game_batch import GameBatch, OwnsArrays, Positions
from duel_core.game import Game
from duel_core.io.inputs import one_of, whole_number
from duel_core.view import View

RENDER_MODES = ("ansi", "rgb_array", "human")
RENDER_FPS = 2


def check_reset(ready: bool) -> None:
    """Raise Gymnasium's `ResetNeeded` unless the env is ready to be stepped or read."""
    if not ready:
        raise ResetNeeded("call reset() first: the env has had none, or none since an error broke off a step")


class Engine(OwnsArrays, ABC):
    """A batch of games under the options that every adapter takes. Any other keyword is a rule option."""

    def __init__(
        self,
        game_class: type[Game],
        size: int,
        *,
        record: bool,
        starts: Positions | None,
        autoreset: int,
        extra: tuple[str, ...],
        options: Mapping[str, Any],
    ) -> None:
        """`extra` lists the adapter's own options, for the error that an unknown one gets."""
        options = dict(options)
        render_mode = options.pop("render_mode", None)
        illegal = options.pop("illegal", "replace")
        reward = options.pop("reward", "outcome")
        self.encoding_option = options.pop("encoding", None)
        self.game = game_class.create(options, also=("render_mode", "illegal", "reward", "encoding", *extra))
        self.render_modes = list(RENDER_MODES) if self.game.has_pictures else ["ansi"]
        # Any mode is accepted, as SB3's `make_vec_env` asks every env for pictures that it may never draw.
        self.render_mode = None if render_mode is None else one_of(render_mode, RENDER_MODES, "render_mode")
        illegal = one_of(illegal, ("replace", "forfeit", "raise"), "value of illegal")
        self.raises = illegal == "raise"
        by_margin = one_of(reward, self.game.rewards, f"{self.game.name} reward") == "margin"
        self.terms = Terms(by_margin, illegal == "forfeit", autoreset, float(self.game.largest_payoff))
        self.batch = GameBatch(self.game, size, record=record, starts=starts)
        self.ready = False  # whether there has been a reset
        self._window: Any = None

    def _kernel_of(self, loop: Callable[..., int]) -> Callable[..., int]:
        """A loop compiled for this game. It checks its types only once, so give it no array that a user can alter."""
        return pinned(bound(loop, self.game.functions))

    @abstractmethod
    def _bind(self) -> None:
        """Gather the kernel as `_kernel` and its fixed arguments as `_fixed`, so that steps spend no time on them."""

    def view(self, row: int, seat: int | None) -> View:
        """A seat's view of one game, or with no seat a spectator's."""
        check_reset(self.ready)
        return self.batch.view(whole_number(row, "a game's index", 0, self.batch.size - 1), seat)

    def render(self, row: int = 0) -> Any:
        """The spectator's view of a game, in the render mode."""
        if self.render_mode is None:
            return None
        view = self.view(row, None)
        if self.render_mode == "ansi":
            return self.game.text(view)
        if self.render_mode == "rgb_array":
            return self.game.picture(view)
        if self._window is None:
            from duel_core.display.window import Window

            self._window = Window(self.game.name, RENDER_FPS)
        self._window.show(self.game.picture(view))
        return None

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_window": None, "_kernel": None, "_fixed": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._bind()
