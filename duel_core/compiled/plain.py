"""Running kernels as plain Python, for a debugger.

Compiled code reads a record's fields as attributes, works in 64 bits, and cuts a number down to fit where it is stored.
NumPy's scalars do none of that, so kernels get their arrays behind these stand-ins.
"""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

import numpy as np


def wrapped(number: Any) -> Any:
    """A Python int as the int64 that it would overflow to."""
    return number if isinstance(number, np.ndarray) else (int(number) + 2**63) % 2**64 - 2**63


def _outside(value: Any, dtype: np.dtype) -> Any:
    if isinstance(value, _Record | _Array):
        return value._data
    return np.int64(wrapped(value)).astype(dtype) if dtype.kind in "iu" else value


def _inside(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return _Array(value)
    if isinstance(value, np.void):
        return _Record(value)
    if isinstance(value, tuple):
        parts = map(_inside, value)
        return value._make(parts) if hasattr(value, "_make") else tuple(parts)
    return value.item() if isinstance(value, np.generic) else value


class _Record:
    def __init__(self, data: np.void) -> None:
        self.__dict__["_data"] = data

    def __getattr__(self, field: str) -> Any:
        if field not in self._data.dtype.names:
            raise AttributeError(field)
        return _inside(self._data[field])

    def __setattr__(self, field: str, value: Any) -> None:
        self._data[field] = _outside(value, self._data.dtype[field])

    __getitem__, __setitem__ = __getattr__, __setattr__

    def __repr__(self) -> str:
        return f"({', '.join(f'{field}={getattr(self, field)}' for field in self._data.dtype.names)})"


class _Array:
    def __init__(self, data: np.ndarray) -> None:
        self._data = data

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._data, name)
        return (lambda *arguments: _inside(found(*arguments))) if callable(found) else _inside(found)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self._data, dtype)

    def __len__(self) -> int:
        return len(self._data)

    def __iter__(self) -> Iterator[Any]:
        return map(_inside, self._data)

    def __getitem__(self, index: Any) -> Any:
        return _inside(self._data[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        self._data[index] = _outside(value, self._data.dtype)

    def __repr__(self) -> str:
        return str(self._data)


def entry(function: Callable[..., Any]) -> Callable[..., Any]:
    return wraps(function)(lambda *arguments: function(*_inside(arguments)))
