"""What a worker really reads: code, data files and environment variables, each with a digest of its contents.

Only a comparison's own workers are watched, and never the process that asked for it. Libraries do not count, and nor
does our code that only shows results.
"""

import os
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from duel_core.io import sources, user_code
from duel_core.io.sources import digest_of, file_digest, is_ours, python_digest

VARIABLE = "$"  # begins the name of an environment variable, where any other input has a path
WELL_KNOWN = (
    *("numpy", "scipy", "numba", "pandas", "sklearn", "matplotlib", "PIL", "tqdm", "rich", "tensorboard", "wandb"),
    *("torch", "torchrl", "tensordict", "transformers", "jax", "jaxlib", "flax", "optax", "onnx", "onnxruntime"),
    *("gymnasium", "pettingzoo", "stable_baselines3", "sb3_contrib", "pyspiel", "open_spiel", "ray", "msgspec"),
)
_NO_PART_IN_A_RUN = ("duel_cli/", "/display", "agents/displays/", "agents/reports/", "training/comparison/")
_READERS = ("agents.loading", "training.runs.")  # our modules that open the files which a user names
_IMPORTERS = (user_code.__name__, "training.comparison.parcel")  # our modules that import on the user's behalf
_SYSTEM = ("/proc/", "/sys/", "/dev/")

Inputs = dict[str, str | None]  # None: the file or the variable was not there


@dataclass(frozen=True)
class Places:
    """The folders by which inputs are named, so that the names hold when those move."""

    code: str  # the folder of the algorithm's file
    here: str  # the current folder

    def _roots(self) -> dict[str, Path]:
        ours = {package: sources.ROOT / package for package in sources.OURS}
        callers = {"<code>": Path(user_code.mirrored(self.code)), "<here>": Path(user_code.mirrored(self.here))}
        return ours | {"<installed>": Path(sysconfig.get_path("purelib"))} | callers

    def name(self, path: str) -> str:
        """Return an input's name, such as `<code>/helper.py`, from its path in this process."""
        if not path.startswith(VARIABLE):
            for label, root in self._roots().items():
                if Path(path).is_relative_to(root):
                    return f"{label}/{Path(path).relative_to(root).as_posix()}"
        return path.removeprefix(user_code.MIRROR)

    def path(self, name: str) -> str:
        """Return an input's path in this process, from its name."""
        label, _, rest = name.partition("/")
        root = self._roots().get(label)
        return str(root / rest) if root else user_code.mirrored(name)

    def digest(self, name: str) -> str | None:
        """Return the digest of an input as it is now."""
        if name.startswith(VARIABLE):
            variable = name.removeprefix(VARIABLE)
            return digest_of(variable, os.environ.get(variable))
        return file_digest(self.path(name))


def is_our_code(name: str) -> bool:
    return name.partition("/")[0] in sources.OURS and name.endswith(".py")


class Watcher:
    """The record of what this process reads. `watcher` installs the hooks that call its `on_` methods."""

    def __init__(self) -> None:
        self.read: Inputs = {}  # by path
        self.texts: dict[str, bytes] = {}  # by path: the code that an import got or is to get, whatever is on disk
        self.variables = dict(os.environ)  # as the process was given them
        self.ignored: set[str] = set()  # files that this process wrote, and folders that it writes in
        loaded = {name.partition(".")[0] for name in sys.modules}
        self._libraries = {*WELL_KNOWN, *sys.stdlib_module_names, *loaded} - {*sources.OURS, "__main__"}
        self._users: set[str] = set()  # top-level modules
        for name in filter(is_ours, list(sys.modules)):
            if path := user_code.file_of(name):  # a module that was made in memory has none
                self._note_source(path)

    def inputs(self, places: Places) -> Inputs:
        """Return the digest of each input that has been read so far, by name."""
        named = {places.name(path): digest for path, digest in list(self.read.items())}
        return {name: digest for name, digest in named.items() if not _takes_no_part(name)}

    def contents(self, places: Places) -> dict[str, bytes]:
        """Return by name the text of all the code, and the value of each variable, that has been read."""
        values = {VARIABLE + name: os.fsencode(value) for name, value in self.variables.items()}
        return {places.name(path): text for path, text in (self.texts | values).items() if path in self.read}

    def pin(self, contents: Mapping[str, bytes], places: Places) -> None:
        """Have later imports, and the environment, give what another worker read."""
        for name, text in contents.items():
            if not name.startswith(VARIABLE):
                self.texts.setdefault(places.path(name), text)
            elif name not in self.read:
                variable = name.removeprefix(VARIABLE)
                os.environ[variable] = self.variables[variable] = os.fsdecode(text)

    def forget(self, module: str) -> None:
        """Have a module imported again, and noted again, by the next job that needs it."""
        self.read.pop(user_code.file_of(module), None)
        sys.modules.pop(module, None)

    def _note_source(self, path: str) -> bytes:
        """Note a Python file as read, and return its text as it was first read or pinned."""
        if path not in self.texts:
            self.texts[path] = Path(path).read_bytes()
        self.read[path] = python_digest(self.texts[path])
        return self.texts[path]

    def _callers(self) -> Iterator[str]:
        """Yield the module of each frame that led here, the nearest first."""
        for frame, _ in traceback.walk_stack(sys._getframe()):
            module = frame.f_globals.get("__name__")
            if module and module != __name__:
                yield module

    def _is_library(self, module: str) -> bool:
        return module.partition(".")[0] in self._libraries

    def _is_users(self, module: str) -> bool:
        return not (is_ours(module) or self._is_library(module))

    def _asker(self) -> str:
        """Return the module that asked for what is under way, even through the standard library or a pickle."""
        for module in self._callers():
            if module.partition(".")[0] not in (*sys.stdlib_module_names, "cloudpickle"):
                return module
        return __name__

    def _opened_for_user(self) -> bool:
        """Return whether the user's code, or our loading of an agent, is opening a file, even through a library.

        What is opened for an import or for a traceback does not count.
        """
        for module in self._callers():
            if module.startswith(("importlib._bootstrap", "_frozen_importlib", "importlib.metadata", "linecache")):
                return False
            if not self._is_library(module):
                return not is_ours(module) or module.startswith(_READERS)
        return False

    def on_import(self, module: str, path: str) -> CodeType | None:
        """Note a module and compile it anew, as bytecode can miss an edit. For a library's module, return None."""
        top = module.partition(".")[0]
        if top not in self._libraries and top not in self._users and not is_ours(module):
            asker = self._asker()
            if self._is_users(asker) or asker in _IMPORTERS or not user_code.is_installed(path):
                self._users.add(top)
            else:
                self._libraries.add(top)
        if top in self._libraries:
            return None
        return compile(self._note_source(str(Path(path).absolute())), path, "exec", dont_inherit=True)

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Note a file that is opened for the user. This is an audit hook, so it hears of every other event too."""
        if event != "open" or isinstance(arguments[0], int) or not self._opened_for_user():
            return
        file, _, flags = arguments
        path = os.path.abspath(os.fsdecode(file))  # noqa: PTH100 - it also takes out `..`
        if flags & (os.O_WRONLY | os.O_TRUNC | os.O_CREAT):
            self.ignored.add(path)
        elif path not in self.read and not self._is_ignored(path):
            self.read[path] = file_digest(path)

    def _is_ignored(self, path: str) -> bool:
        if path.startswith(_SYSTEM) or self.ignored & {path, *map(str, Path(path).parents)}:
            return True
        if user_code.is_installed(path):  # a library's own data
            return not self._users & set(Path(path).parts)
        return Path(path).exists() and not Path(path).is_file()

    def on_variable(self, name: str) -> None:
        if self._is_users(self._asker()):
            self.read[VARIABLE + name] = digest_of(name, self.variables.get(name))


def _takes_no_part(name: str) -> bool:
    """Return whether this is code of ours that cannot change what a run learns, as it only shows or schedules runs."""
    return is_our_code(name) and any(part in name for part in _NO_PART_IN_A_RUN) and not name.endswith("/jobs.py")


@cache
def watcher() -> Watcher:
    """Begin to watch this process, for the rest of its life."""
    watching = Watcher()
    get_code = SourceFileLoader.get_code

    def noting_get_code(loader: SourceFileLoader, module: str) -> CodeType | None:
        return watching.on_import(module, loader.path) or get_code(loader, module)

    class NotingEnviron(type(os.environ)):  # type: ignore[misc]
        def __getitem__(self, name: str) -> str:
            watching.on_variable(name)
            return super().__getitem__(name)

    SourceFileLoader.get_code = noting_get_code  # type: ignore[assignment,method-assign]
    os.environ.__class__ = NotingEnviron
    sys.addaudithook(watching.on_event)
    return watching
