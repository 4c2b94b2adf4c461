"""The environments of Sorts, version 0. `docs/sorts.md` gives their spaces, rewards and options."""

from typing import TYPE_CHECKING, Any

from duel_core.adapters.aec import TurnEnv
from duel_core.adapters.batch import BatchEnv
from duel_core.adapters.options import EVERY_ENV, ONE_SEAT, describer
from duel_core.adapters.parallel import SimultaneousEnv
from duel_core.adapters.single import SingleEnv
from duel_core.adapters.vector import CompiledVectorEnv
from sorts_env.chance import SortsChance
from sorts_env.game import Sorts

if TYPE_CHECKING:
    from duel_core.adapters.jax.env import JaxEnv

__all__ = ["batch_env", "env", "jax_env", "open_spiel_game", "parallel_env", "raw_env", "text_env"]

takes = describer(
    Sorts,
    encoding='`"case"`, the default, in which an action is a place; or `"letters"`, in which it is a marked letter or '
    "any dark sort. Agents learn `letters` far faster, and only those can be graded exactly.",
    reward='`"outcome"`, the default: +1, −1 or 0 at the end. Or `"margin"`: each pair\'s share of all points, as it '
    "is claimed.",
)


@takes(*EVERY_ENV)
def env(**options: Any) -> TurnEnv:
    """The PettingZoo AEC env: you play both seats, in turn."""
    return TurnEnv(Sorts, **options)


raw_env = env  # it makes its own checks, so it has no wrapper to leave off


@takes(*EVERY_ENV)
def parallel_env(**options: Any) -> SimultaneousEnv:
    """The PettingZoo Parallel env: you play both seats at once. The action of a seat that waits is ignored."""
    return SimultaneousEnv(Sorts, **options)


@takes("num_envs", *EVERY_ENV, "autoreset", "starts")
def batch_env(num_envs: int, **options: Any) -> BatchEnv:
    """Many games at once, in which you play both seats."""
    return BatchEnv(Sorts, num_envs, **options)


@takes("encoding", "reward", "illegal", "starts")
def jax_env(**options: Any) -> "JaxEnv":
    """The JAX env, with Pgx's interface. It needs the jax extra, and cannot take `illegal="raise"`."""
    from duel_core.adapters.jax.env import JaxEnv
    from sorts_env import jax_rules, jax_rungs

    return JaxEnv(jax_rules.SortsRules, jax_rungs.rung, **options)


@takes("encoding")
def open_spiel_game(**options: Any) -> Any:
    """The `pyspiel.Game`, which this call registers as `python_sorts`. It needs the `openspiel` extra."""
    from duel_core.adapters import open_spiel

    return open_spiel.load(SortsChance, options)


@takes("reward", "illegal", "costs")
def text_env(**options: Any) -> Any:
    """The TextArena env. It needs the `text` extra."""
    from duel_core.adapters.text_arena import TextEnv

    return TextEnv(Sorts, **options)


@takes(*ONE_SEAT)
class GymEnv(SingleEnv):
    """The env of `gymnasium.make("sorts_env:Sorts-v0")`: you play one seat, against an opponent."""

    kind = Sorts


@takes("num_envs", *ONE_SEAT, "starts", "threads", "autoreset_mode", "copy")
class GymVectorEnv(CompiledVectorEnv):
    """The env of `gymnasium.make_vec("sorts_env:Sorts-v0", num_envs)`: one seat of many games."""

    kind = Sorts
