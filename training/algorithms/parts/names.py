"""Refusing a name in an algorithm's class that is nearly one that counts, as it would be ignored in silence."""

import difflib
import inspect
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from types import CodeType

from duel_core import InputError
from duel_core.registry import GAMES
from known_games.openspiel.game import PREFIX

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
CLOSE = 0.85  # of difflib's ratio


def is_built_in(kind: type) -> bool:
    return kind.__module__.startswith("training.algorithms.")


def _plain(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def _nearest(name: str, choices: Iterable[str]) -> str | None:
    spelt = {_plain(choice): choice for choice in choices}
    found = difflib.get_close_matches(_plain(name), spelt, 1, CLOSE)
    return spelt[found[0]] if found else None


def names_in(code: CodeType) -> Iterator[str]:
    """Those of the globals and the attributes that it may use."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def _used_by(kind: type) -> set[str]:
    """The names that the methods of a class mention."""
    used: set[str] = set()
    for member in vars(kind).values():
        function = getattr(member, "fget", None) or getattr(member, "func", None) or member
        if inspect.isfunction(function := inspect.unwrap(function)):
            used.update(names_in(function.__code__))
    return used


def refuse_near_misses(kind: type) -> None:
    """A member that the class's own code uses is a helper, whatever it is called."""
    meant = {name: hook for hook, others in HOOKS.items() if hasattr(kind, hook) for name in (hook, *others)}
    own = [base for base in kind.__mro__[:-1] if not is_built_in(base)]
    used = {name for base in own for name in _used_by(base)}
    written: set[str] = set()
    for base in own:
        written.update(vars(base))
        for name in vars(base):
            if name in HOOKS or name in used or name.startswith("_") or not (near := _nearest(name, meant)):
                continue
            if meant[near] not in written:
                raise InputError(
                    f"{base.__name__}.{name} would never be used: did you mean {meant[near]}? If not, call it _{name}"
                )


def refuse_misspelt_games(kind: type, names: Collection[str], in_play: str) -> None:
    """In a class's `defaults`. A name that is like no game's may be that of a user's game that is not loaded."""
    known = {*GAMES, PREFIX.rstrip(":"), in_play}
    with suppress(KeyError):
        known.update(PREFIX + name for name in sys.modules["pyspiel"].registered_names())
    for name in names:
        game = name.partition("(")[0]
        if name in known or game in known or (game.startswith(PREFIX) and not in_play.startswith(PREFIX)):
            continue
        near = in_play if _plain(game) in _plain(in_play) else _nearest(game, sorted(known))
        if near is not None:
            raise InputError(f"{kind.__name__}.defaults names {name!r}, which is no game: did you mean {near!r}?")
