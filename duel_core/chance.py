"""A game as a tree, in which chance decides each secret at the moment when it comes to light.

This is optional, and apart from `Game`. OpenSpiel's adapter needs it, and it brings a small game exact grading.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING, Any, ClassVar

from duel_core.compiled.jit import Record

if TYPE_CHECKING:
    from duel_core.game import Game


class Chance(ABC):
    """What chance can decide in a game. To give a game one, define a subclass whose `kind` is the game's class.

    Args:
        game: The game, under the rule options in force.
    """

    kind: ClassVar["type[Game]"]
    simultaneous: ClassVar[bool] = False  # both seats always move at once, with any action, and then see both moves
    recalled: ClassVar[str | None] = None  # the encoding of what a seat remembers, unless that is the one it observes
    occasional: ClassVar[tuple[str, ...]] = ()  # the options that only some of the game's forms have

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            setattr(cls.kind, "_chance", cls)  # noqa: B010 - no part of what a `Game` declares

    @staticmethod
    def of(game: "Game | type[Game]") -> "type[Chance] | None":
        """The `Chance` last defined for a game's own class, or None. A parent's may not fit its rules."""
        return vars(game if isinstance(game, type) else type(game)).get("_chance")

    def __init__(self, game: Any) -> None:
        self.game = game

    def parameters(self) -> dict[str, Any]:
        """The rule options for OpenSpiel, which wants each always of one type. Occasional ones are text."""
        return self.game.options

    @abstractmethod
    def names(self) -> Sequence[str]:
        """A name for each outcome that chance can have, in the order of their numbers."""

    @abstractmethod
    def odds(self, board: Record, move: int | None) -> list[tuple[int, float]]:
        """The outcomes among which chance must now choose, in order, with their probabilities. There may be none.

        It is asked before the seats choose, with no move; and in a game played in turns, before each move is made.
        """

    @abstractmethod
    def settle(self, state: Record, move: int | None, outcome: int) -> None:
        """Write an outcome that `odds` gave into the state's secrets."""

    def guesses(self, board: Record, later: Record, encoding: str) -> list[tuple[int, ...]]:
        """The movers' actions that may lead towards the board that a seat next observed, likeliest first.

        Only an OpenSpiel policy that plays in our envs needs them, to follow the game.
        """
        actions = range(self.game.encoding(encoding).actions)
        return list(product(actions, repeat=1 + self.simultaneous))
