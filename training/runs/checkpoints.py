"""A checkpoint: a run's history and its algorithm's state, in a zip that is read without unpickling."""

import importlib
import io
import sys
import zipfile
from collections import namedtuple
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch

from agents.loading import tensors
from agents.loading.checkpoint import RUN_STATE
from agents.network import MAX_FILE_BYTES
from duel_core import InputError
from duel_core.io import inputs, stored
from duel_core.io.files import atomic
from training.algorithms.protocol import Algorithm
from training.runs.sb3_file import sb3_file

FORMAT = 4

Row = dict[str, int | float]


@dataclass
class History:
    steps: int = 0
    moves: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0  # of the algorithm's `learn` alone
    best: Row | None = None  # the row of the best agent yet
    finished: bool = False
    rows: list[Row] = field(default_factory=list)


def mean_score(row: Mapping[str, float]) -> float:
    return fmean([value for key, value in row.items() if key.startswith("score/")] or [0])


class Checkpoint(NamedTuple):
    history: History
    state: Any
    format: int
    probes: np.ndarray | None  # its agent's probabilities on the probe positions, if those repeat


def write(path: Path, history: History, algorithm: Algorithm, probes: np.ndarray | None = None) -> None:
    """Where the algorithm has an SB3 file, the checkpoint is one too."""
    saved = {"format": FORMAT, "history": asdict(history), "state": _packed(algorithm.state(), "state")}
    saved["probes"] = _packed(probes, "probes")
    with atomic(path) as out, zipfile.ZipFile(out, "w") as archive:
        if model := sb3_file(algorithm):
            with zipfile.ZipFile(io.BytesIO(model)) as source:
                for name in source.namelist():
                    archive.writestr(name, source.read(name))
        with archive.open(RUN_STATE, "w", force_zip64=True) as member:
            buffer = io.BytesIO()  # PyTorch would report a full disk as an error of its own
            torch.save(saved, buffer)
            member.write(buffer.getbuffer())


def read_history(path: Path) -> History:
    return _history(_load(path), path) if path.exists() else History()


def read(path: Path) -> Checkpoint:
    """With no such file, that of a run that has not begun."""
    if not path.exists():
        return Checkpoint(History(), None, FORMAT, None)
    saved = _load(path)
    state = saved if saved["format"] == 1 else _unpacked(inputs.fields(saved, str(path), ("state",))["state"])
    return Checkpoint(_history(saved, path), state, saved["format"], _unpacked(saved.get("probes")))


def _load(path: Path) -> Mapping[str, Any]:
    """Nothing in it is compressed, so it may have any size: none takes more memory than it takes disk."""

    def plain(archive: zipfile.ZipFile, size: int) -> zipfile.ZipFile:
        if sum(entry.file_size for entry in archive.infolist()) > max(size, MAX_FILE_BYTES):
            raise zipfile.BadZipFile(f"it unpacks to more than {MAX_FILE_BYTES:,} bytes")
        return archive

    try:
        with zipfile.ZipFile(path) as archive:
            data = tensors.unpack(plain(archive, path.stat().st_size), RUN_STATE)
        plain(zipfile.ZipFile(io.BytesIO(data)), len(data))  # it is a zip too
        saved = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except Exception as error:  # the errors of damage are too many to list
        cause = error if isinstance(error, zipfile.BadZipFile | OSError) else type(error).__name__
        raise InputError(f"{path} is damaged, or holds more than tensors and plain data: {cause}") from None
    stored.format_version(inputs.fields(saved, str(path), ("format", "history")), str(path), FORMAT)
    return saved


def _history(saved: Mapping[str, Any], path: Path) -> History:
    what = f"the history in {path}"
    fields = dict(inputs.fields(saved["history"], what, ()))
    figure = None if isinstance(fields.get("best"), dict) else fields.pop("best", None)
    history = stored.convert(fields, History, what)
    if figure is not None:  # formats 1 and 2 kept the best agent's exploitability, or else minus its mean score
        rows = (row for row in reversed(history.rows) if row.get("exploitability", -mean_score(row)) == figure)
        history.best = next(rows, {"exploitability": figure} if figure > 0 else {"score/mean": -figure})
    if saved["format"] == 1:  # it counted the learner's moves alone
        history.moves = history.steps
    return history


def _packed(value: Any, where: str) -> Any:
    """What PyTorch cannot load safely becomes a dict whose one key names its type."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return {"numpy.ndarray": torch.from_numpy(value.copy())}
    if isinstance(value, np.bool_ | np.number):
        return value.item()
    if (jax := sys.modules.get("jax")) and isinstance(value, jax.Array):
        if jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
            return {"jax.random.key": (_packed(jax.random.key_data(value), where), str(jax.random.key_impl(value)))}
        data = np.asarray(value).flatten().view(np.uint8)  # PyTorch lacks some of its types
        return {"jax.Array": (torch.from_numpy(data), str(value.dtype), value.shape)}
    if isinstance(value, Mapping):
        return {_packed(key, where): _packed(each, f"{where}[{key!r}]") for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_packed(each, f"{where}[{index}]") for index, each in enumerate(value))
    if isinstance(value, tuple) and hasattr(kind := type(value), "_fields"):  # as Optax's states are
        return {"typing.NamedTuple": (kind.__name__, list(kind._fields), _packed(tuple(value), where))}
    if value is None or isinstance(value, torch.Tensor) or type(value) in (bool, int, float, str, bytes):
        return value
    raise InputError(f"{where} must be arrays, tensors and plain data, not a {type(value).__name__}")


def _unpacked(value: Any) -> Any:
    match value:
        case {"numpy.ndarray": tensor}:
            return tensor.numpy()
        case {"jax.Array": (data, dtype, shape)}:
            jnp = importlib.import_module("jax.numpy")
            return jnp.asarray(data.numpy().view(jnp.dtype(dtype)).reshape(shape))
        case {"jax.random.key": (data, method)}:
            return importlib.import_module("jax.random").wrap_key_data(_unpacked(data), impl=method)
        case {"typing.NamedTuple": (name, names, items)}:
            # Nothing is imported: the newest such class serves.
            known = [kind for kind in tuple.__subclasses__() if kind.__name__ == name]
            fitting = [kind for kind in known if list(getattr(kind, "_fields", [None])) == names]
            return tuple.__new__(fitting[-1] if fitting else namedtuple(name, names), _unpacked(items))
        case dict():
            return {key: _unpacked(each) for key, each in value.items()}
    return type(value)(map(_unpacked, value)) if isinstance(value, list | tuple) else value
