"""The environments of Dark Hex, version 0. `docs/phantom-games.md` gives their spaces and options."""

from duel_core import register_envs
from known_games.phantom.game import DarkHex

__all__ = ["batch_env", "env", "parallel_env"]

_envs = register_envs(DarkHex, __name__, {"dark-hex-abrupt": {"abrupt": True}})
env = _envs.env
parallel_env = _envs.parallel_env
batch_env = _envs.batch_env
