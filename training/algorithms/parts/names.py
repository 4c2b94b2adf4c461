"""Refusing a name in an algorithm's class that is nearly one that counts, as it would be ignored in silence."""

import difflib
import inspect
import sys
from collections.abc import Collection, Iterable, Iterator
from types import CodeType

from duel_core import InputError
from duel_core.registry import FAMILIES, GAMES, family_of

# What a subclass may override, with the names that the same thing has elsewhere.
HOOKS = {
    "Settings": ("config", "configuration", "hyperparameters", "params", "args", "options"),
    "defaults": ("default_settings", "game_defaults"),
    "search": ("search_space",),
    "loss": ("actor_loss", "policy_loss", "compute_loss", "loss_fn", "get_loss", "losses"),
    "targets": ("compute_targets", "get_targets", "advantages", "compute_advantages", "returns", "compute_returns"),
    "after_update": ("post_update", "on_update", "on_update_end", "after_step", "after_learn", "after_rollout"),
    "new_critic": ("make_critic", "build_critic"),
    "critic_values": (),
    "critic_loss": ("value_loss",),
    "agent": ("get_agent", "make_agent", "to_agent"),
    "state": ("state_dict", "get_state"),
    "restore": ("load_state_dict", "load_state", "set_state"),
    "learn": (),
    "memory_needed": (),
}
LEAST_SIMILARITY = 0.85  # of a name to the one that was meant, by difflib's ratio


def is_built_in(cls: type) -> bool:
    return cls.__module__.startswith("training.algorithms.")


def _normalised(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def _nearest(name: str, choices: Iterable[str]) -> str | None:
    """Return the choice that is spelt most like a name, or None if none is close."""
    by_spelling = {_normalised(choice): choice for choice in choices}
    matches = difflib.get_close_matches(_normalised(name), by_spelling, 1, LEAST_SIMILARITY)
    return by_spelling[matches[0]] if matches else None


def names_in(code: CodeType) -> Iterator[str]:
    """Yield the name of each global and attribute that this code, or a function within it, may use."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def _names_used_by(cls: type) -> set[str]:
    """Return the names that a class's methods and properties mention."""
    used: set[str] = set()
    for member in vars(cls).values():
        function = inspect.unwrap(getattr(member, "fget", None) or getattr(member, "func", None) or member)
        if inspect.isfunction(function):
            used.update(names_in(function.__code__))
    return used


def refuse_near_misses(cls: type) -> None:
    """Refuse a member that is named nearly as a hook is, unless the class also has that hook, or uses the member."""
    hook_of = {name: hook for hook, synonyms in HOOKS.items() if hasattr(cls, hook) for name in (hook, *synonyms)}
    users_classes = [base for base in cls.__mro__[:-1] if not is_built_in(base)]
    used = {name for base in users_classes for name in _names_used_by(base)}
    defined: set[str] = set()
    for base in users_classes:
        defined.update(vars(base))
        for name in vars(base):
            if name in HOOKS or name in used or name.startswith("_"):
                continue
            nearest = _nearest(name, hook_of)
            if nearest and hook_of[nearest] not in defined:
                advice = f"did you mean {hook_of[nearest]}? If not, call it _{name}"
                raise InputError(f"{base.__name__}.{name} would never be used: {advice}")


def refuse_misspelt_games(cls: type, names: Collection[str], in_play: str) -> None:
    """Refuse a key of a class's `defaults` that is nearly a game's name. Any other may be a game that is not loaded."""
    known = {*GAMES, *FAMILIES, in_play}
    if names and "pyspiel" in sys.modules:
        known.update(f"openspiel:{name}" for name in sys.modules["pyspiel"].registered_names())
    for name in names:
        game = name.partition("(")[0]
        of_another_family = family_of(game) not in (None, family_of(in_play))
        if name in known or game in known or of_another_family:
            continue
        meant = in_play if _normalised(game) in _normalised(in_play) else _nearest(game, sorted(known))
        if meant is not None:
            raise InputError(f"{cls.__name__}.defaults names {name!r}, which is no game: did you mean {meant!r}?")
