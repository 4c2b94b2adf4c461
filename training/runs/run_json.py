"""`run.json`: a run's game, algorithm and settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from duel_core import InputError
from duel_core.io import inputs, stored
from training import algorithms
from training.runs.checkpoints import FORMAT
from training.runs.digests import Origin, as_stored, builders
from training.runs.folder import SETTINGS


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
    """Return the contents of a run's `run.json`."""
    path = folder / SETTINGS
    about = stored.read(inputs.read_json(path), About, str(path), FORMAT)
    if about.format < 4:  # its digests were of another kind
        about.origins = (Origin(),)
    return about


def builders_again(about: About, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return from `given` the settings that are code, such as `network`, of which a run stores only the names.

    Each must have the name that it had, though its file may have moved.
    """
    keys = {*about.builders, *builders(about.settings)}
    for key in keys:
        stored_name = str(about.settings.get(key))
        given_name = str(as_stored(given).get(key))
        if given_name.rpartition(":")[2] != stored_name.rpartition(":")[2]:
            raise InputError(
                f"its {key} was {inputs.shown(stored_name)}; give that again, wherever its file is now, "
                f"as --set {key}=... or as the keyword {key}"
            )
    return {key: given.get(key) for key in keys}
