"""A comparison in words and cells, which the terminal and the page share, and as CSV."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple
from statistics import median
from typing import TYPE_CHECKING, Any

from rich.console import Group
from rich.text import Text

from agents.reports.intervals import score_interval
from agents.reports.results import Bounds
from agents.reports.tables import COLUMNS_A_BLOCK, _grid, bounds_text, game_title

if TYPE_CHECKING:
    from training.comparison.results import Comparison, Interval, Pairing, RunResult, Standing

COLUMNS = ("rank", "exploitability", "interval", "confidence", "seeds", "moves", "CPU s")
FIGURES = ("moves", "cpu_seconds", "exploitability", "low", "high")


def title(comparison: Comparison) -> str:
    return game_title(comparison.game, comparison.options)


def budget(moves: int | None, minutes: float | None) -> str:
    return f"{moves:,} moves" if moves else f"{minutes:g} CPU minute{'s' * (minutes != 1)}"


def as_typed(algorithm: str, settings: Mapping[str, Any]) -> str:
    def typed(value: Any) -> str:
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)

    return " ".join([algorithm, *(f"{key}={typed(value)}" for key, value in settings.items())])


def _span(interval: Interval | None) -> str:
    return "-" if interval is None else f"{interval[0]:z.4f}-{interval[1]:z.4f}"


def percent(confidence: float | None) -> str:
    """Rounded down, so that it never claims too much."""
    return "-" if confidence is None else f"{int(confidence * 1000) / 10:g}%"


def _between(low: Any, high: Any) -> str:
    return f"bounds {bounds_text(Bounds(low, high, 1.0, ''))}"


def cells(comparison: Comparison, standing: Standing) -> list[str]:
    """An algorithm's row, under `COLUMNS`."""
    finished, bounds, rank = standing.finished, standing.bounds, "-"
    count = f"{len(finished)}" + f" of {len(standing.runs)}" * (len(finished) < len(standing.runs))
    if not finished:
        return [rank, "failed", "-", "-", count, "-", "-"]
    if standing.median is not None:
        rank = str(1 + sum(each.median is not None and each.median < standing.median for each in comparison.algorithms))
        value = f"{standing.median:z.4f}"
    else:
        value = _between(bounds.low, bounds.high) if bounds else "not graded"
    moves, seconds = median(run.moves or 0 for run in finished), median(run.cpu_seconds or 0 for run in finished)
    interval = _span(bounds.interval if bounds else None)
    return [rank, value, interval, percent(standing.confidence), count, f"{moves:,.0f}", f"{seconds:,.1f}"]


def outcome(run: RunResult) -> str:
    if run.error:
        return f"failed: {run.error}"
    grade = "not graded" if run.low is None else _between(run.low, run.high)
    grade = grade if run.exploitability is None else f"exploitability {run.exploitability:z.4f}"
    return f"{grade}, after {run.moves:,} moves and {run.cpu_seconds:,.1f} CPU s"


def score(pairing: Pairing | None) -> str:
    return "-" if pairing is None else f"{'~' * (not pairing.exact)}{pairing.score:.3f}"


def notes(comparison: Comparison) -> list[str]:
    """What the table's figures are, and how far they can be trusted."""
    counts = sorted({len(each.finished) for each in comparison.algorithms if each.bounds})
    if not counts:
        return ["No run was graded: each failed, or the game cannot be solved under these rules."]
    said = ["Each figure is the median over seeds, of each run's last agent. Exploitability 0 is perfect."]
    if counts[0] == 1:
        said.append("One seed gives no interval: another may well differ.")
    if counts[-1] > 1:
        said.append("An interval holds the true median as often as its confidence says; 95% takes six seeds.")
    if counts[-1] > 1 and sum(each.median is not None for each in comparison.algorithms) > 1:
        said.append("Where intervals overlap, more seeds may change the ranks.")
    if bounded := [each.name for each in comparison.algorithms if each.only_bounded]:
        said.append(
            f"Only bounds are known for {', '.join(bounded)}, so no rank is given. They are the medians of the runs' "
            "lower and upper bounds, which may rest on sampled games; the interval covers both."
        )
    return said


def duel_note(comparison: Comparison) -> str:
    said = "Each row's score against each column: the mean over seeds, between last agents of the same seed."
    sampled = [sum(duel.games or 0 for duel in pair.duels) for pair in comparison.head_to_head if not pair.exact]
    if not sampled:
        return f"{said} Every score is exact."
    reach = score_interval(min(sampled) / 2, min(sampled))[1] - 0.5
    return f"{said} ~ is sampled, within {reach:.3f} at 95% for these agents; any other is exact."


def warnings(comparison: Comparison) -> list[str]:
    said = []
    for each in comparison.algorithms:
        said += [f"{each.name}, seed {run.seed}, failed: {run.error}" for run in each.runs if run.error]
    said += comparison.duel_errors
    return said + ["What failed is left out of the figures. The same command tries it again."] * comparison.failed


def terminal(comparison: Comparison) -> Group:
    ranked = comparison.ranked
    columns = dict(zip(COLUMNS, zip(*(cells(comparison, each) for each in ranked), strict=True), strict=True))
    parts: list[Any] = [Text(f"{title(comparison)}: {budget(comparison.moves, comparison.minutes)} a run", "bold"), ""]
    parts += [_grid("algorithm", [each.name for each in ranked], columns), "", *map(Text, notes(comparison))]
    if comparison.head_to_head:
        labels = [f"({number}) {each.name}" for number, each in enumerate(ranked, 1)]
        scores = [
            (f"({number})", [score(comparison.pairing(each, rival)) for each in ranked])
            for number, rival in enumerate(ranked, 1)
        ]
        for first in range(0, len(scores), COLUMNS_A_BLOCK):
            parts += ["", _grid("head to head", labels, dict(scores[first : first + COLUMNS_A_BLOCK]))]
        parts += ["", Text(duel_note(comparison))]
    if trouble := warnings(comparison):
        parts += ["", *(Text(line, "red") for line in trouble)]
    return Group(*parts)


def standings_csv(comparison: Comparison) -> bytes:
    rows = []
    for each in comparison.algorithms:
        low, high, interval = astuple(each.bounds) if each.bounds else (None, None, None)
        ends = interval or (None, None)
        rows.append((each.name, len(each.finished), each.median, low, high, *ends, each.confidence))
    return _csv(("algorithm", "seeds", "median", "low", "high", "interval_low", "interval_high", "confidence"), rows)


def runs_csv(comparison: Comparison) -> bytes:
    rows = (
        (each.name, run.seed, *(getattr(run, key) for key in FIGURES), run.error)
        for each in comparison.algorithms
        for run in each.runs
    )
    return _csv(("algorithm", "seed", *FIGURES, "error"), rows)


def curves_csv(comparison: Comparison) -> bytes:
    rows = (
        (each.name, run.seed, *(getattr(point, key) for key in FIGURES))
        for each in comparison.algorithms
        for run in each.runs
        for point in run.curve
    )
    return _csv(("algorithm", "seed", *FIGURES), rows)


def _csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    """A spreadsheet could take text that does not begin with a letter for a formula or a number, so it gets a '."""
    text = io.StringIO()
    kept = ([f"'{cell}" if isinstance(cell, str) and not cell[:1].isalpha() else cell for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows([header, *kept])
    return text.getvalue().encode(errors="replace")
