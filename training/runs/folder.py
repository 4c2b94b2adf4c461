"""Claiming a run's folder, so that no two processes write in one and no run is overwritten.

The claim is a lock, which the system drops if the process dies. What a folder holds is checked under that lock.
"""

import errno
import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from agents.loading.any_agent import RUN_AGENT, RUN_MODEL, RUN_ONNX
from duel_core import InputError
from duel_core.io.files import check_writable

RUNS, LOCK = Path("runs"), ".lock"
SETTINGS, LATEST, CSV, BOARD = "run.json", "latest.zip", "progress.csv", "tensorboard"
REPORT, PAGE, OPPONENTS, KEPT = "report.json", "report.html", "opponents", "checkpoints"
INPUTS, BEST = "inputs.json", "best.zip"
_OURS = (SETTINGS, LATEST, RUN_MODEL, RUN_AGENT, RUN_ONNX, CSV, BOARD, REPORT, PAGE, OPPONENTS, KEPT, INPUTS, BEST)
FULL_DISK = (errno.ENOSPC, errno.EDQUOT)


class _TakenError(InputError):
    pass


def holds_run(folder: Path) -> bool:
    return (folder / SETTINGS).is_file()


@contextmanager
def claim_next(name: str) -> Iterator[Path]:
    """The first of runs/NAME-1, runs/NAME-2 and so on that this process is the one to get."""
    portable = re.sub(r"[^\w=,()-]+", "-", name)[:100]  # Windows forbids the colon of an OpenSpiel game's name
    with ExitStack() as stack:
        for number in count(1):
            if not os.path.lexists(folder := RUNS / f"{portable}-{number}"):
                with suppress(_TakenError):
                    stack.enter_context(claim_unused(folder))
                    break
        yield folder


@contextmanager
def claim_unused(out: str | Path) -> Iterator[Path]:
    """If no run comes to be written in it, the folders that were made for it are removed."""
    folder = _folder(out)
    made = list(takewhile(lambda path: not path.exists(), (folder, *folder.parents)))
    used = (folder / LOCK).exists()
    with _locked(folder, made):
        taken = [name for name in _OURS if os.path.lexists(folder / name)]
        if taken and not (used and _never_saved(taken)):
            cure = "--resume to go on with it, or another --out" if holds_run(folder) else "another --out"
            raise _TakenError(f"{folder} already holds a run ({taken[0]}); pass {cure}")
        yield folder


def _never_saved(taken: list[str]) -> bool:
    """Whether it holds a run that ended before its first checkpoint, and so has nothing to lose."""
    return {SETTINGS, BOARD} <= set(taken) <= {SETTINGS, BOARD, CSV, OPPONENTS, INPUTS}


@contextmanager
def claim_stored(out: str | Path) -> Iterator[Path]:
    if not holds_run(folder := _folder(out)):
        raise InputError(f"there is no run to resume in {folder}: it has no {SETTINGS}")
    with _locked(folder, []):
        for name in _OURS:
            for partial in folder.glob(f".{name}.*.partial"):  # left by a kill
                partial.unlink()
        yield folder


def _folder(out: str | Path) -> Path:
    folder = Path(os.path.expanduser(out))  # noqa: PTH111 - Path.expanduser raises for an unknown user
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; a run needs a folder")
    check_writable(folder / SETTINGS)
    return folder


def lock(folder: Path, rival: str) -> AbstractContextManager[Any]:
    """`rival` says what may hold it, as in `process is training`."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(folder / LOCK).acquire(timeout=0)
    except Timeout:
        raise _TakenError(f"another {rival} in {folder}; wait for it, or pass another --out") from None
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        raise InputError(f"{folder} is on a file system that grants no locks; pass an --out on a local disk") from None


@contextmanager
def explaining_a_full_disk(folder: Path, cure: Callable[[], str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in FULL_DISK:
            raise
        raise OSError(error.errno, f"{os.strerror(error.errno)}. Make room, then {cure()}", str(folder)) from error


@contextmanager
def _locked(folder: Path, made: list[Path]) -> Iterator[None]:
    with lock(folder, "process is training"):
        try:
            yield
        finally:
            # A run keeps its lock's file: were that removed, two processes could each lock a file of that name.
            if not holds_run(folder):
                with suppress(OSError):  # a folder that another process has begun to use is not empty
                    (folder / LOCK).unlink()
                    for path in made:
                        path.rmdir()
