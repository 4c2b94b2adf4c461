"""Reports and ladders as a notebook shows them: their summaries as HTML, with the page's charts and boards.

`import agents` imports this module, so whatever loads matplotlib is imported only when something is drawn.
"""

import base64
import io
from html import escape

from agents.displays import summaries, tables, wording
from agents.reports.ladder import Ladder
from agents.reports.results import Report
from agents.reports.shown import for_notebook
from duel_core.display.notebook import STRIP_WIDTH, board, cards

CHART_WIDTH = 430  # pixels
_STANDALONE_SVG = '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '


def image(data: bytes, subtype: str, description: str, width: int = CHART_WIDTH) -> str:
    """Return an `img` element that holds its own data. It lies on white, so that it reads under a dark theme too."""
    source = f"data:image/{subtype};base64,{base64.b64encode(data).decode()}"
    return f'<img src="{source}" alt="{escape(description)}" width="{width}" style="background: white; margin: 4px">'


def cell_output(*parts: str) -> str:
    """Join HTML into valid Unicode, within the classes that keep MathJax from reading a name's dollar signs."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'.encode(errors="replace").decode()


@for_notebook.register
def _report_for_notebook(report: Report) -> str:
    from agents.displays import charts, page

    game = page.game_of(report)
    drawn = {"The score against each rung": charts.scores(report)}
    if rungs := page.rung_exploitabilities(report, game):
        drawn["Exploitability beside the rungs'"] = charts.exploitability(report, rungs)
    if report.floors and report.floors["each"]:
        drawn["The exploitability on each held-out floor"] = charts.floors(report.floors)
    parts: list[str] = [tables.html(*summaries.report_summary(report))]
    for description, svg in drawn.items():
        parts.append(image(str(svg).replace("<svg ", _STANDALONE_SVG, 1).encode(), "svg+xml", description))
    mistakes = []
    for rank, mistake in enumerate(report.mistakes, 1):
        picture = board(game, page.mistake_view(game, mistake), STRIP_WIDTH)
        mistakes.append((picture, wording.mistake_lines(rank, mistake, report.scale)))
    if mistakes:
        parts += [f"<p><b>Costliest mistakes {wording.mistakes_source(report)}</b></p>", cards(mistakes)]
    return cell_output(*parts)


@for_notebook.register
def _ladder_for_notebook(ladder: Ladder) -> str:
    from agents.displays import heatmap

    file = io.BytesIO()
    heatmap.draw(ladder, file, "png")
    summary = tables.html(*summaries.ladder_summary(ladder))
    return cell_output(summary, image(file.getvalue(), "png", "The table as a heat map", 640))
