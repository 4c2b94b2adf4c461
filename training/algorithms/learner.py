"""What the neural algorithms share, so that comparisons differ in nothing else: settings, optimisers, checkpoints."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from msgspec import Meta
from torch import Tensor
from torch.optim import Optimizer

from duel_core import Game, InputError
from training.algorithms.parts.networks import MLP, Actor
from training.algorithms.parts.soap import Soap
from training.algorithms.protocol import Algorithm
from training.recipe import MAX_ROLLOUT, Count, Layers, Recipe, Schedule, Share, at

UNSAVED = ("game", "settings", "rng", "progress", "pace")
_SMALL = {"optimiser": "soap", "actor": (64, 64), "critic": (64, 64), "batch_size": 4096}


def _plain_values(kind: type) -> set[str]:
    plain = int | float | str | tuple | list | dict
    return {name for name, value in vars(kind).items() if isinstance(value, plain) and name[0] != "_"}


class Learner(Algorithm):
    """A checkpoint holds every attribute whose name does not begin with `_`: networks, optimisers and plain data."""

    @dataclass(frozen=True)
    class Settings(Recipe):
        varied_starts: Share = 0.0  # the share of games that begin in a random position
        start_pool: Annotated[int, Meta(ge=1, le=10**6)] = 32_768  # the starts, varied or not, that are drawn at set-up
        envs: Count = 2048  # games in play at once
        rollout: Count = 8  # the learner's moves in each of them between updates
        actor: Layers = (128, 128)  # the widths of the policy's hidden layers
        critic: Layers = (128, 128)  # and of the value network's
        batch_size: Annotated[int, Meta(ge=2, le=10**15)] = 2048  # moves in a gradient step, on average
        epochs: Count = 1  # passes over each rollout
        optimiser: Literal["adam", "soap"] = "adam"  # soap is Adam in a better basis
        learning_rate: Schedule = (2e-3, 2e-4)  # of every network

        def __post_init__(self) -> None:
            super().__post_init__()
            if not 2 <= self.envs * self.rollout <= MAX_ROLLOUT:
                given = f"{self.envs:,} × {self.rollout:,}"
                raise InputError(f"envs × rollout must be from 2 to {MAX_ROLLOUT:,}, not {given}")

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
    revision = 2

    def __init_subclass__(cls) -> None:
        """Refuse what looks like a setting and is none, as it would be ignored or left out of a run's record."""
        declared = getattr(cls.Settings, "__dataclass_fields__", {})
        for name in _plain_values(cls) & declared.keys():
            raise InputError(f"{cls.__name__}.{name} would be ignored: move it into the class's Settings")
        for name in _plain_values(cls.Settings) - declared.keys() - inspect.get_annotations(cls.Settings).keys():
            raise InputError(f"{name}, in the Settings of {cls.__name__}, needs a type, as in `{name}: float = 0.1`")

    def __init__(self, game: Game, settings: Any, seed: int) -> None:
        super().__init__(game, settings, seed)
        self.rng = np.random.default_rng(seed)
        self.progress = 0.0  # from 0 to 1 over the run
        self.pace = 0.0  # the share of the run that the last call to `learn` took
        self.round = 0
        self._begun = False

    def advance(self, progress: float) -> None:
        """The first thing that `learn` does."""
        self.pace = max(progress - self.progress, 0.0) if self._begun else 0.0
        self.progress, self._begun = progress, True

    def scheduled(self, setting: Schedule | float) -> float:
        """The present value of a setting that goes from one value to another over the run."""
        return at(setting, self.progress)

    def round_ends(self, rounds: int) -> bool:
        """Whether this call to `learn` should be the last of `self.round`, in a run of so many. Ask once in each."""
        before, self.round = self.round, int((self.progress + 1.5 * self.pace) * rounds)
        return self.round != before

    def new_actor(self, hidden: tuple[int, ...]) -> Actor:
        encoding = self.game.encoding(self.settings.encoding)
        return Actor((encoding.size, *hidden, encoding.actions), self.game.masked, self.rng, self.settings.device)

    def new_optimiser(self, network: MLP) -> Optimizer:
        weights = network.parameters()
        return Soap(weights) if self.settings.optimiser == "soap" else torch.optim.Adam(weights, fused=True)

    def gradient_step(self, optimiser: Optimizer, loss: Tensor) -> float:
        """At the present learning rate. Returns the loss."""
        optimiser.param_groups[0]["lr"] = self.scheduled(self.settings.learning_rate)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.item()

    def state(self) -> dict[str, Any]:
        held = {name: value for name, value in vars(self).items() if name not in UNSAVED and name[0] != "_"}
        return {name: value.state_dict() if hasattr(value, "state_dict") else value for name, value in held.items()}

    def restore(self, state: Mapping[str, Any]) -> None:
        for name, saved in state.items():
            held: Any = vars(self).get(name)
            if hasattr(held, "load_state_dict"):
                held.load_state_dict(saved)
            elif isinstance(held, Tensor) and isinstance(saved, Tensor):
                held.data = saved.detach().to(held.device)  # in place, as an optimiser may hold it
            else:
                setattr(self, name, saved)

    @classmethod
    def memory_needed(cls, game: Game, settings: Any) -> int:
        """A rollout, an update, and the copies of the weights."""
        encoding, moves = game.encoding(settings.encoding), settings.envs * (settings.rollout + 2)
        row, widths = encoding.size + encoding.actions, settings.actor + settings.critic
        rollout = moves * (2 * row + 4 * encoding.actions + 32) + settings.envs * (2 * row + 2 * max(widths))
        update = min(settings.batch_size, moves) * (2 * row + 12 * encoding.actions + 3 * sum(widths))
        weights = sum(a * b for layers in (settings.actor, settings.critic) for a, b in pairwise((row, *layers)))
        return 4 * (rollout + update + weights * (16 + getattr(settings, "past_selves", 0)))
