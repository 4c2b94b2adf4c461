"""Mainspring as a picture: the floor, the couriers, and the last march, both as tracks and as a row of steps."""

from string import ascii_lowercase
from typing import TYPE_CHECKING

import numpy as np

from duel_core.display.canvas import (
    BRASS,
    HEIGHT,
    INK,
    MARGIN,
    MUTED,
    PANEL,
    PAPER,
    SEATS,
    STEEL,
    WIDTH,
    WOOD,
    Canvas,
    Colour,
    Point,
    around,
    blend,
    spokes,
    text_width,
)
from mainspring_env.floor import HOUSES, Floor
from mainspring_env.view import MainspringView, Step

if TYPE_CHECKING:
    from mainspring_env.game import Mainspring

_WAYS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
_ABOVE, _BELOW, _BESIDE = 84, 144, 66  # the room round the floor
_FIRE: Colour = (255, 150, 40)


def draw(game: "Mainspring", view: MainspringView, marching: bool = False) -> np.ndarray:
    """With `marching`, the view is a moment within its wind's march, just after the last step that it lists."""
    plan = _Plan(game.floor_of(view))
    canvas = Canvas(plan.width, plan.height)
    status = f"{HOUSES[view.lead]} leads" if view.winner is None else f"{HOUSES[view.winner]} wins"
    canvas.heading("Mainspring", status, view.winner is not None)
    if view.winner is None:
        _badge(canvas, canvas.width - MARGIN - text_width(status, 18) - 18, 30, 10, won=False)
    _spring(canvas, view.wind, game.winds)
    _floor(canvas, plan)
    for step in view.march:
        _track(canvas, plan, step)
    for house, square in enumerate(view.couriers):
        _courier(canvas, *plan.centre(square), plan.cell * 0.36, house)
    x, y = plan.centre(view.couriers[view.lead if view.winner is None else view.winner])
    _badge(canvas, x + plan.cell * 0.3, y - plan.cell * 0.3, max(6.5, plan.cell * 0.14), view.winner is not None)
    for step in view.march[-1:] if marching else view.march:
        _clash(canvas, plan, step, plan.cell * (0.2 if marching else 0.13))
    _steps(canvas, view, marching)
    return canvas.pixels()


def frames(game: "Mainspring", view: MainspringView) -> list[np.ndarray]:
    """A picture for each step of the last march, then the view's own."""
    wind = max(1, view.wind - (view.winner is None))
    moments = [
        MainspringView(step.after, wind, view.march[0].house, None, view.march[:count], floor=view.floor)
        for count, step in enumerate(view.march, 1)
    ]
    return [*(draw(game, moment, marching=True) for moment in moments), draw(game, view)]


class _Plan:
    """Where a floor lies in its picture, whose sides are multiples of 16, as video encoders like."""

    def __init__(self, floor: Floor) -> None:
        self.floor = floor
        self.cell = max(32, min(84, (WIDTH - 2 * _BESIDE) // max(floor.width, floor.height)))
        across, down = self.cell * floor.width, self.cell * floor.height
        self.width = -16 * (-max(WIDTH, across + 2 * _BESIDE) // 16)
        self.height = -16 * (-max(HEIGHT, _ABOVE + down + _BELOW) // 16)
        self.left, self.top = (self.width - across) // 2, (_ABOVE + self.height - _BELOW - down) // 2
        self.right, self.bottom = self.left + across, self.top + down

    def centre(self, square: int | str) -> Point:
        row, column = divmod(self.floor.square(square) if isinstance(square, str) else square, self.floor.width)
        return self.left + (column + 0.5) * self.cell, self.top + (row + 0.5) * self.cell


def _spring(canvas: Canvas, wind: int, winds: int) -> None:
    """A coil with a turn for each wind, up to a number that can be told apart. The spent part is thin and dull."""
    left, length, turns = canvas.width / 2 - 14, 156, min(winds, 24)
    canvas.text(left - 14, 30, f"wind {wind} of {winds}", 18, PAPER, "r")
    pitch = min(13, length / turns)
    for turn in range(turns):
        x, spent = left + turn * pitch, (turn + 1) * winds <= (wind - 1) * turns
        coil = [(x, 39), (x + pitch / 2, 21), (x + pitch, 39)]
        canvas.line(coil, STEEL if spent else BRASS, 1.2 if spent else pitch / 6 + 0.7)


def _floor(canvas: Canvas, plan: _Plan) -> None:
    floor, cell = plan.floor, plan.cell
    canvas.box((plan.left - 7, plan.top - 7, plan.right + 7, plan.bottom + 7), INK, 11, WOOD, 5)
    for square in range(floor.squares):
        (row, column), (x, y) = divmod(square, floor.width), plan.centre(square)
        tile, house = around(x, y, cell / 2 - 1), {floor.width - 1: 0, 0: 1}.get(column)
        if square in floor.vises:
            _vise(canvas, x, y, cell)
        elif house is None:
            canvas.box(tile, blend(PANEL, STEEL, 0.42 if (row + column) % 2 else 0.3), 4)
        else:
            top = blend(blend(WOOD, INK, 0.52), SEATS[house], 0.14)
            canvas.box(tile, top, 4)
            for plank in (-1, 1):
                canvas.box(around(x + plank * cell / 6, y, 0.5, cell / 2 - 1), blend(top, INK, 0.25))
            canvas.polygon(_outline(x, y, cell * 0.2, house), top, blend(top, SEATS[house], 0.42), max(1, cell / 50))
    for row in range(floor.height):
        canvas.text(plan.left - 16, plan.top + (row + 0.5) * cell, str(floor.height - row), 16, MUTED, "r")
    for column in range(floor.width):
        canvas.text(plan.left + (column + 0.5) * cell, plan.bottom + 19, ascii_lowercase[column], 16, MUTED)
    canvas.text(plan.right - cell + 3, plan.top - 18, f"{HOUSES[0]}'s bench", 13, SEATS[0], "l")
    canvas.text(plan.left + cell - 3, plan.top - 18, f"{HOUSES[1]}'s bench", 13, SEATS[1], "r")


def _vise(canvas: Canvas, x: float, y: float, cell: float) -> None:
    """Seen from the side: a screw with its handle, through two jaws on a foot."""
    iron = blend(STEEL, MUTED, 0.35)
    parts = (
        ((-36, 0, 34, 8), MUTED), ((-30, 24, 22, 33), iron), ((-22, 14, 14, 26), STEEL),
        ((-30, -22, -11, 17), iron), ((5, -22, 22, 17), iron), ((-24, -29, -7, -14), MUTED), ((1, -29, 17, -14), MUTED),
        ((31, -16, 36, 24), BRASS),
    )  # fmt: skip
    unit = cell / 100
    canvas.box(around(x, y, cell / 2 - 1), blend(INK, PANEL, 0.3), 4, STEEL, max(1, 2 * unit))
    for (left, top, right, bottom), colour in parts:
        canvas.box((x + left * unit, y + top * unit, x + right * unit, y + bottom * unit), colour, 3 * unit)


def _outline(x: float, y: float, reach: float, house: int) -> list[Point]:
    """Ivory's shape is a cog, and Coral's a diamond."""
    if house:
        return spokes(x, y, [reach * 1.14] * 4)
    return spokes(x, y, [reach * share for share in (1, 1, 0.82, 0.82)] * 10, -0.08)


def _courier(canvas: Canvas, x: float, y: float, reach: float, house: int) -> None:
    colour = SEATS[house]
    canvas.polygon(_outline(x, y + reach * 0.1, reach, house), INK, INK, reach * 0.14)
    canvas.polygon(_outline(x, y, reach, house), colour, colour, max(0.5, reach * 0.06))
    if house:
        canvas.text(x - reach * 0.03, y, "C", reach * 1.05, INK, bold=True)
        return
    canvas.box(around(x, y, reach * 0.075, reach * 0.36), INK)  # the font's I is a bare stroke, so this one has serifs
    for end in (-1, 1):
        canvas.box(around(x, y + end * reach * 0.34, reach * 0.23, reach * 0.06), INK)


def _badge(canvas: Canvas, x: float, y: float, radius: float, won: bool) -> None:
    """A star for the winner, and a flag for the lead."""
    canvas.disc(x, y, radius + 1, BRASS, INK, 1.5)
    if won:
        canvas.polygon(spokes(x, y, [radius * 0.75, radius * 0.33] * 5), INK)
    else:
        pole, top = x - radius * 0.33, y - radius * 0.58
        canvas.line([(pole, top), (pole, y + radius * 0.6)], INK, radius * 0.17)
        canvas.polygon([(pole, top), (x + radius * 0.66, y - radius * 0.2), (pole, y + radius * 0.2)], INK)


def _track(canvas: Canvas, plan: _Plan, step: Step) -> None:
    """The way that a step took each courier: Ivory's in a line, Coral's in dots, a little apart."""
    (dx, dy), cell = _WAYS[step.gear], plan.cell
    for house in range(2):
        if step.before[house] == step.after[house]:
            continue
        colour, aside = blend(SEATS[house], PAPER, 0.25), cell * (0.09 if house else -0.09)
        x, y = (at + aside for at in plan.centre(step.before[house]))
        way = [(x + dx * cell * dot / 8, y + dy * cell * dot / 8) for dot in range(9)]
        for stroke in [[dot] for dot in way] if house else [[way[0], way[-1]]]:
            canvas.line(stroke, colour, cell * (0.055 if house else 0.035))
        if step.event == "move":  # a shove has a sign of its own there
            canvas.chevron(way[4], (dx, dy), cell * 0.08, colour, cell * 0.04)


def _clash(canvas: Canvas, plan: _Plan, step: Step, size: float) -> None:
    """The sign of a burn or a shove, on the edge of the square where it happened."""
    (dx, dy), (x, y) = _WAYS[step.gear], plan.centre(step.after[step.house])
    _sign(canvas, x + dx * plan.cell / 2, y + dy * plan.cell / 2, size, step)


def _sign(canvas: Canvas, x: float, y: float, size: float, step: Step) -> None:
    """A burst for a burn, and two chevrons for a shove."""
    dx, dy = _WAYS[step.gear]
    if step.event == "burn":
        canvas.polygon(spokes(x, y, [size * 1.15, size * 0.55] * 8), _FIRE, INK, 1)
        canvas.polygon(spokes(x, y, [size * 0.55, size * 0.3] * 8), PAPER)
    elif step.event == "shove":
        canvas.disc(x, y, size, INK, SEATS[step.house], size * 0.13)
        for ahead in (0, 0.48):
            tip = x + dx * size * ahead, y + dy * size * ahead
            canvas.chevron(tip, (dx, dy), size * 0.38, SEATS[step.house], size * 0.17)


def _steps(canvas: Canvas, view: MainspringView, marching: bool) -> None:
    top, pitch = canvas.height - 84, (canvas.width - 2 * MARGIN + 8) / 6
    title = "the march" if marching else "the last march" if view.march else "no march yet" if view.wind == 1 else ""
    canvas.text(MARGIN, top - 13, title, 13, MUTED, "l")
    if view.gears:
        canvas.text(canvas.width - MARGIN, top - 13, f"wound: {' '.join(view.gears)}", 13, PAPER, "r")
    for index in range(6):
        left = MARGIN + index * pitch
        card, middle = (left, top, left + pitch - 8, top + 64), left + pitch / 2 - 4
        if index >= len(view.march):
            canvas.box(card, None, 9, PANEL, 1.5)
            canvas.text(middle, top + 32, str(index + 1), 18, STEEL)
            continue
        step = view.march[index]
        colour, (dx, dy) = SEATS[step.house], _WAYS[step.gear]
        canvas.box(card, PANEL, 9, colour if marching and index == len(view.march) - 1 else None, 2)
        x, y = middle + 15 * (step.event == "move"), top + 22
        _courier(canvas, x - 31, y, 12, step.house)
        canvas.line([(x - 9 * dx, y - 9 * dy), (x + 9 * dx, y + 9 * dy)], colour, 2.6)
        canvas.chevron((x + 9 * dx, y + 9 * dy), (dx, dy), 7, colour, 2.6)
        _sign(canvas, x + 30, y, 11, step)
        words = {"move": f"to {step.after[step.house]}", "burn": "burns", "shove": "shoves"}[step.event]
        canvas.text(middle, top + 49, f"{step.gear}, {words}", 14, MUTED if step.event == "move" else PAPER)
