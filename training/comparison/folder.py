"""A comparison's folder: the lock that keeps two commands apart, and the ledger of the work that is done."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

from agents.reports.scores import Scale
from agents.reports.tables import game_title
from duel_core import InputError
from duel_core.io import files, inputs, stored
from training.comparison.exports import FILES
from training.comparison.results import Duel, RunResult
from training.comparison.tables import budget
from training.runs.folder import explaining_a_full_disk, lock
from training.runs.origin import Origin
from training.runs.run import read_about

FORMAT = 2
LEDGER, RUNS, SUPERSEDED, LOGS = "ledger.json", "runs", "superseded", "logs"
_OURS = (RUNS, SUPERSEDED, LOGS, *FILES)


@dataclass
class Ledger:
    """The contents of `ledger.json`. Only the command that holds the lock writes it.

    A run is known by what made it and its seed, so a record stays true wherever its folder goes. Format 1 knew a run
    by its folder: nothing asks for those again.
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


def arrange(folder: Path, ledger: Ledger, wanted: Mapping[str, tuple[str, Origin]]) -> list[str]:
    """Leave in each wanted run's place that run, finished or cut short, or nothing. Returns those that had another.

    One that raised starts again, as its checkpoint may be at fault.
    """
    aside = []
    for run, (place, origin) in wanted.items():
        known = run not in ledger.runs or (ledger.finished(run) and ledger.runs[run].folder == place)
        if os.path.lexists(folder / place) and not (known and _is_made_by(folder / place, origin)):
            free = (f"{SUPERSEDED}{place.removeprefix(RUNS)}-{number}" for number in count(1))
            _move(folder, ledger, place, next(name for name in free if not os.path.lexists(folder / name)))
            aside.append(run)
    for run, (place, origin) in wanted.items():
        if ledger.finished(run) and _is_made_by(folder / ledger.runs[run].folder, origin):
            _move(folder, ledger, ledger.runs[run].folder, place)
        else:
            ledger.forget(run)
    ledger.save(folder)
    return aside


def _is_made_by(run: Path, origin: Origin) -> bool:
    """By that alone, from start to end."""
    try:
        return read_about(run).origins == (origin,)
    except (InputError, FileNotFoundError, NotADirectoryError):
        return False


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
