"""`register_envs`, the one call that gives a game every form of env."""

import sys
from collections.abc import Callable, Mapping
from inspect import Parameter, Signature
from types import ModuleType
from typing import Any, Protocol, cast

from duel_core.adapters.aec import TurnEnv
from duel_core.adapters.batch import BatchEnv
from duel_core.adapters.options import EVERY_ENV, ONE_SEAT, describer
from duel_core.adapters.parallel import SimultaneousEnv
from duel_core.adapters.single import SingleEnv
from duel_core.adapters.vector import CompiledVectorEnv
from duel_core.chance import Chance
from duel_core.game import Game
from duel_core.io.inputs import InputError
from duel_core.registry import gymnasium_id, register


class Envs(Protocol):
    """A module in which `register_envs` has defined a game's envs."""

    env: Callable[..., TurnEnv]
    raw_env: Callable[..., TurnEnv]
    parallel_env: Callable[..., SimultaneousEnv]
    batch_env: Callable[..., BatchEnv]
    text_env: Callable[..., Any]
    open_spiel_game: Callable[..., Any]
    GymEnv: type[SingleEnv]
    GymVectorEnv: type[CompiledVectorEnv]


def register_envs(
    game_class: type[Game],
    module: str,
    presets: Mapping[str, Mapping[str, Any]] = {},
    option_help: Mapping[str, str] = {},
) -> Envs:
    """Register a game under its name, and define its envs in a module, which is returned.

    The module gets `env`, `raw_env`, `parallel_env`, `batch_env`, `text_env`, `open_spiel_game`, `GymEnv` and
    `GymVectorEnv`. A game called `liars-dice` gets the Gymnasium id `LiarsDice-v0`, and each preset gets one too.

    Args:
        game_class: A subclass of `Game`.
        module: The module's name, usually `__name__`. For several games in one file, give each a name below the
            file's, such as `f"{__name__}.dice_v0"`. Those modules are created.
        presets: Further names, each with the rule options that it stands for.
        option_help: What `help` says of an env option, such as `encoding`, in place of the general text.
    """
    target = sys.modules.setdefault(module, ModuleType(module))
    takes = describer(game_class, **option_help)

    def define(name: str, form: Any, options: tuple[str, ...], summary: str) -> None:
        form.__name__ = form.__qualname__ = name  # pickle and Gymnasium find it by its module and its name
        form.__module__ = module
        form.__doc__ = summary
        setattr(target, name, takes(*options)(form))

    def text_env(**options: Any) -> Any:
        from duel_core.adapters.text_arena import TextEnv

        return TextEnv(game_class, **options)

    def open_spiel_game(**options: Any) -> Any:
        from duel_core.adapters import open_spiel

        chance = Chance.of(game_class)
        if chance is None:
            raise InputError(f"{game_class.name} has no `Chance`, which an OpenSpiel game needs")
        return open_spiel.load(chance, options)

    env_id = f"{module}:{gymnasium_id(game_class.name, game_class.version)}"
    num_envs = Parameter("num_envs", Parameter.POSITIONAL_OR_KEYWORD, annotation=int)
    define("env", _factory(TurnEnv, game_class), EVERY_ENV, "The PettingZoo AEC env: you play both seats, in turn.")
    define(
        "parallel_env",
        _factory(SimultaneousEnv, game_class),
        EVERY_ENV,
        "The PettingZoo Parallel env: you play both seats at once. The action of a seat that waits is ignored.",
    )
    define(
        "batch_env",
        _factory(BatchEnv, game_class, num_envs),
        ("num_envs", *EVERY_ENV, "autoreset", "starts"),
        "Many games at once, in which you play both seats.",
    )
    define(
        "GymEnv",
        type("GymEnv", (SingleEnv,), {"kind": game_class}),
        ONE_SEAT,
        f'The env of `gymnasium.make("{env_id}")`: you play one seat, against an opponent.',
    )
    define(
        "GymVectorEnv",
        type("GymVectorEnv", (CompiledVectorEnv,), {"kind": game_class}),
        ("num_envs", *ONE_SEAT, "starts", "threads", "autoreset_mode", "copy"),
        f'The env of `gymnasium.make_vec("{env_id}", num_envs)`: one seat of many games.',
    )
    define("text_env", text_env, ("reward", "illegal", "costs"), "The TextArena env. It needs the `text` extra.")
    define(
        "open_spiel_game",
        open_spiel_game,
        ("encoding",),
        f"The `pyspiel.Game`, which this call registers as `python_{game_class.name}`. It needs the `openspiel` extra.",
    )
    vars(target)["raw_env"] = target.env  # the env makes its own checks, so it has no wrapper to leave off
    register(game_class, module, presets)
    return cast(Envs, target)


def _factory(adapter: Callable[..., Any], game_class: type[Game], *positional: Parameter) -> Callable[..., Any]:
    """A function that makes this adapter for this game. A family's option, such as `game_string`, is positional too."""
    parameters = list(positional)
    if game_class.family_option is not None:
        parameters.append(Signature.from_callable(game_class).parameters[game_class.family_option])
    parameters.append(Parameter("options", Parameter.VAR_KEYWORD, annotation=Any))
    signature = Signature(parameters, return_annotation=adapter)

    def make(*args: Any, **kwargs: Any) -> Any:
        named = signature.bind(*args, **kwargs).arguments
        options = named.pop("options", {})
        return adapter(game_class, **named, **options)

    vars(make)["__signature__"] = signature
    return make
