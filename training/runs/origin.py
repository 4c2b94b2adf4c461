"""What made a run: its code, its settings and the agents that they name, as digests that hold wherever files lie."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from agents.loading.any_agent import CHAMPION, CHAMPIONS, file_at
from duel_core import Game
from duel_core.io.modules import is_ours
from duel_core.io.sources import Code, digest_of, is_reference
from duel_core.registry import name_of
from training.algorithms.protocol import Algorithm
from training.recipe import Recipe

INCIDENTAL = ("seed", "threads", "grade_every", "gradings", "keep_checkpoints")  # settings that make no other learner


@dataclass(frozen=True)
class Origin:
    """An empty digest is one that is not known or, for the first two, that of no code of the user's."""

    algorithm: str = ""
    game: str = ""
    whole: str = ""  # with the settings, and the revisions of the built-in classes

    @classmethod
    def of(cls, game: Game, kind: type[Algorithm], recipe: Recipe, here: bool = True) -> "Origin":
        """Of a run in this process, which may hold outdated modules; or else in a worker, which gets the files."""
        code = code_of(game, kind, recipe)
        algorithm, rules = (Code(*lineage(each)).instructions(as_imported=here) for each in (kind, type(game)))
        known = not (code.clashes or (here and code.outdated()))
        return cls(algorithm, rules, whole_digest(game, kind, recipe, code) if known else "")


def whole_digest(game: Game, kind: type[Algorithm], recipe: Recipe, code: Code) -> str:
    revisions = [vars(base)["revision"] for base in kind.__mro__ if "revision" in vars(base)]
    return digest_of(code.instructions(), code.values, game.stamp(), revisions, settings_digest(game, asdict(recipe)))


def lineage(kind: type) -> list[type]:
    """The user's own among an algorithm's or a game's class and its bases."""
    return [base for base in kind.__mro__ if issubclass(base, Algorithm | Game) and not is_ours(base.__module__)]


def code_of(game: Game, kind: type[Algorithm], recipe: Recipe) -> Code:
    return Code(*lineage(type(game)), *lineage(kind), kind.__name__, named=asdict(recipe))


def settings_digest(game: Game, settings: Mapping[str, Any]) -> str:
    """An agent's file counts by its contents, and a file of code not by its path."""

    def placeless(value: Any, key: str) -> Any:
        if isinstance(value, Mapping | list | tuple):
            return [placeless(each, key) for each in (value.items() if isinstance(value, Mapping) else value)]
        if not isinstance(value, str) or not value.strip():
            return float(value) if type(value) is int and abs(value) < 2**53 else value
        path = CHAMPIONS / name_of(game) if value.lower() == CHAMPION else Path(os.path.expanduser(value))  # noqa: PTH111
        if (file := file_at(path)) and (key == "opponents" or file.suffix in (".zip", ".safetensors")):
            with file.open("rb") as opened:
                return hashlib.file_digest(opened, "sha256").hexdigest()
        return Path(value).name if is_reference(value) else value

    return digest_of({key: placeless(value, key) for key, value in settings.items() if key not in INCIDENTAL})
