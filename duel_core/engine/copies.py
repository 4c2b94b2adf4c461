"""Unpickled objects that have their arrays to themselves."""

from typing import Any

import numpy as np


def _owned(value: Any) -> Any:
    """The value, with a copy in place of any array in it that is read-only or shares memory."""
    if isinstance(value, np.ndarray):
        return np.require(value, requirements=("OWNDATA", "WRITEABLE"))
    if isinstance(value, tuple):
        parts = map(_owned, value)
        return value._make(parts) if hasattr(value, "_make") else tuple(parts)
    return value


class OwnsArrays:
    """For a class that writes to the arrays in its attributes, or in tuples there.

    Under pickle's protocol 5, as in Ray's object store, an array may come back read-only, or in the original's memory.
    """

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update({name: _owned(value) for name, value in state.items()})
