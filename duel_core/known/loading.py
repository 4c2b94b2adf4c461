"""From an OpenSpiel game string to the arrays that play it, or to the reason why it is refused."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from duel_core.compiled.functions import MAX_ACTIONS
from duel_core.io.cache import Arrays
from duel_core.io.inputs import InputError, shown
from duel_core.known.rules import fingerprints
from duel_core.tree.walk import CHANCE, walk

try:
    import pyspiel
except ModuleNotFoundError as error:
    raise InputError("OpenSpiel is missing: in the duel-envs folder, run  pip install '.[openspiel]'") from error

VERSION = pyspiel.__version__
MAX_TENSOR_BYTES = 1 << 30
MAX_PARAMETER = 10_000  # OpenSpiel sizes tables by its parameters, unchecked
FILE_WORDS = {"file", "filename", "path", "root", "dir"}  # with which the name of a parameter that names a file ends


def _games_in(parameters: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """A game, and those that it wraps."""
    yield parameters
    for value in parameters.values():
        if isinstance(value, Mapping):
            yield from _games_in(value)


def _check_parameters(parameters: Mapping[str, Any], types: Mapping[str, Any]) -> None:
    """A stored file may name a game, so a name must not make OpenSpiel read a file."""
    if (name := parameters.get("name", "")) not in types:
        raise InputError(f"OpenSpiel has no game {shown(name)}; try kuhn_poker, leduc_poker, liars_dice or goofspiel")
    known = types[name].parameter_specification
    for key, value in parameters.items():
        if key != "name" and key not in known:
            raise InputError(f"{name} has no parameter {shown(key)}; choose from: {', '.join(known) or 'none'}")
        if key.split("_")[-1] in FILE_WORDS:
            raise InputError(f"its parameter {key} names a file, and a game's name must hold all of its rules")
        if isinstance(value, int) and abs(value) > MAX_PARAMETER:
            raise InputError(f"the limit for a parameter is {MAX_PARAMETER:,}, and {key} is {value:,}")


def _check_type(spiel: Any) -> None:
    kind, types = spiel.get_type(), pyspiel.GameType
    if spiel.num_players() != 2 or kind.dynamics == types.Dynamics.MEAN_FIELD:
        raise InputError(f"it is not for two players, but for {spiel.num_players()}")
    if kind.utility != types.Utility.ZERO_SUM:
        raise InputError("it is not zero-sum")
    if not (kind.provides_information_state_tensor and kind.provides_information_state_string):
        raise InputError("it has no information-state tensor")
    if kind.chance_mode == types.ChanceMode.SAMPLED_STOCHASTIC:
        raise InputError("its chance is sampled, so its tree cannot be listed")
    if spiel.num_distinct_actions() > MAX_ACTIONS:
        raise InputError(f"the limit is {MAX_ACTIONS} actions, and it has {spiel.num_distinct_actions():,}")


class Loaded:
    """An OpenSpiel game that has passed every check that needs no walk."""

    def __init__(self, text: str) -> None:
        types = {kind.short_name: kind for kind in pyspiel.registered_games()}
        try:
            parameters = pyspiel.game_parameters_from_string(re.sub(r"\s*([(),=])\s*", r"\1", text.strip()))
            for game in _games_in(parameters):
                _check_parameters(game, types)
            spiel = pyspiel.load_game(pyspiel.game_parameters_to_string(parameters))
            _check_type(spiel)
            in_turns = spiel.get_type().dynamics == pyspiel.GameType.Dynamics.SEQUENTIAL
            self.spiel = spiel if in_turns else pyspiel.convert_to_turn_based(spiel)
            self.actions, self.size = self.spiel.num_distinct_actions(), self.spiel.information_state_tensor_size()
        except (RuntimeError, IndexError) as error:  # as C++ raises them
            raise InputError(f"OpenSpiel says: {str(error).strip()[:300]}") from None
        defaults = types[parameters["name"]].parameter_specification
        chosen = {key: value for key, value in parameters.items() if key not in defaults or value != defaults[key]}
        self.name = pyspiel.game_parameters_to_string(chosen).removesuffix("()")  # one spelling for each game
        # The code of a game that is written in Python can change under the same name and version.
        games = (pyspiel.load_game(pyspiel.game_parameters_to_string(game)) for game in _games_in(parameters))
        self.is_fixed = all(type(game).__module__ == "pyspiel" for game in games)

    def tabulate(self) -> Arrays:
        """The tree, and a *row* for each information state of each seat, whether or not it is that seat's move."""
        rows: dict[tuple[int, int, str], int] = {}
        tensors = np.empty((MAX_TENSOR_BYTES // (4 * self.size), self.size), np.float32)

        def row_of(state: Any, mover: int, seat: int) -> int:
            key = seat, mover, state.information_state_string(seat)
            if key not in rows:
                if len(rows) == len(tensors):
                    raise InputError(f"the limit for all its information-state tensors is {MAX_TENSOR_BYTES:,} bytes")
                tensors[len(rows)] = state.information_state_tensor(seat)
                rows[key] = len(rows)
            return rows[key]

        try:
            root = self.spiel.new_initial_state()
            tree = walk(root, self.actions, lambda state, mover: (row_of(state, mover, 0), row_of(state, mover, 1)))
        except pyspiel.SpielError as error:
            raise InputError(f"OpenSpiel says: {str(error).strip()[:300]}") from None
        nodes, seen = tree.nodes, tensors[: len(rows)].copy()
        legal = np.zeros(len(rows), np.int64)
        legal[nodes["rows"][tree.decisions["node"], tree.decisions["seat"]]] = tree.decisions["legal"]
        shown = np.flatnonzero(nodes["mover"] != CHANCE)
        owners, prints = nodes["rows"][shown].ravel(), np.empty(len(rows), np.int64)
        fingerprints(seen, prints)
        by_print = np.lexsort((legal == 0, prints))
        texts = [text.encode() for _, _, text in rows]
        return {
            **tree._asdict(),
            "seen": seen,
            "legal": legal,
            "seats": np.array([seat for seat, _, _ in rows], np.int8),
            "members": shown[owners.argsort(kind="stable") // 2].astype(np.int32),
            "first_member": np.append(0, np.bincount(owners).cumsum()),
            "prints": prints[by_print],
            "by_print": by_print,
            "text": np.frombuffer(b"".join(texts), np.uint8),
            "first_letter": np.cumsum([0, *map(len, texts)]),
        }
