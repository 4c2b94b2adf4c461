"""Sorts as text: the board, what happened between two views, and moves as people type them."""

import math
import re
import unicodedata
from typing import TYPE_CHECKING

from duel_core import InputError
from sorts_env.view import DARK, GONE, SortsView

if TYPE_CHECKING:
    from sorts_env.game import Sorts

_PLACE = re.compile(
    r"(?:(?:turn|flip)(?: over)?\s*)?(?:the (?:dark |marked )?(?:sort|tile|card|[a-p]) (?:at|in) )?"
    r"(?:(?:place|sort|position|tile|card)\s*)?#?\s*([0-9]{1,9})\s*[.!]?"
)


def columns(places: int) -> int:
    """Return the number of columns that makes a case of so many places most nearly square."""
    return math.ceil(math.sqrt(places))


def draw_case(view: SortsView, names: tuple[str, str]) -> str:
    """Draw a grid of each place's number and face, with the turned sort in brackets, and the sticks below it."""
    faces = [f"[{face}]" if place == view.turned else f" {face} " for place, face in enumerate(view.case)]
    cells = [f" {place:2} {face} " for place, face in enumerate(faces)]
    width = columns(len(cells))
    while len(cells) % width:
        cells.append(" " * len(cells[0]))
    rows = [f"|{'|'.join(cells[start : start + width])}|" for start in range(0, len(cells), width)]
    edge = re.sub(r"[^|]", "-", rows[0]).replace("|", "+")
    sticks = f"sticks: {names[0]} {view.sticks[0]}, {names[1]} {view.sticks[1]}; claimed: {view.claimed or 'none'}"
    return "\n".join([edge, *rows, edge, sticks])


def worths(game: "Sorts") -> str:
    """List each letter with its worth, as in `a 1, b 2`."""
    return ", ".join(f"{letter} {worth}" for letter, worth in zip(game.letters, game.worths, strict=True))


def draw(game: "Sorts", view: SortsView) -> str:
    """Return the `ansi` rendering: the case, the worths, and who is to move or has won."""
    if view.mover is None:
        status = "shared" if view.winner == "shared" else f"player_{view.winner} wins"
    else:
        stood = "dark" if view.turned_dark else "marked"
        flip = "first flip" if view.turned is None else f"second flip (the first sort was {stood})"
        status = f"player_{view.mover} to move: {flip}{', after an idle turn' if view.after_idle else ''}"
    return f"{draw_case(view, ('player_0', 'player_1'))}\nworths: {worths(game)}\n{status}"


def describe(view: SortsView, seat: int) -> str:
    """Tell the position to a seat as lists, which a language model reads better than a grid."""
    faces = [(place, face) for place, face in enumerate(view.case) if place != view.turned]
    dark = ", ".join(str(place) for place, face in faces if face == DARK)
    marked = ", ".join(f"{face} at place {place}" for place, face in faces if face not in (DARK, GONE))
    lines = [
        f"Your stick holds {view.sticks[seat]}, and your rival's {view.sticks[1 - seat]}.",
        f"Claimed pairs: {', '.join(view.claimed) or 'none'}.",
        f"Marked sorts: {marked or 'none'}.",
        f"Dark places: {dark or 'none'}.",
    ]
    if view.after_idle:
        lines.append("The last turn was an idle turn.")
    whose = "your" if view.mover == seat else "your rival's"
    if view.turned is None:
        lines.append(f"It is {whose} first flip.")
    else:
        first = f"place {view.turned}, which was {'dark' if view.turned_dark else 'marked'}"
        lines.append(f"It is {whose} second flip. The first turned {first}: it is {view.case[view.turned]}.")
    return "\n".join(lines)


def narrate(
    game: "Sorts", before: SortsView, after: SortsView, names: tuple[str, str], move: int | None = None
) -> list[str]:
    """Tell the flip between two views in a few lines, in the past tense, which suits the name "You" too.

    The views do not show which marked sort ended a mismatch. `move` supplies that.
    """
    if before.mover is None or before == after:
        return []
    name = names[before.mover]
    ended_by_idling = after.after_idle and after.turned != before.turned
    if after.mover is None and after.case == before.case and not ended_by_idling:
        return [f"{name} forfeited the game with an illegal flip."]
    if before.turned is None:
        return [] if after.turned is None else [_flip(name, before, after.turned, after.case[after.turned])]

    letter = before.case[before.turned]
    changed = (place for place, face in enumerate(before.case) if face != after.case[place] and place != before.turned)
    second = next(changed, move)
    matched = after.case[before.turned] == GONE
    both_marked = not before.turned_dark and (second is None or before.case[second] != DARK)
    if second is None:
        lines = [f"{name} turned a marked sort of another letter."]
    else:
        lines = [_flip(name, before, second, letter if matched else after.case[second])]
    if matched:
        lines.append(_match(game, letter, both_marked, name, before, after))
    elif both_marked:
        lines.append("No match, and both were marked already: an idle turn.")
    else:
        lines.append("No match: both sorts are now marked, and the turn passes.")
    return lines + _ending(after, names)


def _match(game: "Sorts", letter: str, both_marked: bool, name: str, before: SortsView, after: SortsView) -> str:
    """Tell how the mover claimed a pair, and what became of the turn."""
    label = "A found pair"
    if both_marked:
        label = "Bookkeeping" if game.options["bookkeeping"] else "A match"
    worth = game.worths[game.letters.index(letter)]
    claim = f"{label}: {name} claimed the {letter} pair for {worth} {'point' if worth == 1 else 'points'}"
    if after.mover is None:
        return f"{claim}."
    return f"{claim} and kept the turn." if after.mover == before.mover else f"{claim} but lost the turn."


def _flip(name: str, before: SortsView, place: int, letter: str) -> str:
    """Tell which place the mover flipped, and which letter it showed."""
    shown = f"it is {letter}" if before.case[place] == DARK else f"the marked {letter}"
    return f"{name} turned place {place}: {shown}."


def _ending(view: SortsView, names: tuple[str, str]) -> list[str]:
    """Tell why the game is over and who has won, in one line; or in none, while it goes on."""
    if view.mover is not None:
        return []
    cause = "The case is empty." if set(view.case) == {GONE} else "A second idle turn in a row ends the game."
    if isinstance(view.winner, int):
        return [f"{cause} {names[view.winner]} won, {max(view.sticks)} to {min(view.sticks)}."]
    return [f"{cause} Both sticks hold {view.sticks[0]}, so the game is shared."]


def parse_move(game: "Sorts", typed: str) -> int:
    """Read a place from text such as `7`, `place 7`, `#7`, `turn 7.` or `the dark sort at place 7`."""
    last = 2 * game.pairs - 1
    text = unicodedata.normalize("NFKC", typed).replace("\ufeff", "").strip().lower()
    if match := _PLACE.fullmatch(text):
        place = int(match[1])
        if place > last:
            raise InputError(f"there is no place {place}; the places run from 0 to {last}")
        return place
    if re.fullmatch(r"[0-9]+(?:[\s,;]+[0-9]+)+", text):
        raise InputError("name one place at a time: you see the first letter before you choose the second flip")
    raise InputError(f"a flip is the number of a place, from 0 to {last}")
