"""A comparison in words and cells, which the terminal, the page and the LaTeX table share."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal
from statistics import median
from typing import TYPE_CHECKING, Any

from rich.console import Console, ConsoleOptions, Group, RenderResult
from rich.table import Table
from rich.text import Text

from agents.reports.tables import COLUMNS_A_BLOCK, _grid, game_title
from agents.results.intervals import score_interval
from duel_core.io.inputs import typed
from training.comparison.statistics import LEVEL, Interval, seeds_needed

if TYPE_CHECKING:
    from training.comparison.results import Comparison, Dimension, Pairing, RunResult, Standing, Trial

COLUMNS = ("rank", "exploitability", "interval", "confidence", "seeds", "moves", "CPU s")
RANK_NOTE = (
    "A rank is one plus the number of algorithms that are shown to be less exploitable, "
    f"by Mann-Whitney tests with Holm's correction, at {LEVEL}."
)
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


def number(value: float, rounding: str = ROUND_HALF_EVEN) -> str:
    """An exploitability, to four decimals or, if that takes more, to two significant digits."""
    exact = Decimal(f"{value:.12f}").normalize()  # the rest is the grader's own rounding
    last_place = Decimal(10) ** min(-4, exact.adjusted() - 1)
    return f"{exact.quantize(last_place, rounding):zf}"


def _span(interval: Interval | None) -> str:
    return "-" if interval is None else "-".join(map(number, interval))


def percent(confidence: float | None) -> str:
    """Rounded down, so that it never claims too much."""
    return "-" if confidence is None else f"{int(confidence * 1000) / 10:g}%"


def _between(low: Any, high: Any) -> str:
    return f"bounds {number(low, ROUND_FLOOR)}-{number(high, ROUND_CEILING)}"


def columns(comparison: Comparison) -> tuple[str, ...]:
    return COLUMNS + ("held out",) * comparison.has_held_out


def cells(comparison: Comparison, standing: Standing) -> list[str]:
    """An algorithm's row, under `columns`."""
    held = "-" if standing.held_out is None else number(standing.held_out)
    return _usual_cells(comparison, standing) + [held] * comparison.has_held_out


def _usual_cells(comparison: Comparison, standing: Standing) -> list[str]:
    finished, bounds, rank = standing.finished, standing.bounds, str(comparison.ranks.get(standing.name, "-"))
    count = f"{len(finished)} of {len(standing.runs)}" if standing.failures else str(len(finished))
    if standing.resumed:
        count += f" ({standing.resumed} resumed)"
    if not finished:
        return [rank, "failed", "-", "-", count, "-", "-"]
    if standing.median is not None:
        value = number(standing.median)
    else:
        value = _between(bounds.low, bounds.high) if bounds else "not graded"
    moves, seconds = median(run.moves or 0 for run in finished), median(run.cpu_seconds or 0 for run in finished)
    interval = _span(bounds.interval if bounds else None)
    return [rank, value, interval, percent(standing.confidence), count, f"{moves:,.0f}", f"{seconds:,.1f}"]


def grade(run: RunResult | Trial) -> str:
    if run.error:
        return f"failed: {run.error}"
    if run.exploitability is not None:
        return number(run.exploitability)
    return "not graded" if run.low is None else _between(run.low, run.high)


def outcome(run: RunResult) -> str:
    said = "exploitability " * (run.exploitability is not None) + grade(run)
    said += "" if run.held_out is None else f" (held out {number(run.held_out)})"
    if run.error:
        return said
    said += f", after {run.moves:,} moves and {run.cpu_seconds:,.1f} CPU s"
    return f"{said} (resumed)" if run.resumed else said


def p_text(p: float | None) -> str:
    return "-" if p is None else "*" * (p <= LEVEL) + (f"{p:.3f}" if p >= 0.001 else "<0.001")


def score_name(comparison: Comparison) -> str:
    return "payoff" if comparison.stakes else "score"


def score(pairing: Pairing | None) -> str:
    return "-" if pairing is None else f"{'~' * (not pairing.exact)}{pairing.score:z.3f}"


def notes(comparison: Comparison) -> list[str]:
    """What the table's figures are, and how far they can be trusted. Every form of the table has them."""
    said = _figure_notes(comparison) + _rank_notes(comparison) + tuning_note(comparison)
    if comparison.settings:
        said.append(f"The command set {as_typed('', comparison.settings)}.")
    if any(each.resumed for each in comparison.algorithms):
        said.append("A resumed run went on from a checkpoint, on new deals, so it will not repeat exactly.")
    return said


def _figure_notes(comparison: Comparison) -> list[str]:
    counts = sorted(len(each.finished) for each in comparison.algorithms if each.bounds)
    if not any(each.finished for each in comparison.algorithms):
        return ["Every run failed."]
    if not counts:
        return ["No run was graded, as the game cannot be graded under these rules."]
    said = ["Each figure is the median over seeds, of each run's last agent. Exploitability 0 is perfect."]
    if comparison.stakes:
        said.append("It is in the game's own units: payoff a game.")
    if comparison.has_held_out:
        said.append(FLOORS_NOTE)
    if counts[0] == 1:
        said.append("One seed gives no interval: another may well differ.")
    if counts[-1] > 1:
        hint = "; 95% takes six seeds" if counts[0] < 6 else ""
        said.append(f"An interval holds the true median at least as often as its confidence says{hint}.")
    return said


def _rank_notes(comparison: Comparison) -> list[str]:
    said = [RANK_NOTE, *too_few(comparison)] if comparison.pairs else []
    if bounded := [each.name for each in comparison.algorithms if each.only_bounded]:
        said.append(
            f"Some or all runs of {_listed(bounded)} have only bounds, so no rank is given. The medians of the runs' "
            "lower and upper bounds are shown, which may rest on sampled games; an interval covers both."
        )
    if partial := [each.name for each in comparison.algorithms if each.failures and each.bounds]:
        said.append(
            f"Some runs of {_listed(partial)} failed, so no rank or test is given. "
            "The figures and their confidence hold only for runs that finish, which may be the lucky ones."
        )
    return said


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def too_few(comparison: Comparison) -> list[str]:
    needed = seeds_needed(len(comparison.pairs))
    said = f"There are too few seeds to tell any of these algorithms apart: that takes at least {needed}."
    return [said] if comparison.pairs and len(comparison.seeds) < needed else []


def tuning_note(comparison: Comparison) -> list[str]:
    """Where each algorithm's settings came from."""
    groups: dict[str, list[str]] = {}
    for each in comparison.algorithms:
        groups.setdefault(_tuning_of(each, comparison.tune), []).append(each.name)
    said = []
    for words, names in groups.items():
        if len(names) == 1:
            subject = f"{names[0]} has"
        else:
            subject = "Each algorithm has" if len(groups) == 1 else f"{_listed(names)} each have"
        if words:
            said.append(f"{subject} {words}.")
    return said


def _tuning_of(standing: Standing, offered: int) -> str:
    trials = len(standing.trials)
    graded = sum(trial.high is not None for trial in standing.trials)
    if not trials and standing.file:
        return f"settings from {standing.file}, with no search in this comparison"
    if not trials:
        return "the settings that were given, with no search in this comparison" if offered else ""
    if not graded:
        return "untuned settings, as every trial failed"
    failures = f" ({trials - graded} more failed)" if graded < trials else ""
    if graded == 1:
        return f"the settings of a single trial{failures}"
    return f"the best settings of {graded} trials{failures}, at this budget and on other seeds"


def extent(dimension: Dimension) -> str:
    if dimension.choices:
        return " or ".join(map(typed, dimension.choices))
    return f"{dimension.low:.12g} to {dimension.high:.12g}"


def search_title(standing: Standing) -> str:
    chosen = f": {as_typed('', standing.winner.settings)}" if standing.is_tuned else ""
    return f"The search for {standing.name}{chosen}"


def search_notes(standing: Standing) -> list[str]:
    """How its search ended. A winner's own grade flatters it, as it was chosen for that."""
    trials = standing.trials
    said = _winner_notes(standing) if standing.is_tuned else []
    if failed := [trial for trial in trials if trial.error]:
        said.append(f"{len(failed)} of {len(trials)} trials failed, the first with {failed[0].error}.")
    if resumed := sum(trial.resumed for trial in trials):
        said.append(f"{resumed} of {len(trials)} trials went on from a checkpoint, so the search may not repeat.")
    return said


def _winner_notes(standing: Standing) -> list[str]:
    trials, winner = standing.trials, standing.winner
    if winner is trials[0]:
        defaults = ": the defaults"
    else:
        defaults = "; the defaults failed" if trials[0].error else f"; the defaults had {grade(trials[0])}"
    said = [f"Trial {trials.index(winner) + 1} of {len(trials)} won, with {grade(winner)}{defaults}."]
    if edges := [(each, edge) for each in standing.search if (edge := each.edge(winner.settings))]:
        listed = ", ".join(f"{each.name} ({edge}, in {extent(each)})" for each, edge in edges)
        said.append(f"It lies at or beyond the edge of its search, so a wider one may do better: {listed}.")
    for each in standing.search:
        tried = [each.value(trial.settings) for trial in trials if not trial.error]
        if missed := [typed(choice) for choice in each.choices if choice not in tried]:
            said.append(f"No finished trial has {each.name} {' or '.join(missed)}.")
    return said


def lacks_duels(comparison: Comparison) -> bool:
    return any(len(pair.duels) < len(comparison.seeds) for pair in comparison.head_to_head)


def duel_note(comparison: Comparison) -> str:
    said = f"Each row's {score_name(comparison)} against each column: the mean over seeds, between last agents of "
    said += "the same seed."
    if lacks_duels(comparison):
        said += " Seeds on which either run or their duel failed are left out."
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


@dataclass(frozen=True)
class _Standings:
    """A table that is too wide breaks its cells between numbers, as Rich would break them within one."""

    comparison: Comparison

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        rows = [cells(self.comparison, each) for each in self.comparison.ranked]
        table = self._table(rows)
        if console.measure(table, options=options.update_width(10_000)).maximum > options.max_width:
            table = self._table([[re.sub(r"(\d-|bounds |\d (?=\())", "\\1\n", cell) for cell in row] for row in rows])
        yield table

    def _table(self, rows: list[list[str]]) -> Table:
        by_column = dict(zip(columns(self.comparison), zip(*rows, strict=True), strict=True))
        return _grid("algorithm", [each.name for each in self.comparison.ranked], by_column)


def terminal(comparison: Comparison) -> Group:
    ranked = comparison.ranked
    parts: list[Any] = [Text(f"{title(comparison)}: {budget(comparison)} a run", "bold"), ""]
    parts += [_Standings(comparison), "", *map(Text, notes(comparison))]
    if comparison.pairs and not too_few(comparison):
        parts += [*_matrix("differences", ranked, lambda *pair: p_text(comparison.p(*pair))), "", Text(TEST_NOTE)]
    if comparison.head_to_head:
        parts += _matrix("head to head", ranked, lambda *pair: score(comparison.pairing(*pair)))
        parts += ["", Text(duel_note(comparison))]
    for each in (each for each in ranked if each.trials):
        parts += ["", Text(search_title(each), "bold")]
        parts += map(Text, search_notes(each))
    if trouble := warnings(comparison):
        parts += ["", *(Text(line, "red") for line in trouble)]
    return Group(*parts)
