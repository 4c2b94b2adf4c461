"""A comparison in words and cells, which the terminal, the page and the LaTeX table share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from statistics import median
from typing import TYPE_CHECKING, Any

from rich.console import Group
from rich.text import Text

from agents.reports.intervals import score_interval
from agents.reports.results import Bounds
from agents.reports.tables import COLUMNS_A_BLOCK, _grid, bounds_text, game_title
from duel_core.io.inputs import typed
from training.comparison.statistics import LEVEL, Interval, seeds_needed

if TYPE_CHECKING:
    from training.comparison.results import Comparison, Dimension, Pairing, RunResult, Standing, Trial

COLUMNS = ("rank", "exploitability", "interval", "confidence", "seeds", "moves", "CPU s")
RANK_NOTE = f"Algorithms share a rank unless Mann-Whitney tests, with Holm's correction, tell them apart at {LEVEL}."
FLOORS_NOTE = (
    "Exploitability is the mean over a fixed sample of up to 128 training floors. It alone ranks and tunes; "
    "held out is the mean over the 128 floors that training never draws."
)
TEST_NOTE = f"The corrected p of each difference in exploitability. * tells two algorithms apart, at {LEVEL}."


def title(comparison: Comparison) -> str:
    return game_title(comparison.game, comparison.options)


def budget(terms: Any) -> str:
    """Of a comparison, or of its ledger."""
    return f"{terms.moves:,} moves" if terms.moves else f"{terms.minutes:g} CPU minute{'s' * (terms.minutes != 1)}"


def as_typed(algorithm: str, settings: Mapping[str, Any]) -> str:
    return " ".join([algorithm, *(f"{key}={typed(value)}" for key, value in settings.items())]).strip()


def _span(interval: Interval | None) -> str:
    return "-" if interval is None else f"{interval[0]:z.4f}-{interval[1]:z.4f}"


def percent(confidence: float | None) -> str:
    """Rounded down, so that it never claims too much."""
    return "-" if confidence is None else f"{int(confidence * 1000) / 10:g}%"


def _between(low: Any, high: Any) -> str:
    return f"bounds {bounds_text(Bounds(low, high, 1.0, ''))}"


def columns(comparison: Comparison) -> tuple[str, ...]:
    return COLUMNS + ("held out",) * comparison.has_held_out


def cells(comparison: Comparison, standing: Standing) -> list[str]:
    """An algorithm's row, under `columns`."""
    held = "-" if standing.held_out is None else f"{standing.held_out:z.4f}"
    return _usual_cells(comparison, standing) + [held] * comparison.has_held_out


def _usual_cells(comparison: Comparison, standing: Standing) -> list[str]:
    finished, bounds, rank = standing.finished, standing.bounds, str(comparison.ranks.get(standing.name, "-"))
    count = f"{len(finished)}" + f" of {len(standing.runs)}" * (len(finished) < len(standing.runs))
    if not finished:
        return [rank, "failed", "-", "-", count, "-", "-"]
    if standing.median is not None:
        value = f"{standing.median:z.4f}"
    else:
        value = _between(bounds.low, bounds.high) if bounds else "not graded"
    moves, seconds = median(run.moves or 0 for run in finished), median(run.cpu_seconds or 0 for run in finished)
    interval = _span(bounds.interval if bounds else None)
    return [rank, value, interval, percent(standing.confidence), count, f"{moves:,.0f}", f"{seconds:,.1f}"]


def grade(run: RunResult | Trial) -> str:
    if run.error:
        return f"failed: {run.error}"
    if run.exploitability is not None:
        return f"{run.exploitability:z.4f}"
    return "not graded" if run.low is None else _between(run.low, run.high)


def outcome(run: RunResult) -> str:
    said = "exploitability " * (run.exploitability is not None) + grade(run)
    said += "" if run.held_out is None else f" (held out {run.held_out:z.4f})"
    return said if run.error else f"{said}, after {run.moves:,} moves and {run.cpu_seconds:,.1f} CPU s"


def p_text(p: float | None) -> str:
    return "-" if p is None else "*" * (p <= LEVEL) + (f"{p:.3f}" if p >= 0.001 else "<0.001")


def score_name(comparison: Comparison) -> str:
    return "payoff" if comparison.stakes else "score"


def score(pairing: Pairing | None) -> str:
    return "-" if pairing is None else f"{'~' * (not pairing.exact)}{pairing.score:z.3f}"


def notes(comparison: Comparison) -> list[str]:
    """What the table's figures are, and how far they can be trusted."""
    counts = sorted({len(each.finished) for each in comparison.algorithms if each.bounds})
    if not counts:
        return ["No run was graded: each failed, or the game cannot be graded under these rules."]
    said = ["Each figure is the median over seeds, of each run's last agent. Exploitability 0 is perfect."]
    said += ["It is in the game's own units: payoff a game."] * bool(comparison.stakes)
    said += [FLOORS_NOTE] * comparison.has_held_out
    if counts[0] == 1:
        said.append("One seed gives no interval: another may well differ.")
    if counts[-1] > 1:
        hint = "; 95% takes six seeds" * (counts[0] < 6)
        said.append(f"An interval holds the true median as often as its confidence says{hint}.")
    said += [RANK_NOTE] * bool(comparison.pairs) + too_few(comparison) + tuning_note(comparison)
    if bounded := [each.name for each in comparison.algorithms if each.only_bounded]:
        said.append(
            f"Only bounds are known for {', '.join(bounded)}, so no rank is given. They are the medians of the runs' "
            "lower and upper bounds, which may rest on sampled games; the interval covers both."
        )
    return said


def too_few(comparison: Comparison) -> list[str]:
    most, needed = max(len(each.finished) for each in comparison.algorithms), seeds_needed(len(comparison.pairs))
    said = f"There are too few seeds to tell any of these algorithms apart: that takes at least {needed}."
    return [said] if comparison.pairs and most < needed else []


def tuning_note(comparison: Comparison) -> list[str]:
    if not comparison.tune:
        return []
    untuned = ", ".join(each.name for each in comparison.algorithms if not each.trials)
    if not any(each.trials for each in comparison.algorithms):
        return ["Nothing was tuned: no algorithm declares a search of any setting that was left free."]
    said = f"Each algorithm has the best settings of {comparison.tune} trials, at this budget and on other seeds."
    return [said] + [f"Not tuned, with nothing to search: {untuned}."] * bool(untuned)


def extent(dimension: Dimension) -> str:
    if dimension.choices:
        return " or ".join(map(typed, dimension.choices))
    return f"{dimension.low:g} to {dimension.high:g}"


def search_notes(standing: Standing) -> list[str]:
    """How its search ended. A winner's own grade flatters it, as it was chosen for that."""
    trials, winner = standing.trials, standing.winner
    failed = [trial for trial in trials if trial.error]
    said = [f"Trial {trials.index(winner) + 1} of {len(trials)} won, with {grade(winner)}"]
    said[0] += ": the defaults." if winner is trials[0] else f"; the defaults had {grade(trials[0])}."
    said = said * (len(failed) < len(trials))
    said += [f"{len(failed)} of {len(trials)} trials failed, the first with {each.error}." for each in failed[:1]]
    edges = [(each, edge) for each in standing.search if (edge := each.edge(winner.settings))]
    if edges:
        listed = ", ".join(f"{each.name} ({edge}, in {extent(each)})" for each, edge in edges)
        said.append(f"It lies at the edge of its search, so a wider one may do better: {listed}.")
    return said


def duel_note(comparison: Comparison) -> str:
    said = f"Each row's {score_name(comparison)} against each column: the mean over seeds, between last agents of "
    said += "the same seed."
    sampled = [sum(duel.games or 0 for duel in pair.duels) for pair in comparison.head_to_head if not pair.exact]
    if not sampled:
        return f"{said} Every score is exact."
    if comparison.stakes:
        return f"{said} ~ is sampled, from at least {min(sampled):,} games; any other is exact."
    reach = score_interval(min(sampled) / 2, min(sampled))[1] - 0.5
    return f"{said} ~ is sampled, within {reach:.3f} at 95% for these agents; any other is exact."


def warnings(comparison: Comparison) -> list[str]:
    said = []
    for each in comparison.algorithms:
        said += [f"{each.name}, seed {run.seed}, failed: {run.error}" for run in each.runs if run.error]
    said += comparison.duel_errors
    return said + ["What failed is left out of the figures. The same command tries it again."] * comparison.failed


def _matrix(heading: str, standings: list[Standing], cell: Callable[[Standing, Standing], str]) -> list[Any]:
    labels = [f"({number}) {each.name}" for number, each in enumerate(standings, 1)]
    columns = [(f"({n})", [cell(each, rival) for each in standings]) for n, rival in enumerate(standings, 1)]
    blocks = (dict(columns[first : first + COLUMNS_A_BLOCK]) for first in range(0, len(columns), COLUMNS_A_BLOCK))
    return [part for block in blocks for part in ("", _grid(heading, labels, block))]


def terminal(comparison: Comparison) -> Group:
    ranked = comparison.ranked
    table = dict(zip(columns(comparison), zip(*(cells(comparison, each) for each in ranked), strict=True), strict=True))
    parts: list[Any] = [Text(f"{title(comparison)}: {budget(comparison)} a run", "bold"), ""]
    parts += [_grid("algorithm", [each.name for each in ranked], table), "", *map(Text, notes(comparison))]
    if comparison.pairs and not too_few(comparison):
        parts += [*_matrix("differences", ranked, lambda *pair: p_text(comparison.p(*pair))), "", Text(TEST_NOTE)]
    if comparison.head_to_head:
        parts += _matrix("head to head", ranked, lambda *pair: score(comparison.pairing(*pair)))
        parts += ["", Text(duel_note(comparison))]
    for each in (each for each in ranked if each.trials):
        parts += ["", Text(f"The search for {each.name}: {as_typed('', each.winner.settings)}", "bold")]
        parts += map(Text, search_notes(each))
    if trouble := warnings(comparison):
        parts += ["", *(Text(line, "red") for line in trouble)]
    return Group(*parts)
