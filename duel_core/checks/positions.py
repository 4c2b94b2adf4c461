"""What must hold at each position: of its board, and of each seat's masks, observations and rungs."""

from itertools import product

import numpy as np

from duel_core.checks.probe import Probe, movers, part_names
from duel_core.compiled.functions import NOBODY, SHARED, Sight
from duel_core.engine.spaces import observation_space
from duel_core.game import PERFECT, Game
from duel_core.translation import can_recall
from duel_core.view import Encoding

RECALL_TOLERANCE = 0.002  # how near a recalled observation must come, as in `translation.recall`


def scripted(game: Game) -> list[str]:
    """The names of the rungs that need no solution."""
    return [rung for rung in game.rungs if rung != PERFECT]


class PositionChecks:
    """The checks that are made at every position of every game."""

    def __init__(self, probe: Probe) -> None:
        self.probe = probe
        self.game = probe.game
        self.spaces = {name: observation_space(self.game, self.game.encoding(name)) for name in self.game.encodings}
        self.by_key: dict[tuple[str, int], tuple[bytes, list[int]]] = {}  # each key's observation and legal actions

    def check(self, state: np.ndarray, dice: int) -> None:
        """Check the board, and in each encoding each seat's observation and a mover's actions, rungs and key."""
        self._check_board(state[0]["board"])
        for seat in range(2):
            sight = self.probe.sight(state, seat)
            moving = seat in movers(state)
            for encoding in self.game.encodings.values():
                actions = self._check_actions(sight, encoding) if moving else []
                observation = self._check_observation(sight, encoding)
                if moving and encoding == self.game.encoding():
                    self._check_rungs(sight, actions, dice)
                if moving and encoding.has_key:
                    self._check_key(sight, encoding, observation, actions)

    def check_recall(self, state: np.ndarray, dice: int) -> None:
        """In a game that has `recall`, check it on both seats' observations of an unfinished position."""
        if movers(state) and can_recall(self.game):
            for seat, encoding in product(range(2), self.game.encodings.values()):
                self._check_recall(self.probe.sight(state, seat), encoding, seat in movers(state), dice)

    def _check_board(self, board: np.void) -> None:
        """Check that a board's movers, winner, payoff and margin are in range, and agree."""
        probe = self.probe
        due = int(board["movers"])
        winner = int(board["winner"])
        probe.require(0 <= due <= 3, f"`movers` is {due}. It has a bit for each seat: 1, 2, 3 for both, or 0 for none.")
        if due:
            probe.require(
                winner == NOBODY, f"`winner` is {winner}, but the game goes on. Until its end it is `NOBODY`."
            )
        else:
            probe.require(
                winner in (0, 1, SHARED), f"the game is over, but `winner` is {winner}: not 0, 1 or `SHARED`."
            )
            payoff = probe.call("payoff", board).result
            most = self.game.largest_payoff
            probe.require(abs(payoff) <= most, f"`payoff` is {payoff}, beyond `largest_payoff`, which is {most}.")
            probe.require(
                np.sign(payoff) == {0: 1, 1: -1, SHARED: 0}[winner],
                f"`payoff` is {payoff}, but `winner` is {winner}. It is what player_0 gains, and player_1 loses.",
            )
        margin = probe.call("margin", board).result
        probe.require(abs(margin) <= 1, f"`margin` is {margin}, and must be from -1 to 1.")

    def _check_actions(self, sight: Sight, encoding: Encoding) -> list[int]:
        """Check a mover's legal actions, and that they stand for the legal moves. Returns the actions."""
        probe = self.probe
        default = self.game.encoding()
        whose = f"seat {sight.seat} in the encoding `{encoding.name}`"
        actions = probe.allowed(sight, encoding)
        legal = probe.allowed(sight, default)
        probe.require(actions, f"`allowed` gives {whose} no action, though it is to move.")
        probe.require(
            actions[-1] < encoding.actions,
            f"`allowed` gives {whose} action {actions[-1]}, but the actions run from 0 to {encoding.actions - 1}.",
        )
        probe.require(
            self.game.masked or len(actions) == encoding.actions,
            f"`masked` is False, but `allowed` gives {whose} only the actions {actions}.",
        )
        for action in actions:
            move = probe.convert("decode", sight, encoding, action)
            said = f"`decode` makes move {move} of action {action} of {whose}"
            probe.require(encoding != default or move == action, f"{said}. The first encoding's actions are the moves.")
            probe.require(move in legal, f"{said}, but the legal moves are {legal}.")
            if can_recall(self.game):
                back = probe.convert("encode", sight, encoding, move)
                probe.require(back == action, f"{said}, but `encode` makes action {back} of that move.")
        if encoding == default or not can_recall(self.game):
            return actions
        for move in legal:
            action = probe.convert("encode", sight, encoding, move)
            probe.require(action in actions, f"`encode` makes the illegal action {action} of move {move} of {whose}.")
        return actions

    def _check_observation(self, sight: Sight, encoding: Encoding) -> np.ndarray:
        """Check that an observation is written in full, and within its bounds. Returns the observation."""
        seen = self.probe.observe(sight, encoding)
        space = self.spaces[encoding.name]
        whose = f"of seat {sight.seat}'s observation in the encoding `{encoding.name}`"
        blank = np.isnan(seen)
        if blank.any():
            self.probe.fail(
                f"`observe` leaves {part_names(encoding, blank)} {whose} unwritten, or NaN. "
                "`out` comes with old numbers in it."
            )
        outside = (seen < space.low) | (seen > space.high)
        if outside.any():
            at = int(outside.argmax())
            self.probe.fail(
                f"`observe` writes {seen[at]:g} at index {at}, in {part_names(encoding, np.arange(len(seen)) == at)} "
                f"{whose}, whose bounds are {space.low[at]:g} and {space.high[at]:g}."
            )
        return seen

    def _check_rungs(self, sight: Sight, legal: list[int], dice: int) -> None:
        """Check that each scripted rung picks among legal moves, and reads no more of the dice than it declares."""
        probe = self.probe
        coins = getattr(self.game.functions.rung, "coins", None)
        for rung in scripted(self.game):
            moves = probe.rung(sight, rung, dice)
            who = f"the rung `{rung}`, in seat {sight.seat} with dice={dice},"
            probe.require(moves, f"{who} has no move to pick. It returns a set, so a single move is `1 << move`.")
            probe.require(set(moves) <= set(legal), f"{who} picks among {moves}, but the legal moves are {legal}.")
            if coins is not None:
                tossed = probe.rung(sight, rung, dice % 2**coins)
                probe.require(tossed == moves, f"{who} reads more of the dice than the {coins} bits that it `tosses`.")

    def _check_key(self, sight: Sight, encoding: Encoding, observation: np.ndarray, actions: list[int]) -> None:
        """Check that a mover's `key` has never gone with another observation or other legal actions."""
        key = self.probe.call("key", sight, encoding.index).result
        shown = observation.tobytes(), actions
        self.probe.require(key >= 0, f"`key` is {key}, and must not be negative.")
        self.probe.require(
            self.by_key.setdefault((encoding.name, key), shown) == shown,
            f"`key` gives {key} to seat {sight.seat} in the encoding `{encoding.name}`, as it did at an earlier "
            "position with another observation or mask. A network would be played with the wrong answer.",
        )

    def _check_recall(self, sight: Sight, encoding: Encoding, moving: bool, dice: int) -> None:
        """Check that the state recalled from an observation has that observation, mask and rungs' moves."""
        probe = self.probe
        observation = probe.observe(sight, encoding)
        call = probe.call("recall", observation, encoding.index, np.zeros(1, self.game.state_dtype))
        probe.require(call.result in (0, 1), f"`recall` must return a seat, not {call.result}.")
        recalled = probe.sight(call.written, call.result)
        made = f"the state that `recall` makes of seat {sight.seat}'s observation in the encoding `{encoding.name}`"
        differs = ~(abs(probe.observe(recalled, encoding) - observation) < RECALL_TOLERANCE)  # NaN differs too
        if differs.any():
            parts = part_names(encoding, differs)
            probe.fail(f"`recall` does not undo `observe`: {made} is observed with another {parts}.")
        if not moving:
            return
        probe.require(recalled.seat in movers(call.written), f"in {made}, the seat is not among the `movers`.")
        allowed = probe.allowed(recalled, encoding)
        actions = probe.allowed(sight, encoding)
        probe.require(allowed == actions, f"{made} allows the actions {allowed}, but the true one allows {actions}.")
        if encoding != self.game.encoding():
            return
        for rung in scripted(self.game):
            probe.require(
                probe.rung(recalled, rung, dice) == probe.rung(sight, rung, dice),
                f"the rung `{rung}` plays otherwise in {made}. It uses something that is not observed or not recalled.",
            )
