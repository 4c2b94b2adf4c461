"""Seeds repeat, and do not overlap; copies share a future, and clones do not."""

import copy
import hashlib
import pickle
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from adapters import GAMES, SMALL, Aec, Batch, Parallel, Single, Vector, each_adapter, each_game, plain, seatings
from source_copy import python

import agents

RULES = {"sorts": {"worths": SMALL}, "mainspring": {"floor": "crowded", "winds": 4}}
LONG = {"sorts": {}, "mainspring": {"floor": "I..C", "winds": 64}}  # so many secrets that no two games share them


def games_of(driver, seed, count=3):
    """One seeded reset and then unseeded ones, each played out at random."""
    rng, played = np.random.default_rng(0), []
    for index in range(count):
        driver.reset(None if index else seed)
        played.append(plain([frame.raw for frame in driver.finish(rng)]))
    return played


@each_adapter
@each_game
def test_a_seed_repeats_whole_games_and_those_that_follow(adapter, game):
    used, fresh = (seatings(adapter, game, opponent="random")[-1] for _ in range(2))
    others = games_of(used, 1)
    played = games_of(used, 0)
    assert played == games_of(fresh, 0)
    assert len({repr(each) for each in played + others}) == 6


def digest(*adapters):
    drivers = [
        seatings(adapter, game, opponent={"random": 1, "reader": 1})[-1] for adapter in adapters for game in GAMES
    ]
    return hashlib.sha256(repr([games_of(driver, 7) for driver in drivers]).encode()).hexdigest()


def digest_elsewhere(adapters, **variables):
    imports = "import sys; sys.path[:0] = ['../support', '../..']; from test_env_seeds import *"
    ran = python(Path(__file__).parent, "-c", f"{imports}; print(digest({adapters}))", **variables)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout.strip()


def test_a_seed_repeats_in_a_new_process():
    assert digest(Aec, Parallel, Batch, Single, Vector) == digest_elsewhere("Aec, Parallel, Batch, Single, Vector")


@pytest.mark.slow
def test_a_seed_repeats_on_a_processor_without_the_newer_instructions(tmp_path):
    """The one-seat loop holds every rule and rung, and so every use of those instructions."""
    older = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert digest(Vector) == digest_elsewhere("Vector", **older)


@each_adapter
def test_options_survive_a_reset_and_resets_options_do_not(adapter):
    driver = adapter("sorts", worths=[5, 6, 7, 8, 9], encoding="letters", illegal="raise")
    cases = set()
    driver.reset(0, deal="abcdeabcde")
    for _ in range(12):
        assert len(driver.reset().masks[0]) == 6
        with pytest.raises(ValueError, match="illegal"):
            driver.step(0)
        driver.step(5)
        cases.add(driver.view().case)
    assert len(cases) > 2


def fingerprint(observations, steps):
    """For each game of a batch, what its first observations were."""
    return [row.tobytes() for row in np.concatenate([observations, *steps], axis=1)]


def deals(envs, seed=None):
    """A mark of each game's secrets, from one reset of a vector env that plays a fixed opponent."""
    observations, _ = envs.reset(seed=seed)
    return fingerprint(observations, [envs.step(np.full(envs.num_envs, step % 16))[0] for step in range(40)])


def first_legal(observations, masks):
    return masks.argmax(axis=1)


def fixed(game):
    return {"opponent": first_legal if game == "mainspring" else "grabber", "seat": 0, **LONG[game]}


def secrets(env):
    """What was dealt to each game of an env."""
    states = env._engine.batch.states
    return [repr(env.game.secrets(states[index : index + 1])) for index in range(len(states))]


def batched(kind, game, size):
    """An env of many games, and a function that resets it with a seed."""
    if kind == "sb3":
        import training

        env = training.vec_env(game, size, **LONG[game])
        return env, lambda seed: (env.seed(seed), env.reset())
    module = GAMES[game].module
    env = (module.batch_env if kind == "batch" else module.GymVectorEnv)(size, **LONG[game])
    return env, lambda seed: env.reset(seed=seed)


each_batch = pytest.mark.parametrize("kind", ["batch", "vector", pytest.param("sb3", marks=pytest.mark.torch)])


@each_batch
@each_game
def test_neighbouring_seeds_share_no_deal(kind, game):
    (env, reset), dealt = batched(kind, game, 64), []
    for seed in [0, None, None, 1, None, None, 2**64, None, 2**64 + 1]:
        reset(seed)
        dealt += secrets(env)
    assert len(set(dealt)) == len(dealt)


@each_batch
@each_game
def test_a_games_deals_depend_on_its_own_seed_alone(kind, game):
    (few, reset_few), (many, reset_many) = batched(kind, game, 3), batched(kind, game, 9)
    reset_few(5), reset_many(5)
    assert secrets(few) == secrets(many)[:3]
    reset_few([3, 4, 5]), reset_many(np.arange(9))
    assert secrets(few) == secrets(many)[3:6]
    with pytest.raises(ValueError, match="one for each of the 3 games"):
        reset_few([1, 2])


def test_training_and_evaluation_under_one_seed_share_no_deal():
    report = agents.evaluate("sorts", "random", games=2, seed=0, exact=False, progress=False, worths=[1] * 10)
    envs = GAMES["sorts"].module.GymVectorEnv(256, worths=[1] * 10)
    envs.reset(seed=0)
    evaluated = {repr(replay.secrets) for replay in report.replays.values()}
    assert evaluated
    assert not evaluated & set(secrets(envs))


@each_adapter
@each_game
def test_clones_of_a_new_env_get_deals_of_their_own(adapter, game):
    pickled, dealt = pickle.dumps(adapter(game, **LONG[game])), set()
    for _ in range(8):
        clone = pickle.loads(pickled)
        clone.reset()
        dealt.update(secrets(clone.env))
    assert len(dealt) == 8


@each_game
@pytest.mark.parametrize("seed", [None, 0])
def test_async_workers_get_deals_of_their_own(game, seed):
    make = partial(gymnasium.make, GAMES[game].env_id, **fixed(game))
    make().reset()  # the workers are forked after the kernels have run
    envs = gymnasium.vector.AsyncVectorEnv([make] * 8)
    try:
        assert len(set(deals(envs, seed))) == 8
    finally:
        envs.close()


@pytest.mark.torch
@each_game
@pytest.mark.posix
def test_subprocess_workers_get_deals_of_their_own(game):
    from stable_baselines3.common.vec_env import SubprocVecEnv

    make = partial(gymnasium.make, GAMES[game].env_id, **fixed(game))
    make().reset()
    envs = SubprocVecEnv([make] * 8, start_method="fork")
    try:
        assert len(set(fingerprint(envs.reset(), [envs.step(np.full(8, step % 16))[0] for step in range(40)]))) == 8
    finally:
        envs.close()


@pytest.mark.torch
@each_game
def test_supersuit_clones_get_deals_of_their_own(game):
    supersuit = pytest.importorskip("supersuit")
    one = supersuit.pettingzoo_env_to_vec_env_v1(GAMES[game].module.parallel_env(**LONG[game]))
    envs = supersuit.concat_vec_envs_v1(one, 8)
    envs.reset()
    assert len({secrets(each.par_env)[0] for each in envs.vec_envs}) == 8


def by_pickle(thing):
    return pickle.loads(pickle.dumps(thing))


def by_shared_buffers(thing, read_only=False):
    """Pickle's protocol 5 passes the arrays' memory by reference. An object store makes it read-only."""
    buffers = []
    data = pickle.dumps(thing, 5, buffer_callback=buffers.append)
    return pickle.loads(data, buffers=[bytes(buffer.raw()) for buffer in buffers] if read_only else buffers)


def by_read_only_buffers(thing):
    return by_shared_buffers(thing, read_only=True)


@each_adapter
@each_game
@pytest.mark.parametrize("duplicate", [copy.deepcopy, by_pickle, by_shared_buffers, by_read_only_buffers])
def test_a_copy_has_the_same_future_independently(adapter, game, duplicate):
    for driver in seatings(adapter, game, opponent={"perfect": 1, "random": 1, first_legal: 1}, **RULES[game]):
        driver.reset(3)
        driver.step(driver.legal(np.random.default_rng(0)))  # between two flips; in AEC, after one house has wound
        twin, spoilt = duplicate(driver), duplicate(driver)
        spoilt.finish(np.random.default_rng(2))
        futures = [
            plain([frame.raw for frame in each.finish(np.random.default_rng(1))]) + games_of(each, None)
            for each in (driver, twin)
        ]
        assert futures[0] == futures[1]


@each_game
@pytest.mark.parametrize("duplicate", [by_shared_buffers, by_read_only_buffers])
def test_a_copy_does_not_write_over_the_original_s_reused_arrays(game, duplicate):
    envs = gymnasium.make_vec(GAMES[game].env_id, 8, copy=False)
    observations = envs.reset(seed=0)[0]
    before = observations.copy()
    assert (duplicate(envs).step(np.zeros(8, np.int64))[0] != before).any()
    assert (observations == before).all()
