"""The report that a comparison leaves: its tables, data and figures, and one page that needs nothing else."""

import io
import json
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from markupsafe import Markup
from matplotlib import rc_context

from agents.displays import page, plotting
from training.comparison import exports, figures, outputs, tables, wording
from training.comparison.results import Comparison

TEMPLATES = Path(__file__).parent / "templates"
# With no date in them, the same results give the same files.
FORMATS: dict[str, Any] = {
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
    "png": {"dpi": 300},
}
DESCRIPTIONS = {
    "moves": "Exploitability against moves",
    "cpu": "Exploitability against CPU time",
    "held-out": "On the held-out floors",
    "last-agents": "The exploitability of each last agent",
    "head-to-head": "Head-to-head scores",
    "search": "The exploitability of each trial",
}


class Drawing(NamedTuple):
    inline: Markup  # for the page
    files: dict[str, bytes]  # by format


def contents(comparison: Comparison) -> outputs.Contents:
    """Return every file of a comparison's report."""
    drawn = _draw(comparison)
    template = page.templates(TEMPLATES).get_template("comparison.html")
    inline = {name: drawing.inline for name, drawing in drawn.items()}
    texts = {
        outputs.JSON: f"{json.dumps(comparison.to_dict(), indent=2)}\n",
        outputs.TEXT: f"{comparison}\n",
        outputs.LATEX: exports.latex(comparison),
        outputs.STANDINGS_CSV: exports.standings_csv(comparison),
        outputs.RUNS_CSV: exports.runs_csv(comparison),
        outputs.CURVES_CSV: exports.curves_csv(comparison),
        outputs.PAGE: template.render(comparison=comparison, tables=tables, wording=wording, figures=inline),
    }
    files: dict[str, bytes | None] = {name: text.encode(errors="replace") for name, text in texts.items()}
    for name, suffix in product(DESCRIPTIONS, FORMATS):
        # A figure that is not drawn is removed, as an earlier command's would pass for this one's.
        files[f"{outputs.FIGURES}/{name}.{suffix}"] = drawn[name].files[suffix] if name in drawn else None
    return files


def _draw(comparison: Comparison) -> dict[str, Drawing]:
    """Draw each figure that has something to show, and return them by name."""
    plots: dict[str, Callable[..., None]] = {}
    if comparison.graded:
        plots["moves"] = partial(figures.curves, comparison, "moves")
        plots["cpu"] = partial(figures.curves, comparison, "cpu_seconds")
        plots["last-agents"] = partial(figures.last_agents, comparison)
    if comparison.has_held_out:
        plots["held-out"] = partial(figures.held_out, comparison)
    if comparison.head_to_head:
        plots["head-to-head"] = partial(figures.head_to_head, comparison)
    if any(standing.is_tuned for standing in comparison.algorithms):
        plots["search"] = partial(figures.searches, comparison)
    return {name: _drawing(plot, DESCRIPTIONS[name]) for name, plot in plots.items()}


def _drawing(plot: Callable[..., None], description: str) -> Drawing:
    """Have `plot` fill a new figure, and save that in every format."""
    # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
    with figures.chart() as (figure, axes), rc_context({"pdf.fonttype": 42, "hatch.linewidth": 0.6}):
        plot(figure, axes)
        files = {}
        for suffix, options in FORMATS.items():
            file = io.BytesIO()
            figure.savefig(file, format=suffix, **options)
            files[suffix] = file.getvalue()
            figure.set_layout_engine("none")  # the first save has laid it out
        return Drawing(plotting.inline_svg(figure, description), files)
