"""Beginning a run from an agent, under the setting `init`."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import agents
from training.algorithms.learner import Learner
from training.algorithms.protocol import Algorithm
from training.runs import checkpoints
from training.runs.about import read_about
from training.runs.folder import BEST, LATEST, holds_run
from training.runs.migrations import migrated


def start(algorithm: Algorithm) -> None:
    if isinstance(algorithm, Learner) and (init := algorithm.settings.init):
        algorithm.start_from(agents.load(algorithm.game, init), _state_in(Path(init).expanduser(), type(algorithm)))


def _state_in(folder: Path, kind: type[Learner]) -> Any:
    """That of a run's best agent, if it was kept, and otherwise its latest."""
    if not holds_run(folder):
        return None
    saved = checkpoints.read(folder / (BEST if (folder / BEST).is_file() else LATEST))
    if saved.state is None:
        return None
    return migrated(saved.state, saved.format, kind, SimpleNamespace(**read_about(folder).settings))
