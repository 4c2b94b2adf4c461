"""A third game gets every adapter and every command from the package as it is."""

import json
import re

import liars_dice
import numpy as np
import pytest
from adapters import each_adapter, family, plain, play_out, seatings
from gymnasium.utils.env_checker import check_env
from liars_dice import CALL, Dice
from pettingzoo.test import api_test, parallel_api_test
from source_copy import ROOT, python
from typer.testing import CliRunner

import agents
from duel_cli.app import app
from duel_core import registry

DICE = family(liars_dice, "liars_dice:Dice-v0", Dice())


@each_adapter
@pytest.mark.parametrize(("dice", "winner"), [([3, 4], 1), ([3, 3], 0)])
def test_every_adapter_plays_it(adapter, dice, winner):
    for driver, frames in play_out(adapter, DICE, [(0, 4), (1, 7), (0, CALL)], {"dice": dice}, illegal="raise"):
        for seat in driver.seats:
            assert sum(frame.rewards[seat] for frame in frames) == (1 if seat == winner else -1)
            assert frames[0].observations[seat][:7].argmax() == dice[seat]


@each_adapter
def test_a_seat_sees_its_own_die_alone(adapter):
    driver = seatings(adapter, DICE, opponent="honest", render_mode="ansi")[0]

    def seen(*dice):
        frame = driver.reset(0, dice=dice)
        return plain([frame.observations[0], frame.masks[0], driver.view(), driver.env.render()])

    assert seen(2, 1) == seen(2, 6) != seen(3, 6)


@each_adapter
def test_a_view_keeps_the_seats_own_die(adapter):
    driver, view = adapter(DICE, faces=4), {"bid": 5, "mover": 0, "winner": None, "seat": 0, "die": 3}
    assert np.flatnonzero(driver.reset(0, view=view).masks[0]).tolist() == [CALL, 6, 7, 8]
    assert driver.view().to_dict() == view


@pytest.mark.filterwarnings("ignore")
def test_the_libraries_checks_pass():
    api_test(liars_dice.env(), num_cycles=50)
    parallel_api_test(liars_dice.parallel_env(), num_cycles=50)
    check_env(liars_dice.GymEnv(opponent="honest"), skip_render_check=True)


def test_it_has_an_opponent_by_default():
    assert liars_dice.GymEnv(seat=1).reset(seed=0)[0][7:].argmax() > 0  # a bid has been made


class WithoutChance(Dice):
    pass


def test_without_its_chance_it_is_evaluated_by_sampling():
    def always_calls(observations, masks):
        return masks.argmax(axis=1)

    report = agents.evaluate(WithoutChance(), always_calls, games=400, progress=False)
    scores = {rung["name"]: rung["score"] for rung in report.to_dict()["rungs"]}
    assert scores["honest"] == 0  # it bids only what is true
    assert scores["random"] == pytest.approx(0.48, abs=0.1)
    assert (report.game, report.exploitability) == ("dice", None) and "dice has no solver" in report.not_exact
    assert agents.ladder(WithoutChance(), games=200, progress=False).game == "dice"


def test_its_rungs_sit_in_the_pettingzoo_env():
    env, honest = liars_dice.env(), agents.load(Dice(), "honest")
    env.reset(options={"dice": [2, 4]})
    moves = []
    while not env.last()[2]:
        moves.append(honest.act(env.last()[0]))
        env.step(moves[-1])
    assert moves == [3, 5, CALL]


def duel(*words, typed=""):
    ran = CliRunner().invoke(app, words, input=typed, catch_exceptions=False)
    assert ran.exit_code == 0, ran.output
    return ran.stdout


def replay_in_a_new_process(cache, *words):
    variables = {"DUEL_CACHE_DIR": cache, "PYTHONPATH": str(ROOT), "NUMBA_DISABLE_JIT": "1"}
    return python(".", "-m", "duel_cli", "replay", "game.json", *words, **variables)


@pytest.mark.slow
@pytest.mark.torch
def test_every_command_takes_it_by_its_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DUEL_CACHE_DIR", "cache")
    monkeypatch.setattr(registry, "GAMES", {name: dict(versions) for name, versions in registry.GAMES.items()})
    monkeypatch.setattr(registry, "_REFERENCES", {})
    game = f"{ROOT}/examples/liars_dice.py:Dice"
    duel("train", game, "--steps", "150k", "--out", "run")
    duel("train", game, "--steps", "200k", "--out", "run", "--resume")
    report = json.loads(duel("eval", game, "run", "--json", "--html", "page.html"))
    assert (report["game"], report["verified"]) == ("dice", True) and report["rungs"][0]["interval"][0] > 0.7

    screen = duel("play", game, "--against", "honest", "--save", "game.json", typed="12\n")
    own, _ = json.loads((tmp_path / "game.json").read_text())["dice"]
    assert set(re.findall(r"your die (\d)", screen)) == {str(own)}
    assert "honest called" in replay_in_a_new_process("cache").stdout

    refused = replay_in_a_new_process("another cache")  # as on a machine that has never been told of the game
    assert refused.returncode == 2 and "--game file.py:Class" in refused.stderr
    assert "honest called" in replay_in_a_new_process("another cache", "--game", game).stdout
