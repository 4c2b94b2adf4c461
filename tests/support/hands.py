"""A tiny game whose equilibrium is known, and in which a wrong sign, target or credit would lead elsewhere.

Both seats throw in secret. Rock, paper and scissors go round, though two of their wins need luck; a feather loses.

With `doors`, three open moves come first. Seat 0 picks a door, and then its key, which is the next number. Seat 1 then
knocks. A wrong key dooms seat 0, and so does the right knock at doors 0 to 2; any wrong knock dooms seat 1. A doomed
seat loses, but only after the throws. So door 3 is the only sound one, and all its worth lies three moves later.
"""

import numpy as np

from duel_core import Game, View
from duel_core.compiled.functions import BOARD_FIELDS, NOBODY, SHARED, Functions, same_number
from duel_core.compiled.jit import compiled, wide
from duel_core.view import Encoding, lay_out

PAYOFFS = np.array([[0, -1, 1, 1], [1, 0, -1, 1], [-1, 1, 0, 1], [-1, -1, -1, 0]])
LUCK = np.array([[0, 0.5, 1, 1], [0.5, 0, 0.5, 1], [1, 0.5, 0, 1], [1, 1, 1, 0]])  # that the better hand counts
EQUILIBRIUM = [0.25, 0.5, 0.25, 0]

DOOR, KEY, KNOCK, THROW = range(4)
SOUND = {(DOOR, 0): 3, (KEY, 3): 0, (KNOCK, 3): 3}  # by stage and door: the move of the equilibrium
NEITHER, SIZE = 2, 18
BOARD = [*BOARD_FIELDS, ("stage", "i1"), ("door", "i1"), ("doomed", "i1")]
STATE = np.dtype([("board", BOARD), ("hands", "i1", 2), ("lucky", "i1")])


@compiled
def deal(rules, state, key):
    state.lucky = key >> 20 & 1


@compiled
def play(rules, state, seat, move):
    board = state.board
    if board.stage == DOOR:
        board.stage, board.door = KEY, move
    elif board.stage == KEY:
        board.stage, board.movers, board.doomed = KNOCK, 2, NEITHER if move == (board.door + 1) % 4 else 0
    elif board.stage == KNOCK:
        if board.doomed == NEITHER:
            board.doomed = 1 if move != board.door else NEITHER if move == 3 else 0
        board.stage, board.movers, board.door = THROW, 3, 0
    else:
        state.hands[seat] = move
        board.movers &= ~(1 << seat)
        if board.movers == 0:
            first, second = state.hands[0], state.hands[1]
            counts = LUCK[first, second] > 0.7 * (1 - state.lucky)
            thrown = SHARED if not counts else 0 if PAYOFFS[first, second] > 0 else 1
            board.winner = thrown if board.doomed == NEITHER else 1 - board.doomed


@compiled
def allowed(rules, sight, encoding):
    return 15


@compiled
def observe(rules, sight, encoding, out):
    board = sight.board
    out[:] = 0
    if board.doomed == NEITHER:
        out[4 * board.stage + board.door] = 1
    else:
        out[16 + (board.doomed == sight.seat)] = 1


@compiled
def rung(rules, tables, sight, rung, dice):
    return 15


@compiled
def secret(state, seat):
    return wide(0)


class Hands(Game):
    name, version, rungs, secret_option, masked = "hands", 0, ("random",), "luck", False
    functions, state_dtype = Functions(deal, play, allowed, same_number, observe, rung, secret), STATE

    def __init__(self, doors=False):
        self.options, self.rules, self.longest = {"doors": doors}, np.zeros(1, [("none", "i8")]), 5
        self.encodings = {"one": Encoding("one", 0, 4, lay_out(position=SIZE))}

    def opening(self):
        movers, stage = (1, DOOR) if self.options["doors"] else (3, THROW)
        return np.array([((movers, NOBODY, stage, 0, NEITHER), (0, 0), 0)], STATE)

    def pose(self, view):
        return self.opening()

    def view(self, board, seat, secret):
        return View()

    def secrets(self, state):
        return int(state["lucky"][0])

    def fix_secrets(self, state, secrets):
        state["lucky"] = secrets


def policy_at(agent, stage=THROW, door=0):
    """Its probabilities in a position in which nobody is doomed."""
    asked = np.eye(SIZE, dtype=np.float32)[[4 * stage + door]], np.ones((1, 4), bool)
    return sum(weight * member(*asked)[0] for member, weight in agent.members or [(agent, 1)])


def soundness(agent):
    """The least probability that it gives to a sound move before the throws."""
    return min(policy_at(agent, *position)[move] for position, move in SOUND.items())
