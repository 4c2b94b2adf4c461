"""A compiled function as plain Python, in a process that compiles. It runs as it would under NUMBA_DISABLE_JIT=1."""

import sys
from types import CellType, FunctionType, ModuleType
from typing import Any

from duel_core.compiled import plain
from duel_core.compiled.jit import wide

_LIBRARIES = {"numpy", "numba", *sys.stdlib_module_names}


def uncompiled(value: Any) -> Any:
    """A copy of a function in which each name that it uses, and that those use, has its plain meaning."""
    value = getattr(value, "py_func", value)
    if value is wide:
        return plain.wrapped
    if isinstance(value, ModuleType) and value.__name__.partition(".")[0] not in _LIBRARIES:
        return _Module(value)
    if isinstance(value, FunctionType) and str(value.__module__).partition(".")[0] not in _LIBRARIES:
        cells = tuple(CellType(uncompiled(cell.cell_contents)) for cell in value.__closure__ or ())
        return FunctionType(value.__code__, _Globals(value.__globals__), value.__name__, value.__defaults__, cells)
    return value


class _Globals(dict[str, Any]):
    def __init__(self, names: dict[str, Any]) -> None:
        self.names = names

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, uncompiled(self.names[name]))


class _Module:
    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, uncompiled(getattr(self._module, name)))
