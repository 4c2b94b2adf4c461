"""Exported agents: a safetensors file or an ONNX model, with what it was made for.

In a safetensors file, format 1 holds one network. Format 2 holds a list of members, each a network, a rung or a best
response. In format 3 a member may also be an ONNX model. A file is written in the earliest format that holds it.
"""

import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from agents import copies
from agents.loading import onnx_file, stamps
from agents.loading.checkpoint import NEEDS_TRAIN
from agents.loading.onnx_policy import OnnxPolicy
from agents.logits import Logits, full_precision, is_module
from agents.mixture import mix
from agents.network import MAX_FILE_BYTES, Network
from agents.responses import Response, Watcher
from duel_core import Agent, Game, InputError
from duel_core.agent import as_agent
from duel_core.io import inputs, stored
from duel_core.io.files import atomic, check_writable

FORMAT, MEMBERS_FORMAT, ONNX_MEMBERS_FORMAT = 1, 2, 3
ONNX_FORMAT = 1  # of the metadata in an ONNX file
SUFFIX, ONNX_SUFFIX = ".safetensors", ".onnx"
BATCH_SIZES = (1, 7)  # at which an ONNX model is checked, besides all probes at once. Tracing can fix a size unseen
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
class _OnnxMetadata:
    """The defaults are those of a model that another program wrote."""

    stamp: str | None = None
    encoding: str | None = None
    greedy: bool = False


@dataclass
class _Member:
    """Its tensors' names begin with its place in the list, and a slash. A network or a model has its metadata too."""

    kind: Literal["network", "onnx", "rung", "response", "watcher"]
    name: str
    weight: float
    stamp: str | None


@dataclass
class _Members:
    members: Annotated[list[_Member], Meta(min_length=1)]


def _is_live(policy: Any) -> bool:
    live = sys.modules.get("agents.loading.live")
    return live is not None and isinstance(policy, live.LivePolicy)


def needs_onnx(agent: Agent) -> bool:
    """Whether ONNX is the only form in which it can be exported. A mixture is never an ONNX file."""
    policy = agent.policy
    return isinstance(policy, OnnxPolicy) or (isinstance(policy, Logits) and is_module(policy.model))


def _unfit(agent: Agent) -> InputError:
    return InputError(
        "only a plain multilayer perceptron, a PyTorch module from agents.from_logits, a stable-baselines3 or ONNX "
        "model without memory, a best response, or a mixture of those and rungs can be exported, "
        f"and {agent.name} is none of them"
    )


def _entry(game: Game, agent: Agent) -> dict[str, Any]:
    return {"stamp": stamps.of(game, agent), "encoding": game.encoding(agent.encoding).name, "greedy": agent.greedy}


def _onnx_model(game: Game, agent: Agent) -> bytes:
    if isinstance(agent.policy, OnnxPolicy):
        return agent.policy.model
    if not (needs_onnx(agent) or isinstance(agent.policy, Network) or _is_live(agent.policy)):
        raise _unfit(agent)
    try:
        from agents.loading import to_onnx
    except ImportError:
        raise InputError(f"writing ONNX {NEEDS_TRAIN}") from None
    return to_onnx.convert(agent.policy, *copies.probe_positions(game, agent.encoding), agent.name)


def _parts(game: Game, agent: Agent) -> tuple[str, dict[str, Any], Tensors]:
    """A member's kind, metadata and tensors."""
    policy: Any = agent.policy
    if policy is None:
        return "rung", {"stamp": game.stamp()}, {}
    for kind, response in _RESPONSES.items():
        if isinstance(policy, response):
            stamp = game.stamp() if agent.verified else None
            return kind, {"stamp": stamp}, {name: getattr(policy, name) for name in _tables(kind)}
    if _is_live(policy):
        with suppress(InputError):
            policy = policy.freeze(game, agent.encoding)
    if not isinstance(policy, Network):
        return "onnx", _entry(game, agent), {"model": np.frombuffer(_onnx_model(game, agent), np.uint8)}
    metadata = {"activation": policy.activation, "masked": policy.masked, "reads_mask": policy.reads_mask}
    tensors: Tensors = {}
    for depth, (weight, bias) in enumerate(policy.layers):
        tensors |= {f"{depth}.weight": weight, f"{depth}.bias": bias}
    return "network", _entry(game, agent) | metadata, tensors


def _tables(kind: str) -> list[str]:
    return [field.name for field in fields(_RESPONSES[kind]) if field.name != "game"]


def _as_safetensors(game: Game, agent: Agent, about: Mapping[str, Any]) -> bytes:
    advice = f"name a file that ends in {ONNX_SUFFIX}"
    if needs_onnx(agent):
        raise InputError(f"{agent.name} is no plain multilayer perceptron: {advice}")
    if _is_live(live := agent.policy):
        try:
            agent = replace(agent, policy=live.freeze(game, agent.encoding))  # type: ignore[union-attr]
        except InputError as error:
            raise InputError(f"{error}. To export it as it is, {advice}") from None
    entries, tensors = [], Tensors()
    for place, (member, weight) in enumerate(agent.members or [(agent, 1.0)]):
        kind, entry, own = _parts(game, member)
        entries.append({"kind": kind, "name": member.name, "weight": weight, **entry})
        tensors |= {f"{place}/{name}": tensor for name, tensor in own.items()}
    has_onnx = any(each["kind"] == "onnx" for each in entries)
    metadata = {"format": ONNX_MEMBERS_FORMAT if has_onnx else MEMBERS_FORMAT, "members": entries}
    if kind == "network" and not agent.members:
        metadata, tensors = {"format": FORMAT, **entry}, own
    return save({name: tensor.copy("C") for name, tensor in tensors.items()}, {_KEY: json.dumps({**metadata, **about})})


def _as_onnx(game: Game, agent: Agent, about: Mapping[str, Any]) -> bytes:
    if agent.members or isinstance(agent.policy, Response | Watcher):
        raise InputError(f"{agent.name} is not one network, as an ONNX file is: name a file that ends in {SUFFIX}")
    metadata = json.dumps({"format": ONNX_FORMAT, **_entry(game, agent), **about})
    return onnx_file.with_metadata(_onnx_model(game, agent), _KEY, metadata)


def _is_onnx(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ONNX_SUFFIX


def write(game: Game, agent: Agent, path: str | Path, origin: Mapping[str, Any] | None = None) -> None:
    """Nothing is written unless the file's bytes, read back, play as the agent does."""
    if agent.policy is None:
        raise _unfit(agent)
    check_writable(path)
    if isinstance(network := agent.policy, Network) and agent.encoding is None:  # its shape says which
        encoding = stamps.match(game, None, network.size, network.actions, agent.name, force=True)[0]
        agent = replace(agent, encoding=encoding.name)
    about = {"package": version("duel-envs"), "origin": dict(origin or {})}
    data = (_as_onnx if _is_onnx(path) else _as_safetensors)(game, agent, about)
    if len(data) > MAX_FILE_BYTES:
        cure = "use fewer members" if agent.members else "use a smaller network"
        raise InputError(f"{agent.name} would be larger than the limit of {MAX_FILE_BYTES:,} bytes: {cure}")
    with atomic(path) as file:
        file.write(data)
        file.flush()
        what = f"the export of {agent.name}"
        reader = _read_onnx if _is_onnx(path) else _read_safetensors
        copy = reader(game, Path(file.name), what, False)
        if any(isinstance(member.policy, OnnxPolicy) for member, _ in copy.members or [(copy, 1.0)]):
            _check_batches(game, copy, what)
            with full_precision():
                copies.check(game, agent, copy, what)
        else:
            copies.check(game, agent, copy, what)


def _check_size(path: Path) -> None:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes")


def _open(path: Path) -> tuple[Mapping[str, Any], Tensors]:
    _check_size(path)
    try:
        with safe_open(path, "numpy") as file:
            text, names = (file.metadata() or {}).get(_KEY), file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
    except (SafetensorError, TypeError, AttributeError) as error:  # the last two: a dtype that NumPy lacks
        hint = f"; the name of an ONNX file must end in {ONNX_SUFFIX}"
        if path.suffix == ".pkl":
            hint = "; the file of `VecNormalize.save` goes beside a zip, as its normaliser"
        elif path.suffix == SUFFIX:
            hint = ""
        raise InputError(f"{path} is damaged, or is not an exported agent: {error}{hint}") from None
    if text is None:
        raise InputError(f"{path} holds tensors, but is not an exported agent: its metadata lacks {_KEY}")
    what = f"the metadata of {path}"
    whole = inputs.fields(inputs.parse_json(text, what), what, ("format",))
    stored.format_version(whole, str(path), ONNX_MEMBERS_FORMAT if "members" in whole else FORMAT)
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


def _network_agent(game: Game, metadata: _Metadata | _OnnxMetadata, network: Any, name: str, force: bool) -> Agent:
    encoding, verified = stamps.match(
        game, metadata.stamp, network.size, network.actions, name, force, metadata.encoding
    )
    agent = Agent(name, network, encoding.name, greedy=metadata.greedy, verified=verified)
    return stamps.noted(game, agent, metadata.stamp)


def _check_batches(game: Game, agent: Agent, name: str) -> None:
    """A model that plays otherwise in another batch would be graded as an agent that nobody ever meets."""
    expected = copies.probabilities(game, agent)
    for size in BATCH_SIZES:
        if fault := copies.difference(expected, copies.probabilities(game, agent, size)):
            raise InputError(
                f"{name} plays otherwise in batches of {size}: {fault}. It must treat each row alone and draw "
                "nothing, as in eval mode"
            )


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
    return (_read_onnx if _is_onnx(path) else _read_safetensors)(game, path, name, force)


def _read_onnx(game: Game, path: Path, name: str, force: bool) -> Agent:
    _check_size(path)
    model = path.read_bytes()
    try:
        text = onnx_file.metadata(model, _KEY)
    except InputError as error:
        raise InputError(f"{name} is damaged, or is not an ONNX model: {error}") from None
    if text is not None:
        what = f"the metadata of {name}"
        metadata = stored.read(inputs.parse_json(text, what), _OnnxMetadata, what, ONNX_FORMAT)
        return _network_agent(game, metadata, OnnxPolicy(model, name), name, force)
    agent = _network_agent(game, _OnnxMetadata(), OnnxPolicy(model, name), name, force)
    _check_batches(game, agent, name)  # our own files were checked as they were written
    return agent


def _read_safetensors(game: Game, path: Path, name: str, force: bool) -> Agent:
    whole, tensors = _open(path)
    if "members" not in whole:
        return _network_agent(game, *_network(whole, tensors, path), name, force)
    members, agents = stored.convert(whole, _Members, f"the metadata of {path}").members, []
    for place, (member, entry) in enumerate(zip(members, whole["members"], strict=True)):
        own = {key.partition("/")[2]: tensor for key, tensor in tensors.items() if key.startswith(f"{place}/")}
        if member.kind == "network":
            agents.append(replace(_network_agent(game, *_network(entry, own, path), name, force), name=member.name))
        elif member.kind == "onnx":
            if list(own) != ["model"]:
                raise InputError(f"{name} is damaged: an ONNX member has the one tensor model")
            metadata = stored.convert(entry, _OnnxMetadata, f"the metadata of {path}")
            policy = OnnxPolicy(own["model"].tobytes(), name)
            agents.append(replace(_network_agent(game, metadata, policy, name, force), name=member.name))
        else:
            agents.append(_scripted_agent(game, member, own, name, force))
    agent = mix(game, agents, [member.weight for member in members])
    return agent if agent.policy is None else replace(agent, name=name)
