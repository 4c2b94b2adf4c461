"""What a game of one's own may rely on: its rungs' dice, its payoff, and views as dicts."""

import os

import liars_dice
import numpy as np
import pytest
from liars_dice import CALL, Dice
from source_copy import ROOT, python

import agents
from duel_core import InputError
from duel_core.adapters.batch import BatchEnv
from duel_core.adapters.vector import CompiledVectorEnv
from duel_core.compiled import rng
from duel_core.compiled.jit import compiled
from duel_core.engine.game_batch import GameBatch
from duel_core.engine.player import Player
from duel_core.registry import make_game
from duel_core.view import Encoding, lay_out


@compiled
def rolling(rules, tables, sight, rung, dice):
    if sight.board.bid:
        return 1 << CALL
    if rung == 0:
        return 2 << rng.below(dice, 12)
    if rung == 1:
        return 2 << dice % 12
    return 2 << (rng.fraction(dice) < 0.25) if rung == 2 else 2 << (dice & 3)


@compiled
def last_bid(rules, board):
    return float(board.bid * (1 - 2 * board.winner))


class Staked(Dice):
    name, rungs, largest_payoff = "staked", ("below", "remainder", "fraction", "coins"), 12
    functions = Dice.functions._replace(rung=rolling, payoff=last_bid)


class StakedEnvs(CompiledVectorEnv):
    kind = Staked


@pytest.mark.parametrize(
    ("rung", "probs"),
    [("below", [1 / 12] * 12), ("remainder", [1 / 12] * 12), ("fraction", [0.75, 0.25]), ("coins", [0.25] * 4)],
)
def test_a_rung_that_rolls_dice_is_one_policy_in_a_game_and_when_called(rung, probs):
    game, probs = Staked(), np.pad(probs, (1, 12 - len(probs)))
    agent, batch, rows = agents.load(game, rung), GameBatch(game, 6000), np.arange(6000)
    batch.seed(0)
    batch.begin()
    assert agent(*batch.observe(rows[:1], rows[:1], game.encoding()))[0] == pytest.approx(probs, abs=1e-7)
    Player(agent, batch).play(rows, 0 * rows)
    assert np.bincount(batch.states["board"]["bid"], minlength=13) / 6000 == pytest.approx(probs, abs=0.02)


def test_the_envs_pay_a_games_own_payoff_and_fine_a_forfeit_the_most():
    both = BatchEnv(Staked, 3, illegal="forfeit")
    both.reset(seed=0, options={"dice": [3, 4]})
    assert not both.step([[5, 9, 9], [0, 0, 0]]).rewards.any()
    assert both.step([[0, 0, 0], [CALL, CALL, 2]]).rewards.tolist() == [[5, -9, 12], [-5, 9, -12]]
    one = StakedEnvs(2, seat=0, opponent="coins")
    one.reset(seed=0, options={"dice": [3, 4]})
    assert one.step(np.array([5, 9]))[1].tolist() == [5, -9]


def test_payoffs_follow_from_the_winner_by_default():
    states = np.zeros(4, liars_dice.STATE)
    states["board"] = [(0, 0, 7), (0, 1, 7), (0, 2, 0), (1, -1, 7)]
    assert Dice().payoffs(states).tolist() == [1, -1, 0, 0]
    assert Staked().payoffs(states).tolist() == [7, -7, 0, 0]
    assert Staked().has_stakes and not Dice().has_stakes


@pytest.mark.parametrize("actions", [0, 65, 100])
def test_an_encoding_has_at_most_64_actions(actions):
    with pytest.raises(InputError, match=r"actions in the encoding wide .* from 1 to 64"):
        Encoding("wide", 0, actions, lay_out(all=3))


@pytest.mark.parametrize("name", ["sorts-small", "mainspring"])
def test_a_views_dict_serves_wherever_a_view_does(name):
    game = make_game(name)
    position = game.random_position(np.random.default_rng(0))
    assert game.text(position) == game.text(game.view(game.state_of(position)[0]["board"], None, 0))
    replay = next(iter(agents.evaluate(game, "reader", 2, exact=False, rungs="random").replays.values()))
    *_, before, last = replay.views()
    for view in (before, last):
        assert game.text(view.to_dict()) == game.text(view)
        assert game.prompt(view.to_dict(), 0) == game.prompt(view, 0)
        assert np.array_equal(game.picture(view.to_dict()), game.picture(view))
    move = replay.moves[-1][1]
    assert np.array_equal(game.frames(last.to_dict(), before.to_dict(), move), game.frames(last, before, move))
    with pytest.raises(InputError, match="cannot be read"):
        game.text({"winner": 0})


EVERY_FORM = """
import pickle, gymnasium, pettingzoo, agents
vector = gymnasium.make_vec("liars_dice:Dice-v0", 2, opponent="honest", seat=0)
import liars_dice
assert type(vector) is liars_dice.GymVectorEnv
for env in (vector, gymnasium.make("Dice-v0"), liars_dice.batch_env(2), pettingzoo.make("parallel", "liars_dice")):
    pickle.loads(pickle.dumps(env)).reset(seed=0)
env, game = liars_dice.env(), liars_dice.Dice()
env.reset(options={"dice": [2, 4]})
print(agents.load(game, "honest").act(env.last()[0]), liars_dice.Dice(faces=2).grader().decisions)
"""


def test_the_tutorial_and_its_released_form_give_every_env_with_nothing_compiled():
    folders = ROOT / "examples", ROOT / "tests/data/released"
    today, released = (python(each, "-c", EVERY_FORM, NUMBA_DISABLE_JIT="1", PYTHONPATH=str(ROOT)) for each in folders)
    assert today.stdout.startswith("3 "), today.stderr
    assert released.stdout == today.stdout, released.stderr


SEVERAL_GAMES = """
import duel_core, liars_dice

class Blunt(liars_dice.Dice):
    name = "blunt-dice"

class Sharp(liars_dice.Dice):
    name = "sharp-dice"

blunt_dice_v0 = duel_core.register_envs(Blunt, f"{__name__}.blunt_dice_v0", {"blunt-dice-big": {"faces": 9}})
sharp_dice_v0 = duel_core.register_envs(Sharp, f"{__name__}.sharp_dice_v0")
"""


def test_one_file_registers_several_games_whose_envs_open_in_another_process(tmp_path):
    (tmp_path / "several.py").write_text(SEVERAL_GAMES)
    write = """
import pickle, gymnasium, pettingzoo
envs = [gymnasium.make(f"several:{name}-v0") for name in ("BluntDice", "BluntDiceBig", "SharpDice")]
envs.append(pettingzoo.make("aec", "several/sharp_dice_v0", faces=3))
open("envs.pickle", "wb").write(pickle.dumps(envs))
"""
    read = "import pickle; print(*(env.game for env in pickle.load(open('envs.pickle', 'rb'))))"
    path = os.pathsep.join([str(ROOT), str(ROOT / "examples")])
    wrote, ran = (python(tmp_path, "-c", script, PYTHONPATH=path) for script in (write, read))
    assert ran.stdout == "Blunt(faces=6) Blunt(faces=9) Sharp(faces=6) Sharp(faces=3)\n", wrote.stderr + ran.stderr
