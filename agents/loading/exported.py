"""Exported agents: a safetensors file, with what it was made for.

Format 1 holds one network. Format 2 holds a list of members, each a network, a rung or a best response.
"""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from agents.loading import stamps
from agents.mixture import mix
from agents.network import MAX_FILE_BYTES, Network
from agents.responses import Response, Watcher
from duel_core import Agent, Game, InputError
from duel_core.agent import as_agent
from duel_core.io import inputs, stored
from duel_core.io.files import atomic

FORMAT, MEMBERS_FORMAT = 1, 2
SUFFIX = ".safetensors"
_KEY = "duel_envs"  # of the one metadata entry, which is JSON
_RESPONSES: dict[str, Any] = {"response": Response, "watcher": Watcher}

Tensors = dict[str, np.ndarray]


@dataclass
class _Metadata:
    """The entries that affect a network's play."""

    stamp: str | None
    activation: str
    masked: bool
    reads_mask: bool
    greedy: bool
    encoding: str | None = None


@dataclass
class _Member:
    """Its tensors' names begin with its place in the list, and a slash. A network has `_Metadata` too."""

    kind: Literal["network", "rung", "response", "watcher"]
    name: str
    weight: float
    stamp: str | None


@dataclass
class _Members:
    members: Annotated[list[_Member], Meta(min_length=1)]


def _parts(game: Game, agent: Agent) -> tuple[str, dict[str, Any], Tensors]:
    """A member's kind, metadata and tensors."""
    policy: Any = agent.policy
    if (live := sys.modules.get("agents.loading.live")) and isinstance(policy, live.LivePolicy):
        policy = policy.freeze()
    if policy is None:
        return "rung", {"stamp": game.stamp()}, {}
    for kind, response in _RESPONSES.items():
        if isinstance(policy, response):
            stamp = game.stamp() if agent.verified else None
            return kind, {"stamp": stamp}, {name: getattr(policy, name) for name in _tables(kind)}
    if not isinstance(policy, Network):
        raise _unfit(agent)
    metadata = {
        "stamp": game.stamp(agent.encoding) if agent.verified else None,
        "encoding": game.encoding(agent.encoding).name,
        "activation": policy.activation,
        "masked": policy.masked,
        "reads_mask": policy.reads_mask,
        "greedy": agent.greedy,
    }
    tensors: Tensors = {}
    for depth, (weight, bias) in enumerate(policy.layers):
        tensors |= {f"{depth}.weight": weight, f"{depth}.bias": bias}
    return "network", metadata, tensors


def _tables(kind: str) -> list[str]:
    return [field.name for field in fields(_RESPONSES[kind]) if field.name != "game"]


def _unfit(agent: Agent) -> InputError:
    return InputError(
        "only a plain multilayer perceptron, a best response, or a mixture of those and rungs can be exported, "
        f"and {agent.name} is none of them"
    )


def write(game: Game, agent: Agent, path: str | Path, origin: Mapping[str, Any] | None = None) -> None:
    if agent.policy is None:
        raise _unfit(agent)
    entries, tensors = [], Tensors()
    for place, (member, weight) in enumerate(agent.members or [(agent, 1.0)]):
        kind, entry, own = _parts(game, member)
        entries.append({"kind": kind, "name": member.name, "weight": weight, **entry})
        tensors |= {f"{place}/{name}": tensor for name, tensor in own.items()}
    metadata = {"format": MEMBERS_FORMAT, "members": entries}
    if kind == "network" and not agent.members:
        metadata, tensors = {"format": FORMAT, **entry}, own
    metadata |= {"package": version("duel-envs"), "origin": dict(origin or {})}
    data = save({name: tensor.copy("C") for name, tensor in tensors.items()}, {_KEY: json.dumps(metadata)})
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{agent.name} would be larger than the limit of {MAX_FILE_BYTES:,} bytes: use fewer members")
    with atomic(path) as file:
        file.write(data)


def _open(path: Path) -> tuple[Mapping[str, Any], Tensors]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes")
    try:
        with safe_open(path, "numpy") as file:
            text, names = (file.metadata() or {}).get(_KEY), file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
    except (SafetensorError, TypeError, AttributeError) as error:  # the last two: a dtype that NumPy lacks
        hint = "; the file of `VecNormalize.save` goes beside a zip, as its normaliser" * (path.suffix == ".pkl")
        raise InputError(f"{path} is damaged, or is not an exported agent: {error}{hint}") from None
    if text is None:
        raise InputError(f"{path} holds tensors, but is not an exported agent: its metadata lacks {_KEY}")
    what = f"the metadata of {path}"
    whole = inputs.fields(inputs.parse_json(text, what), what, ("format",))
    stored.format_version(whole, str(path), MEMBERS_FORMAT if "members" in whole else FORMAT)
    return whole, tensors


def _network(entry: Mapping[str, Any], tensors: Tensors, path: Path) -> tuple[_Metadata, Network]:
    what = f"the metadata of {path}"
    inputs.fields(entry, what, ("stamp", "activation", "masked", "reads_mask", "greedy"))
    metadata = stored.convert(entry, _Metadata, what)
    layers = [str(depth) for depth in range((len(tensors) + 1) // 2)]
    return metadata, Network.of(tensors, layers, metadata.activation, metadata.masked, metadata.reads_mask)


def contents(path: Path) -> tuple[Mapping[str, Any], Network]:
    """The metadata and network of a file that holds one."""
    whole, tensors = _open(path)
    if "members" in whole:
        raise InputError(f"{path} holds a mixture or a best response, and not one network: open it with agents.load")
    return whole, _network(whole, tensors, path)[1]


def _network_agent(game: Game, metadata: _Metadata, network: Network, name: str, force: bool) -> Agent:
    encoding, verified = stamps.match(
        game, metadata.stamp, network.size, network.actions, name, force, metadata.encoding
    )
    return Agent(name, network, encoding.name, greedy=metadata.greedy, verified=verified)


def _scripted_agent(game: Game, member: _Member, tensors: Tensors, name: str, force: bool) -> Agent:
    """A rung or a response."""
    default, tied = game.encoding(), member.kind != "rung"
    verified = stamps.match(game, member.stamp, default.size, default.actions, name, force, tied=tied)[1]
    if member.kind == "rung":
        return replace(as_agent(game, member.name), verified=verified)
    if sorted(tensors) != sorted(_tables(member.kind)):
        raise InputError(f"{name} is damaged: a {member.kind} has the tensors {', '.join(_tables(member.kind))}")
    return replace(_RESPONSES[member.kind](game, **tensors).agent(member.name), verified=verified)


def read(game: Game, path: Path, name: str, force: bool) -> Agent:
    whole, tensors = _open(path)
    if "members" not in whole:
        return _network_agent(game, *_network(whole, tensors, path), name, force)
    members, agents = stored.convert(whole, _Members, f"the metadata of {path}").members, []
    for place, (member, entry) in enumerate(zip(members, whole["members"], strict=True)):
        own = {key.partition("/")[2]: tensor for key, tensor in tensors.items() if key.startswith(f"{place}/")}
        if member.kind == "network":
            agents.append(replace(_network_agent(game, *_network(entry, own, path), name, force), name=member.name))
        else:
            agents.append(_scripted_agent(game, member, own, name, force))
    agent = mix(game, agents, [member.weight for member in members])
    return agent if agent.policy is None else replace(agent, name=name)
