"""What made a run: the user's code and the settings, as digests that hold wherever files lie."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents.loading.any_agent import CHAMPION, CHAMPIONS, file_at
from duel_core import Game
from duel_core.io import user_code
from duel_core.io.sources import digest_of, file_digest, is_ours
from duel_core.registry import name_of
from training.algorithms.learner import NETWORKS
from training.algorithms.parts.networks import resolved
from training.algorithms.protocol import Algorithm
from training.recipe import Recipe
from training.runs.snapshot import Snapshot

INCIDENTAL = ("seed", "threads", "grade_every", "gradings", "keep_checkpoints")  # settings that make no other learner


@dataclass(frozen=True)
class Origin:
    algorithm: str = ""  # a digest of the user's code for it, if there is any
    game: str = ""  # the same
    whole: str = ""  # in a comparison: the digest by which that knows the run

    @classmethod
    def of(cls, game: Game, kind: type[Algorithm], recipe: Recipe) -> "Origin":
        networks = [resolved(value, key) for key, value in builders(vars(recipe)).items()]
        return cls(_code_digest(*lineage(kind), *networks), _code_digest(*lineage(type(game))))


def lineage(kind: type) -> list[type]:
    """The user's own among an algorithm's or a game's class and its bases."""
    return [base for base in kind.__mro__ if issubclass(base, Algorithm | Game) and not is_ours(base.__module__)]


def builders(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that are code, in text or as objects. A run stores only their names, and never imports those."""
    return {key: value for key, value in settings.items() if callable(value) or (key in NETWORKS and value)}


def _code_digest(*things: Any) -> str:
    """Of the user's files and notebook cells that these refer to."""
    if not things:
        return ""
    snapshot = Snapshot(*things)
    files = sorted(str(file_digest(user_code.file_of(module))) for module in snapshot.modules)
    return digest_of(files, sorted(snapshot.loose_code))


def leaves(value: Any) -> Iterator[Any]:
    """All that a setting holds, however deep in its lists and dicts, with their keys."""
    if isinstance(value, Mapping | list | tuple):
        for each in value.items() if isinstance(value, Mapping) else value:
            yield from leaves(each)
    else:
        yield value


def names_code(settings: Mapping[str, Any]) -> bool:
    """Whether they bring in code of the user's, such as a network or an opponent."""
    return any(callable(each) or (isinstance(each, str) and user_code.is_reference(each)) for each in leaves(settings))


def names_files(settings: Mapping[str, Any]) -> bool:
    """Whether they bring in an agent's file."""
    return any(isinstance(each, str) and each.strip() and _file_at(each) for each in leaves(settings))


def _file_at(typed: str) -> Path | None:
    return file_at(Path(os.path.expanduser(typed)))  # noqa: PTH111 - Path.expanduser raises for an unknown user


def as_stored(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With its name in place of each class or function."""
    return {key: _name_of(value) if callable(value) else value for key, value in settings.items()}


def _name_of(builder: Any) -> str:
    builder = getattr(builder, "func", builder)  # of a `functools.partial`
    return user_code.reference_to(builder if hasattr(builder, "__qualname__") else type(builder))


def settings_digest(game: Game, settings: Mapping[str, Any]) -> str:
    """An agent's file counts by its contents, and a file of code not by its path."""

    def placeless(value: Any, key: str) -> Any:
        if isinstance(value, Mapping | list | tuple):
            return [placeless(each, key) for each in (value.items() if isinstance(value, Mapping) else value)]
        if callable(value):
            return Snapshot(value).digest
        if not isinstance(value, str) or not value.strip():
            return float(value) if type(value) is int and abs(value) < 2**53 else value
        file = file_at(CHAMPIONS / name_of(game)) if value.lower() == CHAMPION else _file_at(value)
        if file and (key in ("opponents", "init") or file.suffix in (".zip", ".safetensors", ".onnx")):
            return file_digest(file)
        return Path(value).name if user_code.is_reference(value) else value

    counted = sorted(settings.keys() - INCIDENTAL)
    return digest_of([(key, placeless(settings[key], key)) for key in counted])
