"""A replay memory, or a reservoir."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from numpy import ndarray


def as_float16(observations: ndarray) -> ndarray:
    """Return observations in half the bytes, for a memory. PyTorch converts many times faster than NumPy."""
    return torch.as_tensor(observations).half().numpy()


class Memory:
    """Columns of at most `capacity` rows. When full it drops the oldest or, as a reservoir, keeps a uniform sample."""

    def __init__(self, capacity: int, rng: np.random.Generator, is_reservoir: bool = False) -> None:
        self.capacity = capacity
        self.rng = rng
        self.is_reservoir = is_reservoir
        self.columns: list[ndarray] = []
        self.seen = 0  # the rows that it has ever been given

    def add(self, *columns: ndarray) -> None:
        """Add rows, given as one array for each column."""
        if not self.columns:
            self.columns = [np.zeros((self.capacity, *column.shape[1:]), column.dtype) for column in columns]
        numbers = self.seen + np.arange(len(columns[0]))
        self.seen += len(numbers)
        if self.is_reservoir:
            slots = np.where(numbers < self.capacity, numbers, self.rng.integers(numbers + 1))
        else:
            slots = numbers % self.capacity
        kept = np.flatnonzero(slots < self.capacity)
        for stored, new in zip(self.columns, columns, strict=True):
            stored[slots[kept]] = new.take(kept, axis=0)

    def samples(self, count: int, size: int) -> Iterator[list[ndarray]]:
        """Yield `count` samples, each the columns of `size` random rows. An empty memory yields none."""
        if not self.seen:
            return
        for _ in range(count):
            rows = self.rng.integers(min(self.seen, self.capacity), size=size)
            yield [column.take(rows, axis=0) for column in self.columns]

    def state_dict(self) -> dict[str, Any]:
        return {"columns": self.columns, "seen": self.seen}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.columns = state["columns"]
        self.seen = state["seen"]
