"""The files that a comparison leaves: its tables, data and figures, and one page that needs nothing else."""

from __future__ import annotations

import io
import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup
from matplotlib import rc_context

from agents.reports import charts, notebook
from duel_core.io import files
from training.comparison import exports, figures, tables

if TYPE_CHECKING:
    from training.comparison.results import Comparison

HEIGHT = 2.9  # inches, without a legend
# With no date in them, the same results give the same files.
FORMATS: dict[str, Any] = {"pdf": {"metadata": {"CreationDate": None}}, "svg": {"metadata": {"Date": None}}}
FORMATS["png"] = {"dpi": 300}


def write(comparison: Comparison, folder: Path) -> None:
    files.write_text(folder / exports.JSON, json.dumps(comparison.to_dict(), indent=2) + "\n")
    write_bytes(folder / exports.TEXT, f"{comparison}\n".encode(errors="replace"))
    write_bytes(folder / exports.LATEX, exports.latex(comparison))
    write_bytes(folder / exports.STANDINGS, exports.standings_csv(comparison))
    write_bytes(folder / exports.TABLE, exports.runs_csv(comparison))
    write_bytes(folder / exports.CURVES, exports.curves_csv(comparison))
    loader = jinja2.FileSystemLoader([Path(module.__file__ or "").parent / "templates" for module in (figures, charts)])
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    drawn = _draw(comparison, folder / exports.FIGURES)
    page = pages.get_template("comparison.html").render(comparison=comparison, tables=tables, figures=drawn)
    write_bytes(folder / exports.PAGE, page.encode(errors="replace"))


def summary(comparison: Comparison) -> str:
    """For a notebook: the terminal's tables, and the curves."""
    parts = [notebook.html(tables.terminal(comparison))]
    if any(each.bounds for each in comparison.algorithms):
        with charts._chart(HEIGHT) as (figure, axes):
            figures.curves(comparison, "moves" if comparison.moves else "cpu_seconds", figure, axes)
            figure.savefig(file := io.BytesIO(), format="png", dpi=200)
        parts.append(notebook.image(file.getvalue(), "png", "Exploitability in training"))
    return notebook.whole(*parts)


def write_bytes(path: Path, data: bytes) -> None:
    with files.atomic(path) as file:
        file.write(data)


def _draw(comparison: Comparison, folder: Path) -> dict[str, Markup]:
    """Write each figure that has something to show in every format, and return them for the page."""
    graded = any(each.bounds for each in comparison.algorithms)
    tuned = any(each.is_tuned for each in comparison.algorithms)
    spent = "moves" if comparison.moves else "cpu_seconds"
    plans: dict[str, tuple[Any, Any, str]] = {
        "moves": (graded, partial(figures.curves, comparison, "moves"), "Exploitability against moves"),
        "cpu": (graded, partial(figures.curves, comparison, "cpu_seconds"), "Exploitability against CPU time"),
        "held-out": (comparison.has_held_out, partial(figures.held_out, comparison, spent), "On the held-out floors"),
        "last-agents": (graded, partial(figures.last_agents, comparison), "The exploitability of each last agent"),
        "head-to-head": (comparison.head_to_head, partial(figures.head_to_head, comparison), "Head-to-head scores"),
        "search": (tuned, partial(figures.searches, comparison), "The exploitability of each trial"),
    }
    drawn = {}
    for name, (wanted, draw, description) in plans.items():
        if not wanted:
            for kind in FORMATS:  # an earlier command's would pass for this one's
                (folder / f"{name}.{kind}").unlink(missing_ok=True)
            continue
        # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
        with charts._chart(HEIGHT) as (figure, axes), rc_context({"pdf.fonttype": 42, "hatch.linewidth": 0.6}):
            draw(figure, axes)
            for kind, options in FORMATS.items():
                with files.atomic(folder / f"{name}.{kind}") as file:
                    figure.savefig(file, format=kind, **options)
                figure.set_layout_engine("none")  # it is laid out now
            drawn[name] = charts._svg(figure, description)
    return drawn
