"""The files that a comparison leaves: its tables, data and figures, and one page that needs nothing else."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Callable, Collection, Mapping
from functools import partial
from itertools import chain, count, product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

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
DESCRIPTIONS = {
    "moves": "Exploitability against moves",
    "cpu": "Exploitability against CPU time",
    "held-out": "On the held-out floors",
    "last-agents": "The exploitability of each last agent",
    "head-to-head": "Head-to-head scores",
    "search": "The exploitability of each trial",
}

Say = Callable[[str], None]


class Drawing(NamedTuple):
    inline: Markup  # for the page
    files: dict[str, bytes]  # by format


def write(comparison: Comparison, folder: Path, say: Say = print) -> None:
    drawn = _draw(comparison)
    loader = jinja2.FileSystemLoader([Path(module.__file__ or "").parent / "templates" for module in (figures, charts)])
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    inline = {name: drawing.inline for name, drawing in drawn.items()}
    page = pages.get_template("comparison.html").render(comparison=comparison, tables=tables, figures=inline)
    contents: dict[str, bytes | None] = {
        exports.JSON: f"{json.dumps(comparison.to_dict(), indent=2)}\n".encode(),
        exports.TEXT: f"{comparison}\n".encode(errors="replace"),
        exports.LATEX: exports.latex(comparison),
        exports.STANDINGS: exports.standings_csv(comparison),
        exports.TABLE: exports.runs_csv(comparison),
        exports.CURVES: exports.curves_csv(comparison),
        exports.PAGE: page.encode(errors="replace"),
    }
    for name, kind in product(DESCRIPTIONS, FORMATS):  # an earlier command's figure would pass for this one's
        contents[f"{exports.FIGURES}/{name}.{kind}"] = drawn[name].files[kind] if name in drawn else None
    if aside := _supersede(folder, contents, "report"):
        say(f"The earlier report's files that differ from this one's are now in {aside}")


def write_winners(text: bytes, folder: Path, given: Collection[Path], say: Say) -> None:
    """Never over a file that the command was `given`, or the same command could not be given again."""
    names = chain([exports.WINNERS], (exports.WINNERS.replace(".", f"-{number}.") for number in count(2)))
    name = next(name for name in names if (folder / name).resolve() not in given)
    if aside := _supersede(folder, {name: text}, "winners"):
        say(f"The earlier {name} is now in {aside}")
    say(f"The winners are in {folder / name}")


def _supersede(folder: Path, contents: Mapping[str, bytes | None], title: str) -> Path | None:
    """Give each file these contents, or with None remove it. Returns where what they held before is kept, if any."""
    changed = {name: data for name, data in contents.items() if _held(folder / name) != data}
    earlier = {name: data for name in changed if (data := _held(folder / name)) is not None}
    places = (folder / exports.SUPERSEDED / f"{title}-{number}" for number in count(1))
    aside = next(place for place in places if not os.path.lexists(place) or _holds(place, earlier))
    _put(aside, earlier)
    _put(folder, changed)
    return aside if earlier else None


def _held(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _holds(folder: Path, contents: Mapping[str, bytes]) -> bool:
    return all(_held(folder / name) == data for name, data in contents.items())


def _put(folder: Path, contents: Mapping[str, bytes | None]) -> None:
    for name, data in contents.items():
        if data is None:
            (folder / name).unlink()
        else:
            with files.atomic(folder / name) as file:
                file.write(data)


def summary(comparison: Comparison) -> str:
    """For a notebook: the terminal's tables, and the curves."""
    parts = [notebook.html(tables.terminal(comparison))]
    if any(each.bounds for each in comparison.algorithms):
        with charts._chart(HEIGHT) as (figure, axes):
            figures.curves(comparison, "moves" if comparison.moves else "cpu_seconds", figure, axes)
            figure.savefig(file := io.BytesIO(), format="png", dpi=200)
        parts.append(notebook.image(file.getvalue(), "png", "Exploitability in training"))
    return notebook.whole(*parts)


def _draw(comparison: Comparison) -> dict[str, Drawing]:
    """Each figure that has something to show."""
    plans: dict[str, Callable[..., None]] = {}
    if any(each.bounds for each in comparison.algorithms):
        plans["moves"] = partial(figures.curves, comparison, "moves")
        plans["cpu"] = partial(figures.curves, comparison, "cpu_seconds")
        plans["last-agents"] = partial(figures.last_agents, comparison)
    if comparison.has_held_out:
        plans["held-out"] = partial(figures.held_out, comparison, "moves" if comparison.moves else "cpu_seconds")
    if comparison.head_to_head:
        plans["head-to-head"] = partial(figures.head_to_head, comparison)
    if any(each.is_tuned for each in comparison.algorithms):
        plans["search"] = partial(figures.searches, comparison)
    drawn = {}
    for name, draw in plans.items():
        # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
        with charts._chart(HEIGHT) as (figure, axes), rc_context({"pdf.fonttype": 42, "hatch.linewidth": 0.6}):
            draw(figure, axes)
            saved = {}
            for kind, options in FORMATS.items():
                figure.savefig(file := io.BytesIO(), format=kind, **options)
                saved[kind] = file.getvalue()
                figure.set_layout_engine("none")  # it is laid out now
            drawn[name] = Drawing(charts._svg(figure, DESCRIPTIONS[name]), saved)
    return drawn
