"""A policy of PyTorch's as an ONNX model. This module needs the `train` extra."""

import builtins
import copy
import inspect
import io
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import numpy as np
import onnxscript  # noqa: F401 - the exporter needs it, and would miss it only after a long trace
import torch
from torch import nn
from torch.distributions import Distribution
from torch.overrides import TorchFunctionMode

from agents.loading.onnx_policy import LOGITS, MASKS, OBSERVATIONS, PROBS
from agents.logits import Logits
from agents.network import Network
from duel_core import InputError

# Fixed, so that the oldest ONNX Runtime that the package allows can run what the newest exporter writes.
OPSET = 18
IR_VERSION = 10
EXAMPLE_ROWS = 5  # the exporter takes 0 or 1 to be the only batch size

_ACTIVATIONS = {name.lower(): getattr(nn, name) for name in nn.modules.activation.__all__}


class _Perceptron(nn.Module):
    """A `Network`, from observations and masks to its logits."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.reads_mask = network.reads_mask
        self.layers = nn.Sequential()
        for depth, (weight, bias) in enumerate(network.layers):
            if depth:
                self.layers.append(_ACTIVATIONS[network.activation]())
            layer = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
            layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)}, assign=True)
            self.layers.append(layer)

    def forward(self, observations: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        return self.layers(torch.cat([masks.float(), observations], dim=1) if self.reads_mask else observations)


class _OneInput(nn.Module):
    """A model with the fixed signature that the exporter needs. TorchRL's modules take `*args`."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.model(observations)


class _Unmasked(nn.Module):
    """The softmax of a policy that was trained without masks. Exported as logits, it would be masked in play."""

    def __init__(self, logits: nn.Module) -> None:
        super().__init__()
        self.logits = logits

    def forward(self, observations: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        return self.logits(observations, masks).softmax(dim=1)


class _CopyingResults(TorchFunctionMode):
    """Lets `deepcopy` take a module that has kept results of its last pass, as stable-baselines3's policies do."""

    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return function(*args, **(kwargs or {}))


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence the exporter, which warns, logs and prints even when it succeeds."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)


@contextmanager
def _unvalidated() -> Iterator[None]:
    """Stop distributions from checking their arguments. That takes an `if` on their values, which cannot be traced."""
    before = Distribution._validate_args
    Distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        Distribution.set_default_validate_args(before)


def _length(value: Any) -> int:
    return value.shape[0] if isinstance(value, torch.Tensor) else builtins.len(value)


@contextmanager
def _free_lengths(module: nn.Module) -> Iterator[None]:
    """Lend the author's files a `len` that can be traced. Python's own would fix the batch size at the example's."""
    forwards = [type(part).forward for part in module.modules() if not type(part).__module__.startswith("torch.")]
    namespaces = [inspect.unwrap(forward).__globals__ for forward in forwards]
    namespaces = [names for names in namespaces if "len" not in names]
    for names in namespaces:
        names["len"] = _length
    try:
        yield
    finally:
        for names in namespaces:
            names.pop("len", None)


def _cause(error: BaseException) -> str:
    """Return the first line of the innermost error. The exporter's own run to pages."""
    while error.__cause__ is not None:
        error = error.__cause__
    line = str(error).strip().partition("\n")[0][:300]
    return line if isinstance(error, InputError) else f"{type(error).__name__}: {line}"


def _traced(module: nn.Module, examples: dict[str, np.ndarray], output: str) -> bytes:
    """Return a copy of the module as an ONNX model with a free batch size. `examples` has an array for each input."""
    with _CopyingResults():
        module = copy.deepcopy(module)  # tracing swaps a module's tensors for fakes, and does not put all of them back
    module = module.to("cpu", torch.float32).eval()
    batch = torch.export.Dim("batch")
    program = torch.onnx.export(
        module,
        tuple(torch.tensor(array[:EXAMPLE_ROWS]) for array in examples.values()),
        input_names=list(examples),
        output_names=[output],
        dynamic_shapes=tuple({0: batch} for _ in examples),
        opset_version=OPSET,
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    if isinstance(program.model.graph.inputs[0].shape[0], int):  # type: ignore[index]
        raise InputError("it uses the number of rows as a plain number, as a loop over them does, which fixes it")
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # tracebacks, with the author's paths and source
    program.model.graph.metadata_props.clear()
    program.model.ir_version = IR_VERSION
    return program.model_proto.SerializeToString()


def convert(policy: Any, observations: np.ndarray, masks: np.ndarray, name: str) -> bytes:
    """Return the ONNX model of a module's `Logits`, a `Network` or a live SB3 policy, traced on these positions."""
    examples = {OBSERVATIONS: observations, MASKS: masks}
    output = LOGITS
    module: Any
    if isinstance(policy, Logits):
        module = _OneInput(policy.model)
        del examples[MASKS]
    else:
        module = _Perceptron(policy) if isinstance(policy, Network) else policy.as_module()
        if not policy.masked:
            module = _Unmasked(module)
            output = PROBS
    try:
        with _quiet(), _unvalidated(), _free_lengths(module):
            return _traced(module, examples, output)
    except Exception as error:  # the author's own code runs here
        raise InputError(f"PyTorch cannot export {name} as ONNX: {_cause(error)}") from error
