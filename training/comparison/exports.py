"""A comparison for other programs: as CSV, and as a LaTeX table."""

from typing import Any

from agents.displays.tables import Table, csv_text
from agents.displays.tables import latex as latex_table
from training.comparison import tables, wording
from training.comparison.results import Comparison, Standing


def standing_record(comparison: Comparison, standing: Standing) -> dict[str, Any]:
    """Return an algorithm's row of `standings.csv`. A figure that it lacks is None."""
    bounds = standing.bounds
    interval_low, interval_high = bounds.interval if bounds and bounds.interval else (None, None)
    return {
        "algorithm": standing.name,
        "rank": comparison.ranks.get(standing.name),
        "seeds": len(standing.finished),
        "median": standing.median,
        "low": bounds.low if bounds else None,
        "high": bounds.high if bounds else None,
        "interval_low": interval_low,
        "interval_high": interval_high,
        "confidence": standing.confidence,
        "held_out": standing.held_out,
        "failed": standing.failures,
        "resumed": standing.resumed,
    }


def standings_csv(comparison: Comparison) -> str:
    records = [standing_record(comparison, standing) for standing in comparison.ranked]
    return csv_text([key for key in records[0] if key != "held_out" or comparison.has_held_out], records)


def runs_csv(comparison: Comparison) -> str:
    records = comparison.run_records()
    return csv_text(list(records[0]), records)


def curves_csv(comparison: Comparison) -> str:
    records = (
        {"algorithm": standing.name, "seed": run.seed, **vars(point)}
        for standing in comparison.algorithms
        for run in standing.runs
        for point in run.curve
    )
    return csv_text(["algorithm", "seed", *comparison.point_fields], records)


def latex(comparison: Comparison) -> str:
    """Return the standings as a LaTeX table, with their notes as its caption."""
    table = tables.standings(comparison, with_cost=False)
    budget = wording.budget(comparison.moves, comparison.minutes)
    title = f"Exploitability on {wording.title(comparison)}, with a budget of {budget} a run."
    header = [str(heading).capitalize() for heading in table.header]
    return latex_table(Table(header, table.rows), " ".join([title, *wording.notes(comparison)]))
