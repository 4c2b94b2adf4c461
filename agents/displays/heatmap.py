"""A ladder as a heat map."""

import textwrap
from pathlib import Path
from typing import IO

import numpy as np
from matplotlib.axes import Axes

from agents.displays import plotting, summaries, wording
from agents.reports.ladder import Ladder
from duel_core import InputError
from duel_core.io import files

FORMATS = ("png", "svg", "pdf")
LONGEST_NAME = 28


def heatmap_format(path: str | Path) -> str:
    """Return the format that a file's name asks for, and refuse one that cannot be drawn."""
    suffix = Path(path).suffix.lower().lstrip(".")
    if suffix not in FORMATS:
        raise InputError(f"a heat map's name must end in one of .{', .'.join(FORMATS)}, unlike {path}")
    return suffix


def write_heatmap(ladder: Ladder, path: str | Path) -> None:
    """Draw each agent's score against each other agent.

    Args:
        ladder: What `agents.ladder` returned.
        path: The file to write, which ends in `.png`, `.svg` or `.pdf`.
    """
    file_format = heatmap_format(path)
    with files.atomic(path) as file:
        draw(ladder, file, file_format)


def draw(ladder: Ladder, file: IO[bytes], file_format: str) -> None:
    """Write a ladder's heat map to an open file."""
    names = plotting.labels([agent.name for agent in ladder.agents], LONGEST_NAME)
    scores = np.array([[result and result.best for result in agent.results] for agent in ladder.agents], float)
    texts = [[wording.score_text(result) if result else "" for result in agent.results] for agent in ladder.agents]
    names_inches = 0.085 * max(map(len, names))
    grid_inches = 0.68 * max(len(names), 6)
    with plotting.chart(grid_inches + 0.6 * names_inches + 1.1, grid_inches + names_inches + 3.0) as (figure, axes):
        mesh = plotting.score_grid(axes, names, scores, texts, plotting.score_limits(ladder.scale, scores), 9.5)
        _write_totals(axes, ladder, cells_an_inch=len(names) / grid_inches)
        axes.set_xlabel(_caption(ladder), fontsize=8.5, labelpad=8)
        title = plotting.label(wording.game_title(ladder.game, ladder.options), 150)
        axes.set_title(textwrap.fill(title, int(10 * grid_inches)), loc="left", weight="bold", fontsize=11)
        figure.colorbar(mesh, shrink=0.7, aspect=28, ticks=plotting.score_ticks(ladder.scale)).ax.set_frame_on(False)
        figure.savefig(file, format=file_format, dpi=160)


def _write_totals(axes: Axes, ladder: Ladder, cells_an_inch: float) -> None:
    """Write each agent's exploitability and Nash weight in two columns, to the right of the grid."""
    count = len(ladder.agents)
    columns = [
        (0.65, "exploitability", [wording.exploitability_text(agent) for agent in ladder.agents]),
        (1.5, "Nash", [wording.nash_text(agent, ladder) for agent in ladder.agents]),
    ]
    heights = [-0.12 * cells_an_inch, *(np.arange(count) + 0.5)]
    for inches_from_grid, heading, texts in columns:
        for height, text in zip(heights, [heading, *texts], strict=True):
            axes.text(count + inches_from_grid * cells_an_inch, height, text, ha="center", va="center", fontsize=9.5)
    axes.set(xlim=(0, count + 1.8 * cells_an_inch), ylim=(count, -0.25 * cells_an_inch))


def _caption(ladder: Ladder) -> str:
    caption = f"Each row's {wording.score_noun(ladder.scale)} against each column. "
    if any(agent.sampled for agent in ladder.agents):
        caption += f"~ is sampled from {ladder.games:,} games."
    else:
        caption += "Every score is exact."
    if summaries.has_only_bounds(ladder):
        caption += "\nTwo figures for an exploitability are its bounds."
    return caption
