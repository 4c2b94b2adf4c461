"""Mainspring under one set of rule options: its parts, gathered for `duel_core`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from duel_core import InputError
from duel_core.compiled.functions import Functions, same_number
from duel_core.compiled.jit import Record
from duel_core.display.guide import Guide
from duel_core.game import Game
from duel_core.io import inputs
from duel_core.solution import Solution, Solver
from mainspring_env import observation, rules, rungs, view
from mainspring_env.display.guide import MainspringGuide
from mainspring_env.floor import FLOORS, Floor
from mainspring_env.view import MainspringView

MAX_SOLVED_SQUARES = 64
MAX_SOLVED_STAGES = 100_000


class Mainspring(Game):
    """Mainspring, a race in which both players program three steps in secret, and the steps then run in turn.

    Args:
        floor: `"standard"`, the default; `"crowded"`; or a drawing, with its top row first and its rows split by `/`.
            In it `.` is free, `#` a vise, and `I` and `C` the couriers.
        winds: The rounds after which the courier that is nearer its bench wins. By default, 12.
        lead: Who steps first in each round: `"drawn"` at random, the default; or `"alternating"`.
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
    file_options = {"floor": FLOORS}  # noqa: RUF012

    def __init__(self, floor: str = "standard", winds: int = 12, lead: str = "drawn") -> None:
        self.floor = Floor.read(floor)
        self.winds = inputs.whole_number(winds, "winds", 1, rules.MAX_WINDS)
        lead = inputs.one_of(lead, rules.LEAD_RULES, "lead rule")
        self.alternating = lead == "alternating"
        self.options = {"floor": self.floor.option, "winds": self.winds, "lead": lead}
        squares = self.floor.squares
        self.rules = np.zeros(1, rules.RULES)
        record = self.rules[0]
        record["squares"], record["width"] = squares, self.floor.width
        record["winds"], record["alternating"] = self.winds, self.alternating
        record["ahead"][:squares], record["distances"][:, :squares] = self.floor.ahead, self.floor.distances
        rules.fill_tables(self.rules)
        self.encodings = observation.encodings(squares, self.winds)
        self.longest = 2 * self.winds
        self.rung_tables = rungs.tables_for(self.floor)

    def opening(self) -> np.ndarray:
        return view.fresh_state(self.floor.starts, 1, rules.NONE)

    def pose(self, data: Mapping[str, Any]) -> np.ndarray:
        return view.to_state(self, data)

    def view(self, board: Record, seat: int | None, secret: int) -> MainspringView:
        return view.from_board(self, board, seat, secret)

    def secrets(self, state: np.ndarray) -> list[int]:
        octets = state[0]["leads"].astype("<i8").view(np.uint8)
        return np.unpackbits(octets, count=self.winds, bitorder="little").tolist()

    def fix_secrets(self, state: np.ndarray, secrets: Any) -> None:
        listed = inputs.items(secrets, "leads, one for each wind,", self.winds)
        leads = [inputs.whole_number(lead, "a lead", 0, 1) for lead in listed]
        board = state[0]["board"]
        if self.alternating and leads != [wind % 2 for wind in range(self.winds)]:
            raise InputError("with an alternating lead, the leads must be 0, 1, 0, 1 and so on")
        if board["lead"] not in (rules.NONE, leads[board["wind"] - 1]):
            raise InputError(
                f"the leads contradict the view, in which house {board['lead']} leads wind {board['wind']}"
            )
        board["lead"] = leads[board["wind"] - 1]
        state[0]["leads"] = np.packbits(leads + [0] * (rules.MAX_WINDS - self.winds), bitorder="little").view("<i8")

    def guide(self) -> Guide:
        return MainspringGuide(self)

    def solver(self) -> Solver:
        return MainspringSolver(self)

    def elapsed(self, board: Record) -> int:
        return int(board["wind"])

    def random_position(self, rng: np.random.Generator) -> dict[str, Any]:
        ivory = coral = 0
        while ivory == coral:
            ivory, coral = (int(rng.choice(self.floor.standing_room(house))) for house in range(2))
        wind = int(rng.integers(self.winds)) + 1
        lead = (wind - 1) % 2 if self.alternating else int(rng.integers(2))
        return {"couriers": [self.floor.name(ivory), self.floor.name(coral)], "wind": wind, "lead": lead}


class MainspringSolver(Solver):
    game: Mainspring

    def why_unsolvable(self) -> str | None:
        free = self.game.floor.squares - len(self.game.floor.vises)
        if free > MAX_SOLVED_SQUARES:
            return f"the solver's limit is {MAX_SOLVED_SQUARES} free squares, and this floor has {free}"
        if (stages := 2 * self.game.winds * free * (free - 1)) > MAX_SOLVED_STAGES:
            return (
                f"the solver's limit is {MAX_SOLVED_STAGES:,} matrix games (2 × winds × ways to place the couriers), "
                f"and these rules have {stages:,}"
            )
        return None

    def solve(self, reward: str) -> Solution:
        from mainspring_env.solver.solution import MainspringSolution

        return MainspringSolution(self.game)
