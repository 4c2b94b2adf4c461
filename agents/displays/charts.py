"""The charts of a report's page, each as inline SVG."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter

from agents.displays import plotting, summaries, wording
from agents.displays.plotting import BLUE, INK, LOG_FLOOR, MUTED, PALE, RUST, chart, inline_svg
from agents.reports.results import Bounds, Floors, Report
from agents.reports.scores import Scale

RUNG_COLOURS = ("#9aa0a6", "#c99a1e", "#3d9a74", "#8a66b0", BLUE, RUST)  # the last is the highest rung's
RUNG_MARKERS = "osD^vP"
LOG_TICKS = (1e-4, 1e-3, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 1e3, 1e4)
_VERDICT_COLOURS = {"good": BLUE, "bad": RUST, "plain": MUTED}
_REFERENCE_LINE: dict[str, Any] = {"color": MUTED, "linewidth": 1, "linestyle": (0, (3, 3))}

Curves = Sequence[Mapping[str, Any]]  # a run's logged rows


def scores(report: Report) -> Markup:
    """Draw the score against each rung, with its interval, and the exact score where there is one."""
    results = report.rungs
    rows = np.arange(len(results))
    even = report.scale.even
    with chart(1.0 + 0.32 * len(results)) as (figure, axes):
        axes.axvline(even, **_REFERENCE_LINE)
        for row, result in enumerate(results):
            colour = _VERDICT_COLOURS[summaries.verdict(result)]
            axes.barh(row, result.score - even, 0.56, left=even, color=colour, alpha=0.2, linewidth=0)
            axes.plot(result.interval, [row, row], color=colour, linewidth=1.6, marker="|", markersize=7, clip_on=False)
            axes.plot(result.score, row, "o", color=colour, markersize=4, clip_on=False)
        axes.plot([], [], "o-", color=MUTED, markersize=4, label="played, with its 95% interval")
        if results[0].exact is not None:
            exact = np.array([result.exact for result in results])
            axes.plot(exact, rows - 0.3, "v", color=INK, markersize=4.5, clip_on=False, label="exact")
        axes.set_yticks(rows, [result.name for result in results])
        limits = plotting.score_limits(report.scale, [(*result.interval, result.best) for result in results])
        axes.set(xlim=limits, ylim=(len(results) - 0.5, -0.6), xlabel=wording.score_noun(report.scale))
        axes.xaxis.set_major_locator(plotting.score_ticks(report.scale))
        axes.grid(axis="x")
        figure.legend(loc="outside upper right", ncols=2, fontsize=9, borderpad=0)
        return inline_svg(figure, "The score against each rung")


class _Bar(NamedTuple):
    name: str
    exploitability: float  # or its lower bound
    is_agent: bool  # whether it is the agent that the report is about


def exploitability(report: Report, rungs: Mapping[str, float]) -> Markup:
    """Draw the agent's exploitability among the rungs'. Bounds are a bar to the lower, and hatching to the upper."""
    bounds = report.bounds if report.exploitability is None else None
    is_rung = report.play == "scripted"
    bars = [_Bar(name, value, is_rung and name == report.agent) for name, value in rungs.items()]
    if not is_rung:
        own = bounds.low if bounds else report.exploitability
        bars.append(_Bar(plotting.label(report.agent, 14), own or 0.0, True))
    bars.sort(key=lambda bar: -round(bar.exploitability, 9))
    axis_end = 1.0
    if report.scale.stakes:
        axis_end = max(bars[0].exploitability, bounds.high if bounds else 0) or 1.0
    with chart(1.0 + 0.32 * len(rungs)) as (figure, axes):
        axes.set_yticks(range(len(bars)), [bar.name for bar in bars])
        for row, (bar, name_label) in enumerate(zip(bars, axes.get_yticklabels(), strict=True)):
            weight = "bold" if bar.is_agent else "normal"
            name_label.set_fontweight(weight)
            axes.barh(row, bar.exploitability, 0.62, color=BLUE if bar.is_agent else PALE)
            if bar.is_agent and bounds:
                _draw_bounds(axes, row, bar.exploitability, bounds, axis_end)
            else:
                text = wording.exact_text(bar.exploitability)
                axes.text(bar.exploitability + 0.02 * axis_end, row, text, va="center", fontsize=9, weight=weight)
        axes.set(xlim=(0, 1.17 * axis_end), ylim=(len(bars) - 0.5, -0.6), xlabel="exploitability")
        ticks = plotting.score_ticks(report.scale).tick_values(0, axis_end)
        axes.set_xticks([tick for tick in ticks if 0 <= tick <= axis_end])
        axes.spines["bottom"].set_bounds(0, axis_end)
        axes.grid(axis="x")
        return inline_svg(figure, "Exploitability beside the rungs'")


def _draw_bounds(axes: Axes, row: int, bar_end: float, bounds: Bounds, axis_end: float) -> None:
    """Hatch from a bar's end to the upper bound, and write both bounds wherever the row has room."""
    axes.barh(row, bounds.high - bar_end, 0.62, left=bar_end, fill=False, hatch="////", edgecolor=BLUE)
    padding = 0.02 * axis_end
    if bounds.high < 0.6 * axis_end:
        left = bounds.high + padding
    elif bar_end > axis_end / 2:
        left = padding
    else:
        left = bar_end + 2 * padding
    text = f"within {wording.bounds_text(bounds)}"
    axes.text(left, row, text, va="center", fontsize=9, weight="bold", bbox={"color": "white", "pad": 1})


def floors(grades: Floors) -> Markup:
    """Draw the exploitability on each held-out floor, beside the means over the training and the held-out floors."""
    values = sorted(grades["each"].values(), reverse=True)
    training = grades["training"]
    held_out = sum(values) / len(values)
    with chart(2.7) as (figure, axes):
        axes.stairs(values, fill=True, color=PALE)
        axes.axhline(training, color=BLUE, label=f"training: {wording.exact_text(training)}")
        axes.axhline(held_out, color=RUST, linestyle="--", label=f"held out: {wording.exact_text(held_out)}")
        axes.set(xlim=(0, len(values)), ylim=(0, None), xlabel="held-out floors, weakest first")
        axes.set_ylabel("exploitability")
        axes.grid(axis="y")
        figure.legend(loc="outside upper center", ncols=2, fontsize=9, borderpad=0)
        return inline_svg(figure, "The exploitability on each held-out floor")


def _series(curves: Curves, key: str) -> np.ndarray:
    """Return an array of two rows, the steps and the values, from those logged rows that have a figure under `key`."""
    points = np.array([(row["steps"], row.get(key)) for row in curves], float).reshape(-1, 2)
    return points[np.isfinite(points).all(axis=1)].T


def _set_up_steps_axis(axes: Axes, curves: Curves) -> None:
    last_step = max(1, *(float(row["steps"]) for row in curves))
    axes.set(xlabel="steps", xlim=(0, 1.02 * last_step))
    axes.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(5, integer=True))
    axes.grid(axis="y")


def score_curves(curves: Curves, rungs: Sequence[str], scale: Scale) -> Markup | None:
    """Draw the score against each rung as training went on. Return None if the run recorded none."""
    every_rung = {rung: _series(curves, f"score/{rung}") for rung in rungs}
    lines = {rung: points for rung, points in every_rung.items() if points.size}
    if not lines:
        return None
    with chart(3.1) as (figure, axes):
        axes.axhline(scale.even, **_REFERENCE_LINE)
        for index, (rung, (steps, values)) in enumerate(lines.items()):
            colour = RUNG_COLOURS[(index - len(lines)) % len(RUNG_COLOURS)]
            marker = RUNG_MARKERS[index % len(RUNG_MARKERS)]
            (line,) = axes.plot(steps, values, color=colour, label=rung, clip_on=False)
            line.set(marker=marker, markersize=3.5, markevery=max(1, len(steps) // 10))
        _set_up_steps_axis(axes, curves)
        all_scores = np.concatenate([values for _, values in lines.values()])
        axes.set(ylabel=wording.score_noun(scale), ylim=plotting.score_limits(scale, all_scores))
        axes.yaxis.set_major_locator(plotting.score_ticks(scale))
        figure.legend(loc="outside upper center", ncols=3, fontsize=9, borderpad=0)
        return inline_svg(figure, "The score against each rung during training")


def exploitability_curve(curves: Curves, rungs: Mapping[str, float]) -> Markup | None:
    """Draw exact exploitability in training, beside the best imperfect rung's. Return None if none was recorded."""
    steps, values = _series(curves, "exploitability")
    if not len(steps):
        return None
    held_out_steps, held_out = _series(curves, "held_out")
    values = np.maximum(values, LOG_FLOOR)
    held_out = np.maximum(held_out, LOG_FLOOR)
    drawn = [*values, *held_out]
    with chart(3.1) as (figure, axes):
        label = "training floors" if len(held_out) else "in training"
        axes.plot(steps, values, "o-", color=BLUE, markersize=4, clip_on=False, label=label)
        if len(held_out):
            axes.plot(held_out_steps, held_out, "s--", color=RUST, markersize=4, clip_on=False, label="held-out floors")
        if imperfect := [rung for rung, value in rungs.items() if value > LOG_FLOOR]:
            best = min(reversed(imperfect), key=rungs.__getitem__)  # of those that tie, the highest rung
            axes.axhline(rungs[best], label=best, **_REFERENCE_LINE)
            drawn.append(rungs[best])
        low = min(0.09, min(drawn) / 1.5)
        high = 1.1 * max(1.0, *drawn, *rungs.values())
        axes.set(yscale="log", ylim=(low, high), ylabel="exploitability (log scale)")
        axes.set_yticks([tick for tick in LOG_TICKS if low <= tick <= high])
        axes.yaxis.set_major_formatter(lambda tick, _: f"{'≤' if tick <= LOG_FLOOR else ''}{tick:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
        _set_up_steps_axis(axes, curves)
        figure.legend(loc="outside upper center", ncols=2, fontsize=9, borderpad=0)
        return inline_svg(figure, "Exploitability during training")
