"""Saving replays, and reading them back."""

import json
from contextlib import suppress
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stored_replays import MAINSPRING, POSED, SORTS, reopened, stored, with_move

import agents
from agents.displays import commentary
from agents.loading.replays import from_dict, load_replay
from agents.reports.review import review
from duel_core.io.inputs import MAX_TEXT_BYTES
from mainspring_env import mainspring_v0
from sorts_env import sorts_v0

SMALL = [(sorts_v0, {"worths": [1, 2, 3]}), (mainspring_v0, {"floor": "crowded", "winds": 3})]


def any_action(seen, rng):
    return rng.choice(np.flatnonzero(seen["action_mask"]) if isinstance(seen, dict) else 64)


def play_out(env, rng):
    """The spectator's views of an AEC game, played at random from where it stands."""
    views = [env.unwrapped.view()]
    while not env.terminations["player_0"]:
        env.step(any_action(env.last()[0], rng))
        views.append(env.unwrapped.view())
    return views


@pytest.mark.parametrize(
    ("module", "options"),
    [
        *SMALL,
        (sorts_v0, {"encoding": "letters"}),
        (sorts_v0, {"worths": [1, 1, 1], "idle": "ends", "bookkeeping": False}),
        (sorts_v0, {"worths": [5] * 16, "idle": "never"}),
        (mainspring_v0, {"floor": "I.#./...C", "lead": "alternating", "winds": 256}),
    ],
)
def test_an_aec_game_replays_view_for_view(module, options, tmp_path):
    env, rng = module.env(**options), np.random.default_rng(0)
    for seed in range(8):
        env.reset(seed=seed)
        views = play_out(env, rng)
        assert reopened(env.unwrapped.replay(), tmp_path).views() == views


@pytest.mark.parametrize(("module", "options"), SMALL)
def test_a_game_from_any_midway_view_replays(module, options, tmp_path):
    source, env, rng = module.env(**options), module.env(**options), np.random.default_rng(1)
    for seed in range(4):
        source.reset(seed=seed)
        while not source.terminations["player_0"]:
            for seat in range(2):
                env.reset(seed=seed, options={"view": source.unwrapped.view(seat)})
                views = play_out(env, rng)
                replay = reopened(env.unwrapped.replay(), tmp_path)
                assert replay.views() == views
                assert all(turn.cost >= 0 for turn in review(replay))
            source.step(any_action(source.last()[0], rng))


@pytest.mark.parametrize(("module", "options"), SMALL)
def test_a_parallel_game_replays(module, options, tmp_path):
    env, rng = module.parallel_env(**options), np.random.default_rng(0)
    seen, _ = env.reset(seed=0)
    while env.agents:
        seen, *_ = env.step({agent: any_action(seen[agent], rng) for agent in env.agents})
    assert reopened(env.unwrapped.replay(), tmp_path).views()[-1] == env.unwrapped.view()


@pytest.mark.parametrize("illegal", ["replace", "forfeit"])
@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize("name", ["sorts_env:Sorts-v0", "mainspring_env:Mainspring-v0"])
def test_a_gymnasium_game_replays_even_with_illegal_actions(name, seat, illegal, tmp_path):
    env, over = gymnasium.make(name, seat=seat, illegal=illegal), False
    env.reset(seed=0)
    while not over:
        _, reward, over, *_ = env.step(0)
    replay = reopened(env.unwrapped.replay(), tmp_path)
    assert (replay.players[seat], replay.players[1 - seat]) == ("learner", "reader")
    assert replay.winner == {1: seat, -1: 1 - seat, 0: "shared"}[reward]
    assert replay.forfeit == (seat if illegal == "forfeit" and "Sorts" in name else None)
    assert replay.views()[-1].to_dict().items() <= {**env.unwrapped.view().to_dict(), "seat": None}.items()


def test_an_evaluation_keeps_a_game_of_each_result(tmp_path):
    report = agents.evaluate("sorts", "dabbler", games=60, exact=False, progress=False, worths=[1, 2, 3])
    assert set(report.replays) == {"won", "lost", "shared"}
    for word, replay in report.replays.items():
        seat = replay.players.index("dabbler")
        assert reopened(replay, tmp_path).winner == {"won": seat, "lost": 1 - seat, "shared": "shared"}[word]


def test_an_unfinished_game_is_not_saved():
    env = sorts_v0.env()
    env.reset(seed=0)
    with pytest.raises(ValueError, match="only a finished game"):
        env.unwrapped.replay()


@pytest.mark.parametrize(("path", "moves", "winner"), [(SORTS, 10, 1), (MAINSPRING, 4, 1), (POSED, 1, 0)])
def test_format_1_opens(path, moves, winner):
    replay = load_replay(path)
    assert (len(replay.moves), replay.winner) == (moves, winner)
    assert replay.to_dict() == stored(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r", "\n\n \n"])
def test_a_file_opens_as_editors_save_it(encoding, line_end, tmp_path):
    (tmp_path / "game.json").write_bytes(("\n" + MAINSPRING.read_text()).replace("\n", line_end).encode(encoding))
    assert load_replay(tmp_path / "game.json") == load_replay(MAINSPRING)


def test_whole_numbers_may_be_written_as_floats():
    moves = [[float(seat), float(place)] for seat, place in stored()["moves"]]
    assert from_dict(stored(format=1.0, version=0.0, winner=1.0, moves=moves)) == load_replay(SORTS)
    assert from_dict(stored(POSED, winner=0.0, forfeit=1.0)) == load_replay(POSED)


def test_names_and_moves_are_read_as_people_type_them():
    moves = [[0, "DDU"], ["1", "u, l, l"], [0, "Right Down Right"], [1, "d l l"]]
    assert from_dict(stored(MAINSPRING, game="Mainspring", moves=moves)) == load_replay(MAINSPRING)
    moves = [[seat, int(place)] for seat, place in stored()["moves"]]
    assert from_dict(stored(deal="CCB ABA", moves=moves)) == load_replay(SORTS)


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (with_move(2, [0, "1"]), r'move 2, \[0, "1"\], is illegal; the legal moves are 0, 2, 3, 4, 5'),
        (with_move(7, [1, "3"]), "move 7, .* is illegal"),
        (with_move(3, [0, "2"]), "move 3, .* is out of turn: seat 1 is to move"),
        (with_move(4, [1, "6"]), "move 4, .* there is no place 6"),
        (with_move(4, [2, "3"]), "move 4, .* the seat must be"),
        (with_move(5, "5"), "move 5 must be a seat and a move"),
        (with_move(5, [0, True]), "move 5 must be a seat and a move"),
        (with_move(11, [1, "0"]), "move 11, .* comes after the end"),
        (with_move(2, [0, "up up up"], MAINSPRING), "move 2, .* out of turn"),
        (with_move(3, [0, "up up"], MAINSPRING), "move 3, .* three gears"),
        (stored(moves=stored()["moves"][:-1]), "move 10 is missing"),
        (stored(moves=stored()["moves"] * 50_000), "move 11, "),
        (stored(moves="015"), "moves must be a list"),
        (stored(winner=0), "the winner is given as 0, but by the moves it is 1"),
        (stored(winner=True), "the winner must be 0, 1 or"),
        (stored(winner=1.5), "the winner must be 0, 1 or"),
        (stored(forfeit=0), "forfeit by seat 0 after move 10 comes after the end"),
        (stored(POSED, forfeit=0), "forfeit by seat 0 after move 1 is out of turn"),
        (stored(MAINSPRING, moves=[], forfeit=0), "is impossible"),
        (stored(deal="aaabbc"), "each of 'abc' twice"),
        (stored(deal=None), "a deal must be text"),
        (stored(POSED, deal="bacabc"), "contradicts"),
        (stored(MAINSPRING, leads=[0]), "one for each wind"),
        (stored(format=2), "upgrade duel-envs"),
        (stored(version=1), "sorts version 1 is asked for, but this release has version 0"),
        (stored(game="chess"), "choose from: .*sorts"),
        (stored(rules={"colour": 1}), "unknown option 'colour'"),
        (stored(MAINSPRING, rules={"floor": "IC" + "." * 1000}), "the limit is 26×26"),
        (stored(players=["one"]), "two names"),
        ({"format": 1, "game": "sorts"}, "lacks version, rules"),
        ([], "a replay must be a dict"),
    ],
)
def test_a_damaged_replay_is_refused(data, said):
    with pytest.raises(ValueError, match=said):
        from_dict(data)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "not valid JSON"),
        (SORTS.read_bytes()[:-30], "not valid JSON: .* line 2[01]"),
        (b"[" * 100_000, "not valid JSON"),
        (b"GIF89a\xd0\x02\xff", "not text"),
        (b" " * (MAX_TEXT_BYTES + 1), "larger than the limit"),
        (json.dumps(with_move(2, [0, "1"])).encode(), "move 2"),
    ],
    ids=["empty", "cut", "nested", "binary", "huge", "illegal"],
)
def test_a_damaged_file_is_refused_by_name(content, said, tmp_path):
    (tmp_path / "game.json").write_bytes(content)
    with pytest.raises(ValueError, match=rf"game\.json.*{said}"):
        load_replay(tmp_path / "game.json")


def test_a_replay_that_breaks_the_rules_leaves_a_saved_file_alone(tmp_path):
    replay = load_replay(SORTS)
    replay.save(tmp_path / "game.json")
    with pytest.raises(ValueError, match="move 1 must be a whole number from 0 to 5"):
        replace(replay, moves=((0, 99),)).save(tmp_path / "game.json")
    assert load_replay(tmp_path / "game.json") == replay


WORDS = st.sampled_from(["sorts", "mainspring", "up up up", "3", "a1", "abcabc", "shared", "crowded", "never", "IC"])
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 6) | st.integers() | st.floats() | st.text(max_size=6) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=4,
)


def spots(data):
    """Every (container, key) in some JSON data."""
    for key in data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
        yield data, key
        yield from spots(data[key])


def assert_refused_or_sound(data):
    replay = None
    with suppress(ValueError):
        replay = from_dict(data)
    if replay is not None:
        assert from_dict(replay.to_dict()) == replay
        assert len(commentary.pages(replay, costs=False)) == len(replay.views())


@settings(max_examples=400)
@given(st.sampled_from([SORTS, MAINSPRING, POSED]), st.integers(0, 999), ANY_JSON, st.booleans())
def test_any_changed_value_is_refused_or_sound(path, index, value, drop):
    data = stored(path)
    container, key = (found := list(spots(data)))[index % len(found)]
    container[key] = value
    if drop:
        del container[key]
    assert_refused_or_sound(data)


@settings(max_examples=200)
@given(st.sampled_from([SORTS, MAINSPRING, POSED]), st.integers(0, 250), st.text("0123456789abc -.e", max_size=2))
def test_any_typo_is_refused_or_sound(path, index, typo):
    text = path.read_text()
    with suppress(json.JSONDecodeError):
        assert_refused_or_sound(json.loads(text[: -index - 2] + typo + text[-index - 1 :]))
