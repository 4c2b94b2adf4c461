"""`run.json`: a run's game, algorithm and settings."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from duel_core import InputError
from duel_core.io import inputs, stored
from training import algorithms
from training.runs.checkpoints import FORMAT
from training.runs.folder import SETTINGS
from training.runs.origin import Origin, as_stored, builders


@dataclass
class About:
    """The contents of `run.json`."""

    format: int
    game: str
    version: int
    options: dict[str, Any]
    settings: dict[str, Any]
    algorithm: str = algorithms.DEFAULT
    package: str = ""
    origins: tuple[Origin, ...] = (Origin(),)  # one more at each resume under other code
    builders: tuple[str, ...] = ()  # the settings that are code, and so must be given again


def read_about(folder: Path) -> About:
    path = folder / SETTINGS
    about = stored.read(inputs.read_json(path), About, str(path), FORMAT)
    return about if about.format >= 4 else replace(about, origins=(Origin(),))  # its digests were of another kind


def builders_again(about: About, given: Mapping[str, Any]) -> dict[str, Any]:
    """A file may have moved, so only the name within it must be the same."""
    again = {}
    for key in {*about.builders, *builders(about.settings)}:
        was, name = str(about.settings.get(key)), str(as_stored(given).get(key))
        if name.rpartition(":")[2] != was.rpartition(":")[2]:
            raise InputError(
                f"its {key} was {inputs.shown(was)}; give that again, wherever its file is now, "
                f"as --set {key}=... or as the keyword {key}"
            )
        again[key] = given.get(key)
    return again
