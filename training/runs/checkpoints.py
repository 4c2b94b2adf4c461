"""A checkpoint: a run's history and its algorithm's state, in a zip that is read without unpickling."""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from agents.loading import checkpoint
from agents.network import MAX_FILE_BYTES
from duel_core import InputError
from duel_core.io import inputs, stored
from duel_core.io.files import atomic
from training.algorithms.protocol import Algorithm
from training.runs.sb3_file import sb3_file

FORMAT = 3
_ARRAY = "numpy.ndarray"  # the one key of a dict that stands for an array


@dataclass
class History:
    steps: int = 0
    moves: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0  # of the algorithm's `learn` alone
    best: float | None = None  # the lowest badness yet: exploitability, or else minus the mean score
    finished: bool = False
    rows: list[dict[str, int | float]] = field(default_factory=list)


def write(path: Path, history: History, algorithm: Algorithm) -> None:
    """Where the algorithm has an SB3 file, the checkpoint is one too."""
    saved, file = io.BytesIO(), io.BytesIO(sb3_file(algorithm) or b"")
    torch.save({"format": FORMAT, "history": asdict(history), "state": _packed(algorithm.state())}, saved)
    if (size := saved.tell() + len(file.getvalue())) > MAX_FILE_BYTES:
        raise InputError(f"the algorithm's state takes {size:,} bytes, and a run can hold {MAX_FILE_BYTES:,}")
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(checkpoint.RUN_STATE, saved.getvalue())
    with atomic(path) as out:
        out.write(file.getvalue())


def read(path: Path) -> tuple[History, Any, int]:
    """Its history, state and format. With no such file, those of a run that has not begun."""
    if not path.exists():
        return History(), None, FORMAT
    saved = checkpoint.load_tensors(checkpoint.members(path, (checkpoint.RUN_STATE,), str(path))[0], str(path))
    version = stored.format_version(inputs.fields(saved, str(path), ("format", "history")), str(path), FORMAT)
    history = stored.convert(saved["history"], History, f"the history in {path}")
    if version == 1:  # it counted the learner's moves alone
        history.moves = history.steps
        return history, saved, version
    return history, _unpacked(inputs.fields(saved, str(path), ("state",))["state"]), version


def _packed(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return {_ARRAY: torch.from_numpy(value.copy())}
    if isinstance(value, np.bool_ | np.number):
        return value.item()
    if isinstance(value, Mapping):
        return {_packed(key): _packed(each) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_packed, value))
    if value is None or isinstance(value, torch.Tensor) or type(value) in (bool, int, float, str, bytes):
        return value
    raise InputError(f"an algorithm's state holds arrays, tensors and plain data, not a {type(value).__name__}")


def _unpacked(value: Any) -> Any:
    if isinstance(value, dict):
        return value[_ARRAY].numpy() if _ARRAY in value else {key: _unpacked(each) for key, each in value.items()}
    return type(value)(map(_unpacked, value)) if isinstance(value, list | tuple) else value
