"""Mainspring as text: the floor, what happened between two views, and windings as people type them."""

import re
import unicodedata
from string import ascii_lowercase
from typing import TYPE_CHECKING

from duel_core import InputError
from mainspring_env.floor import HOUSES, VISE, Floor
from mainspring_env.rules import GEARS
from mainspring_env.view import MainspringView, Step, winding_of

if TYPE_CHECKING:
    from mainspring_env.game import Mainspring

_SPELLINGS = {
    "up": r"up|[u^↑⬆▲]",
    "down": r"down|[dv↓⬇▼]",
    "left": r"left|<-|[l<←⬅◀]",
    "right": r"right|->|[r>→➡▶]",
}
_FILLER = r"""then|and|[\s,;./+|()\[\]'"\ufe0f\ufeff-]"""
_CHAIN = re.compile(r"\b([a-z]+) ?(?:->|→) ?([a-z]+) ?(?:->|→) ?([a-z]+)")  # where arrows only mean "then"
_TOKEN = re.compile(
    "|".join(f"(?P<{gear}>{spelling})" for gear, spelling in _SPELLINGS.items()) + f"|{_FILLER}|(?P<stray>.)", re.DOTALL
)


def draw_floor(floor: Floor, view: MainspringView) -> str:
    marks = [VISE if square in floor.vises else "." for square in range(floor.squares)]
    for house, name in zip(HOUSES, view.couriers, strict=True):
        marks[floor.square(name)] = house[0]
    lines = [
        f"{floor.height - row:2}  {' '.join(marks[row * floor.width : (row + 1) * floor.width])}"
        for row in range(floor.height)
    ]
    return "\n".join([*lines, f"    {' '.join(ascii_lowercase[: floor.width])}"])


def last_march(view: MainspringView) -> list[str]:
    """A line, or none before the first march."""
    notes = {"move": "", "burn": " (burns)", "shove": " (shoves)"}
    steps = ", ".join(f"{HOUSES[step.house][0]} {step.gear}{notes[step.event]}" for step in view.march)
    return [f"last march: {steps}"] if steps else []


def draw(floor: Floor, winds: int, view: MainspringView) -> str:
    lines = [draw_floor(floor, view), *last_march(view)]
    seat = "" if view.seat is None else f"; you are {HOUSES[view.seat]}, player_{view.seat}"
    status = f"{HOUSES[view.lead]} leads" if view.winner is None else f"{HOUSES[view.winner]} wins"
    lines.append(f"wind {view.wind} of {winds}: {status}{seat}")
    if view.gears:
        lines.append(f"wound: {' '.join(view.gears)}")
    return "\n".join(lines)


def label(house: int, names: tuple[str, str]) -> str:
    """A house, with who plays it."""
    return HOUSES[house] if names[house] == HOUSES[house] else f"{HOUSES[house]} ({names[house]})"


def narrate(game: "Mainspring", before: MainspringView, after: MainspringView, names: tuple[str, str]) -> list[str]:
    """The march between two views, a step a line. A winding that waits for the rival's shows nothing."""
    if (before.wind, before.winner) == (after.wind, after.winner):
        return []
    floor = game.floor_of(after)
    lines = [f"{label(step.house, names)} {_deed(floor, step)}." for step in after.march]
    return lines if after.winner is None else [*lines, _ending(floor, after, after.winner, names)]


def _deed(floor: Floor, step: Step) -> str:
    own, other = step.after[step.house], step.after[1 - step.house]
    if step.event == "move":
        return f"stepped {step.gear} to {own}"
    if step.event == "shove":
        return f"stepped {step.gear} to {own}, shoving {HOUSES[1 - step.house]} to {other}"
    return f"burned a gear going {step.gear} from {own}: {burn_cause(floor, step)}"


def burn_cause(floor: Floor, step: Step) -> str:
    own, other = step.before[step.house], step.before[1 - step.house]
    if floor.ahead[floor.square(own), GEARS.index(step.gear)] == floor.square(other):
        return f"{HOUSES[1 - step.house]} has {_obstacle(floor, other, step.gear)} behind it"
    return f"{_obstacle(floor, own, step.gear)} is in the way"


def _obstacle(floor: Floor, square: str, gear: str) -> str:
    """What blocks the way from a square."""
    row, column = divmod(floor.square(square), floor.width)
    row += (gear == "down") - (gear == "up")
    column += (gear == "right") - (gear == "left")
    inside = 0 <= row < floor.height and 0 <= column < floor.width
    return f"the vise on {floor.name(row * floor.width + column)}" if inside else "the wall"


def _ending(floor: Floor, view: MainspringView, winner: int, names: tuple[str, str]) -> str:
    ivory, coral = (floor.square(name) % floor.width for name in view.couriers)
    gaps, won = (floor.width - 1 - ivory, coral), label(winner, names)
    if gaps[winner] == 0:
        how = "reached" if view.march[-1].house == winner else "was shoved onto"
        return f"{won} {how} its bench, delivered and won."
    if gaps[0] == gaps[1]:
        return f"The springs wore out with both equally near their benches. {won} won, as it did not lead this march."
    return f"The springs wore out. {won} won, being fewer columns from its bench: {min(gaps)} against {max(gaps)}."


def parse_move(typed: str) -> int:
    """A winding, from `right right up`, `r, r, u`, `RRU` or arrows. No error repeats the gears, which are secret."""
    words = _CHAIN.sub(r"\1 \2 \3", unicodedata.normalize("NFKC", typed).lower())
    found = [token.lastgroup for token in _TOKEN.finditer(words)]
    gears = [gear for gear in found if gear is not None]
    if "stray" in gears:
        raise InputError("each gear is up, down, left or right, or its first letter: u, d, l or r")
    if len(gears) != 3:
        raise InputError(f"a winding is three gears, not {len(gears)}; each is u, d, l or r")
    return winding_of(gears)
