"""The charts of a report's page, and a ladder's heat map. None goes through pyplot, so none needs a display."""

from __future__ import annotations

import io
import re
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, Locator, MaxNLocator, MultipleLocator, NullFormatter

from agents.reports import tables
from agents.results.scores import Scale
from duel_core import InputError
from duel_core.io import files

if TYPE_CHECKING:
    from agents.results.ladder import Ladder
    from agents.results.report import Floors, Report, Result

INK, MUTED, RULE, PALE, BLUE, RUST = "#22262b", "#646b73", "#e3e0d8", "#b4b9bf", "#1f6592", "#b5502a"
RUNG_COLOURS = ("#9aa0a6", "#c99a1e", "#3d9a74", "#8a66b0", BLUE, RUST)  # the last is the highest rung's
HEATMAP_FORMATS = ("png", "svg", "pdf")
WIDTH = 4.3  # inches: on a phone, 10-point text is still 10 pixels high
SMALLEST_GAP = 1e-4  # where the logarithmic scale of exploitability stops
GAP_TICKS = (1e-4, 1e-3, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 1e3, 1e4)

Curves = Sequence[Mapping[str, Any]]

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name may hold dollar signs
    "svg.fonttype": "none",
    "svg.hashsalt": "duel-envs",  # the same results give the same file
    "text.color": INK,
    "axes.edgecolor": PALE,
    "axes.labelcolor": MUTED,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "grid.color": RULE,
    "xtick.color": PALE,
    "xtick.labelcolor": MUTED,
    "ytick.major.size": 0,
    "ytick.minor.size": 0,
    "legend.frameon": False,
}


@contextmanager
def _chart(height: float, width: float = WIDTH) -> Iterator[tuple[Figure, Axes]]:
    """A figure in our style, whatever the user's own settings are. It must be saved inside the block."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # an SVG's viewer has fonts of its own
        figure = Figure((width, height), layout="constrained")
        yield figure, figure.add_subplot()


def _svg(figure: Figure, description: str) -> Markup:
    """The figure as an element of a page, which sets its size. Matplotlib has escaped its text."""
    file = io.StringIO()
    figure.savefig(file, format="svg", transparent=True, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    body = re.sub(r'<g id="[^"]*"', "<g", re.split("<svg[^>]*>", file.getvalue(), maxsplit=1)[1])  # ids would recur
    opening = Markup('<svg role="img" aria-label="{}" viewBox="0 0 {:g} {:g}">')
    return opening.format(description, *figure.get_size_inches() * 72) + Markup(body)


def _label(name: str, most: int) -> str:
    """A name that fits an axis. A long one is most likely a path, whose end tells it from others."""
    name = "".join(letter if letter.isprintable() else "\N{REPLACEMENT CHARACTER}" for letter in name)
    return name if len(name) <= most else f"…{name[1 - most :]}"


def _shown(scale: Scale, scores: Any) -> tuple[float, float]:
    """The ends of an axis of scores. Mean payoffs may be far smaller than the stakes, so there it fits the scores."""
    reach = 1.1 * float(np.nanmax(np.abs(scores))) or scale.most
    return (-reach, reach) if scale.stakes else scale.span


def _ticks(scale: Scale) -> Locator:
    return MaxNLocator(5) if scale.stakes else MultipleLocator(0.25)


def scores(report: Report) -> Markup:
    """The score against each rung, with its interval, and the exact score where there is one."""
    results, rows = report.rungs, np.arange(len(report.rungs))
    scale, even = report.scale, report.scale.even
    with _chart(1.0 + 0.32 * len(results)) as (figure, axes):
        axes.axvline(even, color=MUTED, linewidth=1, linestyle=(0, (3, 3)))
        for row, result in enumerate(results):
            low, high = result.interval
            behind = max(high, result.best) < even
            colour = BLUE if result.beaten else RUST if behind else MUTED
            axes.barh(row, result.score - even, 0.56, left=even, color=colour, alpha=0.2, linewidth=0)
            axes.plot([low, high], [row, row], color=colour, linewidth=1.6, marker="|", markersize=7, clip_on=False)
            axes.plot(result.score, row, "o", color=colour, markersize=4, clip_on=False)
        axes.plot([], [], "o-", color=MUTED, markersize=4, label="played, with its 95% interval")
        if results[0].exact is not None:
            exact = [result.exact for result in results]
            axes.plot(np.array(exact), rows - 0.3, "v", color=INK, markersize=4.5, clip_on=False, label="exact")
        axes.set_yticks(rows, [result.name for result in results])
        ends = _shown(scale, [(*result.interval, result.best) for result in results])
        axes.set(xlim=ends, ylim=(len(results) - 0.5, -0.6), xlabel=tables.score_noun(scale))
        axes.xaxis.set_major_locator(_ticks(scale))
        axes.grid(axis="x")
        figure.legend(loc="outside upper right", ncols=2, fontsize=9, borderpad=0)
        return _svg(figure, "The score against each rung")


def exploitability(report: Report, rungs: Mapping[str, float]) -> Markup:
    """The agent's exploitability among the rungs'. Bounds are a bar to the lower one, and hatching to the upper."""
    bounds = report.bounds if report.exploitability is None else None
    bars = [(name, value, name == report.agent and report.play == "scripted") for name, value in rungs.items()]
    if report.play != "scripted":
        bars.append((_label(report.agent, 14), bounds.low if bounds else report.exploitability or 0.0, True))
    bars.sort(key=lambda bar: -round(bar[1], 9))
    top = (max(bars[0][1], bounds.high if bounds else 0) or 1.0) if report.scale.stakes else 1.0
    with _chart(1.0 + 0.32 * len(rungs)) as (figure, axes):
        for row, (_, value, own) in enumerate(bars):
            axes.barh(row, value, 0.62, color=BLUE if own else PALE)
            text, start, backing = f"{abs(value):.3f}", value, None
            if own and bounds:
                axes.barh(row, bounds.high - value, 0.62, left=value, fill=False, hatch="////", edgecolor=BLUE)
                text, backing = f"within {tables.bounds_text(bounds)}", {"color": "white", "pad": 1}
                start = bounds.high if bounds.high < 0.6 * top else 0.0 if value > top / 2 else value + 0.02 * top
            figures = axes.text(0.02 * top + start, row, text, va="center", fontsize=9)
            figures.set(weight="bold" if own else "normal", bbox=backing)
        axes.set_yticks(range(len(bars)), [name for name, _, _ in bars])
        for label, (_, _, own) in zip(axes.get_yticklabels(), bars, strict=True):
            label.set_fontweight("bold" if own else "normal")
        axes.set(xlim=(0, 1.14 * top), ylim=(len(bars) - 0.5, -0.6), xlabel="exploitability")
        axes.set_xticks([tick for tick in _ticks(report.scale).tick_values(0, top) if 0 <= tick <= top])
        axes.spines["bottom"].set_bounds(0, top)
        axes.grid(axis="x")
        return _svg(figure, "Exploitability beside the rungs'")


def floors(figures: Floors) -> Markup:
    """Each held-out floor's exploitability, beside the means of both sets."""
    values = sorted(figures["each"].values(), reverse=True)
    with _chart(2.7) as (figure, axes):
        axes.stairs(values, fill=True, color=PALE)
        for label, mean, colour in (
            ("training", figures["training"], BLUE),
            ("held out", sum(values) / len(values), RUST),
        ):
            axes.axhline(mean, color=colour, linestyle="--" if colour == RUST else "-", label=f"{label}: {mean:.3f}")
        axes.set(xlim=(0, len(values)), ylim=(0, None), xlabel="held-out floors, weakest first")
        axes.set_ylabel("exploitability")
        axes.grid(axis="y")
        figure.legend(loc="outside upper center", ncols=2, fontsize=9, borderpad=0)
        return _svg(figure, "The exploitability on each held-out floor")


def series(curves: Curves, key: str) -> np.ndarray:
    """Two rows, steps and values, from the rows of a run that have this key."""
    points = np.array([(row["steps"], row.get(key)) for row in curves], float).reshape(-1, 2)
    return points[np.isfinite(points).all(axis=1)].T


def _over_steps(axes: Axes, curves: Curves, label: str) -> None:
    axes.set(xlabel="steps", ylabel=label, xlim=(0, 1.02 * max(1, *(float(row["steps"]) for row in curves))))
    axes.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(5, integer=True))
    axes.grid(axis="y")


def score_curves(curves: Curves, rungs: Sequence[str], scale: Scale) -> Markup | None:
    """The score against each rung as training went on, or None if the run recorded none."""
    lines = {rung: points for rung in rungs if (points := series(curves, f"score/{rung}")).size}
    if not lines:
        return None
    with _chart(3.1) as (figure, axes):
        axes.axhline(scale.even, color=MUTED, linewidth=1, linestyle=(0, (3, 3)))
        for index, (rung, points) in enumerate(lines.items()):
            colour, marker = RUNG_COLOURS[(index - len(lines)) % len(RUNG_COLOURS)], "osD^vP"[index % 6]
            every = max(1, points.shape[1] // 10)
            axes.plot(*points, color=colour, marker=marker, markersize=3.5, markevery=every, label=rung, clip_on=False)
        _over_steps(axes, curves, tables.score_noun(scale))
        axes.set_ylim(_shown(scale, np.hstack([*lines.values()])[1]))
        axes.yaxis.set_major_locator(_ticks(scale))
        figure.legend(loc="outside upper center", ncols=3, fontsize=9, borderpad=0)
        return _svg(figure, "The score against each rung during training")


def exploitability_curve(curves: Curves, rungs: Mapping[str, float]) -> Markup | None:
    """Exact exploitability as training went on, beside that of the best imperfect rung, or None if there is none."""
    steps, values = series(curves, "exploitability")
    if not len(steps):
        return None
    values = np.maximum(values, SMALLEST_GAP)
    with _chart(3.1) as (figure, axes):
        held_steps, held = series(curves, "held_out")
        label = "training floors" if len(held) else "in training"
        axes.plot(steps, values, "o-", color=BLUE, markersize=4, clip_on=False, label=label)
        if len(held := np.maximum(held, SMALLEST_GAP)):
            axes.plot(held_steps, held, "s--", color=RUST, markersize=4, clip_on=False, label="held-out floors")
            values = np.append(values, held)
        lowest = values.min()
        if flawed := {rung: gap for rung, gap in rungs.items() if gap > SMALLEST_GAP}:
            rung = min(reversed(flawed), key=flawed.__getitem__)
            axes.axhline(flawed[rung], color=MUTED, linewidth=1, linestyle=(0, (3, 3)), label=rung)
            lowest = min(lowest, flawed[rung])
        low, high = min(0.09, lowest / 1.5), 1.1 * max(1.0, values.max(), *rungs.values())
        axes.set(yscale="log", ylim=(low, high))
        axes.set_yticks([tick for tick in GAP_TICKS if low <= tick <= high])
        axes.yaxis.set_major_formatter(lambda tick, _: f"{'≤' if tick <= SMALLEST_GAP else ''}{tick:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
        _over_steps(axes, curves, "exploitability (log scale)")
        figure.legend(loc="outside upper center", ncols=2, fontsize=9, borderpad=0)
        return _svg(figure, "Exploitability during training")


def _cell(result: Result | None, score: float) -> str:
    return "" if result is None else f"{'~' * (result.exact is None)}{score:z.3f}"


def heatmap_format(path: str | Path) -> str:
    kind = Path(path).suffix.lower().lstrip(".")
    if kind not in HEATMAP_FORMATS:
        raise InputError(f"a heat map's name must end in one of .{', .'.join(HEATMAP_FORMATS)}, unlike {path}")
    return kind


def write_heatmap(ladder: Ladder, path: str | Path) -> None:
    """Draw each agent's score against each other agent.

    Args:
        ladder: What `agents.ladder` returned.
        path: The file to write, which ends in `.png`, `.svg` or `.pdf`.
    """
    kind = heatmap_format(path)
    with files.atomic(path) as file:
        draw_heatmap(ladder, file, kind)


def draw_heatmap(ladder: Ladder, file: IO[bytes], kind: str) -> None:
    count = len(ladder.agents)
    names = [_label(name, 28) for name in tables.short_names([agent.name for agent in ladder.agents], 28)]
    results = [agent.results for agent in ladder.agents]
    grid = np.array([[r and r.best for r in row] for row in results], float)
    scale, (low, high) = ladder.scale, _shown(ladder.scale, grid)
    margin, side = 0.085 * max(map(len, names)), 0.68 * max(count, 6)
    colours = LinearSegmentedColormap.from_list("scores", [RUST, "#ebe8e1", BLUE]).with_extremes(bad="white")
    with _chart(side + 0.6 * margin + 1.1, side + margin + 3.0) as (figure, axes):
        mesh = axes.pcolormesh(grid, cmap=colours, vmin=low, vmax=high, edgecolors="white", linewidth=2)
        for (row, column), score in np.ndenumerate(grid):
            ink = "white" if abs(score - scale.even) > 0.36 * (high - low) else INK
            text = _cell(results[row][column], score)
            axes.text(column + 0.5, row + 0.5, text, color=ink, ha="center", va="center", fontsize=9.5)
        axes.set_xticks(np.arange(count) + 0.5, names, rotation=35, ha="right", rotation_mode="anchor", color=INK)
        axes.set_yticks(np.arange(count) + 0.5, names)
        beside = {
            "exploitability": [tables.gap_text(agent) for agent in ladder.agents],
            "Nash": [tables.nash_text(agent, ladder.agents) for agent in ladder.agents],
        }
        cell = count / side  # cells to an inch
        for (heading, texts), inches in zip(beside.items(), (0.65, 1.5), strict=True):
            for height, text in ((-0.12 * cell, heading), *zip(np.arange(count) + 0.5, texts, strict=True)):
                axes.text(count + inches * cell, height, text, ha="center", va="center", fontsize=9.5)
        axes.set(xlim=(0, count + 1.8 * cell), ylim=(count, -0.25 * cell), frame_on=False)
        axes.tick_params(length=0)
        sampled = any(agent.sampled for agent in ladder.agents)
        note = f"~ is sampled from {ladder.games:,} games" if sampled else "Every score is exact"
        note += ".\nTwo figures for an exploitability are its bounds" * any(map(tables.is_bounded, ladder.agents))
        axes.set_xlabel(f"Each row's {tables.score_noun(scale)} against each column. {note}.", fontsize=8.5, labelpad=8)
        title = textwrap.fill(_label(tables.game_title(ladder.game, ladder.options), 150), int(10 * side))
        axes.set_title(title, loc="left", weight="bold", fontsize=11)
        figure.colorbar(mesh, shrink=0.7, aspect=28, ticks=_ticks(scale)).ax.set_frame_on(False)
        figure.savefig(file, format=kind, dpi=160)
