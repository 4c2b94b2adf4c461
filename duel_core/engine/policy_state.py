"""The state of a policy with memory: an array with a row for each game, or a tuple of such states."""

from typing import Any

import numpy as np

from duel_core.io import inputs
from duel_core.io.inputs import InputError


def owned(state: Any, games: int, name: str) -> Any:
    """A checked copy of the state, for so many games, of the agent called `name`."""
    if isinstance(state, tuple):
        return _same_tuple(state, [owned(part, games, name) for part in state])
    array = np.array(inputs.as_array(state))
    if array.shape[:1] != (games,):
        raise InputError(
            f"the state of agent {name} needs a row for each of {games} games, not the shape {array.shape}"
        )
    return array


def take(state: Any, rows: np.ndarray) -> Any:
    """The part of a state that belongs to these games."""
    if isinstance(state, tuple):
        return _same_tuple(state, [take(part, rows) for part in state])
    return state[rows]


def put(state: Any, rows: np.ndarray, new: Any, name: str) -> None:
    """Write the new state of these games into `state`. Raises `InputError` if its shape or dtype has changed."""
    if isinstance(state, tuple):
        if not isinstance(new, tuple | list) or len(new) != len(state):
            raise InputError(f"the state of agent {name} began as a tuple of {len(state)}, and must stay one")
        for part, new_part in zip(state, new, strict=True):
            put(part, rows, new_part, name)
        return
    new = inputs.as_array(new)
    shape = (len(rows), *state.shape[1:])
    if new.shape != shape or not np.can_cast(new.dtype, state.dtype, "same_kind"):
        raise InputError(
            f"the state of agent {name} must stay {state.dtype} of the shape {shape}, not {new.dtype} of {new.shape}"
        )
    state[rows] = new


def _same_tuple(state: tuple[Any, ...], parts: list[Any]) -> tuple[Any, ...]:
    """A tuple of these parts, which is a named one if `state` is."""
    return state._make(parts) if hasattr(state, "_make") else tuple(parts)
