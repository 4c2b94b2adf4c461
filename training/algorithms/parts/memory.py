"""A replay memory, or a reservoir."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from numpy import ndarray


def halved(observations: ndarray) -> ndarray:
    """As float16, for a memory. PyTorch converts many times faster than NumPy."""
    return torch.as_tensor(observations).half().numpy()


class Memory:
    """Columns with room for so many rows. When full it drops the oldest or, as a `reservoir`, keeps a fair sample."""

    def __init__(self, room: int, reservoir: bool, rng: np.random.Generator) -> None:
        self.room, self.reservoir, self.rng = room, reservoir, rng
        self.columns: list[ndarray] = []
        self.seen = 0

    def add(self, *columns: ndarray) -> None:
        self.columns = self.columns or [np.zeros((self.room, *each.shape[1:]), each.dtype) for each in columns]
        numbers = self.seen + np.arange(len(columns[0]))
        self.seen += len(numbers)
        places = numbers % self.room
        if self.reservoir:
            places = np.where(numbers < self.room, numbers, self.rng.integers(numbers + 1))
        kept = np.flatnonzero(places < self.room)
        for held, new in zip(self.columns, columns, strict=True):
            held[places[kept]] = new.take(kept, axis=0)

    def samples(self, settings: Any) -> Iterator[list[ndarray]]:
        """The columns of random rows, for each update that follows a rollout."""
        for _ in range(settings.updates * settings.epochs if self.seen else 0):
            rows = self.rng.integers(min(self.seen, self.room), size=settings.samples)
            yield [column.take(rows, axis=0) for column in self.columns]

    def state_dict(self) -> dict[str, Any]:
        return {"columns": self.columns, "seen": self.seen}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.columns, self.seen = state["columns"], state["seen"]
