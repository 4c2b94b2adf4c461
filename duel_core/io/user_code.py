"""Importing a user's policy, game or algorithm as it is now, and sending one to another process."""

import importlib
import pickle
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from duel_core.io import modules, sources
from duel_core.io.inputs import InputError
from duel_core.io.sources import Code
from duel_core.io.sources import is_reference as is_reference

_LOCK = threading.RLock()
_SEARCHED: list[str] = []  # the folders that were added to `sys.path`
_KEPT: set[str] = set()  # the files from which a class was taken. Any other is run anew each time that it is named


def _search(folder: str) -> None:
    """For what the code imports later. Of two folders with a `helper.py` each, the one that was named last is first."""
    if folder in _SEARCHED and folder in sys.path:
        sys.path.remove(folder)
    if folder not in sys.path:
        sys.path.insert(next((i for i, each in enumerate(sys.path) if each in _SEARCHED), len(sys.path)), folder)
        _SEARCHED.append(folder)


@contextmanager
def path_restored() -> Iterator[None]:
    """Take the folders that `resolve` adds off `sys.path` again."""
    before = set(sys.path)
    try:
        yield
    finally:
        with _LOCK:
            sys.path[:] = [each for each in sys.path if each in before or each not in _SEARCHED]


def _renew(code: Code) -> None:
    """Give up what is outdated. What was loaded from it goes on as it was, as its module is left alone.

    A module that the user imported is reloaded in place, so that their name for it stays good.
    """
    stale = code.outdated()
    for name in stale:
        source = code.modules[name]
        modules.READ[source.key] = modules.Reading(source.text, 0, next(modules.clock))
        loader = vars(sys.modules[name]).get("__loader__")
        if modules.file_of(name) != source.path or (isinstance(loader, modules.PinnedLoader) and loader.first):
            del sys.modules[name]
            package, _, child = name.rpartition(".")
            with suppress(KeyError):
                del vars(sys.modules[package])[child]
    for name in [name for name in stale if name in sys.modules]:
        try:
            importlib.import_module(name.rpartition(".")[0] or __name__)
            importlib.reload(sys.modules[name])
        except BaseException:
            modules.READ[code.modules[name].key].text = b""  # so it is still outdated
            raise


def _module(typed: str) -> ModuleType:
    _search(str(Path.cwd()))
    code = Code()
    name = code.add_named(typed)
    if typed in code.files:
        _search(str(Path(code.modules[name].path).parent))
        if name not in _KEPT:
            sys.modules.pop(name, None)
    elif typed.endswith(".py"):
        raise InputError(f"there is no file {Path(typed)}")
    pins = code.modules.keys() - modules.PINNED.keys()
    modules.PINNED.update(code.modules)
    try:
        _renew(code)
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name is None or not f"{name}.".startswith(f"{error.name}."):
            raise  # the user's module is there, and its own import failed
        raise InputError(f"there is no module {name!r}, here or among the installed ones") from None
    finally:
        for pin in pins:
            del modules.PINNED[pin]


def resolve(reference: str) -> Any:
    """What `module:attribute` or `file.py:attribute` names. Any edited module that it reaches runs again."""
    typed, _, attribute = reference.rpartition(":")
    with _LOCK:
        module = _module(typed)
    try:
        found = reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise InputError(f"{typed} has no attribute {attribute!r}") from None
    if isinstance(found, type):
        _KEPT.add(module.__name__)
    return found


def absolute(reference: str) -> str:
    """A reference that holds in any folder, if it names a file."""
    name, _, attribute = reference.rpartition(":")
    return f"{Path(name).expanduser().resolve()}:{attribute}" if name.endswith(".py") else reference


def reference_to(kind: type) -> str:
    module = kind.__module__
    return f"{modules.file_of(module) if module.startswith(sources.FILE) else module}:{kind.__qualname__}"


@dataclass(frozen=True)
class Parcel:
    """A pickle with its code. Its receiver runs that text, whatever is installed, or edited meanwhile."""

    code: Code
    pickled: bytes

    def open(self) -> Any:
        """For a worker alone: from now on, its imports of these modules get the sender's."""
        modules.PINNED.update(self.code.modules)
        sources.ALIASES.update(self.code.files)
        for name, source in self.code.modules.items():
            if name.startswith(sources.FILE):
                _KEPT.add(name)
                _search(str(Path(source.path).parent))
        _renew(self.code)
        return pickle.loads(self.pickled)
