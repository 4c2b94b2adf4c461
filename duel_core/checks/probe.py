"""Calling a game's code, and saying where it went wrong.

The compiled functions run as plain Python first, where a bad index is an error and not a crash. Each call is kept, and
at the end all are made again, compiled.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import cache, cached_property
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple, NoReturn

import numpy as np

from duel_core.compiled import plain
from duel_core.compiled.functions import Functions, Sight, same_number
from duel_core.compiled.jit import kernel, wide
from duel_core.game import Game
from duel_core.io.inputs import InputError
from duel_core.view import Encoding, View

_OUTPUT_ARGUMENT = {"deal": 0, "play": 0, "observe": 2, "recall": 2}  # which argument, after `rules`, each fills in
_RETURNS_FLOAT = ("margin", "payoff")
_RETURNS_NOTHING = ("deal", "play", "observe")  # the other functions return whole numbers
_LIBRARIES = {"numpy", "numba", *sys.stdlib_module_names}


class GameError(InputError, AssertionError):
    """What `check_game` found. It is an `AssertionError`, as Gymnasium's `check_env` raises."""


class Call(NamedTuple):
    """One call of a game's function, as plain Python."""

    where: str  # how the game came to this call, for an error message
    name: str
    arguments: tuple[Any, ...]
    result: Any
    written: Any  # the array that the function filled in, if any


class Probe:
    """A game under test. A state is an array of one, and is never changed: `deal` and `play` return a new one."""

    def __init__(self, game: Game) -> None:
        self.game = game
        self.where = ""  # ends each error message
        self._calls: dict[tuple[Any, ...], Call] = {}
        self._tables = deepcopy(game.rung_tables)  # a rung may fill them in, and compiled code must do so for itself

    @cached_property
    def _plain(self) -> dict[str, Callable[..., Any]]:
        """The game's functions as plain Python, by name."""
        return {name: plain.entry(_uncompiled(function)) for name, function in self.game.functions._asdict().items()}

    def fail(self, fault: str, cause: Exception | None = None) -> NoReturn:
        """Raise a `GameError` that names the game, the fault, and the way to it."""
        raise GameError(f"{type(self.game).__name__}: {fault}{self.where}") from cause

    def require(self, condition: Any, fault: str) -> None:
        if not condition:
            self.fail(fault)

    @contextmanager
    def calling(self, what: str) -> Iterator[None]:
        """Report any exception in the block as a fault of `what`."""
        try:
            yield
        except GameError:
            raise
        except Exception as error:
            self.fail(f"{what} raised {type(error).__name__}: {error}", error)

    def call(self, name: str, *arguments: Any) -> Call:
        """Call one of the game's `Functions` as plain Python, with its arguments after `rules` and `tables`."""
        key = (name, *map(_hashable, arguments))
        if key in self._calls:
            return self._calls[key]
        boards = [(sight.board, sight.board.tobytes()) for sight in arguments if isinstance(sight, Sight)]
        with self.calling(f"`{name}`, run as plain Python,"):
            result, written = self._run(self._plain[name], name, arguments, self._tables)
        self.require(all(board.tobytes() == before for board, before in boards), f"`{name}` changes the board.")
        if name not in _RETURNS_NOTHING:
            number_types = (int, float, np.number) if name in _RETURNS_FLOAT else (int, np.integer)
            self.require(isinstance(result, number_types), f"`{name}` must not return {result!r}.")
        self._calls[key] = Call(self.where, name, arguments, _as_compiled(name, result), written)
        return self._calls[key]

    def _run(self, function: Callable[..., Any], name: str, arguments: tuple[Any, ...], tables: Any) -> tuple[Any, Any]:
        """Call a function as the loops would. Returns its result, and the copy of an argument that it filled in."""
        given = list(arguments)
        written = None
        if name in _OUTPUT_ARGUMENT:
            written = given[_OUTPUT_ARGUMENT[name]].copy()
            given[_OUTPUT_ARGUMENT[name]] = written
        for index, argument in enumerate(given):
            if isinstance(argument, np.ndarray) and argument.dtype == self.game.state_dtype:
                given[index] = argument[0]
        if name == "rung":
            given.insert(0, tables)
        if name != "secret":
            given.insert(0, self.game.rules[0])
        return function(*given), written

    def compare_compiled(self) -> None:
        """Make every call again, compiled, and fail at the first that differs."""
        for call in self._calls.values():
            name = call.name
            self.where = call.where
            with self.calling(f"`{name}` runs as plain Python, but compiled it"):
                function = _compiled(name, self.game.functions)
                result, written = self._run(function, name, call.arguments, self.game.rung_tables)
            if not _close(written, call.written):
                as_python, as_compiled = describe(call.written), describe(written)
            elif not _close(_as_compiled(name, result), call.result):
                as_python, as_compiled = call.result, result
            else:
                continue
            self.fail(
                f"`{name}` gives {as_python} as plain Python, but {as_compiled} compiled. It may let a number overflow "
                "without `wide`, read a global that has changed, or draw random numbers of its own."
            )
        self.where = ""

    def deal(self, state: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.call("deal", state, random_bits(rng)).written

    def play(self, state: np.ndarray, seat: int, move: int) -> np.ndarray:
        return self.call("play", state, seat, move).written

    def sight(self, state: np.ndarray, seat: int) -> Sight:
        return Sight(state[0]["board"], seat, self.call("secret", state, seat).result)

    def allowed(self, sight: Sight, encoding: Encoding) -> list[int]:
        return _set_bits(self.call("allowed", sight, encoding.index).result)

    def convert(self, name: str, sight: Sight, encoding: Encoding, number: int) -> int:
        """What the function `decode` makes of an action, or `encode` of a move."""
        if getattr(self.game.functions, name) is same_number:
            return number
        return self.call(name, sight, encoding.index, number).result

    def observe(self, sight: Sight, encoding: Encoding) -> np.ndarray:
        """The observation of a sight, with NaN wherever the game wrote nothing."""
        return self.call("observe", sight, encoding.index, np.full(encoding.size, np.nan, np.float32)).written

    def rung(self, sight: Sight, rung: str, dice: int) -> list[int]:
        """The moves among which a rung picks, given these dice."""
        return _set_bits(self.call("rung", sight, self.game.rungs.index(rung), dice).result)

    def view(self, state: np.ndarray, seat: int | None) -> View:
        secret = 0 if seat is None else self.sight(state, seat).secret
        with self.calling("`view`"):
            return self.game.view(state[0]["board"], seat, secret)


def random_bits(rng: np.random.Generator) -> int:
    return int(rng.integers(-(2**63), 2**63))


def movers(state: np.ndarray) -> list[int]:
    """The seats that are to move in a state."""
    return [seat for seat in range(2) if state[0]["board"]["movers"] >> seat & 1]


def describe(value: Any) -> str:
    """An array or a record as short text, with its fields' names."""
    if value.dtype.names is None:
        return np.array2string(np.asarray(value), threshold=64, max_line_width=1000, separator=", ")
    record = value[0] if value.ndim else value
    return f"({', '.join(f'{field}={describe(record[field])}' for field in value.dtype.names)})"


def part_names(encoding: Encoding, chosen: np.ndarray) -> str:
    """The names of the parts of an observation that hold these elements."""
    return ", ".join(f"`{name}`" for name, part in encoding.layout.items() if chosen[part].any())


def _close(first: Any, second: Any) -> bool:
    """Whether two results are equal or, if they are floats, differ only by rounding."""
    if np.array_equal(first, second):
        return True
    return np.asarray(first).dtype.kind == "f" and np.allclose(first, second, atol=1e-6, equal_nan=True)


def _hashable(argument: Any) -> Any:
    if isinstance(argument, Sight):
        return tuple(map(_hashable, argument))
    return argument.tobytes() if isinstance(argument, np.ndarray | np.void) else argument


def _set_bits(bits: int) -> list[int]:
    return [index for index in range(64) if bits >> index & 1]


def _as_compiled(name: str, result: Any) -> Any:
    """The result of the function of this name, as compiled code would hold it."""
    if name in _RETURNS_NOTHING:
        return None
    return float(result) if name in _RETURNS_FLOAT else plain.wrapped(result)


@cache
def _compiled(name: str, functions: Functions) -> Callable[..., Any]:
    """A kernel through which Python can call one of a game's functions, compiled."""
    function = getattr(functions, name)

    def entry(*arguments: Any) -> Any:
        return function(*arguments)

    entry.__name__ = f"{functions.play.__module__}_check_{name}".replace(".", "_")
    return kernel(entry, beside=functions)


def _uncompiled(value: Any) -> Any:
    """A function or a module as it would be under NUMBA_DISABLE_JIT=1, with all that it calls. Others are unchanged."""
    value = getattr(value, "py_func", value)
    if value is wide:
        return plain.wrapped
    if isinstance(value, ModuleType) and value.__name__.partition(".")[0] not in _LIBRARIES:
        return _UncompiledModule(value)
    if isinstance(value, FunctionType) and str(value.__module__).partition(".")[0] not in _LIBRARIES:
        cells = tuple(CellType(_uncompiled(cell.cell_contents)) for cell in value.__closure__ or ())
        names = _UncompiledGlobals(value.__globals__)
        return FunctionType(value.__code__, names, value.__name__, value.__defaults__, cells)
    return value


class _UncompiledGlobals(dict[str, Any]):
    """A function's globals, each made plain Python when it is first looked up."""

    def __init__(self, names: dict[str, Any]) -> None:
        self.names = names

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, _uncompiled(self.names[name]))


class _UncompiledModule:
    """A module whose attributes are each made plain Python when they are first looked up."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, _uncompiled(getattr(self._module, name)))
