"""The environments of Mainspring, version 0. `docs/mainspring.md` gives their spaces, rewards and options."""

from typing import TYPE_CHECKING, Any

from duel_core.adapters.aec import TurnEnv
from duel_core.adapters.batch import BatchEnv
from duel_core.adapters.options import EVERY_ENV, ONE_SEAT, describer
from duel_core.adapters.parallel import SimultaneousEnv
from duel_core.adapters.single import SingleEnv
from duel_core.adapters.vector import CompiledVectorEnv
from mainspring_env.chance import MainspringChance
from mainspring_env.game import Mainspring

if TYPE_CHECKING:
    from duel_core.adapters.jax.env import JaxEnv

__all__ = ["batch_env", "env", "jax_env", "open_spiel_game", "parallel_env", "raw_env", "text_env"]

takes = describer(
    Mainspring,
    encoding='`"floor"`, the default, which is the position alone and can be graded exactly; or `"history"`, which '
    "adds both seats' last gears.",
    reward='Only `"outcome"`: +1 or −1 at the end.',
)


@takes(*EVERY_ENV)
def env(**options: Any) -> TurnEnv:
    """The PettingZoo AEC env: you play both seats, in turn."""
    return TurnEnv(Mainspring, **options)


raw_env = env  # it makes its own checks, so it has no wrapper to leave off


@takes(*EVERY_ENV)
def parallel_env(**options: Any) -> SimultaneousEnv:
    """The PettingZoo Parallel env: you play both seats at once. The action of a seat that waits is ignored."""
    return SimultaneousEnv(Mainspring, **options)


@takes("num_envs", *EVERY_ENV, "autoreset", "starts")
def batch_env(num_envs: int, **options: Any) -> BatchEnv:
    """Many games at once, in which you play both seats."""
    return BatchEnv(Mainspring, num_envs, **options)


@takes("encoding", "reward", "illegal", "starts")
def jax_env(**options: Any) -> "JaxEnv":
    """The JAX env, with Pgx's interface. It needs the jax extra, and cannot take `illegal="raise"`."""
    from duel_core.adapters.jax.env import JaxEnv
    from mainspring_env import jax_rules, jax_rungs

    return JaxEnv(jax_rules.MainspringRules, jax_rungs.rung, **options)


@takes("encoding")
def open_spiel_game(**options: Any) -> Any:
    """The `pyspiel.Game`, which this call registers as `python_mainspring`. It needs the `openspiel` extra."""
    from duel_core.adapters import open_spiel

    return open_spiel.load(MainspringChance, options)


@takes("reward", "illegal", "costs")
def text_env(**options: Any) -> Any:
    """The TextArena env. It needs the `text` extra."""
    from duel_core.adapters.text_arena import TextEnv

    return TextEnv(Mainspring, **options)


@takes(*ONE_SEAT)
class GymEnv(SingleEnv):
    """The env of `gymnasium.make("mainspring_env:Mainspring-v0")`: you play one seat, against an opponent."""

    kind = Mainspring


@takes("num_envs", *ONE_SEAT, "starts", "threads", "autoreset_mode", "copy")
class GymVectorEnv(CompiledVectorEnv):
    """The env of `gymnasium.make_vec("mainspring_env:Mainspring-v0", num_envs)`: one seat of many games."""

    kind = Mainspring
