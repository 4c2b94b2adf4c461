"""Playing a stable-baselines3 model that is in memory, whatever its architecture. This module needs PyTorch."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.torch_layers import FlattenExtractor, MlpExtractor
from torch import nn

from agents.loading import actors, observed, stamps
from agents.network import ACTIVATIONS, Network, inputs_of
from agents.recurrent import State
from duel_core import Agent, Game, InputError
from duel_core.engine.spaces import STAMP
from duel_core.io import inputs

_PLAIN_PARTS = (
    *(ActorCriticPolicy, MaskableActorCriticPolicy, FlattenExtractor, MlpExtractor),
    *(nn.Flatten, nn.Sequential, nn.Linear, nn.ReLU, nn.Tanh),
)


def actor_logits(policy: Any, observations: torch.Tensor) -> torch.Tensor:
    """Of a stock actor-critic policy over flat observations."""
    return policy.action_net(policy.mlp_extractor.forward_actor(observations))


def _uncompiled(module: Any) -> Any:
    return getattr(module, "_orig_mod", module)


def _family(policy: Any) -> actors.Family | None:
    """That of the nearest stock class."""
    families = (actors.FAMILIES.get(kind.__module__) for kind in type(policy).__mro__ if kind not in BasePolicy.__mro__)
    return next(filter(None, families), None)


@contextmanager
def _playing(policy: Any) -> Iterator[None]:
    """The mode in which `predict` plays. Each part's own is put back."""
    modes = [(part, part.training) for part in policy.modules()]
    policy.set_training_mode(False)
    try:
        with torch.no_grad():
            yield
    finally:
        for part, mode in modes:
            part.training = mode


class _Live:
    """An SB3 policy as one of ours. It follows the weights as they are trained."""

    def __init__(self, policy: Any, normaliser: Any = None) -> None:
        self.policy, self.normaliser = _uncompiled(policy), normaliser
        if (family := _family(self.policy)) is None:
            raise InputError(
                f"{type(self.policy).__name__} is not a policy of {actors.ALGORITHMS}; wrap it in a policy of your own"
            )
        self.family, self.masked = family, family.masked
        space = self.policy.observation_space
        self.keys = list(space.spaces) if isinstance(space, spaces.Dict) else None
        self.shape = (space if self.keys is None else space["observation"]).shape
        self.size, self.actions = int(np.prod(self.shape)), int(self.policy.action_space.n)

    def seen(self, observations: Any, masks: np.ndarray) -> Any:
        """What `predict` would be given."""
        seen: Any = inputs_of(observations, masks, self.size, False).reshape(-1, *self.shape)
        if self.keys is not None:
            parts = {"observation": seen, "action_mask": masks.astype(np.int8)}
            seen = {key: parts[key] for key in self.keys}
        return seen if self.normaliser is None else self.normaliser.normalize_obs(seen)

    def _probabilities(self, scores: torch.Tensor, masks: np.ndarray) -> np.ndarray:
        if self.masked:
            scores = scores.masked_fill(torch.as_tensor(masks == 0, device=scores.device), -torch.inf)
        return scores.T.contiguous().softmax(dim=0).T.cpu().numpy()  # over a short last axis, softmax is slow


class LivePolicy(_Live):
    def __init__(self, policy: Any, normaliser: Any = None) -> None:
        super().__init__(policy, normaliser)
        stock = all(type(part) in _PLAIN_PARTS for part in self.policy.modules())
        self.plain = stock and normaliser is None and isinstance(self.policy.observation_space, spaces.Box)

    def __call__(self, observations: Any, masks: np.ndarray) -> np.ndarray:
        return self._probabilities(self._scores(observations, masks), masks)

    @torch.no_grad()
    def _scores(self, observations: Any, masks: np.ndarray) -> torch.Tensor:
        policy = self.policy
        if self.plain:  # SB3's distributions and checks cost more than a small network does
            rows = inputs_of(observations, masks, self.size, False)
            return actor_logits(policy, torch.as_tensor(rows, device=policy.action_net.weight.device))
        with _playing(policy):
            seen = policy.obs_to_tensor(self.seen(observations, masks))[0]
            if self.family is actors.DQN:
                return policy.q_net(seen)
            if self.family is actors.QRDQN:
                return policy.quantile_net(seen).mean(dim=1)
            if self.family is actors.ARS:
                return policy.action_net(policy.extract_features(seen, policy.features_extractor))
            return policy.get_distribution(seen).distribution.logits

    def freeze(self) -> Network:
        """The current weights as a NumPy network. Raises `InputError` unless that plays as the policy does."""
        try:
            network = self._copy()
            self._compare(network)
        except InputError as error:
            raise InputError(f"the model cannot be exported or frozen as a plain network: {error}") from None
        return network

    def _copy(self) -> Network:
        policy = self.policy
        if self.normaliser is not None:
            raise InputError("it plays behind an observation normaliser")
        if self.keys not in (None, actors.DICT_KEYS):
            raise InputError(f"it observes a dict of {self.keys}, not of {actors.DICT_KEYS}")
        for name, part in policy.named_modules():
            is_extractor = name.endswith("features_extractor") and not f"{name}.".startswith(self.family.unused)
            kind = type(_uncompiled(part))
            if (is_extractor or not name) and not kind.__module__.startswith(("stable_baselines3.", "sb3_contrib.")):
                raise InputError(f"it has a policy or a features extractor of its own, {kind.__name__}")
        activation = getattr(policy.activation_fn, "__name__", str(policy.activation_fn))
        if activation.lower() not in ACTIVATIONS:
            raise InputError(f"it has the activation {inputs.shown(activation)}")
        state, quantiles = actors.uncompiled(policy.state_dict()), getattr(policy, "n_quantiles", 1)
        network = actors.rebuild(state, self.family, activation.lower(), self.keys is not None, quantiles)
        assert isinstance(network, Network)
        return network

    def _compare(self, network: Network) -> None:
        """On made-up positions, which range wider than a game's. Scores show what a near-uniform softmax would hide."""
        if (network.size, network.actions) != (self.size, self.actions):
            raise InputError("its layers do not fit its spaces")
        rng, shape = np.random.default_rng(0), (128, self.size)
        values = np.where(rng.random(shape) < 0.8, 1, rng.uniform(-1, 1, shape))
        observations = values * (rng.random(shape) < rng.random((128, 1)) ** 2)
        masks = rng.random((128, self.actions)) < 0.5
        own = inputs.as_array(self._scores(observations, masks))
        copied = network.scores(inputs_of(observations, masks, self.size, network.reads_mask).T).T
        rounding = 1e-6 + 1e-5 * np.abs(copied).max()
        own, copied = (scores - scores.mean(axis=1, keepdims=True) for scores in (own, copied))
        if not np.abs(own - copied).max() <= rounding + 1e-3 * np.ptp(own, axis=0).max():
            raise InputError(
                f"on probe positions it differs from its copy, which has torch.nn's {network.activation} between the "
                "layers; an activation or another part is not the stock one"
            )


class LiveRecurrent(_Live):
    def initial_state(self, games: int) -> State:
        layers, _, width = self.policy.lstm_hidden_state_shape
        return np.zeros((games, layers, width), np.float32), np.zeros((games, layers, width), np.float32)

    def __call__(self, observations: Any, masks: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        policy = self.policy
        with _playing(policy):
            seen = policy.obs_to_tensor(self.seen(observations, masks))[0]
            before = tuple(torch.tensor(part, device=policy.device).swapaxes(0, 1).contiguous() for part in state)
            choice, after = policy.get_distribution(seen, before, torch.zeros(len(masks), device=policy.device))
        hidden, cells = (inputs.as_array(part.swapaxes(0, 1).contiguous()) for part in after)
        return self._probabilities(choice.distribution.logits, masks), (hidden, cells)


class Model(NamedTuple):
    """All that play needs of a model."""

    policy: Any
    predict: Callable[..., Any]
    stamped: Any  # the observation space whose stamp counts
    evidence: observed.Evidence
    greedy: bool
    normaliser: Any = None  # that of its env, if it normalises observations


def read(game: Game, model: Any, name: str, force: bool, normaliser: Any = None) -> Agent:
    def flat(seen: Any) -> np.ndarray | None:
        seen = seen.get("observation") if isinstance(seen, Mapping) else seen
        return None if seen is None else inputs.as_array(seen)

    last, original = flat(model._last_obs), flat(model._last_original_obs)
    evidence = observed.Evidence(last, original, vars(model.observation_space), model.num_timesteps > 0)
    stamped = (model if model.env is None else model.env).observation_space  # a model keeps its first env's space
    own = model.get_vec_normalize_env()
    own = own if getattr(own, "norm_obs", False) else None
    greedy = getattr(model, actors.GREEDY, False) is True
    return agent_of(game, Model(model.policy, model.predict, stamped, evidence, greedy, own), name, force, normaliser)


def agent_of(game: Game, model: Model, name: str, force: bool, normaliser: Any) -> Agent:
    space, actions = model.policy.observation_space, model.policy.action_space
    if not isinstance(actions, spaces.Discrete):
        raise InputError(
            f"{name} was trained on {type(actions).__name__!r}, not on the discrete actions of these games"
        )
    if isinstance(space, spaces.Dict):
        actors.check_keys(list(space.spaces), name)
    memory = _family(_uncompiled(model.policy)) is actors.RECURRENT
    policy: Any = (LiveRecurrent if memory else LivePolicy)(model.policy, normaliser or model.normaliser)
    stamp = getattr(model.stamped, STAMP, None)
    encoding, verified = stamps.match(game, stamp, policy.size, policy.actions, name, force)
    if normaliser is not None:
        if normaliser.observation_space != space:
            raise InputError(f"the normaliser was made for other observations than those of {name}")
        observed.check_normaliser_is_wanted(model.evidence, game, encoding, name)
    verified &= observed.check(model.evidence, game, encoding, name, force, normalised=policy.normaliser is not None)
    _compare_with_predict(policy, model, *observed.probe_positions(game, encoding), name)
    greedy = model.greedy or policy.family.greedy
    return Agent(name, policy, encoding.name, greedy=greedy, verified=verified)


def _compare_with_predict(policy: Any, model: Model, observations: np.ndarray, masks: np.ndarray, name: str) -> None:
    """A subclass may choose its actions in a way of its own."""
    if isinstance(policy, LiveRecurrent):
        ours = policy(observations, masks, policy.initial_state(len(masks)))[0]
    else:
        ours = policy(observations, masks)
    with _playing(policy.policy):
        extra = {"action_masks": masks} if policy.masked else {}
        chosen = model.predict(policy.seen(observations, masks), deterministic=True, **extra)[0]
    if (ours[np.arange(len(ours)), chosen] < ours.max(axis=1) * (1 - 1e-4)).any():
        raise InputError(
            f"on probe positions, the `predict` of {name} does not choose the action that its network rates highest; "
            "pass a policy(observations, masks) that calls it"
        )
