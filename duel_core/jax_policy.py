"""Asking a policy that uses JAX, which compiles anew for each size of batch. Nothing here imports JAX."""

import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from duel_core.io.inputs import as_array

SMALL, LARGE = 256, 4096
_thread = threading.local()


class FewSizes:
    """Calls a function of a batch. Once that turns out to use JAX, it only gets that call's size, and two others.

    It shows that by returning JAX's arrays, or by making JAX compile.
    """

    def __init__(self) -> None:
        self.first: int | None = None

    def __call__(self, function: Callable[..., Any], games: int, *batch: Any) -> Any:
        """`function(games, *batch)`. The arguments and the result are arrays with a row a game, or tuples of those."""
        jax = sys.modules.get("jax")
        if jax is None or games in (self.first, 0):
            return function(games, *batch)
        if self.first is None:
            _listen(jax)
            before = getattr(_thread, "compilations", 0)
            result = function(games, *batch)
            if getattr(_thread, "compilations", 0) > before or any(
                isinstance(x, jax.Array) for x in jax.tree.leaves(result)
            ):
                self.first = games
            return result

        def each(change: Callable[..., Any], *trees: Any) -> Any:
            return jax.tree.map(change, *trees, is_leaf=lambda part: isinstance(part, list))

        batch, pieces, done = each(as_array, batch), [], 0
        while left := games - done:
            size = LARGE if left >= LARGE else self.first if left <= self.first <= SMALL else SMALL
            rows = np.minimum(np.arange(done, done + size), games - 1)  # the last game fills the last piece
            pieces.append(function(size, *each(lambda array, rows=rows: array[rows], batch)))
            done += min(size, left)
        return each(lambda *parts: np.concatenate([np.atleast_1d(as_array(part)) for part in parts])[:games], *pieces)


@cache
def _listen(jax: Any) -> None:
    def count(event: str, seconds: float, **details: Any) -> None:
        _thread.compilations = getattr(_thread, "compilations", 0) + event.startswith("/jax/core/compile/")

    jax.monitoring.register_event_duration_secs_listener(count)
