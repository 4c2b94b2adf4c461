"""Making an optimiser, setting its rate, and finding what a loss gives a gradient."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from training.algorithms.parts.soap import Soap

SCHEDULED = "scheduled_lr"  # the key, in a parameter group, of the rate that the schedule last gave it


def new_optimiser(name: str, named: Iterable[tuple[str, Tensor]], rate: float) -> Optimizer:
    """Return an optimiser whose rate follows `set_rate`."""
    rate = math.nextafter(rate, math.inf)  # so that `set_rate` can tell it from any rate that a user writes
    optimiser: Optimizer
    if name == "soap":
        optimiser = Soap(_groups(named), rate)
    else:
        optimiser = torch.optim.Adam([parameter for _, parameter in named], rate, fused=True)
    for group in (optimiser.defaults, *optimiser.param_groups):
        group[SCHEDULED] = rate
    return optimiser


def _groups(named: Iterable[tuple[str, Tensor]]) -> list[dict[str, Any]]:
    """Return SOAP's groups: the matrices and kernels, each followed by its bias; and the rest, which get Adam."""
    layers: list[Tensor] = []
    rest: list[Tensor] = []
    bias_name = None  # of the last parameter, if that was a matrix
    for name, parameter in named:
        is_matrix = parameter.ndim > 1
        if is_matrix or name == bias_name:
            layers.append(parameter)
        else:
            rest.append(parameter)
        bias_name = name.removesuffix("weight") + "bias" if is_matrix else None
    return [{"params": group} for group in (layers, rest) if group]


def set_rate(optimiser: Optimizer, rate: float) -> None:
    """Set the learning rate, except in a user's own optimiser, or in a group to which the user has given one."""
    if SCHEDULED not in optimiser.defaults:
        return
    for group in optimiser.param_groups:
        if group.get(SCHEDULED, group["lr"]) == group["lr"]:
            group["lr"] = rate
            group[SCHEDULED] = rate


def parameters_of(optimiser: Optimizer) -> set[Tensor]:
    return {parameter for group in optimiser.param_groups for parameter in group["params"]}


def leaves(output: Tensor) -> set[Tensor]:
    """Return the tensors to which a backward pass from this one would give a gradient."""
    tensors: set[Tensor] = set()
    stack: list[Any] = [] if output.grad_fn is None else [output.grad_fn]
    visited = {None, *stack}
    while stack:
        node = stack.pop()
        inputs = node.next_functions
        if not inputs and hasattr(node, "variable"):
            tensors.add(node.variable)
        for earlier, _ in inputs:
            if earlier not in visited:
                visited.add(earlier)
                stack.append(earlier)
    return tensors
