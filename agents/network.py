"""A trained multilayer perceptron, played with NumPy alone."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy.special import erf, expit

from duel_core import InputError
from duel_core.agent import Weighted
from duel_core.io.inputs import one_of

MAX_FILE_BYTES = 256 << 20  # of a checkpoint when unpacked, or of an exported agent
BLOCK = 512  # games at a time: few enough for a small network's activations to stay in the CPU's cache
_ZEROS = np.zeros(512 * BLOCK, np.float32)


def _relu(values: np.ndarray) -> np.ndarray:
    """Apply ReLU in place. NumPy compares with an array of the same shape four times as fast as with a scalar."""
    zeros = _ZEROS[: values.size].reshape(values.shape) if values.size <= _ZEROS.size else 0
    return np.maximum(values, zeros, out=values)


# By the name of the torch.nn class, in lower case, with its default arguments.
ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": _relu,
    "tanh": lambda x: np.tanh(x, out=x),
    "leakyrelu": lambda x: np.maximum(x, 0.01 * x),
    "elu": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
    "selu": lambda x: 1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * np.expm1(np.minimum(x, 0))),
    "softplus": lambda x: np.logaddexp(x, 0),
    "mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "silu": lambda x: x * expit(x),
    "sigmoid": expit,
    "gelu": lambda x: x * (1 + erf(x * 0.5**0.5)) / 2,
}


def inputs_of(observations: np.ndarray, masks: np.ndarray, size: int, reads_mask: bool) -> np.ndarray:
    """Return a network's input, a float32 row for each game: its observation, or its mask and its observation."""
    observations = np.asarray(observations, np.float32)
    if observations.shape[1:] != (size,):
        raise InputError(
            f"the network takes rows of {size} numbers, not the shape {observations.shape}: "
            "give the env the rules and the `encoding` of its agent"
        )
    return np.hstack([masks, observations], dtype=np.float32) if reads_mask else observations


@dataclass(frozen=True, eq=False)
class Network(Weighted):
    """A multilayer perceptron as a policy, in NumPy. It returns the softmax of its last layer, and can be exported.

    Args:
        layers: A pair of `float32` arrays for each layer: the weights, shaped (outputs, inputs) as in PyTorch, and the
            biases.
        activation: What follows every layer but the last: the name of a `torch.nn` class in lower case, such as
            `"relu"`.
        masked: Whether illegal actions are masked before the softmax.
        reads_mask: Whether the input is the mask followed by the observation.
    """

    layers: tuple[tuple[np.ndarray, np.ndarray], ...] = field(repr=False)  # (weight, bias)
    activation: str
    masked: bool
    reads_mask: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "activation", one_of(self.activation, ACTIVATIONS, "activation"))
        if not self.layers or any(weight.ndim != 2 or bias.shape != weight.shape[:1] for weight, bias in self.layers):
            raise InputError("a network needs layers, each a matrix of weights with a bias for every row")
        if any(len(before) != after.shape[1] for (before, _), (after, _) in pairwise(self.layers)):
            raise InputError("the network's layers do not fit one another")
        if not all(np.isfinite(array).all() for array in self.weights):
            raise InputError("the network has weights that are not finite")

    @classmethod
    def of(
        cls,
        tensors: Mapping[str, np.ndarray],
        names: list[str],
        activation: str,
        masked: bool,
        reads_mask: bool = False,
    ) -> "Network":
        """Build a network from copies of the tensors `NAME.weight` and `NAME.bias` of each named layer."""
        try:
            pairs = [(tensors[f"{name}.weight"], tensors[f"{name}.bias"]) for name in names]
        except KeyError as error:
            raise InputError(f"the network lacks the tensor {error}") from None
        if any(np.iscomplexobj(array) for pair in pairs for array in pair):
            raise InputError("the network has weights that are not real numbers")
        with np.errstate(over="ignore"):  # what overflows is refused as not finite
            layers = tuple((np.array(weight, np.float32), np.array(bias, np.float32)) for weight, bias in pairs)
        return cls(layers, activation, masked, reads_mask)

    @property
    def actions(self) -> int:
        return len(self.layers[-1][1])

    @property
    def size(self) -> int:
        """The length of an observation."""
        width = self.layers[0][0].shape[1]
        return width - self.actions if self.reads_mask else width

    @property
    def pure(self) -> bool:
        """Whether its answers depend on its weights alone. Those of a subclass may not."""
        return type(self) is Network

    @property
    def weights(self) -> tuple[np.ndarray, ...]:
        """The arrays on which its answers depend. All else about it is fixed."""
        return tuple(array for layer in self.layers for array in layer)

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Return the last layer's outputs. Both they and the inputs have a column for each game."""
        for depth, (weight, bias) in enumerate(self.layers):
            if depth:
                values = ACTIVATIONS[self.activation](values)
            values = weight @ values
            values += bias[:, None]
        return values

    def __call__(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        # A column for each game: NumPy reduces over a short axis far faster when it is the first.
        columns = inputs_of(observations, masks, self.size, self.reads_mask).T
        values = np.empty((self.actions, len(masks)), np.float32)
        for first in range(0, len(masks), BLOCK):
            values[:, first : first + BLOCK] = self.scores(columns[:, first : first + BLOCK])
        if self.masked:  # cap legal logits at infinity and the rest at minus infinity, which is faster than `where`
            ceiling = np.ascontiguousarray(masks.T, np.float32) - 0.5
            np.minimum(values, ceiling * np.inf, out=values)
        values -= values.max(axis=0)
        np.exp(values, out=values)
        values /= values.sum(axis=0)
        return values.T
