"""From what the user typed to the entries of a comparison: algorithms with their settings, all checked."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from duel_core import Game, InputError
from duel_core.io import inputs, memory, stored, user_code
from duel_core.io.sources import digest_of
from duel_core.registry import GAMES
from known_games.openspiel.game import PREFIX
from training import algorithms, settings
from training.comparison.evidence import Survey
from training.comparison.exports import SETTINGS_FORMAT
from training.comparison.parcel import Parcel
from training.comparison.tables import as_typed
from training.comparison.watch import Places
from training.recipe import LIMITS, Recipe
from training.runs import process
from training.runs.origin import Origin, as_stored, names_code, names_files, settings_digest
from training.runs.plan import new_recipe
from training.runs.snapshot import Snapshot, imported_state
from training.runs.start import start
from training.runs.trainer import SMALLER

ALGORITHM, LABEL = "algorithm", "label"
# The comparison sets these, alike for all. Each has what to tell a user who tries to.
RESERVED = dict.fromkeys(LIMITS, "every run has the budget of --moves or --minutes") | {
    "seed": "use --seeds and --first-seed",
    "threads": "every run has one thread, and --jobs is the number of runs at a time",
    "gradings": "use --gradings",
    "grade_every": "use --gradings",
}
UNPINNED = (*RESERVED, "device", "keep_checkpoints")
SHARED = ""  # the name of the workers of all the algorithms that bring in nothing of the user's

_KEY = r"[\w-]+\s*="
_STATED = re.compile(r"([\w-]+) ?= ?(\{[^}]*\}|[^\s()]*[^\s(),;])")  # a setting and its value, within a label


class Given(NamedTuple):
    algorithm: Any
    settings: dict[str, Any]
    file: str | None = None  # that holds it; `--set` then overrides its settings, and not the other way round


@dataclass(frozen=True)
class Entry:
    """An algorithm with all its settings chosen, as a worker gets it."""

    name: str
    typed: str  # the algorithm alone, as it is shown
    algorithm: Parcel  # its class, and the settings that are classes or functions
    settings: dict[str, Any]  # those that are shown
    chosen: dict[str, Any]  # and also those in a file that equal their defaults
    key: str  # the folder of its runs, which follows from the algorithm's name and its settings, and not from its label
    origin: Origin  # what each of its runs must have been made by
    source: str  # by which the ledger knows its runs, wherever they lie
    worker: str  # the name of those that may train it
    places: Places
    survey: Survey


class Contender:
    """An algorithm as the user gave it. Its code is read once, so an edit in the midst of a search changes nothing."""

    def __init__(self, game: Game, given: Given, shared: Mapping[str, Any], common: Mapping[str, Any]) -> None:
        _refuse_a_game(given.algorithm)
        self.game, self.common, self.kind = game, common, algorithms.find(given.algorithm)
        self.module, _, self.attribute = (name := algorithms.name_of(self.kind)).rpartition(":")
        as_given = self.module and isinstance(given.algorithm, str)
        self.reference = given.algorithm.strip() if as_given else name  # what to type for it
        self.typed = self.reference if as_given else self.kind.__name__ if self.module else name
        own, self.file = dict(given.settings), given.file
        label = str(own.pop(inputs.matching(LABEL, own) or LABEL, "")).strip()
        try:
            self.defaults = msgspec.to_builtins(as_stored(vars(new_recipe(game, self.kind, common))), enc_hook=str)
            own, shared = (settings.read(self.kind.Settings, each) for each in (own, shared))
            fixed = own | shared if given.file else shared | own
            self.objects = {key: value for key, value in fixed.items() if callable(value)}
            self.fixed: dict[str, Any] = msgspec.to_builtins(as_stored(fixed))
            if reserved := [key for key in self.fixed if key in RESERVED]:
                raise InputError(f"{reserved[0]} cannot be set: {RESERVED[reserved[0]]}")
            self.values = self._unusual(self.fixed) if given.file else dict(self.fixed)
            recipe = self._recipe({})
        except InputError as error:
            raise InputError(f"{self.typed}: {error}") from None
        label = _STATED.sub(self._restated, label)
        self.name = label or as_typed(self.typed, {key: self.values[key] for key in own if key in self.values})
        snapshot = Snapshot(self.kind, *self.objects.values())
        self.parcel = Parcel.of((self.kind, self.objects), snapshot)
        self.classes = digest_of(snapshot.digest, Snapshot(type(game)).digest)
        self.origin = Origin.of(game, self.kind, recipe)
        is_users = self.module or names_code(vars(recipe)) or names_files(vars(recipe))
        self.worker = self.name if is_users else SHARED
        file = user_code.file_of(self.kind.__module__) if self.module and self.kind.__module__ != "__main__" else ""
        self.places = Places(str(Path(file).parent if file else Path.cwd()), str(Path.cwd()))
        # What was named in text is what its file says. What was passed as an object must be just that.
        self.expected = imported_state(*self.objects.values(), *([] if as_given else [self.kind]))
        self.survey = Survey()

    def _restated(self, words: re.Match[str]) -> str:
        """A label's `clip=0.1`, with the value that its runs will have. No search may then change that setting."""
        try:
            stated = msgspec.to_builtins(settings.read(self.kind.Settings, {words[1]: words[2]}))
        except InputError:  # it is only text
            return words[0]
        (key,) = stated
        if key in RESERVED:
            return words[0]
        value = self.fixed.setdefault(key, self.defaults[key])
        return words[0] if value == stated[key] else as_typed("", {key: value})

    def _unusual(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in values.items() if value != self.defaults[key]}

    def _recipe(self, tuned: Mapping[str, Any]) -> Recipe:
        """Refuse all that `train` would. A user's algorithm is set up only in a worker, where it may crash."""
        game, kind = self.game, self.kind
        recipe: Any = new_recipe(game, kind, {**self.fixed, **tuned, **self.objects, **self.common})
        with memory.needed(kind.memory_needed(game, recipe), "a run", SMALLER), process.torch_set_up(recipe):
            if not self.module:
                start(kind(game, replace(recipe, varied_starts=0.0), 0))  # varied starts take a second to draw
        return recipe

    def entry(self, tuned: Mapping[str, Any] = {}) -> Entry:
        """With these settings beside those that were given."""
        values = self.values | self._unusual(tuned)
        key = re.sub(r"[^\w.=]+", "-", as_typed(self.attribute, dict(sorted(values.items()))), flags=re.ASCII)[:60]
        if self.module or values:
            identity = f"{Path(self.module).name}:{self.attribute}" if self.module else self.attribute
            key += "-" + hashlib.sha256(json.dumps([identity, values], sort_keys=True).encode()).hexdigest()[:8]
        recipe = settings_digest(self.game, vars(self._recipe(tuned)))
        whole = digest_of(self.classes, self.game.stamp(), recipe, self.survey.digest)
        origin = replace(self.origin, whole=whole)
        chosen = self.fixed | dict(tuned)
        workers = self.worker, self.places, self.survey
        return Entry(self.name, self.typed, self.parcel, values, chosen, key, origin, whole, *workers)

    def pinned(self, entry: Entry) -> dict[str, Any]:
        """Its table in a settings file: every setting, so that no later change of a default alters it."""
        used = msgspec.to_builtins(as_stored(vars(self._recipe(entry.chosen))), enc_hook=str)
        values = {key: value for key, value in used.items() if key not in UNPINNED}
        for key, value in values.items():
            if value is None and self.defaults[key] is not None:
                values[key] = "None"  # which TOML lacks
        return {ALGORITHM: self.reference, LABEL: self.name, **values}


def read(game: Game, given: Any, shared: Mapping[str, Any], common: Mapping[str, Any]) -> list[Contender]:
    """Each of `given` is an algorithm, text such as `mmd entropy=0.1`, an algorithm and its settings, or a TOML file.

    `shared` are the settings that the user gave them all, and `common` those that the comparison fixes.
    """
    found: list[Contender] = []
    for each in _grouped(_listed(given)):
        contender = Contender(game, each, shared, common)
        if twin := next((other for other in found if _identity(other) == _identity(contender)), None):
            cause = ", once --set has overridden the file" if contender.file and shared else ""
            raise InputError(f"{twin.name} is given twice{cause}; keep one, or give one another setting")
        if any(other.name == contender.name for other in found):
            raise InputError(f"two algorithms are named {contender.name}; add {LABEL}=NAME after one")
        found.append(contender)
    if not found:
        raise InputError(f"name an algorithm to compare, such as {algorithms.DEFAULT}")
    return found


def as_words(given: Any) -> list[str]:
    """What `read` was given, as a command's arguments."""

    def word(item: Any) -> str:
        if _is_pair(item):
            return as_typed(word(item[0]), as_stored(item[1]))
        return algorithms.name_of(item) if isinstance(item, type) else str(item)

    return list(map(word, _listed(given)))


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[1], Mapping)


def _listed(given: Any) -> Sequence[Any]:
    return [given] if isinstance(given, str | type | Path) else inputs.items(given, "algorithms")


def _identity(contender: Contender) -> Any:
    """Two of a file's algorithms may have won with the same settings."""
    return contender.classes, contender.parcel.modules, contender.fixed, contender.file and contender.name


def distinct(entries: Iterable[Entry]) -> list[Entry]:
    """Each with a folder and a record of its own."""
    found: list[Entry] = []
    for entry in entries:
        while any(each.key == entry.key for each in found):  # as for old/mine.py:Mine and new/mine.py:Mine
            entry = replace(entry, key=entry.key + "+")
        while any(each.source == entry.source for each in found):  # as for a copy that is not edited yet
            entry = replace(entry, source=entry.source + "+")
        found.append(entry)
    return found


def _from_file(path: str | Path) -> list[Given]:
    data = settings.read_file(path)
    tables = data.get("algorithms")
    if not (isinstance(tables, list) and all(isinstance(each, dict) and ALGORITHM in each for each in tables)):
        raise InputError(f'{path} must have a table headed [[algorithms]] for each, with a line like algorithm = "ppo"')
    stored.format_version({"format": 1} | data, str(path), SETTINGS_FORMAT)
    if data.pop("options"):
        raise InputError(f"{path} has options outside its [[algorithms]]; give each as --option")
    for key in sorted(data.keys() - {"format", "command", "algorithms"}):
        raise InputError(f"{path} has {key} outside its [[algorithms]]; give it in each, in --set, or as its own flag")
    return [Given(each.pop(ALGORITHM), each, str(path)) for each in tables]


def _refuse_a_game(name: Any) -> None:
    if isinstance(name, str) and (inputs.matching(name, GAMES) or name.strip().lower().startswith(PREFIX)):
        raise InputError(f"{name} is a game, and a comparison has only one; give each its own command and --out")


def _grouped(given: Sequence[Any]) -> list[Given]:
    """A setting belongs to the algorithm before it, in the same argument or an earlier one."""
    groups: list[Given] = []
    for item in given:
        if _is_pair(item):
            groups.append(Given(item[0], dict(item[1])))
            continue
        for word in re.split(rf"\s+(?={_KEY})", item.strip()) if isinstance(item, str) else [item]:
            if isinstance(word, str) and re.match(_KEY, word) and not _is_in_a_file(word):
                key, _, value = (part.strip() for part in word.partition("="))
                if not groups or groups[-1].file:
                    place = "after a file of algorithms" if groups else "before any algorithm"
                    raise InputError(f"{word} comes {place}; put it after one, or in --set for them all")
                if key in groups[-1].settings:
                    raise InputError(f"{key} is given twice for {groups[-1].algorithm}; name it again before each")
                groups[-1].settings[key] = value
            elif isinstance(word, str | Path) and str(word).lower().endswith(".toml"):
                groups += _from_file(word)
            else:
                groups.append(Given(word, {}))
    return groups


def _is_in_a_file(word: str) -> bool:
    """As `lr=3/mine.py:Mine` may be, and `opponents=bot.py:policy` is not."""
    file = word.rpartition(":")[0] if user_code.is_reference(word) else word
    return file.endswith((".py", ".toml")) and os.path.isfile(file)  # noqa: PTH113 - it never raises
