"""What every chart shares: its style, colours and labels. None goes through pyplot, so none needs a display."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import Locator, MaxNLocator, MultipleLocator

from agents.displays.wording import short_names
from agents.reports.scores import Scale

INK, MUTED, RULE, PALE, BLUE, RUST = "#22262b", "#646b73", "#e3e0d8", "#b4b9bf", "#1f6592", "#b5502a"
WIDTH = 4.3  # inches: on a phone, 10-point text is still 10 pixels high
LOG_FLOOR = 1e-4  # where a logarithmic scale of exploitability stops by default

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
def chart(height: float, width: float = WIDTH) -> Iterator[tuple[Figure, Axes]]:
    """Open a figure in our style, whatever the user's own settings are. It must be saved inside the block."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # an SVG's viewer has fonts of its own
        figure = Figure((width, height), layout="constrained")
        yield figure, figure.add_subplot()


def inline_svg(figure: Figure, description: str) -> Markup:
    """Return the figure as an element of a page, which sets its size. Matplotlib has escaped its text."""
    file = io.StringIO()
    figure.savefig(file, format="svg", transparent=True, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    _, body = re.split("<svg[^>]*>", file.getvalue(), maxsplit=1)
    body = re.sub(r'<g id="[^"]*"', "<g", body)  # these ids would recur in the page's other figures
    opening = Markup('<svg role="img" aria-label="{}" viewBox="0 0 {:g} {:g}">')
    return opening.format(description, *figure.get_size_inches() * 72) + Markup(body)


def label(name: str, longest: int) -> str:
    """Make a name fit an axis. A long one is most likely a path, so it keeps its end."""
    name = "".join(letter if letter.isprintable() else "\N{REPLACEMENT CHARACTER}" for letter in name)
    return name if len(name) <= longest else f"…{name[1 - longest :]}"


def labels(names: Sequence[str], longest: int) -> list[str]:
    """Make several names fit an axis, keeping the parts that tell them apart."""
    return [label(name, longest) for name in short_names(names, longest)]


def score_limits(scale: Scale, scores: Any) -> tuple[float, float]:
    """Return the ends of an axis of scores. Mean payoffs may be far smaller than the stakes, so it fits those."""
    if not scale.stakes:
        return 0.0, 1.0
    end = 1.1 * float(np.nanmax(np.abs(scores))) or scale.most
    return -end, end


def score_ticks(scale: Scale) -> Locator:
    return MaxNLocator(5) if scale.stakes else MultipleLocator(0.25)


def score_grid(
    axes: Axes,
    names: Sequence[str],
    scores: np.ndarray,
    texts: Sequence[Sequence[str]],
    limits: tuple[float, float],
    font_size: float,
) -> QuadMesh:
    """Draw each row's score against each column as a coloured cell with its text. An even score is mid-`limits`."""
    low, high = limits
    colours = LinearSegmentedColormap.from_list("scores", [RUST, "#ebe8e1", BLUE]).with_extremes(bad="white")
    mesh = axes.pcolormesh(scores, cmap=colours, vmin=low, vmax=high, edgecolors="white", linewidth=2)
    for (row, column), score in np.ndenumerate(scores):
        is_dark = abs(score - (low + high) / 2) > 0.36 * (high - low)
        ink = "white" if is_dark else INK
        axes.text(column + 0.5, row + 0.5, texts[row][column], color=ink, ha="center", va="center", fontsize=font_size)
    centres = np.arange(len(names)) + 0.5
    axes.set_xticks(centres, names, rotation=35, ha="right", rotation_mode="anchor", color=INK)
    axes.set_yticks(centres, names)
    axes.set(ylim=(len(names), 0), frame_on=False)
    axes.tick_params(length=0)
    return mesh
