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
from agents.loading import actors, observed, stamps
from agents.logits import playing
from agents.network import ACTIVATIONS, Network, inputs_of
from agents.recurrent import Recurrent, State
from duel_core import Agent, Game, InputError
from duel_core.engine.spaces import STAMP
from duel_core.io import inputs

_PLAIN_PARTS = (
    *(ActorCriticPolicy, MaskableActorCriticPolicy, FlattenExtractor, MlpExtractor),
    *(nn.Flatten, nn.Sequential, nn.Linear, nn.ReLU, nn.Tanh),
    *(CategoricalDistribution, MaskableCategoricalDistribution),
)
_OWN_POLICY = "pass a policy(observations, masks) that returns the probabilities with which it plays"


def actor_logits(policy: Any, observations: torch.Tensor) -> torch.Tensor:
    """Of a stock actor-critic policy over flat observations."""
    return policy.action_net(policy.mlp_extractor.forward_actor(observations))


def _uncompiled(module: Any) -> Any:
    return getattr(module, "_orig_mod", module)


def _family(policy: Any) -> actors.Family | None:
    """That of the nearest stock class."""
    families = (actors.FAMILIES.get(kind.__module__) for kind in type(policy).__mro__ if kind not in BasePolicy.__mro__)
    return next(filter(None, families), None)


def _logits(distribution: Any) -> torch.Tensor:
    if not hasattr(getattr(distribution, "distribution", None), "logits"):
        raise InputError(f"the model's {type(distribution).__name__} has no `distribution.logits`; {_OWN_POLICY}")
    return distribution.distribution.logits


def _scores(policy: Any, family: actors.Family, seen: Any, masks: Any) -> torch.Tensor:
    """Logits, or the values of which a greedy algorithm takes the highest."""
    if family == actors.DQN:
        return policy.q_net(seen)
    if family == actors.QRDQN:
        return policy.quantile_net(seen).mean(dim=1)
    if family == actors.ARS:
        return policy.action_net(policy.extract_features(seen, policy.features_extractor))
    return _logits(policy.get_distribution(seen, masks) if family.masked else policy.get_distribution(seen))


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

    def freeze(self, game: Game, encoding: str | None) -> Network | Recurrent:
        """The current weights in NumPy. Raises `InputError` unless they play as the policy does."""
        policy: Any = self
        try:
            network: Any = self._copy()
            if (network.size, network.actions) != (self.size, self.actions):
                raise InputError("its layers do not fit its spaces")
            own, copied = (copies.probabilities(game, Agent("it", each, encoding)) for each in (policy, network))
            if fault := copies.difference(own, copied):
                raise InputError(f"it differs from its copy, so an activation or another part is not stock: {fault}")
        except InputError as error:
            raise InputError(f"the model cannot be exported or frozen as a plain network: {error}") from None
        return network

    def _copy(self) -> Network | Recurrent:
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
        return actors.rebuild(state, self.family, activation.lower(), self.keys is not None, quantiles)


class LivePolicy(_Live):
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
            scores = actor_logits(policy, torch.as_tensor(rows, device=policy.action_net.weight.device))
        else:
            with playing(policy):
                scores = _scores(policy, self.family, policy.obs_to_tensor(self.seen(observations, masks))[0], masks)
        return self._probabilities(scores, masks)

    def as_module(self) -> nn.Module:
        """For export: the whole way from the game's observations and masks to its scores."""
        return _Whole(self)


class _Whole(nn.Module):
    def __init__(self, live: LivePolicy) -> None:
        super().__init__()
        self.policy = live.policy
        self.family = live.family
        self.keys = live.keys
        self.shape = live.shape
        self.normaliser = None if live.normaliser is None else _Normaliser(live.normaliser)

    def forward(self, observations: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        seen: Any = observations.reshape(-1, *self.shape)
        if self.keys is not None:
            parts = {"observation": seen, "action_mask": masks.float()}
            seen = {key: parts[key] for key in self.keys}
        if self.normaliser is not None:
            seen = self.normaliser(seen)
        return _scores(self.policy, self.family, seen, masks)


class _Normaliser:
    """What a `VecNormalize` does to observations, for tensors."""

    def __init__(self, normaliser: Any) -> None:
        self.statistics = normaliser.obs_rms  # by key, for a dict of observations
        self.epsilon = normaliser.epsilon
        self.clip = normaliser.clip_obs

    def __call__(self, seen: Any) -> Any:
        if isinstance(seen, dict):
            return seen | {key: self._scaled(seen[key], each) for key, each in self.statistics.items()}
        return self._scaled(seen, self.statistics)

    def _scaled(self, values: torch.Tensor, statistics: Any) -> torch.Tensor:
        mean = torch.tensor(statistics.mean)
        deviation = torch.tensor(np.sqrt(statistics.var + self.epsilon))
        return ((values.double() - mean) / deviation).float().clamp(-self.clip, self.clip)


class LiveRecurrent(_Live):
    def initial_state(self, games: int) -> State:
        layers, _, width = self.policy.lstm_hidden_state_shape
        return np.zeros((games, layers, width), np.float32), np.zeros((games, layers, width), np.float32)

    def __call__(self, observations: Any, masks: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        policy = self.policy
        with playing(policy):
            seen = policy.obs_to_tensor(self.seen(observations, masks))[0]
            before = tuple(torch.tensor(part, device=policy.device).swapaxes(0, 1).contiguous() for part in state)
            choice, after = policy.get_distribution(seen, before, torch.zeros(len(masks), device=policy.device))
        hidden, cells = (inputs.as_array(part.swapaxes(0, 1).contiguous()) for part in after)
        return self._probabilities(_logits(choice), masks), (hidden, cells)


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
    _hold_to_predict(game, encoding.name, policy, model, name)
    greedy = model.greedy or policy.family.greedy
    return stamps.noted(game, Agent(name, policy, encoding.name, greedy=greedy, verified=verified), stamp)


class _Draws(TorchFunctionMode):
    """Notes the weights and the result of each `multinomial`. It draws from a generator of its own."""

    def __init__(self) -> None:
        super().__init__()
        self.noted: list[tuple[np.ndarray, np.ndarray]] = []
        self.generator = torch.Generator().manual_seed(0)

    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function not in (torch.multinomial, torch.Tensor.multinomial) or not args:
            return function(*args, **kwargs)
        weights, *others = args
        drawn = function(weights.cpu(), *others, **kwargs | {"generator": self.generator})
        self.noted.append((inputs.as_array(weights).copy(), drawn.numpy().flatten()))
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
            return self.model.predict(self.live.seen(observations, masks), **options)

    def __call__(self, observations: np.ndarray, masks: np.ndarray, state: State | None = None) -> Any:
        memory = {} if state is None else {"state": tuple(part.swapaxes(0, 1) for part in state)}
        with _Draws() as draws:
            chosen, after = self.predict(observations, masks, deterministic=False, **memory)
        weights, drawn = draws.noted[0] if len(draws.noted) == 1 else (np.zeros(0), np.zeros(0))
        if weights.shape != masks.shape or not np.array_equal(drawn, chosen):
            raise InputError(
                f"the `predict` of {self.name} draws its actions in a way of its own, so their probabilities are "
                f"unknown; {_OWN_POLICY}"
            )
        probs = weights / weights.sum(axis=1, keepdims=True)
        return probs if state is None else (probs, tuple(part.swapaxes(0, 1) for part in after))


def _hold_to_predict(game: Game, encoding: str, policy: Any, model: Model, name: str) -> None:
    """A subclass may choose its actions in a way of its own, whether it is asked to sample or to be greedy."""
    predicted = _Predicted(policy, model, name)
    observations, masks = copies.probe_positions(game, encoding)
    if isinstance(policy, LiveRecurrent):
        ours = policy(observations, masks, policy.initial_state(len(masks)))[0]
    else:
        ours = policy(observations, masks)
    chosen = predicted.predict(observations, masks, deterministic=True)[0]
    if (ours[np.arange(len(ours)), chosen] < ours.max(axis=1) * (1 - 1e-4)).any():
        raise InputError(
            f"on probe positions, the `predict` of {name} does not choose the action that its network rates highest; "
            f"{_OWN_POLICY}"
        )
    if policy.family.greedy:
        return
    own, played = (copies.probabilities(game, Agent(name, each, encoding)) for each in (predicted, policy))
    if fault := copies.difference(own, played):
        raise InputError(f"the `predict` of {name} does not sample from its `get_distribution`: {fault}; {_OWN_POLICY}")
