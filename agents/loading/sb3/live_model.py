"""Playing a stable-baselines3 model that is in memory, whatever its architecture. This module needs PyTorch."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import MaskableCategoricalDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.distributions import CategoricalDistribution
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.torch_layers import FlattenExtractor, MlpExtractor
from torch import nn
from torch.overrides import TorchFunctionMode

from agents import copies
from agents.loading import stamps
from agents.loading.sb3 import stock_policies, wrappers
from agents.loading.sb3.lstm import Recurrent, State
from agents.loading.sb3.stock_policies import (
    ALGORITHMS,
    ARS,
    DICT_KEYS,
    DQN,
    FAMILIES,
    GREEDY,
    QRDQN,
    RECURRENT,
    Family,
)
from agents.logits import playing
from agents.network import ACTIVATIONS, Network, inputs_of
from duel_core import Agent, Game, InputError
from duel_core.engine.spaces import STAMP
from duel_core.io import inputs

_PLAIN_PARTS = (
    *(ActorCriticPolicy, MaskableActorCriticPolicy, FlattenExtractor, MlpExtractor),
    *(nn.Flatten, nn.Sequential, nn.Linear, nn.ReLU, nn.Tanh),
    *(CategoricalDistribution, MaskableCategoricalDistribution),
)
_OWN_POLICY = "pass a policy(observations, masks) that returns the probabilities with which it plays"


def _uncompiled(module: Any) -> Any:
    return getattr(module, "_orig_mod", module)


def _family(policy: Any) -> Family:
    """Return the family of the nearest stock class among a policy's bases."""
    for base in type(policy).__mro__:
        if base not in BasePolicy.__mro__ and base.__module__ in FAMILIES:
            return FAMILIES[base.__module__]
    raise InputError(f"{type(policy).__name__} is not a policy of {ALGORITHMS}; wrap it in a policy of your own")


def _logits(distribution: Any) -> torch.Tensor:
    if not hasattr(getattr(distribution, "distribution", None), "logits"):
        raise InputError(f"the model's {type(distribution).__name__} has no `distribution.logits`; {_OWN_POLICY}")
    return distribution.distribution.logits


def _scores(policy: Any, family: Family, observations: Any, masks: Any) -> torch.Tensor:
    """Return a policy's logits, or the values of which a greedy algorithm takes the highest."""
    if family == DQN:
        return policy.q_net(observations)
    if family == QRDQN:
        return policy.quantile_net(observations).mean(dim=1)
    if family == ARS:
        return policy.action_net(policy.extract_features(observations, policy.features_extractor))
    if family.masked:
        return _logits(policy.get_distribution(observations, masks))
    return _logits(policy.get_distribution(observations))


class _Live:
    """An SB3 policy as one of ours. It follows the weights as they are trained."""

    def __init__(self, policy: Any, normaliser: Any = None) -> None:
        self.policy = _uncompiled(policy)
        self.normaliser = normaliser
        self.family = _family(self.policy)
        self.masked = self.family.masked
        space = self.policy.observation_space
        self.keys = list(space.spaces) if isinstance(space, spaces.Dict) else None
        self.shape = space.shape if self.keys is None else space["observation"].shape
        self.size = int(np.prod(self.shape))
        self.actions = int(self.policy.action_space.n)

    def model_input(self, observations: Any, masks: np.ndarray) -> Any:
        """Return the game's observations as the model's `predict` takes them: in its space, and normalised."""
        shaped: Any = inputs_of(observations, masks, self.size, False).reshape(-1, *self.shape)
        if self.keys is not None:
            parts = {"observation": shaped, "action_mask": masks.astype(np.int8)}
            shaped = {key: parts[key] for key in self.keys}
        return shaped if self.normaliser is None else self.normaliser.normalize_obs(shaped)

    def _softmax(self, scores: torch.Tensor, masks: np.ndarray) -> np.ndarray:
        if self.masked:
            scores = scores.masked_fill(torch.as_tensor(masks == 0, device=scores.device), -torch.inf)
        return scores.T.contiguous().softmax(dim=0).T.cpu().numpy()  # over a short last axis, softmax is slow

    def freeze(self, game: Game, encoding: str | None) -> Network | Recurrent:
        """Return the current weights as a NumPy policy. Raise `InputError` unless it plays as this one does."""
        try:
            network = self._to_numpy()
            if (network.size, network.actions) != (self.size, self.actions):
                raise InputError("its layers do not fit its spaces")
            if fault := _difference(game, encoding, self, network, "it"):
                raise InputError(f"it differs from its copy, so an activation or another part is not stock: {fault}")
        except InputError as error:
            raise InputError(f"the model cannot be exported or frozen as a plain network: {error}") from None
        return network

    def _to_numpy(self) -> Network | Recurrent:
        policy = self.policy
        if self.normaliser is not None:
            raise InputError("it plays behind an observation normaliser")
        if self.keys not in (None, DICT_KEYS):
            raise InputError(f"it observes a dict of {self.keys}, not of {DICT_KEYS}")
        for name, part in policy.named_modules():
            is_extractor = name.endswith("features_extractor") and not f"{name}.".startswith(self.family.unused)
            part_class = type(_uncompiled(part))
            is_stock = part_class.__module__.startswith(("stable_baselines3.", "sb3_contrib."))
            if (is_extractor or part is policy) and not is_stock:
                raise InputError(f"it has a policy or a features extractor of its own, {part_class.__name__}")
        activation = getattr(policy.activation_fn, "__name__", str(policy.activation_fn))
        if activation.lower() not in ACTIVATIONS:
            raise InputError(f"it has the activation {inputs.shown(activation)}")
        state = stock_policies.uncompiled(policy.state_dict())
        quantiles = getattr(policy, "n_quantiles", 1)
        return stock_policies.rebuild(state, self.family, activation.lower(), self.keys is not None, quantiles)


def _difference(game: Game, encoding: str | None, original: Any, copy: Any, name: str) -> str | None:
    """Say how two policies differ on the probe positions, or return None if they do not."""
    expected = copies.probabilities(game, Agent(name, original, encoding))
    return copies.difference(expected, copies.probabilities(game, Agent(name, copy, encoding)))


class LivePolicy(_Live):
    """An SB3 policy without memory."""

    def __init__(self, policy: Any, normaliser: Any = None) -> None:
        super().__init__(policy, normaliser)
        parts = (*self.policy.modules(), getattr(self.policy, "action_dist", None))
        stock = all(type(part) in _PLAIN_PARTS for part in parts)
        self.plain = stock and normaliser is None and isinstance(self.policy.observation_space, spaces.Box)

    @torch.no_grad()
    def __call__(self, observations: Any, masks: np.ndarray) -> np.ndarray:
        policy = self.policy
        if self.plain:  # SB3's distributions and checks cost more than a small network does
            rows = inputs_of(observations, masks, self.size, False)
            tensor = torch.as_tensor(rows, device=policy.action_net.weight.device)
            scores = policy.action_net(policy.mlp_extractor.forward_actor(tensor))
        else:
            with playing(policy):
                tensor, _ = policy.obs_to_tensor(self.model_input(observations, masks))
                scores = _scores(policy, self.family, tensor, masks)
        return self._softmax(scores, masks)

    def as_module(self) -> nn.Module:
        return _Traceable(self)


class _Traceable(nn.Module):
    """For export: the whole way from the game's observations and masks to a live policy's scores, in PyTorch."""

    def __init__(self, live: LivePolicy) -> None:
        super().__init__()
        self.policy = live.policy
        self.family = live.family
        self.keys = live.keys
        self.shape = live.shape
        self.statistics: dict[str, Any] = {}  # the normaliser's, by key
        if live.normaliser is not None:
            self.statistics = live.normaliser.obs_rms if live.keys else {"observation": live.normaliser.obs_rms}
            self.epsilon = live.normaliser.epsilon
            self.clip = live.normaliser.clip_obs

    def forward(self, observations: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        parts = {"observation": observations.reshape(-1, *self.shape), "action_mask": masks.float()}
        for key, statistics in self.statistics.items():
            mean = torch.tensor(statistics.mean)
            deviation = torch.tensor(np.sqrt(statistics.var + self.epsilon))
            parts[key] = ((parts[key].double() - mean) / deviation).float().clamp(-self.clip, self.clip)
        model_input = parts["observation"] if self.keys is None else {key: parts[key] for key in self.keys}
        return _scores(self.policy, self.family, model_input, masks)


class LiveRecurrent(_Live):
    """An SB3 policy with an LSTM. Its state has the games first, where SB3's has the layers first."""

    def initial_state(self, games: int) -> State:
        layers, _, width = self.policy.lstm_hidden_state_shape
        return np.zeros((games, layers, width), np.float32), np.zeros((games, layers, width), np.float32)

    def __call__(self, observations: Any, masks: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        policy = self.policy
        with playing(policy):
            tensor, _ = policy.obs_to_tensor(self.model_input(observations, masks))
            before = tuple(torch.tensor(part, device=policy.device).swapaxes(0, 1).contiguous() for part in state)
            distribution, after = policy.get_distribution(tensor, before, torch.zeros(len(masks), device=policy.device))
        hidden, cells = (inputs.as_array(part.swapaxes(0, 1).contiguous()) for part in after)
        return self._softmax(_logits(distribution), masks), (hidden, cells)


class Model(NamedTuple):
    """All that play needs of a model."""

    policy: Any
    predict: Callable[..., Any]
    stamped: Any  # the observation space whose stamp counts
    evidence: wrappers.Evidence
    greedy: bool
    normaliser: Any = None  # that of its env, if it normalises observations


def read(game: Game, model: Any, name: str, force: bool, normaliser: Any = None) -> Agent:
    """Return an SB3 algorithm's object as an agent."""

    def array(observations: Any) -> np.ndarray | None:
        if isinstance(observations, Mapping):
            observations = observations.get("observation")
        return None if observations is None else inputs.as_array(observations)

    evidence = wrappers.Evidence(
        array(model._last_obs), array(model._last_original_obs), vars(model.observation_space), model.num_timesteps > 0
    )
    stamped = (model if model.env is None else model.env).observation_space  # a model keeps its first env's space
    own_normaliser = model.get_vec_normalize_env()
    if not getattr(own_normaliser, "norm_obs", False):
        own_normaliser = None
    greedy = getattr(model, GREEDY, False) is True
    parts = Model(model.policy, model.predict, stamped, evidence, greedy, own_normaliser)
    return agent_of(game, parts, name, force, normaliser)


def agent_of(game: Game, model: Model, name: str, force: bool, normaliser: Any) -> Agent:
    """Return a model as an agent, once it is shown to fit the game and to play as its own `predict` does."""
    if not isinstance(model.policy.action_space, spaces.Discrete):
        action_space = type(model.policy.action_space).__name__
        raise InputError(f"{name} was trained on {action_space!r}, not on the discrete actions of these games")
    space = model.policy.observation_space
    if isinstance(space, spaces.Dict):
        stock_policies.check_keys(list(space.spaces), name)
    policy_class = LiveRecurrent if _family(_uncompiled(model.policy)) is RECURRENT else LivePolicy
    policy = policy_class(model.policy, normaliser or model.normaliser)
    stamp = getattr(model.stamped, STAMP, None)
    agent = stamps.checked_agent(game, policy, stamp, name, force, model.greedy or policy.family.greedy)
    encoding = game.encoding(agent.encoding)
    if normaliser is not None:
        if normaliser.observation_space != space:
            raise InputError(f"the normaliser was made for other observations than those of {name}")
        if model.evidence.last is not None and wrappers.are_the_games(model.evidence.last, game, encoding):
            raise InputError(f"{name} was trained on the game's own observations: leave the normaliser out")
    agent = wrappers.checked(game, agent, model.evidence, force, normalised=policy.normaliser is not None)
    _check_against_predict(game, encoding.name, policy, model, name)
    return agent


class _Draws(TorchFunctionMode):
    """Notes the weights and the result of each `multinomial`. It draws from a generator of its own."""

    def __init__(self) -> None:
        super().__init__()
        self.weights: list[np.ndarray] = []
        self.drawn: list[np.ndarray] = []
        self.generator = torch.Generator().manual_seed(0)

    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function not in (torch.multinomial, torch.Tensor.multinomial) or not args:
            return function(*args, **kwargs)
        weights, *others = args
        drawn = function(weights.cpu(), *others, **kwargs | {"generator": self.generator})
        self.weights.append(inputs.as_array(weights).copy())
        self.drawn.append(drawn.numpy().flatten())
        return drawn.to(weights.device)


class _Predicted:
    """The model's own `predict` as a policy: the probabilities from which it is seen to draw its actions."""

    def __init__(self, live: _Live, model: Model, name: str) -> None:
        self.live = live
        self.model = model
        self.name = name
        if isinstance(live, LiveRecurrent):
            self.initial_state = live.initial_state

    def predict(self, observations: np.ndarray, masks: np.ndarray, **options: Any) -> Any:
        if self.live.masked:
            options["action_masks"] = masks
        with playing(self.live.policy), torch.compiler.set_stance("force_eager"):
            return self.model.predict(self.live.model_input(observations, masks), **options)

    def __call__(self, observations: np.ndarray, masks: np.ndarray, state: State | None = None) -> Any:
        memory = {} if state is None else {"state": tuple(part.swapaxes(0, 1) for part in state)}
        with _Draws() as draws:
            chosen, after = self.predict(observations, masks, deterministic=False, **memory)
        if len(draws.drawn) != 1 or draws.weights[0].shape != masks.shape or not np.array_equal(draws.drawn[0], chosen):
            raise InputError(
                f"the `predict` of {self.name} draws its actions in a way of its own, so their probabilities are "
                f"unknown; {_OWN_POLICY}"
            )
        probs = draws.weights[0] / draws.weights[0].sum(axis=1, keepdims=True)
        return probs if state is None else (probs, tuple(part.swapaxes(0, 1) for part in after))


def _check_against_predict(game: Game, encoding: str, policy: Any, model: Model, name: str) -> None:
    """Refuse a model whose `predict` chooses otherwise than its network says, whether greedily or by sampling."""
    predicted = _Predicted(policy, model, name)
    observations, masks = copies.probe_positions(game, encoding)
    if isinstance(policy, LiveRecurrent):
        probs, _ = policy(observations, masks, policy.initial_state(len(masks)))
    else:
        probs = policy(observations, masks)
    chosen = predicted.predict(observations, masks, deterministic=True)[0]
    if (probs[np.arange(len(probs)), chosen] < probs.max(axis=1) * (1 - 1e-4)).any():
        raise InputError(
            f"on probe positions, the `predict` of {name} does not choose the action that its network rates highest; "
            f"{_OWN_POLICY}"
        )
    if policy.family.greedy:
        return
    if fault := _difference(game, encoding, predicted, policy, name):
        raise InputError(f"the `predict` of {name} does not sample from its `get_distribution`: {fault}; {_OWN_POLICY}")
