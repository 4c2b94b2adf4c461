"""The environments of Mainspring, version 0. `docs/mainspring.md` gives their spaces, rewards and options."""

from typing import TYPE_CHECKING, Any

from duel_core import register_envs
from duel_core.adapters.options import describer
from mainspring_env import chance  # noqa: F401 - OpenSpiel's adapter needs the game's `Chance`
from mainspring_env.game import Mainspring

if TYPE_CHECKING:
    from duel_core.adapters.jax.env import JaxEnv

__all__ = ["batch_env", "env", "jax_env", "open_spiel_game", "parallel_env", "raw_env", "text_env"]

_PRESETS = {"mainspring-crowded": {"floor": "crowded"}, "mainspring-drawn": {"floor": "drawn"}}
_HELP = {
    "encoding": '`"floor"`, the default, which is the position alone and can be graded exactly; or `"history"`, which '
    "adds both seats' last gears.",
    "reward": 'Only `"outcome"`: +1 or −1 at the end.',
}

_envs = register_envs(Mainspring, __name__, _PRESETS, _HELP)

# Type checkers and editors see only the names that are assigned.
env = raw_env = _envs.env
parallel_env = _envs.parallel_env
batch_env = _envs.batch_env
text_env = _envs.text_env
open_spiel_game = _envs.open_spiel_game
GymEnv = _envs.GymEnv
GymVectorEnv = _envs.GymVectorEnv


@describer(Mainspring, **_HELP)("encoding", "reward", "illegal", "starts")
def jax_env(**options: Any) -> "JaxEnv":
    """The JAX env, with Pgx's interface. It needs the jax extra, and cannot take `illegal="raise"`."""
    from duel_core.adapters.jax.env import JaxEnv
    from mainspring_env import jax_rules, jax_rungs

    return JaxEnv(jax_rules.MainspringRules, jax_rungs.rung, **options)
