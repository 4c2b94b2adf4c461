"""The view of Sorts, to and from the board. Both seats know the same."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any

import numpy as np

from duel_core import InputError
from duel_core.compiled.functions import NOBODY, SHARED
from duel_core.compiled.jit import Record, kernel
from duel_core.io import inputs
from duel_core.view import View
from sorts_env.board import NONE, STATE, claim, clear, mark, turn

DARK, GONE = "?", "."
_FACES = GONE + ascii_lowercase  # a sort that is not dark, and has no face, is claimed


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

    case: str  # a character a place: `?` is dark, `.` is claimed, and a letter is marked or turned
    turned: int | None  # the place of this turn's first sort
    turned_dark: bool  # whether it was dark when turned
    claimed: str  # letters
    sticks: tuple[int, int]
    mover: int | None  # None once the game is over
    after_idle: bool
    winner: int | str | None = None  # a seat, or "shared"


def from_board(board: Record, pairs: int) -> SortsView:
    dark, turned, winner = int(board["dark"]), int(board["turned"]), int(board["winner"])
    faces = board["faces"][: 2 * pairs].tolist()
    case = [DARK if dark >> place & 1 else _FACES[face] for place, face in enumerate(faces)]
    claimed = int(board["claimed"])
    return SortsView(
        case="".join(case),
        turned=None if turned == NONE else turned,
        turned_dark=bool(board["turned_dark"]),
        claimed="".join(ascii_lowercase[letter] for letter in range(pairs) if claimed >> letter & 1),
        sticks=tuple(board["sticks"].tolist()),
        mover=int(board["movers"]) - 1 if board["movers"] else None,
        after_idle=bool(board["after_idle"]),
        winner=None if winner == NOBODY else "shared" if winner == SHARED else winner,
    )


def spelled(value: Any, what: str, alphabet: str, length: int | None = None) -> str:
    """Text over an alphabet, in any case and with any spacing."""
    text = "".join(value.lower().split()) if isinstance(value, str) else None
    if text is None or set(text) - set(alphabet):
        raise InputError(f"{what} must be text made of {alphabet!r}, not {inputs.shown(value)}")
    if length is not None and len(text) != length:
        raise InputError(f"{what} must have {length} places, not {len(text)}")
    return text


def _read(data: Mapping[str, Any], worths: list[int]) -> SortsView:
    """The view in a dict, if it shows an unfinished position of a game with these worths."""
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

    first, second = (inputs.whole_number(stick, "a stick", 0) for stick in inputs.items(data["sticks"], "sticks", 2))
    taken, shares = [worths[letters.index(letter)] for letter in claimed], {0}
    for worth in taken:
        shares |= {share + worth for share in shares}
    if first + second != sum(taken) or first not in shares:
        sticks = inputs.shown([first, second])
        raise InputError(f"the sticks {sticks} do not add up from the claimed pairs, which are worth {taken}")

    turned = None if data["turned"] is None else inputs.whole_number(data["turned"], "turned", 0, len(case) - 1)
    turned_dark = inputs.flag(data["turned_dark"], "turned_dark")
    if turned is not None and case[turned] not in letters:
        raise InputError(f"the turned sort, at place {turned}, must show its letter, not {case[turned]!r}")
    if turned is None and turned_dark:
        raise InputError("turned_dark is true, but no sort is turned")
    mover = inputs.whole_number(data["mover"], "mover", 0, 1)
    after_idle = inputs.flag(data["after_idle"], "after_idle")
    return SortsView(case, turned, turned_dark, claimed, (first, second), mover, after_idle)


def to_state(data: Mapping[str, Any], worths: list[int]) -> np.ndarray:
    """A state with this view. The unseen letters lie in the dark places in order, for `deal` to shuffle."""
    view = _read(data, worths)
    letters = ascii_lowercase[: len(worths)]
    unseen = (Counter(2 * letters) - Counter(view.case + 2 * view.claimed)).elements()
    gone = iter(2 * view.claimed)
    deal = [letters.index(next(unseen) if face == DARK else next(gone) if face == GONE else face) for face in view.case]
    marked = [place for place, face in enumerate(view.case) if face in letters]
    if view.turned is not None and view.turned_dark:
        marked.remove(view.turned)
    claimed = [place for place, face in enumerate(view.case) if face == GONE]

    state = np.zeros(1, STATE)
    state["deal"][0, : len(deal)] = deal
    pairs = np.array(sorted(claimed, key=deal.__getitem__), np.int64).reshape(-1, 2)
    _lay_out(state, len(worths), np.array(marked, np.int64), pairs, NONE if view.turned is None else view.turned)
    board = state[0]["board"]
    board["movers"], board["after_idle"], board["sticks"] = 2 if view.mover else 1, view.after_idle, view.sticks
    return state


@kernel
def _lay_out(states: np.ndarray, pairs: int, marked: np.ndarray, claimed: np.ndarray, turned: int) -> None:
    board, deal = states[0].board, states[0].deal
    clear(board, pairs)
    for place in marked:
        mark(board, place, deal[place])
    for places in claimed:
        claim(board, places[0], places[1], deal[places[0]])
    if turned != NONE:
        turn(board, turned, deal[turned])
