"""A tutorial: a game of your own, in one file, with no edit to the package.

This is liar's dice with one die each. Each seat rolls in secret. In turn they bid, ever higher, that the two dice add
up to at least so much, until one calls the last bid. The caller wins if the bid was too high.

    duel train examples/liars_dice.py:Dice --steps 200k --out runs/dice
    duel eval examples/liars_dice.py:Dice runs/dice
    duel play examples/liars_dice.py:Dice --against runs/dice --save dice.json
    duel replay dice.json

To step through the compiled functions in a debugger, set NUMBA_DISABLE_JIT=1.
"""

from dataclasses import dataclass

import numpy as np

from duel_core import (
    BOARD_FIELDS,
    NOBODY,
    Chance,
    Encoding,
    Functions,
    Game,
    Guide,
    View,
    bits,
    inputs,
    jit,
    lay_out,
    register_envs,
    rng,
    same_number,
    wide,
)

# 1. The state: a public `board`, with the secrets beside it.

CALL = UNKNOWN = 0  # any other move is a bid, and any other face is known
STATE = np.dtype([("board", [*BOARD_FIELDS, ("bid", "i1")]), ("dice", "i1", 2)])


# 2. The rules. These three alone get the state.


@jit
def deal(rules, state, key):
    for seat in range(2):
        if state.dice[seat] == UNKNOWN:
            state.dice[seat] = 1 + rng.below(rng.bits(key, seat), rules.faces)


@jit
def play(rules, state, seat, move):
    board = state.board
    if move == CALL:
        bid_was_true = state.dice[0] + state.dice[1] >= board.bid
        board.winner = 1 - seat if bid_was_true else seat
        board.movers = 0  # a bit for each seat that is to move: with none, the game is over
    else:
        board.bid = move
        board.movers = 1 << (1 - seat)


@jit
def secret(state, seat):
    return wide(state.dice[seat])


# 3. What a seat sees and may do. A `sight` is the board, the seat and its own secret, so nothing here can leak.


@jit
def allowed(rules, sight, encoding):
    """A set of actions is the bits of an integer."""
    actions = bits.put(0, CALL, sight.board.bid > 0)
    for bid in range(sight.board.bid + 1, 2 * rules.faces + 1):
        actions |= 1 << bid
    return actions


@jit
def observe(rules, sight, encoding, out):
    out[:] = 0
    out[sight.secret] = 1
    out[rules.faces + 1 + sight.board.bid] = 1


@jit
def recall(rules, observation, encoding, state):
    """Optional: with the inverse of `observe`, the rungs can answer observations, and so sit in the PettingZoo envs."""
    state.dice[0] = observation[: rules.faces + 1].argmax()
    state.board.bid = observation[rules.faces + 1 :].argmax()
    state.board.movers = 1
    state.board.winner = NOBODY
    return 0  # the seat: both observe in the same way, so either will do


@jit
def rung(rules, tables, sight, rung, dice):
    """The moves among which a rung picks. `honest` bids what its own die guarantees, and calls anything above that."""
    if rung == 0:
        return allowed(rules, sight, 0)
    return 1 << (sight.secret + 1 if sight.board.bid <= sight.secret else CALL)


# 4. The view, which is a sight for Python code, and the game, which gathers it all.


@dataclass(frozen=True)
class DiceView(View):
    bid: int
    mover: int | None
    winner: int | None
    seat: int | None
    die: int | None


class Dice(Game):
    name = "dice"
    version = 0
    rungs = ("random", "honest")
    secret_option = "dice"
    functions = Functions(deal, play, allowed, same_number, observe, rung, secret, recall=recall)
    state_dtype = STATE

    def __init__(self, faces=6):
        self.faces = faces = inputs.whole_number(faces, "faces", 2, 20)
        self.options = {"faces": faces}
        self.rules = np.array([(faces,)], [("faces", "i8")])
        self.encodings = {"bids": Encoding("bids", 0, 2 * faces + 1, lay_out(die=faces + 1, bid=2 * faces + 1))}
        self.longest = 2 * faces + 1

    def opening(self):
        return self.pose({"bid": 0, "mover": 0})

    def pose(self, view):
        state = np.zeros(1, STATE)
        bid = inputs.whole_number(view.get("bid"), "bid", 0, 2 * self.faces)
        mover = inputs.whole_number(view.get("mover"), "mover", 0, 1)
        state["board"] = 1 << mover, NOBODY, bid
        if view.get("die") is not None:
            seat = inputs.whole_number(view.get("seat"), "seat", 0, 1)
            state["dice"][0, seat] = inputs.whole_number(view["die"], "a die", 1, self.faces)
        return state

    def view(self, board, seat, secret):
        movers, winner, bid = board.item()
        return DiceView(bid, movers - 1 if movers else None, None if movers else winner, seat, secret or None)

    def secrets(self, state):
        return state["dice"][0].tolist()

    def fix_secrets(self, state, secrets):
        state["dice"] = [inputs.whole_number(die, "a die", 1, self.faces) for die in inputs.items(secrets, "dice", 2)]

    def elapsed(self, board):
        return int(board["bid"])

    def guide(self):
        return DiceGuide(self)


# 5. Optional: words for people.


class DiceGuide(Guide):
    typing = "Type a higher bid, or `call`."

    def rules(self):
        return "Bid, ever higher, that both dice add up to at least so much; or call. Calling a false bid wins."

    def text(self, view):
        return f"bid {view.bid or 'none'}" + (f", your die {view.die}" if view.die else "")

    def action_name(self, action, encoding=None):
        return "call" if action == CALL else str(action)

    def parse_move(self, typed):
        return CALL if typed.strip().lower() == "call" else super().parse_move(typed)

    def narrate(self, before, after, names, move=None):
        mover = names[before.mover]
        if after.winner is None:
            return [f"{mover} bid {after.bid}."]
        return [f"{mover} called. {names[after.winner]} won."]


# 6. Optional: the rolls as a tree. With them, `duel eval` and `duel train` give exact exploitabilities, with no solver.


class DiceChance(Chance):
    kind = Dice

    def names(self):
        faces = range(1, self.game.faces + 1)
        return [f"{first} and {second}" for first in faces for second in faces]

    def odds(self, board, move):
        """Both dice are rolled before the first bid is chosen, and nothing after."""
        rolls = self.game.faces**2
        return [(roll, 1 / rolls) for roll in range(rolls)] if move is None and board["bid"] == 0 else []

    def settle(self, state, move, outcome):
        state["dice"] = np.add(divmod(outcome, self.game.faces), 1)


# 7. Optional: every form of env. This defines `liars_dice.env()`, `parallel_env()` and `batch_env(num_envs)`, and the
# id by which `gymnasium.make("liars_dice:Dice-v0")` and `make_vec` find the game.

register_envs(Dice, __name__)
