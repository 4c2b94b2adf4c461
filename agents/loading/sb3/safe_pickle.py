"""The arrays in a checkpoint's pickles, read without PyTorch and without running anything that they name.

The unpickler knows a short list of names. Those that would build an array only note their arguments, and the array is
made here, once they have been checked.
"""

import io
import math
import pickle
import pickletools
import zipfile
from collections import OrderedDict
from typing import Any

import numpy as np

from agents.network import MAX_FILE_BYTES
from duel_core import InputError

_MAX_PICKLE_BYTES = 1 << 20
_DTYPES = {"Float": "<f4", "Double": "<f8", "Half": "<f2", "Long": "<i8", "Int": "<i4", "Byte": "u1", "Bool": "?"}
_VALUES = {"collections.OrderedDict": OrderedDict} | {f"torch.{kind}Storage": code for kind, code in _DTYPES.items()}
_BUILDERS = {"torch._utils._rebuild_tensor_v2", "numpy.dtype", "numpy.ndarray"} | {
    f"numpy.{core}.{name}" for core in ("core", "_core") for name in ("numeric._frombuffer", "multiarray._reconstruct")
}


class _Call:
    """A call that a pickle asked for, and that was not made."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments
        self.state = ()

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        whole = f"{module}.{name}"
        if whole in _BUILDERS:
            return type("Call", (_Call,), {})  # a new class each time, as a pickle can set attributes
        if whole in _VALUES:
            return _VALUES[whole]
        raise InputError(f"they refer to {whole[:80]}")

    def persistent_load(self, storage: Any) -> Any:
        return storage


def _unpickle(data: bytes, limit: int) -> Any:
    """Read a pickle. It is measured first, as an unpickler allocates whatever a damaged one claims."""
    memo_size = max((slot or 0 for code, slot, _ in pickletools.genops(data) if code.name.endswith("PUT")), default=0)
    if max(memo_size, len(data)) > limit:
        raise InputError(f"their index is larger than the limit of {limit:,} bytes")
    return _Unpickler(io.BytesIO(data)).load()


def unpack(archive: zipfile.ZipFile, name: str) -> bytes:
    """Return a file of a zip. No more than its stated size is unpacked, which Python promises only for two methods."""
    entry = archive.getinfo(name)
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{name} is neither stored nor deflated")
    with archive.open(entry) as file:
        return file.read(entry.file_size)


def _dtype(code: Any) -> np.dtype:
    if not isinstance(code, str) or np.dtype(code).kind not in "fiub":
        raise InputError("they are not real numbers")
    return np.dtype(code)


def read(data: bytes) -> dict[str, np.ndarray]:
    """Return the state dict that `torch.save` wrote. The caller checks its size. A damaged one can raise anything."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        files = {name.partition("/")[2]: unpack(archive, name) for name in archive.namelist()}
    if files.get("byteorder", b"little") != b"little":
        raise InputError("they are not little-endian")
    arrays = {}
    total_bytes = 0
    for name, tensor in _unpickle(files["data.pkl"], _MAX_PICKLE_BYTES).items():
        (_, code, key, *_), offset, shape, strides, *_ = tensor.arguments
        if type(name) is not str or not all(type(n) is int and n >= 0 for n in (offset, *shape, *strides)):
            raise InputError("a tensor lacks a name, or a shape of whole numbers")
        total_bytes += 4 * math.prod(shape[:8])
        if total_bytes > MAX_FILE_BYTES or len(shape) > 8:
            raise InputError(f"they are larger than the limit of {MAX_FILE_BYTES:,} bytes")
        dtype = _dtype(code)
        buffer = files[f"data/{key}"]
        last_item = offset + sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
        if all(shape) and (last_item + 1) * dtype.itemsize > len(buffer):
            raise InputError(f"{name} reaches beyond its buffer")
        byte_strides = [stride * dtype.itemsize for stride in strides]
        arrays[name] = np.ndarray(shape, dtype, buffer, offset * dtype.itemsize, byte_strides)
    return arrays


def observations(pickled: bytes) -> np.ndarray:
    """Return a pickled NumPy array, or the one under `observation` in a dict. Anything else can raise anything."""
    call = _unpickle(pickled, len(pickled))
    if isinstance(call, dict):
        call = call["observation"]
    if call.state:  # as pickle's protocols before 5 hold an array
        _, shape, dtype, fortran, buffer = call.state
        order = "F" if fortran else "C"
    else:
        buffer, dtype, shape, order, *_ = call.arguments
    return np.frombuffer(buffer, _dtype(dtype.arguments[0])).reshape(shape, order="F" if order == "F" else "C")
