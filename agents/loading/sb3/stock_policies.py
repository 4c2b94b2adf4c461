"""Where each stock stable-baselines3 policy keeps the part that plays, and that part rebuilt in NumPy.

Every tensor is used, or is known to serve only in training, or is refused by name.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from agents.loading.sb3.lstm import Recurrent
from agents.network import Network
from duel_core import InputError
from duel_core.io import inputs

GREEDY = "duel_greedy"  # a model's attribute that asks for greedy play
DICT_KEYS = ["action_mask", "observation"]  # of PettingZoo's dict, in the order in which SB3 joins them

Layer = tuple[np.ndarray, np.ndarray]  # the weights and the biases


class Family(NamedTuple):
    """The policies of one module of stable-baselines3 or sb3-contrib."""

    trunk: str  # the name of the actor's numbered layers
    head: str | None = None  # the name of its last layer, if that is not among them
    unused: tuple[str, ...] = ()  # how the names of the tensors that only training reads begin
    activation: str = "relu"  # by default
    greedy: bool = True
    masked: bool = False


_CRITIC = ("value_net.", "mlp_extractor.value_net.", "vf_features_extractor.")
ACTOR_CRITIC = Family("mlp_extractor.policy_net", "action_net", _CRITIC, "tanh", greedy=False)
RECURRENT = ACTOR_CRITIC._replace(unused=(*_CRITIC, "lstm_critic.", "critic."))
DQN = Family("q_net.q_net", unused=("q_net_target.",))
QRDQN = Family("quantile_net.quantile_net", unused=("quantile_net_target.",))
ARS = Family("action_net")
FAMILIES = {
    "stable_baselines3.common.policies": ACTOR_CRITIC,  # PPO, A2C and TRPO
    "stable_baselines3.dqn.policies": DQN,
    "sb3_contrib.common.maskable.policies": ACTOR_CRITIC._replace(masked=True),
    "sb3_contrib.common.recurrent.policies": RECURRENT,
    "sb3_contrib.qrdqn.policies": QRDQN,
    "sb3_contrib.ars.policies": ARS,
}
ALGORITHMS = "PPO, A2C, TRPO, MaskablePPO, RecurrentPPO, DQN, QRDQN or ARS"


def uncompiled(state: Mapping[str, Any]) -> dict[str, Any]:
    """Return a state dict without the mark that `torch.compile` leaves in its names."""
    return {name.replace("_orig_mod.", ""): tensor for name, tensor in state.items()}


def check_keys(keys: list[str], name: str) -> None:
    """Refuse a model whose dict of observations has other keys than PettingZoo's."""
    if "observation" not in keys or not set(keys) <= set(DICT_KEYS):
        raise InputError(
            f"{name} observes a dict of {inputs.shown(keys)}, not of action_mask and observation; "
            "wrap it in a policy(observations, masks)"
        )


def depths(state: Mapping[str, Any], family: Family) -> list[int]:
    """Return the numbers of the trunk's layers that have weights."""
    matches = (re.fullmatch(rf"{re.escape(family.trunk)}\.(\d{{1,9}})\.weight", name) for name in state)
    return sorted(int(match[1]) for match in matches if match)


def rebuild(
    state: Mapping[str, Any], family: Family, activation: str, reads_mask: bool, quantiles: int
) -> Network | Recurrent:
    """Return the actor in an uncompiled state dict, in NumPy. An error's message is a clause about "it"."""
    arrays = {name: inputs.as_array(tensor) for name, tensor in state.items() if not name.startswith(family.unused)}
    names = [f"{family.trunk}.{depth}" for depth in depths(arrays, family)]
    if family.head:
        names.append(family.head)
    layers = [_pop_layer(arrays, f"{name}.weight", f"{name}.bias") for name in names]
    lstm = _pop_lstm(arrays) if family is RECURRENT else ()
    if arrays:
        raise InputError(f"it has the tensor {inputs.shown(min(arrays))}, which is no part of a stock policy")

    if family is QRDQN and layers:  # an action's value is the mean of its quantiles
        weight, bias = (part.reshape(quantiles, -1, *part.shape[1:]).mean(axis=0) for part in layers[-1])
        layers[-1] = weight, bias
    if family is not RECURRENT:
        return Network(tuple(layers), activation, family.masked, reads_mask)
    if not lstm:
        raise InputError("it lacks the tensor 'lstm_actor.weight_ih_l0'")
    return Recurrent(lstm, Network(tuple(layers), activation, family.masked), reads_mask)


def _pop_lstm(arrays: dict[str, np.ndarray]) -> tuple[Layer, ...]:
    """Take the actor's LSTM out of `arrays`, and return its layers as `Recurrent` holds them."""
    layers: list[Layer] = []
    while f"lstm_actor.weight_ih_l{len(layers)}" in arrays:
        depth = len(layers)
        input_weight, input_bias = _pop_layer(arrays, f"lstm_actor.weight_ih_l{depth}", f"lstm_actor.bias_ih_l{depth}")
        state_weight, state_bias = _pop_layer(arrays, f"lstm_actor.weight_hh_l{depth}", f"lstm_actor.bias_hh_l{depth}")
        layers.append((np.hstack([input_weight, state_weight]), input_bias + state_bias))
    return tuple(layers)


def _pop_layer(arrays: dict[str, np.ndarray], weight: str, bias: str) -> Layer:
    """Take a layer out of `arrays`, and return a float32 copy. One that was built without a bias gets zeros."""
    if weight not in arrays or arrays[weight].ndim != 2:
        raise InputError(f"it lacks the matrix {weight!r}")
    with np.errstate(over="ignore"):  # what overflows is refused as not finite
        matrix = np.array(arrays.pop(weight), np.float32, order="C")
        return matrix, np.array(arrays.pop(bias, np.zeros(len(matrix))), np.float32)
