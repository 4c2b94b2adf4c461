"""Whatever a parser is given, it gives a result that plays, or a ValueError of its own with a short message."""

import warnings
from contextlib import contextmanager

import numpy as np
import pytest
from adapters import GAMES, SMALL, Aec, Vector, each_game
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_rules import PlainSorts, drawings, playable, sorts_positions

from duel_core import InputError
from mainspring_env import Mainspring

WORDS = ["", "never", "ends", "letters", "crowded", "alternating", "random", "margin", "true", "1,2", "b3", "up", "a"]
ODDITIES = [10**400, range(10**18), np.zeros((2, 2)), np.array(1), np.arange(2), b"\xff", {1}, object(), "²"]
atoms = (
    st.none()
    | st.booleans()
    | st.integers(-2, 20)
    | st.integers()
    | st.floats()
    | st.text(max_size=12)
    | st.sampled_from(WORDS)
    | st.builds(ODDITIES.__getitem__, st.integers(0, len(ODDITIES) - 1))
)
values = st.recursive(
    atoms,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=2),
    max_leaves=5,
)


@contextmanager
def result_or_refusal():
    try:
        yield
    except InputError as error:
        assert 15 < len(str(error)) < 1000
        assert "truth value" not in str(error)  # NumPy's complaint, about an array where a plain value was expected


def assert_plays(driver):
    frames = driver.finish(np.random.default_rng(0))
    assert len(frames) <= driver.game.longest + 2
    assert all(np.abs(observation).max() <= 1 for frame in frames for observation in frame.observations.values())


@st.composite
def damaged(draw, value):
    """`value` with one part, at any depth, replaced or dropped."""
    if not isinstance(value, dict | list | str) or not value or draw(st.integers(0, 5)) == 0:
        return draw(values)
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    if isinstance(value, str):
        return value[:key] + draw(st.text("abcde?.#IC/123 \n", max_size=2) | st.text(max_size=1)) + value[key + 1 :]
    value = value.copy()
    if draw(st.integers(0, 7)):
        value[key] = draw(damaged(value[key]))
    else:
        del value[key]
    return value


@settings(max_examples=300)
@given(st.text() | st.text(".#IC/ \r\n\ufeffic12ab") | drawings().flatmap(damaged))
def test_floors(floor):
    with result_or_refusal():
        game = Mainspring(floor, winds=2)
        assert playable(game.options["floor"])
        assert Mainspring(**game.options) == game


@settings(max_examples=200)
@given(drawings())
def test_a_drawing_is_refused_only_if_it_cannot_be_played(drawing):
    if playable(drawing):
        assert Mainspring(drawing).floor.rows == tuple(drawing.split("/"))
    else:
        with pytest.raises(ValueError, match=r"walled in|on its bench"):
            Mainspring(drawing)


@each_game
@settings(max_examples=300)
@given(data=st.data())
def test_options(game, data):
    env_class = GAMES[game].module.GymVectorEnv
    names = [*env_class.kind.option_names(), "illegal", "reward", "encoding", "seat", "opponent", "render_mode"]
    name = data.draw(st.sampled_from([*names, "autoreset_mode", "copy", "threads", "starts"]))
    options = {name: data.draw(values)}
    with result_or_refusal():
        envs = env_class(2, **options)
        assert envs.reset(seed=0)[0] in envs.observation_space
    if name in names[:-3]:
        with result_or_refusal():
            (driver := Aec(game, **options)).reset(0)
            assert_plays(driver)


def check_reset(driver, seed, options):
    with result_or_refusal(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        driver.env.reset(seed=seed, options=options)
        driver.reset(seed, **{str(key): value for key, value in (options or {}).items()})
        assert_plays(driver)


@settings(max_examples=250)
@given(sorts_positions(PlainSorts(SMALL)), st.booleans(), st.data())
def test_sorts_views_and_deals(position, with_deal, data):
    options = dict(zip(("view", "deal")[: 1 + with_deal], position, strict=False))
    check_reset(Aec("sorts", worths=SMALL), 0, data.draw(damaged(options)))


@settings(max_examples=250)
@given(st.integers(0, 3), st.booleans(), st.data())
def test_mainspring_views_and_leads(moves, with_leads, data):
    driver = Aec("mainspring", winds=3)
    driver.reset(0, leads=[1, 0, 1])
    for action in (51, 42, 7)[:moves]:
        driver.step(action)
    options = {"view": driver.view().to_dict()} | ({"leads": [1, 0, 1]} if with_leads else {})
    check_reset(driver, 0, data.draw(damaged(options)))


@pytest.mark.parametrize("adapter", [Aec, Vector])
@settings(max_examples=150)
@given(values, st.dictionaries(st.sampled_from(["view", "deal", "reset_mask", "x"]), values, max_size=2))
def test_seeds_and_reset_options(adapter, seed, options):
    driver = adapter("sorts", worths=SMALL)
    driver.reset(0)
    check_reset(driver, seed, None)
    check_reset(driver, 0, options)
