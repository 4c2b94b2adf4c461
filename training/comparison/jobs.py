"""The work that a worker does: training one run, or playing one seed's last agents against each other."""

import platform
import re
import signal
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from agents.grading import match, strategies
from agents.reports.scores import Scale
from duel_core import Agent, Game, InputError
from duel_core.io.user_code import Parcel
from training import Interrupted
from training.algorithms.protocol import Algorithm
from training.comparison import folder as folders
from training.comparison.entries import Entry
from training.comparison.results import Duel, Point, RunResult
from training.runs.folder import FULL_DISK, holds_run
from training.runs.origin import settings_digest
from training.runs.plan import enrol, new_run, stored_run
from training.runs.run import Run
from training.runs.trainer import carry_out

GAMES = 4000  # in a sampled duel
MOST_PAIRS = 100  # of two mixtures' members, for their duel to be exact
TRIES = 5  # of a job whose worker gets SIGTERM again and again
PACKAGES, OPTIONAL = ("duel-envs", "torch", "numpy", "numba"), {"jax": "jax", "open-spiel": "pyspiel"}

_WARM: set[str] = set()  # the entries that this process has rehearsed


@dataclass(frozen=True)
class Failure:
    cause: str
    kind: Literal["raised", "died", "terminated", "full disk"] = "raised"


def attempt(work: Callable[..., Any], *arguments: Any) -> Any:
    """What `work` returns or, with its traceback printed, a `Failure`."""
    try:
        return work(*arguments)
    except (Exception, SystemExit) as error:
        if isinstance(error, OSError) and error.errno in FULL_DISK:
            return Failure(str(error), "full disk")
        traceback.print_exc()
        return Failure(" ".join(f"{type(error).__name__}: {error}".split())[:300])


def run_id(entry: Entry, seed: int) -> str:
    return f"{entry.source}/seed-{seed}"


def run_place(entry: Entry, seed: int) -> str:
    return f"{folders.RUNS}/{entry.key}/seed-{seed}"


@dataclass(frozen=True)
class Job:
    game: Parcel
    folder: Path  # the comparison's
    seed: int

    @property
    def log(self) -> str:
        """Where its output goes, within the folder."""
        raise NotImplementedError

    def work(self, game: Game) -> Any:
        raise NotImplementedError

    def __call__(self) -> Any:
        """What `work` returns, or a `Failure`. While a run learns, it meets SIGTERM by saving first."""

        def stop(*_: Any) -> None:
            raise Interrupted

        handler = signal.signal(signal.SIGTERM, stop)
        try:
            return attempt(self._logged)
        except Interrupted:
            return Failure("its process was terminated again and again", "terminated")
        finally:
            signal.signal(signal.SIGTERM, handler or signal.SIG_DFL)

    def _logged(self) -> Any:
        (self.folder / self.log).parent.mkdir(parents=True, exist_ok=True)
        with (self.folder / self.log).open("a", buffering=1) as log, redirect_stdout(log), redirect_stderr(log):
            return attempt(lambda: self.work(self.game.open()))


@dataclass(frozen=True)
class Training(Job):
    entry: Entry
    common: dict[str, Any]  # the settings that the comparison fixes

    @property
    def id(self) -> str:
        return run_id(self.entry, self.seed)

    @property
    def place(self) -> str:
        return run_place(self.entry, self.seed)

    @property
    def log(self) -> str:
        return f"{folders.LOGS}/{self.entry.key}-seed-{self.seed}.txt"

    def work(self, game: Game) -> RunResult:
        out, entry = self.folder / self.place, self.entry
        if settings_digest(game, entry.settings) != entry.agents:
            raise InputError("an agent's file that its settings name is missing here, or has just changed")
        opening = stored_run if holds_run(out) else new_run
        with opening(game, out, entry.algorithm.open(), {}, entry.settings | self.common | {"seed": self.seed}) as run:
            if entry.source not in _WARM:
                _rehearse(run.kind(game, run.recipe, 0))
                _WARM.add(entry.source)
            carry_out(run, entry.origin)
        points = [Point.of(row) for row in run.history.rows]
        curve = tuple(point for point in points if point.low is not None)
        made_by: Any = {"source": entry.origin.whole, "processor": _processor(), "versions": _versions()}
        return RunResult(self.seed, self.place, **vars(points[-1]), curve=curve, **made_by)


def _processor() -> str:
    """Python's own answer is empty on most Linux machines."""
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor() or platform.machine()


def _versions() -> dict[str, str]:
    loaded = [name for name, module in OPTIONAL.items() if module in sys.modules]
    return {"python": platform.python_version()} | {name: version(name) for name in (*PACKAGES, *loaded)}


def _rehearse(spare: Algorithm) -> None:
    """So that no run's clock counts the loading or compiling of code, even of code that only ends a round."""
    for progress in (0.0, 0.5):
        spare.learn(progress)


@dataclass(frozen=True)
class Duels(Job):
    pairs: Sequence[tuple[Entry, Entry]]

    @property
    def log(self) -> str:
        return f"{folders.LOGS}/head-to-head-seed-{self.seed}.txt"

    def work(self, game: Game) -> list[Duel | Failure]:
        entries = {entry.key: entry for pair in self.pairs for entry in pair}

        @cache
        def last(key: str) -> Agent:
            entry = entries[key]
            return Run.stored(self.folder / run_place(entry, self.seed), entry.algorithm.open()).recalled_agent()

        def play(one: Entry, rival: Entry) -> Duel:
            both = last(one.key), last(rival.key)
            with _apart(one, rival):
                return duel(game, referee, both, self.seed)

        enrol(type(game))
        with nullcontext() if game.why_ungradable() else strategies.Referee(game.grader()) as referee:
            return [attempt(play, *pair) for pair in self.pairs]


@contextmanager
def _apart(one: Entry, rival: Entry) -> Iterator[None]:
    """Two entries may each have a `helper.py`. A policy that imports it in play fails, and never gets the other's."""
    own, other = one.algorithm.code.modules, rival.algorithm.code.modules
    for parcel in (one.algorithm, rival.algorithm):
        parcel.open()
    shared = own.keys() & other.keys()
    differ = any(own[name].text != other[name].text for name in shared)
    barred = [name for name in shared if differ and own[name].path != other[name].path]
    sys.modules.update(dict.fromkeys(barred))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in barred:
            del sys.modules[name]


def duel(game: Game, referee: strategies.Referee | None, both: tuple[Agent, Agent], seed: int) -> Duel:
    """Exact where it can be."""
    few = len(strategies.members_of(both[0])) * len(strategies.members_of(both[1])) <= MOST_PAIRS
    if referee and few and not any(strategies.why_not_exact(referee.grader, agent) for agent in both):
        return Duel(seed, referee.score(*both))
    results = match.play(game, both, GAMES, seed, "comparison").results
    return Duel(seed, Scale.of(game).mean(results), GAMES)
