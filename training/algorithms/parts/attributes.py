"""What a learner holds in its attributes, in any lists and dicts: finding it, saving it, and putting it back.

A thing's *path* is the expression that reaches it, such as `pool[2]`.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from agents import Network
from duel_core import Agent
from training.algorithms.parts import rivals
from training.algorithms.parts.networks import Model

_PLAIN = (int, float, bool, str, bytes, type(None))
AGENT, NETWORK = "an agent", "a NumPy network"


@dataclass
class Unmade:
    """It stands for what a resume could not make. Only training needs that, so the run's agent can still be had."""

    kind: str
    saved: Any

    def state_dict(self) -> Any:
        return self.saved


def _items(value: Any) -> list[tuple[Any, Any]] | None:
    """The keys and contents of a container. None for anything else."""
    if isinstance(value, dict):
        return list(value.items())
    return list(enumerate(value)) if type(value) in (list, tuple, deque) else None


def _walk(value: Any, path: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    if (items := _items(value)) is None:
        yield path, value
    elif id(value) not in seen:
        seen.add(id(value))
        for key, each in items:
            if type(each) not in _PLAIN:
                yield from _walk(each, f"{path}[{key!r}]", seen)


def contents(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """All but the containers, by path. What is under a name that begins with `_` comes last."""
    names = sorted(attributes, key=lambda name: name.startswith("_"))
    seen: set[int] = set()
    return {path: each for name in names for path, each in _walk(attributes[name], name, seen)}


def parameter_paths(attributes: Mapping[str, Any]) -> dict[Tensor, str]:
    """The first path of each tensor that can learn."""
    paths: dict[Tensor, str] = {}
    for path, each in contents(attributes).items():
        if isinstance(each, Tensor) and each.requires_grad:
            paths.setdefault(each, path)
        elif isinstance(each, nn.Module):
            for name, parameter in each.named_parameters():
                paths.setdefault(parameter, f"{path}.{name}")
    return paths


def saved(value: Any) -> Any:
    """With the `state_dict` of anything that has one in its place."""
    if hasattr(value, "state_dict"):
        return value.state_dict()
    if isinstance(value, Agent | Network):
        return rivals.saved(value if isinstance(value, Agent) else Agent(NETWORK, value))
    if (items := _items(value)) is None:
        return value
    if isinstance(value, dict):
        return {key: saved(each) for key, each in items}
    return (tuple if isinstance(value, tuple) else list)(saved(each) for _, each in items)


def _kind(value: Any) -> str | None:
    match value:
        case Model():
            return value.blueprint.label
        case Agent():
            return AGENT
        case Network():
            return NETWORK
        case Unmade():
            return value.kind
    return type(value).__name__ if hasattr(value, "state_dict") else None


def kinds(attributes: Mapping[str, Any]) -> dict[str, tuple[str, str]]:
    """For each thing that is not saved as it is: its kind, and its first path, as it may be held in several places."""
    first: dict[int, str] = {}
    found = {}
    for path, each in contents(attributes).items():
        if kind := _kind(each):
            found[path] = kind, first.setdefault(id(each), path)
    return found


class Restorer:
    """Puts what was `saved` into what a new learner holds. A network that it lacks is copied from one of its kind."""

    def __init__(self, attributes: Mapping[str, Any], kinds: Mapping[str, tuple[str, str]]) -> None:
        self.kinds = kinds
        self.models: dict[str, Model] = {}
        self.agents: list[Agent] = []
        for each in contents(attributes).values():
            if isinstance(each, Model):
                self.models.setdefault(each.blueprint.label, each)
            elif isinstance(each, Agent):
                self.agents.append(each)
        self.loaded: dict[str, Any] = {}  # by first path

    def restored(self, held: Any, saved: Any, path: str) -> Any:
        if path in self.kinds or (hasattr(held, "load_state_dict") and isinstance(saved, Mapping)):
            return self._loaded(held, saved, path)
        if isinstance(held, Tensor) and isinstance(saved, Tensor):
            if held.requires_grad or "[" not in path:
                held.data = saved.detach().to(held.device)  # in place, as an optimiser may hold it
                return held
            return saved.to(held.device)
        if (items := _items(saved)) is None:
            return saved
        before = dict(_items(held) or ())
        after = {key: self.restored(before.get(key), each, f"{path}[{key!r}]") for key, each in items}
        if isinstance(saved, dict):
            return defaultdict(held.default_factory, after) if isinstance(held, defaultdict) else after
        return deque(after.values(), held.maxlen) if isinstance(held, deque) else type(saved)(after.values())

    def _loaded(self, held: Any, saved: Any, path: str) -> Any:
        kind, first = self.kinds.get(path, ("", path))
        if first in self.loaded:
            return self.loaded[first]
        if kind in (AGENT, NETWORK):
            agent = rivals.restored(saved, self.models.values(), self.agents)
            held = Unmade(kind, saved) if agent is None else agent.policy if kind == NETWORK else agent
        elif hasattr(held, "load_state_dict") and not any(held is each for each in self.loaded.values()):
            held.load_state_dict(saved)
        elif kind in self.models:
            held = self.models[kind].holding(saved)
        else:
            held = Unmade(kind, saved)
        self.loaded[first] = held
        return held
