"""Putting a game in Gymnasium's and PettingZoo's registries."""

import gymnasium
import pettingzoo

from duel_core.game import Game


def register(kind: type[Game], module: str) -> None:
    """Register the envs that `module`, such as `sorts_env.sorts_v0`, defines."""
    gymnasium.register(
        f"{kind.name.capitalize()}-v{kind.version}",
        entry_point=f"{module}:GymEnv",
        vector_entry_point=f"{module}:GymVectorEnv",
        # The env checks its own call order, and the tests run the checker. Unwrapped, it shows `action_masks` itself.
        order_enforce=False,
        disable_env_checker=True,
    )
    name = module.replace(".", "/")
    pettingzoo.register("aec", name, entry_point=f"{module}:env")
    pettingzoo.register("parallel", name, entry_point=f"{module}:parallel_env")
