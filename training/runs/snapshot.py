"""Classes and values as they are in memory, as digests that are the same in every process.

Files cannot show a notebook's class, nor an attribute that a script has set on an imported one. A snapshot shows both.
"""

import gc
import hashlib
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, reduce
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from duel_core.io import inputs, user_code
from duel_core.io.sources import digest_of, is_ours
from training.algorithms.parts.names import names_in
from training.algorithms.protocol import Algorithm


class Snapshot:
    """Digests of some classes, functions or values, and of all of the user's code and data that they refer to.

    Attributes:
        digest: A digest of the things as a pickle would hold them: by name if they can be imported, or else whole.
        imported: A digest of each attribute and global that an import is to supply, by its module and its name.
        modules: The user's modules that supply them.
        loose_code: A digest of each function that no module holds.
    """

    def __init__(self, *things: Any) -> None:
        self.imported: dict[tuple[str, str], str] = {}
        self.modules: set[str] = set()
        self.loose_code: list[str] = []
        self._digests: dict[int, str] = {}  # by the value's id
        self._described: list[Any] = []  # kept alive, so that no id is used twice
        self._importing = False  # whether what is being described reaches a worker by import, and not in the pickle
        self._packages = {thing.__module__.partition(".")[0] for thing in things if isinstance(thing, type)}
        self.digest = digest_of(self._describe_all(*things))

    def _is_users(self, module: str) -> bool:
        """Return whether a module is the user's. The package of a class that was asked about is, even if installed."""
        if is_ours(module) or module == "__main__" or module not in sys.modules:
            return False
        return user_code.is_users(module) or module.partition(".")[0] in self._packages

    def _describe_all(self, *values: Any) -> list[str]:
        return [self._describe(value) for value in values]

    def _describe(self, value: Any) -> str:
        """Return a text that stands for a value: its `repr` if it is a scalar, and otherwise a digest."""
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return repr(value)
        key = id(value)
        if key in self._digests:
            return self._digests[key]
        self._described.append(value)
        if _is_importable(value):
            self._digests[key] = digest_of(self._note_module(value.__module__), value.__qualname__)
            self._note_contents(value)
        else:
            self._digests[key] = "itself"  # for a value that holds itself
            try:
                self._digests[key] = digest_of(self._parts(value))
            except Exception:  # as for a lock, which no pickle can hold either
                self._digests[key] = type(value).__qualname__
        return self._digests[key]

    def _parts(self, value: Any) -> Any:
        """Return plain data that describes the contents of a value that cannot be imported by name."""
        if isinstance(value, ModuleType):
            return self._note_module(value.__name__)
        if isinstance(value, type):
            return self._describe_all(value.__name__, value.__bases__, _members(value))
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, value.co_varnames, self._describe_all(*value.co_consts)
        if type(value) in (list, tuple):
            return self._describe_all(*value)
        if isinstance(value, set | frozenset):
            return sorted(self._describe_all(*value))
        if isinstance(value, Mapping):
            return [self._describe_all(*item) for item in value.items()]
        if hasattr(value, "__array__"):
            array = inputs.as_array(value)
            if array.dtype != np.object_:
                return str(array.dtype), array.shape, hashlib.sha256(array.tobytes()).hexdigest()
        if isinstance(value, property):
            return self._describe_all(value.fget, value.fset)
        if isinstance(value, cached_property):
            return self._describe_all(value.func)
        if hasattr(value, "__wrapped__"):  # a class method, or a function that is cached or compiled
            return self._describe_all(type(value), value.__wrapped__)
        reduced = value.__reduce_ex__(4)
        return self._describe_all(*(list(part) if isinstance(part, Iterator) else part for part in reduced))

    def _note_module(self, name: str) -> str:
        """Note a module if it is the user's, and return its name as far as that is the same in every process."""
        if self._is_users(name):
            self.modules.add(name)
        return "" if name.startswith(user_code.FILE) else name  # that name follows from where the file lies

    def _note_contents(self, value: Any) -> None:
        """Note what the user's class or function, or one of our algorithms, holds. A script may have changed it."""
        module = value.__module__
        name = value.__qualname__
        if isinstance(value, type) and (self._is_users(module) or issubclass(value, Algorithm)):
            self._describe_all(*value.__bases__)
            for member, held in _members(value).items():
                self._note(module, f"{name}.{member}", self._describe, held)
        elif self._is_users(module):
            function = getattr(value, "__wrapped__", value)
            if isinstance(function, FunctionType):
                self._note(module, f"{name}()", self._function, function)
            if hasattr(value, "cache_info"):  # of `functools.cache`, whose results only the collector can list
                held = [part for part in gc.get_referents(value) if not callable(part) and part is not vars(value)]
                self._note(module, f"what {name}() returns", self._describe, held)

    def _note(self, module: str, name: str, describe: Callable[[Any], Any], value: Any) -> None:
        """Add to `imported` a digest of something that a worker gets by importing this module."""
        before = self._importing
        self._importing = True
        try:
            self.imported[module, name] = digest_of(describe(value))
        finally:
            self._importing = before

    def _function(self, function: FunctionType) -> Any:
        """Describe a function's code, defaults and closure, and its globals if a pickle would carry those."""
        code = function.__code__
        home = function.__globals__.get("__name__", "")
        names = set(names_in(code))
        carried = {}  # the globals that travel with it
        if self._is_users(home) and self._importing:
            self._note_globals(sys.modules[home], names)
        elif self._is_users(home) or home == "__main__" or home not in sys.modules:
            self.loose_code.append(self._describe(code))
            carried = {name: function.__globals__[name] for name in sorted(names & function.__globals__.keys())}
            for module in carried.values():
                self._note_globals(module, names)
        cells = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # it is empty
                cells.append(cell.cell_contents)
        return self._describe_all(code, function.__defaults__, function.__kwdefaults__, vars(function), cells, carried)

    def _note_globals(self, module: Any, names: set[str]) -> None:
        """Note those of a module's globals that have one of these names, and so on through the modules among them."""
        if not (isinstance(module, ModuleType) and self._is_users(module.__name__)):
            return
        self.modules.add(module.__name__)
        for name in sorted(names & vars(module).keys()):
            held = vars(module)[name]
            self._note(module.__name__, name, self._describe, held)
            if isinstance(held, ModuleType):
                self._note_globals(held, names - {name})


def imported_state(*things: Any) -> dict[tuple[str, str], str]:
    """Return `Snapshot.imported` for these things, from a snapshot of each, so that none affects another's digests."""
    return {place: digest for thing in things for place, digest in Snapshot(thing).imported.items()}


def _is_importable(thing: Any) -> bool:
    """Return whether a thing's module and name lead back to it, as a pickle needs."""
    with suppress(Exception):  # an object can do anything when it is asked for an attribute
        named = reduce(getattr, thing.__qualname__.split("."), sys.modules[thing.__module__])
        return named is thing and thing.__module__ != "__main__"
    return False


def _members(cls: type) -> dict[str, Any]:
    """Return a class's own attributes, without Python's bookkeeping, such as `__module__` and `__doc__`."""
    members = sorted(vars(cls).items())
    return {name: held for name, held in members if callable(held) or not name.startswith(("__", "_abc_"))}
