"""The generic loops, compiled for one game."""

from collections.abc import Callable
from functools import cache
from typing import Any

from duel_core.compiled.functions import Functions
from duel_core.compiled.jit import kernel


@cache
def bound(loop: Callable[..., Any], functions: Functions) -> Callable[..., Any]:
    """A kernel that calls `loop(functions, *arguments)`. Numba sees the functions as constants, and inlines them."""
    # Numba can close over each function, but not over a tuple of them.
    deal, play, allowed, decode, observe, rung, secret, margin, recall, encode, key, payoff = functions

    def entry(*arguments: Any) -> Any:
        again = Functions(deal, play, allowed, decode, observe, rung, secret, margin, recall, encode, key, payoff)
        return loop(again, *arguments)

    entry.__name__ = f"{functions.play.__module__}_{loop.__name__}".replace(".", "_")
    return kernel(entry, beside=functions)
