"""Mainspring under one set of rule options: its parts, gathered for `duel_core`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from duel_core import Encoding, Functions, Game, Guide, InputError, Record, Solver, inputs, same_number
from mainspring_env import floors as floor_lists
from mainspring_env import observation, rules, rungs, view
from mainspring_env.display.guide import MainspringGuide
from mainspring_env.floor import FLOORS, Floor
from mainspring_env.floors import ALL, DRAWN, HELD_OUT
from mainspring_env.solver.limits import MainspringSolver
from mainspring_env.view import MainspringView


class Mainspring(Game):
    """Mainspring, a race in which both players program three steps in secret, and the steps then run in turn.

    Args:
        floor: `"standard"`, the default; `"crowded"`; or a drawing, with its top row first and its rows split by `/`.
            In it `.` is free, `#` a vise, and `I` and `C` the couriers. With `"drawn"`, each game draws its own.
        winds: The rounds after which the courier that is nearer its bench wins. By default, 12.
        lead: Who steps first in each round: `"drawn"` at random, the default; or `"alternating"`.
        floors: Those from which each game draws: how many of the training floors, or `"all"`, the default; or
            `"held-out"`; or a list of drawings of one size. It implies `floor="drawn"`.
    """

    name = "mainspring"
    version = 0
    functions = Functions(
        deal=rules.deal,
        play=rules.play,
        allowed=observation.allowed,
        decode=same_number,
        observe=observation.observe,
        rung=rungs.choices,
        secret=rules.secret,
        recall=observation.recall,
        key=observation.key,
    )
    state_dtype = rules.STATE
    rungs = rungs.RUNGS
    masked = False
    secret_option = "leads"
    file_options = {"floor": (*FLOORS, DRAWN), "floors": (ALL, HELD_OUT, *FLOORS)}  # noqa: RUF012

    def __init__(
        self,
        floor: str | None = None,
        winds: int = 12,
        lead: str = "drawn",
        floors: int | str | list[str] | None = None,
    ) -> None:
        asks_for_drawn = inputs.matching(floor, [DRAWN]) is not None
        if floors is not None and floor is not None and not asks_for_drawn:
            raise InputError("give either floor, for one fixed floor, or floors, to draw one for each game")
        if str(floor).isdecimal() or inputs.matching(floor, (ALL, HELD_OUT)):
            meaning = f"floor is one fixed floor: {', '.join(FLOORS)} or a drawing"
            raise InputError(f"{meaning}. To draw one for each game, write floors={floor}")
        self.drawn = asks_for_drawn or floors is not None
        if self.drawn:
            listed = floor_lists.read_option(ALL if floors is None else floors)
            self.floors = floor_lists.named(listed)
            floor_options = {"floor": DRAWN, "floors": listed}
        else:
            fixed = Floor.read("standard" if floor is None else floor)
            self.floors = floor_lists.named([fixed.drawing])
            floor_options = {"floor": fixed.option}
        self.winds = inputs.whole_number(winds, "winds", 1, rules.MAX_WINDS)
        lead = inputs.one_of(lead, rules.LEAD_RULES, "lead rule")
        self.alternating = lead == "alternating"
        self.options = {**floor_options, "winds": self.winds, "lead": lead}
        self.rules = rules.tabulate(self.floors, self.winds, self.alternating, self.drawn)
        self.encodings = observation.encodings(self.floors, self.winds, self.drawn)
        self.longest = 2 * self.winds

    @property
    def rung_tables(self) -> tuple[np.ndarray, ...]:  # type: ignore[override]
        if not self.floors.rung_tables:
            self.floors.rung_tables = rungs.tables_for(self.rules, self.floors)
        return self.floors.rung_tables

    @property
    def floor(self) -> Floor:
        """The floor of a game that has one fixed floor."""
        if self.drawn:
            raise InputError("each of these games has a floor of its own: ask floor_of(view)")
        return self.floors[0]

    def floor_of(self, shown: MainspringView) -> Floor:
        """Return the floor on which a view's game is played."""
        return self.floors[self.floors.number(shown.floor) if self.drawn else 0]

    def opening(self) -> np.ndarray:
        return view.fresh_state(rules.NONE if self.drawn else 0, self.floors[0].starts, 1, rules.NONE)

    def pose(self, data: Mapping[str, Any]) -> np.ndarray:
        return view.to_state(self, data)

    def view(self, board: Record, seat: int | None, secret: int) -> MainspringView:
        return view.from_board(self, board, seat, secret)

    def secrets(self, state: np.ndarray) -> list[int]:
        """Return the house that leads each wind."""
        octets = state[0]["leads"].astype("<i8").view(np.uint8)
        return np.unpackbits(octets, count=self.winds, bitorder="little").tolist()

    def fix_secrets(self, state: np.ndarray, secrets: Any) -> None:
        """Put a lead for each wind into a state whose board they do not contradict."""
        listed = inputs.items(secrets, "leads, one for each wind,", self.winds)
        leads = [inputs.whole_number(lead, "a lead", 0, 1) for lead in listed]
        board = state[0]["board"]
        if self.alternating and leads != [wind % 2 for wind in range(self.winds)]:
            raise InputError("with an alternating lead, the leads must be 0, 1, 0, 1 and so on")
        lead, wind = board["lead"], board["wind"]
        if lead not in (rules.NONE, leads[wind - 1]):
            raise InputError(f"the leads contradict the view, in which house {lead} leads wind {wind}")
        board["lead"] = leads[wind - 1]
        state[0]["leads"] = np.packbits(leads + [0] * (rules.MAX_WINDS - self.winds), bitorder="little").view("<i8")

    def redeal(self, states: np.ndarray, fixed: np.ndarray) -> np.ndarray:
        states["leads"] = fixed["leads"]
        return states

    def drawn_start(self, state: np.ndarray) -> MainspringView | None:
        if not self.drawn:
            return None
        floor = int(state[0]["board"]["floor"])
        start = view.fresh_state(floor, self.floors[floor].starts, 1, self.secrets(state)[0])
        return self.view(start[0]["board"], None, rules.NONE)

    def terms(self, encoding: str | None) -> dict[str, Any]:
        """Return what two games must share for an agent to play in both. Floors that it sees need only one size."""
        options = self.options
        if not self.drawn and encoding != "plan":
            return options
        size = f"{self.floors.width}x{self.floors.height}"
        return {"floor": f"any {size} floor", "winds": self.winds, "lead": options["lead"]}

    def to_learn(self, encoding: str | None) -> Encoding:
        """Return an encoding to train in. Raises `InputError` if it would show an agent a held-out floor."""
        chosen = self.encoding(encoding)
        if "vises" not in chosen.layout:  # such an agent is never graded on the held-out floors
            return chosen
        for drawing in self.floors.drawings:
            if floor_lists.is_held_out(drawing):
                raise InputError(f"{drawing} is a held-out floor or a reflection of one, and no agent may train on it")
        return chosen

    def guide(self) -> Guide:
        return MainspringGuide(self)

    def solver(self) -> Solver:
        return MainspringSolver(self)

    def elapsed(self, board: Record) -> int:
        return int(board["wind"])

    def is_first_move(self, board: Record) -> bool:
        return self.winds == 1

    def random_position(self, rng: np.random.Generator) -> dict[str, Any]:
        floor = self.floors[int(rng.integers(len(self.floors))) if self.drawn else 0]
        free_squares = [floor.standing_room(house) for house in range(2)]
        ivory = coral = 0
        while ivory == coral:
            ivory, coral = (int(squares[rng.integers(len(squares))]) for squares in free_squares)
        wind = int(rng.integers(self.winds)) + 1
        lead = (wind - 1) % 2 if self.alternating else int(rng.integers(2))
        position = {"couriers": [floor.name(ivory), floor.name(coral)], "wind": wind, "lead": lead}
        return position | {"floor": floor.drawing} if self.drawn else position
