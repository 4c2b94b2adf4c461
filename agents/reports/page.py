"""A report as one self-contained web page."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from agents.reports import charts, commentary, tables
from agents.reports.review import Turn, review
from agents.results.report import TURNED_OFF
from duel_core import Game, View
from duel_core.display.notebook import data_uri
from duel_core.engine.replay import Replay
from duel_core.io import files
from duel_core.registry import stored_game
from duel_core.view import view_of

if TYPE_CHECKING:
    from agents.results.report import Mistake, Report
WEAKEST = 6  # held-out floors


@dataclass(frozen=True)
class Board:
    source: str | None  # a data URI, or None in a game that has no pictures
    text: str
    size: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class Move:
    turn: Turn | None  # None for the start
    lines: list[str]
    steps: list[tuple[Board, int]]  # each with the number of lines that it has shown to be true


def telling_game(report: Report) -> tuple[str, Replay]:
    """A game that the agent "lost", or else one that it "shared", or else one that it "won"; and which it is."""
    return next((word, report.replays[word]) for word in ("lost", "shared", "won") if word in report.replays)


def game_of(report: Report) -> Game:
    played = [replay.game for replay in report.replays.values() if replay.game.version == report.version]
    return played[0] if played else stored_game(report.game, report.version, report.options)


def rung_exploitabilities(report: Report, game: Game) -> dict[str, float]:
    """Empty, unless the report's own grading has already paid for the solution."""
    graded = (report.exploitability is not None or report.bounds is not None) and report.not_exact != TURNED_OFF
    return game.grader().rung_exploitabilities() if graded and not game.why_ungradable() else {}


def write_page(report: Report, path: str | Path, curves: charts.Curves = ()) -> None:
    """Write a report as one HTML file, with its charts, its mistakes and a game to step through.

    Args:
        report: What `agents.evaluate` returned.
        path: The file to write.
        curves: For learning curves, a dict for each measurement, with `steps` and any of `seconds`, `score/<rung>` and
            `exploitability`.
    """
    game = game_of(report)
    gaps = rung_exploitabilities(report, game)
    page = _template().render(
        report=report,
        scale=report.scale,
        title=tables.game_title(report.game, report.options),
        seats=game.guide().seats,
        unverified=tables.UNVERIFIED,
        scores=charts.scores(report),
        exploitability=charts.exploitability(report, gaps) if gaps else None,
        score_curves=charts.score_curves(curves, game.rungs, report.scale),
        exploitability_curve=charts.exploitability_curve(curves, gaps),
        floor_chart=charts.floors(report.floors) if report.floors and report.floors["each"] else None,
        weakest=_weakest_floors(game, report),
        last_row=curves[-1] if curves else None,
        mistakes=[(mistake, _boards(game, mistake_view(game, mistake))[0]) for mistake in report.mistakes],
        **_game_section(report, bool(gaps)),
    )
    with files.atomic(path) as file:
        file.write(page.encode(errors="replace"))  # an agent's name may be a path that is not valid UTF-8


@cache
def _template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters.update(
        fixed=lambda value, places=3: f"{value:z.{places}f}",
        count=lambda value: f"{int(value):,}",
        duration=lambda seconds: f"{seconds:.1f} seconds" if seconds < 120 else f"{seconds / 60:,.1f} minutes",
        rules=lambda options: ", ".join(f"{key}={tables.option_text(value)}" for key, value in options.items()),
        cost=tables.cost_text,
        points=tables.points_text,
        frequency=tables.frequency_text,
        hidden_fault=tables.hidden_fault,
        bounds=tables.bounds_text,
        certainty=tables.certainty_text,
        mistakes_heading=tables.mistakes_heading,
        some=_some,
    )
    return pages.get_template("page.html")


def _some(moves: Sequence[str], most: int = 4) -> str:
    return ", ".join(moves[:most]) + (f" and {len(moves) - most} more" if len(moves) > most else "")


def _boards(game: Game, view: View, turn: Turn | None = None) -> list[Board]:
    """A view's picture or, given the turn that led to it, the pictures of that move."""
    text = game.text(view)
    try:
        pictures = [game.picture(view)] if turn is None else game.frames(view, turn.before, turn.move)
    except NotImplementedError:
        return [Board(None, text)]
    return [Board(data_uri(picture), text, picture.shape[1::-1]) for picture in pictures]


def mistake_view(game: Game, mistake: Mistake) -> View:
    return view_of(game, game.state_of(mistake.view), 0, mistake.seat)


def _weakest_floors(game: Game, report: Report) -> list[tuple[str, float, Board]]:
    variants, found = game.solver().variants(), []
    for drawing, value in tables.weakest(report.floors, WEAKEST) if report.floors else ():
        assert variants is not None
        alone = variants.grader(drawing).game
        found.append((drawing, value, _boards(alone, view_of(alone, alone.opening(), 0, None))[0]))
    return found


def _game_section(report: Report, graded: bool) -> dict[str, Any]:
    """What `game.html` shows. A report that was read from JSON has no games."""
    if not report.replays:
        return {}
    outcome, replay = telling_game(report)
    game, names = replay.game, commentary.names(replay)
    moves = [Move(None, [], [(_boards(game, replay.views()[0])[0], 0)])]
    for turn in review(replay, costs=graded):
        public = turn.before != turn.after
        lines = (
            game.guide().narrate(turn.before, turn.after, names, turn.move)
            if public
            else ["The rival cannot see it yet."]
        )
        boards = _boards(game, turn.after, turn if public else None)
        # A move of several pictures is told a line a picture, and the last picture gets all that are left.
        told = [*range(1, len(boards)), len(lines)]
        moves.append(Move(turn, lines, list(zip(boards, told, strict=True))))
    return {"outcome": outcome, "names": names, "moves": moves}
