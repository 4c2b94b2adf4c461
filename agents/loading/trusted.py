"""Unpickling a policy or a normaliser that the user trusts. It runs the file's code, and needs PyTorch."""

import base64
import io
import pickle
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from sb3_contrib.ars.policies import ARSPolicy
from stable_baselines3.common.vec_env import VecNormalize

from agents.loading import actors, live, observed
from duel_core import Agent, Game, InputError
from duel_core.io import user_code


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """Found as a user's own policy is, so also in the current folder."""
        return user_code.resolve(f"{module}:{name}")


@contextmanager
def _loading(what: object) -> Iterator[None]:
    try:
        with torch.random.fork_rng(devices=[]):  # new layers draw their weights
            yield
    except Exception as error:  # the file's own code runs here
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"could not load {what}: {cause}") from error


def normaliser(path: Path) -> VecNormalize | None:
    with _loading(path):
        found = _Unpickler(io.BytesIO(path.read_bytes())).load()
    if not isinstance(found, VecNormalize):
        raise InputError(f"{path} holds a {type(found).__name__}, not what VecNormalize.save writes")
    return found if found.norm_obs else None


def _policy(data: Mapping[str, Any], weights: bytes) -> Any:
    """Built as every algorithm builds its own, so the zip need not say which one wrote it."""

    def entry(key: str) -> Any:
        if ":serialized:" not in data[key]:
            return data[key]
        return _Unpickler(io.BytesIO(base64.b64decode(data[key][":serialized:"]))).load()

    kind = entry("policy_class")
    schedule = [] if issubclass(kind, ARSPolicy) else [lambda _: 0.0]
    policy = kind(entry("observation_space"), entry("action_space"), *schedule, **entry("policy_kwargs"))
    state = actors.uncompiled(torch.load(io.BytesIO(weights), map_location="cpu", weights_only=True))
    # Its own code may compile some parts.
    marked = {name.replace("_orig_mod.", ""): name for name in policy.state_dict()}
    policy.load_state_dict({marked.get(name, name): tensor for name, tensor in state.items()})
    return policy


def read(
    game: Game, data: Mapping[str, Any], weights: bytes, evidence: observed.Evidence, name: str,
    force: bool, greedy: bool, normaliser: VecNormalize | None,
) -> Agent:  # fmt: skip
    with _loading(name):
        policy = _policy(data, weights)
    model = live.Model(policy, policy.predict, policy.observation_space, evidence, greedy)
    return live.agent_of(game, model, name, force, normaliser)
