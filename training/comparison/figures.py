"""A comparison's figures. Marker and dashes tell algorithms apart in grey, and hatching marks bounds."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter

from agents.reports.charts import BLUE, INK, RUST, SMALLEST_GAP, _label
from agents.reports.tables import short_names
from training.comparison import tables
from training.comparison.statistics import DECIMALS, median_interval

if TYPE_CHECKING:
    from training.comparison.results import Comparison, RunResult, Standing

# Okabe and Ito's colours, which the colour-blind can tell apart, with grey for their yellow, which is too pale.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#000000", "#cc79a7", "#e69f00", "#56b4e9", "#808080")
MARKERS = "osD^vPX*"
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5)), (0, (8, 2)))
HATCHES = ("//", "\\\\", "||")
LONGEST_NAME, LEGEND_LETTERS = 26, 60


def _look(comparison: Comparison, standing: Standing) -> dict[str, Any]:
    """By its place in the command, so that adding an algorithm changes no other's."""
    index = comparison.algorithms.index(standing)
    looks = {"color": COLOURS, "marker": MARKERS, "linestyle": DASHES}
    return {key: choices[index % len(choices)] for key, choices in looks.items()} | {"markersize": 4}


def _hatching(comparison: Comparison, standing: Standing) -> dict[str, Any]:
    hatch = HATCHES[[each for each in comparison.algorithms if each.ever_bounded].index(standing) % len(HATCHES)]
    return {"facecolor": "none", "edgecolor": _look(comparison, standing)["color"], "hatch": hatch}


def _names(standings: Sequence[Standing]) -> list[str]:
    return [_label(name, LONGEST_NAME) for name in short_names([each.name for each in standings], LONGEST_NAME)]


def _flagged_names(standings: Sequence[Standing], in_training: bool = False) -> list[str]:
    """A figure travels without its page, so it says itself what is only bounded, and what lacks seeds."""
    names = []
    for name, each in zip(_names(standings), standings, strict=True):
        flags = ["bounds"] * (each.ever_bounded if in_training else each.only_bounded)
        if each.failures:
            flags.append(f"{len(each.finished)} of {len(each.runs)} seeds")
        names.append(f"{name} ({', '.join(flags)})" if flags else name)
    return names


def _columns(names: Sequence[str]) -> int:
    """The most that a legend has room for. A key and its gaps take about eight letters."""
    widths = np.array([8 + len(name) for name in names])
    fits = (n for n in range(len(names), 0, -1) if sum(map(max, np.array_split(widths, n))) <= LEGEND_LETTERS)
    return next(fits, 1)


def _legend(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    columns = _columns(names)
    spacing = {"borderpad": 0, "handlelength": 2.8, "columnspacing": 1.2}
    figure.legend(handles, names, loc="outside upper center", ncols=columns, fontsize=9, **spacing)
    figure.set_figheight(figure.get_figheight() + 0.2 * -(-len(names) // columns))


def _floor(figures: Iterable[float]) -> float:
    """Where a log scale stops: low enough to show each of these figures that is not 0."""
    least = min((figure for figure in figures if round(figure, DECIMALS) > 0), default=SMALLEST_GAP)
    return min(SMALLEST_GAP, 10.0 ** math.floor(math.log10(least)))


def _log_scale(axis: Axis, values: Sequence[float], floor: float) -> tuple[float, float]:
    """Label an axis of exploitability, and return its limits. A lower bound of 0 runs off the end."""
    least, most = max(min(values), floor), max(*values, floor)
    limits = min(least, most / 4) / 1.25, most * 1.25
    span = limits[1] / limits[0]
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 50 else (1, 3) if span < 5000 else (1,), numticks=20))
    axis.set_major_formatter(lambda tick, _: f"{'≤' if tick < 1.01 * floor else ''}{tick:g}")
    axis.set_minor_formatter(NullFormatter())
    axis.set_label_text("exploitability (log scale)")
    return limits


def aligned(runs: Sequence[RunResult], over: str) -> np.ndarray:
    """[x, low or high; run; point]. Runs are read off at the same shares of their lengths, so all end together."""
    curves = [np.array([(getattr(p, over), p.low, p.high) for p in run.curve], float).T for run in runs]
    shares = [curve[0] / max(curve[0, -1], 1e-9) for curve in curves]
    grid = np.unique(np.maximum(max(shares, key=len), max(share[0] for share in shares)))
    read = [[np.interp(grid, share, row) for row in curve] for share, curve in zip(shares, curves, strict=True)]
    return np.array(read).swapaxes(0, 1)


def curves(comparison: Comparison, over: str, figure: Figure, axes: Axes) -> None:
    """Median exploitability in training, with its interval. Bounds are a hatched band, with no line through it."""
    graded, handles, seen = [each for each in comparison.ranked if each.bounds], list[Any](), list[float]()
    floor = _floor(float(np.median([run.curve[-1].high or 0 for run in each.finished])) for each in graded)
    for each in graded:
        along, lows, highs = aligned(each.finished, over)
        x, low, high = (np.median(rows, axis=0) for rows in (along, lows, highs))
        look = _look(comparison, each)
        if each.ever_bounded:
            hatching = _hatching(comparison, each)
            axes.fill_between(x, np.maximum(low, floor / 1000), np.maximum(high, floor), linewidth=1.2, **hatching)
            handles.append(Patch(**hatching | {"hatch": 2 * hatching["hatch"]}))
        else:
            every = (len(x) - 1) % (step := max(1, len(x) // 8)), step
            line: Any = {"markevery": every, "linewidth": 1.4, "zorder": 3, "clip_on": False}
            handles += axes.plot(x, np.maximum(low, floor), **line, **look)
        if len(lows) > 1:
            band = np.array([median_interval(*point) for point in zip(lows.T, highs.T, strict=True)]).T
            axes.fill_between(x, *np.maximum(band, floor), color=look["color"], alpha=0.15, linewidth=0)
        seen += [*lows[lows > floor], *highs.flat]
    axes.set_yscale("log")
    axes.set(
        ylim=_log_scale(axes.yaxis, seen, floor), xlim=(0, None), xlabel="moves" if over == "moves" else "CPU seconds"
    )
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if over == "moves":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(axis="y")
    _legend(figure, handles, _flagged_names(graded, in_training=True))
    if levels := sorted({each.confidence for each in graded if each.confidence}):
        span = " to ".join(dict.fromkeys(map(tables.percent, (levels[0], levels[-1]))))
        axes.set_title(f"shaded: the median's {span} interval at each point", fontsize=8, loc="right")


def held_out(comparison: Comparison, over: str, figure: Figure, axes: Axes) -> None:
    """`curves`, on the held-out floors."""

    def moved(run: RunResult) -> RunResult:
        return replace(run, curve=tuple(replace(p, low=p.held_out, high=p.held_out) for p in run.curve))

    standings = (
        replace(each, bounds=None) if each.held_out is None else replace(each, runs=tuple(map(moved, each.runs)))
        for each in comparison.algorithms
    )
    curves(replace(comparison, algorithms=tuple(standings)), over, figure, axes)
    axes.set_ylabel("held-out exploitability (log scale)")


def last_agents(comparison: Comparison, figure: Figure, axes: Axes) -> None:
    """Every run's last agent: a dot where it is exact, and otherwise a bar from bound to bound."""
    graded, seen = [each for each in comparison.ranked if each.bounds], list[float]()
    floor = _floor(each.bounds.high for each in graded if each.bounds)
    for row, each in enumerate(graded):
        look, runs = _look(comparison, each), each.finished
        for run, y in zip(runs, row + np.linspace(-0.36, 0.36, len(runs) + 2)[1:-1], strict=True):
            low, high = run.low or 0.0, max(run.high or 0.0, floor)
            if run.exploitability is None:
                axes.plot([max(low, floor / 1000), high], [y, y], "|-", color=look["color"], linewidth=1, markersize=3)
            else:
                axes.plot(high, y, alpha=0.75, markeredgewidth=0, **{**look, "markersize": 5})
            seen += [low if low > floor else high, high]
        if each.median is not None:
            axes.vlines(max(each.median, floor), row - 0.36, row + 0.36, color=INK, linewidth=1.3)
    axes.set_xscale("log")
    axes.set(xlim=_log_scale(axes.xaxis, seen, floor), ylim=(len(graded) - 0.5, -0.5))
    axes.set_yticks(range(len(graded)), [name.replace(" (", "\n(") for name in _flagged_names(graded)], fontsize=9)
    axes.tick_params(axis="x", labelsize=8)
    if comparison.pairs and not tables.too_few(comparison):
        _show_ranks(axes, [str(comparison.ranks.get(each.name, "-")) for each in graded])
    axes.grid(axis="x")
    key = {"a seed": Line2D([], [], color=INK, marker="o", markersize=4, linestyle="")}
    key["median"] = Line2D([], [], color=INK, marker="|", markersize=10, markeredgewidth=1.3, linestyle="")
    if any(each.only_bounded for each in graded):
        key["a seed's bounds"] = Line2D([], [], color=INK, linewidth=1)
    figure.legend(key.values(), key.keys(), loc="outside upper right", ncols=3, fontsize=9, borderpad=0)
    figure.set_figheight(1.1 + 0.4 * len(graded))


def _show_ranks(axes: Axes, ranks: Sequence[str]) -> None:
    side = axes.secondary_yaxis("right")
    side.set_yticks(range(len(ranks)), ranks, fontsize=9)
    side.tick_params(length=0)
    side.spines["right"].set_visible(False)
    side.set_ylabel("rank: 1 + those\nshown to be better", fontsize=8)


def searches(comparison: Comparison, figure: Figure, axes: Axes) -> None:
    """Every trial that was graded, and each algorithm's best so far. Bounds count as their upper end."""
    tuned, handles, seen = [each for each in comparison.ranked if each.is_tuned], list[Any](), list[float]()
    floor = _floor(each.winner.badness for each in tuned)
    for each in tuned:
        grades = np.maximum([trial.badness for trial in each.trials], floor)
        numbers, look, best = np.arange(1, len(grades) + 1), _look(comparison, each), np.minimum.accumulate(grades)
        axes.scatter(numbers, grades, 16, look["color"], marker=look["marker"], alpha=0.35, linewidths=0)
        handles += axes.plot(numbers, best, drawstyle="steps-post", markevery=[int(grades.argmin())], zorder=3, **look)
        seen += grades[np.isfinite(grades)].tolist()
    axes.set_yscale("log")
    axes.set(ylim=_log_scale(axes.yaxis, seen, floor), xlabel="trial, where the first has the defaults")
    axes.set_title("pale: each trial that finished; line: the best so far", fontsize=8, loc="right")
    axes.set_xlim(0.5, max(len(each.trials) for each in tuned) + 0.5)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    axes.grid(axis="y")
    bounded = (any(trial.high != trial.exploitability for trial in each.trials) for each in tuned)
    _legend(
        figure, handles, [name + " (upper bounds)" * flag for name, flag in zip(_names(tuned), bounded, strict=True)]
    )


def head_to_head(comparison: Comparison, figure: Figure, axes: Axes) -> None:
    """The colours span the scores that occur, as good agents differ little. Each cell also holds its figure."""
    ranked = [each for each in comparison.ranked if each.finished]
    pairs = [[comparison.pairing(each, rival) for rival in ranked] for each in ranked]
    grid = np.array([[pair and pair.score for pair in row] for row in pairs], float)
    even = comparison.scale.even
    reach = max(np.nanmax(grid) - even, 0.02)
    colours = LinearSegmentedColormap.from_list("scores", [RUST, "#ebe8e1", BLUE]).with_extremes(bad="white")
    axes.pcolormesh(grid, cmap=colours, vmin=even - reach, vmax=even + reach, edgecolors="white", linewidth=2)
    for (row, column), value in np.ndenumerate(grid):
        ink = "white" if abs(value - even) > 0.72 * reach else INK
        text, weight = tables.score(pairs[row][column]), "bold" if value > even else "normal"
        axes.text(column + 0.5, row + 0.5, text, color=ink, weight=weight, ha="center", va="center", fontsize=8)
    names, ticks = _names(ranked), np.arange(len(ranked)) + 0.5
    axes.set_xticks(ticks, names, rotation=35, ha="right", rotation_mode="anchor", color=INK, fontsize=9)
    axes.set_yticks(ticks, names, fontsize=9)
    axes.set(ylim=(len(ranked), 0), frame_on=False)
    axes.tick_params(length=0)
    sampled = "; ~ is sampled" * any(not pair.exact for pair in comparison.head_to_head)
    label = f"each row's {tables.score_name(comparison)} against each column{sampled}"
    if tables.lacks_duels(comparison):
        label += "\nseeds that failed are left out"
    figure.supxlabel(label, fontsize=9)
    margin = 0.075 * max(map(len, names))
    width = max(figure.get_figwidth(), 0.3 + margin + 0.56 * len(ranked))
    figure.set_size_inches(width, 0.7 + 0.55 * margin + 0.38 * len(ranked))
