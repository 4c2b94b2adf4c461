"""The everyday calls on a game's guide and solver, offered on the game itself.

The package calls these, not the guide's, so a small game may simply override `text` and have no guide.
"""

from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np

from duel_core.io.inputs import InputError, one_of, whole_number
from duel_core.view import View, as_view

if TYPE_CHECKING:
    from duel_core.display.guide import Guide, Lesson
    from duel_core.game import Game
    from duel_core.grader import Grader
    from duel_core.solution import Solution, Solver


class Shortcuts:
    name: ClassVar[str]
    rewards: ClassVar[tuple[str, ...]]

    if TYPE_CHECKING:

        def guide(self) -> Guide: ...
        def solver(self) -> Solver: ...

    def as_view(self, view: Any) -> View:
        """A view, from a view or its dict."""
        return as_view(cast("Game", self), view)

    def text(self, view: Any) -> str:
        """A position as text.

        Args:
            view: A view, or its dict.
        """
        return self.guide().text(self.as_view(view))

    def prompt(self, view: Any, seat: int | str) -> str:
        """What to ask a language model: the rules in force, the position, the legal moves, and how to answer.

        Args:
            view: A view, or its dict.
            seat: The model's: 0 or 1, or `"player_0"` or `"player_1"`.
        """
        seat = whole_number(seat.removeprefix("player_") if isinstance(seat, str) else seat, "seat", 0, 1)
        guide = self.guide()
        return f"{guide.briefing(seat)}\n\n{guide.question(view, seat)}"

    def picture(self, view: Any) -> np.ndarray:
        """A position as a `uint8` array of the shape (height, width, 3).

        Args:
            view: A view, or its dict.
        """
        return self.guide().picture(self.as_view(view))

    def frames(self, view: Any, before: Any = None, move: int | None = None) -> list[np.ndarray]:
        """Pictures that show a move step by step. The last is that of `view`.

        Args:
            view: The position after the move.
            before: The position before it.
            move: Its number.
        """
        return self.guide().frames(self.as_view(view), None if before is None else self.as_view(before), move)

    def action_name(self, action: int, encoding: str | None = None) -> str:
        """An action in words.

        Args:
            action: Its number.
            encoding: The one to which it belongs. By default, the game's first.
        """
        return self.guide().action_name(action, encoding)

    def parse_move(self, text: str) -> int:
        """A move's number in the default encoding.

        Args:
            text: The move as people type it, or as `action_name` writes it.
        """
        return self.guide().parse_move(text)

    def lessons(self) -> tuple["Lesson", ...]:
        """The lessons of `duel learn`, as data."""
        return self.guide().lessons

    def why_unsolvable(self) -> str | None:
        return self.solver().why_unsolvable()

    def solve(self, reward: str = "outcome") -> "Solution":
        """The game under perfect play. Raises `InputError`, naming the limit, if it is too large."""
        return _solved(self, one_of(reward, self.rewards, f"{self.name} reward"))

    def why_ungradable(self) -> str | None:
        """The limit that rules out exact grading, or None. Every game that can be solved can be graded."""
        return self.why_unsolvable() and self.solver().why_ungradable()

    def grader(self) -> "Grader":
        """Its solution if it has one, or else whatever grades exactly without."""
        if reason := self.why_ungradable():
            raise InputError(f"this game cannot be graded exactly: {reason}")
        return self.solver().grader() if self.why_unsolvable() else self.solve()


@lru_cache(maxsize=4)
def _solved(game: Shortcuts, reward: str) -> "Solution":
    if reason := game.why_unsolvable():
        raise InputError(f"this game cannot be solved: {reason}")
    return game.solver().solve(reward)
