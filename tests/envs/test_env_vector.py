"""The batched adapters: autoreset, masked resets, reused buffers, threads, starts, seats and opponents."""

import multiprocessing
from collections import Counter
from functools import partial

import gymnasium
import numpy as np
import pytest
from adapters import GAMES, SMALL, Aec, Vector, assert_drawn_from, each_game, each_one_seat_adapter, evenly, plain
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from plain_rules import sorts_view

import agents
from duel_core import Agent
from mainspring_env import mainspring_v0
from sorts_env import SortsView, sorts_v0


def any_legal(observations, masks):
    return masks / masks.sum(axis=1, keepdims=True)


SEEDS = [11, 3, 3, 8, 0]
MIX = {"reader": 1, "random": 1, any_legal: 1}
SETUPS = {
    "sorts": ("sorts", {"worths": SMALL, "opponent": MIX, "reward": "margin"}),
    "two pairs": ("sorts", {"worths": [1, 2], "opponent": MIX, "encoding": "letters"}),  # often with no first move
    "forfeits": ("sorts", {"worths": SMALL, "illegal": "forfeit"}),
    "mainspring": ("mainspring", {"floor": "crowded", "opponent": MIX}),
}
each_setup = pytest.mark.parametrize(("game", "options"), SETUPS.values(), ids=SETUPS)


def assert_same_info(ours, theirs):
    """The same keys, with the same values in the games that have them."""
    assert set(ours) == set(theirs)
    for key in [key for key in theirs if not key.startswith("_")]:
        present = theirs[f"_{key}"]
        assert np.array_equal(ours[f"_{key}"], present), key
        if isinstance(theirs[key], dict):
            assert_same_info(ours[key], theirs[key])
        else:
            assert np.array_equal(ours[key][present], np.stack(theirs[key][present])), key


def assert_same_step(ours, theirs):
    assert plain(ours[:-1]) == plain(theirs[:-1])
    assert_same_info(ours[-1], theirs[-1])


@each_setup
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("copy", [True, False])
def test_the_native_env_matches_sync_vector_env(game, options, mode, copy):
    native = gymnasium.make_vec(GAMES[game].env_id, len(SEEDS), autoreset_mode=mode, copy=copy, **options)
    sync = SyncVectorEnv([partial(gymnasium.make, GAMES[game].env_id, **options)] * len(SEEDS), autoreset_mode=mode)
    assert native.metadata["autoreset_mode"] == mode
    assert (native.observation_space, native.action_space) == (sync.observation_space, sync.action_space)
    assert_same_step(native.reset(seed=SEEDS), sync.reset(seed=SEEDS))
    rng, ends = np.random.default_rng(0), 0
    for _ in range(60):
        actions = rng.integers(native.single_action_space.n, size=len(SEEDS))
        assert_same_step(step := native.step(actions), sync.step(actions))
        ends += step[2].sum()
        if mode == AutoresetMode.DISABLED and (ended := step[2].copy()).any():
            ours, theirs = (envs.reset(options={"reset_mask": ended})[0] for envs in (native, sync))
            assert np.array_equal(ours, theirs)
        assert np.array_equal(native.action_masks(), np.stack(sync.call("action_masks")))
    assert ends > len(SEEDS)


@pytest.mark.torch
@each_setup
def test_the_sb3_env_matches_dummy_vec_env(game, options):
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env import DummyVecEnv

    import training

    native = training.vec_env(game, 5, seed=range(7, 12), **options)
    dummy = DummyVecEnv([lambda: Monitor(gymnasium.make(GAMES[game].env_id, **options))] * 5)
    dummy.seed(7)
    assert plain(native.reset()) == plain(dummy.reset())
    rng, ends = np.random.default_rng(0), 0
    for _ in range(60):
        actions = rng.integers(native.action_space.n, size=5)
        (*ours, our_infos), (*theirs, their_infos) = native.step(actions), dummy.step(actions)
        assert plain(ours) == plain(theirs)
        assert np.array_equal(native.env_method("action_masks"), np.stack(dummy.env_method("action_masks")))
        for ended, our, their in zip(ours[2], our_infos, their_infos, strict=True):
            assert (our["illegal"], "episode" in our) == (their["illegal"], ended)
            if ended:
                ends += 1
                assert plain(our["terminal_observation"]) == plain(their["terminal_observation"])
                assert our["episode"]["l"] == their["episode"]["l"]
                assert our["episode"]["r"] == pytest.approx(their["episode"]["r"], abs=1e-5)
                assert not our["TimeLimit.truncated"]
    assert ends > 5


@each_game
def test_the_batch_matches_aec_envs_and_deals_again_in_the_same_step(game):
    batch, singles = GAMES[game].module.batch_env(len(SEEDS)), [Aec(game) for _ in SEEDS]
    step, rng, ends = batch.reset(seed=SEEDS), np.random.default_rng(0), 0
    for single, seed in zip(singles, SEEDS, strict=True):
        single.reset(seed)
    for _ in range(200):
        actions, movers = rng.integers(16, size=(2, len(SEEDS))), step.to_move
        step = batch.step(actions)
        for index, single in enumerate(singles):
            for seat in np.flatnonzero(movers[:, index]):
                frame = single.step(actions[seat, index])
            assert (frame.done, list(frame.rewards.values())) == (step.terminated[index], list(step.rewards[:, index]))
            ends += frame.done
            frame = single.reset() if frame.done else frame
            assert plain(list(frame.observations.values())) == plain([each[index] for each in step.observations])
    assert ends > len(SEEDS)


@each_game
def test_a_masked_reset_leaves_the_other_games_alone(game):
    envs, control = (GAMES[game].module.GymVectorEnv(4, opponent=MIX) for _ in range(2))
    for each in (envs, control):
        each.reset(seed=0)
        before = each.step([1, 2, 3, 4])
    mask = np.array([True, False, False, True])
    observations, info = envs.reset(seed=9, options={"reset_mask": mask})
    assert np.array_equal(observations[~mask], before[0][~mask])
    assert np.array_equal(info["action_mask"][~mask], before[-1]["action_mask"][~mask])
    assert np.array_equal(observations[mask], GAMES[game].module.GymVectorEnv(4, opponent=MIX).reset(seed=9)[0][mask])
    for action in range(16):
        assert np.array_equal(envs.step([action] * 4)[0][~mask], control.step([action] * 4)[0][~mask])
    for bad in ([True], [1, 0, 0, 1], None):
        with pytest.raises(ValueError, match="reset_mask"):
            envs.reset(options={"reset_mask": bad})


@each_game
def test_none_in_a_list_of_seeds_lets_that_stream_go_on(game):
    native = gymnasium.make_vec(GAMES[game].env_id, 3, opponent="random")
    sync = gymnasium.make_vec(GAMES[game].env_id, 3, vectorization_mode="sync", opponent="random")
    for seeds in ([1, 2, 3], [None, 5, None]):
        assert_same_step(native.reset(seed=seeds), sync.reset(seed=seeds))
        for action in range(6):
            assert_same_step(native.step([action] * 3), sync.step([action] * 3))


@each_game
def test_copy_false_reuses_its_buffers(game):
    envs = GAMES[game].module.GymVectorEnv(4, copy=False)
    assert envs.reset(seed=0)[0] is envs.step([0] * 4)[0] is envs.step([1] * 4)[0]


def history(game, size=50, **options):
    envs = GAMES[game].module.GymVectorEnv(size, opponent=MIX, **options)
    rng, steps = np.random.default_rng(0), [envs.reset(seed=0)]
    return plain(steps + [envs.step(rng.integers(16, size=size)) for _ in range(60)])


@each_game
@pytest.mark.parametrize("mode", ["next_step", "same_step"])
@pytest.mark.parametrize("threads", [2, 7, 64])
def test_threads_play_the_same_games_as_one(game, mode, threads):
    assert history(game, threads=threads, autoreset_mode=mode) == history(game, autoreset_mode=mode)


@each_game
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.posix
def test_threads_survive_a_fork(game):
    expected = history(game, threads=3)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(history, (game,), {"threads": 3}).get(timeout=120) == expected


@each_game
def test_a_random_seat_is_drawn_evenly_for_each_game(game):
    envs = GAMES[game].module.GymVectorEnv(4000)
    seats = zip(envs.reset(seed=0)[1]["seat"].tolist(), envs.reset()[1]["seat"].tolist(), strict=True)
    assert_drawn_from(Counter(seats), evenly([(0, 0), (0, 1), (1, 0), (1, 1)]))


def always(action):
    return lambda observations, masks: np.full(len(masks), action)


def test_an_opponent_is_drawn_by_weight_for_each_game_and_stays_for_all_of_it():
    mix = {always(21): 3, always(63): 0, "walker": 4, always(0): 1}  # down, right, forward and up
    envs = mainspring_v0.GymVectorEnv(1200, opponent=mix, floor="I............../..............C")
    envs.reset(seed=0)
    gears = []
    for _ in range(2):
        seats = envs.step(np.zeros(1200, int))[-1]["seat"].tolist()
        marches = (envs.view(index).march for index in range(1200))
        gears.append([(seat, m[m[0].house == seat].gear) for seat, m in zip(seats, marches, strict=True)])
    assert gears[0] == gears[1]
    chances = {(0, "left"): 4 / 16, (1, "right"): 4 / 16}
    chances |= {(seat, gear): weight / 16 for seat in range(2) for gear, weight in [("down", 3), ("up", 1)]}
    assert_drawn_from(Counter(gears[0]), chances)


@each_one_seat_adapter
@pytest.mark.parametrize(("own", "other"), [("case", "letters"), ("letters", "case"), ("letters", "view")])
def test_an_opponent_observes_and_acts_in_its_own_encoding(adapter, own, other):
    rival, seen = sorts_v0.env(worths=SMALL, encoding=[other.replace("view", "case"), own]), []

    def opponent(observations, masks):
        seen.append((observations[0], masks[0], int(np.flatnonzero(masks[0])[-1])))
        return np.array([seen[-1][-1]])

    driver = adapter("sorts", seat=1, worths=SMALL, encoding=own, opponent=Agent("last", opponent, other))
    rng, frame = np.random.default_rng(0), driver.reset(0, deal="abcdabcd")
    rival.reset(options={"deal": "abcdabcd"})
    while not rival.terminations["player_0"]:
        shown = rival.last()[0]
        if rival.agent_selection == "player_0":
            observation, mask, action = seen.pop(0)
        else:
            observation, mask, action = frame.observations[1], frame.masks[1], driver.legal(rng)[1]
            frame = driver.step(action)
        expected = rival.view("player_0") if isinstance(observation, SortsView) else shown["observation"]
        assert plain((observation, mask)) == plain((expected, shown["action_mask"] == 1))
        rival.step(action)
    assert (frame.done, frame.rewards[1]) == (True, rival.rewards["player_1"])


def test_a_loaded_agent_is_an_opponent_for_its_own_rules_alone():
    loaded = agents.load("sorts", any_legal, worths=SMALL)
    assert Vector("sorts", opponent=loaded, worths=SMALL, seat=1).reset(0).movers == [1]
    with pytest.raises(ValueError, match="was loaded for"):
        Vector("sorts", opponent=loaded)


@each_one_seat_adapter
@pytest.mark.parametrize("answer", [[99], [-1], [0.5], [0, 0], np.full((1, 16), np.nan), np.ones((1, 16)), None])
def test_an_opponents_bad_answer_is_an_error(adapter, answer):
    with pytest.raises(ValueError, match="bad answer"):
        adapter("sorts", seat=1, opponent=lambda observations, masks: answer).reset(0)


@pytest.mark.parametrize("encoding", [("letters", "case"), {"player_0": "letters"}, ["LETTERS", None]])
def test_each_seat_has_its_own_encoding(encoding):
    assert [space.n for space in sorts_v0.batch_env(2, encoding=encoding).action_spaces] == [9, 16]
    for make in (sorts_v0.env, sorts_v0.parallel_env):
        assert [space.n for space in make(encoding=encoding).action_spaces.values()] == [9, 16]


@pytest.mark.parametrize(
    "make", [sorts_v0.batch_env, partial(sorts_v0.GymVectorEnv, seat=0, autoreset_mode="same_step")]
)
def test_every_game_begins_in_one_of_the_starts(make):
    late = [sorts_view("?? .. .. ..", claimed="bcd", sticks=sticks) for sticks in [(9, 0), (0, 9)]]
    envs = make(600, worths=SMALL, starts=[late[0], late[0], late[1], None])

    def sticks(games):
        return [envs.view(game).sticks for game in games]

    envs.reset(seed=0)
    first, chances = sticks(range(600)), {(9, 0): 1 / 2, (0, 9): 1 / 4, (0, 0): 1 / 4}
    for place in range(2):
        envs.step(np.full((2, 600) if make is sorts_v0.batch_env else 600, place))
    assert_drawn_from(Counter(first), chances)
    assert_drawn_from(Counter(sticks(game for game in range(600) if first[game] != (0, 0))), chances)


@each_setup
@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_a_game_plays_the_same_in_a_large_batch_as_in_a_small_one(game, options, mode):
    chosen = [0, 63, 64, 255, 256, 511, 512, 1023, 1024, 2048, 2050]
    large, small = (GAMES[game].module.GymVectorEnv(n, autoreset_mode=mode, **options) for n in (2051, len(chosen)))
    large.reset(seed=range(2051)), small.reset(seed=chosen)
    for actions in np.random.default_rng(0).integers(large.single_action_space.n, size=(30, 2051)):
        assert plain([each[chosen] for each in large.step(actions)[:3]]) == plain(small.step(actions[chosen])[:3])


def test_a_reset_just_after_an_end_takes_the_place_of_the_autoreset():
    last, posed = sorts_view("?? .. .. ..", claimed="bcd", sticks=(9, 0)), sorts_view("ab?? ????")
    envs = sorts_v0.GymVectorEnv(2, worths=SMALL, seat=0)
    envs.reset(seed=0, options={"view": last})
    envs.step([0, 0])
    assert envs.step([1, 1])[2].all()
    envs.reset(options={"view": posed, "reset_mask": np.array([True, False])})
    assert (envs.view(0).to_dict(), envs.view(1).winner) == (posed, 0)
    envs.step([1, 1])
    assert [envs.view(game).to_dict() for game in range(2)] == [posed | {"turned": 1}, sorts_view("???? ????")]


@pytest.mark.parametrize("failure", [ConnectionError, KeyboardInterrupt])
def test_a_step_cut_short_by_a_failing_opponent_demands_a_reset(failure):
    """Trying the step again would play some games' actions twice."""
    calls = 0

    def flaky(observations, masks):
        nonlocal calls
        calls += 1
        if calls == 2:
            raise failure
        return any_legal(observations, masks)

    env = gymnasium.make_vec(GAMES["sorts"].env_id, 100, opponent=flaky, seat=0, worths=SMALL)
    actions = np.zeros(100, int)
    first = env.reset(seed=0)[0]
    env.step(actions)
    with pytest.raises(failure):
        env.step(actions + 1)
    for retry in (lambda: env.step(actions + 1), lambda: env.reset(options={"reset_mask": actions == 1})):
        with pytest.raises(gymnasium.error.ResetNeeded, match="an error broke off a step"):
            retry()
    assert (env.reset(seed=0)[0] == first).all()
    env.step(actions)
