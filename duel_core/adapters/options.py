"""The envs' options, described once for the docstring of every function that takes them."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

from duel_core.game import Game

Documented = TypeVar("Documented", bound=Callable[..., Any])

MEANINGS = {
    "game": 'A name such as `"sorts-small"`, `"file.py:Class"`, or a `Game`.',
    "seed": "The seed of the first reset.",
    "num_envs": "How many games are played at once.",
    "opponent": 'A rung\'s name, by default `"reader"`; `"ladder"`, an even mix of the scripted rungs; a policy; an '
    "`Agent`; or a dict from those to weights, from which each game draws one.",
    "seat": 'The learner\'s seat: `"random"`, the default; 0; or 1.',
    "encoding": "How a seat observes and acts. By default, the game's first.",
    "reward": '`"outcome"`, the default, which is paid at the end; or another of the game\'s `rewards`.',
    "illegal": 'What an illegal action gets. With `"replace"`, the default, a random legal one is played. With '
    '`"forfeit"` the game is lost. With `"raise"` it is a `ValueError`.',
    "render_mode": '`None`, the default; `"ansi"` for text; `"rgb_array"` for pictures; or `"human"` for a window.',
    "starts": "A list of views, from which each game draws its first position. `None` in the list is the opening.",
    "threads": "How many threads step the games, by default 1. It changes no game.",
    "autoreset": "By default a game that ends is dealt again in the same step. With `False` it stays finished.",
    "autoreset_mode": "Gymnasium's `NEXT_STEP`, the default; `SAME_STEP`; or `DISABLED`.",
    "copy": "With `False`, each step writes over the arrays that the last one returned.",
    "costs": 'With `False` the game is not solved, and `info["cost"]` is None.',
}
EVERY_ENV = ("encoding", "reward", "illegal", "render_mode")
ONE_SEAT = ("opponent", "seat", *EVERY_ENV)


def describer(game_class: type[Game] | None, **meanings: str) -> Callable[..., Callable[[Documented], Documented]]:
    """A decorator `takes(*names)`, which ends a docstring with those env options, and then the game's rule options.

    The rule options come from the `Args:` of the game's docstring. `meanings` replace entries of `MEANINGS`.
    """
    game_doc = inspect.getdoc(game_class) if game_class else None
    rules = (game_doc or "").partition("Args:\n")[2].partition("\n\n")[0]

    def takes(*names: str) -> Callable[[Documented], Documented]:
        def document(function: Documented) -> Documented:
            entries = (f"{name}: {(MEANINGS | meanings)[name]}" for name in names)
            lines = [textwrap.fill(entry, 116, initial_indent=" " * 4, subsequent_indent=" " * 8) for entry in entries]
            lines.append(rules or "    **options: Rule options.")
            function.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), "", "Args:", *lines])
            return function

        return document

    return takes
