"""Sorts in words and pictures."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from duel_core.display.guide import Guide, Lesson, listed
from sorts_env.display import text
from sorts_env.display.lessons import LESSONS
from sorts_env.view import DARK, GONE, SortsView

if TYPE_CHECKING:
    from sorts_env.game import Sorts

_IDLE = {
    "once": "It may not answer another idle turn.",
    "never": "These rules do not allow it.",
    "ends": "Two in a row end the game.",
}
_PROGRESS = "a player who first flips a marked sort must then flip its marked partner or a dark sort."
_IDLE_IN_FULL = {
    "once": f"It is allowed, but not twice in a row: straight after one, {_PROGRESS}",
    "never": f"It is never allowed: {_PROGRESS}",
    "ends": "It is allowed, but a second in a row ends the game at once, on the sticks as they stand.",
}


class SortsGuide(Guide):
    game: "Sorts"
    lessons = LESSONS
    typing = "To flip a sort, type the number of its place."

    def text(self, view: SortsView) -> str:
        return text.draw(self.game, view)

    def picture(self, view: SortsView) -> np.ndarray:
        from sorts_env.display import picture

        return picture.draw(self.game, view)

    def frames(self, view: SortsView, before: SortsView | None = None, move: int | None = None) -> list[np.ndarray]:
        from sorts_env.display import picture

        return picture.frames(self.game, view, before, move)

    def narrate(
        self, before: SortsView, after: SortsView, names: tuple[str, str], move: int | None = None
    ) -> list[str]:
        return text.narrate(self.game, before, after, names, move)

    def parse_move(self, typed: str) -> int:
        return text.parse_move(self.game, typed)

    def action_name(self, action: int, encoding: str | None = None) -> str:
        if self.game.encoding(encoding).name == "case":
            return str(action)
        return "a dark sort" if action == self.game.pairs else f"marked {self.game.letters[action]}"

    def rules(self) -> str:
        game = self.game
        bookkeeping = ", unless both stood marked: that is bookkeeping, and the turn passes"
        return (
            "The case holds two sorts of each letter, face down. A turn is two flips. If they match, you claim the "
            f"pair and go again{bookkeeping if game.options['bookkeeping'] else ''}. If they do not, both are marked, "
            "so that everyone can read them, and the turn passes. Mismatching two marked sorts is an idle turn. "
            f"{_IDLE[game.options['idle']]}\n\n"
            f"A pair's points go to your stick: {text.worths(game)}. When the case is empty the richer stick wins, "
            "and with equal sticks the game is shared."
        )

    def rulebook(self) -> str:
        game = self.game
        match = (
            "If either was dark before this turn, the same player takes another turn. If both were already marked, "
            "the turn passes."
            if game.options["bookkeeping"]
            else "The same player takes another turn."
        )
        return (
            f"The case has {2 * game.pairs} places, numbered from 0. They were filled at random with sorts (tiles), "
            "two of each letter. Nobody knows the letter of a dark sort. Both players can read a marked sort.\n"
            "A turn is two flips, of two different unclaimed sorts. A move is one flip, named by its place: both "
            "players see the first letter before the second flip is chosen.\n"
            f"- If the letters match, the player claims the pair, and its worth goes to their stick (score). {match}\n"
            "- If they differ, both sorts stay marked for good, and the turn passes.\n"
            f"- Mismatching two sorts that were already marked is an idle turn. {_IDLE_IN_FULL[game.options['idle']]}\n"
            f"The pairs are worth: {text.worths(game)}. When all are claimed, the richer stick wins. Equal sticks draw."
        )

    def position(self, view: SortsView, seat: int) -> str:
        return text.describe(view, seat)

    def welcome(self, seat: int) -> str:
        return "Your rival begins." if seat else "You begin."

    def board(self, view: SortsView, names: tuple[str, str]) -> str:
        return f"{text.draw_case(view, names)}\nkey: {DARK} dark, a marked, [a] turned, {GONE} claimed"

    def move_noun(self, view: SortsView) -> str:
        return "first flip" if view.turned is None else "second flip"

    def either(self, view: SortsView, moves: Sequence[int]) -> str:
        dark = [str(place) for place in moves if view.case[place] == DARK]
        words = [f"place {place} (the marked {view.case[place]})" for place in moves if view.case[place] != DARK]
        if len(dark) > 1 and len(dark) == view.case.count(DARK):
            words.append("any dark sort")
        elif dark:
            words.append(f"place {listed(dark)} (dark)")
        return listed(words)

    def why_illegal(self, view: SortsView, move: int) -> str:
        if view.case[move] == GONE:
            return f"Place {move} is empty: its pair has been claimed."
        if move == view.turned:
            return f"Place {move} is the sort that you have just turned. The second flip must be another one."
        rule = "may not answer an idle turn" if view.after_idle else "is not allowed under these rules"
        assert view.turned is not None
        letter = view.case[view.turned]
        ways = [f"the other {letter}"] if view.case.count(letter) == 2 else []
        if DARK in view.case:
            ways.append("a dark sort")
        return f"Mismatching two marked sorts is an idle turn, and an idle turn {rule}. Turn {listed(ways)}."

    def why_not(self, lesson: Lesson, move: int) -> str:
        assert isinstance(lesson.view, SortsView)
        face = lesson.view.case[move]
        if face == DARK:
            return f"Place {move} is dark, so it would be a guess."
        return f"Place {move} is the marked {face}, which would not match."
