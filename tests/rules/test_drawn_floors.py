"""Mainspring on drawn floors: the lists, the option, and play, against the plain rule book."""

import hashlib
import json
from collections import Counter
from itertools import combinations

import gymnasium
import numpy as np
import pytest
from adapters import Aec, Parallel, Vector
from plain_rules import PlainFloor, square_at, square_name

import agents
from duel_core import InputError
from duel_core.registry import name_of, typed_options
from mainspring_env import Mainspring, floors, mainspring_v0
from mainspring_env.floor import FLOORS

LARGE = ["I.#......./" + "........../" * 5 + "#........C", "....#...../I........./" + "...#....../" * 4 + ".........C"]
TWO = ["I.#./...C", "...C/I#.."]


def reflections(drawing):
    rows = drawing.replace("I", ".").replace("C", ".").split("/")
    turned = ("/".join(row[::across] for row in rows[::down]) for across in (1, -1) for down in (1, -1))
    return {f"{each[:8]}I{each[9:14]}C{each[15:]}" for each in turned}


def test_the_lists_part_every_drawn_floor():
    every = set()
    for vises in (each for count in range(2, 7) for each in combinations(range(15), count)):
        rows = ["".join(".#"[5 * row + column in vises] for column in range(5)) for row in range(3)]
        if (0, 1) in PlainFloor(drawing := ".{}./I{}C/.{}.".format(*rows)).distances[0]:
            every.add(drawing)
    barred = set().union(*map(reflections, floors.held_out()))
    assert len(floors.held_out()) == len({min(reflections(each)) for each in floors.held_out()}) == 128
    assert sorted(floors.training()) == sorted(every - barred) and barred <= every
    assert FLOORS["crowded"] in floors.training()


def test_the_lists_never_change():
    listed = json.dumps([floors.training(), floors.held_out()])
    assert hashlib.sha256(listed.encode()).hexdigest()[:16] == "7e5ba86d13d42e70"


@pytest.mark.parametrize("count", [1, 16, 256, "all"])
def test_a_count_draws_its_floors_evenly_and_none_that_is_held_out(count):
    envs = mainspring_v0.batch_env(60_000, floors=count)
    vises = envs.reset(seed=0).observations[0][:, envs.layouts[0]["vises"]]
    drawn = Counter(np.where(vises, b"#", b".").view("S21").ravel().tolist())
    wanted = floors.training()[: None if count == "all" else count]
    assert drawn.keys() == {each.translate(str.maketrans("IC", "..", "/")).encode() for each in wanted}
    mean = 60_000 / len(wanted)
    assert max(drawn.values()) < mean + 6 * mean**0.5


@pytest.mark.parametrize("listed", ["all", TWO, LARGE], ids=["all", "two", "large"])
def test_each_game_follows_the_rule_book_on_its_own_floor(listed):
    envs, rng = mainspring_v0.batch_env(60, floors=listed, autoreset=False), np.random.default_rng(0)
    seen, game = envs.reset(seed=0), envs.game
    plain = [PlainFloor(envs.view(row, None).floor) for row in range(60)]
    assert [[*map(square_at, envs.view(row, None).couriers)] for row in range(60)] == [each.starts for each in plain]
    for _ in range(6):
        before, actions = [envs.view(row, None) for row in range(60)], rng.integers(64, size=(2, 60))
        live = [row for row, view in enumerate(before) if view.winner is None]
        for rung in ("racer", "walker", "reader"):
            for seat in range(2):
                odds = agents.load(game, rung)(seen.observations[seat][live], seen.masks[seat][live])
                for row, mix in zip(live[:12], odds, strict=False):
                    wanted = plain[row].rung(rung, seat, tuple(map(square_at, before[row].couriers)), before[row].lead)
                    assert set(np.flatnonzero(mix)) == wanted.keys()
        seen = envs.step(actions)
        for row in live:
            start, after = tuple(map(square_at, before[row].couriers)), envs.view(row, None)
            couriers, winner, steps = plain[row].march(start, before[row].lead, tuple(actions[:, row].tolist()))
            assert (after.floor, after.couriers) == (before[row].floor, tuple(map(square_name, couriers)))
            assert (after.winner, [(step.house, step.gear, step.event) for step in after.march]) == (winner, steps)


def test_a_floor_looks_the_same_drawn_or_fixed():
    drawn = Parallel("mainspring", floors=16)
    frame = drawn.reset(3)
    view = drawn.view()
    fixed = Parallel("mainspring", floor=view.floor, encoding="plan")
    assert fixed.reset(view=view).outcome() == frame.outcome()
    assert fixed.game.text(fixed.view()) == drawn.game.text(view) and "floor" not in fixed.view().to_dict()
    assert (fixed.game.picture(fixed.view()) == drawn.game.picture(view)).all()
    short = Parallel("mainspring", floor=view.floor).reset(view=view).observations[0].tolist()
    assert frame.observations[0].tolist() == short + [mark == "#" for mark in view.floor.replace("/", "")]


@pytest.mark.parametrize("adapter", [Aec, Vector])
def test_fixed_leads_leave_the_floor_to_the_seed(adapter):
    driver, drawn = adapter("mainspring", floors="all"), set()
    for seed in range(5):
        driver.reset(seed, leads=[1, 0] * 6)
        drawn.add(driver.view().floor)
        assert driver.view().lead == 1
        driver.step(0)
        driver.step(0)
        assert driver.view().lead == driver.view().wind % 2
    assert len(drawn) == 5


def test_a_replay_keeps_its_floor(tmp_path):
    driver = Aec("mainspring", floors="all")
    driver.reset(5)
    driver.finish(np.random.default_rng(0))
    driver.env.replay().save(path := tmp_path / "game.json")
    replay = agents.load_replay(path)
    assert replay.views()[-1] == driver.env.view() == replay.game.as_view(driver.env.view().to_dict())
    assert "vises: " in replay.game.prompt(replay.views()[0], 0)
    agents.write_gif(replay, tmp_path / "game.gif")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"start": None}))
    with pytest.raises(InputError, match="lacks its start"):
        agents.load_replay(path)


@pytest.mark.parametrize("listed", [3, "held-out", TWO])
def test_openspiel_draws_the_floor_by_chance(listed):
    pyspiel = pytest.importorskip("pyspiel")
    spiel = pyspiel.load_game(str(mainspring_v0.open_spiel_game(floors=listed, winds=2)))
    assert spiel.game == Mainspring(floors=listed, winds=2)
    assert len(spiel.new_initial_state().chance_outcomes()) == 2 * len(spiel.game.floors)
    pyspiel.random_sim_test(spiel, 2, serialize=True, verbose=False)


def test_the_option_as_people_type_it(tmp_path):
    (path := tmp_path / "floors.txt").write_bytes(b"\xef\xbb\xbfI . # .\r\n. . . C\r\n\r\n...c\r\ni#..\r\n\r\n")
    typed = [TWO, tuple(TWO * 2), ",".join(TWO), json.dumps(TWO), "\n".join(TWO), str(path)]
    games = {agents.make_game("mainspring-drawn", **typed_options("mainspring", {"floors": each})) for each in typed}
    assert games == {Mainspring(floors=TWO)} and name_of(Mainspring(floors=TWO)) == "mainspring-drawn"
    assert Mainspring(floors=" 16") == Mainspring(floors=np.int64(16)) != Mainspring(floors="Held-Out")
    assert Mainspring(floors=len(floors.training())) == agents.make_game("mainspring-drawn")
    assert Mainspring(floors="1,000") == Mainspring(floors=1000)


@pytest.mark.parametrize("key", ["floor", "floors"])
def test_a_file_of_floors_that_is_missing_or_empty_is_named(key, tmp_path):
    with pytest.raises(InputError, match="there is no file"):
        typed_options("mainspring", {key: "mine.txt"}, tmp_path)
    (tmp_path / "mine.txt").write_text("\n")
    with pytest.raises(InputError, match=r"mine\.txt.* is empty"):
        typed_options("mainspring", {key: "mine.txt"}, tmp_path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"floors": 0}, "from 1 to 3,955"),
        ({"floors": 10**9}, "from 1 to 3,955"),
        ({"floors": 1.5}, "from 1 to 3,955"),
        ({"floors": "heldout"}, "a number, all, held-out or drawings"),
        ({"floors": []}, "from 1 to 16,384"),
        ({"floors": range(10**9)}, "from 1 to 16,384"),
        ({"floors": LARGE * 500}, "4,194,304"),
        ({"floors": [TWO[0], "crowded"]}, "of one size"),
        ({"floors": [TWO[0], "I#../##.C"]}, "floor 2 of the list, .* walled in"),
        ({"floors": ["i.x.c"]}, "has no 'x'"),
        ({"floor": "4"}, "write floors=4"),
        ({"floor": "held-out"}, "write floors=held-out"),
        ({"floors": 4, "floor": "crowded"}, "either floor"),
    ],
)
def test_bad_floors_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        gymnasium.make("mainspring_env:Mainspring-v0", **options)


def test_a_view_must_be_on_a_floor_in_use():
    game, view = Mainspring(floors=2), {"couriers": ["a2", "g2"], "wind": 1, "lead": 0}
    with pytest.raises(InputError, match="lacks floor"):
        game.state_of(view)
    with pytest.raises(InputError, match="not in use"):
        game.state_of(view | {"floor": floors.held_out()[0]})
