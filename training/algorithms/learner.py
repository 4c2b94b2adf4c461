"""What the neural algorithms share, so that comparisons differ in nothing else: settings, optimisers, checkpoints."""

import inspect
import re
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from msgspec import Meta
from torch import Tensor, nn
from torch.optim import Optimizer

from duel_core import Agent, Game, InputError
from duel_core.io.inputs import shown
from training.algorithms.parts import attributes, optimisers, start
from training.algorithms.parts.names import is_built_in
from training.algorithms.parts.networks import Blueprint, Model, resolved
from training.algorithms.protocol import Algorithm
from training.recipe import MAX_ROLLOUT, Count, Layers, Recipe, Schedule, Share, at

UNSAVED = ("game", "settings", "rng", "progress")
NOTES = "learner.notes"  # in a state, beside the attributes: what the base needs to put them back
NETWORKS = ("network", "critic_network")
_SMALL = {"optimiser": "soap", "actor": (64, 64), "critic": (64, 64), "batch_size": 4096}


def _plain_values(kind: type) -> set[str]:
    plain = int | float | str | tuple | list | dict
    names = {name for name, value in vars(kind).items() if isinstance(value, plain) and name[0] != "_"}
    return names | (vars(kind).keys() & NETWORKS)


def read_only(name: str) -> Any:
    """An attribute that the base keeps as `_name`, so that a subclass cannot take it for one of its own."""

    def refuse(learner: Any, _value: Any) -> None:
        raise InputError(f"{type(learner).__name__} sets self.{name}, which the trainer keeps: give yours another name")

    return property(lambda learner: getattr(learner, f"_{name}"), refuse)


class Learner(Algorithm):
    """A checkpoint holds every attribute whose name does not begin with `_`: networks, optimisers and plain data."""

    @dataclass(frozen=True)
    class Settings(Recipe):
        varied_starts: Share = 0.0  # the share of games that begin in a random position
        start_pool: Annotated[int, Meta(ge=1, le=10**6)] = 32_768  # the starts, varied or not, that are drawn at set-up
        envs: Count = 2048  # games in play at once
        rollout: Count = 8  # the learner's moves in each of them between updates
        network: Any = None  # file.py:Class, a torch.nn.Module that is built in place of every stock MLP
        critic_network: Any = None  # and another for the value networks
        actor: Layers = (128, 128)  # the widths of the hidden layers of the policy's stock MLP
        critic: Layers = (128, 128)  # and of the value network's
        init: str | None = None  # an AGENT with whose weights a new run begins, and with its critic if it is a run
        batch_size: Annotated[int, Meta(ge=2, le=10**15)] = 2048  # moves in a gradient step, on average
        epochs: Count = 1  # passes over each rollout
        optimiser: Literal["adam", "soap"] = "adam"  # soap is Adam in a better basis
        learning_rate: Schedule = (2e-3, 2e-4)  # of every network

        def __post_init__(self) -> None:
            super().__post_init__()
            if not 2 <= self.envs * self.rollout <= MAX_ROLLOUT:
                given = f"{self.envs:,} × {self.rollout:,}"
                raise InputError(f"envs × rollout must be from 2 to {MAX_ROLLOUT:,}, not {given}")
            for name in NETWORKS:
                network = getattr(self, name)
                if isinstance(network, nn.Module):
                    raise InputError(f"{name} builds several networks, so give the class {type(network).__name__}")
                if not (network is None or isinstance(network, str) or callable(network)):
                    raise InputError(f"{name} must be file.py:Class, module:Class or a class, not {shown(network)}")

    defaults: ClassVar = {
        "sorts": _SMALL | {"varied_starts": 0.3},
        "mainspring": _SMALL | {"varied_starts": 0.25},
        "mainspring-crowded": _SMALL | {"varied_starts": 0.5},
        "mainspring-drawn": {
            "optimiser": "soap",
            "actor": (128, 128, 128),
            "batch_size": 8192,
            "varied_starts": 0.5,
            "start_pool": 100_000,
        },
        "openspiel": _SMALL | {"rollout": 4, "batch_size": 8192, "learning_rate": (0.01, 0.001)},
    }

    search: ClassVar = {"learning_rate": ((3e-4, 0.1), (3e-5, 0.02))}

    _saved: ClassVar[tuple[str, ...]] = ()  # attributes that a checkpoint holds, though their names begin with `_`

    pace = read_only("pace")  # the share of the run that the last call to `learn` took

    def __init_subclass__(cls) -> None:
        """Refuse what looks like a setting and is none, as it would be ignored or left out of a run's record."""
        super().__init_subclass__()
        declared = getattr(cls.Settings, "__dataclass_fields__", {})
        for name in _plain_values(cls) & declared.keys():
            raise InputError(f"{cls.__name__}.{name} would be ignored: move it into the class's Settings")
        for name in _plain_values(cls.Settings) - declared.keys() - inspect.get_annotations(cls.Settings).keys():
            raise InputError(f"{name}, in the Settings of {cls.__name__}, needs a type, as in `{name}: float = 0.1`")

    def __init__(self, game: Game, settings: Any, seed: int) -> None:
        super().__init__(game, settings, seed)
        self.rng = np.random.default_rng(seed)
        self.progress = 0.0  # from 0 to 1 over the run
        self._pace = 0.0
        self._begun = False
        # Rounds are counted at a mark that runs a little ahead of the progress, so that the last one ends too.
        self._mark = self._last_mark = self._marked_at = 0.0
        self._builders = {name: resolved(getattr(settings, name), name) for name in NETWORKS}
        self._adopted: dict[Tensor, Optimizer] = {}  # what a loss uses, and no other optimiser steps
        self._owned: set[Tensor] = set()  # what another optimiser is known to step
        self._in_parallel: bool | None = None

    def advance(self, progress: float) -> None:
        """The first thing that `learn` does."""
        if not self._begun:
            self._refuse_unmade()
        self._pace = max(progress - self.progress, 0.0) if self._begun else 0.0
        self._begun = True
        self.progress = progress
        self._last_mark = self._mark if progress >= self._marked_at else progress  # a resume may lengthen the run
        self._mark = max(progress + 1.5 * self._pace, self._last_mark)
        self._marked_at = progress

    def _refuse_unmade(self) -> None:
        name = type(self).__name__
        for path, each in attributes.contents(self._attributes()).items():
            if isinstance(each, attributes.Unmade) and each.kind == attributes.AGENT:
                raise InputError(
                    f"{name} had the agent {each.saved['name']}, and a checkpoint holds no code: to resume, keep the "
                    "result of agents.load for it in an attribute, made in __init__"
                )
            if isinstance(each, attributes.Unmade):
                raise InputError(f"to be resumed, {name} must make self.{path} in its __init__")

    def scheduled(self, setting: Schedule | float) -> float:
        """The present value of a setting that goes from one value to another over the run."""
        return at(setting, self.progress)

    def round_ends(self, rounds: int) -> bool:
        """Whether this call to `learn` is the last of a round, in a run of so many."""
        return min(int(self._mark * rounds), rounds) > min(int(self._last_mark * rounds), rounds)

    def round_progress(self, rounds: int) -> float:
        """From 0 to 1 over each of so many rounds."""
        return max(self.progress * rounds - int(self._last_mark * rounds), 0.0)

    def new_actor(self, hidden: tuple[int, ...] | None = None) -> Model:
        """A network with a logit for each action: the setting `network`, or else the stock MLP."""
        encoding = self.game.encoding(self.settings.encoding)
        widths = tuple(self.settings.actor if hidden is None else hidden)
        blueprint = Blueprint(self.game, encoding, self._builders["network"], widths, encoding.actions, True)
        return blueprint.build(int(self.rng.integers(2**62)), self.settings.device)

    def new_value_network(self, outputs: int, both_seats: bool = False) -> Model:
        """From the setting `critic_network`, or else `network`, or else the stock MLP."""
        encoding = self.game.encoding(self.settings.encoding)
        builder = self._builders["critic_network"] or self._builders["network"]
        blueprint = Blueprint(self.game, encoding, builder, tuple(self.settings.critic), outputs, False, both_seats)
        return blueprint.build(int(self.rng.integers(2**62)), self.settings.device)

    def new_optimiser(self, network: nn.Module | Tensor) -> Optimizer:
        """The one that the settings name. `gradient_step` gives it their learning rate."""
        named = [("", network)] if isinstance(network, Tensor) else network.named_parameters()
        return optimisers.new_optimiser(self.settings.optimiser, named, at(self.settings.learning_rate, 0))

    def gradient_step(self, optimiser: Optimizer, loss: Tensor, share: float = 1.0) -> float:
        """Step this optimiser, and whatever else the loss uses that has none. Returns the loss.

        Args:
            optimiser: If it is from `new_optimiser`, it gets the present learning rate.
            loss: A scalar.
            share: How much this loss counts, beside those of other steps.
        """
        stepped = [optimiser]
        if not is_built_in(type(self)):  # their losses use nothing else, and looking takes 3% of a run
            stepped += self._adopt(optimisers.leaves(loss) - optimisers.parameters_of(optimiser))
        for each in stepped:
            optimisers.set_rate(each, self.scheduled(self.settings.learning_rate))
            for parameter in optimisers.parameters_of(each):
                parameter.grad = None  # several times as fast as `zero_grad`
        loss.backward(torch.full_like(loss, share))
        for each in stepped:
            each.step()
        return loss.item()

    def _adopt(self, used: set[Tensor]) -> list[Optimizer]:
        """An optimiser for each of these tensors that is the learner's, and that no other optimiser has."""
        if new := used - self._owned - self._adopted.keys():
            held = self._attributes()
            for each in attributes.contents(held).values():
                if isinstance(each, Optimizer):
                    self._owned |= optimisers.parameters_of(each)
            paths = attributes.parameter_paths(held)
            for tensor in new - self._owned:
                if tensor in paths:
                    self._adopted[tensor] = self.new_optimiser(tensor)
                elif isinstance(tensor, nn.Parameter):
                    raise InputError(
                        f"a loss of {type(self).__name__} uses weights of the shape {tuple(tensor.shape)} that are in "
                        "none of its attributes: keep them in one to train them, or call requires_grad_(False)"
                    )
        return [self._adopted[tensor] for tensor in used if tensor in self._adopted]

    def together(self, first: Callable[[], Any], second: Callable[[], Any]) -> tuple[Any, Any]:
        """The results of two jobs. Once they are seen to share nothing, each gets a thread of its own."""
        if self._in_parallel and not self._adopted:
            with ThreadPoolExecutor(1) as pool:  # a new thread, as only that inherits the flushing of denormals
                later = pool.submit(second)
                return first(), later.result()
        result = first()
        if self._in_parallel is not None:
            return result, second()
        generator = torch.get_rng_state()
        results = result, second()
        drew = not torch.equal(generator, torch.get_rng_state())  # as dropout does, in an order that threads would vary
        models = [each for each in set(self._models().values()) if each.blueprint.builder is not None]
        weights = [weight for model in models for weight in model.parameters()]
        on_cpu = all(model.device == "cpu" for model in self._models().values())
        self._in_parallel = self.settings.threads > 1 and on_cpu and not drew and len(set(weights)) == len(weights)
        return results

    def _attributes(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in (*UNSAVED, "_adopted")}

    def _models(self) -> dict[str, Model]:
        return {path: each for path, each in attributes.contents(self._attributes()).items() if isinstance(each, Model)}

    def start_from(self, agent: Agent, state: Mapping[str, Any] | None = None) -> None:
        """Begin a new run with an agent's weights, in the policy and in each copy of it.

        Args:
            agent: What the setting `init` names.
            state: If that is a run, its algorithm's state. A value network takes the weights of its namesake there.
        """
        models = self._models()
        policy = next(model for model in models.values() if model.blueprint.is_policy)
        weights = {policy.blueprint.label: start.policy_weights(policy, agent, state)}
        for path, model in models.items():
            if state and path in state and not model.blueprint.is_policy and model.blueprint.label not in weights:
                start.refuse_misfit(model, state[path], agent.name)
                weights[model.blueprint.label] = state[path]
        for model in models.values():
            if model.blueprint.label in weights:
                model.load_state_dict(weights[model.blueprint.label])

    def state(self) -> dict[str, Any]:
        held = self._attributes()
        paths = attributes.parameter_paths(held) if self._adopted else {}
        adopted = {paths[tensor]: each.state_dict() for tensor, each in self._adopted.items() if tensor in paths}
        trained = {re.split(r"[.\[]", path)[0] for path in adopted}
        kept = {name: value for name, value in held.items() if name[0] != "_" or name in {*trained, *self._saved}}
        notes = {"kinds": attributes.kinds(kept), "adopted": adopted, "marks": (self._mark, self._marked_at)}
        return {name: attributes.saved(value) for name, value in kept.items()} | {NOTES: notes}

    def restore(self, state: Mapping[str, Any]) -> None:
        notes = state.get(NOTES, {})
        restorer = attributes.Restorer(self._attributes(), notes.get("kinds", {}))
        for name, saved in state.items():
            if name != NOTES:
                setattr(self, name, restorer.restored(vars(self).get(name), saved, name))
        self._begun = False
        self._mark, self._marked_at = notes.get("marks", (0.0, np.inf))
        for tensor, path in attributes.parameter_paths(self._attributes()).items():
            if path in notes.get("adopted", {}):
                self._adopted[tensor] = self.new_optimiser(tensor)
                self._adopted[tensor].load_state_dict(notes["adopted"][path])

    @classmethod
    def memory_needed(cls, game: Game, settings: Any) -> int:
        """A rollout, an update, and the copies of the weights."""
        encoding, moves = game.encoding(settings.encoding), settings.envs * (settings.rollout + 2)
        row, widths = encoding.size + encoding.actions, settings.actor + settings.critic
        rollout = moves * (2 * row + 4 * encoding.actions + 32) + settings.envs * (2 * row + 2 * max(widths))
        update = min(settings.batch_size, moves) * (2 * row + 12 * encoding.actions + 3 * sum(widths))
        weights = sum(a * b for layers in (settings.actor, settings.critic) for a, b in pairwise((row, *layers)))
        return 4 * (rollout + update + weights * (16 + getattr(settings, "past_selves", 0)))
