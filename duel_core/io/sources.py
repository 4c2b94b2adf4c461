"""Which code made this? Runs, comparisons, kernels, solutions and the loading of users' files all ask here.

The user's code is a `Code`: the modules that something reaches, and the classes and functions that no module holds, as
a notebook's. The package's own is named by versions and revisions, and for its caches by `package_digest`.
"""

import dis
import hashlib
import os
import pkgutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, lru_cache, reduce
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from duel_core.io import inputs, modules
from duel_core.io.modules import OURS, Source, is_ours

FILE = "_duel_user_"  # begins the name of a module that was named by its file
ALIASES: dict[str, str] = {}  # in a worker: the modules of the files that its caller named

_ROOT = Path(__file__).absolute().parents[2]
_INCIDENTAL = {"__module__", "__doc__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__", "_abc_impl"}


def digest_of(*parts: Any) -> str:
    """Of plain data."""
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:16]


def package_digest(reached: Iterable[str]) -> str | None:
    """Of these modules' packages and all that they may import. With None, nothing may be kept on disk.

    That is so for the user's modules, and once a file of ours has been imported again or after an edit.
    """
    packages = {name.partition(".")[0] for name in reached}
    if not packages <= set(OURS):
        return None
    below = OURS[: max(map(OURS.index, packages)) + 1]
    edited = any(read.replaced for (package, _), read in list(modules.READ.items()) if package in below)
    return None if edited else digest_of([_package(name) for name in below])


@cache
def _package(name: str) -> str:
    paths = sorted(map(str, (_ROOT / name).glob("**/*.py")))
    texts = (modules.reading(modules.at(name, path)).text for path in paths)
    return hashlib.sha256(b"\0".join(texts)).hexdigest()


def is_reference(text: str) -> bool:
    module, _, attribute = text.rpartition(":")
    dotted = attribute if module.endswith(".py") else f"{module}.{attribute}"
    return all(part.isidentifier() for part in dotted.split("."))


def _is_importable(thing: Any) -> bool:
    """Whether its module and its name lead back to it, as a pickle needs."""
    with suppress(Exception):  # an object can do anything when it is asked for an attribute
        found = reduce(getattr, thing.__qualname__.split("."), sys.modules[thing.__module__])
        return found is thing and thing.__module__ != "__main__"
    return False


class Code:
    """All of the user's code that these classes and values can reach. It imports nothing.

    The packages of the classes count wherever they are installed. Text such as `bot.py:policy` is followed too, and
    so is any in `named`. `values` describes the things, with the globals that a notebook's code reads.
    """

    def __init__(self, *things: Any, named: Any = None) -> None:
        self.modules: dict[str, Source] = {}  # each after those that it imports
        self.files: dict[str, str] = {}  # the module of each file, as it was named
        self.clashes: set[str] = set()  # files that are imported under a name which another has here
        self._uses: dict[str, set[str]] = {}
        self._claimed = {thing.__module__.partition(".")[0] for thing in things if isinstance(thing, type)}
        self._words: set[tuple[str, str | None]] = set()  # text that may name a module, and the folder to look in
        self._imports_by_name = False
        self._instructions: list[str] = []
        walk = _Walk(self)
        self.values = [walk.describe(thing) for thing in things]
        walk.describe(named)
        self._follow_words()

    def instructions(self, as_imported: bool = False) -> str:
        """A digest of the code, which holds wherever its files lie. Empty if none of it is the user's."""
        texts = []
        for name, source in self.modules.items():
            text = modules.reading(source).text if as_imported and name in sys.modules else source.text
            texts.append(("" if name.startswith(FILE) else name, text.replace(b"\r\n", b"\n")))
        return digest_of(sorted(texts), sorted(self._instructions)) if texts or self._instructions else ""

    def outdated(self) -> list[str]:
        """The modules that this process holds in another form, or that it built on such a one."""
        held = {name: source for name, source in self.modules.items() if name in sys.modules and source.path}
        read = {name: modules.reading(source) for name, source in held.items()}
        stale = {
            name
            for name, source in held.items()
            if (modules.file_of(name), read[name].text) != (source.path, source.text)
            or any(modules.reading(self.modules[used]).replaced > read[name].imported for used in self._uses[name])
        }
        while more := {name for name in self.modules if name not in stale and self._uses[name] & stale}:
            stale |= more
        return [name for name in held if name in stale]

    def add_named(self, typed: str) -> str:
        """Add a module, or a file, as a user names it. Returns the name under which it is imported."""
        if typed in ALIASES:
            source = modules.PINNED[ALIASES[typed]]
        elif path := _file_named(typed):
            source = modules.at(FILE + digest_of(path), path)
        else:
            self.add(typed, str(Path.cwd()))
            return typed
        self.files[typed] = source.name
        self._add(source, str(Path(source.path).parent))
        return source.name

    def add(self, name: str, home: str | None = None) -> set[str]:
        """Add a module and its packages. Returns the names of those that are the user's."""
        parts, found, source = name.split("."), set[str](), None
        if parts[0] in (*OURS, "__main__") or not all(map(str.isidentifier, parts)):
            return found
        if name.startswith(FILE) and modules.file_of(name):
            home = str(Path(modules.file_of(name)).parent)
        for depth in range(1, len(parts) + 1):
            step = ".".join(parts[:depth])
            if known := self.modules.get(step) or modules.PINNED.get(step):
                source = known
                own = home and depth == 1 and step not in modules.PINNED and modules.top_level(step, home)
                self.clashes |= {own.path} - {known.path} if own else set()
            else:
                source = modules.top_level(step, home) if source is None else modules.among(step, source.folders)
                if source is None or not (depth > 1 or step in self._claimed or modules.is_users(source)):
                    break
            self._add(source, home)
            found.add(step)
        return found

    def _add(self, source: Source, home: str | None) -> None:
        if source.name not in self._uses:
            self._uses[source.name] = uses = {source.name.rpartition(".")[0]} & self._uses.keys()
            package = source.name if source.folders else source.name.rpartition(".")[0]
            uses |= self._scan(_compiled(source.text), package, home) - {source.name}
            self.modules[source.name] = source

    def _scan(self, code: CodeType, package: str, home: str | None) -> set[str]:
        """Add what a module or a function imports, however deep within it."""
        imports, words, by_name = _mentions(code)
        self._imports_by_name |= by_name
        found = set[str]()
        for level, name in imports:
            above = package.split(".")[: package.count(".") + 2 - level] if level else []
            found |= self.add(".".join(filter(None, [*above, name])), home)
        self._words |= {(word, home) for word in words}
        return found

    def _follow_words(self) -> None:
        """`import_module` may get any module that the code's text names, and after `package.`, any of those."""
        followed: set[tuple[str, str | None]] = set()
        while due := {each for each in self._words - followed if self._imports_by_name or ":" in each[0]}:
            followed |= due
            for word, home in sorted(due, key=str):
                if is_reference(word):
                    self.add_named(word.rpartition(":")[0])
                elif (package := word.removesuffix(".")) in self.add(package, home) and package != word:
                    for child in pkgutil.iter_modules(self.modules[package].folders, word):
                        self.add(child.name, home)


def _file_named(typed: str) -> str | None:
    """A user's own folder called `agents` or `training` goes by its file too, so that it clashes with nothing."""
    if is_ours(typed) and not typed.endswith(".py"):
        local = modules.among(typed, [str(Path(*typed.split(".")[:-1]))])
        return local.path if local and local.path and Path.cwd() != _ROOT.resolve() else None
    path = os.path.expanduser(typed)  # noqa: PTH111 - these never raise
    return os.path.realpath(path) if typed.endswith(".py") and os.path.isfile(path) else None  # noqa: PTH113


@lru_cache(maxsize=1024)
def _compiled(text: bytes) -> CodeType:
    try:
        return compile(text, "<unknown>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError):  # its import will say so
        return _compiled(b"")


def _within(constant: Any) -> Iterator[Any]:
    """A code object or a constant, and all that it holds."""
    yield constant
    held = constant.co_consts if isinstance(constant, CodeType) else constant
    for each in held if isinstance(held, tuple | frozenset) else ():
        yield from _within(each)


def _steps(code: CodeType) -> list[dis.Instruction]:
    codes = (each for each in _within(code) if isinstance(each, CodeType))
    return [step for each in codes for step in dis.get_instructions(each) if step.opname != "EXTENDED_ARG"]


@lru_cache(maxsize=1024)
def _mentions(code: CodeType) -> tuple[list[tuple[int, str]], set[str], bool]:
    """What it may import, each with its number of leading dots; its short texts; and whether it imports by name."""
    steps, imports = _steps(code), []
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            names = [step.argval, *(f"{step.argval}.{member}".lstrip(".") for member in members.argval or ())]
            imports += [(level.argval, name.removesuffix(".*")) for name in names]
    words = {each for each in _within(code) if isinstance(each, str) and len(each) < 1000}
    return imports, words, any(step.argval in ("import_module", "__import__") for step in steps)


class _Walk:
    """Describes a value as cloudpickle would send it, in words that are the same in every process."""

    def __init__(self, code: Code) -> None:
        self.code, self.seen = code, dict[int, tuple[Any, str]]()

    def describe(self, value: Any) -> str:
        if type(value) is str:
            self.code._words.add((value[:1000], None))
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return repr(value)
        if id(value) not in self.seen:
            self.seen[id(value)] = value, "itself"
            try:
                self.seen[id(value)] = value, digest_of(self._parts(value))
            except Exception:  # as a lock, which no pickle can hold either
                self.seen[id(value)] = value, type(value).__qualname__
        return self.seen[id(value)][1]

    def _each(self, *values: Any) -> list[str]:
        return [self.describe(value) for value in values]

    def _parts(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return self._module(value.__name__)
        if _is_importable(value):
            return self._module(value.__module__), value.__qualname__
        if isinstance(value, type):
            members = {name: each for name, each in sorted(vars(value).items()) if name not in _INCIDENTAL}
            return self._each(value.__name__, value.__bases__, members)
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
        self.code.add(name)
        return "" if name.startswith(FILE) else name

    def _function(self, function: FunctionType) -> Any:
        code, space, read = function.__code__, function.__globals__, {}
        if not modules.is_library(code.co_filename):  # as is the wrapper that a decorator makes
            self.code._scan(code, space.get("__package__") or "", None)
            self.code._instructions.append(self.describe(code))
            steps = _steps(code)
            names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
            read = {name: space[name] for name in sorted(names & space.keys())}
            packages = tuple(f"{each.__name__}." for each in read.values() if isinstance(each, ModuleType))
            members = {step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")}
            for name in list(sys.modules):  # `import lab.nets` binds only `lab`
                if name.startswith(packages) and members.issuperset(name.split(".")[1:]):
                    self.code.add(name)
        cells = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # it is empty
                cells.append(cell.cell_contents)
        return self._each(code, function.__defaults__, function.__kwdefaults__, vars(function), cells, read)
