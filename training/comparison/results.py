"""A comparison's results as data, and their statistics over seeds."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from agents.results.scores import Scale
from agents.results.shown import as_text
from duel_core.io import stored
from training.comparison import exports, statistics, tables
from training.comparison.statistics import Interval

FORMAT = 3
EDGE = 0.05  # the share of a searched range, at each end, that counts as its edge


@dataclass(frozen=True)
class Point:
    """A grading. Exploitability lies from `low` to `high`, and is given itself only where it is exact."""

    moves: int
    cpu_seconds: float
    exploitability: float | None = None
    low: float | None = None
    high: float | None = None
    held_out: float | None = None  # on drawn floors

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Point":
        exact = row.get("exploitability")
        low, high = (row.get("low"), row.get("high")) if exact is None else (exact, exact)
        return cls(int(row["moves"]), row["cpu_seconds"], exact, low, high, row.get("held_out"))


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
    processor: str = ""  # that trained it
    versions: dict[str, str] = field(default_factory=dict)  # of the packages that did
    held_out: float | None = None  # on drawn floors
    resumed: bool = False  # from a checkpoint, on new deals, so that its seed alone does not repeat it


@dataclass(frozen=True)
class Dimension:
    """A searched setting, or one `end` of a schedule. It has a range, of whole numbers if its ends are; or choices."""

    setting: str
    end: int | None = None
    low: Any = None
    high: Any = None
    choices: tuple[Any, ...] = ()

    @property
    def name(self) -> str:
        return self.setting if self.end is None else f"{self.setting} at the {('start', 'end')[self.end]}"

    @property
    def is_log(self) -> bool:
        return not self.choices and self.low > 0

    def value(self, settings: Mapping[str, Any]) -> Any:
        value = settings[self.setting]
        return value[self.end] if self.end is not None and isinstance(value, list | tuple) else value

    def edge(self, settings: Mapping[str, Any]) -> str | None:
        """The edge, `low` or `high`, at or beyond which these settings lie."""
        if self.choices or (value := self.value(settings)) is None:
            return None
        share = self.share_of(value)
        return "low" if share <= EDGE else "high" if share >= 1 - EDGE else None

    def share_of(self, value: float) -> float:
        """How far along the range a value lies, on its scale: from 0 to 1."""
        low, high, value = self.low, self.high, min(max(value, self.low), self.high)
        return math.log(value / low, high / low) if self.is_log else (value - low) / (high - low)

    def at(self, share: float) -> float:
        """The value that lies so far along."""
        return self.low * (self.high / self.low) ** share if self.is_log else self.low + (self.high - self.low) * share


@dataclass(frozen=True)
class Trial:
    """A run of a search, with its searched `settings`, and the grade of its last agent or the cause of its failure."""

    seed: int
    settings: dict[str, Any]
    folder: str | None = None
    exploitability: float | None = None
    low: float | None = None
    high: float | None = None
    error: str | None = None
    resumed: bool = False

    @classmethod
    def of(cls, run: RunResult, settings: dict[str, Any]) -> "Trial":
        return cls(run.seed, settings, run.folder, run.exploitability, run.low, run.high, run.error, run.resumed)

    @property
    def badness(self) -> float:
        return math.inf if self.high is None else self.high


def best_of(trials: Sequence[Trial]) -> Trial:
    """The earliest of the least exploitable, where bounds count as their upper end."""
    return min(trials, key=lambda trial: trial.badness)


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
    search: tuple[Dimension, ...] = ()
    trials: tuple[Trial, ...] = ()
    file: str | None = None  # of algorithms, if it came from one

    @classmethod
    def of(cls, name: str, algorithm: str, settings: dict[str, Any], runs: Sequence[RunResult]) -> "Standing":
        finished = [run for run in runs if run.error is None]
        median = interval = bounds = None
        if finished and all(run.low is not None for run in finished):
            lows, highs = np.array([(run.low, run.high) for run in finished]).T
            bounds = MedianBounds(
                float(np.median(lows)), float(np.median(highs)), statistics.median_interval(lows, highs)
            )
            if all(run.exploitability is not None for run in finished):
                median, interval = bounds.low, bounds.interval
        confidence = statistics.order_statistic(len(finished))[1] if bounds and bounds.interval else None
        return cls(name, algorithm, settings, median, interval, bounds, tuple(runs), confidence)

    @property
    def finished(self) -> list[RunResult]:
        return [run for run in self.runs if run.error is None]

    @property
    def failures(self) -> int:
        return len(self.runs) - len(self.finished)

    @property
    def resumed(self) -> int:
        return sum(run.resumed for run in self.finished)

    @property
    def is_tested(self) -> bool:
        """The runs that survive are no fair sample, as a run may fail because it diverged."""
        return self.bounds is not None and not self.failures

    @property
    def held_out(self) -> float | None:
        """The median on the held-out floors, if every finished run has that figure."""
        figures = [run.held_out for run in self.finished if run.held_out is not None]
        return float(np.median(figures)) if figures and len(figures) == len(self.finished) else None

    @property
    def fixed(self) -> dict[str, Any]:
        """The settings that were given, and not searched."""
        return {key: value for key, value in self.settings.items() if all(key != each.setting for each in self.search)}

    @property
    def is_tuned(self) -> bool:
        return any(trial.high is not None for trial in self.trials)

    @property
    def winner(self) -> Trial:
        return best_of(self.trials)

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
class Pair:
    """Whether two algorithms' exploitabilities differ: Mann-Whitney's p, with Holm's correction."""

    name: str
    rival: str
    p: float
    better: str | None  # the name of the one that is shown to be less exploitable


@dataclass(frozen=True)
class Comparison:
    """What `compare` returns. It prints as tables, and shows itself in a notebook.

    Attributes:
        game: The game's name.
        version: Its env's version.
        options: Its rule options.
        moves: Each run's budget in moves, or None.
        minutes: Or else its budget of CPU time.
        seeds: Those of the reported runs.
        algorithms: Each one's median, interval, runs and trials, in the order given.
        head_to_head: The scores between last agents, for each pair both ways round.
        duel_errors: The duels that failed.
        stakes: The largest payoff, in a game that has stakes.
        tune: The trials that each algorithm was offered.
        command: The command that made it.
        settings: Those that were given for every algorithm, as text.
    """

    game: str
    version: int
    options: dict[str, Any]
    moves: int | None
    minutes: float | None
    seeds: tuple[int, ...]
    algorithms: tuple[Standing, ...]
    head_to_head: tuple[Pairing, ...]
    duel_errors: tuple[str, ...] = ()
    stakes: float | None = None
    tune: int = 0
    command: str = ""
    settings: dict[str, str] = field(default_factory=dict)

    @property
    def scale(self) -> Scale:
        return Scale(self.stakes)

    @property
    def has_held_out(self) -> bool:
        return any(each.held_out is not None for each in self.algorithms)

    @property
    def failed(self) -> bool:
        """Whether any reported run or duel failed."""
        return bool(self.duel_errors) or any(run.error for each in self.algorithms for run in each.runs)

    @property
    def ranked(self) -> list[Standing]:
        """From the least exploitable, where bounds count as their upper end. Those with failed runs come last."""
        return sorted(self.algorithms, key=lambda each: (each.failures, each.bounds.high if each.bounds else np.inf))

    def pairing(self, one: Standing, rival: Standing) -> Pairing | None:
        return next((pair for pair in self.head_to_head if (pair.name, pair.rival) == (one.name, rival.name)), None)

    @cached_property
    def pairs(self) -> tuple[Pair, ...]:
        """The test of each two algorithms whose runs were all graded: `name`, `rival`, corrected `p` and `better`."""
        tested = [each for each in self.algorithms if each.is_tested]
        samples = {each.name: np.array([(run.low, run.high) for run in each.runs]) for each in tested}
        names = list(combinations(samples, 2))
        ps = statistics.holm([statistics.mann_whitney(samples[one], samples[rival]) for one, rival in names])
        pairs = []
        for (one, rival), p in zip(names, ps, strict=True):
            leader = one if statistics.leads(samples[one], samples[rival]) else rival
            pairs.append(Pair(one, rival, p, leader if p <= statistics.LEVEL else None))
        return tuple(pairs)

    def p(self, one: Standing, rival: Standing) -> float | None:
        return next((pair.p for pair in self.pairs if {pair.name, pair.rival} == {one.name, rival.name}), None)

    @cached_property
    def ranks(self) -> dict[str, int]:
        """By name: one, plus the number that are shown to be better. It takes an exact grade of every run."""
        beaten = [pair.rival if pair.better == pair.name else pair.name for pair in self.pairs if pair.better]
        exact = [each.name for each in self.ranked if each.is_tested and each.median is not None]
        return {name: 1 + beaten.count(name) for name in exact}

    @property
    def versions(self) -> dict[str, str]:
        """Of the packages that trained the runs."""
        every = [run.versions for each in self.algorithms for run in each.runs if run.versions]
        names = dict.fromkeys(name for versions in every for name in versions)
        return {name: _all_of([versions.get(name, "") for versions in every]) for name in names}

    @property
    def processor(self) -> str:
        """That trained the runs."""
        return _all_of([run.processor for each in self.algorithms for run in each.runs])

    def to_dict(self) -> dict[str, Any]:
        """The contents of `results.json`."""
        data = {"format": FORMAT, "versions": self.versions, "processor": self.processor, **asdict(self)}
        for each, standing in zip(data["algorithms"], self.algorithms, strict=True):
            each |= {"rank": self.ranks.get(standing.name), "held_out": standing.held_out}
        return json.loads(json.dumps(data | {"pairs": list(map(asdict, self.pairs))}))

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Comparison":
        """The inverse of `to_dict`.

        Args:
            data: The contents of a `results.json` of any release. Tests and ranks are worked out afresh from its runs.
        """
        found = stored.read(data, cls, "the comparison", FORMAT)
        if data["format"] != 1:
            return found
        standings = (Standing.of(each.name, each.algorithm, each.settings, each.runs) for each in found.algorithms)
        return replace(found, algorithms=tuple(standings))  # its intervals were bootstrapped, at no known confidence

    def to_frame(self) -> Any:
        """A pandas `DataFrame` with a row for each run, as in `results.csv`."""
        import pandas

        frame = pandas.DataFrame(exports.run_rows(self), columns=exports.run_columns(self))
        return frame.astype(dict.fromkeys(exports.grades(self)[1:], float))

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(each.name for each in self.ranked)} on {self.game}>"

    def _repr_html_(self) -> str:
        from training.comparison import report

        return report.summary(self)

    def __rich__(self) -> Any:
        return tables.terminal(self)

    def __str__(self) -> str:
        return as_text(self)


def _all_of(values: Sequence[str]) -> str:
    return " and ".join(dict.fromkeys(filter(None, values)))
