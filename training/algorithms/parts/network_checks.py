"""The refusals of a network that would train, be saved or be copied wrongly. Each is found by running the network."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from duel_core import InputError
from training.algorithms.parts.optimisers import leaves

if TYPE_CHECKING:
    from training.algorithms.parts.networks import Model

LARGEST_OUTPUT = 1e7  # an output as large as an illegal action's logit would undo the mask
ROWS_CHECKED = 64  # after each update

_COPIES_DIFFER = (
    "a network was changed in a way that its copies do not follow: "
    "write it as a torch.nn.Module, and give that as the setting `network`"
)


def same_outputs(actual: Tensor, expected: Tensor) -> bool:
    """Return whether rounding explains the difference between two networks' raw outputs, be they logits or values."""
    return bool((actual - expected).abs().max() <= 1e-3 * expected.abs().max() + 1e-6)


def refuse_unfit(model: "Model") -> None:
    """Refuse a user's new module that breaks the rules for networks. This also gives any lazy layer its weights."""
    name = type(model.module).__name__
    probes = model.probes()
    with torch.no_grad():
        outputs = model(probes)
    wanted = (len(probes), model.blueprint.outputs)
    if not isinstance(outputs, Tensor) or outputs.shape != wanted:
        given = tuple(outputs.shape) if isinstance(outputs, Tensor) else f"a {type(outputs).__name__}"
        raise InputError(f"{name} must return a tensor of the shape (rows, outputs), here {wanted}, not {given}")
    if not outputs.abs().max() < LARGEST_OUTPUT:
        raise InputError(
            f"{name}'s outputs must be finite, and below {LARGEST_OUTPUT:g} in size; leave masks to the trainer"
        )
    if outputs.shape[1] > 1 and outputs.min() >= 0 and (outputs.sum(dim=1) - 1).abs().max() < 1e-4:
        raise InputError(f"{name} returns probabilities, and must return logits: leave out its softmax")
    if not torch.equal(probes, model.probes()):
        raise InputError(f"{name} changes its observations in place, and other networks read them too")
    with torch.enable_grad():
        trained = leaves(model.module(probes))
    if not trained <= set(model.parameters()):
        raise InputError(
            f"{name} uses weights that are not among its parameters(), and so would not be saved or copied: "
            "keep layers in an nn.ModuleList or nn.ModuleDict, and tensors in an nn.Parameter"
        )
    if not trained:
        raise InputError(f"{name} has nothing to learn: its outputs have no gradient")
    _refuse_mixed_rows(model, probes, outputs)


def refuse_unsaved_randomness(model: "Model", twin: "Model") -> None:
    """Refuse a module whose twin, built from another seed, gives other outputs even with the module's weights."""
    probes = model.probes()
    twin.infer(probes)  # this gives any lazy layer its shape
    if not same_outputs(twin.holding(model.state_dict()).infer(probes), model.infer(probes)):
        raise InputError(
            f"{type(model.module).__name__} draws something at random that is neither a parameter nor a "
            "buffer, and so would not be saved: keep it with register_buffer"
        )


def refuse_one_sided(critic: "Model") -> None:
    """Refuse a critic that is given both seats and reads only the mover's, as it would pass for a centralised one."""
    if not critic.blueprint.both_seats:
        return
    probes = critic.probes()
    outputs = critic.infer(probes)
    size = critic.blueprint.encoding.size
    probes[:, size:] = probes[:, :size]
    is_constant = (outputs == outputs[0]).all()
    if torch.equal(critic.infer(probes), outputs) and not is_constant:
        parts = ", ".join(f"other_{name}" for name in critic.blueprint.encoding.layout)
        raise InputError(
            f"critic_sees is both, but {type(critic.module).__name__} reads none of the parts {parts}: "
            "have it read them, give a critic_network that does, or set critic_sees=own"
        )


def refuse_divergence(model: "Model", observations: np.ndarray) -> None:
    """Stop a run whose network gives huge outputs or NaN after an update, before the weights are played or saved."""
    inputs = model.tensor(observations[:ROWS_CHECKED])
    if inputs.shape[1] < model.blueprint.inputs.size:  # the network sees both seats
        inputs = torch.hstack([inputs, inputs])
    outputs = model.infer(inputs)
    if not outputs.abs().max() < LARGEST_OUTPUT:
        raise InputError(
            "training diverged: start a new run with a lower learning_rate, entropy or pull; "
            "or, in a loss of your own, look for a log(0) or a division by 0"
        )
    if model.blueprint.builder is not None:  # a last layer that begins at zero hides mixed rows at first
        _refuse_mixed_rows(model, inputs, outputs)


def _refuse_mixed_rows(model: "Model", inputs: Tensor, outputs: Tensor) -> None:
    """Refuse a network whose output for one row depends on the others. Those hold what the rival sees: its secrets."""
    if not same_outputs(model.infer(inputs[::2]), outputs[::2]):
        raise InputError(
            f"in eval mode, {type(model.module).__name__} must give each row an output that depends on that row "
            "alone: look for attention without batch_first=True, a statistic over the rows, or a random draw"
        )


def refuse_live_copy(copy: "Model") -> None:
    """Refuse a frozen copy whose outputs have a gradient, as it must still be using the original's weights."""
    with torch.enable_grad():
        if copy(copy.probes()[:2]).requires_grad:
            raise InputError(_COPIES_DIFFER)


def refuse_other_architecture(copy: "Model", original: "Model") -> None:
    """Refuse a copy that would not give the original's outputs even with its weights."""
    weights = original.state_dict()
    probes = copy.probes()
    same_layers = copy.module.state_dict().keys() == original.module.state_dict().keys()
    if not same_layers or not same_outputs(copy.holding(weights).infer(probes), original.infer(probes)):
        raise InputError(_COPIES_DIFFER)
