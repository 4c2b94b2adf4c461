"""Resetting from a view, a deal or leads: the position is kept, and the rest is drawn afresh and evenly."""

import json
from collections import Counter
from itertools import permutations, product

import numpy as np
import pytest
from adapters import GAMES, SMALL, Aec, Batch, Single, assert_drawn_from, each_adapter, each_game, evenly, plain
from plain_rules import sorts_view

from mainspring_env import mainspring_v0
from sorts_env import sorts_v0


@each_adapter
@each_game
def test_a_view_or_its_json_poses_the_same_position(adapter, game):
    source, rng, posed = Aec(game), np.random.default_rng(0), 0
    driver = adapter(game)
    for seed in range(3):
        frame = source.reset(seed)
        while not frame.done:
            if frame.movers == [0]:
                view = source.view()
                for given in (view, json.loads(json.dumps(view.to_dict()))):
                    shown = driver.reset(seed, view=given)
                    assert driver.view() == view
                    assert plain([shown.observations[0], shown.masks[0]]) == plain(
                        [frame.observations[0], frame.masks[0]]
                    )
                posed += 1
            frame = source.step(source.legal(rng))
    assert posed > 10


def test_a_view_with_wound_gears_keeps_them():
    source, driver = Aec("mainspring"), Aec("mainspring")
    source.reset(0)
    source.step(51)
    assert driver.reset(1, view=source.view()).movers == [1]
    source.step(42), driver.step(42)
    assert driver.view().march == source.view().march


def test_the_opponent_moves_on_from_a_view_until_the_learner_is_due():
    driver = Single("sorts", seat=0, opponent="grabber", worths=SMALL)
    driver.reset(0, view=sorts_view("dd?? ????", mover=1))
    assert driver.view().to_dict() == sorts_view("..?? ????", claimed="d", sticks=(0, 4))


def test_a_margin_counts_only_the_pairs_taken_after_the_view():
    driver = Batch("sorts", worths=SMALL, reward="margin")
    driver.reset(0, view=sorts_view("??.. ....", claimed="acd", sticks=(0, 8)))
    assert [driver.step(place).rewards[0] for place in range(2)] == pytest.approx([0, 0.2])


def dealt(envs):
    states = envs._engine.batch.states
    return [envs.game.secrets(states[index : index + 1]) for index in range(len(states))]


@pytest.mark.parametrize("make", [sorts_v0.batch_env, sorts_v0.GymVectorEnv], ids=["batch", "vector"])
@pytest.mark.parametrize(
    ("worths", "view", "deals"),
    [
        ([1, 2, 3], None, ["".join(deal) for deal in permutations("aabbcc")]),
        (
            SMALL,
            sorts_view(".b?? .?c?", turned=6, turned_dark=True, claimed="a", sticks=(1, 0)),
            ["ab{}{}a{}c{}".format(*dark) for dark in permutations("bcdd")],
        ),
    ],
    ids=["opening", "view"],
)
def test_the_dark_letters_are_drawn_evenly(make, worths, view, deals):
    envs = make(9000, worths=worths)
    envs.reset(seed=0, options={"view": view})
    assert_drawn_from(Counter(dealt(envs)), evenly(deals))


@pytest.mark.parametrize("lead", [0, 1])
@pytest.mark.parametrize("wind", [1, 63, 64, 65])
def test_later_leads_are_drawn_evenly(wind, lead):
    envs = mainspring_v0.batch_env(2000, winds=70)
    envs.reset(seed=0, options={"view": {"couriers": ["a2", "f2"], "wind": wind, "lead": lead}})
    counts = Counter(tuple(leads[wind - 1 : wind + 3]) for leads in dealt(envs))
    assert_drawn_from(counts, evenly(product([lead], *[range(2)] * 3)))


def test_an_alternating_lead_goes_on_from_a_view():
    driver = Batch("mainspring", lead="alternating")
    driver.reset(0, view={"couriers": ["a2", "f2"], "wind": 4, "lead": 1})
    assert [(driver.step(0), driver.view().lead)[1] for _ in range(3)] == [0, 1, 0]


@pytest.mark.parametrize(
    ("game", "secrets"), [("sorts", {"deal": "hgfedcba" * 2}), ("mainspring", {"leads": [1] * 12})]
)
def test_secrets_hold_for_one_game_in_every_env_of_a_batch(game, secrets):
    envs = GAMES[game].module.GymVectorEnv(3, opponent="random")
    envs.reset(seed=0, options=secrets)
    assert dealt(envs) == list(secrets.values()) * 3
    for step in range(200):
        envs.step([step % 16] * 3)
    assert not any(each in secrets.values() for each in dealt(envs))


@each_adapter
@each_game
def test_an_unknown_key_only_warns(adapter, game):
    driver = adapter(game)
    expected = plain(driver.reset(0).raw)
    with pytest.warns(UserWarning, match="colour.*view"):
        assert plain(driver.reset(0, colour="red").raw) == expected


@each_adapter
@pytest.mark.parametrize(
    ("game", "key"),
    [("sorts", key) for key in ("veiw", "View", "views", " view", "dael", "deals", "resetmask")]
    + [("mainspring", key) for key in ("viwe", "laeds", "LEADS")],
)
def test_a_near_miss_of_an_option_is_refused(adapter, game, key):
    driver = adapter(game)
    with pytest.raises(ValueError, match=f"no option '{key}': it takes view and {driver.game.secret_option}"):
        driver.reset(0, **{key: driver.game.random_position(np.random.default_rng(0))})


@each_adapter
@pytest.mark.parametrize(
    ("game", "key", "value"),
    [("sorts", "opponent", "ladder"), ("sorts", "seat", 1), ("sorts", "worths", [1, 2]), ("mainspring", "lead", 0)],
)
def test_an_option_of_the_env_is_refused_by_reset(adapter, game, key, value):
    with pytest.raises(ValueError, match=f"{key} is set when an env is made"):
        adapter(game).reset(0, **{key: value})


@each_adapter
@each_game
def test_a_refused_reset_leaves_the_game_as_it_was(adapter, game):
    driver, control = adapter(game), adapter(game)
    for each in (driver, control):
        each.reset(0), each.step(3)
    for seed, options in [(1, {"view": {}}), (1, {driver.game.secret_option: "x"}), (-1, {}), (1.5, {})]:
        with pytest.raises(ValueError):
            driver.reset(seed, **options)
    futures = [[frame.raw for frame in each.finish(np.random.default_rng(0))] for each in (driver, control)]
    assert plain(futures[0]) == plain(futures[1])
