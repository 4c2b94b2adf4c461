"""A comparison's folder: the lock that keeps two commands apart, and the ledger of the work that is done."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any, Protocol

from agents.reports.tables import game_title
from agents.results.scores import Scale
from duel_core import InputError
from duel_core.io import files, inputs, stored
from training.comparison.exports import FILES, SUPERSEDED
from training.comparison.results import Duel, RunResult
from training.comparison.tables import budget
from training.runs.folder import explaining_a_full_disk, lock

FORMAT = 2
LEDGER, RUNS, LOGS = "ledger.json", "runs", "logs"
_OURS = (RUNS, SUPERSEDED, LOGS, *FILES)


@dataclass
class Ledger:
    """The contents of `ledger.json`. Only the command that holds the lock writes it.

    A run's key is what made it, its seed, and a number that parts the runs which went on to read different things. So
    a record stays true wherever its folder goes. Nothing asks for the keys of earlier releases again.
    """

    game: str
    version: int
    options: dict[str, Any]
    moves: int | None
    minutes: float | None
    runs: dict[str, RunResult] = field(default_factory=dict)  # those that finished or raised
    duels: dict[str, dict[str, Duel]] = field(default_factory=dict)  # by one run, and then its rival

    @property
    def terms(self) -> tuple[str, int, dict[str, Any], int | None, float | None]:
        """What all of a folder's runs share."""
        return self.game, self.version, self.options, self.moves, self.minutes

    def describe(self) -> str:
        return f"{game_title(self.game, self.options)} at {budget(self)} a run"

    def finished(self, run: str) -> bool:
        return run in self.runs and self.runs[run].error is None

    def enter(self, run: str, result: RunResult) -> str:
        """Returns its key."""
        key = next(key for number in count(1) if (key := f"{run}/{number}") not in self.runs)
        self.runs[key] = result
        return key

    def add_duel(self, run: str, rival: str, duel: Duel, scale: Scale) -> None:
        self.duels.setdefault(run, {})[rival] = duel
        self.duels.setdefault(rival, {})[run] = Duel(duel.seed, scale.flip(duel.score), duel.games)

    def forget(self, run: str) -> None:
        self.runs.pop(run, None)
        self.duels.pop(run, None)
        for rivals in self.duels.values():
            rivals.pop(run, None)

    def save(self, folder: Path) -> None:
        files.write_text(folder / LEDGER, json.dumps({"format": FORMAT, **asdict(self)}) + "\n")


def path_of(out: str | Path) -> Path:
    folder = Path(os.path.expanduser(out))  # noqa: PTH111 - Path.expanduser raises for an unknown user
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; a comparison needs a folder")
    files.check_writable(Path(out) / LEDGER)
    return folder


@contextmanager
def claim(folder: Path, asked: Ledger) -> Iterator[Ledger]:
    """The folder's ledger. The system drops the lock if we die."""
    with explaining_a_full_disk(folder, lambda: "give the same command again"), lock(folder, "command is comparing"):
        ledger = _read(folder, asked)
        ledger.save(folder)
        yield ledger


class Wanted(Protocol):
    """A run that the command needs."""

    @property
    def place(self) -> str: ...

    def is_true(self, run: Path) -> bool:
        """Whether this folder holds a run of its code and settings, as they are now."""


def arrange(
    folder: Path, ledger: Ledger, wanted: Mapping[str, Wanted], retry: bool
) -> tuple[dict[str, str], list[str]]:
    """Leave in each wanted run's place that run, finished or cut short, or nothing.

    With `retry`, one that raised starts again, as its checkpoint may be at fault.

    Returns:
        The ledger's key for each run that is kept, and the runs whose place held another.
    """
    kept, aside = {}, []
    for run, want in wanted.items():
        keys = [key for key in ledger.runs if key.startswith(f"{run}/") and (ledger.finished(key) or not retry)]
        if true := [key for key in keys if want.is_true(folder / ledger.runs[key].folder)]:
            kept[run] = max(true, key=lambda key: ledger.runs[key].folder == want.place)
    for run, want in wanted.items():
        if run in kept and ledger.runs[kept[run]].folder == want.place:
            continue
        entered = [key for key, result in ledger.runs.items() if result.folder == want.place]
        if not os.path.lexists(folder / want.place):
            for key in entered:
                ledger.forget(key)
        elif run in kept or entered or not want.is_true(folder / want.place):
            free = (f"{SUPERSEDED}{want.place.removeprefix(RUNS)}-{number}" for number in count(1))
            _move(folder, ledger, want.place, next(name for name in free if not os.path.lexists(folder / name)))
            aside.append(run)
    for run, key in kept.items():
        _move(folder, ledger, ledger.runs[key].folder, wanted[run].place)
    ledger.save(folder)
    return kept, aside


def _move(folder: Path, ledger: Ledger, old: str, new: str) -> None:
    if old != new:
        (folder / new).parent.mkdir(parents=True, exist_ok=True)
        (folder / old).rename(folder / new)
        ledger.runs |= {run: replace(result, folder=new) for run, result in ledger.runs.items() if result.folder == old}
        ledger.save(folder)


def _read(folder: Path, asked: Ledger) -> Ledger:
    path = folder / LEDGER
    if not path.exists():
        if taken := [name for name in _OURS if os.path.lexists(folder / name)]:
            raise InputError(f"{folder} holds {taken[0]}, which is not a comparison's; pass another --out")
        return asked
    ledger = stored.read(inputs.parse_json(path.read_bytes(), str(path)), Ledger, str(path), FORMAT)
    if any(Path(run.folder).is_absolute() or ".." in Path(run.folder).parts for run in ledger.runs.values()):
        raise InputError(f"{path} names a run outside {folder}; pass another --out")
    if ledger.terms != asked.terms:
        raise InputError(f"{folder} compares {ledger.describe()}, not {asked.describe()}; pass another --out")
    return ledger
