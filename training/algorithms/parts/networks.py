"""The neural algorithms' networks, and the steps that train them."""

import copy
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

import agents
from duel_core import InputError

MASKED_OUT = -1e8  # an illegal action's logit
BLOCK = 1024  # rows at a time: few enough for the activations to stay in the CPU's cache


class _Linear(nn.Linear):
    def reset_parameters(self) -> None:
        """PyTorch's own would draw on the global generator, which is the user's."""


class MLP(nn.Module):
    """Layers of these widths, with ReLUs between them, initialised as stable-baselines3's are."""

    def __init__(self, widths: Sequence[int], last_gain: float, rng: np.random.Generator, device: str) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
        gains = [2**0.5] * (len(widths) - 2) + [last_gain]
        layers = [_Linear(*shape) for shape in pairwise(widths)]
        for layer, gain in zip(layers, gains, strict=True):
            nn.init.orthogonal_(layer.weight, gain, generator)
            nn.init.zeros_(layer.bias)
        self.layers: Any = nn.ModuleList(layers)
        self.device = ("cuda" if torch.cuda.is_available() else "cpu") if device == "auto" else device
        self.to(self.device)

    def forward(self, values: Tensor) -> Tensor:
        *hidden, last = self.layers
        for layer in hidden:
            values = layer(values).relu_()
        return last(values)

    @torch.no_grad()
    def infer(self, observations: Tensor) -> Tensor:
        """The outputs, with no gradient."""
        return torch.cat([self(block) for block in observations.split(BLOCK)])

    def tensor(self, array: np.ndarray) -> Tensor:
        """On its device. Floats become float32 first, as some devices have no other."""
        return torch.as_tensor(array, dtype=torch.float32 if array.dtype.kind == "f" else None).to(self.device)

    def copy(self) -> Self:
        """A copy that no gradient reaches."""
        return copy.deepcopy(self).requires_grad_(False)

    @torch.no_grad()
    def move_toward(self, other: Self, rate: float = 1.0) -> None:
        """Move each weight this share of the way to the other network's."""
        if other is self:
            raise InputError("a network cannot follow itself: make the second one with .copy()")
        for own, others in zip(self.parameters(), other.parameters(), strict=True):
            own.lerp_(others, rate)

    def refuse_divergence(self, observations: np.ndarray) -> None:
        """Before the weights are played or saved. Outputs as large as `MASKED_OUT` would undo the mask."""
        if not self.infer(self.tensor(observations[:64])).abs().max() < -MASKED_OUT / 10:
            raise InputError(
                "training diverged: start a new run with a lower learning_rate, entropy or pull; "
                "or, in a loss of your own, look for a log(0) or a division by 0"
            )


class Actor(MLP):
    """A network with an output for each action. If `masked`, as the game is, some actions can be illegal."""

    def __init__(self, widths: Sequence[int], masked: bool, rng: np.random.Generator, device: str) -> None:
        super().__init__(widths, 0.01, rng, device)
        self.masked = masked

    def mask(self, logits: Tensor, masks: Tensor) -> Tensor:
        return torch.where(masks, logits, MASKED_OUT) if self.masked else logits

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return self.mask(self.infer(self.tensor(observations)), self.tensor(masks)).softmax(dim=1).cpu().numpy()

    def to_network(self) -> agents.Network:
        """An agent with its present weights."""
        return network_of(self.state_dict(), self.masked)


def network_of(weights: Mapping[str, Tensor], masked: bool) -> agents.Network:
    """From an `MLP`'s `state_dict`."""
    arrays = {name: tensor.cpu().numpy() for name, tensor in weights.items()}
    return agents.Network.of(arrays, [f"layers.{depth}" for depth in range(len(arrays) // 2)], "relu", masked)


def together(threads: int, first: Callable[[], Any], second: Callable[[], Any]) -> tuple[Any, Any]:
    """The results of two jobs that share nothing, each on a thread of its own if there are two."""
    if threads == 1:
        return first(), second()
    with ThreadPoolExecutor(1) as pool:  # a new thread, as only that inherits the flushing of denormals
        later = pool.submit(second)
        return first(), later.result()
