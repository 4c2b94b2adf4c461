"""A report as one self-contained web page."""

import base64
import io
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image

from agents import charts, exact, tables
from agents.games import make_game
from agents.report import Mistake, Report
from duel_core import Game, files
from duel_core.table import view_of


@dataclass(frozen=True)
class Board:
    source: str | None  # a data URI, or None in a game that has no pictures
    text: str
    size: tuple[int, int] = (0, 0)


def write_page(report: Report, path: str | Path, curves: charts.Curves = ()) -> None:
    """Write a report as an HTML file that needs nothing else.

    `curves` are the rows of a training run: `steps`, `seconds`, `score/<rung>` and, where known, `exploitability`.
    """
    replays = list(report.replays.values())
    game = replays[0].game if replays else make_game(report.game, **report.options)
    solved = report.exploitability is not None or report.loss_to_perfect is not None
    gaps = exact.rung_exploitabilities(game) if solved else {}
    page = _template().render(
        report=report,
        title=tables.game_title(report.game, report.options),
        unverified=tables.UNVERIFIED,
        scores=charts.scores(report),
        exploitability=charts.exploitability(report, gaps) if solved else None,
        score_curves=charts.score_curves(curves, game.rungs),
        exploitability_curve=charts.exploitability_curve(curves, gaps),
        last_row=curves[-1] if curves else None,
        mistakes=[(mistake, _mistake_board(game, mistake)) for mistake in report.mistakes],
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
        duration=lambda seconds: f"{seconds:.0f} seconds" if seconds < 120 else f"{seconds / 60:,.1f} minutes",
        rules=lambda options: ", ".join(f"{key}={json.dumps(value)}" for key, value in options.items()),
        mix=tables.mix_text,
    )
    return pages.get_template("page.html")


def _board(picture: np.ndarray, text: str) -> Board:
    image, file = Image.fromarray(picture), io.BytesIO()
    image.quantize(128, Image.Quantize.FASTOCTREE).save(file, "PNG")
    return Board(f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}", text, image.size)


def _mistake_board(game: Game, mistake: Mistake) -> Board:
    view = view_of(game, game.state_of(mistake.view), 0, mistake.seat)
    try:
        return _board(game.picture(view), mistake.board)
    except (NotImplementedError, ImportError):
        return Board(None, mistake.board)
