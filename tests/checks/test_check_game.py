"""`check_game` passes our games, and names a planted fault of each kind."""

import ast
import re
from dataclasses import replace

import liars_dice as dice
import numpy as np
import pytest
from liars_dice import CALL, Dice

from agents import make_game
from duel_core import InputError, check_game
from duel_core.compiled.functions import tosses
from duel_core.compiled.jit import compiled
from duel_core.registry import GAMES
from mainspring_env import Mainspring, rules


def test_the_tutorials_game_passes():
    check_game(Dice(), positions=100)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in sorted(GAMES) if name.startswith(("sorts", "mainspring"))),
        ("sorts", {"worths": [1000] * 16, "idle": "never", "bookkeeping": False}),
        ("sorts", {"worths": [1, 1, 2], "idle": "ends"}),
        ("mainspring", {"floor": ".I.C.", "winds": 70, "lead": "alternating"}),
    ],
)
def test_every_preset_passes_and_so_do_odd_rules(name, options):
    check_game(make_game(name, **options), positions=150)


def planted(base=Dice, encoding=None, after_init=None, **changes):
    """A game with some of its functions, methods or attributes changed."""
    functions = {name: changes.pop(name) for name in base.functions._fields if name in changes}

    class Faulty(base):
        @classmethod
        def create(cls, options):
            game = cls(**options)
            vars(game).update(after_init or {})
            game.encodings = {name: replace(each, **encoding or {}) for name, each in game.encodings.items()}
            return game

    return type("Faulty", (Faulty,), {"functions": base.functions._replace(**functions), **changes}).create({})


def and_then(function, more):
    """The function, followed by a mistake."""

    def both(*arguments):
        result = function(*arguments)
        more(*arguments)
        return result

    return both


def observing(index, value):
    return and_then(dice.observe, lambda rules, sight, encoding, out: out.__setitem__(index, value(sight)))


def playing(field, value, when=lambda board: True):
    return and_then(dice.play, lambda _, state, seat, move: when(state.board) and setattr(state.board, field, value))


def only_the_hot_numbers(rules, sight, encoding, out):
    out[sight.secret] = out[rules.faces + 1 + sight.board.bid] = 1


def deal_both_anew(rules, state, key):
    state.dice[:] = 0
    dice.deal(rules, state, key)


def both_dice(state, seat):
    return state.dice[seat] + 8 * state.dice[1 - seat]


def own_die(function, place):
    """The function, for a sight that holds `both_dice`."""
    return lambda *given: function(
        *given[:place], given[place]._replace(secret=given[place].secret % 8), *given[place + 1 :]
    )


def peeking(**changes):
    honest = {"observe": own_die(dice.observe, 1), "rung": own_die(dice.rung, 2), "secret": both_dice}
    honest["view"] = lambda self, board, seat, secret: Dice.view(self, board, seat, secret % 8)
    return honest | {"recall": Dice.functions._field_defaults["recall"]} | changes


def show_the_winding(_, state, seat, winding):
    if state.board.movers == 2 >> seat:
        state.board.lead = winding & 1


FAULTS = {
    # Declarations
    r"needs a record `board`": {"state_dtype": np.dtype([("board", [("bid", "i1")])])},
    r"`perfect` plays from a solution": {"rungs": ("random", "perfect")},
    r"offers `margin`": {"rewards": ("outcome", "margin")},
    r"from its `options`.* raised TypeError": {"after_init": {"_options": {"sides": 6}}},
    r"`opening` must return a new array": {"opening": lambda self, kept=Dice().opening(): kept},  # noqa: B008
    r"`opening` gives a game that is over": {"opening": lambda self: np.zeros(1, dice.STATE)},
    r"overlap, or leave a gap": {"encoding": {"layout": {"die": slice(0, 8), "bid": slice(7, 20)}}},
    r"`has_key`, but": {"encoding": {"has_key": True}},
    r"calls move 1 '1', which `parse_move` reads as 0": {"parse_move": lambda self, text: CALL},
    # Masks
    r"gives seat 0 .* no action": {"allowed": lambda *_: 0},
    r"action 63, but the actions run from 0 to 12": {"allowed": lambda *_: -1},
    r"`allowed` must not return None": {"allowed": lambda *_: None},
    r"`allowed` changes the board": {"allowed": and_then(dice.allowed, lambda _, s, e: setattr(s.board, "bid", 1))},
    r"`masked` is False": {"masked": False},
    r"`decode` makes move 2 of action 1": {"decode": lambda rules, sight, encoding, action: action + 1},
    r"`encode` makes action 0 of that move": {"encode": lambda *_: 0},
    # Observations
    r"leaves `die`, `bid` .* unwritten": {"observe": only_the_hot_numbers},
    r"writes 2 at index 8, in `bid`": {"observe": observing(8, lambda sight: 2)},
    r"`observe`, run as plain Python, raised IndexError": {"observe": observing(20, lambda sight: 0)},
    r"`key` gives \d+ to seat": {"encoding": {"has_key": True}, "key": lambda rules, sight, encoding: sight.secret},
    r"`recall` does not undo `observe`.* another `bid`": {
        "recall": and_then(dice.recall, lambda *given: setattr(given[3].board, "bid", 0))
    },
    r"not among the `movers`": {"recall": and_then(dice.recall, lambda *given: setattr(given[3].board, "movers", 2))},
    # Ends
    r"not over after 12 moves": {"after_init": {"longest": 12}},
    r"not over after 13 moves": {"play": lambda *_: None},
    r"over, but `winner` is -1": {"play": playing("winner", -1)},
    r"`winner` is 0, but the game goes on": {"play": playing("winner", 0)},
    r"`movers` is 4": {"play": playing("movers", 4)},
    r"beyond `largest_payoff`": {"payoff": lambda rules, board: 2.0 - 4 * board.winner},
    r"`payoff` is 1.0, but `winner` is 1": {"payoff": lambda rules, board: 1.0},
    r"`margin` is 3": {"margin": lambda rules, board: 3.0},
    r"`elapsed` falls": {"elapsed": lambda self, board: -int(board["bid"])},
    # Rungs
    r"`random`.* picks among \[0\], but the legal moves are \[1, ": {"rung": lambda *_: 1 << CALL},
    r"`random`.* has no move": {"rung": lambda *_: 0},
    r"reads more of the dice": {
        "rung": tosses(1)(lambda rules, _, sight, rung, roll: 1 << 11 + (roll >> 5 & 1) if not sight.board.bid else 1)
    },
    r"`random` plays otherwise": {
        "rung": lambda rules, _, sight, rung, roll: 1 if sight.seat else dice.allowed(rules, sight, 0)
    },
    # Secrets
    r"leaks to seat 0.* `die` of the observation": {"secret": lambda state, seat: state.dice[1 - seat]},
    r"leaks to seat \d.* `bid` of the observation": peeking(
        observe=and_then(own_die(dice.observe, 1), lambda _, sight, e, out: out.__setitem__(-1, sight.secret // 8 / 6))
    ),
    r"leaks to seat 0.* the moves of the rung `random`": peeking(
        rung=lambda rules, _, sight, *more: 1 if sight.board.bid else 1 << sight.secret // 8
    ),
    r"leaks to seat \d.* what `secret` returns": peeking(),
    r"leaks to seat \d.* `deal` must keep it": {"deal": deal_both_anew},
    r"once seat 1 has played \d+, it shows to seat 0 in `lead`": {
        "base": Mainspring,
        "play": and_then(rules.play, show_the_winding),
    },
    r"`fix_secrets` does not undo `secrets`": {"fix_secrets": lambda self, state, secrets: None},
    r"a replay goes another way": {"secrets": lambda self, state: [], "fix_secrets": lambda *_: None},
    r"writing `secrets` as JSON raised TypeError": {"secrets": lambda self, state: state["dice"][0]},
    # Views
    r"`view` or `pose` loses something": {"pose": lambda self, view: Dice.pose(self, {**view, "bid": 0})},
    r"`pose` must refuse": {"pose": lambda self, view: Dice.pose(self, {**view, "mover": view["mover"] or 0})},
    r"writing a view as JSON": {
        "view": lambda self, board, *more: replace(Dice.view(self, board, *more), bid=board["bid"])
    },
    r"`pose`, given the view \{'bid': 99\}": {"random_position": lambda self, rng: {"bid": 99}},
    r"its `Guide` raised AttributeError": {"text": lambda self, view: view.pot},
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_named(fault):
    with pytest.raises(AssertionError, match=f"^Faulty: .*{fault}"):
        check_game(planted(**FAULTS[fault]))


@compiled
def overflowing_deal(rules, state, key):
    for seat in range(2):
        if not state.dice[seat]:
            state.dice[seat] = 1 + key * (3 + 2 * seat) % 1001 % rules.faces


@compiled
def allocating_deal(rules, state, key):
    dice.deal(rules, state, key + len(np.zeros(3)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("deal", "fault"),
    [
        (overflowing_deal, "gives .*dice=.* as plain Python, but .* compiled"),
        (allocating_deal, "runs as plain Python, but"),
    ],
)
def test_compiled_play_is_compared_with_plain(deal, fault):
    with pytest.raises(AssertionError, match=f"`deal` {fault}"):
        check_game(planted(deal=deal), positions=20)


def test_a_fault_comes_with_the_way_to_it():
    game, found = planted(observe=observing(0, lambda sight: 2 * (sight.board.bid > 8 and sight.secret == 3))), []
    for _ in range(2):
        with pytest.raises(InputError, match="seed=5") as error:
            check_game(game, seed=5)
        found.append(str(error.value))
    options, moves = map(ast.literal_eval, re.search(r"options=(.*)\) and the moves (\[.*\])", found[0]).groups())
    env = dice.env(illegal="raise")
    env.reset(options=options)
    for _, move in moves:
        env.step(move)
    assert env.view().bid > 8 and 3 in options["dice"] and found[0] == found[1]


def test_bad_input_is_named():
    with pytest.raises(InputError, match="an instance of a Game"):
        check_game(Dice)
    with pytest.raises(InputError, match="positions"):
        check_game(Dice(), positions=0)
    game = Dice()
    del game.longest
    with pytest.raises(InputError, match="does not set `longest`"):
        check_game(game)
