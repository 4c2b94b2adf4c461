"""Learning: the trainer, its algorithms and their comparison; and VecEnvs and a callback for stable-baselines3.

Names that need PyTorch are imported on first use.
"""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

from duel_core import Game, InputError

if TYPE_CHECKING:
    from training.algorithms.protocol import Algorithm
    from training.algorithms.self_play import SelfPlay
    from training.comparison.compare import compare
    from training.recipe import Schedule
    from training.runs.trainer import train
    from training.sb3.callback import LadderCallback
    from training.sb3.self_play import SelfPlayVecEnv
    from training.sb3.vec import DuelVecEnv

__all__ = [
    "Algorithm",
    "Interrupted",
    "LadderCallback",
    "Schedule",
    "SelfPlay",
    "compare",
    "self_play_env",
    "train",
    "vec_env",
]

_LAZY = {
    "Algorithm": "training.algorithms.protocol",
    "LadderCallback": "training.sb3.callback",
    "SelfPlay": "training.algorithms.self_play",
    "Schedule": "training.recipe",
    "compare": "training.comparison.compare",
    "train": "training.runs.trainer",
}
_PACKAGES = ("algorithms", "runs")


class Interrupted(KeyboardInterrupt):
    """Training stopped at a Ctrl-C or SIGTERM, after saving."""


class MissingExtraError(ImportError, InputError):
    pass


def require_extra() -> None:
    needed = ("torch", "stable_baselines3", "sb3_contrib", "tensorboard", "filelock", "optuna", "tomli_w")
    if missing := [name for name in needed if importlib.util.find_spec(name) is None]:
        raise MissingExtraError(
            f"training needs the train extra, as {missing[0]} is missing: "
            "in the duel-envs folder, run  pip install '.[train]'"
        )


def vec_env(game: "str | Game", num_envs: int = 1, **options: Any) -> "DuelVecEnv":
    """A native SB3 VecEnv: one seat of many games, against `opponent`. Options as for `make_vec`, and `seed`."""
    require_extra()
    from training.sb3.vec import DuelVecEnv

    return DuelVecEnv(game, num_envs, **options)


def self_play_env(game: "str | Game", num_envs: int = 1, **options: Any) -> "SelfPlayVecEnv":
    """Like `vec_env`, against the model that is given to its `play_as`."""
    require_extra()
    from training.sb3.self_play import SelfPlayVecEnv

    return SelfPlayVecEnv(game, num_envs, **options)


def __getattr__(name: str) -> Any:
    if name not in (*_LAZY, *_PACKAGES):
        raise AttributeError(f"module 'training' has no attribute {name!r}")
    require_extra()
    if name in _PACKAGES:
        return importlib.import_module(f"training.{name}")
    return getattr(importlib.import_module(_LAZY[name]), name)
