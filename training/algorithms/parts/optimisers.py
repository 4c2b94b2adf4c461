"""Making an optimiser, setting its rate, and finding what a loss gives a gradient."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from training.algorithms.parts.soap import Soap

SCHEDULED = "scheduled_lr"  # in a group: the rate that the schedule last gave it


def new_optimiser(name: str, named: Iterable[tuple[str, Tensor]], rate: float) -> Optimizer:
    """An optimiser whose rate follows `set_rate`."""
    rate = math.nextafter(rate, math.inf)  # so that it is none that a user would write
    optimiser: Optimizer
    if name == "soap":
        optimiser = Soap(_groups(named), rate)
    else:
        optimiser = torch.optim.Adam([parameter for _, parameter in named], rate, fused=True)
    for group in (optimiser.defaults, *optimiser.param_groups):
        group[SCHEDULED] = rate
    return optimiser


def _groups(named: Iterable[tuple[str, Tensor]]) -> list[dict[str, Any]]:
    """The matrices and kernels, each followed by its bias; and apart from those, what SOAP leaves to Adam."""
    layers: list[Tensor] = []
    rest: list[Tensor] = []
    bias = None
    for name, parameter in named:
        is_matrix = parameter.ndim > 1
        (layers if is_matrix or name == bias else rest).append(parameter)
        bias = name.removesuffix("weight") + "bias" if is_matrix else None
    return [{"params": group} for group in (layers, rest) if group]


def set_rate(optimiser: Optimizer, rate: float) -> None:
    """A user's own optimiser keeps its rate, and so does any group to which the user has given one."""
    if SCHEDULED not in optimiser.defaults:
        return
    for group in optimiser.param_groups:
        if group.get(SCHEDULED, group["lr"]) == group["lr"]:
            group["lr"] = group[SCHEDULED] = rate


def parameters_of(optimiser: Optimizer) -> set[Tensor]:
    return {parameter for group in optimiser.param_groups for parameter in group["params"]}


def leaves(output: Tensor) -> set[Tensor]:
    """The tensors that a backward pass from this one would give a gradient."""
    found: set[Tensor] = set()
    waiting: list[Any] = [] if output.grad_fn is None else [output.grad_fn]
    seen = {None, *waiting}
    while waiting:
        node = waiting.pop()
        if not (inputs := node.next_functions) and hasattr(node, "variable"):
            found.add(node.variable)
        for earlier, _ in inputs:
            if earlier not in seen:
                seen.add(earlier)
                waiting.append(earlier)
    return found
