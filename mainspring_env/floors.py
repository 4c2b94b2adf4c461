"""The floors on which a game may be played, and the fixed lists of drawn floors.

A *drawn* floor is 7×3, with the couriers on a2 and g2, two to six vises in columns b to f, and a way from one courier
to the other. They are listed by the SHA-256 of their drawings. The first of each kind, up to reflection, is held out
until there are 128. The training floors are those of all other kinds. None of this may ever change.
"""

import re
from collections.abc import Sequence
from functools import cache, cached_property
from hashlib import sha256
from itertools import combinations, starmap
from typing import Any

import numpy as np

from duel_core import InputError
from duel_core.io import inputs
from mainspring_env.floor import CUT_OFF, FLOORS, VISE, Floor, ahead_of, distances_to, to_benches

DRAWN, ALL, HELD_OUT = "drawn", "all", "held-out"
SAMPLE = 128  # floors are held out, and so many training floors are graded
MAX_FLOORS = 1 << 14
MAX_PLACINGS = 1 << 22  # floors × squares²
MAX_CELLS = 1 << 18  # floors × squares, which those two imply

_EMPTY = "......./I.....C/......."


class Floors:
    """Floors of one size, by number. Each array has a row for each, as `Floor` has it."""

    def __init__(self, drawings: Sequence[str]) -> None:
        self.drawings, rows = tuple(drawings), drawings[0].split("/")
        self.height, self.width, self.squares = len(rows), len(rows[0]), len(rows) * len(rows[0])
        marks = np.frombuffer("".join(drawings).replace("/", "").encode(), "S1").reshape(len(drawings), -1)
        self.vises = marks == VISE.encode()
        self.starts = np.stack([(marks == mark).argmax(axis=1) for mark in (b"I", b"C")], axis=1)
        self.ahead = ahead_of(self.vises, self.width)
        self.rung_tables: tuple[np.ndarray, ...] = ()  # which all games on these floors share, once one needs them
        self._made: dict[int, Floor] = {}

    @cached_property
    def distances(self) -> np.ndarray:
        return to_benches(self.ahead, self.vises, self.width)

    def __len__(self) -> int:
        return len(self.drawings)

    def __getitem__(self, number: int) -> Floor:
        if number not in self._made:
            self._made[number] = floor = Floor(tuple(self.drawings[number].split("/")))
            vars(floor).update(ahead=self.ahead[number], distances=self.distances[number])
        return self._made[number]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {drawing: number for number, drawing in enumerate(self.drawings)}

    def number(self, floor: Any) -> int:
        """That of a floor as people type it."""
        drawing = floor if isinstance(floor, str) and floor in self._numbers else Floor.read(floor).drawing
        if drawing not in self._numbers:
            raise InputError(f"the floor {drawing} is not in use in this game; to play on it, set the option floor")
        return self._numbers[drawing]


def kind_of(drawing: str) -> str:
    """One name for a floor's vises and all their reflections."""
    rows = re.sub("[IC]", ".", drawing).split("/")
    return min(turned for each in ("/".join(rows), "/".join(rows[::-1])) for turned in (each, each[::-1]))


@cache
def _lists() -> dict[str, tuple[str, ...]]:
    inner = [at for at in range(len(_EMPTY)) if 1 <= at % 8 <= 5]
    every = []
    for vises in (each for count in range(2, 7) for each in combinations(inner, count)):
        marks = list(_EMPTY)
        for at in vises:
            marks[at] = VISE
        every.append("".join(marks))
    floors = Floors(sorted(every, key=lambda drawing: sha256(drawing.encode()).digest()))
    ivory, coral = floors.starts[0]
    passable = distances_to(floors.ahead, np.arange(floors.squares) == coral)[:, ivory] < CUT_OFF
    held: dict[str, str] = {}
    training = []
    for drawing in np.array(floors.drawings)[passable].tolist():
        if (kind := kind_of(drawing)) not in held and len(held) < SAMPLE:
            held[kind] = drawing
        if kind not in held:
            training.append(drawing)
    return {ALL: tuple(training), HELD_OUT: tuple(held.values())}


def training() -> tuple[str, ...]:
    """The drawings of all training floors. `floors=N` uses the first N."""
    return _lists()[ALL]


def held_out() -> tuple[str, ...]:
    return _lists()[HELD_OUT]


@cache
def _held_kinds() -> frozenset[str]:
    return frozenset(map(kind_of, held_out()))


def is_held_out(drawing: str) -> bool:
    """Whether a floor has the vises of a held-out floor, or of a reflection of one."""
    return kind_of(drawing) in _held_kinds()


def _split(text: str) -> list[str]:
    """Drawings on one line each; or else with commas or blank lines between them."""
    words = re.findall(r"""[^\s,;\[\]"'\ufeff]+""", text)
    if all(word.lower() in FLOORS or {"I", "C"} <= set(word.upper()) for word in words):
        return words
    return [each for each in re.split(r"[,;]|\n\s*\n", text) if each.strip()]


def _listed(number: int, floor: Any) -> Floor:
    try:
        return Floor.read(floor)
    except InputError as error:
        raise InputError(f"in floor {number} of the list, {error}") from None


def read_option(floors: Any) -> str | int | list[str]:
    """The option `floors` in its one spelling."""
    if word := inputs.matching(floors, (ALL, HELD_OUT)):
        return word
    if isinstance(floors, str) and re.fullmatch(r"[1-9],[0-9]{3}", floors):
        floors = floors.replace(",", "")
    if isinstance(floors, str) and not re.fullmatch(r"[\s0-9+-]*|first [0-9]+", floors):
        if not re.search("[.#]", floors) and not FLOORS.keys() & set(re.findall("[a-z]+", floors.lower())):
            raise InputError(f"floors must be a number, {ALL}, {HELD_OUT} or drawings, not {inputs.shown(floors)}")
        floors = _split(floors)
    if isinstance(floors, str) or not isinstance(floors, Sequence | np.ndarray):
        count = floors.removeprefix("first ") if isinstance(floors, str) else floors
        return ALL if (count := inputs.whole_number(count, "floors", 1, len(training()))) == len(training()) else count
    if not 1 <= len(listed := inputs.items(floors, "floors")) <= MAX_FLOORS:
        raise InputError(f"a list of floors holds from 1 to {MAX_FLOORS:,} drawings, not {len(listed):,}")
    first = _listed(1, listed[0])
    if (placings := len(listed) * first.squares**2) > MAX_PLACINGS:
        raise InputError(f"the limit for floors × squares² is {MAX_PLACINGS:,}, and this list has {placings:,}")
    drawings = []
    for floor in starmap(_listed, enumerate(listed, 1)):
        if (floor.width, floor.height) != (first.width, first.height):
            sizes = (f"{each.drawing} is {each.width}×{each.height}" for each in (first, floor))
            raise InputError(f"floors must be of one size, but {' and '.join(sizes)}")
        drawings.append(floor.drawing)
    return list(dict.fromkeys(drawings))


@cache
def _whole(name: str) -> Floors:
    return Floors(_lists()[name])


def named(option: str | int | Sequence[str]) -> Floors:
    """The floors that a result of `read_option` stands for."""
    if isinstance(option, str):
        return _whole(option)
    return Floors(training()[:option] if isinstance(option, int) else option)
