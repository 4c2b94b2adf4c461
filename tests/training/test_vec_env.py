"""The native SB3 VecEnv beside `DummyVecEnv` over the Gymnasium env, method by method."""

import gymnasium
import numpy as np
import pytest
from adapters import GAMES, plain

import training

pytestmark = pytest.mark.torch

SIZE = 4
RULES = {"sorts": {"worths": [1, 2, 3]}, "mainspring": {"winds": 2}}
SECRETS = {"sorts": [{"deal": "abcabc"}, {"deal": "aabbcc"}], "mainspring": [{"leads": [0, 0]}, {"leads": [1, 0]}]}
INDICES = [None, 2, -1, [3, 0], range(2), []]


@pytest.fixture(params=RULES)
def pair(request):
    """Both envs, about to deal the same games."""
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env import DummyVecEnv

    options = {**RULES[request.param], "render_mode": "rgb_array", "opponent": {"random": 1, "reader": 1}}
    dummy = DummyVecEnv([lambda: Monitor(gymnasium.make(GAMES[request.param].env_id, **options))] * SIZE)
    return training.vec_env(request.param, SIZE, seed=dummy.seed(7), **options), dummy


def agree(pair, call):
    ours, theirs = map(call, pair)
    assert plain(ours) == plain(theirs)


def stepped(env, actions):
    *arrays, infos = env.step(actions)
    for info in infos:
        info.get("episode", {}).pop("t", None)  # the time
    return arrays, infos, env.reset_infos


def play_alike(pair, steps=12):
    agree(pair, lambda env: (env.reset(), env.reset_infos))
    for actions in np.random.default_rng(0).integers(pair[0].action_space.n, size=(steps, SIZE)):
        agree(pair, lambda env, actions=actions: stepped(env, actions))


def test_reset_and_step_with_their_infos(pair):
    play_alike(pair, 40)
    play_alike(pair)


def test_seed_with_no_argument_reseeds_from_numpy(pair):
    from stable_baselines3.common.utils import set_random_seed

    play_alike(pair)
    agree(pair, lambda env: (set_random_seed(3), env.seed()))
    play_alike(pair)


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("first", [False, True])
def test_set_options_holds_for_one_reset(pair, listed, first):
    if not first:
        play_alike(pair)
    one, other = SECRETS[pair[0].game.name]
    for env in pair:
        options = dict(one)
        env.set_options([options, {}, other, options] if listed else options)
        options.clear()
    play_alike(pair)
    play_alike(pair)


def test_bad_options_are_refused_and_change_nothing(pair):
    for options in ([{}], [{}, {}, {}, {"view": 3}]):
        with pytest.raises(ValueError, match=r"one for each of the 4 games|a view must be"):
            pair[0].set_options(options)
    play_alike(pair)


@pytest.mark.parametrize("indices", INDICES)
def test_env_method_with_its_arguments(pair, indices):
    play_alike(pair, 3)
    secrets = SECRETS[pair[0].game.name][0]
    agree(pair, lambda env: list(env.env_method("action_masks", indices=indices)))
    agree(pair, lambda env: env.env_method("reset", seed=5, options=secrets, indices=indices))
    agree(pair, lambda env: stepped(env, np.ones(SIZE, int))[:2])
    agree(pair, lambda env: env.env_method("view", indices=indices))
    agree(pair, lambda env: env.env_method("view", 0, indices=indices))
    agree(pair, lambda env: env.env_method("view", agent="player_1", indices=indices))


def test_what_is_not_there_raises_alike(pair):
    for env in pair:
        env.reset()
        for error, call, arguments, indices in [
            (AttributeError, env.env_method, ["fly"], None),
            (TypeError, env.env_method, ["action_masks", 1], None),
            (IndexError, env.env_method, ["view"], SIZE),
            (AttributeError, env.get_attr, ["wings"], None),
            (IndexError, env.get_attr, ["game"], SIZE),
        ]:
            with pytest.raises(error):
                call(*arguments, indices=indices)


@pytest.mark.parametrize("indices", INDICES)
def test_get_attr_has_attr_and_env_is_wrapped(pair, indices):
    from stable_baselines3.common.monitor import Monitor

    play_alike(pair, 3)
    for name in ("seat", "game", "layout", "render_mode", "observation_space", "action_space"):
        assert pair[0].get_attr(name, indices) == pair[1].get_attr(name, indices)
    agree(pair, lambda env: [masks() for masks in env.get_attr("action_masks", indices)])
    agree(pair, lambda env: [env.has_attr(name) for name in ("action_masks", "seat", "wings")])
    agree(pair, lambda env: [env.env_is_wrapped(kind, indices) for kind in (Monitor, gymnasium.wrappers.TimeLimit)])


def test_set_attr_is_refused_as_it_could_change_no_game(pair):
    with pytest.raises(AttributeError, match="cannot set 'opponent'"):
        pair[0].set_attr("opponent", "random")


def test_get_images_render_and_close(pair):
    play_alike(pair, 3)
    for call in (
        lambda env: env.get_images(),
        lambda env: env.render(),
        lambda env: env.env_method("render", indices=1),
    ):
        assert np.array_equal(*map(call, pair))
    agree(pair, lambda env: env.close())


@pytest.mark.filterwarnings("ignore:The environment is already wrapped")
def test_vec_monitor_records_the_seat_of_the_game_that_ended():
    from stable_baselines3.common.vec_env import VecMonitor

    native = training.vec_env("mainspring", 16, seed=0, winds=1)
    env = VecMonitor(native, info_keywords=("seat",))
    env.reset()
    seats = [native.view(game).seat for game in range(16)]
    assert [info["episode"]["seat"] for info in env.step(np.zeros(16, int))[3]] == seats
    assert seats != [info["seat"] for info in native.reset_infos]
