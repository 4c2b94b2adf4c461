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
    """Of these things, and of all of the user's that they refer to.

    Attributes:
        digest: Of the things as a pickle would hold them: by name if they can be imported, and otherwise whole.
        imported: A digest of each attribute and global that an import is to supply, by its module and its name.
        modules: The user's modules that supply them.
        loose_code: A digest of each function that no module holds.
    """

    def __init__(self, *things: Any) -> None:
        self.imported: dict[tuple[str, str], str] = {}
        self.modules: set[str] = set()
        self.loose_code: list[str] = []
        self._seen: dict[int, tuple[Any, str]] = {}
        self._importing = False  # whether what is being described reaches a worker by import, and not in the pickle
        self._own = {each.__module__.partition(".")[0] for each in things if isinstance(each, type)}
        self.digest = digest_of(self._each(*things))

    def _is_users(self, module: str) -> bool:
        """The package of a class that was asked about is the user's, even if it is installed."""
        if is_ours(module) or module == "__main__" or module not in sys.modules:
            return False
        return user_code.is_users(module) or module.partition(".")[0] in self._own

    def _each(self, *values: Any) -> list[str]:
        return [self._describe(value) for value in values]

    def _describe(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return repr(value)
        if id(value) not in self._seen and _is_importable(value):
            self._seen[id(value)] = value, digest_of(self._module(value.__module__), value.__qualname__)
            self._look_inside(value)
        elif id(value) not in self._seen:
            self._seen[id(value)] = value, "itself"
            try:
                self._seen[id(value)] = value, digest_of(self._parts(value))
            except Exception:  # as a lock, which no pickle can hold either
                self._seen[id(value)] = value, type(value).__qualname__
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return self._module(value.__name__)
        if isinstance(value, type):
            return self._each(value.__name__, value.__bases__, _members(value))
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, value.co_varnames, self._each(*value.co_consts)
        if type(value) in (list, tuple):
            return self._each(*value)
        if isinstance(value, set | frozenset):
            return sorted(self._each(*value))
        if isinstance(value, Mapping):
            return [self._each(*item) for item in value.items()]
        if hasattr(value, "__array__") and (array := inputs.as_array(value)).dtype != np.object_:
            return str(array.dtype), array.shape, hashlib.sha256(array.tobytes()).hexdigest()
        if isinstance(value, property):
            return self._each(value.fget, value.fset)
        if isinstance(value, cached_property):
            return self._each(value.func)
        if hasattr(value, "__wrapped__"):  # a class method, or a function that is cached or compiled
            return self._each(type(value), value.__wrapped__)
        reduced = value.__reduce_ex__(4)
        return self._each(*(list(part) if isinstance(part, Iterator) else part for part in reduced))

    def _module(self, name: str) -> str:
        if self._is_users(name):
            self.modules.add(name)
        return "" if name.startswith(user_code.FILE) else name  # that name follows from where the file lies

    def _look_inside(self, value: Any) -> None:
        """A script may have changed the user's classes and functions, and our algorithms too."""
        module, name = value.__module__, value.__qualname__
        if isinstance(value, type) and (self._is_users(module) or issubclass(value, Algorithm)):
            self._each(*value.__bases__)
            for member, held in _members(value).items():
                self._note(module, f"{name}.{member}", self._describe, held)
        elif self._is_users(module):
            function = getattr(value, "__wrapped__", value)
            if isinstance(function, FunctionType):
                self._note(module, f"{name}()", self._function, function)
            if hasattr(value, "cache_info"):  # of `functools.cache`, whose results only the collector can list
                held = [each for each in gc.get_referents(value) if not callable(each) and each is not vars(value)]
                self._note(module, f"what {name}() returns", self._describe, held)

    def _note(self, module: str, name: str, describe: Callable[[Any], Any], value: Any) -> None:
        before, self._importing = self._importing, True
        try:
            self.imported[module, name] = digest_of(describe(value))
        finally:
            self._importing = before

    def _function(self, function: FunctionType) -> Any:
        code, space = function.__code__, function.__globals__
        home, names = space.get("__name__", ""), set(names_in(code))
        carried = {}  # the globals that travel with it
        if self._is_users(home) and self._importing:
            self._globals(sys.modules[home], names)
        elif self._is_users(home) or home == "__main__" or home not in sys.modules:
            self.loose_code.append(self._describe(code))
            carried = {name: space[name] for name in sorted(names & space.keys())}
            for module in carried.values():
                self._globals(module, names)
        cells = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # it is empty
                cells.append(cell.cell_contents)
        return self._each(code, function.__defaults__, function.__kwdefaults__, vars(function), cells, carried)

    def _globals(self, module: Any, names: set[str]) -> None:
        """Note those of a module's globals that have one of these names, and so on through the modules among them."""
        if not (isinstance(module, ModuleType) and self._is_users(module.__name__)):
            return
        self.modules.add(module.__name__)
        for name in sorted(names & vars(module).keys()):
            held = vars(module)[name]
            self._note(module.__name__, name, self._describe, held)
            if isinstance(held, ModuleType):
                self._globals(held, names - {name})


def imported_state(*things: Any) -> dict[tuple[str, str], str]:
    """`Snapshot.imported` of each, which does not depend on the others."""
    return {place: digest for thing in things for place, digest in Snapshot(thing).imported.items()}


def _is_importable(thing: Any) -> bool:
    """Whether its module and its name lead back to it, as a pickle needs."""
    with suppress(Exception):  # an object can do anything when it is asked for an attribute
        found = reduce(getattr, thing.__qualname__.split("."), sys.modules[thing.__module__])
        return found is thing and thing.__module__ != "__main__"
    return False


def _members(kind: type) -> dict[str, Any]:
    """Without the bookkeeping of Python's own, such as `__module__` and `__doc__`."""
    members = sorted(vars(kind).items())
    return {name: held for name, held in members if callable(held) or not name.startswith(("__", "_abc_"))}
