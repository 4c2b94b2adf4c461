"""An OpenSpiel policy as an agent.

The policy wants a state, and an agent is shown only observations at its own moves. So the agent makes a history that
fits them all. That may differ from the real one in what the seat has not seen, but has the same information state.
"""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from duel_core import Agent, Game, InputError, translation
from duel_core.adapters.open_spiel import BOTH, CHANCE, OVER, Node, SpielGame, load, pyspiel
from duel_core.chance import Chance
from known_games.openspiel.game import OpenSpiel

TURN_BASED = "turn_based_simultaneous_game"
SEEDS = 1 << 62

State = tuple[np.ndarray, np.ndarray]
Route = list[tuple[int, ...]]  # at each step, chance's outcome or the movers' actions


class Memory(NamedTuple):
    """The history that a seat has made up for one game, as far as its last move."""

    seat: int
    node: Node
    state: Any  # the same node in the policy's own game


def _answer(policy: Any, state: Any, seat: int) -> Mapping[int, float]:
    """Return a policy's probabilities, by action. Raise `LookupError` if it has none for this state."""
    if isinstance(policy, pyspiel.Policy) and not inspect.isfunction(type(policy).action_probabilities):  # in C++
        try:
            pairs = pyspiel.Policy.get_state_policy(policy, state, seat)  # subclasses hide this form of the method
        except pyspiel.SpielError as error:
            raise LookupError(error) from None
        if not pairs:
            raise LookupError("its answer is empty")
        return dict(pairs)
    try:
        inspect.signature(policy.action_probabilities).bind(state, seat)
    except TypeError:
        if state.is_simultaneous_node():
            raise InputError(
                f"both seats move at once here, so {type(policy).__name__}.action_probabilities must take a player_id "
                "after the state; or make the policy on pyspiel.convert_to_turn_based(game)"
            ) from None
        return policy.action_probabilities(state)
    return policy.action_probabilities(state, seat)


def _ask(policy: Any, state: Any, seat: int, mask: np.ndarray) -> np.ndarray:
    """Return a policy's checked probabilities in one state, as a row with a column for each action."""
    name = type(policy).__name__
    if seat not in getattr(policy, "player_ids", (0, 1)):
        raise InputError(f"{name} is seated as player {seat}, but its player_ids are {policy.player_ids}")
    if state.current_player() == 1 - seat:  # in `convert_to_turn_based`, where any move can stand for the rival's
        state.apply_action(0)
    try:
        chosen = _answer(policy, state, seat)
    except LookupError as error:
        raise InputError(
            f"{name} has no entry for {state.information_state_string(seat)!r}, as player {seat}. An agent plays both "
            "seats: this policy may be for one seat, as a best response is, or for another game"
        ) from error
    probs = np.array([chosen.get(action, 0.0) for action in range(len(mask))], np.float64) * mask
    if not (probs.min() >= 0 and abs(probs.sum() - 1) < 0.01):
        raise InputError(f"{name} must give the legal actions probabilities that sum to 1, not {probs.sum():g}")
    return probs / probs.sum()


@dataclass(eq=False)
class KnownPolicy:
    """A policy in one of OpenSpiel's own games. It needs no memory, as an observation is a whole information state."""

    game: OpenSpiel
    policy: Any
    costly: bool

    def __call__(self, observations: Any, masks: np.ndarray) -> np.ndarray:
        states, seats = translation.recall(self.game, observations, None)
        _, firsts, inverse = np.unique(states["posed"], return_index=True, return_inverse=True)
        probs = np.full((len(firsts), masks.shape[1]), 1 / masks.shape[1])  # for a seat that waits
        for index, row in enumerate(firsts):
            state = self.game.spiel_state(states["node"][row])
            if state.current_player() == seats[row]:
                probs[index] = _ask(self.policy, state, int(seats[row]), masks[row])
        return probs[inverse]


@dataclass(eq=False)
class SpielPolicy:
    """An OpenSpiel policy in one of our games.

    Its state has for each game a `Memory`, or None before its first move, and the seed of its next draw.
    """

    tree: SpielGame  # first, as unpickling it registers the game that the policy's may wrap
    played: Any  # the policy's own game: the tree, or its turn-based form
    policy: Any
    costly: bool
    greedy: bool = False

    def initial_state(self, games: int, rng: Any = None) -> State:
        return np.full(games, None), np.random.default_rng(rng).integers(SEEDS, size=games)

    def __call__(self, observations: Any, masks: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        memories, seeds = (part.copy() for part in state)
        states, _ = translation.recall(self.tree.game, observations, self.tree.recalled.name)
        probs = np.zeros(masks.shape)
        for row, observation in enumerate(np.asarray(observations)):
            memory = self._catch_up(memories[row], observation, states["board"][row])
            answer = _ask(self.policy, memory.state.clone(), memory.seat, masks[row])
            if self.tree.chance.simultaneous:
                probs[row] = answer
            else:  # no later observation need show which action was drawn, so draw it here
                rng = np.random.default_rng(seeds[row])
                action = int(answer.argmax() if self.greedy else rng.choice(len(answer), p=answer))
                seeds[row] = rng.integers(SEEDS)
                probs[row, action] = 1
                memory = self._follow(memory, [(action,)])
            memories[row] = memory
        return probs, (memories, seeds)

    def _follow(self, memory: Memory, route: Route) -> Memory:
        """Return the memory after the steps of this route."""
        node = memory.node
        state = memory.state.clone()
        for actions in route:
            node = self.tree.after(node, actions)
            if state.is_simultaneous_node():
                state.apply_actions(actions)
            else:
                for action in actions:
                    state.apply_action(action)
        return Memory(memory.seat, node, state)

    def _catch_up(self, memory: Memory | None, observation: np.ndarray, board: Any) -> Memory:
        """Return the memory, carried on to where its seat has this observation. A first observation tells the seat."""
        tree = self.tree

        def search(node: Node, seat: int, tried: set[str], moved: bool = True) -> Route | None:
            """Search depth first for a route from this node to the seat's next decision, with that observation."""
            if node.player == CHANCE:
                choices: Route = [(outcome,) for outcome, _ in node.outcomes]
            else:
                seen, text = tree.seen(node.position, seat, True)
                if node.player in (seat, BOTH) and moved:
                    return [] if np.abs(seen - observation).max() < 1e-5 else None
                if node.player == OVER or text in tried:
                    return None
                tried.add(text)
                choices = tree.chance.guesses(tree.states(node.position)[0]["board"], board, tree.encoding.name)
                if node.player != BOTH:
                    choices = [choice for choice in choices if choice[0] in tree.moves(node.position, node.player)]
            for choice in choices:
                rest = search(tree.after(node, choice), seat, tried)
                if rest is not None:
                    return [choice, *rest]
            return None

        openings = (Memory(seat, tree.new_initial_state().node, self.played.new_initial_state()) for seat in range(2))
        for start in [memory] if memory else openings:
            route = search(start.node, start.seat, set(), moved=start.node.player != BOTH)
            if route is not None:
                return self._follow(start, route)
        raise InputError(
            "an OpenSpiel policy must be asked for every move of its seat, from the opening on, and this observation "
            "does not follow from its last; it cannot play from a posed view, and `act` may need `reset()`"
        )


def _forms(game: Game) -> list[Any]:
    """Return the OpenSpiel games that stand for this one: a tree for each encoding, and any turn-based form of it."""
    chances = [chance for chance in Chance.__subclasses__() if chance.kind is type(game)]
    trees = [load(chance, {**game.options, "encoding": name}) for chance in chances for name in game.encodings]
    return [pyspiel.convert_to_turn_based(tree) for tree in trees if tree.chance.simultaneous] + trees


def _has_entry(policy: Any, state: Any) -> bool:
    """Return whether a C++ policy's own table has this state. Unless it is asked by a string, MCCFR's answers any."""
    seat = max(state.current_player(), 0)
    try:
        pairs = pyspiel.Policy.get_state_policy(policy, state.information_state_string(seat))
    except pyspiel.SpielError:
        return False
    if type(policy) is pyspiel.Policy:  # a solver's: games may share a string, but its entry lists every legal action
        return sorted(action for action, _ in pairs) == state.legal_actions(seat)
    return bool(pairs)


def _game_of(game: Game, policy: Any) -> Any:
    """Return the game of a C++ policy, which does not name it: the form whose first move is in the policy's table."""
    for form in _forms(game):
        if isinstance(policy, pyspiel.UniformPolicy | pyspiel.PreferredActionPolicy):  # these suit any game
            return form
        opening = form.new_initial_state()
        firsts = [opening.child(deal) for deal in opening.legal_actions()] if opening.is_chance_node() else [opening]
        if any(_has_entry(policy, state) for state in firsts):
            return form
    raise InputError(
        f"this C++ OpenSpiel policy has no entry for the first move of {game}: "
        "make it on `open_spiel_game`, under the same rule options"
    )


def _is_for_another_game(game: OpenSpiel, policy: Any) -> bool:
    """Return whether a C++ policy's table has nothing of this game. Some play evenly then, and would pass unnoticed."""
    nodes = game.tree.decisions["node"]
    if isinstance(policy, pyspiel.PartialTabularPolicy):
        table = policy.policy_table()
        return bool(table) and not any(game.spiel_state(node).information_state_string() in table for node in nodes)
    if type(policy) is pyspiel.Policy:  # a solver's
        firsts = nodes[game.tree.nodes["depth"][nodes] == 0]
        return not any(_has_entry(policy, game.spiel_state(node)) for node in firsts)
    return False


def _in_known_game(game: OpenSpiel, policy: Any, name: str, played: Any) -> Agent:
    """Return a policy as an agent in one of OpenSpiel's own games. `played` is the game that it names, if any."""

    def terms(spiel: Any) -> tuple[str, Any]:
        return spiel.get_type().short_name, spiel.get_parameters()

    if isinstance(played, pyspiel.Game) and terms(played) != terms(game.spiel):
        raise InputError(f"the OpenSpiel policy {name} plays {played}, not {game.spiel}")
    if not (game.tells_apart and game.by_string):
        raise InputError(f"{name} cannot be asked: in {game.spiel}, a tensor does not stand for one information state")
    if _is_for_another_game(game, policy):
        raise InputError(
            f"this C++ OpenSpiel policy has no entry for {game.spiel}: it is for another game, or untrained"
        )
    return Agent(name, KnownPolicy(game, policy, bool(getattr(policy, "costly", False))), verified=played is not None)


def read(game: Game, policy: Any) -> Agent:
    """Return an OpenSpiel policy as an agent, once it is shown to be for this game."""
    name = str(getattr(policy, "name", type(policy).__name__))
    played = getattr(policy, "game", None)
    if isinstance(game, OpenSpiel):
        return _in_known_game(game, policy, name, played)
    guessed = played is None and isinstance(policy, pyspiel.Policy)
    if guessed:
        played = _game_of(game, policy)
    if not isinstance(played, pyspiel.Game):
        raise InputError(f"the OpenSpiel policy {name} does not say which game it plays: set its attribute `game`")
    tree = played
    if played.get_type().short_name == TURN_BASED:
        parameters = played.get_parameters()["game"]
        tree = pyspiel.load_game(parameters.pop("name"), parameters)
    if not isinstance(tree, SpielGame) or tree.game != game:
        raise InputError(f"the OpenSpiel policy {name} plays {played}, not {game}")
    seated = SpielPolicy(tree, played, policy, bool(getattr(policy, "costly", False)))
    return Agent(name, seated, tree.recalled.name, verified=not guessed)  # type: ignore[arg-type]
