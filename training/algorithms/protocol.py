"""What an algorithm must offer. `examples/hedge.py` is a whole one; `self_play.py` leaves only a loss to write."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from duel_core import Game
from training.algorithms.parts.names import refuse_near_misses
from training.recipe import Recipe


class Algorithm(ABC):
    """A way to learn a game, in any framework. The trainer supplies settings, the folder, resuming, grading and the
    report.

    Args:
        game: The game to learn.
        settings: An instance of the class's `Settings`.
        seed: Draw on it for all chance. It follows from `settings.seed`, and is new when a run is resumed.
    """

    Settings: ClassVar[Any] = Recipe  # extend it, as a frozen dataclass, with settings of your own
    # Your own settings for some games, by each game's name. They are laid over those in `training/tuned/`.
    defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    # What `duel compare --tune` may vary: a range as a tuple, or choices as a list. A subclass adds to its base's.
    search: ClassVar[Mapping[str, Any]] = {}

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        refuse_near_misses(cls)

    def __init__(self, game: Game, settings: Recipe, seed: int) -> None:
        self.game = game
        self.settings = settings

    @abstractmethod
    def learn(self, progress: float) -> Mapping[str, float]:
        """Play and learn for a moment. `progress` goes from 0 to 1 over the run.

        Returns the number of `moves` made by both seats and, if only some were the learner's, that number as `steps`.
        Any other figure is logged.
        """

    @abstractmethod
    def agent(self) -> Any:
        """Return the agent as it is now: a policy, a `Network`, an `Agent`, or a dict from those to their weights."""

    @abstractmethod
    def state(self) -> Mapping[str, Any]:
        """Return all that `restore` needs: arrays, tensors and plain data, in any dicts and lists."""

    @abstractmethod
    def restore(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state`."""

    @classmethod
    def memory_needed(cls, game: Game, settings: Recipe) -> int:
        """Optional: return an estimate in bytes, by which a run that cannot fit is refused at once."""
        return 0
