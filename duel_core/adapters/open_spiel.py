"""Any game that has a `Chance`, as a registered OpenSpiel game.

Chance decides a secret only when it comes to light, so a state holds no secret of the future. A seat's information
state is what an agent with memory has in our envs: its observation and action at each of its moves, and its
observation now.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from duel_core import translation
from duel_core.chance import Chance
from duel_core.compiled.functions import Functions
from duel_core.compiled.jit import compiled
from duel_core.compiled.kernels import bound
from duel_core.io.inputs import InputError
from duel_core.view import observe, view_of

try:
    import pyspiel
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "OpenSpiel is missing: in the duel-envs folder, run  pip install '.[openspiel]'", name=error.name
    ) from error

CHANCE, BOTH, OVER = map(int, (pyspiel.PlayerId.CHANCE, pyspiel.PlayerId.SIMULTANEOUS, pyspiel.PlayerId.TERMINAL))
REMEMBERED = 1 << 14  # positions whose legal actions and observations are kept


class Node(NamedTuple):
    """All of a state. It never changes, so clones share it."""

    position: bytes  # the game's state record
    past: tuple[tuple[bytes, int, int], ...]  # the position, seat and action of each move so far
    player: int
    odds: Sequence[tuple[int, float]] = ()  # of chance's outcomes
    move: int | None = None  # that waits for chance

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


@compiled
def _play(functions: Functions, rules: np.ndarray, states: np.ndarray, seat: int, move: int) -> None:
    functions.play(rules[0], states[0], seat, move)


class SpielGame(pyspiel.Game):
    chance_kind: ClassVar[type[Chance]]  # `_registered` makes a subclass for each
    game_type: ClassVar[Any]

    def __init__(self, params: Mapping[str, Any]) -> None:
        options = {key: value for key, value in params.items() if value or key not in self.chance_kind.occasional}
        encoding = options.pop("encoding", None)
        self.game = game = self.chance_kind.kind.create(options, also=("encoding",))
        self.chance, self.encoding = self.chance_kind(game), game.encoding(encoding)
        self.recalled = game.encoding(self.chance.recalled or self.encoding.name)
        info = pyspiel.GameInfo(
            num_distinct_actions=self.encoding.actions,
            max_chance_outcomes=len(self.chance.names()),
            num_players=2,
            min_utility=-game.largest_payoff,
            max_utility=game.largest_payoff,
            utility_sum=0.0,
            max_game_length=game.longest // 2 if self.chance.simultaneous else game.longest,
        )
        super().__init__(self.game_type, info, _parameters(self.chance.parameters(), self.encoding.name))
        self.moves, self.seen = lru_cache(REMEMBERED)(self._moves), lru_cache(REMEMBERED)(self._seen)
        self._play = bound(_play, game.functions)
        self._root = self._arrive(game.opening(), ())

    def new_initial_state(self) -> "SpielState":
        return SpielState(self, self._root)

    def make_py_observer(self, kind: Any = None, params: Any = None) -> "Observer | None":
        """An observer of all that one seat knows, with or without recall. OpenSpiel expects None for any other kind."""
        if not isinstance(kind, pyspiel.IIGObservationType):  # with no type to give, C++ passes `params` first
            kind, params = pyspiel.IIGObservationType(perfect_recall=False), params or kind
        if params:
            raise InputError(f"an observer has no parameters, but got {params}")
        if not kind.public_info or kind.private_info != pyspiel.PrivateInfoType.SINGLE_PLAYER:
            return None
        return Observer(self, kind.perfect_recall)

    def resample(self, state: Any, player: int, sampler: Callable[[], float] | None = None) -> Any:
        """A state that the player cannot tell from this one, with any hidden move of its rival's drawn evenly.

        It also takes a state of `convert_to_turn_based(game)`, so it serves for `ISMCTSBot.set_resampler`.
        """
        if not self.chance.simultaneous or not (state.is_terminal() or state.current_player() == player == 1):
            return state.clone()
        history, known = state.history(), state.information_state_string(player)
        hidden = -1 - player if state.is_terminal() else -1  # a march may end before it has shown a whole move
        rng = np.random.default_rng(None if sampler is None else int(sampler() * 2**53))
        for action in rng.permutation(self.encoding.actions).tolist():
            history[hidden] = action
            if (twin := replay(state.get_game(), history)).information_state_string(player) == known:
                break
        return twin

    def states(self, position: bytes) -> np.ndarray:
        return np.frombuffer(bytearray(position), self.game.state_dtype)

    def _moves(self, position: bytes, seat: int) -> dict[int, int]:
        """The move that each legal action stands for."""
        moves = translation.recode(
            self.game, self.states(position), np.array([seat]), self.encoding, self.game.encoding()
        )
        return {action: move for action, move in enumerate(moves[0].tolist()) if move >= 0}

    def _seen(self, position: bytes, seat: int, recall: bool) -> tuple[np.ndarray, str]:
        """An observation, and the same as text: each part's numbers that are not 0."""
        encoding = self.recalled if recall else self.encoding
        observation = observe(self.game, self.states(position), np.array([seat]), encoding)[0][0]
        numbers, parts = observation.tolist(), []
        for name, part in encoding.layout.items():
            if found := [f"{at}" if n == 1 else f"{at}:{n:.6g}" for at, n in enumerate(numbers[part]) if n]:
                parts.append(f"{name}={','.join(found)}")
        return observation, " ".join(parts)

    def _arrive(self, states: np.ndarray, past: Any, settled: bool = False) -> Node:
        board = states[0]["board"]
        player = (OVER, 0, 1, BOTH)[board["movers"]]
        odds = () if settled or player == OVER else self.chance.odds(board, None)
        return Node(states.tobytes(), past, CHANCE if odds else player, odds)

    def after(self, node: Node, actions: Sequence[int]) -> Node:
        """Where chance's outcome leads, or an action of each mover."""
        players = (0, 1) if node.player == BOTH else (node.player,)
        if node.player == OVER:
            raise InputError("the game is over")
        if len(actions) != len(players):
            raise InputError(
                "both seats move here: use apply_actions" if len(players) == 2 else "use apply_action here"
            )
        for player, action in zip(players, actions, strict=True):
            if action not in (legal := dict(node.odds) if player == CHANCE else self.moves(node.position, player)):
                raise InputError(f"action {action} is illegal; the legal actions are {list(legal)}")

        states, past = self.states(node.position), node.past
        if node.player == CHANCE:
            self.chance.settle(states[0], node.move, actions[0])
            if node.move is not None:
                self._play(self.game.rules, states, past[-1][1], node.move)
            return self._arrive(states, past, settled=node.move is None)
        for seat, action in zip(players, actions, strict=True):
            move, past = self.moves(node.position, seat)[action], (*past, (node.position, seat, action))
            if node.player != BOTH and (odds := self.chance.odds(states[0]["board"], move)):
                return Node(node.position, past, CHANCE, odds, move)
            self._play(self.game.rules, states, seat, move)
        return self._arrive(states, past)

    def __reduce__(self) -> tuple[Any, ...]:
        """Unlike OpenSpiel's own way, this registers the game in the process that reads it."""
        return load, (self.chance_kind, self.get_parameters())

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class SpielState(pyspiel.State):
    def __init__(self, game: SpielGame, node: Node) -> None:
        super().__init__(game)
        self.node = node

    def current_player(self) -> int:
        return self.node.player

    def is_terminal(self) -> bool:
        return self.node.player == OVER

    def _legal_actions(self, player: int) -> list[int]:
        if player == BOTH:
            raise InputError("both seats move here: ask for legal_actions(player), or use convert_to_turn_based")
        return list(self.get_game().moves(self.node.position, player))

    def chance_outcomes(self) -> list[tuple[int, float]]:
        return list(self.node.odds)

    def _apply_action(self, action: int) -> None:
        self.node = self.get_game().after(self.node, [action])

    def _apply_actions(self, actions: list[int]) -> None:
        self.node = self.get_game().after(self.node, actions)

    def returns(self) -> list[float]:
        tree = self.get_game()
        payoff = tree.game.payoffs(tree.states(self.node.position)).item()
        return [payoff, 0.0 - payoff]

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> "SpielState":
        return self.get_game().resample(self, player, sampler)

    def _action_to_string(self, player: int, action: int) -> str:
        tree = self.get_game()
        return tree.chance.names()[action] if player == CHANCE else tree.game.action_name(action, tree.encoding.name)

    def __str__(self) -> str:
        tree = self.get_game()
        if self.node.player == CHANCE:
            return f"Chance decides, after [{self.history_str()}]"
        return tree.game.text(view_of(tree.game, tree.states(self.node.position), 0, None))

    def __reduce__(self) -> tuple[Any, ...]:
        return replay, (self.get_game(), self.history())


class Observer:
    """A seat's observation. With recall, the seat and each of its earlier observations and actions follow."""

    def __init__(self, game: SpielGame, recall: bool) -> None:
        self.recall, moves, size = recall, game.max_game_length(), (game.recalled if recall else game.encoding).size
        shapes: dict[str, tuple[int, ...]] = {"observation": (size,)}
        if recall:
            shapes |= {"seat": (2,), "observations": (moves, size), "actions": (moves, game.encoding.actions)}
        stops = np.cumsum([np.prod(shape) for shape in shapes.values()])
        self.tensor = np.zeros(stops[-1], np.float32)
        parts = np.split(self.tensor, stops[:-1])
        self.dict = {name: part.reshape(shape) for (name, shape), part in zip(shapes.items(), parts, strict=True)}

    def _remembered(self, state: SpielState, player: int) -> list[tuple[bytes, int]]:
        return [(position, action) for position, seat, action in state.node.past if seat == player and self.recall]

    def set_from(self, state: SpielState, player: int) -> None:
        seen = state.get_game().seen
        self.tensor.fill(0)
        self.dict["observation"][:] = seen(state.node.position, player, self.recall)[0]
        if self.recall:
            self.dict["seat"][player] = 1
        for index, (position, action) in enumerate(self._remembered(state, player)):
            self.dict["observations"][index] = seen(position, player, True)[0]
            self.dict["actions"][index, action] = 1

    def string_from(self, state: SpielState, player: int) -> str:
        seen = state.get_game().seen
        past = (
            f"{seen(position, player, True)[1]} -> {action}" for position, action in self._remembered(state, player)
        )
        return "\n".join((f"player_{player}", *past, seen(state.node.position, player, self.recall)[1]))


def replay(game: Any, history: Sequence[int]) -> Any:
    """The state with this history, in any OpenSpiel game of two."""
    state, actions = game.new_initial_state(), iter(history)
    for action in actions:
        if state.is_simultaneous_node():
            state.apply_actions([action, next(actions)])
        else:
            state.apply_action(action)
    return state


def _parameters(options: Mapping[str, Any], encoding: str) -> dict[str, Any]:
    """OpenSpiel's parameters hold no lists, and its game strings keep commas for themselves."""
    flat = {key: " ".join(map(str, value)) if isinstance(value, list) else value for key, value in options.items()}
    return {**flat, "encoding": encoding}


@cache
def _registered(chance: type[Chance]) -> type[SpielGame]:
    game, types = chance.kind(), pyspiel.GameType
    game_type = types(
        short_name=f"python_{game.name}_v{game.version}" if game.version else f"python_{game.name}",
        long_name=f"Python {game.name.capitalize()}",
        dynamics=types.Dynamics.SIMULTANEOUS if chance.simultaneous else types.Dynamics.SEQUENTIAL,
        chance_mode=types.ChanceMode.EXPLICIT_STOCHASTIC,
        information=types.Information.IMPERFECT_INFORMATION,
        utility=types.Utility.ZERO_SUM,
        reward_model=types.RewardModel.TERMINAL,
        max_num_players=2,
        min_num_players=2,
        provides_information_state_string=True,
        provides_information_state_tensor=True,
        provides_observation_string=True,
        provides_observation_tensor=True,
        parameter_specification=_parameters(game.options | dict.fromkeys(chance.occasional, ""), game.encoding().name),
    )
    # OpenSpiel lets go of this after Python has shut down. A function would be freed then, and crash; a class is not.
    kind = type(f"Spiel{chance.kind.__name__}", (SpielGame,), {"chance_kind": chance, "game_type": game_type})
    pyspiel.register_game(game_type, kind)
    return kind


def load(chance: type[Chance], options: Mapping[str, Any]) -> SpielGame:
    """The game under these rule options and `encoding`. From now on, `pyspiel.load_game` knows its name too."""
    return _registered(chance)(options)
