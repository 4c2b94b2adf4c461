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

from agents.loading.sb3 import stock_policies
from duel_core import InputError
from duel_core.io import user_code


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """Look a class up as a user's own policy is looked up, so also in the current folder."""
        return user_code.resolve(f"{module}:{name}")


@contextmanager
def _loading(what: object) -> Iterator[None]:
    """Turn whatever the file's code raises into an `InputError`, and leave PyTorch's generator as it was."""
    try:
        with torch.random.fork_rng(devices=[]):  # new layers draw their weights
            yield
    except Exception as error:  # the file's own code runs here
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"could not load {what}: {cause}") from error


def normaliser(path: Path) -> VecNormalize | None:
    """Return the `VecNormalize` in a file, or None if it normalises only rewards."""
    with _loading(path):
        loaded = _Unpickler(io.BytesIO(path.read_bytes())).load()
    if not isinstance(loaded, VecNormalize):
        raise InputError(f"{path} holds a {type(loaded).__name__}, not what VecNormalize.save writes")
    return loaded if loaded.norm_obs else None


def policy(data: Mapping[str, Any], weights: bytes, name: str) -> Any:
    """Return a zip's policy. It is built as every algorithm builds its own, so the zip need not say which wrote it."""

    def entry(key: str) -> Any:
        if ":serialized:" not in data[key]:
            return data[key]
        return _Unpickler(io.BytesIO(base64.b64decode(data[key][":serialized:"]))).load()

    with _loading(name):
        policy_class = entry("policy_class")
        schedule = [] if issubclass(policy_class, ARSPolicy) else [lambda _: 0.0]
        built = policy_class(entry("observation_space"), entry("action_space"), *schedule, **entry("policy_kwargs"))
        state = stock_policies.uncompiled(torch.load(io.BytesIO(weights), map_location="cpu", weights_only=True))
        own_keys = {key.replace("_orig_mod.", ""): key for key in built.state_dict()}  # it may compile some parts
        built.load_state_dict({own_keys.get(key, key): tensor for key, tensor in state.items()})
    return built
