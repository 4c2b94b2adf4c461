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
    """Return a drawing without the row numbers and column letters that a printed floor has."""
    lines = [line for line in drawing.splitlines() if line.strip()]
    if lines and ascii_lowercase.startswith("".join(lines[-1].split()).lower()):
        lines.pop()
    matches = [re.fullmatch(r"\s*([0-9]+)\s(.*)", line) for line in lines]
    labelled = [match.groups() for match in matches if match]
    if not lines or len(labelled) < len(lines):
        return drawing
    if [label for label, _ in labelled] != [str(row) for row in range(len(lines), 0, -1)]:
        raise InputError("a floor is drawn top row first, so its row numbers must count down to 1")
    return "/".join(marks for _, marks in labelled)


def _read_rows(floor: Any) -> tuple[str, ...]:
    """Return the rows of a floor's name or drawing, in upper case and without spaces."""
    advice = f"choose from: {', '.join(FLOORS)}; or draw one with . # I C, such as {FLOORS['standard']}"
    if not isinstance(floor, str):
        raise InputError(f"unknown floor {shown(floor)}; {advice}")
    text = floor.replace("\ufeff", "").strip()
    drawing = _unlabelled(FLOORS.get(text.lower(), text))
    if stray := re.search(r"[^.#ICic/\s]", drawing):
        raise InputError(f"unknown floor {shown(floor)}: a drawing has no {stray[0]!r}; {advice}")
    rows = ("".join(line.split()) for line in re.split(r"[/\r\n]+", drawing.upper()))
    return tuple(row for row in rows if row)


def ahead_of(vises: np.ndarray, width: int) -> np.ndarray:
    """Return, for each [floor, square, gear], the next square that way, or the same if a wall or a vise is there."""
    squares = np.arange(vises.shape[1], dtype=np.int16)[:, None]
    rows = squares // width + np.array([-1, 1, 0, 0])
    columns = squares % width + np.array([0, 0, -1, 1])
    inside = (rows >= 0) & (rows < len(squares) // width) & (columns >= 0) & (columns < width)
    targets = np.where(inside, rows * width + columns, squares).astype(np.int16)
    return np.where(vises[:, targets], squares, targets)


def distances_to(ahead: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """Return, for each [floor, square], the steps to the nearest square that is true in `goals`, or CUT_OFF.

    It is one breadth-first search over the squares of all floors, numbered in a row.
    """
    floors, squares, _ = ahead.shape
    neighbours = (ahead + squares * np.arange(floors)[:, None, None]).reshape(-1, 4)
    distances = np.full(floors * squares, CUT_OFF, np.int16)
    frontier = np.flatnonzero(np.broadcast_to(goals, (floors, squares)))
    steps = 0
    while len(frontier):
        distances[frontier] = steps
        steps += 1
        adjacent = np.zeros(floors * squares, np.bool_)
        adjacent[neighbours[frontier]] = True
        frontier = np.flatnonzero(adjacent & (distances == CUT_OFF))
    return distances.reshape(floors, squares)


def to_benches(ahead: np.ndarray, vises: np.ndarray, width: int) -> np.ndarray:
    """Return, for each [floor, house, square], the steps to the house's bench, round the vises."""
    columns = np.arange(vises.shape[1]) % width
    return np.stack([distances_to(ahead, (columns == bench) & ~vises) for bench in (width - 1, 0)], axis=1)


@dataclass(frozen=True)
class Floor:
    """One floor, as the rows of its drawing, top row first."""

    rows: tuple[str, ...]

    @classmethod
    def read(cls, floor: Any) -> "Floor":
        """Read a floor from its name or its drawing, with rows split by `/` or line ends, or labelled as it prints."""
        rows = _read_rows(floor)
        widths = sorted({len(row) for row in rows})
        if rows and max(len(rows), widths[-1]) > MAX_SIDE:
            raise InputError(f"the floor is {widths[-1]}×{len(rows)}, and the limit is {MAX_SIDE}×{MAX_SIDE}")
        if len(widths) > 1:
            raise InputError(f"the floor is ragged: its rows have {', '.join(str(len(row)) for row in rows)} squares")
        for name in HOUSES:
            count = "".join(rows).count(name[0])
            if count != 1:
                raise InputError(f"a floor needs one {name[0]} for {name}'s courier, and this one has {count}")
        checked = cls(rows)
        for house, square in enumerate(checked.starts):
            checked.check_courier(house, square)
        return checked

    def check_courier(self, house: int, square: int) -> None:
        """Raise `InputError` unless a house's courier can stand on this square in an unfinished match."""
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
        """The squares on which Ivory's courier and Coral's begin."""
        flat = "".join(self.rows)
        return flat.index("I"), flat.index("C")

    @cached_property
    def vises(self) -> frozenset[int]:
        return frozenset(square for square, mark in enumerate("".join(self.rows)) if mark == VISE)

    @property
    def _vise_flags(self) -> np.ndarray:
        return np.array([[mark == VISE for mark in "".join(self.rows)]])

    @cached_property
    def ahead(self) -> np.ndarray:
        """The next square for each [square, gear], which is the same square if a wall or a vise is there."""
        return ahead_of(self._vise_flags, self.width)[0]

    @cached_property
    def distances(self) -> np.ndarray:
        """The steps to the house's bench, for each [house, square]."""
        return to_benches(self.ahead[None], self._vise_flags, self.width)[0]

    def standing_room(self, house: int) -> np.ndarray:
        """Return the squares on which a house's courier can stand in an unfinished match."""
        return np.flatnonzero((self.distances[house] > 0) & (self.distances[house] < CUT_OFF))

    def name(self, square: int) -> str:
        """Return a square's name, such as `a2`. Row 1 is at the bottom."""
        row, column = divmod(square, self.width)
        return f"{ascii_lowercase[column]}{self.height - row}"

    def square(self, name: Any) -> int:
        """Return the number of the square that has this name."""
        match = re.fullmatch(r"([a-z])\s*([0-9]{1,2})", name.strip().lower()) if isinstance(name, str) else None
        if match:
            column, row = ascii_lowercase.index(match[1]), int(match[2])
            if column < self.width and 1 <= row <= self.height:
                return (self.height - row) * self.width + column
        raise InputError(f"there is no square {shown(name)}; the floor runs from a1 to {self.name(self.width - 1)}")
