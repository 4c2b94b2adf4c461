"""`state_of` gives a state that holds only what an observation shows, so that a search can be an agent."""

from pathlib import Path

import numpy as np
import pytest

jax = pytest.importorskip("jax")

from doc_pages import blocks  # noqa: E402
from jax_games import keys, make, quick, rows_of, to_numpy  # noqa: E402

slow = pytest.mark.slow
GAMES = 256
LARGE_FLOOR = "/".join(["..#......#.."] * 3 + ["...#.I.C...."] + ["#..........."] * 3)


def functions(env):
    """`init`, `step` and `state_of`, for many games in NumPy's arrays."""
    traced = [quick(jax.vmap(function)) for function in (env.init, env.step, env.state_of)]
    return [lambda *given, function=function: to_numpy(function(*given)) for function in traced]


def random_actions(state, rng):
    return (rng.random(state.legal_action_mask.shape) * state.legal_action_mask).argmax(axis=1).astype(np.int32)


@pytest.mark.parametrize(
    "options",
    [
        {"encoding": "letters"},
        pytest.param({"encoding": "case", "reward": "margin"}, marks=slow),
        pytest.param(
            {"encoding": "case", "worths": [999, 1000] * 8, "idle": "never", "bookkeeping": False}, marks=slow
        ),
    ],
)
def test_in_sorts_it_plays_on_as_the_real_game_does_with_the_observer_as_player_0(options):
    env, rng = make("sorts" if "worths" in options else "sorts-small", **options), np.random.default_rng(0)
    init, step, state_of = functions(env)
    real, paid = init(keys(GAMES)), 0
    for turn in range(env.game.longest):
        made = state_of(real.observation)
        assert (made.current_player == 0).all() and (made.terminated == real.terminated).all()
        assert (made.observation == real.observation).all() and (made.legal_action_mask == real.legal_action_mask).all()

        made = made.replace(_step_count=real._step_count)  # so that one key turns the same letter in both
        seats, going, actions = real.current_player, ~real.terminated, random_actions(real, rng)
        real, made = (step(state, actions, keys(GAMES, seed=turn)) for state in (real, made))
        assert (made.observation == real.observation).all() and (made.terminated == real.terminated).all()
        assert (made.current_player == real.current_player ^ seats)[going].all()
        assert (made.rewards[:, 0] == real.rewards[np.arange(GAMES), seats]).all()
        paid += np.abs(made.rewards).sum()
    assert paid > 0


@pytest.mark.parametrize(
    ("game", "options", "shown"),
    [
        ("mainspring-crowded", {"encoding": "floor"}, {}),
        ("mainspring-drawn", {"encoding": "history", "floors": 4}, {"floors": "held-out"}),
        pytest.param("mainspring-crowded", {"encoding": "plan"}, {"floor": "drawn"}, marks=slow),
        pytest.param("mainspring", {"encoding": "history", "lead": "alternating"}, {}, marks=slow),
        pytest.param("mainspring", {"encoding": "plan", "floor": LARGE_FLOOR}, {}, marks=slow),
    ],
)
def test_in_mainspring_either_house_winds_first_and_the_march_is_the_real_one(game, options, shown):
    """The real games are played under the options `shown`, and so on floors that the searcher's env may lack."""
    env, rng = make(game, **options), np.random.default_rng(0)
    init, step, state_of = functions(env)
    real_step = step
    if shown:
        init, real_step, _ = functions(make(game, **options | shown))
    real = init(keys(GAMES))
    for wind in range(env.game.winds):
        windings, key, going = [random_actions(real, rng) for _ in range(2)], keys(GAMES, seed=wind), ~real.terminated
        wound = real_step(real, windings[0], key)
        marched = real_step(wound, windings[1], key)
        for house, before in enumerate((real, wound)):
            made = state_of(before.observation)
            assert (made.observation == before.observation).all() and (made.current_player == house)[going].all()
            made = step(made.replace(_step_count=real._step_count), windings[house], key)
            assert (made.current_player == 1 - house)[going].all() and not made.terminated[going].any()
            made = step(made, windings[1 - house], key)
            for name in ("observation", "current_player", "rewards", "terminated"):
                assert (getattr(made, name) == getattr(marched, name))[going].all(), name
        real = marched
    assert real.terminated.all()


def test_corals_state_holds_no_trace_of_ivorys_winding():
    init, step, state_of = functions(make("mainspring", encoding="history"))
    twins = step(rows_of(init(keys(64)), np.zeros(64, int)), np.arange(64, dtype=np.int32), keys(64))

    def alike(state):
        return all((field == field[0]).all() for field in jax.tree.leaves(state))

    assert not alike(twins) and alike(state_of(twins.observation))


@slow
def test_the_search_in_the_docs_is_graded_and_beats_the_rung_of_its_playouts():
    page = Path(__file__).parents[2] / "docs" / "jax.md"
    (code,) = (block for block in blocks(page, "python") if "state_of" in block)
    names = {}
    exec(code, names)
    report = names["report"]
    assert report.rungs[0].name == "grabber" and report.rungs[0].exact == pytest.approx(0.66, abs=0.005)
    assert report.exploitability == pytest.approx(0.68, abs=0.005) and report.illegal_moves == 0
