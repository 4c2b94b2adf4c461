"""The rules of Mainspring: small floors drawn out, then whole matches under every option against a plain reading."""

from collections import Counter

import numpy as np
import pytest
from adapters import Parallel, assert_drawn_from, evenly
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_rules import GEARS, WINDINGS, PlainFloor, floors, mainspring_positions, square_at, square_name

from duel_core.agent import as_agent
from duel_core.engine.game_batch import GameBatch
from duel_core.engine.player import Player
from mainspring_env import Mainspring, mainspring_v0


def winding(initials):
    return WINDINGS.index(tuple(GEARS["udlr".index(initial)] for initial in initials))


def marched(floor, lead, ivory, coral, winds=12):
    driver = Parallel("mainspring", floor=floor, winds=winds)
    driver.reset(0, leads=[lead] * winds)
    driver.step({0: winding(ivory), 1: winding(coral)})
    return driver.view()


# The floor, the lead and both windings; then the couriers, each step's event (move, burn or shove) and the winner.
MARCHES = {
    "up is toward row 3": ("standard", 0, "urr", "dll", "c3 d1", "mmmmmm", None),
    "walls burn gears": ("standard", 0, "luu", "rdd", "a3 f1", "bbmmbb", None),
    "the vise burns gears": ("standard", 0, "rrr", "lll", "b2 d2", "mmbmbb", None),
    "a shove": (".IC...", 0, "ruu", "uuu", "c1 d1", "sbbbbb", None),
    "shoving to and fro": ("..IC..", 1, "rrr", "lll", "c1 d1", "ssssss", None),
    "a shove upward": (".../.C./.I.", 0, "uuu", "uuu", "b2 b3", "sbbbbb", None),
    "a wall behind the rival": ("..IC", 0, "rrr", "uuu", "c1 d1", "bbbbbb", None),
    "a vise behind the rival": (".IC#./.....", 0, "rrr", "uuu", "b2 c2", "bbbbbb", None),
    "the lead takes the square": (".I.C.", 1, "ruu", "luu", "c1 d1", "msbbbb", None),
    "a delivery stops the march": (".C.I.", 0, "rll", "lll", "e1 b1", "m", 0),
    "the lead delivers first": (".C.I.", 1, "rll", "lll", "d1 a1", "m", 1),
    "a delivery on the last step": ("I..C/....", 0, "ddd", "lll", "a1 a2", "mmbmbm", 1),
    "the gift shove": (".CI..", 0, "lrr", "rrr", "b1 a1", "s", 1),
}


@pytest.mark.parametrize("row", MARCHES.values(), ids=MARCHES)
def test_a_march(row):
    view = marched(*row[:4])
    assert (" ".join(view.couriers), "".join(step.event[0] for step in view.march), view.winner) == row[4:]


@pytest.mark.parametrize(
    ("floor", "lead", "winner"),
    [
        ("..I./...C", 0, 0),
        ("I.../.C..", 1, 1),
        ("I..C", 0, 1),  # equal columns: the house that did not lead
        ("I..C", 1, 0),
        ("...I#/...#./...../..C..", 0, 0),  # columns count, not steps
    ],
)
def test_wear_out(floor, lead, winner):
    assert marched(floor, lead, "uuu", "ddd", winds=1).winner == winner


@pytest.mark.parametrize("winds", [1, 12, 256])
def test_wear_out_is_an_ending_and_an_alternating_lead_begins_with_ivory(winds):
    driver = Parallel("mainspring", floor="I..C", winds=winds, lead="alternating")
    driver.reset(0)
    for wind in range(1, winds + 1):
        assert (driver.frame.done, driver.view().wind, driver.view().lead) == (False, wind, (wind - 1) % 2)
        _, _, terminations, truncations, *_ = driver.step(winding("uuu")).raw
    assert (set(terminations.values()), set(truncations.values())) == ({True}, {False})


def test_each_lead_is_drawn_evenly_and_afresh():
    envs = mainspring_v0.batch_env(4000, floor="I..C", winds=70)
    step, leads = envs.reset(seed=0), []
    for _ in range(70):
        leads.append(step.observations[0][:, envs.layouts[0]["lead"]].argmax(axis=1).tolist())
        step = envs.step(np.zeros((2, 4000), int))
    for first, second in [(0, 1), (5, 11), (0, 64), (63, 64), (1, 69)]:
        pairs = Counter(zip(leads[first], leads[second], strict=True))
        assert_drawn_from(pairs, evenly([(0, 0), (0, 1), (1, 0), (1, 1)]))


@settings(max_examples=120)
@given(floors, st.lists(st.integers(0, 1), min_size=1, max_size=14), st.integers(0, 2**32))
def test_whole_matches_follow_the_rule_book(drawing, leads, seed):
    floor, rng = PlainFloor(drawing), np.random.default_rng(seed)
    driver = Parallel("mainspring", floor=drawing, winds=len(leads))
    driver.reset(seed, leads=leads)
    couriers = tuple(floor.starts)
    for wind, lead in enumerate(leads, 1):
        assert (driver.view().wind, driver.view().lead) == (wind, lead)
        windings = driver.legal(rng)
        frame, view = driver.step(windings), driver.view()
        couriers, winner, steps = floor.march(couriers, lead, (windings[0], windings[1]))
        if winner is None and wind == len(leads):
            winner = floor.worn_out(couriers, lead)
        assert (view.couriers, view.winner) == (tuple(map(square_name, couriers)), winner)
        assert [(step.house, step.gear, step.event) for step in view.march] == steps
        assert view.march[-1].after == view.couriers
        assert frame.rewards == ({0: 0, 1: 0} if winner is None else {winner: 1, 1 - winner: -1})
        assert frame.done == (winner is not None)
        if frame.done:
            break


def choices(game, rung, view, house, count):
    batch = GameBatch(game, count, starts=[view])
    batch.seed(0)
    batch.begin()
    Player(as_agent(game, rung), batch).play(np.arange(count), np.full(count, house))
    return Counter(batch.episodes["move"].tolist())


@pytest.mark.parametrize(
    ("rung", "couriers", "house", "windings"),
    [
        ("walker", ["a2", "f2"], 0, ["rur"]),
        ("walker", ["a2", "f2"], 1, ["llu"]),
        ("walker", ["e1", "f2"], 0, ["rrr"]),  # forward after arrival
        ("racer", ["a2", "f2"], 0, ["urr", "drr", "rur", "rdr"]),
        ("racer", ["d1", "f2"], 0, ["rru", "rrd", "rrl", "rrr"]),  # gears after arrival are free
    ],
)
def test_a_rungs_windings(rung, couriers, house, windings):
    view = {"couriers": couriers, "wind": 1, "lead": 0}
    assert set(choices(Mainspring(), rung, view, house, 200)) == set(map(winding, windings))


@pytest.mark.parametrize("rung", ["random", "drifter", "racer", "walker", "reader"])
@settings(max_examples=30)
@given(st.data(), floors, st.integers(0, 1))
def test_a_rung_winds_as_the_rule_book_says(rung, data, drawing, house):
    floor = PlainFloor(drawing)
    view = data.draw(mainspring_positions(floor))
    chances = floor.rung(rung, house, tuple(map(square_at, view["couriers"])), view["lead"])
    assert_drawn_from(choices(Mainspring(drawing), rung, view, house, 20_000), chances)


@pytest.mark.parametrize("couriers", [["b13", "c13"], ["w1", "x1"], ["x1", "y1"], ["y12", "y13"]])
def test_the_reader_sums_large_scores_of_either_sign(couriers):
    """On a winding floor, the couriers' distances differ by far more than a delivery is worth."""
    walls = ["#" * 24 + ".#", "#." + "#" * 24]
    rows = [walls[row // 2 % 2] if row % 2 else "#" + "." * 24 + "#" for row in range(13)]
    drawing = "/".join([".I" + rows[0][2:], *rows[1:-1], rows[-1][:-2] + "C."])
    view = {"couriers": couriers, "wind": 1, "lead": 0}
    for house in range(2):
        expected = PlainFloor(drawing).rung("reader", house, tuple(map(square_at, couriers)), 0)
        assert choices(Mainspring(drawing), "reader", view, house, 2000).keys() == expected.keys()
