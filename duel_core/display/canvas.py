"""Smooth shapes and text on Pillow, and the colours that all pictures share. It needs no display or system font."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from duel_core.display.notebook import Picture

Colour = tuple[int, int, int]
Point = tuple[float, float]
Box = tuple[float, float, float, float]  # left, top, right, bottom

INK: Colour = (24, 28, 35)
PANEL: Colour = (38, 44, 54)
STEEL: Colour = (84, 94, 109)
MUTED: Colour = (156, 166, 180)
PAPER: Colour = (244, 238, 224)
BRASS: Colour = (240, 190, 84)
WOOD: Colour = (139, 96, 58)
SEATS: tuple[Colour, Colour] = (PAPER, (240, 112, 90))

WIDTH, HEIGHT = 720, 480  # of every picture whose board fits
MARGIN = 24
_FINE = 3  # Pillow draws jagged edges, so shapes are drawn this many times too large, then shrunk


def blend(first: Colour, second: Colour, share: float) -> Colour:
    """The first colour with a share of the second."""
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(first, second, strict=True))
    return red, green, blue


def around(x: float, y: float, reach: float, upright: float | None = None) -> Box:
    """The box that reaches this far from a centre, sideways and (if that differs) up and down."""
    upright = reach if upright is None else upright
    return x - reach, y - upright, x + reach, y + upright


def spokes(x: float, y: float, radii: Sequence[float], start: float = -math.pi / 2) -> list[Point]:
    """Points at even angles round a centre: the corners of a star, a cog or a regular polygon."""
    angles = (start + math.tau * index / len(radii) for index in range(len(radii)))
    return [(x + r * math.cos(angle), y + r * math.sin(angle)) for r, angle in zip(radii, angles, strict=True)]


@lru_cache(maxsize=64)
def _font(size: float) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(round(size * _FINE))


def text_width(text: str, size: float) -> float:
    """The width in pixels of one line of text."""
    return _font(size).getlength(text) / _FINE


def _fine(points: Sequence[Point]) -> list[Point]:
    """Points of the finished picture as points of the larger one that is drawn."""
    return [(x * _FINE, y * _FINE) for x, y in points]


class Canvas:
    """A picture that is being drawn. All lengths are in pixels of the finished picture."""

    def __init__(self, width: int = WIDTH, height: int = HEIGHT, colour: Colour = INK) -> None:
        self.width, self.height = width, height
        self._image = Image.new("RGB", (width * _FINE, height * _FINE), colour)
        self._pen = ImageDraw.Draw(self._image)

    def box(
        self, box: Box, fill: Colour | None, radius: float = 0, edge: Colour | None = None, weight: float = 1
    ) -> None:
        """Draw a rectangle whose corners have this radius, with an outline of the colour `edge` if one is given."""
        left, top, right, bottom = (round(side * _FINE) for side in box)
        corners = (left, top, max(left, right - 1), max(top, bottom - 1))
        self._pen.rounded_rectangle(corners, round(radius * _FINE), fill, edge, round(weight * _FINE))

    def disc(
        self, x: float, y: float, radius: float, fill: Colour | None, edge: Colour | None = None, weight: float = 1
    ) -> None:
        self._pen.ellipse([side * _FINE for side in around(x, y, radius)], fill, edge, round(weight * _FINE))

    def polygon(
        self, points: Sequence[Point], fill: Colour | None, edge: Colour | None = None, weight: float = 1
    ) -> None:
        if fill is not None:
            self._pen.polygon(_fine(points), fill)
        if edge is not None:
            self.line([*points, points[0]], edge, weight)

    def line(self, points: Sequence[Point], colour: Colour, weight: float = 1) -> None:
        """Draw a line with round ends and joints."""
        self._pen.line(_fine(points), colour, max(1, round(weight * _FINE)))
        for x, y in points:
            self.disc(x, y, weight / 2 - 0.5 / _FINE, colour)

    def chevron(self, tip: Point, way: Point, size: float, colour: Colour, weight: float) -> None:
        """Draw an arrow's head that points along the unit vector `way`."""
        x, y = tip
        dx, dy = way[0] * size, way[1] * size
        self.line([(x - dx - dy, y - dy - dx), tip, (x - dx + dy, y - dy + dx)], colour, weight)

    def text(
        self, x: float, y: float, text: str, size: float, colour: Colour, align: str = "m", bold: bool = False
    ) -> None:
        """Draw one line, centred on `y`, with its left end ("l"), middle ("m") or right end ("r") at `x`."""
        stroke = max(1, round(size * _FINE / 45)) if bold else 0
        self._pen.text((x * _FINE, y * _FINE), text, colour, _font(size), f"{align}m", stroke_width=stroke)

    def heading(self, title: str, status: str, final: bool) -> None:
        """Draw the game's name, and at the right its status. A `final` status, the result, goes on a plaque."""
        self.text(MARGIN, 30, title, 24, BRASS, "l", bold=True)
        right = self.width - MARGIN
        if final:
            self.box((right - text_width(status, 18) - 28, 14, right, 46), BRASS, 8)
            self.text(right - 14, 30, status, 18, INK, "r", bold=True)
        else:
            self.text(right, 30, status, 18, PAPER, "r")

    def pixels(self) -> np.ndarray:
        """The picture as a new array of bytes, of the shape (height, width, 3)."""
        return np.array(self._image.reduce(_FINE)).view(Picture)
