"""Mainspring as a picture: the floor, the couriers, and the last march, both as tracks and as a row of steps."""

import math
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
from mainspring_env.display.text import DIRECTIONS
from mainspring_env.floor import HOUSES, Floor
from mainspring_env.rules import CORAL, IVORY
from mainspring_env.view import MainspringView, Step

if TYPE_CHECKING:
    from mainspring_env.game import Mainspring

_ABOVE, _BELOW, _BESIDE = 84, 144, 66  # the least space round the floor, in pixels
_FIRE: Colour = (255, 150, 40)
_IRON = blend(STEEL, MUTED, 0.35)
_VISE_PARTS = (  # each is a box, in hundredths of a square from its centre, and a colour
    ((-36, 0, 34, 8), MUTED),  # the screw
    ((-30, 24, 22, 33), _IRON),  # the foot
    ((-22, 14, 14, 26), STEEL),  # the post
    ((-30, -22, -11, 17), _IRON),  # two jaws
    ((5, -22, 22, 17), _IRON),
    ((-24, -29, -7, -14), MUTED),  # their grips
    ((1, -29, 17, -14), MUTED),
    ((31, -16, 36, 24), BRASS),  # the handle
)


def draw(game: "Mainspring", view: MainspringView, marching: bool = False) -> np.ndarray:
    """Return the picture of a view. With `marching`, it shows a march under way, just after the last step listed."""
    layout = _Layout(game.floor_of(view))
    canvas = Canvas(layout.width, layout.height)
    status = f"{HOUSES[view.lead]} leads" if view.winner is None else f"{HOUSES[view.winner]} wins"
    canvas.heading("Mainspring", status, view.winner is not None)
    if view.winner is None:
        _draw_badge(canvas, canvas.width - MARGIN - text_width(status, 18) - 18, 30, 10, won=False)
    _draw_spring(canvas, view.wind, game.winds)
    _draw_floor(canvas, layout)
    for step in view.march:
        _draw_track(canvas, layout, step)
    for house, square in enumerate(view.couriers):
        _draw_courier(canvas, *layout.centre(square), layout.cell * 0.36, house)
    x, y = layout.centre(view.couriers[view.lead if view.winner is None else view.winner])
    _draw_badge(
        canvas, x + layout.cell * 0.3, y - layout.cell * 0.3, max(6.5, layout.cell * 0.14), view.winner is not None
    )
    for step in view.march[-1:] if marching else view.march:
        _draw_clash(canvas, layout, step, layout.cell * (0.2 if marching else 0.13))
    _draw_cards(canvas, view, marching)
    return canvas.pixels()


def frames(game: "Mainspring", view: MainspringView) -> list[np.ndarray]:
    """Return a picture for each step of the last march, and then the view's own."""
    wind = max(1, view.wind - 1) if view.winner is None else view.wind  # the one in which the march ran
    moments = [
        MainspringView(step.after, wind, view.march[0].house, None, view.march[:count], floor=view.floor)
        for count, step in enumerate(view.march, 1)
    ]
    return [*(draw(game, moment, marching=True) for moment in moments), draw(game, view)]


class _Layout:
    """Where a floor lies in its picture. The picture's sides are multiples of 16, as video encoders like."""

    def __init__(self, floor: Floor) -> None:
        self.floor = floor
        self.cell = max(32, min(84, (WIDTH - 2 * _BESIDE) // max(floor.width, floor.height)))
        across, down = self.cell * floor.width, self.cell * floor.height
        self.width = 16 * math.ceil(max(WIDTH, across + 2 * _BESIDE) / 16)
        self.height = 16 * math.ceil(max(HEIGHT, _ABOVE + down + _BELOW) / 16)
        self.left = (self.width - across) // 2
        self.top = (_ABOVE + self.height - _BELOW - down) // 2
        self.right = self.left + across
        self.bottom = self.top + down

    def centre(self, square: int | str) -> Point:
        """Return the pixel at the centre of a square, which is given by its number or its name."""
        row, column = divmod(self.floor.square(square) if isinstance(square, str) else square, self.floor.width)
        return self.left + (column + 0.5) * self.cell, self.top + (row + 0.5) * self.cell


def _draw_spring(canvas: Canvas, wind: int, winds: int) -> None:
    """Draw the count of winds, and a coil with a turn for each, up to 24. The spent turns are thin and dull."""
    left = canvas.width / 2 - 14
    turns = min(winds, 24)
    canvas.text(left - 14, 30, f"wind {wind} of {winds}", 18, PAPER, "r")
    pitch = min(13, 156 / turns)
    for turn in range(turns):
        x = left + turn * pitch
        spent = (turn + 1) * winds <= (wind - 1) * turns
        coil = [(x, 39), (x + pitch / 2, 21), (x + pitch, 39)]
        canvas.line(coil, STEEL if spent else BRASS, 1.2 if spent else pitch / 6 + 0.7)


def _draw_floor(canvas: Canvas, layout: _Layout) -> None:
    """Draw the floor's squares, vises and benches, and label its rows and columns."""
    floor, cell = layout.floor, layout.cell
    canvas.box((layout.left - 7, layout.top - 7, layout.right + 7, layout.bottom + 7), INK, 11, WOOD, 5)
    for square in range(floor.squares):
        row, column = divmod(square, floor.width)
        x, y = layout.centre(square)
        if square in floor.vises:
            _draw_vise(canvas, x, y, cell)
        elif column in (0, floor.width - 1):
            _draw_bench(canvas, x, y, cell, CORAL if column == 0 else IVORY)
        else:
            canvas.box(around(x, y, cell / 2 - 1), blend(PANEL, STEEL, 0.42 if (row + column) % 2 else 0.3), 4)
    for row in range(floor.height):
        canvas.text(layout.left - 16, layout.top + (row + 0.5) * cell, str(floor.height - row), 16, MUTED, "r")
    for column in range(floor.width):
        canvas.text(layout.left + (column + 0.5) * cell, layout.bottom + 19, ascii_lowercase[column], 16, MUTED)
    canvas.text(layout.right - cell + 3, layout.top - 18, f"{HOUSES[0]}'s bench", 13, SEATS[0], "l")
    canvas.text(layout.left + cell - 3, layout.top - 18, f"{HOUSES[1]}'s bench", 13, SEATS[1], "r")


def _draw_bench(canvas: Canvas, x: float, y: float, cell: float, house: int) -> None:
    """Draw one square of a bench: three planks, with the outline of the house's courier."""
    wood = blend(blend(WOOD, INK, 0.52), SEATS[house], 0.14)
    canvas.box(around(x, y, cell / 2 - 1), wood, 4)
    for side in (-1, 1):
        canvas.box(around(x + side * cell / 6, y, 0.5, cell / 2 - 1), blend(wood, INK, 0.25))
    canvas.polygon(_outline(x, y, cell * 0.2, house), wood, blend(wood, SEATS[house], 0.42), max(1, cell / 50))


def _draw_vise(canvas: Canvas, x: float, y: float, cell: float) -> None:
    """Draw a vise on its square, as seen from the side."""
    unit = cell / 100
    canvas.box(around(x, y, cell / 2 - 1), blend(INK, PANEL, 0.3), 4, STEEL, max(1, 2 * unit))
    for (left, top, right, bottom), colour in _VISE_PARTS:
        canvas.box((x + left * unit, y + top * unit, x + right * unit, y + bottom * unit), colour, 3 * unit)


def _outline(x: float, y: float, radius: float, house: int) -> list[Point]:
    """Return the corners of a house's shape: a cog for Ivory, and a diamond for Coral."""
    if house == CORAL:
        return spokes(x, y, [radius * 1.14] * 4)
    return spokes(x, y, [radius * share for share in (1, 1, 0.82, 0.82)] * 10, -0.08)


def _draw_courier(canvas: Canvas, x: float, y: float, radius: float, house: int) -> None:
    """Draw a house's courier, with its shadow and its initial."""
    colour = SEATS[house]
    canvas.polygon(_outline(x, y + radius * 0.1, radius, house), INK, INK, radius * 0.14)
    canvas.polygon(_outline(x, y, radius, house), colour, colour, max(0.5, radius * 0.06))
    if house == CORAL:
        canvas.text(x - radius * 0.03, y, "C", radius * 1.05, INK, bold=True)
        return
    canvas.box(around(x, y, radius * 0.075, radius * 0.36), INK)  # an I with serifs, which the font lacks
    for end in (-1, 1):
        canvas.box(around(x, y + end * radius * 0.34, radius * 0.23, radius * 0.06), INK)


def _draw_badge(canvas: Canvas, x: float, y: float, radius: float, won: bool) -> None:
    """Draw a disc that holds a star, for the winner, or else a flag, for the lead."""
    canvas.disc(x, y, radius + 1, BRASS, INK, 1.5)
    if won:
        canvas.polygon(spokes(x, y, [radius * 0.75, radius * 0.33] * 5), INK)
    else:
        pole, top = x - radius * 0.33, y - radius * 0.58
        canvas.line([(pole, top), (pole, y + radius * 0.6)], INK, radius * 0.17)
        canvas.polygon([(pole, top), (x + radius * 0.66, y - radius * 0.2), (pole, y + radius * 0.2)], INK)


def _draw_track(canvas: Canvas, layout: _Layout, step: Step) -> None:
    """Draw the way that a step took each courier: Ivory's as a line and Coral's in dots, a little apart."""
    dx, dy = DIRECTIONS[step.gear]
    cell = layout.cell
    for house in range(2):
        if step.before[house] == step.after[house]:
            continue
        colour = blend(SEATS[house], PAPER, 0.25)
        offset = cell * (-0.09 if house == IVORY else 0.09)
        x, y = (coordinate + offset for coordinate in layout.centre(step.before[house]))
        way = [(x + dx * cell * dot / 8, y + dy * cell * dot / 8) for dot in range(9)]
        if house == IVORY:
            canvas.line([way[0], way[-1]], colour, cell * 0.035)
        else:
            for dot in way:
                canvas.line([dot], colour, cell * 0.055)
        if step.event == "move":  # a shove has a sign of its own there
            canvas.chevron(way[4], (dx, dy), cell * 0.08, colour, cell * 0.04)


def _draw_clash(canvas: Canvas, layout: _Layout, step: Step, size: float) -> None:
    """Draw the sign of a burn or a shove, on the edge of the square where it happened."""
    dx, dy = DIRECTIONS[step.gear]
    x, y = layout.centre(step.after[step.house])
    _draw_sign(canvas, x + dx * layout.cell / 2, y + dy * layout.cell / 2, size, step)


def _draw_sign(canvas: Canvas, x: float, y: float, size: float, step: Step) -> None:
    """Draw a burst for a burn, two chevrons for a shove, and nothing for a move."""
    dx, dy = DIRECTIONS[step.gear]
    if step.event == "burn":
        canvas.polygon(spokes(x, y, [size * 1.15, size * 0.55] * 8), _FIRE, INK, 1)
        canvas.polygon(spokes(x, y, [size * 0.55, size * 0.3] * 8), PAPER)
    elif step.event == "shove":
        canvas.disc(x, y, size, INK, SEATS[step.house], size * 0.13)
        for ahead in (0, 0.48):
            tip = x + dx * size * ahead, y + dy * size * ahead
            canvas.chevron(tip, (dx, dy), size * 0.38, SEATS[step.house], size * 0.17)


def _draw_cards(canvas: Canvas, view: MainspringView, marching: bool) -> None:
    """Draw a row of six cards below the floor: one for each step of the last march, and blanks for the rest."""
    top = canvas.height - 84
    pitch = (canvas.width - 2 * MARGIN + 8) / 6
    if view.march:
        canvas.text(MARGIN, top - 13, "the march" if marching else "the last march", 13, MUTED, "l")
    elif view.wind == 1:
        canvas.text(MARGIN, top - 13, "no march yet", 13, MUTED, "l")
    if view.gears:
        canvas.text(canvas.width - MARGIN, top - 13, f"wound: {' '.join(view.gears)}", 13, PAPER, "r")
    for index in range(6):
        left = MARGIN + index * pitch
        middle = left + pitch / 2 - 4
        card = (left, top, left + pitch - 8, top + 64)
        if index < len(view.march):
            is_running = marching and index == len(view.march) - 1
            canvas.box(card, PANEL, 9, SEATS[view.march[index].house] if is_running else None, 2)
            _draw_step(canvas, middle, top, view.march[index])
        else:
            canvas.box(card, None, 9, PANEL, 1.5)
            canvas.text(middle, top + 32, str(index + 1), 18, STEEL)


def _draw_step(canvas: Canvas, middle: float, top: float, step: Step) -> None:
    """Draw a step on its card: the courier, an arrow, the sign of a burn or a shove, and a few words."""
    colour = SEATS[step.house]
    dx, dy = DIRECTIONS[step.gear]
    x = middle + 15 if step.event == "move" else middle  # a move has no sign, so the rest is centred
    y = top + 22
    _draw_courier(canvas, x - 31, y, 12, step.house)
    canvas.line([(x - 9 * dx, y - 9 * dy), (x + 9 * dx, y + 9 * dy)], colour, 2.6)
    canvas.chevron((x + 9 * dx, y + 9 * dy), (dx, dy), 7, colour, 2.6)
    _draw_sign(canvas, x + 30, y, 11, step)
    words = {"move": f"to {step.after[step.house]}", "burn": "burns", "shove": "shoves"}[step.event]
    canvas.text(middle, top + 49, f"{step.gear}, {words}", 14, MUTED if step.event == "move" else PAPER)
