"""The TextArena envs, on the real library."""

import copy
import pickle
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gymnasium.error import ResetNeeded

import agents
from duel_core import InputError
from mainspring_env import mainspring_v0
from sorts_env import sorts_v0

GAMES = [(sorts_v0, {"worths": "1,2,3"}), (mainspring_v0, {"winds": 2})]
each_game = pytest.mark.parametrize(("module", "rules"), GAMES, ids=["sorts", "mainspring"])


@pytest.fixture
def textarena():
    return pytest.importorskip("textarena")


needs_textarena = pytest.mark.usefixtures("textarena")


def told(env):
    """All that the players, and whoever renders the game, have been sent."""
    return copy.deepcopy((env.state.observations, env.state.logs, env.state.game_state, env.get_board_str()))


def play_out(env, replies):
    steps = [env.step(reply) for reply in replies]
    return told(env), steps


def test_textarena_is_imported_only_when_needed_and_named_when_missing():
    code = """
import sys, agents
from sorts_env import sorts_v0
assert "textarena" not in sys.modules
sys.modules["textarena"] = None
sorts_v0.text_env()
"""
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.splitlines()[-1]
    assert "needs the text extra" in error and "pip install '.[text]'" in error


@pytest.mark.parametrize(("module", "rules"), [*GAMES, (sorts_v0, {"worths": "1,2,3", "reward": "margin"})])
def test_it_plays_the_games_of_the_other_envs_and_prices_each_move(module, rules, textarena):
    rng, twin, verdicts, revealed = np.random.default_rng(0), module.env(**rules), [], []
    game, solution = twin.game, twin.game.solve(rules.get("reward", "outcome"))
    for seed in range(4):
        env = textarena.wrappers.GameBoardObservationWrapper(module.text_env(**rules))
        env.reset(num_players=2, seed=seed)
        twin.reset(seed=seed)
        done, returns, turns = False, np.zeros(2), [0, 0]
        while not done:
            seat, observation = env.get_observation()
            assert twin.agent_selection == f"player_{seat}" and observation == game.prompt(twin.view(seat), seat)
            moves = solution.position(twin.view(seat)).moves[seat]
            move = moves[rng.integers(len(moves))]
            done, info = env.step(f"I think this is best: \\boxed{{{move.name}}}")
            cost = pytest.approx(max(each.value for each in moves) - move.value, abs=1e-6)
            verdicts.append({"player_id": seat, "illegal": False, "unreadable": False, "cost": cost})
            revealed += info.pop("revealed")
            if module is mainspring_v0 and seat == 0:
                assert info == {"player_id": 0, "illegal": None, "unreadable": None, "cost": None}
                assert revealed == verdicts[:-1]
            else:
                assert info == verdicts[-1] and revealed == verdicts
            twin.step(move.action)
            returns += list(twin.rewards.values())
            turns[seat] += 1
        rewards, records = env.close()
        assert twin.view().winner is not None and [rewards[0], rewards[1]] == pytest.approx(returns)
        assert [records[seat]["turn_count"] for seat in range(2)] == turns and records[0]["reason"]
    assert 0 < max(verdict["cost"] for verdict in revealed) <= 2


@pytest.mark.parametrize(
    ("wrapper", "reusable"),
    [("GameBoard", True), ("LLM", False), ("GameMessages", False), ("GameMessagesAndCurrentBoard", False)],
)
def test_an_observation_wrapper_shows_the_rules_and_the_position(wrapper, reusable, textarena):
    bare = sorts_v0.text_env(worths="1,2,3", costs=False)
    wrap, games = getattr(textarena.wrappers, f"{wrapper}ObservationWrapper"), []
    for _ in range(2):
        if not (games and reusable):
            env = wrap(bare)
        env.reset(num_players=2, seed=0)
        games.append([])
        for place in range(3):
            seat, observation = env.get_observation()
            guide = bare.game.guide()
            assert guide.briefing(seat) in observation and observation.endswith(guide.question(bare.view(seat), seat))
            games[-1].append(observation)
            env.step(f"[{place}]")
    assert games[0] == games[1]


@each_game
def test_it_runs_under_textarenas_own_make_and_default_wrappers(module, rules, textarena, monkeypatch):
    monkeypatch.setattr(textarena.envs.registration, "ENV_REGISTRY", {})
    textarena.register("Duel-v0", module.text_env, textarena.envs.DEFAULT_WRAPPERS, illegal="raise", **rules)
    env = textarena.make("Duel-v0")
    env.reset(num_players=2, seed=0)
    assert isinstance(env.env.env, textarena.Env) and "Legal moves" in env.get_observation()[1]
    assert env.step(f"Some thoughts.\nMy move is {env.game.action_name(1)}.")[0] is False


@needs_textarena
def test_twin_games_are_told_alike():
    sorts, mainspring, seen = sorts_v0.text_env(worths="1,2,3,4"), mainspring_v0.text_env(winds=3, costs=False), []
    for deal in ("abcabcdd", "abcddcba"):
        sorts.reset(options={"deal": deal})
        seen.append(play_out(sorts, ["[0]", "[1]", "[2]"]))
    assert seen[0] == seen[1]
    seen = []
    for winding in range(64):
        mainspring.reset(options={"leads": [0, 1, winding % 2]})
        secret = f"My plan is number {winding}. [{mainspring.game.action_name(winding)}]"
        seen.append(play_out(mainspring, ["[uuu]", "[ddd]", secret]))
    assert all(each == seen[0] for each in seen)
    assert mainspring.get_observation()[0] == 1


def shown_to(env, seat):
    """All that one player is sent, and all that the env shows to anyone."""
    state = env.state
    return copy.deepcopy((state.observations[seat], state.logs, state.game_state, env.close(), env.get_board_str()))


@needs_textarena
def test_nothing_tells_the_first_winding_or_that_it_was_random_before_the_march():
    env, before, after = mainspring_v0.text_env(floor="crowded", winds=3), [], []
    for reply in [*(f"[{env.game.action_name(winding)}]" for winding in range(64)), "No idea.", None]:
        env.reset(seed=0)
        before.append((env.step(reply), shown_to(env, 1)))
        after.append(env.step("[lll]")[1]["revealed"][0])
    assert all(each == before[0] for each in before)
    assert len({verdict["cost"] for verdict in after[:64]}) > 2
    assert after[-1] == {"player_id": 0, "illegal": False, "unreadable": True, "cost": 3}
    assert env.close()[1][0]["unreadable_moves"] == 1 and "random legal move" in str(env.get_observation())


@needs_textarena
def test_a_reset_drops_a_held_verdict():
    env = mainspring_v0.text_env(winds=2)
    env.reset(seed=0)
    env.step("No idea.")
    env.reset(seed=0)
    env.step("[rru]")
    assert [verdict["unreadable"] for verdict in env.step("[llu]")[1]["revealed"]] == [False, False]


@needs_textarena
def test_no_error_tells_a_dark_letter():
    env, errors = sorts_v0.text_env(worths="1,2,3,4", illegal="raise"), []
    for deal in ("aabcbcdd", "aabddcbc"):
        env.reset(options={"deal": deal})
        play_out(env, ["[0]", "[1]", "[2]"])
        for reply in ("[0]", "[2]", "[8]", None):
            with pytest.raises(InputError) as caught:
                env.step(reply)
            errors.append(str(caught.value))
    assert errors[:4] == errors[4:] and len(set(errors)) == 3


@pytest.mark.slow
@needs_textarena
def test_a_game_of_ones_own_keeps_a_private_die_out_of_the_logs_and_infos():
    from duel_core.adapters.text_arena import TextEnv

    game = agents.make_game(f"{Path(__file__).parents[2]}/examples/liars_dice.py:Dice")
    env, seen = TextEnv(type(game)), []
    for die in range(1, 7):
        env.reset(options={"dice": [die, 1]})
        seen.append((env.step("[5]"), shown_to(env, 1)))
    assert all(each == seen[0] for each in seen) and seen[0][0][1]["revealed"] == []
    done, info = env.step("[call]")
    assert done and [verdict["player_id"] for verdict in info["revealed"]] == [0, 1]


@needs_textarena
@each_game
def test_the_text_never_shows_a_cost(module, rules):
    seen = []
    for costs in (True, False):
        env, done, paid = module.text_env(costs=costs, **rules), False, []
        env.reset(seed=1)
        while not done:
            done, info = env.step("No idea.")
            paid += [verdict["cost"] for verdict in info["revealed"]]
        seen.append((told(env), env.close()))
        assert max(paid) > 0 if costs else set(paid) == {None}
    assert seen[0] == seen[1]
    assert sum(record["unreadable_moves"] for record in env.close()[1].values()) == len(paid)


@needs_textarena
@each_game
def test_a_seed_repeats_its_games_and_leaves_the_global_generator_alone(module, rules):
    before, env, seen = random.getstate(), module.text_env(costs=False, **rules), []
    for seed in (5, None, 5, None):
        env.reset(num_players=2, seed=seed)
        seen.append(play_out(env, ["?"] * 3))
    assert seen[:2] == seen[2:] and seen[0] != seen[1] and random.getstate() == before
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env]
    first, *others = (play_out(each, ["?"]) for each in copies)
    assert others == [first, first]


@needs_textarena
@pytest.mark.parametrize(("reply", "fault"), [("[0]", "illegal"), ("[1] or [2]", "unreadable"), (None, "unreadable")])
def test_a_bad_reply_is_handled_as_illegal_says(reply, fault):
    envs = {mode: sorts_v0.text_env(worths="1,2,3", illegal=mode) for mode in ("replace", "forfeit", "raise")}
    for env in envs.values():
        env.reset(options={"deal": "abcabc"})
        env.step("[0]")
    before, view = told(env), env.view()
    info = {"player_id": 0, "illegal": False, "unreadable": False, fault: True, "cost": 3}  # a legal one: at most 2
    info["revealed"] = [dict(info)]

    with pytest.raises(InputError, match=r"just turned|exactly one move"):
        envs["raise"].step(reply)
    assert told(envs["raise"]) == before and envs["raise"].view() == view

    assert envs["replace"].step(reply) == (False, info)
    assert envs["replace"].view().turned is None and envs["replace"].state.game_info[0][f"{fault}_moves"] == 1
    assert ["random legal move" in str(told(envs["replace"])[0][seat]) for seat in range(2)] == [True, False]

    assert envs["forfeit"].step(reply) == (True, info)
    rewards, records = envs["forfeit"].close()
    assert rewards == {0: -1, 1: 1} and [records[seat]["invalid_move"] for seat in range(2)] == [True, False]


@needs_textarena
def test_mainspring_can_be_forfeited_too():
    env = mainspring_v0.text_env(winds=2, illegal="forfeit")
    env.reset(seed=0)
    assert env.step("[rru]")[0] is False
    done, info = env.step("north")
    assert done and [(each["player_id"], each["unreadable"]) for each in info["revealed"]] == [(0, False), (1, True)]
    assert env.close()[0] == {0: 1, 1: -1}
    with pytest.raises(ResetNeeded):
        env.step("[rru]")


@needs_textarena
def test_bad_input_is_named():
    env = sorts_v0.text_env(worths=range(1, 11))
    for call in (env.get_observation, env.close, lambda: env.step("[0]")):
        with pytest.raises(ResetNeeded):
            call()
    env.reset()
    for call, cause in [
        (lambda: env.reset(num_players=3), "for 2 players"),
        (lambda: env.step(0), "as text"),
        (lambda: sorts_v0.text_env(worth=3), "unknown option 'worth'.*costs"),
        (lambda: sorts_v0.text_env(encoding="letters"), "no encoding"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()
    assert env.step("[0]")[1]["cost"] is None  # these rules cannot be solved
