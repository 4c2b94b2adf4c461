"""Running kernels as plain Python, for a debugger.

Compiled code reads a record's fields as attributes, works in 64 bits, and cuts a number down to fit where it is stored.
NumPy's scalars do none of that, so kernels get their arrays behind these stand-ins.
"""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

import numpy as np


def wrapped(number: Any) -> Any:
    """Return a Python int as the int64 that it would overflow to. An array is returned as it is."""
    return number if isinstance(number, np.ndarray) else (int(number) + 2**63) % 2**64 - 2**63


def _to_numpy(value: Any, dtype: np.dtype) -> Any:
    """Return a value as NumPy should store it in this dtype, with an integer cut down to fit."""
    if isinstance(value, _Record | _Array):
        return value._data
    return np.int64(wrapped(value)).astype(dtype) if dtype.kind in "iu" else value


def _from_numpy(value: Any) -> Any:
    """Return a value with its arrays and records behind stand-ins, and its NumPy scalars as Python numbers."""
    if isinstance(value, np.ndarray):
        return _Array(value)
    if isinstance(value, np.void):
        return _Record(value)
    if isinstance(value, tuple):
        parts = map(_from_numpy, value)
        return value._make(parts) if hasattr(value, "_make") else tuple(parts)
    return value.item() if isinstance(value, np.generic) else value


class _Record:
    """Stands in for one element of a structured array, with its fields as attributes."""

    def __init__(self, data: np.void) -> None:
        self.__dict__["_data"] = data

    def __getattr__(self, field: str) -> Any:
        if field not in self._data.dtype.names:
            raise AttributeError(field)
        return _from_numpy(self._data[field])

    def __setattr__(self, field: str, value: Any) -> None:
        self._data[field] = _to_numpy(value, self._data.dtype[field])

    __getitem__ = __getattr__
    __setitem__ = __setattr__

    def __repr__(self) -> str:
        return f"({', '.join(f'{field}={getattr(self, field)}' for field in self._data.dtype.names)})"


class _Array:
    """Stands in for an array, converting each value that is read from it or stored in it."""

    def __init__(self, data: np.ndarray) -> None:
        self._data = data

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._data, name)
        if callable(attribute):
            return lambda *arguments: _from_numpy(attribute(*arguments))
        return _from_numpy(attribute)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self._data, dtype)

    def __len__(self) -> int:
        return len(self._data)

    def __iter__(self) -> Iterator[Any]:
        return map(_from_numpy, self._data)

    def __getitem__(self, index: Any) -> Any:
        return _from_numpy(self._data[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        self._data[index] = _to_numpy(value, self._data.dtype)

    def __repr__(self) -> str:
        return str(self._data)


def entry(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a kernel so that it gets its arguments behind the stand-ins."""
    return wraps(function)(lambda *arguments: function(*_from_numpy(arguments)))
