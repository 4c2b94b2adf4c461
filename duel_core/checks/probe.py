"""Calling a game's code, and saying where it went wrong.

The compiled functions run as plain Python first, where a bad index is an error and not a crash. Each call is kept, and
at the end all are made again, compiled.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import cache, cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np

from duel_core.checks.uncompiled import uncompiled
from duel_core.compiled import plain
from duel_core.compiled.functions import Functions, Sight, same_number
from duel_core.compiled.jit import kernel
from duel_core.game import Game
from duel_core.io.inputs import InputError
from duel_core.view import Encoding, View

_WRITES = {"deal": 0, "play": 0, "observe": 2, "recall": 2}  # which of its arguments, after `rules`, each one fills in
_FRACTIONS = ("margin", "payoff")  # the others return whole numbers, or nothing
_SILENT = ("deal", "play", "observe")


class GameError(InputError, AssertionError):
    """What `check_game` found. It is an `AssertionError`, as Gymnasium's `check_env` raises."""


class Call(NamedTuple):
    where: str
    name: str
    arguments: tuple[Any, ...]
    result: Any
    written: Any


class Probe:
    """A game under test. A state is an array of one, and is never changed: `deal` and `play` return a new one."""

    def __init__(self, game: Game) -> None:
        self.game, self.where = game, ""
        self._calls: dict[tuple[Any, ...], Call] = {}
        self._tables = deepcopy(game.rung_tables)  # a rung may fill them in, and compiled code must do so for itself

    @cached_property
    def _plain(self) -> dict[str, Callable[..., Any]]:
        return {name: plain.entry(uncompiled(function)) for name, function in self.game.functions._asdict().items()}

    def fail(self, fault: str, cause: Exception | None = None) -> NoReturn:
        raise GameError(f"{type(self.game).__name__}: {fault}{self.where}") from cause

    def require(self, holds: Any, fault: str) -> None:
        if not holds:
            self.fail(fault)

    @contextmanager
    def calling(self, what: str) -> Iterator[None]:
        try:
            yield
        except GameError:
            raise
        except Exception as error:
            self.fail(f"{what} raised {type(error).__name__}: {error}", error)

    def call(self, name: str, *arguments: Any) -> Call:
        """One of the game's `Functions`, with its arguments after `rules` and `tables`."""
        if (key := (name, *map(_hashable, arguments))) in self._calls:
            return self._calls[key]
        boards = [(each.board, each.board.tobytes()) for each in arguments if isinstance(each, Sight)]
        with self.calling(f"`{name}`, run as plain Python,"):
            result, written = self._run(self._plain[name], name, arguments, self._tables)
        self.require(all(board.tobytes() == before for board, before in boards), f"`{name}` changes the board.")
        kinds = (int, float, np.number) if name in _FRACTIONS else (int, np.integer)
        self.require(name in _SILENT or isinstance(result, kinds), f"`{name}` must not return {result!r}.")
        return self._calls.setdefault(key, Call(self.where, name, arguments, _as_compiled(name, result), written))

    def _run(self, function: Callable[..., Any], name: str, arguments: tuple[Any, ...], tables: Any) -> tuple[Any, Any]:
        given, written = [tables, *arguments] if name == "rung" else list(arguments), None
        if name in _WRITES:
            given[_WRITES[name]] = written = given[_WRITES[name]].copy()
        given = [
            each[0] if isinstance(each, np.ndarray) and each.dtype == self.game.state_dtype else each for each in given
        ]
        return function(*given) if name == "secret" else function(self.game.rules[0], *given), written

    def compare_compiled(self) -> None:
        for where, name, arguments, result, written in self._calls.values():
            self.where = where
            with self.calling(f"`{name}` runs as plain Python, but compiled it"):
                again, rewritten = self._run(
                    _compiled(name, self.game.functions), name, arguments, self.game.rung_tables
                )
            if not (_alike(_as_compiled(name, again), result) and _alike(rewritten, written)):
                ours, theirs = (result, again) if _alike(rewritten, written) else (told(written), told(rewritten))
                self.fail(
                    f"`{name}` gives {ours} as plain Python, but {theirs} compiled. It may let a number overflow "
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
        return _members(self.call("allowed", sight, encoding.index).result)

    def number(self, name: str, sight: Sight, encoding: Encoding, number: int) -> int:
        """`decode` or `encode`."""
        ours = getattr(self.game.functions, name) is same_number
        return number if ours else self.call(name, sight, encoding.index, number).result

    def observe(self, sight: Sight, encoding: Encoding) -> np.ndarray:
        """NaN is left wherever the game wrote nothing."""
        return self.call("observe", sight, encoding.index, np.full(encoding.size, np.nan, np.float32)).written

    def rung(self, sight: Sight, rung: str, dice: int) -> list[int]:
        return _members(self.call("rung", sight, self.game.rungs.index(rung), dice).result)

    def view(self, state: np.ndarray, seat: int | None) -> View:
        secret = 0 if seat is None else self.sight(state, seat).secret
        with self.calling("`view`"):
            return self.game.view(state[0]["board"], seat, secret)


def random_bits(rng: np.random.Generator) -> int:
    return int(rng.integers(-(2**63), 2**63))


def movers(state: np.ndarray) -> list[int]:
    return [seat for seat in range(2) if state[0]["board"]["movers"] >> seat & 1]


def _alike(first: Any, second: Any) -> bool:
    if np.array_equal(first, second):
        return True
    return np.asarray(first).dtype.kind == "f" and np.allclose(first, second, atol=1e-6, equal_nan=True)


def told(value: Any) -> str:
    """An array or a record in short, with its fields' names."""
    if value.dtype.names is None:
        return np.array2string(np.asarray(value), threshold=64, max_line_width=1000, separator=", ")
    record = value[0] if value.ndim else value
    return f"({', '.join(f'{field}={told(record[field])}' for field in value.dtype.names)})"


def parts(encoding: Encoding, chosen: np.ndarray) -> str:
    """The names of the parts of an observation that hold these elements."""
    return ", ".join(f"`{name}`" for name, part in encoding.layout.items() if chosen[part].any())


def _hashable(argument: Any) -> Any:
    if isinstance(argument, Sight):
        return tuple(map(_hashable, argument))
    return argument.tobytes() if isinstance(argument, np.ndarray | np.void) else argument


def _members(members: int) -> list[int]:
    return [member for member in range(64) if members >> member & 1]


def _as_compiled(name: str, result: Any) -> Any:
    return None if name in _SILENT else float(result) if name in _FRACTIONS else plain.wrapped(result)


@cache
def _compiled(name: str, functions: Functions) -> Callable[..., Any]:
    function = getattr(functions, name)

    def entry(*arguments: Any) -> Any:
        return function(*arguments)

    entry.__name__ = f"{functions.play.__module__}_check_{name}".replace(".", "_")
    return kernel(entry, beside=functions)
