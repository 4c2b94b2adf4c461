"""Two games never share a name and a stamp."""

import numpy as np
import pytest
from liars_dice import Dice

import agents
from duel_core import InputError, check_game
from duel_core.compiled.jit import compiled
from mainspring_env import Mainspring
from sorts_env import Sorts


@compiled
def flat_stake(rules, board):
    return 5.0 - 10.0 * board.winner


@compiled
def always_call(rules, tables, sight, rung, dice):
    return 1


class Handicap(Sorts):
    def opening(self):
        state = super().opening()
        state["board"]["movers"] = 0b10
        return state


class Forgetful(Dice):
    def __init__(self, faces=6, wild=False):
        super().__init__(faces)
        self.rules = np.array([(faces, wild)], [("faces", "i8"), ("wild", "?")])


def test_every_rule_option_shows_in_the_stamp():
    sorts = [{}, {"worths": [2, 1]}, {"worths": [1, 2]}, {"bookkeeping": False}, {"idle": "never"}, {"idle": "ends"}]
    first, second = "I..C/....", "I..C/.#.."
    floors = [{"floors": each} for each in (1, 2, "all", "held-out", [first], [first, second], [second, first])]
    mainspring = [{}, {"winds": 3}, {"lead": "alternating"}, {"floor": "crowded"}, {"floor": first}, *floors]
    games = [Sorts(**each) for each in sorts] + [Mainspring(**each) for each in mainspring]
    assert len({game.stamp() for game in games}) == len(set(games)) == len(games)


def test_a_variant_with_other_rules_does_not_pass_for_its_parent(tmp_path):
    assert Handicap.name == type("Heir", (Handicap,), {}).name == "handicap-sorts"
    assert type("Staked", (Dice,), {"functions": Dice.functions._replace(payoff=flat_stake)}).name == "staked-dice"
    champion = agents.loading.any_agent.CHAMPIONS / "sorts.safetensors"
    with pytest.raises(InputError, match="made for the game 'sorts', not 'handicap-sorts'"):
        agents.load(Handicap(), champion)
    assert not agents.load(Handicap(), champion, force=True).verified


def test_a_variant_with_the_same_rules_keeps_the_name():
    assert type("Rung", (Dice,), {"functions": Dice.functions._replace(rung=always_call)}).name == "dice"


def test_options_that_leave_an_argument_out_are_refused():
    assert Forgetful.create({"faces": 2, "wild": False}).options == {"faces": 2}
    with pytest.raises(InputError, match="leaves wild out of its `options`"):
        Forgetful.create({"wild": True})
    with pytest.raises(AssertionError, match="must hold every argument"):
        check_game(Forgetful(wild=True))
