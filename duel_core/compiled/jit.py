"""Numba, set up so that its disk cache always hits, never runs old code, and never stops a run.

Numba keys a cached function on its own file alone, so it misses edits to the functions that it calls. Every kernel's
name therefore carries a digest of the packages that it can reach. One that holds a user's code is not kept on disk.

With NUMBA_DISABLE_JIT=1 nothing is compiled, and the same functions run as plain Python: see `plain`.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

from duel_core.compiled import plain
from duel_core.io import sources

F = TypeVar("F", bound=Callable[..., Any])

PLAIN = bool(numba.config.DISABLE_JIT)

# One element of a NumPy structured array, as compiled code sees it: a mutable struct with attribute access.
Record = Any

# A number as an int64. Numba mixes signed and unsigned integers badly, and compiles anew for each width.
wide: Callable[[Any], int] = plain.wrapped if PLAIN else cast(Any, np.int64)

# Without Numba's runtime, compiled code cannot allocate, and pays for no reference counts.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INNER = {**_OPTIONS, "no_cpython_wrapper": True}


def compiled(function: F) -> F:
    """Mark a function for use inside kernels, which inline it. It is not meant to be called from Python."""
    vars(function)["_mark"] = _Mark(compiled, function)
    return cast(F, register_jitable(forceinline=True, **_INNER)(function))


def compiled_pass(function: F) -> F:
    """Like `compiled`, for a loop over many games. It stays a function, as inlining it would only slow the compiler."""
    vars(function)["_mark"] = _Mark(compiled_pass, function)
    return cast(F, register_jitable(**_INNER)(function))


class _Mark(NamedTuple):
    """A notebook's function travels to a worker by value. Unpickling this marks it there too."""

    mark: Callable[..., Any]
    function: Callable[..., Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.mark, (self.function,)


def compiled_as(twin: Any) -> Callable[[F], F]:
    """Mark a plain function that compiled code replaces with a faster twin."""

    def mark(function: F) -> F:
        twin.py_func = function  # as on Numba's own compiled functions
        return function if PLAIN else cast(F, twin)

    return mark


class _DiskCache(FunctionCache):
    """A damaged file or a full disk costs only a compilation.

    Numba writes its index before the code, and reuses the code's file names. So a failed write, or two at once, can
    leave the index pointing at another signature's code. Here the code carries its own key.
    """

    def __init__(self, function: Callable[..., Any], reached: list[str]) -> None:
        super().__init__(function)
        self.reached = reached

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own version first loads all of its compiler, which takes longer than importing it, and is not needed.
        try:
            key = self._index_key(signature, context.codegen())
            owner, code = self._cache_file.load(key) or (None, None)
            return self._impl.rebuild(context, code) if owner == key and sources.package_digest(self.reached) else None
        except Exception:  # a damaged pickle can raise almost anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            if sources.package_digest(self.reached) and self._impl.check_cachable(result):
                self._impl.locator.ensure_cache_path()
                key = self._index_key(signature, result.codegen)
                self._cache_file.save(key, (key, self._impl.reduce(result)))


def kernel(function: F, beside: tuple[Callable[..., Any], ...] = ()) -> F:
    """Compile `function` on its first call from Python. `beside` are the functions that it closes over."""
    if PLAIN:
        return cast(F, plain.entry(function))
    reached = [each.__module__ for each in (function, *beside)]
    digest = sources.package_digest(reached)
    function.__qualname__ = f"{function.__name__}_{digest}{'_checked' if numba.config.BOUNDSCHECK else ''}"
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    if digest:
        with suppress(RuntimeError):  # Numba found no folder that it may write to
            dispatcher._cache = _DiskCache(function, reached)
    return cast(F, dispatcher)


def pinned(loop: Any) -> Callable[..., Any]:
    """A kernel of `*arguments` that looks at their types on the first call alone, which saves a microsecond a call.

    The types must never change, so no array that a user could alter may be among the arguments.
    """
    if PLAIN:
        return loop
    entry = None

    def call(*arguments: Any) -> Any:
        nonlocal entry
        if entry is None:
            entry = loop.compile((numba.typeof(arguments),))
        return entry(arguments)

    return call
