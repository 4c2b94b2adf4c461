"""Sending a game or an algorithm to a worker."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from duel_core import InputError
from duel_core.io import inputs, user_code
from training.runs.snapshot import Snapshot


@dataclass(frozen=True)
class Parcel:
    """A pickle, with the user's modules that must be imported before it is opened."""

    pickled: bytes
    modules: tuple[tuple[str, str], ...]  # each one's file or name, and the folder to import it from

    @classmethod
    def of(cls, thing: Any, snapshot: Snapshot) -> "Parcel":
        try:
            pickled = cloudpickle.dumps(thing)
        except (TypeError, pickle.PicklingError) as error:
            cause = f"{inputs.shown(thing)} cannot be sent to a worker ({error}); define it in a file"
            raise InputError(cause) from None
        files_first = sorted(snapshot.modules, key=lambda module: (not module.startswith(user_code.FILE), module))
        return cls(pickled, tuple(map(_whereabouts, filter(user_code.file_of, files_first))))

    def open(self) -> Any:
        """Import the modules, and return what was pickled."""
        for typed, folder in self.modules:
            user_code.KEPT.add(user_code.import_module(typed, folder).__name__)
        return pickle.loads(self.pickled)


def _whereabouts(module: str) -> tuple[str, str]:
    """Return the file or the name by which a worker imports a module, and the folder in which it looks first."""
    file = Path(user_code.file_of(module))
    if module.startswith(user_code.FILE):
        return str(file), str(file.parent)
    if user_code.is_installed(str(file)):
        return module, ""
    location = file.parent if file.name == "__init__.py" else file
    return module, str(location.parents[module.count(".")])
