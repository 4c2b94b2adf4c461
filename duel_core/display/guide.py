"""What a game tells people: its text and pictures, its lessons, and the words for playing it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from duel_core.display import notebook
from duel_core.io.inputs import whole_number
from duel_core.view import View, observe, view_of

if TYPE_CHECKING:
    from duel_core.game import Game

HOW_TO_ANSWER = "You may reason first. End your reply with exactly one of these moves, in its square brackets."


@dataclass(frozen=True)
class Lesson:
    """A position under the game's default rules, with the learner in seat 0. `view` can start an env."""

    title: str
    text: str  # paragraphs, with a blank line between
    moral: str  # said afterwards
    view: View | None = None  # None for a whole game from the opening
    accepted: tuple[str, ...] = ()  # moves as `action_name` writes them; the text names the first
    reminder: str = ""  # follows the reason why another move is turned away
    secrets: Any = None  # the value of `reset`'s option `game.secret_option` under which the moral holds
    reply: str | None = None  # the rival's move, where both move at once
    rival: str | None = None  # the rung that plays a whole game


class Guide:
    """A game's words and pictures, all made from views. These defaults suit any game.

    Args:
        game: The game, under the rule options in force.
    """

    seats = ("First player", "Second player")
    lessons: tuple[Lesson, ...] = ()
    typing = "Type the number of a move."  # how a person enters one

    def __init__(self, game: "Game") -> None:
        self.game = game

    def text(self, view: Any) -> str:
        """A view as text, for the render mode `ansi`."""
        return ", ".join(f"{key}: {value}" for key, value in view.to_dict().items() if value is not None)

    def picture(self, view: Any) -> np.ndarray:
        """A view as an array of the shape (height, width, 3), for the render mode `rgb_array`."""
        raise NotImplementedError(f"{self.game.name} has no picture")

    def frames(self, view: Any, before: Any = None, move: int | None = None) -> list[np.ndarray]:
        """Pictures that show how `move` led from `before` to this view. The last one is `picture`'s."""
        return [self.game.picture(view)]

    def html(self, view: Any) -> str:
        """What a notebook shows for a view."""
        return notebook.board(self.game, view)

    def action_name(self, action: int, encoding: str | None = None) -> str:
        """An action of this encoding, in words."""
        return str(action)

    def parse_move(self, typed: str) -> int:
        """The number of a move that is typed, or that `action_name` wrote. Raises `InputError` if it names none."""
        return whole_number(typed, "a move", 0, self.game.encoding().actions - 1)

    def narrate(self, before: Any, after: Any, names: tuple[str, str], move: int | None = None) -> list[str]:
        """What a spectator saw of `move`, which led from one view to the other. `names` are the seats'."""
        return []

    def rules(self) -> str:
        """The rules in force, briefly, in paragraphs."""
        return ""

    def welcome(self, seat: int) -> str:
        """What to tell a person who takes this seat."""
        return f"You are the {self.seats[seat].lower()}."

    def board(self, view: Any, names: tuple[str, str]) -> str:
        """A view as text in which the seats have these names."""
        return self.game.text(view)

    def move_noun(self, view: Any) -> str:
        """What a mover is asked for, as a noun."""
        return "move"

    def either(self, view: Any, moves: Sequence[int]) -> str:
        """One or more moves in words, as alternatives."""
        return listed([self.game.action_name(move) for move in moves])

    def why_illegal(self, view: Any, move: int) -> str:
        """A sentence that tells a player why this move is illegal here."""
        return "The rules do not allow that move now."

    def why_not(self, lesson: Lesson, move: int) -> str:
        """What is wrong with a legal move that the lesson does not accept."""
        return "That is not the move that this lesson asks for."

    # `game.prompt` is the briefing and then the question. A game improves it through `rulebook` and `position`.

    def rulebook(self) -> str:
        """The rules in force, in full, for a reader who has nothing else."""
        options = ", ".join(f"{key}={value}" for key, value in self.game.options.items())
        return f"{self.rules()}\n\nRule options: {options or 'none'}.".lstrip()

    def position(self, view: Any, seat: int) -> str:
        """All that a view holds, told to the reader in this seat."""
        return self.board(view, as_seen_by(seat))

    def briefing(self, seat: int) -> str:
        """The part of a prompt that stays the same all game."""
        opening = f"You are playing {self.game.name.capitalize()}, a game for two, as player_{seat}. Play to win."
        return f"{opening}\n\n{self.rulebook()}"

    def question(self, view: Any, seat: int) -> str:
        """The position, the legal moves and how to answer. `view` may be a dict."""
        game = self.game
        if getattr(game.as_view(view), "winner", None) is not None:
            return f"{game.text(view)}\n\nThe game is over."
        state = game.state_of(view)
        if not isinstance(view, View) or getattr(view, "seat", None) not in (None, seat):
            view = view_of(game, state, 0, seat)  # which leaves out the other seat's secret
        if not state[0]["board"]["movers"] >> seat & 1:
            return f"{self.position(view, seat)}\n\nYou have no move to make now: you are waiting for your rival."
        legal = np.flatnonzero(observe(game, state, np.array([seat]), game.encoding())[1][0]).tolist()
        moves = ", ".join(f"[{game.action_name(move)}]" for move in legal)
        return f"{self.position(view, seat)}\n\nLegal moves: {moves}\n{HOW_TO_ANSWER}"


def as_seen_by(seat: int) -> tuple[str, str]:
    """Both seats' names, for the reader in this one."""
    return ("Your rival", "You") if seat else ("You", "Your rival")


def listed(words: Sequence[str], last: str = "or") -> str:
    """Words as a list in prose, such as "a, b or c"."""
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)
