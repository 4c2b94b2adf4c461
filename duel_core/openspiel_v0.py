"""The environments of any small OpenSpiel game. `docs/known-games.md` says which games, and what a policy sees."""

from duel_core import register_envs
from known_games.openspiel.game import OpenSpiel

__all__ = ["batch_env", "env", "parallel_env"]

_envs = register_envs(OpenSpiel, __name__)
env = _envs.env
parallel_env = _envs.parallel_env
batch_env = _envs.batch_env
