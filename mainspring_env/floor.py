"""Floors: reading a drawing, naming squares, and distances. Squares are numbered row by row from the top left."""

import re
from dataclasses import dataclass
from functools import cached_property
from string import ascii_lowercase
from typing import Any

import numpy as np

from duel_core import InputError
from duel_core.io.inputs import shown

FLOORS = {"standard": "....../I.#..C/......", "crowded": "..#..../I#...#C/....#.."}
HOUSES = ("Ivory", "Coral")
MAX_SIDE = 26
VISE = "#"
CUT_OFF = 30_000  # the distance of a square from which the bench cannot be reached


def _unlabelled(drawing: str) -> str:
    """A drawing without the row numbers and column letters that a printed floor has."""
    lines = [line for line in drawing.splitlines() if line.strip()]
    if lines and ascii_lowercase.startswith("".join(lines[-1].split()).lower()):
        lines.pop()
    labelled = [found for line in lines if (found := re.fullmatch(r"\s*([0-9]+)\s(.*)", line))]
    if not lines or len(labelled) < len(lines):
        return drawing
    if [found[1] for found in labelled] != [str(row) for row in range(len(lines), 0, -1)]:
        raise InputError("a floor is drawn top row first, so its row numbers must count down to 1")
    return "/".join(found[2] for found in labelled)


def ahead_of(vises: np.ndarray, width: int) -> np.ndarray:
    """[floor, square, gear]: the next square that way, or the same square if a wall or a vise is there."""
    squares = np.arange(vises.shape[1], dtype=np.int16)[:, None]
    rows, columns = squares // width + np.array([-1, 1, 0, 0]), squares % width + np.array([0, 0, -1, 1])
    inside = (rows >= 0) & (rows < len(squares) // width) & (columns >= 0) & (columns < width)
    targets = np.where(inside, rows * width + columns, squares).astype(np.int16)
    return np.where(vises[:, targets], squares, targets)


def distances_to(ahead: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """[floor, square]: the steps to the nearest of the free squares that are marked as `goals`."""
    cells = (ahead + np.arange(0, ahead[..., 0].size, ahead.shape[1])[:, None, None]).reshape(-1, 4)
    distances, steps = np.full(len(cells), CUT_OFF, np.int16), 0
    reached = np.flatnonzero(np.broadcast_to(goals, ahead.shape[:2]))
    while len(reached):
        distances[reached], steps, beside = steps, steps + 1, np.zeros(len(cells), np.bool_)
        beside[cells[reached]] = True
        reached = np.flatnonzero(beside & (distances == CUT_OFF))
    return distances.reshape(ahead.shape[:2])


def to_benches(ahead: np.ndarray, vises: np.ndarray, width: int) -> np.ndarray:
    """[floor, house, square]: the steps to the house's bench, round the vises."""
    columns = np.arange(vises.shape[1]) % width
    return np.stack([distances_to(ahead, (columns == bench) & ~vises) for bench in (width - 1, 0)], axis=1)


@dataclass(frozen=True)
class Floor:
    rows: tuple[str, ...]  # top row first

    @classmethod
    def read(cls, floor: Any) -> "Floor":
        """A floor from its name or its drawing, with rows split by `/` or line ends, or labelled as it prints."""
        advice = f"choose from: {', '.join(FLOORS)}; or draw one with . # I C, such as {FLOORS['standard']}"
        if not isinstance(floor, str):
            raise InputError(f"unknown floor {shown(floor)}; {advice}")
        text = floor.replace("\ufeff", "").strip()
        drawing = _unlabelled(FLOORS.get(text.lower(), text))
        if stray := re.search(r"[^.#ICic/\s]", drawing):
            raise InputError(f"unknown floor {shown(floor)}: a drawing has no {stray[0]!r}; {advice}")
        drawing = drawing.upper()
        rows = tuple(row for line in re.split(r"[/\r\n]+", drawing) if (row := "".join(line.split())))
        widths = sorted({len(row) for row in rows})
        if rows and max(len(rows), widths[-1]) > MAX_SIDE:
            raise InputError(f"the floor is {widths[-1]}×{len(rows)}, and the limit is {MAX_SIDE}×{MAX_SIDE}")
        if len(widths) > 1:
            raise InputError(f"the floor is ragged: its rows have {', '.join(str(len(row)) for row in rows)} squares")
        for name in HOUSES:
            if (found := drawing.count(name[0])) != 1:
                raise InputError(f"a floor needs one {name[0]} for {name}'s courier, and this one has {found}")
        made = cls(rows)
        for house, square in enumerate(made.starts):
            made.check_courier(house, square)
        return made

    def check_courier(self, house: int, square: int) -> None:
        """Raise unless a courier can stand here in an unfinished match."""
        courier = f"{HOUSES[house]}'s courier on {self.name(square)}"
        if square in self.vises:
            raise InputError(f"{courier} stands in a vise")
        if self.distances[house, square] == 0:
            raise InputError(f"{courier} is on its bench already")
        if self.distances[house, square] == CUT_OFF:
            raise InputError(f"{courier} is walled in: it has no way to its bench")

    @property
    def width(self) -> int:
        return len(self.rows[0])

    @property
    def height(self) -> int:
        return len(self.rows)

    @property
    def squares(self) -> int:
        return self.width * self.height

    @property
    def drawing(self) -> str:
        return "/".join(self.rows)

    @property
    def option(self) -> str:
        """The floor's name if it has one, or else its drawing."""
        return next((name for name, known in FLOORS.items() if known == self.drawing), self.drawing)

    @property
    def starts(self) -> tuple[int, int]:
        flat = "".join(self.rows)
        return flat.index("I"), flat.index("C")

    @cached_property
    def vises(self) -> frozenset[int]:
        return frozenset(square for square, mark in enumerate("".join(self.rows)) if mark == VISE)

    @property
    def _blocked(self) -> np.ndarray:
        return np.array([[mark == VISE for mark in "".join(self.rows)]])

    @cached_property
    def ahead(self) -> np.ndarray:
        """[square, gear], as `ahead_of` gives it."""
        return ahead_of(self._blocked, self.width)[0]

    @cached_property
    def distances(self) -> np.ndarray:
        """[house, square]: the steps to the house's bench."""
        return to_benches(self.ahead[None], self._blocked, self.width)[0]

    def standing_room(self, house: int) -> np.ndarray:
        """The squares on which a house's courier can stand in an unfinished match."""
        return np.flatnonzero((self.distances[house] > 0) & (self.distances[house] < CUT_OFF))

    def name(self, square: int) -> str:
        row, column = divmod(square, self.width)
        return f"{ascii_lowercase[column]}{self.height - row}"

    def square(self, name: Any) -> int:
        found = re.fullmatch(r"([a-z])\s*([0-9]{1,2})", name.strip().lower()) if isinstance(name, str) else None
        column, row = (ascii_lowercase.index(found[1]), int(found[2])) if found else (0, 0)
        if column >= self.width or not 1 <= row <= self.height:
            last = self.name(self.width - 1)
            raise InputError(f"there is no square {shown(name)}; the floor runs from a1 to {last}")
        return (self.height - row) * self.width + column
