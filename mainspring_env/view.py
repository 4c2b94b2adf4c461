"""The view of Mainspring, to and from the board."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from duel_core import NOBODY, InputError, Record, View, inputs
from duel_core.compiled.jit import kernel
from mainspring_env import rules
from mainspring_env.floor import Floor
from mainspring_env.rules import GEARS, NONE, gear_of

if TYPE_CHECKING:
    from mainspring_env.game import Mainspring


@dataclass(frozen=True)
class Step:
    """One gear of a march, and what came of it."""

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

    couriers: tuple[str, ...]
    wind: int
    lead: int
    winner: int | None
    march: tuple[Step, ...] = ()
    seat: int | None = None
    gears: tuple[str, ...] | None = None
    floor: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in super().to_dict().items() if key != "floor" or value}


def gears_of(winding: int) -> tuple[str, ...]:
    """Return the names of a winding's three gears."""
    return tuple(GEARS[gear_of(winding, index)] for index in range(3))


def winding_of(gears: Sequence[Any]) -> int:
    """Return the winding that has the gears of these names. Any that are missing count as up."""
    numbers = [GEARS.index(inputs.one_of(gear, GEARS, "gear")) for gear in gears]
    return sum(number * 4 ** (2 - index) for index, number in enumerate(numbers))


@kernel
def _advance(rule_row: np.ndarray, floor: int, ivory: int, coral: int, house: int, gear: int) -> tuple[int, int]:
    """Call `rules.advance` from Python."""
    return rules.advance(rule_row[0], floor, ivory, coral, house, gear)


def _last_march(game: "Mainspring", board: Record) -> tuple[Step, ...]:
    """Replay a board's last march, from where it began, as steps that people can read."""
    name = game.floors[0].name  # all of a game's floors name their squares alike
    before = tuple(board["origins"].tolist())
    steps = []
    for index in range(board["steps"]):
        house = (int(board["last_lead"]) + index) % 2
        gear = gear_of(int(board["ran"][house]), index // 2)
        after = _advance(game.rules, int(board["floor"]), before[0], before[1], house, gear)
        event = "shove" if after[1 - house] != before[1 - house] else "move"
        if after == before:
            event = "burn"
        steps.append(Step(house, GEARS[gear], event, tuple(map(name, before)), tuple(map(name, after))))
        before = after
    return tuple(steps)


def from_board(game: "Mainspring", board: Record, seat: int | None, wound: int) -> MainspringView:
    """Return a seat's view of a board, or with no seat a spectator's. `wound` is the seat's own winding, or NONE."""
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
    """Return a state, in an array of one, in which neither house has wound and no march is on show."""
    state = np.zeros(1, rules.STATE)
    board = state[0]["board"]
    board["movers"] = rules.BOTH
    board["winner"] = NOBODY
    board["floor"] = floor
    board["couriers"] = couriers
    board["wind"] = wind
    board["lead"] = lead
    state["wound"] = NONE
    return state


def _read_couriers(floor: Floor, names: Any) -> list[int]:
    """Return the squares of these two names. Raises `InputError` unless both couriers can stand there."""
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
    lead = inputs.whole_number(steps[0]["house"], "a step's house", 0, 1)
    board["last_lead"] = lead
    board["steps"] = len(steps)
    board["origins"] = _read_couriers(game.floors[int(board["floor"])], steps[0]["before"])
    board["ran"][lead] = winding_of([step["gear"] for step in steps[0::2]])
    board["ran"][1 - lead] = winding_of([step["gear"] for step in steps[1::2]])
    view = from_board(game, board, None, NONE)
    if view.march[-1].after == view.couriers:
        state[:] = posed


def to_state(game: "Mainspring", data: Mapping[str, Any]) -> np.ndarray:
    """Return the state that a view's dict shows. Raises `InputError` if it is impossible or finished."""
    required = ("couriers", "wind", "lead")
    inputs.fields(data, "a view", (*required, "floor") if game.drawn else required)
    if data.get("winner") is not None:
        raise InputError("the view shows a finished game, which cannot be played on")
    wind = inputs.whole_number(data["wind"], "wind", 1, game.winds)
    lead = inputs.whole_number(data["lead"], "lead", 0, 1)
    if game.alternating and lead == wind % 2:
        raise InputError(f"with an alternating lead, house {1 - lead} leads wind {wind}, not house {lead}")
    floor = 0 if data.get("floor") is None and not game.drawn else game.floors.number(data["floor"])
    state = fresh_state(floor, _read_couriers(game.floors[floor], data["couriers"]), wind, lead)
    if data.get("march") is not None and len(inputs.items(data["march"], "the last march")) > 0:
        _pose_march(game, state, data["march"])
    if data.get("gears") is not None:
        seat = inputs.whole_number(data.get("seat"), "the seat of a view with wound gears", 0, 1)
        state[0]["wound"][seat] = winding_of(inputs.items(data["gears"], "gears", 3))
        state[0]["board"]["movers"] = 1 << (1 - seat)
    return state
