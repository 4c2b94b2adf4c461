"""Work on several cores, from the package's only thread pools.

Numba's own parallel loops can abort in a forked worker. Kernels and NumPy release the GIL, so plain threads do the job.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 256


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """A pool of so many threads. Each process gets its own, as a fork leaves the parent's threads behind."""
    return ThreadPoolExecutor(threads, thread_name_prefix="duel")


def map_in_order(work: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """The result of `work` for each item, in order, from so many threads. If it is stopped, no work outlives it."""
    jobs = [_pool(threads, os.getpid()).submit(work, item) for item in items]
    try:
        yield from (job.result() for job in jobs)
    finally:
        wait([job for job in jobs if not job.cancel()])


def split(work: Callable[[int, tuple[int, int]], int], size: int, threads: int) -> int:
    """The sum of `work(part, span)` over even spans of `range(size)`, the first of them in the caller's thread."""
    spans = [(size * part // threads, size * (part + 1) // threads) for part in range(threads)]
    others = [_pool(MAX_THREADS, os.getpid()).submit(work, part, spans[part]) for part in range(1, threads)]
    try:
        return work(0, spans[0]) + sum(other.result() for other in others)
    except KeyboardInterrupt:
        wait(others)  # or they would write over the reset that follows
        raise
