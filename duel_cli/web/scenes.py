"""What the page draws, as plain data. A scene is made from views alone, and leaves no rule for the page to apply."""

from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np

from agents.displays.wording import game_title
from duel_core import Game
from duel_core.registry import name_of
from mainspring_env import Mainspring, MainspringView
from mainspring_env.rules import GEARS
from mainspring_env.view import gears_of
from sorts_env import Sorts, SortsView
from sorts_env.display.text import columns
from sorts_env.view import GONE

Scene = dict[str, Any]
Names = tuple[str, str]


class Scenery:
    """What the page draws of a game. This class shows any game as text, and its subclasses draw the duels."""

    def __init__(self, game: Any) -> None:
        self.game = game

    def layout(self) -> dict[str, Any]:
        """What never changes in a game. `board` names the module of the page that draws it."""
        return {"board": "text"}

    def scene(self, view: Any, names: Names) -> Scene:
        """What the page draws of one view."""
        return {"text": self.game.guide().board(view, names)}

    def frames(self, before: Any, after: Any, names: Names, move: int, told: list[str]) -> list[Scene]:
        """The scenes that lead from one view to the next, each with its share of what was `told`."""
        return [{**self.scene(after, names), "told": told}]

    def moves(self, view: Any, seat: int, legal: np.ndarray) -> list[dict[str, Any]]:
        """The number and the name of each legal move."""
        return [{"move": move, "name": self.game.action_name(move)} for move in np.flatnonzero(legal).tolist()]

    def progress(self, view: Any, seat: int, moves: int) -> str:
        """How far a game is, for the person in this seat, who has made so many moves."""
        return f"after your move {moves}"

    def sample(self) -> Scene | None:
        """A position for the menu's picture."""
        return None


class _Drawn(Scenery):
    """A game whose board the page draws from the fields of a view."""

    def scene(self, view: Any, names: Names) -> Scene:
        return view.to_dict()

    def sample(self) -> Scene:
        state = self.game.state_of(self.game.random_position(np.random.default_rng(4)))
        return self.scene(self.game.view(state[0]["board"], None, 0), self.game.guide().seats)


class _SortsScenery(_Drawn):
    game: Sorts

    def layout(self) -> dict[str, Any]:
        worths = dict(zip(self.game.letters, self.game.worths, strict=True))
        return {"board": "sorts", "columns": columns(2 * self.game.pairs), "worths": worths}

    def progress(self, view: SortsView, seat: int, moves: int) -> str:
        return f"after your flip {moves}, {view.sticks[seat]} to {view.sticks[1 - seat]}"

    def frames(self, before: SortsView, after: SortsView, names: Names, move: int, told: list[str]) -> list[Scene]:
        """A second flip has two scenes: one with both sorts turned, which no view shows, and then the new view."""
        if before.turned is None:
            return super().frames(before, after, names, move, told)
        letter = before.case[before.turned] if after.case[move] == GONE else after.case[move]
        both = replace(before, case=before.case[:move] + letter + before.case[move + 1 :])
        return [{**both.to_dict(), "second": move, "told": told[:1]}, {**after.to_dict(), "told": told[1:]}]


class _MainspringScenery(_Drawn):
    game: Mainspring

    def layout(self) -> dict[str, Any]:
        return {"board": "mainspring", "winds": self.game.winds}

    def progress(self, view: MainspringView, seat: int, moves: int) -> str:
        return f"wind {view.wind} of {self.game.winds}, on {view.couriers[seat]}"

    def scene(self, view: MainspringView, names: Names) -> Scene:
        floor = self.game.floor_of(view)
        squares = [floor.name(square) for square in range(floor.squares)]
        vises = [squares[square] for square in sorted(floor.vises)]
        return {**view.to_dict(), "floor": {"width": floor.width, "squares": squares, "vises": vises}}

    def frames(
        self, before: MainspringView, after: MainspringView, names: Names, move: int, told: list[str]
    ) -> list[Scene]:
        """A scene for each step of the march, if one ran."""
        steps = after.march if (before.wind, before.winner) != (after.wind, after.winner) else ()
        moments = [
            replace(before, couriers=step.after, march=steps[:count], seat=None, gears=None)
            for count, step in enumerate(steps, 1)
        ]
        marching = [
            {**self.scene(view, names), "marching": True, "told": [line]}
            for view, line in zip(moments, told, strict=False)
        ]
        return [*marching, {**self.scene(after, names), "told": told[len(steps) :]}]

    def moves(self, view: MainspringView, seat: int, legal: np.ndarray) -> list[dict[str, Any]]:
        return [
            {**entry, "route": self._route(view, seat, entry["move"])} for entry in super().moves(view, seat, legal)
        ]

    def _route(self, view: MainspringView, seat: int, winding: int) -> list[str]:
        """The squares through which these gears would take the courier, were it alone on the floor."""
        floor = self.game.floor_of(view)

        def step(square: int, gear: str) -> int:
            return int(floor.ahead[square, GEARS.index(gear)])

        route = list(accumulate(gears_of(winding), step, initial=floor.square(view.couriers[seat])))
        home = next((index for index, square in enumerate(route) if not floor.distances[seat, square]), len(route))
        return [floor.name(square) for square in route[: home + 1]]


def scenery(game: Game) -> Scenery:
    """The scenery that draws a game."""
    by_game: dict[type, type[Scenery]] = {Sorts: _SortsScenery, Mainspring: _MainspringScenery}
    return by_game.get(type(game), Scenery)(game)


def describe(game: Game) -> dict[str, Any]:
    """All that the page needs to know of a game's rules."""
    guide = game.guide()
    name = name_of(game)
    return {
        "name": name,
        "title": game_title(name, game.options),
        "seats": guide.seats,
        "rules": guide.rules(),
        "typing": guide.typing,
        "stakes": game.has_stakes,
        "layout": scenery(game).layout(),
    }
