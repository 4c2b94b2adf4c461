"""The view of Sorts, to and from the board. Both seats know the same."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any

import numpy as np

from duel_core import NOBODY, SHARED, InputError, Record, View, inputs
from duel_core.compiled.jit import kernel
from sorts_env.board import NONE, STATE, claim, mark, set_opening, turn

DARK, GONE = "?", "."
_FACES = GONE + ascii_lowercase  # the character for each value of the board's `faces`, at a place that is not dark
_WINNERS: dict[int, int | str | None] = {NOBODY: None, 0: 0, 1: 1, SHARED: "shared"}


@dataclass(frozen=True)
class SortsView(View):
    """A position of Sorts. Both seats know the same.

    Attributes:
        case: A character for each place: `?` is dark, `.` is claimed, and a letter is marked or turned.
        turned: The place of this turn's first sort, or None.
        turned_dark: Whether that sort was dark when it was turned.
        claimed: The letters that have been claimed.
        sticks: Each seat's points.
        mover: The seat that is to move, or None once the game is over.
        after_idle: Whether the last turn was idle.
        winner: A seat, `"shared"`, or None while the game goes on.
    """

    case: str
    turned: int | None
    turned_dark: bool
    claimed: str
    sticks: tuple[int, int]
    mover: int | None
    after_idle: bool
    winner: int | str | None = None


def from_board(board: Record, pairs: int) -> SortsView:
    """Return the view of a board."""
    dark = int(board["dark"])
    claimed = int(board["claimed"])
    faces = board["faces"][: 2 * pairs].tolist()
    return SortsView(
        case="".join([DARK if dark >> place & 1 else _FACES[face] for place, face in enumerate(faces)]),
        turned=None if board["turned"] == NONE else int(board["turned"]),
        turned_dark=bool(board["turned_dark"]),
        claimed="".join(ascii_lowercase[letter] for letter in range(pairs) if claimed >> letter & 1),
        sticks=tuple(board["sticks"].tolist()),
        mover=int(board["movers"]) - 1 if board["movers"] else None,
        after_idle=bool(board["after_idle"]),
        winner=_WINNERS[int(board["winner"])],
    )


def spelled(value: Any, what: str, alphabet: str, length: int | None = None) -> str:
    """Return typed text in lower case and without spaces. Raises `InputError` if it strays from the alphabet."""
    text = "".join(value.lower().split()) if isinstance(value, str) else None
    if text is None or set(text) - set(alphabet):
        raise InputError(f"{what} must be text made of {alphabet!r}, not {inputs.shown(value)}")
    if length is not None and len(text) != length:
        raise InputError(f"{what} must have {length} places, not {len(text)}")
    return text


def _read_sticks(given: Any, claimed_worths: list[int]) -> tuple[int, int]:
    """Return both sticks. Raises `InputError` unless the claimed pairs can be shared out to make them."""
    first, second = (inputs.whole_number(stick, "a stick", 0) for stick in inputs.items(given, "sticks", 2))
    subset_sums = {0}
    for worth in claimed_worths:
        subset_sums |= {total + worth for total in subset_sums}
    if first + second != sum(claimed_worths) or first not in subset_sums:
        sticks = inputs.shown([first, second])
        raise InputError(f"the sticks {sticks} do not add up from the claimed pairs, which are worth {claimed_worths}")
    return first, second


def _read(data: Mapping[str, Any], worths: list[int]) -> SortsView:
    """Return the view in a dict. Raises `InputError` unless it is an unfinished position under these worths."""
    inputs.fields(data, "a view", ("case", "turned", "turned_dark", "claimed", "sticks", "mover", "after_idle"))
    letters = ascii_lowercase[: len(worths)]
    case = spelled(data["case"], "the view's case", letters + DARK + GONE, 2 * len(worths))
    claimed = spelled(data["claimed"], "the view's claimed", letters)
    if data["mover"] is None or data.get("winner") is not None or set(case) == {GONE}:
        raise InputError("the view shows a finished game, which cannot be played on")
    for letter, seen in Counter(case + 2 * claimed).items():
        if letter in letters and seen > 2:
            raise InputError(f"the view has {seen} sorts of {letter!r}, counting claimed pairs; a letter has two")
    if case.count(GONE) != 2 * len(claimed):
        raise InputError(f"the view has {case.count(GONE)} claimed places, but {len(claimed)} claimed pairs")

    sticks = _read_sticks(data["sticks"], [worths[letters.index(letter)] for letter in claimed])
    turned = None if data["turned"] is None else inputs.whole_number(data["turned"], "turned", 0, len(case) - 1)
    turned_dark = inputs.flag(data["turned_dark"], "turned_dark")
    if turned is not None and case[turned] not in letters:
        raise InputError(f"the turned sort, at place {turned}, must show its letter, not {case[turned]!r}")
    if turned is None and turned_dark:
        raise InputError("turned_dark is true, but no sort is turned")
    mover = inputs.whole_number(data["mover"], "mover", 0, 1)
    after_idle = inputs.flag(data["after_idle"], "after_idle")
    return SortsView(case, turned, turned_dark, claimed, sticks, mover, after_idle)


def to_state(data: Mapping[str, Any], worths: list[int]) -> np.ndarray:
    """Return a state with this view. The unseen letters lie in the dark places in order, for `deal` to shuffle."""
    view = _read(data, worths)
    letters = ascii_lowercase[: len(worths)]
    unseen = Counter(2 * letters) - Counter(view.case + 2 * view.claimed)
    unshown = {DARK: unseen.elements(), GONE: iter(2 * view.claimed)}
    deal = [letters.index(next(unshown[face]) if face in unshown else face) for face in view.case]
    marked = [place for place, face in enumerate(view.case) if face in letters]
    if view.turned is not None and view.turned_dark:
        marked.remove(view.turned)
    empty = [place for place, face in enumerate(view.case) if face == GONE]
    claimed_pairs = np.array(sorted(empty, key=lambda place: deal[place]), np.int64).reshape(-1, 2)
    turned = NONE if view.turned is None else view.turned

    state = np.zeros(1, STATE)
    state["deal"][0, : len(deal)] = deal
    _lay_out(state, len(worths), np.array(marked, np.int64), claimed_pairs, turned)
    board = state[0]["board"]
    board["movers"] = 0b10 if view.mover == 1 else 0b01
    board["after_idle"] = view.after_idle
    board["sticks"] = view.sticks
    return state


@kernel
def _lay_out(states: np.ndarray, pairs: int, marked: np.ndarray, claimed: np.ndarray, turned: int) -> None:
    """Clear the first state's board, then mark these places, claim these pairs of places, and turn one sort."""
    board, deal = states[0].board, states[0].deal
    set_opening(board, pairs)
    for place in marked:
        mark(board, place, deal[place])
    for places in claimed:
        claim(board, places[0], places[1], deal[places[0]])
    if turned != NONE:
        turn(board, turned, deal[turned])
