"""Results as a notebook shows them: the terminal's words and tables as HTML, with the page's charts and boards."""

import base64
import io
from collections.abc import Sequence
from dataclasses import replace
from html import escape
from typing import Any

from rich.console import Group
from rich.constrain import Constrain
from rich.table import Table

from agents.reports import tables
from agents.results.ladder import Ladder
from agents.results.report import Report
from agents.results.shown import for_notebook
from duel_core.display.notebook import STRIP_WIDTH, board, cards

CHART_WIDTH = 430  # pixels
_NAMESPACES = '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '


def html(part: Any) -> str:
    """What Rich would print, if that is made of groups, tables and text."""
    if isinstance(part, Constrain):
        return html(part.renderable)
    if isinstance(part, Group):
        return "".join(map(html, part.renderables))
    if isinstance(part, Table):
        head = _row("th", [column.header for column in part.columns])
        body = "".join(_row("td", row) for row in zip(*(column.cells for column in part.columns), strict=True))
        return f'<table style="white-space: nowrap"><thead>{head}</thead><tbody>{body}</tbody></table>'
    text = escape(str(part))
    return f"<div><b>{text}</b></div>" if getattr(part, "style", "") else f"<div>{text}</div>"


def _row(tag: str, cells: Sequence[Any]) -> str:
    first, *rest = (f"{escape(str(cell))}</{tag}>" for cell in cells)
    return f"<tr><{tag} style='text-align: left'>{first}{''.join(f'<{tag}>{cell}' for cell in rest)}</tr>"


def image(data: bytes, kind: str, description: str, width: int = CHART_WIDTH) -> str:
    """On white, so that it reads under a dark theme too."""
    source, style = f"data:image/{kind};base64,{base64.b64encode(data).decode()}", "background: white; margin: 4px"
    return f'<img src="{source}" alt="{escape(description)}" width="{width}" style="{style}">'


def whole(*parts: str) -> str:
    """The classes keep MathJax from reading a name's dollar signs."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'.encode(errors="replace").decode()


@for_notebook.register
def report(report: Report) -> str:
    from agents.reports import charts, page  # they load matplotlib

    game, drawn = page.game_of(report), {"The score against each rung": charts.scores(report)}
    if gaps := page.rung_exploitabilities(report, game):
        drawn["Exploitability beside the rungs'"] = charts.exploitability(report, gaps)
    if report.floors and report.floors["each"]:
        drawn["The exploitability on each held-out floor"] = charts.floors(report.floors)
    parts = [html(tables.report(replace(report, mistakes=())))]
    for description, svg in drawn.items():
        parts.append(image(str(svg).replace("<svg ", _NAMESPACES, 1).encode(), "svg+xml", description))
    if report.mistakes:
        shown = [
            (
                board(game, page.mistake_view(game, mistake), STRIP_WIDTH),
                tables.mistake_lines(rank, mistake, report.scale),
            )
            for rank, mistake in enumerate(report.mistakes, 1)
        ]
        parts += [f"<p><b>Costliest mistakes {tables.mistakes_heading(report)}</b></p>", cards(shown)]
    return whole(*parts)


@for_notebook.register
def ladder(ladder: Ladder) -> str:
    from agents.reports import charts  # it loads matplotlib

    charts.draw_heatmap(ladder, file := io.BytesIO(), "png")
    return whole(html(tables.ladder(ladder)), image(file.getvalue(), "png", "The table as a heat map", 640))
