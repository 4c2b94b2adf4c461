"""What a run changes about the whole process, and puts back. Runs in several threads share that."""

import os
import random
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from duel_core import InputError
from training.recipe import Recipe


class _Borrowed:
    """Something global. The first run to take it notes how it was, and the last to leave puts that back."""

    def __init__(self, note: Callable[[], Any], put_back: Callable[[Any], Any]) -> None:
        self.note, self.put_back, self.before = note, put_back, None
        self._forget()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self.lock, self.holders = threading.Lock(), list[Any]()

    @contextmanager
    def by(self, holder: Any) -> Iterator[None]:
        with self.lock:
            self.before, holders = self.before if self.holders else self.note(), self.holders
            holders.append(holder)
        try:
            yield
        finally:
            with self.lock:
                holders.remove(holder)
                if not holders:
                    self.put_back(self.before)


def _generators() -> Any:
    cuda = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    return random.getstate(), np.random.get_state(), torch.initial_seed(), torch.get_rng_state(), cuda  # noqa: NPY002


def _set_generators(states: Any) -> None:
    random.setstate(states[0])
    np.random.set_state(states[1])  # noqa: NPY002
    torch.manual_seed(states[2])  # for a device that has drawn nothing yet
    torch.set_rng_state(states[3])
    torch.cuda.set_rng_state_all(states[4])


_THREADS = _Borrowed(torch.get_num_threads, torch.set_num_threads)
_GENERATORS = _Borrowed(_generators, _set_generators)


def in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def is_shared() -> bool:
    """Whether other threads may be at work, so that the process's CPU time is not a run's own."""
    return not in_main_thread() or len(_THREADS.holders) > 1


def cpu_clock() -> Callable[[], float]:
    """Starts a clock of a run's own CPU seconds."""
    shared, process, thread = is_shared(), time.process_time(), time.thread_time()
    return lambda: time.thread_time() - thread if shared or is_shared() else time.process_time() - process


def check_device(device: str) -> None:
    try:
        torch.zeros(1, device=None if device == "auto" else device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"cannot use the device {device!r}: {str(error).splitlines()[0]}") from None


@contextmanager
def torch_set_up(recipe: Recipe) -> Iterator[None]:
    """Give PyTorch half the threads, as two networks learn at once. Flush denormals, which a sure policy makes.

    With more than one, nothing is flushed: the threads that PyTorch starts would inherit that, and keep it for good.
    """
    check_device(recipe.device)
    flushing = sys.float_info.min / 2 == 0  # PyTorch cannot be asked
    with _THREADS.by(recipe):
        if is_shared() and any(each.cpu_minutes and each.threads > 1 for each in _THREADS.holders):
            raise InputError("runs in threads can be charged their own cpu_minutes only with threads=1: give each that")
        torch.set_num_threads(max(recipe.threads // 2, 1))
        torch.set_flush_denormal(flushing or torch.get_num_threads() == 1)
        try:
            yield
        finally:
            torch.set_flush_denormal(flushing)
            _THREADS.put_back(_THREADS.before)  # OpenMP keeps a count for each thread


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the global generators, for a user's code that draws on them."""
    with _GENERATORS.by(seed):
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        torch.manual_seed(seed)
        yield


@contextmanager
def callers_generators() -> Iterator[None]:
    """For a callback, which is the caller's code."""
    if len(_GENERATORS.holders) != 1 or is_shared():
        yield
        return
    runs = _generators()
    _set_generators(_GENERATORS.before)
    try:
        yield
    finally:
        _GENERATORS.before = _generators()
        _set_generators(runs)


@contextmanager
def catching(*signals: int) -> Iterator[list[int]]:
    """Collect the first of these signals in a list, for the caller to act on. A second stops the process at once."""
    caught: list[int] = []

    def note(number: int, _frame: Any) -> None:
        if caught:
            raise KeyboardInterrupt
        caught.append(number)

    # A handler that was not set from Python could not be put back.
    ours = [number for number in signals if in_main_thread() and signal.getsignal(number) is not None]
    handlers = {number: signal.signal(number, note) for number in ours}
    try:
        yield caught
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
