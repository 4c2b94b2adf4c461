"""The environments of any small OpenSpiel game. `docs/known-games.md` says which games, and what a policy sees."""

from typing import Any

from duel_core.adapters.aec import TurnEnv
from duel_core.adapters.batch import BatchEnv
from duel_core.adapters.options import EVERY_ENV, describer
from duel_core.adapters.parallel import SimultaneousEnv
from duel_core.adapters.single import SingleEnv
from duel_core.adapters.vector import CompiledVectorEnv
from duel_core.registry import register_envs
from known_games.openspiel.game import OpenSpiel

__all__ = ["batch_env", "env", "parallel_env"]

takes = describer(OpenSpiel)


@takes(*EVERY_ENV)
def env(game_string: str = "kuhn_poker", **options: Any) -> TurnEnv:
    """The PettingZoo AEC env: you play both seats, in turn."""
    return TurnEnv(OpenSpiel, game_string=game_string, **options)


@takes(*EVERY_ENV)
def parallel_env(game_string: str = "kuhn_poker", **options: Any) -> SimultaneousEnv:
    """The PettingZoo Parallel env: you play both seats at once. The action of a seat that waits is ignored."""
    return SimultaneousEnv(OpenSpiel, game_string=game_string, **options)


@takes("num_envs", *EVERY_ENV, "autoreset", "starts")
def batch_env(num_envs: int, game_string: str = "kuhn_poker", **options: Any) -> BatchEnv:
    """Many games at once, in which you play both seats."""
    return BatchEnv(OpenSpiel, num_envs, game_string=game_string, **options)


class GymEnv(SingleEnv):
    kind = OpenSpiel


class GymVectorEnv(CompiledVectorEnv):
    kind = OpenSpiel


register_envs(OpenSpiel, __name__)
