"""Mainspring as a tree: chance names the lead as each wind begins and, with the first lead, a drawn floor."""

from typing import Any

from duel_core.chance import Chance
from duel_core.compiled.jit import Record
from mainspring_env.floor import HOUSES
from mainspring_env.game import Mainspring
from mainspring_env.rules import NONE


class MainspringChance(Chance):
    kind = Mainspring
    simultaneous = True
    recalled = "history"
    occasional = ("floors",)
    game: Mainspring

    def parameters(self) -> dict[str, Any]:
        options = self.game.options
        if isinstance(options.get("floors"), int):
            options["floors"] = f"first {options['floors']}"
        return options

    def names(self) -> list[str]:
        floors = [f"floor {drawing}, " for drawing in self.game.floors.drawings] if self.game.drawn else []
        return [f"{floor}{house} leads" for floor in ("", *floors) for house in HOUSES]

    def odds(self, board: Record, move: int | None) -> list[tuple[int, float]]:
        """An outcome is numbered `2 * (floor + 1) + lead`, where the floor is -1 unless it is drawn now."""
        leads = [(int(board["wind"]) - 1) % 2] if self.game.alternating else [0, 1]
        floors = range(len(self.game.floors)) if board["floor"] == NONE else [NONE]
        return [(2 * (floor + 1) + lead, 1 / (len(floors) * len(leads))) for floor in floors for lead in leads]

    def settle(self, state: Record, move: int | None, outcome: int) -> None:
        board = state["board"]
        floor, lead = divmod(outcome - 2, 2)
        if floor != NONE:
            board["floor"] = floor
            board["couriers"] = self.game.floors.starts[floor]
        board["lead"] = lead
        state["leads"] = -lead  # every bit, so that this lead stays on show until the next is named

    def guesses(self, board: Record, later: Record, encoding: str) -> list[tuple[int, ...]]:
        return [tuple(later["ran"].tolist())]
