"""The view of Mainspring, to and from the board."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from duel_core import InputError
from duel_core.compiled.functions import NOBODY
from duel_core.compiled.jit import Record, kernel
from duel_core.io import inputs
from duel_core.view import View
from mainspring_env import rules
from mainspring_env.floor import Floor
from mainspring_env.rules import GEARS, NONE, gear_of

if TYPE_CHECKING:
    from mainspring_env.game import Mainspring


@dataclass(frozen=True)
class Step:
    house: int
    gear: str
    event: str  # "move", "burn" or "shove"
    before: tuple[str, ...]  # both couriers' squares, Ivory's first
    after: tuple[str, ...]


@dataclass(frozen=True)
class MainspringView(View):
    """A position of Mainspring, as one seat or a spectator knows it.

    Attributes:
        couriers: Ivory's square and Coral's, such as `"a2"`.
        wind: The round, from 1.
        lead: The seat that steps first in this round.
        winner: A seat, or None while the game goes on.
        march: The steps of the last round, as far as they ran.
        seat: Whose view this is, or None for a spectator's.
        gears: That seat's own three steps, while they wait for the rival's.
        floor: The floor's drawing, in a game whose floors are drawn. Elsewhere it is None, and not in `to_dict`.
    """

    couriers: tuple[str, ...]  # Ivory's square, and Coral's
    wind: int
    lead: int
    winner: int | None
    march: tuple[Step, ...] = ()  # the last one, as far as it ran
    seat: int | None = None  # whose view this is; None for a spectator
    gears: tuple[str, ...] | None = None  # that seat's own, while they wait for the march
    floor: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in super().to_dict().items() if key != "floor" or value}


def gears_of(winding: int) -> tuple[str, ...]:
    return tuple(GEARS[gear_of(winding, index)] for index in range(3))


def winding_of(gears: Sequence[Any]) -> int:
    """The winding with these gears. Any that are missing count as up."""
    return sum(GEARS.index(inputs.one_of(gear, GEARS, "gear")) << 4 - 2 * index for index, gear in enumerate(gears))


@kernel
def _advance(rule_row: np.ndarray, floor: int, ivory: int, coral: int, house: int, gear: int) -> tuple[int, int]:
    return rules.advance(rule_row[0], floor, ivory, coral, house, gear)


def _last_march(game: "Mainspring", board: Record) -> tuple[Step, ...]:
    squares, steps, name = tuple(board["origins"].tolist()), [], game.floors[0].name
    for index in range(board["steps"]):
        house, before = (int(board["last_lead"]) + index) % 2, squares
        gear = gear_of(int(board["ran"][house]), index // 2)
        squares = _advance(game.rules, int(board["floor"]), squares[0], squares[1], house, gear)
        event = "burn" if squares == before else "move" if squares[1 - house] == before[1 - house] else "shove"
        steps.append(Step(house, GEARS[gear], event, tuple(map(name, before)), tuple(map(name, squares))))
    return tuple(steps)


def from_board(game: "Mainspring", board: Record, seat: int | None, wound: int) -> MainspringView:
    floor = game.floors[max(int(board["floor"]), 0)]
    return MainspringView(
        couriers=tuple(map(floor.name, board["couriers"].tolist())),
        wind=int(board["wind"]),
        lead=int(board["lead"]),
        winner=None if board["winner"] == NOBODY else int(board["winner"]),
        march=_last_march(game, board),
        seat=seat,
        gears=None if seat is None or wound == NONE else gears_of(wound),
        floor=floor.drawing if game.drawn else None,
    )


def fresh_state(floor: int, couriers: Sequence[int], wind: int, lead: int) -> np.ndarray:
    state = np.zeros(1, rules.STATE)
    board = state[0]["board"]
    board["movers"], board["winner"], board["couriers"], board["wind"], board["lead"] = 3, NOBODY, couriers, wind, lead
    board["floor"], state["wound"] = floor, NONE
    return state


def _couriers(floor: Floor, names: Any) -> list[int]:
    squares = [floor.square(name) for name in inputs.items(names, "couriers", 2)]
    for house, square in enumerate(squares):
        floor.check_courier(house, square)
    if squares[0] == squares[1]:
        raise InputError(f"both couriers stand on {floor.name(squares[0])}")
    return squares


def _pose_march(game: "Mainspring", state: np.ndarray, march: Any) -> None:
    """Put the last march on the board, if it leads to the couriers' squares. It has no bearing on play."""
    listed = inputs.items(march, "the last march", 6)
    steps = [inputs.fields(step, "a step of the march", ("house", "gear", "before")) for step in listed]
    posed = state.copy()
    board = posed[0]["board"]
    board["last_lead"] = lead = inputs.whole_number(steps[0]["house"], "a step's house", 0, 1)
    board["steps"], board["origins"] = len(steps), _couriers(game.floors[int(board["floor"])], steps[0]["before"])
    board["ran"] = [winding_of([step["gear"] for step in steps[house != lead :: 2]]) for house in range(2)]
    view = from_board(game, board, None, NONE)
    if view.march[-1].after == view.couriers:
        state[:] = posed


def to_state(game: "Mainspring", data: Mapping[str, Any]) -> np.ndarray:
    inputs.fields(data, "a view", ("couriers", "wind", "lead", *["floor"] * game.drawn))
    if data.get("winner") is not None:
        raise InputError("the view shows a finished game, which cannot be played on")
    wind = inputs.whole_number(data["wind"], "wind", 1, game.winds)
    lead = inputs.whole_number(data["lead"], "lead", 0, 1)
    if game.alternating and lead == wind % 2:
        raise InputError(f"with an alternating lead, house {1 - lead} leads wind {wind}, not house {lead}")
    floor = 0 if data.get("floor") is None and not game.drawn else game.floors.number(data["floor"])
    state = fresh_state(floor, _couriers(game.floors[floor], data["couriers"]), wind, lead)
    if data.get("march") is not None and inputs.items(data["march"], "the last march")[:1]:
        _pose_march(game, state, data["march"])
    if data.get("gears") is not None:
        seat = inputs.whole_number(data.get("seat"), "the seat of a view with wound gears", 0, 1)
        state[0]["wound"][seat] = winding_of(inputs.items(data["gears"], "gears", 3))
        state[0]["board"]["movers"] = 2 >> seat
    return state
