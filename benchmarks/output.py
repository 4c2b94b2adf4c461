"""The benchmarks' tables, as Markdown, and their charts."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

OURS, OTHERS, INK = "#1f6f8b", "#b9b4ab", "#33302b"


def table(title: str, header: list[str], rows: list[list[str]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---", *["---:"] * (len(header) - 1)], *rows):
        print(f"| {' | '.join(row)} |", flush=True)


def bar_chart(rates: dict[str, np.ndarray], ours: set[str], path: Path) -> None:
    figure = Figure(figsize=(7.2, 2.7), layout="constrained")
    axes = figure.subplots()
    low, median, high = np.percentile(np.array(list(rates.values())) / 1e6, [25, 50, 75], axis=1)
    colours = [OURS if name in ours else OTHERS for name in rates]
    axes.barh(list(rates), median, 0.62, color=colours, xerr=(median - low, high - median), ecolor=INK)
    for row, (value, reach) in enumerate(zip(median, high, strict=True)):
        axes.annotate(f"{value:.1f}M", (reach, row), (5, 0), textcoords="offset points", va="center", color=INK)
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.tick_params(length=0)
    axes.set_xticks([])
    axes.spines[:].set_visible(False)
    axes.set_title("Steps a second on one CPU core, 4,096 games", loc="left", fontweight="bold", color=INK)
    axes.set_xlabel(
        "Ours include the opponent's moves. Medians; whiskers span the middle half.", loc="left", fontsize=8
    )
    figure.savefig(path, dpi=150)


def curves_chart(panels: dict[str, dict[str, list[np.ndarray]]], targets: dict[str, float], path: Path) -> None:
    """A panel for each game, a colour for each recipe, and a line of (steps, exploitability) rows for each seed."""
    figure = Figure(figsize=(3.5 * len(panels), 3.1), layout="constrained")
    row = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (game, recipes) in zip(row, panels.items(), strict=True):
        for (label, runs), style in zip(
            recipes.items(), ({"color": OURS}, {"color": "#c8553d", "ls": "--"}), strict=False
        ):
            for seed, points in enumerate(runs):
                axes.plot(points[:, 0] / 1e6, points[:, 1], marker=".", label=None if seed else label, **style)
        axes.axhline(targets[game], color=INK, lw=0.8, ls=":", label="target")
        axes.set(title=game, xlabel="million steps", yscale="log", xlim=(0, None))
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if np.ptp(np.log10(axes.get_ylim())) < 2 else (1,)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize=8)
    row[0].set_ylabel("exploitability")
    figure.savefig(path, dpi=130)
