"""A comparison's results as data, and their statistics over seeds."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from math import comb
from typing import Any

import numpy as np

from agents.reports.tables import as_text
from duel_core.io import stored
from training.comparison import tables

FORMAT = 2
CONFIDENCE = 0.95

Interval = tuple[float, float]


@dataclass(frozen=True)
class Point:
    """A grading. Exploitability lies from `low` to `high`, and is given itself only where it is exact."""

    moves: int
    cpu_seconds: float
    exploitability: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Point":
        exact = row.get("exploitability")
        low, high = (row.get("low"), row.get("high")) if exact is None else (exact, exact)
        return cls(int(row["moves"]), row["cpu_seconds"], exact, low, high)


@dataclass(frozen=True)
class RunResult:
    """One seed of one algorithm, with the figures of its last agent, or else the cause of its failure."""

    seed: int
    folder: str  # within the comparison's
    moves: int | None = None
    cpu_seconds: float | None = None
    exploitability: float | None = None
    low: float | None = None
    high: float | None = None
    curve: tuple[Point, ...] = ()
    error: str | None = None
    source: str | None = None  # a digest of its code and its settings


@dataclass(frozen=True)
class MedianBounds:
    low: float  # the median of the runs' lower bounds
    high: float  # and of their upper ones
    interval: Interval | None  # from the foot of the first median's interval to the top of the second's


@dataclass(frozen=True)
class Standing:
    """An algorithm over its seeds. It has a `median` only if every finished run was graded exactly."""

    name: str
    algorithm: str
    settings: dict[str, Any]
    median: float | None
    interval: Interval | None
    bounds: MedianBounds | None
    runs: tuple[RunResult, ...]
    confidence: float | None = None  # how often such an interval holds the true median

    @classmethod
    def of(cls, name: str, algorithm: str, settings: dict[str, Any], runs: Sequence[RunResult]) -> "Standing":
        finished = [run for run in runs if run.error is None]
        median = interval = bounds = None
        if finished and all(run.low is not None for run in finished):
            lows, highs = np.array([(run.low, run.high) for run in finished]).T
            bounds = MedianBounds(float(np.median(lows)), float(np.median(highs)), median_interval(lows, highs))
            if all(run.exploitability is not None for run in finished):
                median, interval = bounds.low, bounds.interval
        confidence = order_statistic(len(finished))[1] if bounds and bounds.interval else None
        return cls(name, algorithm, settings, median, interval, bounds, tuple(runs), confidence)

    @property
    def finished(self) -> list[RunResult]:
        return [run for run in self.runs if run.error is None]

    @property
    def only_bounded(self) -> bool:
        return self.median is None and self.bounds is not None

    @property
    def ever_bounded(self) -> bool:
        """Whether any grading gave only bounds, even if the last ones are exact."""
        return any(point.exploitability is None for run in self.runs for point in run.curve)


@dataclass(frozen=True)
class Duel:
    """Two last agents of one seed: the score of the first, and the games played if it is sampled."""

    seed: int
    score: float
    games: int | None = None


@dataclass(frozen=True)
class Pairing:
    name: str
    rival: str
    score: float  # the mean over `duels`
    exact: bool
    duels: tuple[Duel, ...]

    @classmethod
    def of(cls, name: str, rival: str, duels: Sequence[Duel]) -> "Pairing":
        mean = float(np.mean([duel.score for duel in duels]))
        return cls(name, rival, mean, all(duel.games is None for duel in duels), tuple(duels))


@dataclass(frozen=True)
class Comparison:
    game: str
    version: int  # the env's
    options: dict[str, Any]
    moves: int | None  # each run's budget is one of these two
    minutes: float | None
    seeds: tuple[int, ...]
    algorithms: tuple[Standing, ...]  # in the order given
    head_to_head: tuple[Pairing, ...]  # each pair both ways round
    duel_errors: tuple[str, ...] = ()

    @property
    def failed(self) -> bool:
        return bool(self.duel_errors) or any(run.error for each in self.algorithms for run in each.runs)

    @property
    def ranked(self) -> list[Standing]:
        """From the least exploitable, where bounds count as their upper end. Those with no grade come last."""
        return sorted(self.algorithms, key=lambda each: each.bounds.high if each.bounds else np.inf)

    def pairing(self, one: Standing, rival: Standing) -> Pairing | None:
        return next((pair for pair in self.head_to_head if (pair.name, pair.rival) == (one.name, rival.name)), None)

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **json.loads(json.dumps(asdict(self)))}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Comparison":
        found = stored.read(data, cls, "the comparison", FORMAT)
        if data["format"] != 1:
            return found
        standings = (Standing.of(each.name, each.algorithm, each.settings, each.runs) for each in found.algorithms)
        return replace(found, algorithms=tuple(standings))  # its intervals were bootstrapped, at no known confidence

    def __rich__(self) -> Any:
        return tables.terminal(self)

    def __str__(self) -> str:
        return as_text(self)


def order_statistic(seeds: int) -> tuple[int, float]:
    """How many runs the median's interval leaves out at each end, and how often it then holds the true median.

    It is the narrowest that reaches `CONFIDENCE`, or else the whole range. A run is as likely below as above it.
    """
    left_out, misses = 0, 2
    while 1 - (more := misses + 2 * comb(seeds, left_out + 1)) / 2**seeds >= CONFIDENCE:
        left_out, misses = left_out + 1, more
    return left_out, 1 - misses / 2**seeds


def median_interval(lows: np.ndarray, highs: np.ndarray) -> Interval | None:
    """The exact interval of the median, over both bounds. One seed has none."""
    if len(lows) < 2:
        return None
    left_out = order_statistic(len(lows))[0]
    return float(np.sort(lows)[left_out]), float(np.sort(highs)[-1 - left_out])
