"""Mainspring in words and pictures."""

from collections.abc import Sequence
from string import ascii_lowercase
from typing import TYPE_CHECKING

import numpy as np

from duel_core.display.guide import Guide, Lesson, as_seen_by, listed
from duel_core.engine.game_batch import GameBatch
from mainspring_env.display import text
from mainspring_env.display.lessons import LESSONS
from mainspring_env.floor import HOUSES, VISE, Floor
from mainspring_env.rules import CORAL, IVORY
from mainspring_env.view import MainspringView, gears_of

if TYPE_CHECKING:
    from mainspring_env.game import Mainspring

MOST_LISTED = 4  # the windings that `either` names; any more are only counted


def _vises(floor: Floor) -> str:
    return ", ".join(sorted(map(floor.name, floor.vises))) or "none"


class MainspringGuide(Guide):
    game: "Mainspring"
    seats = HOUSES
    lessons = LESSONS
    typing = "Type three gears, as words ('up right right') or as first letters ('urr')."

    def text(self, view: MainspringView) -> str:
        return text.draw(self.game.floor_of(view), self.game.winds, view)

    def picture(self, view: MainspringView) -> np.ndarray:
        from mainspring_env.display import picture

        return picture.draw(self.game, view)

    def frames(
        self, view: MainspringView, before: MainspringView | None = None, move: int | None = None
    ) -> list[np.ndarray]:
        from mainspring_env.display import picture

        return picture.frames(self.game, view)

    def narrate(
        self, before: MainspringView, after: MainspringView, names: tuple[str, str], move: int | None = None
    ) -> list[str]:
        return text.narrate(self.game, before, after, names)

    def parse_move(self, typed: str) -> int:
        return text.parse_move(typed)

    def action_name(self, action: int, encoding: str | None = None) -> str:
        return " ".join(gears_of(action))

    def rules(self) -> str:
        game = self.game
        lead = "The lead alternates" if game.alternating else "The lead is drawn afresh for each wind"
        where = ", on a floor that is drawn afresh for each game" if game.drawn else ""
        return (
            f"Race your courier to its bench{where}. "
            "In each wind, both houses secretly wind three gears: up, down, left or "
            f"right. Then the couriers march, taking steps in turn, the lead first. {lead}.\n\n"
            f"A gear that runs into a wall or a vise ({VISE}) burns, and nobody moves. Stepping into your rival shoves "
            "it one square on, if that square is free; if not, the gear burns.\n\n"
            f"The first courier on its bench wins, even if it was shoved there. After wind {game.winds} the springs "
            "wear out: the courier fewer columns from its bench wins, and on equal columns the house that did not lead "
            "that march."
        )

    def rulebook(self) -> str:
        game = self.game
        floor = game.floors[0]
        vises = "drawn afresh for each game, and listed with the position" if game.drawn else _vises(floor)
        lead = (
            "Ivory leads the odd winds, and Coral the even ones."
            if game.alternating
            else "The lead is drawn for each wind by a fair coin, and shown before the houses wind."
        )
        return (
            "Two houses, Ivory (player_0) and Coral (player_1), each race a courier across a walled floor. Its columns "
            f"run from a on the left to {ascii_lowercase[floor.width - 1]} on the right, and its rows from 1 at the "
            f"bottom to {floor.height} at the top. Squares blocked by a vise ({VISE}): {vises}. Ivory's bench (goal) "
            f"is all of {self._bench(0)}, and Coral's is all of {self._bench(1)}.\n"
            "In each wind (round), both houses secretly choose three gears (steps), each up, down, left or right as "
            "the floor is drawn. A move is those three gears, in order. Then the couriers march: the houses run one "
            f"gear each in turn, six in all, and the lead goes first. {lead}\n"
            "- A step into a free square moves the courier there.\n"
            "- A step into a wall or a vise burns the gear: nobody moves.\n"
            "- A step into the rival shoves it one square that way, and the courier follows. If a wall or a vise is "
            "behind the rival, the gear burns instead.\n"
            "A courier that arrives on its own bench, by its own step or by a shove, wins at once. If neither has "
            f"after wind {game.winds}, the courier fewer columns from its bench wins, and on equal columns the house "
            "that did not lead that last wind. There is no draw."
        )

    def position(self, view: MainspringView, seat: int) -> str:
        lines = [self.welcome(seat), self.board(view, as_seen_by(seat))]
        if self.game.drawn:
            lines.append(f"vises: {_vises(self.game.floor_of(view))}")
        lines += text.last_march(view)
        if view.gears:
            lines.append(f"You have wound: {' '.join(view.gears)}.")
        return "\n".join(lines)

    def _bench(self, house: int) -> str:
        return f"column {ascii_lowercase[0 if house == CORAL else self.game.floors.width - 1]}"

    def welcome(self, seat: int) -> str:
        return f"You are {HOUSES[seat]}, the {HOUSES[seat][0]} on the floor, and your bench is {self._bench(seat)}."

    def board(self, view: MainspringView, names: tuple[str, str]) -> str:
        lines = [text.draw_floor(self.game.floor_of(view), view)]
        for house, square in enumerate(view.couriers):
            lines.append(f"{HOUSES[house][0]}: {text.label(house, names)} on {square}, bound for {self._bench(house)}")
        if view.winner is None:
            lines.append(f"wind {view.wind} of {self.game.winds}: {text.label(view.lead, names)} leads")
        return "\n".join(lines)

    def move_noun(self, view: MainspringView) -> str:
        return "gears"

    def either(self, view: MainspringView, moves: Sequence[int]) -> str:
        words = [self.game.action_name(move) for move in moves]
        if len(words) > MOST_LISTED:
            words[MOST_LISTED - 1 :] = [f"one of {len(words) - MOST_LISTED + 1} others"]
        return listed(words)

    def why_not(self, lesson: Lesson, move: int) -> str:
        """Play a wrong move in the lesson's own position, and tell the learner what comes of it."""
        assert lesson.view is not None and lesson.reply is not None
        game = self.game
        batch = GameBatch(game, 1)
        batch.begin(game.state_of(lesson.view))
        for seat, winding in enumerate((move, game.parse_move(lesson.reply))):
            batch.act(np.array([0]), np.array([seat]), game.encoding(), np.array([winding]))
        after = batch.view(0, None)
        assert isinstance(after, MainspringView)
        if after.winner == CORAL:
            how = "You would shove Coral onto" if after.march[-1].house == IVORY else "Coral would be first to"
            return f"{how} its bench, on {after.couriers[1]}, and Coral would win."
        burns = [
            f"{step.gear} from {step.before[0]} ({text.burn_cause(game.floor_of(after), step)})"
            for step in after.march
            if step.house == IVORY and step.event == "burn"
        ]
        burning = f"You would burn {listed(list(dict.fromkeys(burns)), 'and')}, and" if burns else "You would"
        return f"{burning} end on {after.couriers[0]}."
