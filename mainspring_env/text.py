"""Mainspring as text."""

from string import ascii_lowercase

from mainspring_env.floor import HOUSES, VISE, Floor
from mainspring_env.view import MainspringView


def draw(floor: Floor, winds: int, view: MainspringView) -> str:
    marks = [VISE if square in floor.vises else "." for square in range(floor.squares)]
    for house, name in zip(HOUSES, view.couriers, strict=True):
        marks[floor.square(name)] = house[0]
    lines = [
        f"{floor.height - row:2}  {' '.join(marks[row * floor.width : (row + 1) * floor.width])}"
        for row in range(floor.height)
    ]
    lines.append(f"    {' '.join(ascii_lowercase[: floor.width])}")
    if view.march:
        notes = {"move": "", "burn": " (burns)", "shove": " (shoves)"}
        lines.append("last march: " + ", ".join(f"{HOUSES[s.house][0]} {s.gear}{notes[s.event]}" for s in view.march))
    status = f"{HOUSES[view.lead]} leads" if view.winner is None else f"{HOUSES[view.winner]} wins"
    lines.append(f"wind {view.wind} of {winds}: {status}")
    if view.gears:
        lines.append(f"wound: {' '.join(view.gears)}")
    return "\n".join(lines)
