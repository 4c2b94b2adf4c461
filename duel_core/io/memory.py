"""Refusing work that cannot fit in memory, before any is spent on it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from duel_core.io.inputs import InputError

CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def _installed() -> float:
    """The memory in bytes of the machine or its container. Windows does not say, but promises none that it lacks."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else np.inf]
    for file in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # there is no such file, or it says `max`
            sizes.append(int(file.read_text()))
    return min(sizes)


@contextmanager
def needed(size: int, work: str, cure: str) -> Iterator[None]:
    """Run a block that takes about `size` bytes, or raise `InputError`: at once, if they cannot be reserved."""
    refusal = InputError(f"{work} needs about {size / 1e6:,.0f} MB of memory, more than this process can get: {cure}")
    if size > _installed():
        raise refusal
    try:
        np.empty(size, np.uint8)  # never written to, so it costs nothing
        yield
    except MemoryError:
        raise refusal from None
