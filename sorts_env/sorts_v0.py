"""The environments of Sorts, version 0. `docs/sorts.md` gives their spaces, rewards and options."""

from typing import TYPE_CHECKING, Any

from duel_core import register_envs
from duel_core.adapters.options import describer
from sorts_env import chance  # noqa: F401 - OpenSpiel's adapter needs the game's `Chance`
from sorts_env.game import Sorts

if TYPE_CHECKING:
    from duel_core.adapters.jax.env import JaxEnv

__all__ = ["batch_env", "env", "jax_env", "open_spiel_game", "parallel_env", "raw_env", "text_env"]

_PRESETS = {"sorts-small": {"worths": [1, 2, 3, 4, 5]}}
_HELP = {
    "encoding": '`"case"`, the default, in which an action is a place; or `"letters"`, in which it is a marked letter '
    "or any dark sort. Agents learn `letters` far faster, and only those can be graded exactly.",
    "reward": '`"outcome"`, the default: +1, −1 or 0 at the end. Or `"margin"`: each pair\'s share of all points, as '
    "it is claimed.",
}

_envs = register_envs(Sorts, __name__, _PRESETS, _HELP)

# Type checkers and editors see only the names that are assigned.
env = raw_env = _envs.env
parallel_env = _envs.parallel_env
batch_env = _envs.batch_env
text_env = _envs.text_env
open_spiel_game = _envs.open_spiel_game
GymEnv = _envs.GymEnv
GymVectorEnv = _envs.GymVectorEnv


@describer(Sorts, **_HELP)("encoding", "reward", "illegal", "starts")
def jax_env(**options: Any) -> "JaxEnv":
    """The JAX env, with Pgx's interface. It needs the jax extra, and cannot take `illegal="raise"`."""
    from duel_core.adapters.jax.env import JaxEnv
    from sorts_env import jax_rules, jax_rungs

    return JaxEnv(jax_rules.SortsRules, jax_rungs.rung, **options)
