"""A trained LSTM under a multilayer perceptron, played with NumPy alone."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from agents.network import Network, inputs_of
from duel_core import InputError

State = tuple[np.ndarray, np.ndarray]  # the hidden values and the cells, each shaped (games, layers, width)


@dataclass(frozen=True, eq=False)
class Recurrent:
    """A policy with memory. Each layer is PyTorch's, with its two matrices side by side and its two biases added."""

    layers: tuple[tuple[np.ndarray, np.ndarray], ...]  # (weight, bias)
    head: Network
    reads_mask: bool = False

    def __post_init__(self) -> None:
        width = self.head.size
        input_sizes = [self._inputs] + [width] * (len(self.layers) - 1)
        shapes = [((4 * width, size + width), (4 * width,)) for size in input_sizes]
        if [(weight.shape, bias.shape) for weight, bias in self.layers] != shapes:
            raise InputError("the LSTM's layers do not fit one another, or the network after them")
        if not all(np.isfinite(array).all() for layer in self.layers for array in layer):
            raise InputError("the LSTM has weights that are not finite")

    @property
    def _inputs(self) -> int:
        return self.layers[0][0].shape[1] - self.head.size

    @property
    def actions(self) -> int:
        return self.head.actions

    @property
    def size(self) -> int:
        """The length of an observation."""
        return self._inputs - self.actions if self.reads_mask else self._inputs

    def initial_state(self, games: int) -> State:
        shape = (games, len(self.layers), self.head.size)
        return np.zeros(shape, np.float32), np.zeros(shape, np.float32)

    def __call__(self, observations: np.ndarray, masks: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        values = inputs_of(observations, masks, self.size, self.reads_mask)
        hidden, cells = (np.array(part, np.float32) for part in state)
        for depth, (weight, bias) in enumerate(self.layers):
            gates = np.hstack([values, hidden[:, depth]]) @ weight.T + bias
            input_gate, forget_gate, candidate, output_gate = np.split(gates, 4, axis=1)
            cells[:, depth] = expit(forget_gate) * cells[:, depth] + expit(input_gate) * np.tanh(candidate)
            values = expit(output_gate) * np.tanh(cells[:, depth])
            hidden[:, depth] = values
        return self.head(values, masks), (hidden, cells)
