"""SOAP (Vyas et al., arXiv 2409.11321): Adam, in the eigenvectors of each weight matrix's gradient covariances.

A step costs a few products of small matrices, which is little beside a minibatch's, and goes much further than Adam's.

Departures from the paper:
- A layer's bias is one more column of its weight, and shares its bases.
- The bases begin as the identity and take one step of power iteration, where the paper begins with an exact
  decomposition. They take another every 20 steps, before that step's update.
- The covariances take in every second gradient, before the update and not after it.
- Momentum is kept in the rotated space, and is carried over to each new basis. That gives the same update.
- β₁ is 0.9, β₂ is 0.99 for the covariances too, and there is no weight decay.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

BETA1, BETA2 = 0.9, 0.99
REFRESH = 20  # steps between updates of the eigenvectors


class Soap(torch.optim.Optimizer):
    """For linear layers: the parameters come in pairs, of a weight and its bias."""

    def __init__(self, parameters: Iterable[Tensor], lr: float = 0.003) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[0]
        for weight, bias in zip(group["params"][::2], group["params"][1::2], strict=True):
            change = _direction(self.state[weight], torch.column_stack([weight.grad, bias.grad])).mul_(group["lr"])
            weight.sub_(change[:, :-1])
            bias.sub_(change[:, -1])


def _direction(state: dict[str, Any], gradient: Tensor) -> Tensor:
    """`mean` and `square` are Adam's moments, in the bases `left` and `right`."""
    if not state:
        state.update(step=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        for side, size in zip(("left", "right"), gradient.shape, strict=True):
            state[side] = torch.eye(size, device=gradient.device)
            state[f"{side}_covariance"] = torch.zeros_like(state[side])
    state["step"] = step = state["step"] + 1
    if step % 2:
        state["left_covariance"].addmm_(gradient, gradient.T, beta=BETA2**2)
        state["right_covariance"].addmm_(gradient.T, gradient, beta=BETA2**2)
    if step % REFRESH == 1:
        mean = state["left"] @ state["mean"] @ state["right"].T
        for axis, side in enumerate(("left", "right")):
            _refresh(state, side, axis)
        state["mean"] = state["left"].T @ mean @ state["right"]
    rotated = state["left"].T @ gradient @ state["right"]
    state["mean"].lerp_(rotated, 1 - BETA1)
    state["square"].lerp_(rotated.square_(), 1 - BETA2)
    spread = state["square"].sqrt().mul_((1 - BETA1**step) / (1 - BETA2**step) ** 0.5).add_(1e-8)
    return state["left"] @ (state["mean"] / spread) @ state["right"].T


def _refresh(state: dict[str, Any], side: str, axis: int) -> None:
    """One step of power iteration, with the largest eigenvalues first."""
    basis, covariance = state[side], state[f"{side}_covariance"]
    image = covariance @ basis / (covariance.trace() + 1e-30) + 1e-6 * basis
    order = (basis * image).sum(dim=0).argsort(descending=True)
    state[side], state["square"] = torch.linalg.qr(image[:, order]).Q, state["square"].index_select(axis, order)
