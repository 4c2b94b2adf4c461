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

DIRECTIONS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}  # columns right, and rows down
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
    """Draw the floor and its couriers as a grid, with the rows numbered and the columns lettered."""
    marks = [VISE if square in floor.vises else "." for square in range(floor.squares)]
    for house, name in zip(HOUSES, view.couriers, strict=True):
        marks[floor.square(name)] = house[0]
    lines = [
        f"{floor.height - row:2}  {' '.join(marks[row * floor.width : (row + 1) * floor.width])}"
        for row in range(floor.height)
    ]
    return "\n".join([*lines, f"    {' '.join(ascii_lowercase[: floor.width])}"])


def last_march(view: MainspringView) -> list[str]:
    """List the last march's steps in one line; or in none, before the first march."""
    notes = {"move": "", "burn": " (burns)", "shove": " (shoves)"}
    steps = ", ".join(f"{HOUSES[step.house][0]} {step.gear}{notes[step.event]}" for step in view.march)
    return [f"last march: {steps}"] if steps else []


def draw(floor: Floor, winds: int, view: MainspringView) -> str:
    """Return the `ansi` rendering: the floor, the last march, and who leads or has won."""
    lines = [draw_floor(floor, view), *last_march(view)]
    seat = "" if view.seat is None else f"; you are {HOUSES[view.seat]}, player_{view.seat}"
    status = f"{HOUSES[view.lead]} leads" if view.winner is None else f"{HOUSES[view.winner]} wins"
    lines.append(f"wind {view.wind} of {winds}: {status}{seat}")
    if view.gears:
        lines.append(f"wound: {' '.join(view.gears)}")
    return "\n".join(lines)


def label(house: int, names: tuple[str, str]) -> str:
    """Return a house's name, and in brackets the name of whoever plays it."""
    return HOUSES[house] if names[house] == HOUSES[house] else f"{HOUSES[house]} ({names[house]})"


def narrate(game: "Mainspring", before: MainspringView, after: MainspringView, names: tuple[str, str]) -> list[str]:
    """Tell the march between two views, a step to a line. A winding that waits for the rival's gives no line."""
    if (before.wind, before.winner) == (after.wind, after.winner):
        return []
    floor = game.floor_of(after)
    lines = [f"{label(step.house, names)} {_tell_step(floor, step)}." for step in after.march]
    return lines if after.winner is None else [*lines, _ending(floor, after, after.winner, names)]


def _tell_step(floor: Floor, step: Step) -> str:
    """Tell what a courier did in one step, as the rest of a sentence that begins with its name."""
    own, other = step.after[step.house], step.after[1 - step.house]
    if step.event == "move":
        return f"stepped {step.gear} to {own}"
    if step.event == "shove":
        return f"stepped {step.gear} to {own}, shoving {HOUSES[1 - step.house]} to {other}"
    return f"burned a gear going {step.gear} from {own}: {burn_cause(floor, step)}"


def burn_cause(floor: Floor, step: Step) -> str:
    """Tell what stopped a gear that burned."""
    own, other = step.before[step.house], step.before[1 - step.house]
    if floor.ahead[floor.square(own), GEARS.index(step.gear)] == floor.square(other):
        return f"{HOUSES[1 - step.house]} has {_obstacle(floor, other, step.gear)} behind it"
    return f"{_obstacle(floor, own, step.gear)} is in the way"


def _obstacle(floor: Floor, square: str, gear: str) -> str:
    """Name what blocks a gear's way from a square: the wall, or a vise."""
    row, column = divmod(floor.square(square), floor.width)
    column += DIRECTIONS[gear][0]
    row += DIRECTIONS[gear][1]
    inside = 0 <= row < floor.height and 0 <= column < floor.width
    return f"the vise on {floor.name(row * floor.width + column)}" if inside else "the wall"


def _ending(floor: Floor, view: MainspringView, winner: int, names: tuple[str, str]) -> str:
    """Tell how a finished game was won."""
    ivory, coral = (floor.square(name) % floor.width for name in view.couriers)
    columns_left = floor.width - 1 - ivory, coral
    won = label(winner, names)
    if columns_left[winner] == 0:
        how = "reached" if view.march[-1].house == winner else "was shoved onto"
        return f"{won} {how} its bench, delivered and won."
    if columns_left[0] == columns_left[1]:
        return f"The springs wore out with both equally near their benches. {won} won, as it did not lead this march."
    fewer, more = sorted(columns_left)
    return f"The springs wore out. {won} won, being fewer columns from its bench: {fewer} against {more}."


def parse_move(typed: str) -> int:
    """Read a winding from `right right up`, `r, r, u`, `RRU` or arrows. No error repeats the secret gears."""
    words = _CHAIN.sub(r"\1 \2 \3", unicodedata.normalize("NFKC", typed).lower())
    gears = [token.lastgroup for token in _TOKEN.finditer(words) if token.lastgroup]  # a filler has no group
    if "stray" in gears:
        raise InputError("each gear is up, down, left or right, or its first letter: u, d, l or r")
    if len(gears) != 3:
        raise InputError(f"a winding is three gears, not {len(gears)}; each is u, d, l or r")
    return winding_of(gears)
