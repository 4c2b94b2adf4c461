"""From what the user typed to the entries of a comparison: algorithms with their settings, all checked."""

import hashlib
import json
import pickle
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cloudpickle
import msgspec

from duel_core import Game, InputError
from duel_core.io import inputs, memory, user_code
from duel_core.io.sources import Code
from duel_core.io.user_code import Parcel
from training import algorithms, settings
from training.algorithms.protocol import Algorithm
from training.comparison.tables import as_typed
from training.recipe import LIMITS, amend
from training.runs import process
from training.runs.origin import Origin, code_of, settings_digest
from training.runs.plan import default_recipe
from training.runs.trainer import SMALLER

LABEL = "label"
RESERVED = (*LIMITS, "seed", "threads", "gradings", "grade_every")  # the comparison sets these, alike for all

_KEY = r"[\w-]+\s*="


@dataclass(frozen=True)
class Entry:
    name: str
    typed: str  # the algorithm alone, as it is shown
    algorithm: Parcel
    settings: dict[str, Any]
    key: str  # the folder of its runs, which follows from the algorithm's name and its settings, and not from its label
    origin: Origin  # what each of its runs must have been made by
    source: str  # by which the ledger knows its runs, wherever they lie
    agents: str  # a digest of its settings, with the files of the agents that they name


def read(game: Game, given: Any, shared: Mapping[str, Any], common: Mapping[str, Any]) -> list[Entry]:
    """Each of `given` is an algorithm, text such as `mmd entropy=0.1`, or an algorithm and a dict of settings.

    `shared` are the settings that the user gave them all, and `common` those that the comparison fixes.
    """
    found: list[Entry] = []
    for algorithm, own in _grouped([given] if isinstance(given, str | type) else inputs.items(given, "algorithms")):
        entry = _entry(game, algorithm, own, shared, common)
        if twin := next((each for each in found if _is_same(each, entry)), None):
            raise InputError(f"{twin.name} is given twice; keep one, or give one another setting")
        if any(each.name == entry.name for each in found):
            raise InputError(f"two algorithms are named {entry.name}; add {LABEL}=NAME after one")
        while any(each.key == entry.key for each in found):  # as for old/mine.py:Mine and new/mine.py:Mine
            entry = replace(entry, key=entry.key + "+")
        while any(each.source == entry.source for each in found):  # as for a copy that is not edited yet
            entry = replace(entry, source=entry.source + "+")
        found.append(entry)
    if not found:
        raise InputError(f"name an algorithm to compare, such as {algorithms.DEFAULT}")
    return found


def _is_same(one: Entry, other: Entry) -> bool:
    files = [[source.path for source in each.algorithm.code.modules.values()] for each in (one, other)]
    return (one.key.rstrip("+"), one.origin, files[0]) == (other.key, other.origin, files[1])


def _grouped(given: Sequence[Any]) -> list[tuple[Any, dict[str, Any]]]:
    """A setting belongs to the algorithm before it, in the same argument or an earlier one."""
    groups: list[tuple[Any, dict[str, Any]]] = []
    for item in given:
        if isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[1], Mapping):
            groups.append((item[0], dict(item[1])))
            continue
        for word in re.split(rf"\s+(?={_KEY})", item.strip()) if isinstance(item, str) else [item]:
            if not (isinstance(word, str) and re.match(_KEY, word)) or _is_in_a_file(word):
                groups.append((word, {}))
                continue
            key, _, value = (part.strip() for part in word.partition("="))
            if not groups:
                raise InputError(f"{word} comes before any algorithm; put it after one, or in --set for them all")
            if key in groups[-1][1]:
                raise InputError(f"{key} is given twice for {groups[-1][0]}; name the algorithm again before each")
            groups[-1][1][key] = value
    return groups


def _is_in_a_file(word: str) -> bool:
    """As `lr=3/mine.py:Mine` may be, and `opponents=bot.py:policy` is not."""
    return user_code.is_reference(word) and Path(word.rpartition(":")[0]).is_file()


def _entry(
    game: Game, algorithm: Any, own: Mapping[str, Any], shared: Mapping[str, Any], common: Mapping[str, Any]
) -> Entry:
    kind, own = algorithms.find(algorithm), dict(own)
    label = str(own.pop(next((key for key in own if key.strip().lower() == LABEL), LABEL), "")).strip()
    module, _, attribute = algorithms.name_of(kind).rpartition(":")
    typed = attribute if not module else algorithm.strip() if isinstance(algorithm, str) else kind.__name__
    try:
        own = settings.read(kind.Settings, own)
        both = settings.read(kind.Settings, shared) | own
        if reserved := [key for key in both if key in RESERVED]:
            raise InputError(f"{reserved[0]} cannot be set: every run has one thread, and the same budget and seeds")
        values = msgspec.to_builtins(both)
        recipe = amend(default_recipe(game, kind), {**values, **common})
        _check(game, kind, recipe, built_in=not module)
        code = code_of(game, kind, recipe)
        for path in code.clashes:
            raise InputError(f"it needs {path} and another module of that name; rename one")
    except InputError as error:
        raise InputError(f"{typed}: {error}") from None
    key = re.sub(r"[^\w.=]+", "-", as_typed(attribute, dict(sorted(values.items()))), flags=re.ASCII)[:60]
    if module or values:
        identity = f"{Path(module).name}:{attribute}" if module else attribute
        key += "-" + hashlib.sha256(json.dumps([identity, values], sort_keys=True).encode()).hexdigest()[:8]
    name, origin = (
        label or as_typed(typed, {key: values[key] for key in own}),
        Origin.of(game, kind, recipe, here=False),
    )
    return Entry(name, typed, parcel(kind, code), values, key, origin, origin.whole, settings_digest(game, values))


def parcel(thing: Any, code: Code) -> Parcel:
    try:
        return Parcel(code, cloudpickle.dumps(thing))
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(f"{inputs.shown(thing)} cannot be sent to a worker ({error}); define it in a file") from None


def _check(game: Game, kind: type[Algorithm], recipe: Any, built_in: bool) -> None:
    """Refuse all that `train` would. A user's algorithm is set up only in a worker, where it may safely crash."""
    game.encoding(recipe.encoding)
    with memory.needed(kind.memory_needed(game, recipe), "a run", SMALLER), process.torch_set_up(recipe):
        if built_in:
            kind(game, replace(recipe, varied_starts=0.0), 0)  # starts take a second to draw
