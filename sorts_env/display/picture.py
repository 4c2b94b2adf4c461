"""Sorts as a picture: the case, both sticks, and what each pair is worth."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from duel_core.display.canvas import (
    BRASS,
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
    around,
    blend,
    spokes,
)
from sorts_env.display.text import columns
from sorts_env.view import DARK, GONE, SortsView

if TYPE_CHECKING:
    from sorts_env.game import Sorts

_TOP, _SIDE, _RIM = 60, 396, 9  # in pixels: the top edge of the case, the length of its side, and its rim
_LEFT, _RIGHT = MARGIN + _SIDE + 20, WIDTH - MARGIN  # the edges of the column beside the case
_HOLLOW = blend(WOOD, INK, 0.8)
_DARK_METAL = blend(STEEL, INK, 0.12)
_PALE_METAL = (196, 204, 214)
_RISES = dict.fromkeys("gp", 0.24) | dict.fromkeys("acejmno", 0.14)  # raised by this, a letter looks centred


def draw(game: "Sorts", view: SortsView, second: int | None = None) -> np.ndarray:
    """Return the picture of a view. `second` is the place of a second turned sort, before the turn is settled."""
    canvas = Canvas()
    canvas.heading("Sorts", _status(view), view.mover is None)
    _draw_case(canvas, view, second)
    for seat in range(2):
        _draw_stick(canvas, game, view, seat, _TOP + 92 * seat)
    _draw_worths(canvas, game, view, _TOP + 184)
    legend = {"dark": DARK, "marked": "a", "turned": "a", "claimed": GONE}
    for index, (word, face) in enumerate(legend.items()):
        x = _LEFT + (_RIGHT - _LEFT) * (index + 0.5) / 4
        canvas.box(around(x, 418, 19), _HOLLOW, 5, blend(WOOD, INK, 0.35), 1.5)
        _draw_sort(canvas, x, 418, 12, face, word == "turned")
        canvas.text(x, 449, word, 13, MUTED)
    return canvas.pixels()


def frames(game: "Sorts", view: SortsView, before: SortsView | None, move: int | None) -> list[np.ndarray]:
    """Return the pictures of one flip: the view's own, after one with both sorts turned if it was a second flip."""
    if before is None or move is None or before.turned is None or view.turned is not None:
        return [draw(game, view)]
    letter = before.case[before.turned] if view.case[move] == GONE else view.case[move]
    both = replace(before, case=before.case[:move] + letter + before.case[move + 1 :])
    return [draw(game, both, move), draw(game, view)]


def _status(view: SortsView) -> str:
    """Return the picture's heading: who is to flip, or who has won."""
    if view.mover is None:
        return "shared" if view.winner == "shared" else f"player_{view.winner} wins"
    stood = "dark" if view.turned_dark else "marked"
    flip = "first flip" if view.turned is None else f"second flip, after a {stood} sort"
    idle = " (the last turn was idle)" if view.after_idle else ""
    return f"player_{view.mover}: {flip}{idle}"


def _draw_case(canvas: Canvas, view: SortsView, second: int | None) -> None:
    """Draw the wooden case, with each place's number and its sort."""
    across = columns(len(view.case))
    cell = (_SIDE - 2 * _RIM) / across
    half_height = math.ceil(len(view.case) / across) * cell / 2
    middle = _TOP + _SIDE / 2
    frame = around(MARGIN + _SIDE / 2, middle, _SIDE / 2, half_height + _RIM)
    canvas.box(frame, WOOD, 12, blend(WOOD, PAPER, 0.2), 1.5)
    font = min(15, max(11, cell * 0.145))
    for place, face in enumerate(view.case):
        row, column = divmod(place, across)
        x = MARGIN + _RIM + (column + 0.5) * cell
        y = middle - half_height + (row + 0.5) * cell
        canvas.box(around(x, y, cell / 2 - 2.5), _HOLLOW, 6)
        canvas.text(x - cell / 2 + 7, y - cell / 2 + 4 + font * 0.6, str(place), font, blend(WOOD, PAPER, 0.7), "l")
        _draw_sort(canvas, x + cell * 0.04, y + cell * 0.06, cell * 0.285, face, place in (view.turned, second))


def _draw_sort(canvas: Canvas, x: float, y: float, radius: float, face: str, turned: bool) -> None:
    """Draw a dark sort in grooved metal, a marked one in pale metal, or a turned one in brass between brackets."""
    if face == GONE:
        canvas.disc(x, y, max(1.5, radius * 0.09), blend(WOOD, INK, 0.4))
        return
    metal = _DARK_METAL if face == DARK else _PALE_METAL
    if turned:
        metal = BRASS
    depth = radius * 0.16
    corner = radius * 0.2
    canvas.box(around(x, y + depth / 2, radius * 0.88, radius), blend(metal, INK, 0.45), corner)
    y -= depth / 2
    canvas.box(around(x, y, radius * 0.88, radius - depth / 4), metal, corner, blend(metal, PAPER, 0.25), radius / 25)
    if face == DARK:
        for drop in (0.3, 0.55):
            groove = around(x, y + radius * drop, radius * 0.6, radius * 0.05)
            canvas.box(groove, blend(metal, INK, 0.5), radius * 0.05)
        return
    canvas.text(x, y - radius * _RISES.get(face, 0), face, radius * 1.5, INK, bold=True)
    if turned:
        top, bottom = y - radius * 0.92, y + radius * 0.92 + depth
        for side in (-1, 1):
            inner, outer = x + side * radius, x + side * radius * 1.2
            canvas.line([(inner, top), (outer, top), (outer, bottom), (inner, bottom)], PAPER, max(1.3, radius * 0.1))


def _draw_stick(canvas: Canvas, game: "Sorts", view: SortsView, seat: int, top: float) -> None:
    """Draw a seat's name and points, over a rule as long as all the points, with a notch at half of them."""
    colour = SEATS[seat]
    points = view.sticks[seat]
    active = seat in (view.mover, view.winner)
    left, right = _LEFT + 14, _RIGHT - 14
    canvas.box((_LEFT, top, _RIGHT, top + 82), PANEL, 10, colour if active else None, 2)
    if seat == view.mover:
        canvas.polygon(spokes(left + 6, top + 25, [8] * 3, 0), colour)  # an arrow
    elif seat == view.winner:
        canvas.polygon(spokes(left + 7, top + 25, [10, 4.5] * 5), colour)  # a star
    canvas.text(left + 22 if active else left, top + 24, f"player_{seat}", 18, colour, "l", bold=active)
    canvas.text(right, top + 25, str(points), 28, colour, "r", bold=True)
    canvas.box((left, top + 48, right, top + 70), INK, 3)
    pitch = (right - left - 6) / sum(game.worths)
    blocks = [(point, point + 1) for point in range(points)]
    if points and pitch < 4:  # a block for each point would be too thin to see
        blocks = [(0, points)]
    for start, stop in blocks:
        canvas.box((left + 4 + start * pitch, top + 51, left + max(5.5, 2.7 + stop * pitch), top + 66), colour, 1)
    canvas.line([(left, top + 47), (left, top + 69), (right, top + 69), (right, top + 47)], MUTED, 2)
    canvas.polygon(spokes((left + right) / 2, top + 44, [4.5] * 3, math.pi / 2), MUTED)


def _draw_worths(canvas: Canvas, game: "Sorts", view: SortsView, top: float) -> None:
    """Draw a card for each pair, with its letter and its worth. Claimed pairs are struck out."""
    canvas.box((_LEFT, top, _RIGHT, top + 142), PANEL, 10)
    canvas.text(_LEFT + 14, top + 17, "pairs and their worths", 13, MUTED, "l")
    rows = 2 if game.pairs > 4 else 1
    across = math.ceil(game.pairs / rows)
    pitch = (_RIGHT - _LEFT - 16) / across
    card = blend(PANEL, STEEL, 0.4)
    for index, (letter, worth) in enumerate(zip(game.letters, game.worths, strict=True)):
        row, column = divmod(index, across)
        x = _LEFT + 8 + (column + 0.5) * pitch
        y = top + 84 + (row - (rows - 1) / 2) * 52
        claimed = letter in view.claimed
        colour = blend(STEEL, MUTED, 0.3) if claimed else PAPER
        canvas.box(around(x, y, pitch / 2 - 2, 24), None if claimed else card, 5, card)
        canvas.text(x, y - 11, letter, 19, colour, bold=not claimed)
        canvas.text(x, y + 12, str(worth), 14 if pitch > 40 or worth < 100 else 10, colour if claimed else BRASS)
        if claimed:
            canvas.line([(x - pitch / 2 + 7, y + 18), (x + pitch / 2 - 7, y - 18)], colour, 1.5)
