"""The files that a comparison leaves: its table, JSON, CSV, figures, and one page that needs nothing else."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup
from matplotlib import rc_context

from agents.reports import charts
from duel_core.io import files
from training.comparison import figures, tables
from training.comparison.folder import CURVES, FIGURES, JSON, PAGE, STANDINGS, TABLE, TEXT
from training.comparison.results import Comparison

HEIGHT = 2.9  # inches, without a legend
DPI = 300


def write(comparison: Comparison, folder: Path) -> None:
    files.write_text(folder / JSON, json.dumps(comparison.to_dict(), indent=2) + "\n")
    _write(folder / TEXT, f"{comparison}\n".encode(errors="replace"))
    _write(folder / STANDINGS, tables.standings_csv(comparison))
    _write(folder / TABLE, tables.runs_csv(comparison))
    _write(folder / CURVES, tables.curves_csv(comparison))
    loader = jinja2.FileSystemLoader([Path(module.__file__ or "").parent / "templates" for module in (figures, charts)])
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    drawn = _draw(comparison, folder / FIGURES)
    page = pages.get_template("comparison.html").render(comparison=comparison, tables=tables, figures=drawn)
    _write(folder / PAGE, page.encode(errors="replace"))


def _write(path: Path, data: bytes) -> None:
    with files.atomic(path) as file:
        file.write(data)


def _draw(comparison: Comparison, folder: Path) -> dict[str, Markup]:
    """Write each figure that has something to show as PDF and PNG, and return them for the page."""
    graded = any(each.bounds for each in comparison.algorithms)
    plans: dict[str, tuple[Any, Any, str]] = {
        "moves": (graded, partial(figures.curves, comparison, "moves"), "Exploitability against moves"),
        "cpu": (graded, partial(figures.curves, comparison, "cpu_seconds"), "Exploitability against CPU time"),
        "last-agents": (graded, partial(figures.last_agents, comparison), "The exploitability of each last agent"),
        "head-to-head": (comparison.head_to_head, partial(figures.head_to_head, comparison), "Head-to-head scores"),
    }
    drawn = {}
    for name, (wanted, draw, description) in plans.items():
        pdf, png = folder / f"{name}.pdf", folder / f"{name}.png"
        if not wanted:  # an earlier command's would pass for this one's
            pdf.unlink(missing_ok=True)
            png.unlink(missing_ok=True)
            continue
        # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
        with charts._chart(HEIGHT) as (figure, axes), rc_context({"pdf.fonttype": 42, "hatch.linewidth": 0.6}):
            draw(figure, axes)
            with files.atomic(pdf) as file:
                figure.savefig(file, format="pdf", metadata={"CreationDate": None})
            figure.set_layout_engine("none")  # it is laid out now
            with files.atomic(png) as file:
                figure.savefig(file, format="png", dpi=DPI)
            drawn[name] = charts._svg(figure, description)
    return drawn
