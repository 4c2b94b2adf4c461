"""From what the user asked for to a run: a new one, or a stored one to go on with."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from duel_core import Game, InputError
from duel_core.io.inputs import typed
from duel_core.registry import GAMES, command_name, lookup, make_game, name_of, register
from training import algorithms
from training.algorithms import budget, defaults
from training.algorithms.protocol import Algorithm
from training.recipe import LIMITS, Recipe, amend
from training.runs import folder as folders
from training.runs import process
from training.runs.origin import as_stored, builders
from training.runs.run import Run
from training.settings import respelt

MAY_CHANGE = (*LIMITS, "device", "threads", "grade_every", "gradings", "keep_checkpoints")  # on a resume

Typed = Mapping[str, Any]


def default_recipe(game: Game, kind: type[Algorithm]) -> Recipe:
    return _recipe_for(game, defaults.default_recipe(game, kind), {})


def new_recipe(game: Game, kind: type[Algorithm], settings: Typed) -> Recipe:
    """The defaults with these settings laid over them, and with sizes that fit its budget."""
    default = _for_this_thread(default_recipe(game, kind))
    return budget.fitted(kind, _recipe_for(game, default, settings), default, respelt(kind.Settings, settings))


def _recipe_for(game: Game, recipe: Recipe, settings: Typed) -> Recipe:
    recipe = amend(recipe, settings)
    return replace(recipe, encoding=game.to_learn(recipe.encoding).name)


def _for_this_thread(recipe: Recipe) -> Recipe:
    """Outside the main thread, only a run's own thread can be timed."""
    return recipe if process.in_main_thread() else replace(recipe, threads=1)


def enrol(kind: type[Game]) -> None:
    """Register a class of the user's, which a run must find again."""
    known = GAMES.get(kind.name, {}).get(kind.version)
    if known is None or known.kind.__qualname__ == kind.__qualname__:  # as after a notebook's cell has run again
        register(kind)


@contextmanager
def new_run(game: str | Game, out: str | Path | None, algorithm: Any, options: Typed, settings: Typed) -> Iterator[Run]:
    """A run in a folder of its own, in which nothing is written yet."""
    game = make_game(game, **options)
    enrol(type(game))
    kind = algorithms.find(algorithms.DEFAULT if algorithm is None else algorithm)
    recipe = new_recipe(game, kind, settings)
    with folders.claim_next(name_of(game)) if out is None else folders.claim_unused(out) as folder:
        yield Run(folder, game, kind, recipe)


@contextmanager
def stored_run(
    game: str | Game, out: str | Path | None, algorithm: Any, options: Typed, settings: Typed
) -> Iterator[Run]:
    """The run in `out`. It is read only once its folder is held, so no other process can have gone further."""
    if out is None:
        raise InputError("--resume needs the run's folder, as --out")
    kind, asked = lookup(game, options)
    enrol(kind)
    with folders.claim_stored(out) as folder:
        run = Run.stored(folder, None if algorithm is None else algorithms.find(algorithm), settings, renewed=True)
        stored, before = run.game, run.recipe
        if (kind.name, kind.version, kind.__name__) != (stored.name, stored.version, type(stored).__name__):
            raise InputError(f"{folder} holds a run of {command_name(stored)}; give that as the game")
        if (other := make_game(stored, **asked)) != stored:
            raise InputError(f"{folder} holds a run of {stored!r}, not of {other!r}")
        recipe = _recipe_for(stored, _for_this_thread(before), settings)
        if changed := [key for key, now in vars(recipe).items() if key not in MAY_CHANGE and now != vars(before)[key]]:
            kept, free = ", ".join(changed), ", ".join(MAY_CHANGE)
            raise InputError(f"a resumed run keeps its {kept}; it may change only {free}")
        run.recipe = recipe
        yield run


def _beginning(run: Run) -> list[str]:
    name = algorithms.name_of(run.kind)
    return ["duel", "train", command_name(run.game), *(["--algorithm", name] if name != algorithms.DEFAULT else [])]


def resume_command(run: Run) -> str:
    again = as_stored(builders(vars(run.recipe)))
    flags = [word for key, name in again.items() for word in ("--set", f"{key}={name}")]
    return shlex.join([*_beginning(run), *flags, "--out", str(run.folder), "--resume"])


def option_flags(game: Game) -> list[str]:
    usual = make_game(name_of(game)).options
    changed = [f"{key}={typed(value)}" for key, value in game.options.items() if value != usual.get(key)]
    return [word for option in changed for word in ("--option", option)]


def _usual(run: Run) -> Recipe:
    """What the run would have had, if it had been given only its budget."""
    default = default_recipe(run.game, run.kind)
    limits = {limit: getattr(run.recipe, limit) for limit in LIMITS}
    return budget.fitted(run.kind, replace(default, **limits), default, ())


def command_of(run: Run) -> str:
    """The command that trains this run from scratch."""
    words, usual = _beginning(run) + option_flags(run.game), as_stored(asdict(_usual(run)))
    for key, value in as_stored(asdict(run.recipe)).items():
        if key == "opponents" and value != usual[key]:
            for agent, weight in value.items():
                words += ["--opponent", f"{agent}={str(weight).removesuffix('.0')}"]
        elif key in ("steps", "minutes", "seed") and value is not None:
            words += [f"--{key}", typed(value)]
        elif value is not None and (value != usual[key] or key in LIMITS):
            words += ["--set", f"{key}={typed(value)}"]
    return shlex.join(words)
