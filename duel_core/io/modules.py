"""The user's modules: where each one's source is, what it held when it was imported, and importing a given text.

Python does not remember what it imported. So a finder, which claims no import of its own accord, notes it as it passes.
"""

import importlib.util
import json
import os
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.machinery import ModuleSpec, SourceFileLoader
from itertools import count
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

OURS = ("duel_core", "sorts_env", "mainspring_env", "agents", "training", "duel_cli")  # each imports only earlier ones
_STANDARD = sysconfig.get_path("stdlib")


class Source(NamedTuple):
    name: str
    path: str  # empty for a package without an `__init__.py`
    text: bytes
    folders: tuple[str, ...] = ()  # a package's

    @property
    def key(self) -> tuple[str, str]:
        """One file can be imported under two names."""
        return self.name.partition(".")[0], self.path


@dataclass
class Reading:
    """A file as this process has it. The times are ticks of `clock`."""

    text: bytes
    imported: int
    replaced: int = 0  # when an earlier import of it was given up, which the modules that use it may still hold


clock = count(1)
READ: dict[tuple[str, str], Reading] = {}
PINNED: dict[str, Source] = {}  # by name: what an import is to get, whatever is on disk or first on the path


def is_ours(module: str) -> bool:
    return module.partition(".")[0] in OURS


@cache
def is_library(path: str) -> bool:
    return bool({"site-packages", "dist-packages"} & set(Path(path).parts)) or path.startswith(_STANDARD)


@cache
def _installed_from_folders() -> set[str]:
    """What `pip install .` put among the libraries is the user's all the same. Conda records its builds so too."""
    from importlib.metadata import distributions

    local = (each for each in distributions() if "dir_info" in json.loads(each.read_text("direct_url.json") or "{}"))
    own = (each for each in local if (each.read_text("INSTALLER") or "").strip() != "conda")
    return _modules_of(own)


@cache
def _installed_in(folder: Path) -> set[str]:
    """As by `pip install --target`, which makes a library of any folder."""
    from importlib.metadata import Distribution

    return _modules_of(map(Distribution.at, folder.glob("*.dist-info")))


def _modules_of(installed: Iterable[Any]) -> set[str]:
    return {file.parts[0].removesuffix(".py") for each in installed for file in each.files or ()}


def is_users(source: Source) -> bool:
    places = source.folders or [source.path]
    own = any(not is_library(place) and source.name not in _installed_in(Path(place).parent) for place in places)
    return own or source.name in _installed_from_folders()


def at(name: str, path: str) -> Source:
    """A file that has gone since it was imported still has the text that it had."""
    source = Source(name, path, b"", (str(Path(path).parent),) if Path(path).name == "__init__.py" else ())
    try:
        return source._replace(text=Path(path).read_bytes())
    except OSError:
        return source._replace(text=reading(source).text)


def among(name: str, folders: Iterable[str]) -> Source | None:
    """The module that Python would find in these folders."""
    places = [Path(folder, name.rpartition(".")[2]).absolute() for folder in folders]
    for place in places:
        for path in (f"{place}{os.sep}__init__.py", f"{place}.py"):
            if os.path.isfile(path):  # noqa: PTH113 - it never raises
                return at(name, path)
    bare = tuple(str(place) for place in places if os.path.isdir(place))  # noqa: PTH112 - it never raises
    return Source(name, "", b"", bare) if bare else None


def file_of(module: str) -> str:
    """That of a module that has been imported, or nothing."""
    path = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
    return str(Path(path).absolute()) if isinstance(path, str) else ""


def top_level(name: str, home: str | None) -> Source | None:
    """A file in `home` comes before any other of its name, but for the standard library and a library in use."""
    loaded = file_of(name)
    free = name not in sys.stdlib_module_names and not (loaded and is_library(loaded))
    if home and free and (local := among(name, [home])) and local.path:
        return local
    if name in sys.modules:
        path, folders = loaded, getattr(sys.modules[name], "__dict__", {}).get("__path__")
    elif spec := importlib.util.find_spec(name):
        path, folders = spec.origin or "", spec.submodule_search_locations
    else:
        return among(name, [home or Path.cwd().as_posix()])
    if path.endswith(".py"):
        return at(name, str(Path(path).absolute()))
    return Source(name, "", b"", tuple(folders)) if folders and not path else None


def reading(source: Source) -> Reading:
    """One whose import was not seen is taken as it is now."""
    return READ.setdefault(source.key, Reading(source.text, next(clock)))


def _note(source: Source, again: bool) -> None:
    known, now = reading(source), next(clock)
    READ[source.key] = Reading(source.text, now, now if again or known.text != source.text else known.replaced)


class PinnedLoader(SourceFileLoader):
    """It reads no bytecode, in which Python misses an edit that keeps a file's size and second."""

    def __init__(self, source: Source, first: bool) -> None:
        super().__init__(source.name, source.path)
        self.text, self.first = source.text, first

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.text, self.path, "exec", dont_inherit=True)


class _Finder:
    @staticmethod
    def find_spec(name: str, folders: Sequence[str] | None = None, target: ModuleType | None = None) -> Any:
        if source := PINNED.get(name):
            _note(source, again=False)
            loader = PinnedLoader(source, first=target is None) if source.path else None
            spec = ModuleSpec(name, loader, origin=source.path or None)
            spec.submodule_search_locations, spec.has_location = list(source.folders) or None, bool(source.path)
            return spec
        if name.partition(".")[0] not in sys.stdlib_module_names:
            watched = (each for each in folders or sys.path if is_ours(name) or not is_library(str(each)))
            with suppress(OSError, TypeError):  # the current folder has gone, or the path holds something odd
                if (source := among(name, watched)) and source.path:
                    _note(source, again=target is not None)
        return None


for _name in list(sys.modules):
    if (_path := file_of(_name)).endswith(".py") and (is_ours(_name) or not is_library(_path)):
        reading(at(_name, _path))
sys.meta_path.insert(0, _Finder)
