"""Asking a policy that uses JAX, which compiles anew for each size of batch. Nothing here imports JAX."""

import sys
import threading
from collections.abc import Callable
from functools import cache, partial
from operator import itemgetter
from typing import Any

import numpy as np

from duel_core.io.inputs import as_array

SMALL, LARGE = 256, 4096  # the sizes of batch that a JAX policy gets, beside that of its first call
_thread = threading.local()


class FewSizes:
    """Calls a function of a batch. Once a call turns out to use JAX, later batches are cut and padded to three sizes.

    A call uses JAX if it returns JAX's arrays, or makes JAX compile.
    """

    def __init__(self) -> None:
        self.first = 0  # the size of the first batch that used JAX, or 0 until one has

    def __call__(self, function: Callable[..., Any], games: int, *batch: Any) -> Any:
        """Return `function(games, *batch)`. Arguments and result are arrays with a row a game, or tuples of those."""
        jax = sys.modules.get("jax")
        if jax is None or games in (self.first, 0):
            return function(games, *batch)
        if self.first:
            return self._in_pieces(jax, function, games, batch)
        _watch_compilations(jax)
        before = _compilations()
        result = function(games, *batch)
        if _compilations() > before or any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(result)):
            self.first = games
        return result

    def _in_pieces(self, jax: Any, function: Callable[..., Any], games: int, batch: Any) -> Any:
        """Call the function on pieces of the batch, padding the last with its last game, and join the results."""
        map_arrays = partial(jax.tree.map, is_leaf=lambda part: isinstance(part, list))
        batch = map_arrays(as_array, batch)
        results = []
        done = 0
        while done < games:
            size = self._piece_size(games - done)
            rows = np.minimum(np.arange(done, done + size), games - 1)
            results.append(function(size, *map_arrays(itemgetter(rows), batch)))
            done += size

        def join(*parts: Any) -> np.ndarray:
            return np.concatenate([np.atleast_1d(as_array(part)) for part in parts])[:games]

        return map_arrays(join, *results)

    def _piece_size(self, games_left: int) -> int:
        if games_left >= LARGE:
            return LARGE
        return self.first if games_left <= self.first <= SMALL else SMALL


def _compilations() -> int:
    return getattr(_thread, "compilations", 0)


@cache
def _watch_compilations(jax: Any) -> None:
    """Have JAX count its compilations, for each thread apart."""

    def note(event: str, seconds: float, **details: Any) -> None:
        if event.startswith("/jax/core/compile/"):
            _thread.compilations = _compilations() + 1

    jax.monitoring.register_event_duration_secs_listener(note)
