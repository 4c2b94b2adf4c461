"""`openspiel:NAME`: an OpenSpiel game under our contract."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from duel_core.compiled.functions import NOBODY, SHARED
from duel_core.compiled.jit import Record
from duel_core.display.guide import Guide
from duel_core.game import Game
from duel_core.io import inputs
from duel_core.io.cache import Arrays, cached
from duel_core.io.inputs import InputError
from duel_core.solution import Solver
from duel_core.tree.grader import TreeGrader
from duel_core.tree.walk import Tree
from duel_core.view import Encoding, View, lay_out
from known_games.openspiel import rules
from known_games.openspiel.rules import NO_ROW, STATE, Rules
from known_games.openspiel.solution import KnownSolution
from known_games.openspiel.table import label, listed

PREFIX = "openspiel:"
ENCODING = "information"
BUILT_IN = {"phantom_ttt": "phantom-ttt", "dark_hex": "dark-hex"}  # OpenSpiel's games that we have in a quicker form
MAX_SOLVED_DECISIONS = 30_000
_WINNERS: dict[int, int | str | None] = {NOBODY: None, 0: 0, 1: 1, SHARED: "shared"}  # as a view names them


@dataclass(frozen=True)
class KnownView(View):
    """A position in one of OpenSpiel's games, as a seat or a spectator knows it."""

    mover: int | None
    winner: int | str | None  # a seat, or "shared"
    payoff: float | None  # player_0's
    seat: int | None  # whose view this is; None for a spectator
    information: str | None  # that seat's information state, in words


class OpenSpiel(Game):
    """A small two-player, zero-sum game of OpenSpiel's, played from its tree.

    Args:
        game_string: What `pyspiel.load_game` takes, such as `"liars_dice(dice_sides=4)"`.
    """

    name = "openspiel"
    version = 0
    functions = rules.FUNCTIONS
    state_dtype = STATE
    rungs = rules.RUNGS
    secret_option = "chance"
    family_option = "game_string"
    public_state = False
    rung_tables = np.zeros(0, np.int64), np.zeros((0, 0))

    arrays: Arrays
    tree: Tree
    tells_apart: bool  # whether a mover's tensor says which decision it faces
    by_string: bool  # whether OpenSpiel's string tells a mover just what its tensor does

    def __init__(self, game_string: str = "kuhn_poker") -> None:
        from known_games.openspiel.loading import Loaded  # which needs the extra

        if not isinstance(game_string, str) or not game_string.isascii() or not game_string.isprintable():
            raise InputError(f"an OpenSpiel game is named by text such as kuhn_poker, not {inputs.shown(game_string)}")
        game_string = game_string.removeprefix(PREFIX)
        try:
            self._loaded = loaded = Loaded(game_string)
            self.options = {"game_string": loaded.name}
            self.encodings = {ENCODING: Encoding(ENCODING, 0, loaded.actions, lay_out(information=loaded.size))}
            vars(self).update(_tabulated(self))
        except InputError as error:
            built_in = BUILT_IN.get(game_string.partition("(")[0].strip())
            advice = f"; the built-in games {built_in} and {built_in}-abrupt have its rules on 3×3" if built_in else ""
            raise InputError(f"{PREFIX}{game_string[:200]} cannot be played: {error}{advice}") from None

    @property
    def spiel(self) -> Any:
        """OpenSpiel's own game, in its turn-based form."""
        return self._loaded.spiel

    def kept(self, what: str, compute: Callable[[], Arrays]) -> Arrays:
        """The result of `compute`, which is kept on disk unless the game's code could change unseen."""
        from known_games.openspiel.loading import VERSION

        return compute() if self._loaded.from_python else cached(self, f"{what}, OpenSpiel {VERSION}", compute)

    def __eq__(self, other: Any) -> bool:
        """Equal games also have the same Python class, if any: one may be registered again with other rules."""
        return super().__eq__(other) and other._loaded.from_python == self._loaded.from_python

    __hash__ = Game.__hash__

    def _at(self, nodes: Any, posed: int = NO_ROW) -> np.ndarray:
        """A state at each of these nodes. With the row `posed`, a deal keeps to that information state."""
        states = np.zeros(len(nodes), STATE)
        states["posed"] = posed
        rules.place(self.rules, states, np.array(nodes, np.int64))
        return states

    def opening(self) -> np.ndarray:
        return self._at([0])

    def _information(self, row: int) -> str:
        """An information state in words: OpenSpiel's string, or else a list of the tensor's numbers."""
        table = self.rules[0]
        if not self.by_string:
            return listed(table.pieces[table.tensors[row]])
        return self.spiel_state(self._node_of(row)).information_state_string(int(table.seats[row]))

    def _node_of(self, row: int) -> int:
        """The first of the nodes that an information state stands for."""
        table = self.rules[0]
        return table.members[table.first_member[row]]

    def view(self, board: Record, seat: int | None, secret: int) -> KnownView:
        movers = int(board["movers"])
        return KnownView(
            mover=movers - 1 if movers else None,
            winner=_WINNERS[int(board["winner"])],
            payoff=None if movers else float(board["payoff"]),
            seat=seat,
            information=None if seat is None else self._information(secret),
        )

    def pose(self, view: Mapping[str, Any]) -> np.ndarray:
        inputs.fields(view, "a view", ("mover", "seat", "information"))
        if view["mover"] is None:
            raise InputError("the view shows a finished game, which cannot be played on")
        if view["seat"] is None:
            raise InputError("a spectator's view shows no position in this game: pass a seat's")
        seat, mover = (inputs.whole_number(view[key], key, 0, 1) for key in ("seat", "mover"))
        wanted = label(seat, seat == mover, str(view["information"]))
        place = self.arrays["labels"].searchsorted(wanted)
        if wanted not in self.arrays["labels"][place : place + 1]:
            raise InputError(f"seat {seat} has no information state {inputs.shown(view['information'])} in {self!r}")
        row = int(self.arrays["by_label"][place])
        return self._at([self._node_of(row)], row)

    def history(self, node: int) -> list[int]:
        """OpenSpiel's actions that lead to a node."""
        actions = self.tree.nodes["action"]
        parents = self.tree.nodes["parent"]
        history: list[int] = []
        while node:
            history.insert(0, actions.item(node))
            node = parents.item(node)
        return history

    def spiel_state(self, node: int) -> Any:
        """OpenSpiel's own state at a node."""
        state = self.spiel.new_initial_state()
        for action in self.history(node):
            state.apply_action(action)
        return state

    def secrets(self, state: np.ndarray) -> dict[str, Any]:
        """The history of the node at which play began, and the key from which chance draws after it."""
        return {"history": self.history(state[0]["start"]), "key": int(state[0]["key"])}

    def fix_secrets(self, state: np.ndarray, secrets: Any) -> None:
        nodes = self.tree.nodes
        posed = int(state[0]["posed"])
        history = inputs.items(inputs.fields(secrets, "chance", ("history",))["history"], "a history")
        node = 0
        for entry in history:
            action = inputs.whole_number(entry, "an action in a history", 0)
            first = int(nodes[node]["first"])
            possible = nodes["action"][first : first + nodes[node]["children"]].tolist()
            if action not in possible:
                raise InputError(f"the history has the action {action} where only {possible} can follow")
            node = first + possible.index(action)
        if nodes[node]["mover"] < 0:
            raise InputError("the history must end where a seat is to move")
        if posed != NO_ROW and posed not in nodes[node]["rows"]:
            raise InputError("the history contradicts the view")
        state[:] = self._at([node], posed)
        state["key"] = inputs.whole_number(secrets.get("key", 0), "chance's key", 0, rules.MAX_KEY)

    def elapsed(self, board: Record) -> int:
        return int(board["turn"])

    def is_first_move(self, board: Record) -> bool:
        return bool(board["turn"] == 0)

    def guide(self) -> Guide:
        return KnownGuide(self)

    def solver(self) -> Solver:
        return KnownSolver(self)


@lru_cache(maxsize=4)
def _tabulated(game: OpenSpiel) -> dict[str, Any]:
    """The attributes that follow from the tree. Equal games share them."""
    arrays = game.kept("tree", game._loaded.tabulate)
    table = Rules(*(arrays[name] for name in Rules._fields))
    tree = Tree(arrays["nodes"], arrays["decisions"])
    span = min(float(table.pieces.min()), 0.0), max(float(table.pieces.max()), 1.0)
    prints = table.prints[table.legal[table.by_print] != 0]  # the fingerprints of the movers' tensors, in order
    return {
        "arrays": arrays,
        "tree": tree,
        "rules": (table,),
        "encodings": {ENCODING: replace(game.encoding(), has_key=True, span=span)},
        "longest": int(tree.nodes["depth"].max()),
        "largest_payoff": float(np.abs(tree.nodes["payoff"]).max()) or 1.0,
        "tells_apart": bool((prints[1:] != prints[:-1]).all()),
        "by_string": bool(arrays["by_string"]),
    }


class KnownGuide(Guide):
    typing = "Type the number of one of OpenSpiel's actions."

    def text(self, view: KnownView) -> str:
        state = f"player_{view.mover} to move" if view.payoff is None else f"player_0 gets {view.payoff:g}"
        return state if view.information is None else f"{view.information.strip()}\n{state}"


class KnownSolver(Solver):
    game: OpenSpiel

    def why_unsolvable(self) -> str | None:
        decisions = len(self.game.tree.decisions)
        if decisions > MAX_SOLVED_DECISIONS:
            return f"the solver's limit is {MAX_SOLVED_DECISIONS:,} decisions, and this game has {decisions:,}"
        return None if self.game.tells_apart else "its tensor is the same in different information states"

    def solve(self, reward: str) -> KnownSolution:
        return _grader(self.game)

    def why_ungradable(self) -> None:
        return None

    def grader(self) -> TreeGrader:
        return _grader(self.game)


@lru_cache(maxsize=4)
def _grader(game: OpenSpiel) -> KnownSolution:
    """The game's grader, which is its solution too: it finds an equilibrium only when it is asked for one."""
    return KnownSolution(game, game.tree, game._at(game.tree.decisions["node"]))
