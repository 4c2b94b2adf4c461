"""What a learner holds in its attributes, in any lists and dicts: finding it, saving it, and putting it back.

A thing's *path* is the expression that reaches it, such as `pool[2]`.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from agents import Network
from duel_core import Agent, InputError
from training.algorithms.parts import rivals
from training.algorithms.parts.networks import Model

_PLAIN = (int, float, bool, str, bytes, type(None))
# These two labels are stored in checkpoints.
AGENT = "an agent"
NETWORK = "a NumPy network"


@dataclass
class Unrestored:
    """A placeholder for what a resume could not make. Only training refuses it, so the run's agent can still be had."""

    label: str
    saved: Any

    def state_dict(self) -> Any:
        return self.saved


def refuse_unrestored(attributes: Mapping[str, Any], learner: str) -> None:
    """Refuse to train on, if a resume has left a placeholder among the attributes."""
    for path, held in contents(attributes).items():
        if not isinstance(held, Unrestored):
            continue
        if held.label == AGENT:
            raise InputError(
                f"{learner} had the agent {held.saved['name']}, and a checkpoint holds no code: to resume, keep the "
                "result of agents.load for it in an attribute, made in __init__"
            )
        raise InputError(f"to be resumed, {learner} must make self.{path} in its __init__")


def _items(value: Any) -> dict[Any, Any] | None:
    """Return a container's items by their key or index, or None if the value is no container."""
    if isinstance(value, dict):
        return value
    if type(value) in (list, tuple, deque):
        return dict(enumerate(value))
    return None


def _walk(value: Any, path: str, visited: set[int]) -> Iterator[tuple[str, Any]]:
    """Yield the value with its path or, for a container, all that it holds but numbers and text."""
    items = _items(value)
    if items is None:
        yield path, value
    elif id(value) not in visited:
        visited.add(id(value))
        for key, item in items.items():
            if type(item) not in _PLAIN:
                yield from _walk(item, f"{path}[{key!r}]", visited)


def contents(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Return all that the attributes hold, by path. What is under a name that begins with `_` comes last."""
    names = sorted(attributes, key=lambda name: name.startswith("_"))
    visited: set[int] = set()
    return {path: held for name in names for path, held in _walk(attributes[name], name, visited)}


def parameter_paths(attributes: Mapping[str, Any]) -> dict[Tensor, str]:
    """Return the first path of each tensor that can learn."""
    paths: dict[Tensor, str] = {}
    for path, held in contents(attributes).items():
        if isinstance(held, Tensor) and held.requires_grad:
            paths.setdefault(held, path)
        elif isinstance(held, nn.Module):
            for name, parameter in held.named_parameters():
                paths.setdefault(parameter, f"{path}.{name}")
    return paths


def saved(value: Any) -> Any:
    """Return a value as a checkpoint holds it: with plain data in place of each network, optimiser and agent."""
    if hasattr(value, "state_dict"):
        return value.state_dict()
    if isinstance(value, Agent):
        return rivals.saved(value)
    if isinstance(value, Network):
        return rivals.saved(Agent(NETWORK, value))
    if isinstance(value, dict):
        return {key: saved(item) for key, item in value.items()}
    if type(value) is tuple:
        return tuple(map(saved, value))
    if type(value) in (list, deque):
        return list(map(saved, value))
    return value


def _label(value: Any) -> str | None:
    """Return text that says what to restore a value as, or None if it is saved as it is."""
    match value:
        case Model():
            return value.blueprint.label
        case Agent():
            return AGENT
        case Network():
            return NETWORK
        case Unrestored():
            return value.label
    return type(value).__name__ if hasattr(value, "state_dict") else None


def labels(attributes: Mapping[str, Any]) -> dict[str, tuple[str, str]]:
    """Return, by path, the label of each object that is not saved as it is, and the first path to that same object."""
    first_paths: dict[int, str] = {}
    labelled = {}
    for path, held in contents(attributes).items():
        label = _label(held)
        if label:
            labelled[path] = (label, first_paths.setdefault(id(held), path))
    return labelled


class Restorer:
    """Puts what was `saved` into a new learner's attributes. A network that it lacks is copied from one that fits."""

    def __init__(self, attributes: Mapping[str, Any], labels: Mapping[str, tuple[str, str]]) -> None:
        self.labels = labels
        self.models: dict[str, Model] = {}  # by label
        self.agents: list[Agent] = []
        for held in contents(attributes).values():
            if isinstance(held, Model):
                self.models.setdefault(held.blueprint.label, held)
            elif isinstance(held, Agent):
                self.agents.append(held)
        self.loaded: dict[str, Any] = {}  # by first path

    def restored(self, held: Any, saved: Any, path: str) -> Any:
        """Return what belongs at a path, from what the new learner holds there and what the checkpoint has."""
        if path in self.labels or (hasattr(held, "load_state_dict") and isinstance(saved, Mapping)):
            label, first_path = self.labels.get(path, ("", path))
            if first_path not in self.loaded:
                self.loaded[first_path] = self._load(held, saved, label)
            return self.loaded[first_path]
        if isinstance(held, Tensor) and isinstance(saved, Tensor):
            if held.requires_grad or "[" not in path:
                held.data = saved.detach().to(held.device)  # in place, as an optimiser may hold it
                return held
            return saved.to(held.device)

        saved_items = _items(saved)
        if saved_items is None:
            return saved
        held_items = _items(held) or {}
        items = {key: self.restored(held_items.get(key), item, f"{path}[{key!r}]") for key, item in saved_items.items()}
        if isinstance(saved, dict):
            return defaultdict(held.default_factory, items) if isinstance(held, defaultdict) else items
        if isinstance(held, deque):
            return deque(items.values(), held.maxlen)
        return type(saved)(items.values())

    def _load(self, held: Any, saved: Any, label: str) -> Any:
        """Return a network, an optimiser or an agent in its saved state, or a placeholder if none can be made."""
        if label in (AGENT, NETWORK):
            agent = rivals.restored(saved, self.models.values(), self.agents)
            if agent is None:
                return Unrestored(label, saved)
            return agent.policy if label == NETWORK else agent
        is_taken = any(held is loaded for loaded in self.loaded.values())
        if hasattr(held, "load_state_dict") and not is_taken:
            held.load_state_dict(saved)
            return held
        if label in self.models:
            return self.models[label].holding(saved)
        return Unrestored(label, saved)
