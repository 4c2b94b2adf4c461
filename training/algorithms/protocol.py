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
    # Settings that differ from those, by the game's name. A subclass's are laid over its base's.
    defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "sorts": {"encoding": "letters", "greedy": True, "steps": 12_000_000, "grade_every": 4_000_000},
        "sorts-small": {"encoding": "letters", "greedy": True, "steps": 9_000_000, "grade_every": 1_000_000},
        "mainspring": {"steps": 4_000_000, "grade_every": 500_000},
        "mainspring-crowded": {"steps": 18_000_000, "grade_every": 2_000_000},
        "mainspring-drawn": {"steps": 36_000_000, "grade_every": 9_000_000},
        "openspiel": {"steps": 20_000_000, "grade_every": 2_000_000},  # these entries were tuned on Leduc
        "openspiel:kuhn_poker": {"steps": 12_000_000},
    }
    # What `duel compare --tune` may vary: a range as a tuple, or choices as a list. A subclass adds to its base's.
    search: ClassVar[Mapping[str, Any]] = {}

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        refuse_near_misses(cls)

    def __init__(self, game: Game, settings: Any, seed: int) -> None:
        """Draw on `seed` for all chance. It follows from `settings.seed`, and is new when a run is resumed."""
        self.game, self.settings = game, settings

    @abstractmethod
    def learn(self, progress: float) -> Mapping[str, float]:
        """Play and learn for a moment. `progress` goes from 0 to 1 over the run.

        Returns the number of `moves` made by both seats and, if only some were the learner's, that number as `steps`.
        Any other figure is logged.
        """

    @abstractmethod
    def agent(self) -> Any:
        """The agent as it is now: a policy, a `Network`, an `Agent`, or a dict from those to their weights."""

    @abstractmethod
    def state(self) -> Mapping[str, Any]:
        """All that `restore` needs: arrays, tensors and plain data, in any dicts and lists."""

    @abstractmethod
    def restore(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state`."""

    @classmethod
    def memory_needed(cls, game: Game, settings: Any) -> int:
        """Optional: an estimate in bytes, by which a run that cannot fit is refused at once."""
        return 0
