"""The floors on which a game may be played, and the fixed lists of drawn floors.

A *drawn* floor is 7×3, with the couriers on a2 and g2, two to six vises in columns b to f, and a way from one courier
to the other. They are listed by the SHA-256 of their drawings. Floors that are reflections of one another have one
*pattern*. The first floor of each pattern is held out until there are 128, and the floors of all other patterns are the
training floors. None of this may ever change.
"""

import re
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from hashlib import sha256
from itertools import combinations
from typing import Any

import numpy as np

from duel_core import InputError, inputs
from mainspring_env.floor import CUT_OFF, FLOORS, VISE, Floor, ahead_of, distances_to, to_benches

DRAWN, ALL, HELD_OUT = "drawn", "all", "held-out"
SAMPLE = 128  # how many floors are held out, and how many training floors are graded
MAX_FLOORS = 1 << 14
MAX_PLACINGS = 1 << 22  # the limit for floors × squares², which bounds the ways to place both couriers
MAX_CELLS = 1 << 18  # the most that floors × squares can be, under those two limits

_EMPTY = "......./I.....C/......."


class Floors:
    """Floors of one size, by number. Its arrays hold what a `Floor` holds, with a row for each floor."""

    def __init__(self, drawings: Sequence[str]) -> None:
        self.drawings = tuple(drawings)
        rows = drawings[0].split("/")
        self.height = len(rows)
        self.width = len(rows[0])
        self.squares = self.height * self.width
        marks = np.frombuffer("".join(drawings).replace("/", "").encode(), "S1").reshape(len(drawings), -1)
        self.vises = marks == VISE.encode()
        self.starts = np.stack([(marks == mark).argmax(axis=1) for mark in (b"I", b"C")], axis=1)
        self.ahead = ahead_of(self.vises, self.width)
        self.rung_tables: tuple[np.ndarray, ...] = ()  # filled by the first game on these floors that needs them
        self._by_number: dict[int, Floor] = {}

    @cached_property
    def distances(self) -> np.ndarray:
        return to_benches(self.ahead, self.vises, self.width)

    def __len__(self) -> int:
        return len(self.drawings)

    def __getitem__(self, number: int) -> Floor:
        if number not in self._by_number:
            floor = Floor(tuple(self.drawings[number].split("/")))
            vars(floor).update(ahead=self.ahead[number], distances=self.distances[number])  # its cached properties
            self._by_number[number] = floor
        return self._by_number[number]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {drawing: number for number, drawing in enumerate(self.drawings)}

    def number(self, floor: Any) -> int:
        """Return the number of a floor that is given by its name or its drawing."""
        drawing = floor if isinstance(floor, str) and floor in self._numbers else Floor.read(floor).drawing
        if drawing not in self._numbers:
            raise InputError(f"the floor {drawing} is not in use in this game; to play on it, set the option floor")
        return self._numbers[drawing]


def _pattern(drawing: str) -> str:
    """Return one name for a floor's vises and all their reflections: the least of the four drawings."""
    rows = re.sub("[IC]", ".", drawing).split("/")
    upright = "/".join(rows)
    flipped = "/".join(rows[::-1])
    return min(upright, upright[::-1], flipped, flipped[::-1])


def _drawn_floors() -> list[str]:
    """Return the drawing of every drawn floor, in the order of their SHA-256."""
    inner = [at for at in range(len(_EMPTY)) if 1 <= at % 8 <= 5]  # columns b to f; a row and its slash take 8 marks
    drawings = []
    for count in range(2, 7):
        for vises in combinations(inner, count):
            marks = list(_EMPTY)
            for at in vises:
                marks[at] = VISE
            drawings.append("".join(marks))
    floors = Floors(sorted(drawings, key=lambda drawing: sha256(drawing.encode()).digest()))
    ivory, coral = floors.starts[0]
    passable = distances_to(floors.ahead, np.arange(floors.squares) == coral)[:, ivory] < CUT_OFF
    return np.array(floors.drawings)[passable].tolist()


@cache
def _lists() -> dict[str, tuple[str, ...]]:
    """Part the drawn floors into the training floors, under ALL, and those that are HELD_OUT."""
    held: dict[str, str] = {}  # by pattern
    rest = []
    for drawing in _drawn_floors():
        pattern = _pattern(drawing)
        if len(held) < SAMPLE:
            held.setdefault(pattern, drawing)
        if pattern not in held:
            rest.append(drawing)
    return {ALL: tuple(rest), HELD_OUT: tuple(held.values())}


def training() -> tuple[str, ...]:
    """Return the drawings of all training floors. `floors=N` uses the first N."""
    return _lists()[ALL]


def held_out() -> tuple[str, ...]:
    """Return the drawings of the floors that are kept for grading."""
    return _lists()[HELD_OUT]


@cache
def _held_patterns() -> frozenset[str]:
    return frozenset(map(_pattern, held_out()))


def is_held_out(drawing: str) -> bool:
    """Return whether a floor has the vises of a held-out floor, or of a reflection of one."""
    return _pattern(drawing) in _held_patterns()


def _split(text: str) -> list[str]:
    """Split text into floors: at spaces if each word is a whole floor, or else at commas and blank lines."""
    if not re.search("[.#]", text) and FLOORS.keys().isdisjoint(re.findall("[a-z]+", text.lower())):
        raise InputError(f"floors must be a number, {ALL}, {HELD_OUT} or drawings, not {inputs.shown(text)}")
    words = re.findall(r"""[^\s,;\[\]"'\ufeff]+""", text)
    if all(word.lower() in FLOORS or {"I", "C"} <= set(word.upper()) for word in words):
        return words
    return [part for part in re.split(r"[,;]|\n\s*\n", text) if part.strip()]


def _read_list(given: Any) -> list[str]:
    """Return the distinct drawings in a list of floors, which must be of one size and within the limits."""
    listed = inputs.items(given, "floors")
    if not 1 <= len(listed) <= MAX_FLOORS:
        raise InputError(f"a list of floors holds from 1 to {MAX_FLOORS:,} drawings, not {len(listed):,}")
    floors: list[Floor] = []
    for number, typed in enumerate(listed, 1):
        try:
            floors.append(Floor.read(typed))
        except InputError as error:
            raise InputError(f"in floor {number} of the list, {error}") from None
        first, last = floors[0], floors[-1]
        placings = len(listed) * first.squares**2
        if placings > MAX_PLACINGS:
            raise InputError(f"the limit for floors × squares² is {MAX_PLACINGS:,}, and this list has {placings:,}")
        if (last.width, last.height) != (first.width, first.height):
            sizes = (f"{floor.drawing} is {floor.width}×{floor.height}" for floor in (first, last))
            raise InputError(f"floors must be of one size, but {' and '.join(sizes)}")
    return list(dict.fromkeys(floor.drawing for floor in floors))


def read_option(floors: Any) -> str | int | list[str]:
    """Return the option `floors` in its one spelling: ALL, HELD_OUT, a count of training floors, or drawings."""
    if word := inputs.matching(floors, (ALL, HELD_OUT)):
        return word
    if isinstance(floors, str):
        if not re.fullmatch(r"[\s0-9+-]*|[1-9],[0-9]{3}|first [0-9]+", floors):  # a count, as in 1,000 or "first 16"
            return _read_list(_split(floors))
        floors = floors.removeprefix("first ").replace(",", "")
    elif isinstance(floors, Sequence | np.ndarray):
        return _read_list(floors)
    count = inputs.whole_number(floors, "floors", 1, len(training()))
    return ALL if count == len(training()) else count


@cache
def _whole_list(name: str) -> Floors:
    return Floors(_lists()[name])


@lru_cache(maxsize=4)
def _recent(drawings: tuple[str, ...]) -> Floors:
    """Return these floors, as the last few games had them, so that many envs share one set of `rung_tables`."""
    return Floors(drawings)


def named(option: str | int | Sequence[str]) -> Floors:
    """Return the floors that a result of `read_option` stands for."""
    if isinstance(option, str):
        return _whole_list(option)
    return _recent(training()[:option] if isinstance(option, int) else tuple(option))
