"""What must hold at each position: of its board, and of each seat's masks, observations and rungs."""

from itertools import product

import numpy as np

from duel_core.checks.probe import Probe, movers, parts
from duel_core.compiled.functions import NOBODY, SHARED, Sight
from duel_core.engine.spaces import observation_space
from duel_core.game import PERFECT, Game
from duel_core.translation import can_recall
from duel_core.view import Encoding

RECALLED = 0.002  # how near a recalled observation must come, as in `translation.recall`


def scripted(game: Game) -> list[str]:
    return [rung for rung in game.rungs if rung != PERFECT]


class Positions:
    def __init__(self, probe: Probe) -> None:
        self.probe, self.game = probe, probe.game
        self.spaces = {name: observation_space(self.game, each) for name, each in self.game.encodings.items()}
        self.keyed: dict[tuple[str, int], tuple[bytes, list[int]]] = {}  # each key's observation and legal actions

    def check(self, state: np.ndarray, dice: int) -> None:
        self._board(state[0]["board"])
        for seat in range(2):
            sight, moving = self.probe.sight(state, seat), seat in movers(state)
            for encoding in self.game.encodings.values():
                actions = self._actions(sight, encoding) if moving else []
                observation = self._observation(sight, encoding)
                if moving and encoding == self.game.encoding():
                    self._rungs(sight, actions, dice)
                if moving and encoding.keyed:
                    self._key(sight, encoding, observation, actions)

    def check_recall(self, state: np.ndarray, dice: int) -> None:
        if movers(state) and can_recall(self.game):
            for seat, encoding in product(range(2), self.game.encodings.values()):
                self._recall(self.probe.sight(state, seat), encoding, seat in movers(state), dice)

    def _board(self, board: np.void) -> None:
        probe, due, winner = self.probe, int(board["movers"]), int(board["winner"])
        probe.require(0 <= due <= 3, f"`movers` is {due}. It has a bit for each seat: 1, 2, 3 for both, or 0 for none.")
        if due:
            probe.require(
                winner == NOBODY, f"`winner` is {winner}, but the game goes on. Until its end it is `NOBODY`."
            )
        else:
            probe.require(
                winner in (0, 1, SHARED), f"the game is over, but `winner` is {winner}: not 0, 1 or `SHARED`."
            )
            payoff, most = probe.call("payoff", board).result, self.game.largest_payoff
            probe.require(abs(payoff) <= most, f"`payoff` is {payoff}, beyond `largest_payoff`, which is {most}.")
            probe.require(
                np.sign(payoff) == {0: 1, 1: -1, SHARED: 0}[winner],
                f"`payoff` is {payoff}, but `winner` is {winner}. It is what player_0 gains, and player_1 loses.",
            )
        margin = probe.call("margin", board).result
        probe.require(abs(margin) <= 1, f"`margin` is {margin}, and must be from -1 to 1.")

    def _actions(self, sight: Sight, encoding: Encoding) -> list[int]:
        probe, default, whose = self.probe, self.game.encoding(), f"seat {sight.seat} in the encoding `{encoding.name}`"
        actions, legal = probe.allowed(sight, encoding), probe.allowed(sight, default)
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
            move = probe.number("decode", sight, encoding, action)
            said = f"`decode` makes move {move} of action {action} of {whose}"
            probe.require(encoding != default or move == action, f"{said}. The first encoding's actions are the moves.")
            probe.require(move in legal, f"{said}, but the legal moves are {legal}.")
            if can_recall(self.game):
                back = probe.number("encode", sight, encoding, move)
                probe.require(back == action, f"{said}, but `encode` makes action {back} of that move.")
        for move in legal if can_recall(self.game) and encoding != default else ():
            action = probe.number("encode", sight, encoding, move)
            probe.require(action in actions, f"`encode` makes the illegal action {action} of move {move} of {whose}.")
        return actions

    def _observation(self, sight: Sight, encoding: Encoding) -> np.ndarray:
        seen, space = self.probe.observe(sight, encoding), self.spaces[encoding.name]
        whose = f"of seat {sight.seat}'s observation in the encoding `{encoding.name}`"
        if (blank := np.isnan(seen)).any():
            self.probe.fail(
                f"`observe` leaves {parts(encoding, blank)} {whose} unwritten, or NaN. "
                "`out` comes with old numbers in it."
            )
        if (outside := (seen < space.low) | (seen > space.high)).any():
            at = int(outside.argmax())
            self.probe.fail(
                f"`observe` writes {seen[at]:g} at index {at}, in {parts(encoding, np.arange(len(seen)) == at)} "
                f"{whose}, whose bounds are {space.low[at]:g} and {space.high[at]:g}."
            )
        return seen

    def _rungs(self, sight: Sight, legal: list[int], dice: int) -> None:
        probe, coins = self.probe, getattr(self.game.functions.rung, "coins", None)
        for rung in scripted(self.game):
            moves, who = probe.rung(sight, rung, dice), f"the rung `{rung}`, in seat {sight.seat} with dice={dice},"
            probe.require(moves, f"{who} has no move to pick. It returns a set, so a single move is `1 << move`.")
            probe.require(set(moves) <= set(legal), f"{who} picks among {moves}, but the legal moves are {legal}.")
            if coins is not None:
                tossed = probe.rung(sight, rung, dice % 2**coins)
                probe.require(tossed == moves, f"{who} reads more of the dice than the {coins} bits that it `tosses`.")

    def _key(self, sight: Sight, encoding: Encoding, observation: np.ndarray, actions: list[int]) -> None:
        key, shown = self.probe.call("key", sight, encoding.index).result, (observation.tobytes(), actions)
        self.probe.require(key >= 0, f"`key` is {key}, and must not be negative.")
        self.probe.require(
            self.keyed.setdefault((encoding.name, key), shown) == shown,
            f"`key` gives {key} to seat {sight.seat} in the encoding `{encoding.name}`, as it did at an earlier "
            "position with another observation or mask. A network would be played with the wrong answer.",
        )

    def _recall(self, sight: Sight, encoding: Encoding, moving: bool, dice: int) -> None:
        probe, observation = self.probe, self.probe.observe(sight, encoding)
        call = probe.call("recall", observation, encoding.index, np.zeros(1, self.game.state_dtype))
        probe.require(call.result in (0, 1), f"`recall` must return a seat, not {call.result}.")
        recalled = probe.sight(call.written, call.result)
        made = f"the state that `recall` makes of seat {sight.seat}'s observation in the encoding `{encoding.name}`"
        if (differs := ~(abs(probe.observe(recalled, encoding) - observation) < RECALLED)).any():
            probe.fail(f"`recall` does not undo `observe`: {made} is observed with another {parts(encoding, differs)}.")
        if not moving:
            return
        probe.require(recalled.seat in movers(call.written), f"in {made}, the seat is not among the `movers`.")
        allowed, actions = probe.allowed(recalled, encoding), probe.allowed(sight, encoding)
        probe.require(allowed == actions, f"{made} allows the actions {allowed}, but the true one allows {actions}.")
        for rung in scripted(self.game) if encoding == self.game.encoding() else ():
            probe.require(
                probe.rung(recalled, rung, dice) == probe.rung(sight, rung, dice),
                f"the rung `{rung}` plays otherwise in {made}. It uses something that is not observed or not recalled.",
            )
