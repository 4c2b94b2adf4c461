"""`"ladder"` is an even mix of a game's scripted rungs, wherever an opponent is named."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest

import agents
import training
from duel_core import Game, InputError
from duel_core.engine.opponents import drawn_from
from sorts_env import Sorts

DICE = f"{Path(__file__).parents[2] / 'examples' / 'liars_dice.py'}:Dice"
SORTS = {"random": 0.25, "dabbler": 0.25, "grabber": 0.25, "reader": 0.25}
MAINSPRING = dict.fromkeys(("random", "drifter", "racer", "walker", "reader"), 0.2)


@pytest.fixture
def no_solver(monkeypatch):
    monkeypatch.setattr(Game, "solve", lambda *_: pytest.fail("the ladder asked for the solver"))


def by_name(members):
    return {agent.name: weight for agent, weight in members}


@pytest.mark.parametrize("typed", ["ladder", " Ladder "])
@pytest.mark.parametrize(("name", "rungs"), [("sorts", SORTS), ("mainspring-drawn", MAINSPRING)])
def test_envs_and_load_read_it_alike(name, rungs, typed, no_solver):
    game = agents.make_game(name)
    assert by_name(drawn_from(game, typed)) == by_name(agents.load(game, typed).members) == rungs


def test_a_game_of_your_own_has_one(no_solver):
    game = agents.make_game(DICE)
    scripted = [rung for rung in game.rungs if rung != "perfect"]
    expected = dict.fromkeys(scripted, 1 / len(scripted))
    assert by_name(drawn_from(game, "ladder")) == by_name(agents.load(game, "ladder").members) == expected


def test_in_an_openspiel_game_it_is_random():
    pytest.importorskip("pyspiel")
    game = agents.make_game("openspiel:kuhn_poker")
    assert by_name(drawn_from(game, "ladder")) == {"random": 1}
    assert agents.load(game, "ladder").name == "random"


def test_a_rung_of_that_name_stays_itself(monkeypatch):
    game = agents.make_game("sorts")
    monkeypatch.setattr(Sorts, "rungs", ("random", "ladder"))
    assert by_name(drawn_from(game, "ladder")) == {"ladder": 1}


@pytest.mark.parametrize(("env_id", "rungs"), [("Sorts-v0", SORTS), ("Mainspring-v0", MAINSPRING)])
def test_it_plays_the_games_of_its_rungs_spelt_out(env_id, rungs, no_solver):
    def played(opponent):
        envs = gymnasium.make_vec(env_id, 200, opponent=opponent)
        info = envs.reset(seed=0)[1]
        for _ in range(10):
            observations, *_, info = envs.step(info["action_mask"].argmax(axis=1))
        return observations.tolist(), info["opponent"].tolist()

    assert played("ladder") == played(rungs)
    env = gymnasium.make(env_id, opponent="ladder")
    assert {env.reset(seed=seed)[1]["opponent"] for seed in range(40)} == set(range(len(rungs)))


def test_among_weights_its_rungs_share_its_weight():
    envs = gymnasium.make_vec("Sorts-v0", 20_000, opponent={"ladder": 4, "reader": 6})
    drawn = envs.reset(seed=0)[1]["opponent"]
    assert np.bincount(drawn) / len(drawn) == pytest.approx([0.1, 0.1, 0.1, 0.1, 0.6], abs=0.01)


def test_an_unknown_opponent_is_told_of_it():
    with pytest.raises(InputError, match="or ladder"):
        gymnasium.make("Sorts-v0", opponent="ladders")
    with pytest.raises(InputError, match="champion, ladder"):
        agents.load("sorts", "ladders")


@pytest.mark.torch
@pytest.mark.parametrize("make", [training.vec_env, training.self_play_env])
def test_the_sb3_envs_draw_each_rung(make, no_solver):
    env = make("sorts", 100, opponent="ladder", seed=0)
    env.reset()
    assert {info["opponent"] for info in env.reset_infos} == {0, 1, 2, 3}
