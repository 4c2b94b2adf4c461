"""An agent from any model that maps observations to logits. PyTorch is used only if the model is PyTorch's."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from duel_core import Agent, InputError
from duel_core.io import inputs
from duel_core.view import VIEW_ENCODING, Encoding

BLOCK = 4096  # rows at a time, which bounds the memory that a large network's activations take


def is_instance(value: Any, module: str, class_name: str) -> bool:
    """Return `isinstance` of a class, without importing its module: until that is imported, it has no instances."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], class_name, ()))


def is_module(model: Any) -> bool:
    return is_instance(model, "torch.nn", "Module")


@contextmanager
def playing(module: Any) -> Iterator[None]:
    """Put a PyTorch module in eval mode, without gradients. Afterwards each of its parts has the mode that it had."""
    import torch

    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        module.train(modes[module])  # a subclass may do more there than set the flags
        for part, mode in modes.items():
            part.training = mode


@contextmanager
def full_precision() -> Iterator[None]:
    """Turn cuDNN off. It rounds convolutions and recurrent layers to TF32, which is further than a copy may differ."""
    torch = sys.modules.get("torch")
    if torch is None:
        yield
        return
    enabled = torch.backends.cudnn.enabled
    torch.backends.cudnn.enabled = False
    try:
        yield
    finally:
        torch.backends.cudnn.enabled = enabled


def as_input(module: Any, observations: np.ndarray) -> Any:
    """Return observations as a tensor on the device of a module's weights, and of their type."""
    import torch

    weights = (tensor for tensor in chain(module.parameters(), module.buffers()) if tensor.is_floating_point())
    like = next(weights, torch.zeros(0))
    return torch.tensor(observations, dtype=like.dtype, device=like.device)


def masked_softmax(logits: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Return the softmax of each row of a user's logits over its legal actions."""
    if logits.shape != masks.shape or logits.dtype.kind not in "fiu":
        raise InputError(
            f"the model must return logits of the shape {masks.shape}, not {logits.dtype} of {logits.shape}; "
            "is its `encoding` the right one?"
        )
    # A column for each game: NumPy reduces over a short axis far faster when it is the first.
    values = np.ascontiguousarray(np.where(masks, logits, -np.inf).T, np.result_type(logits, np.float32))
    highest = values.max(axis=0)
    if not np.isfinite(highest).all():
        raise InputError("the model's logits for the legal actions hold a NaN or an infinity")
    values -= highest
    np.exp(values, out=values)
    values /= values.sum(axis=0)
    return values.T


@dataclass(frozen=True, eq=False)
class Logits:
    """The policy that plays the softmax of a model's logits, over the legal actions."""

    model: Callable[[Any], Any]

    def __call__(self, observations: Any, masks: np.ndarray) -> np.ndarray:
        observations = np.asarray(observations, np.float32)
        if not is_module(self.model):
            return self._probs(observations, masks)
        probs = np.empty(masks.shape, np.float32)
        with playing(self.model):
            for first in range(0, len(masks), BLOCK):
                rows = slice(first, first + BLOCK)
                probs[rows] = self._probs(as_input(self.model, observations[rows]), masks[rows])
        return probs

    def _probs(self, observations: Any, masks: np.ndarray) -> np.ndarray:
        logits = self.model(observations)
        if isinstance(logits, tuple | dict):
            raise InputError(f"the model must return its logits alone, not a {type(logits).__name__}")
        return masked_softmax(inputs.as_array(logits), masks)


def from_logits(
    model: Callable[[Any], Any], encoding: str | Encoding | None = None, *, name: str | None = None
) -> Agent:
    """An agent that plays the softmax of a model's logits over the legal actions. It can be graded exactly.

    Args:
        model: What maps a batch of observations to a row of logits for each. A `torch.nn.Module` gets a tensor on its
            own device, and plays in eval mode without gradients; its modes are left as they were, and the agent follows
            its weights as they are trained. Any other function gets a `float32` NumPy array.
        encoding: The one in which it observes and acts. By default, the game's first.
        name: Its name in reports. By default, that of the function or class.
    """
    if isinstance(model, type):
        raise InputError(f"{model.__name__} is a class; pass an instance of it")
    if not callable(model):
        raise InputError(f"from_logits takes a torch.nn.Module or a function, not {inputs.shown(model)}")
    if encoding == VIEW_ENCODING:
        raise InputError("from_logits gives its model arrays, and not views: name one of the game's encodings")
    if isinstance(encoding, Encoding):
        encoding = encoding.name
    name = name or getattr(model, "__name__", None) or type(model).__name__
    return Agent(name, Logits(model), encoding, verified=False, bare=True)
