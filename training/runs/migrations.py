"""The state in a checkpoint of an earlier format, as today's algorithms hold it."""

from typing import Any

from training.algorithms.protocol import Algorithm


def migrated(state: Any, version: int, kind: type[Algorithm], settings: Any) -> Any:
    """`state` is, in format 1, the whole checkpoint."""
    return state
