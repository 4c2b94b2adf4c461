"""A report as one self-contained web page."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from agents.displays import charts, commentary, summaries, tables, wording
from agents.reports.results import TURNED_OFF, Mistake, Report
from agents.reports.review import Turn, review
from duel_core import Game, View
from duel_core.display.notebook import data_uri
from duel_core.engine.replay import Replay
from duel_core.io import files
from duel_core.registry import stored_game
from duel_core.view import view_of

TEMPLATES = Path(__file__).parent / "templates"
WEAKEST_FLOORS = 6  # how many held-out floors the page draws


@dataclass(frozen=True)
class Board:
    """A position as the page shows it."""

    source: str | None  # its picture as a data URI, or None in a game that has no pictures
    text: str
    size: tuple[int, int] = (0, 0)  # the picture's width and height


@dataclass(frozen=True)
class Move:
    """A move of the game that the reader steps through."""

    turn: Turn | None  # None for the start
    narration: list[str]
    steps: list[tuple[Board, int]]  # each picture, with how many lines of the narration have happened by then


def telling_game(report: Report) -> tuple[str, Replay]:
    """Return the outcome and the replay of a game that the agent lost; or else shared; or else won."""
    outcome = next(outcome for outcome in ("lost", "shared", "won") if outcome in report.replays)
    return outcome, report.replays[outcome]


def game_of(report: Report) -> Game:
    """Return the game that a report is about: the one in its replays, or else the one that it names."""
    played = [replay.game for replay in report.replays.values() if replay.game.version == report.version]
    return played[0] if played else stored_game(report.game, report.version, report.options)


def rung_exploitabilities(report: Report, game: Game) -> dict[str, float]:
    """Return each rung's exploitability, or nothing if the report's own grading has not already solved the game."""
    has_grade = report.exploitability is not None or report.bounds is not None
    if not has_grade or report.not_exact == TURNED_OFF or game.why_ungradable():
        return {}
    return game.grader().rung_exploitabilities()


def write_page(report: Report, path: str | Path, curves: charts.Curves = ()) -> None:
    """Write a report as one HTML file, with its charts, its mistakes and a game to step through.

    Args:
        report: What `agents.evaluate` returned.
        path: The file to write.
        curves: For learning curves, a dict for each measurement, with `steps` and any of `seconds`, `score/<rung>` and
            `exploitability`.
    """
    game = game_of(report)
    rungs = rung_exploitabilities(report, game)
    template = templates().get_template("page.html")
    page = template.render(
        report=report,
        scale=report.scale,
        seats=game.guide().seats,
        matches=summaries.rungs_table(report),
        scores=charts.scores(report),
        exploitability=charts.exploitability(report, rungs) if rungs else None,
        score_curves=charts.score_curves(curves, game.rungs, report.scale),
        exploitability_curve=charts.exploitability_curve(curves, rungs),
        floor_chart=charts.floors(report.floors) if report.floors and report.floors["each"] else None,
        weakest=_weakest_floors(game, report),
        last_row=curves[-1] if curves else None,
        mistakes=[(mistake, _boards(game, mistake_view(game, mistake))[0]) for mistake in report.mistakes],
        **_game_section(report, with_costs=bool(rungs)),
    )
    with files.atomic(path) as file:
        file.write(page.encode(errors="replace"))  # an agent's name may be a path that is not valid UTF-8


@cache
def templates(*more_folders: Path) -> jinja2.Environment:
    """Return the page templates, which escape all text. They can call `wording`, and `html` for a table."""
    loader = jinja2.FileSystemLoader([*more_folders, TEMPLATES])
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.globals.update(wording=wording, html=tables.html)
    environment.filters.update(
        fixed=lambda value, places=3: f"{value:z.{places}f}",
        count=lambda value: f"{int(value):,}",
        duration=lambda seconds: f"{seconds:.1f} seconds" if seconds < 120 else f"{seconds / 60:,.1f} minutes",
    )
    return environment


def _boards(game: Game, view: View, turn: Turn | None = None) -> list[Board]:
    """Return a view's picture or, given the turn that led to it, the pictures of that move."""
    text = game.text(view)
    if not game.has_pictures:
        return [Board(None, text)]
    pictures = [game.picture(view)] if turn is None else game.frames(view, turn.before, turn.move)
    return [Board(data_uri(picture), text, (picture.shape[1], picture.shape[0])) for picture in pictures]


def mistake_view(game: Game, mistake: Mistake) -> View:
    """Return the position of a mistake, as the seat that made it saw it."""
    return view_of(game, game.state_of(mistake.view), 0, mistake.seat)


def _weakest_floors(game: Game, report: Report) -> list[tuple[str, float, Board]]:
    """Return the drawing, the exploitability and the opening board of each of the agent's weakest held-out floors."""
    if not report.floors:
        return []
    weakest = []
    for drawing, exploitability in summaries.weakest_floors(report.floors, WEAKEST_FLOORS):
        on_floor = game.solver().variant_grader(drawing).game
        (opening,) = _boards(on_floor, view_of(on_floor, on_floor.opening(), 0, None))
        weakest.append((drawing, exploitability, opening))
    return weakest


def _game_section(report: Report, with_costs: bool) -> dict[str, Any]:
    """Return the variables of `game.html`. A report that was read from JSON has no game, and gets none."""
    if not report.replays:
        return {}
    outcome, replay = telling_game(report)
    names = commentary.names(replay)
    (opening,) = _boards(replay.game, replay.views()[0])
    moves = [Move(None, [], [(opening, 0)])]
    moves += [_move(replay.game, turn, names) for turn in review(replay, costs=with_costs)]
    return {"outcome": outcome, "names": names, "moves": moves}


def _move(game: Game, turn: Turn, names: tuple[str, str]) -> Move:
    """Draw and narrate a turn. Each of its pictures reveals one more line, and the last reveals all that are left."""
    if turn.before == turn.after:
        narration = ["The rival cannot see it yet."]
        boards = _boards(game, turn.after)
    else:
        narration = game.guide().narrate(turn.before, turn.after, names, turn.move)
        boards = _boards(game, turn.after, turn)
    lines_revealed = [*range(1, len(boards)), len(narration)]
    return Move(turn, narration, list(zip(boards, lines_revealed, strict=True)))
