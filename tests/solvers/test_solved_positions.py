"""Values of posed positions, against walks through the public envs; `duel solve`; and the solvers' limits."""

import json
from functools import cache

import gymnasium
import numpy as np
import pytest
from graded import MAINSPRING, SORTS, duel_json, lead_chances, mainspring_marches, sorts_flip, sorts_opening, sorts_seen

import agents
from mainspring_env import Mainspring
from mainspring_env.solver import matrix_games
from sorts_env import Sorts


@pytest.mark.parametrize("rules", [{}, {"idle": "never"}, {"idle": "ends", "bookkeeping": False}])
def test_every_position_of_three_pairs_matches_a_plain_search(rules):
    game = agents.make_game("sorts", worths=[1, 2, 3], **rules)

    @cache
    def moves(view):
        """By place: player_0's expected outcome and final margin, each under its own perfect play."""
        legal = np.flatnonzero(sorts_seen(game, view, "case")[1]).tolist()
        alike = {view.case[place]: place for place in legal}
        flips = {place: sorts_flip(game, view, alike[view.case[place]], "case") for place in legal}
        return {place: sum(chance * value(after) for chance, after in found) for place, found in flips.items()}

    walked = set()

    def value(view):
        if view.mover is None:
            lead = view.sticks[0] - view.sticks[1]
            return np.array([np.sign(lead), lead / 6])
        walked.add(view)
        return (np.min if view.mover else np.max)(list(moves(view).values()), axis=0)

    value(sorts_opening(game))
    kinds = {(view.mover, view.turned is None, view.after_idle) for view in walked}
    assert len(kinds) == (4 if rules.get("idle") == "never" else 8)
    for view in walked:
        for index, reward in enumerate(game.rewards):
            paid, sign = index * (view.sticks[0] - view.sticks[1]) / 6, 1 - 2 * view.mover
            position = game.solve(reward).position(view)
            own = position.moves[view.mover]
            assert position.moves[1 - view.mover] == ()
            assert abs(position.value - (value(view)[index] - paid)) < 1e-9
            assert [move.action for move in own] == list(moves(view))
            assert all(abs(move.value - sign * (moves(view)[move.action][index] - paid)) < 1e-9 for move in own)
            assert abs(sum(move.probability * move.value for move in own) - sign * position.value) < 1e-9


def test_perfect_plays_for_points_once_the_game_is_decided():
    view = {"case": "..aabb..", "turned": None, "turned_dark": False, "claimed": "cd", "after_idle": False}
    moves = SORTS.solve().position({**view, "sticks": [0, 7], "mover": 1}).moves[1]
    assert {move.value for move in moves} == {1.0}
    assert {move.action: move.probability for move in moves} == {2: 0, 3: 0, 4: 0.5, 5: 0.5}


@pytest.mark.parametrize("lead", ["drawn", "alternating"])
def test_mainspring_positions_hold_an_equilibrium_of_the_envs_own_marches(lead):
    game, rng = agents.make_game(MAINSPRING, lead=lead), np.random.default_rng(0)
    solution = game.solve()

    @cache
    def worth(outcome, wind):
        if isinstance(outcome, float):
            return outcome
        views = [(weight, {"couriers": outcome, "wind": wind, "lead": n}) for n, weight in lead_chances(game, wind)]
        return sum(weight * solution.position(view).value for weight, view in views)

    opening = {"couriers": ["a2", "g2"], "wind": 1, "lead": 0}
    mixed = 0
    for view in [opening, {"couriers": ["c1", "e3"], "wind": 2, "lead": 1}] + [
        game.random_position(rng) for _ in range(8)
    ]:
        outcomes = mainspring_marches(game, tuple(view["couriers"]), view["wind"], view["lead"])[1]
        payoffs = np.array([[worth(outcome, view["wind"] + 1) for outcome in row] for row in outcomes])
        position = solution.position(view)
        (ivory, ivory_values), (coral, coral_values) = (
            np.array([(move.probability, move.value) for move in moves]).T for moves in position.moves
        )
        assert ivory_values == pytest.approx(payoffs @ coral, abs=1e-7)
        assert coral_values == pytest.approx(-ivory @ payoffs, abs=1e-7)
        assert (ivory_values.max(), -coral_values.max()) == pytest.approx((position.value,) * 2, abs=1e-7)
        mixed += payoffs.min(axis=1).max() < position.value - 0.01
    assert mixed


def test_wound_gears_stay_secret_from_the_solver():
    view = {"couriers": ["a2", "g2"], "wind": 1, "lead": 0}
    before = MAINSPRING.solve().position(view)
    after = MAINSPRING.solve().position({**view, "seat": 0, "gears": ["left"] * 3})
    assert after.moves == ((), before.moves[1])
    assert after.value == pytest.approx(before.value)


def test_matrix_games_with_known_answers():
    rock_paper_scissors = [[0, -1, 1], [1, 0, -1], [-1, 1, 0]]
    saddle, lopsided = [[2, 1, 3], [0, 0, 0], [5, -1, 0]], [[3, -1, 9], [-2, 1, 9], [-9, -9, 9]]
    payoffs = np.array([rock_paper_scissors, saddle, lopsided], float)
    worth = matrix_games.values(payoffs)
    assert worth == pytest.approx([0, 1, 1 / 7])
    mixes = matrix_games.best_equilibria(payoffs, worth, np.full((3, 3), 1 / 3))
    assert mixes == pytest.approx(np.array([[1 / 3] * 3, [1, 0, 0], [3 / 7, 4 / 7, 0]]))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_perfect_cannot_be_exploited_on_random_floors(seed):
    rng = np.random.default_rng(seed)
    while True:
        squares = rng.choice([".", "#"], (rng.integers(2, 5), rng.integers(4, 8)), p=[0.75, 0.25])
        squares[rng.integers(len(squares)), 0], squares[rng.integers(len(squares)), -1] = "I", "C"
        try:
            game = Mainspring("/".join(map("".join, squares)), winds=6, lead=("drawn", "alternating")[seed % 2])
            break
        except ValueError:  # a courier is walled in
            continue
    solution = game.solve()
    assert solution.respond(solution.rung("perfect"))[0] == 0


def test_a_rung_is_named_as_anywhere_else():
    for solution in (SORTS.solve(), MAINSPRING.solve()):
        assert np.array_equal(solution.rung(" Perfect"), solution.rung("perfect"))
        with pytest.raises(ValueError, match="choose from: random"):
            solution.rung("best")


@pytest.mark.parametrize(
    ("name", "rules", "limit"),
    [
        ("sorts", {"worths": range(1, 17)}, "9 pairs"),
        ("sorts", {"worths": [2**n for n in range(9)]}, "30,000,000 decisions"),
        ("mainspring", {"floor": "/".join(["I" + "." * 8 + "C"] + ["." * 10] * 9)}, "64 free squares"),
        ("mainspring", {"winds": 256}, "100,000 matrix games"),
    ],
)
def test_too_large_a_solve_is_refused_but_games_are_still_played(name, rules, limit, monkeypatch):
    for kind in (Sorts, Mainspring):
        monkeypatch.setattr(type(kind().solver()), "solve", lambda *_: pytest.fail("began to solve"))
    for attempt in (
        lambda: agents.solve(name, **rules),
        lambda: agents.load(name, "perfect", **rules),
        lambda: agents.best_response(name, "random", **rules),
        lambda: gymnasium.make(f"{name}_env:{name.title()}-v0", opponent="perfect", **rules),
    ):
        with pytest.raises(ValueError, match=f"limit is {limit}"):
            attempt()
    report = agents.evaluate(name, "reader", games=100, **rules)
    assert [rung.name for rung in report.rungs] == list(agents.make_game(name).rungs[:-1])
    assert report.rungs[0].score > 0.8
    assert (report.exploitability, report.loss_to_perfect, {rung.exact for rung in report.rungs}) == (
        None,
        None,
        {None},
    )
    assert limit in report.not_exact
    assert {row.exploitability for row in agents.ladder(name, games=2, **rules).agents} == {None}


def test_the_command_values_a_position_from_a_file(tmp_path):
    view = {"case": "a??b?c??", "turned": 3, "turned_dark": True, "claimed": "", "sticks": [0, 0]}
    view |= {"mover": 1, "after_idle": False}
    file = tmp_path / "view.json"
    file.write_bytes(b"\xef\xbb\xbf" + json.dumps(view, indent=1).replace("\n", "\r\n").encode())
    data = duel_json("solve", "Sorts", "--option", "worths=1,2,3,4", "--view", file, "--reward", "Margin")
    position = SORTS.solve("margin").position(view)
    assert (data["game"], data["reward"], data["value"]) == ("sorts", "margin", position.value)
    assert [(move["seat"], move["action"], move["value"]) for move in data["moves"]] == [
        (1, move.action, move.value) for move in position.moves[1]
    ]


def test_the_command_prints_a_table_and_refuses_what_it_cannot_do(tmp_path, capsys):
    from duel_cli.commands.solve import solve

    file = tmp_path / "view.json"
    file.write_text('{"couriers": ["A2", "g2"], "wind": 1, "lead": 0}')
    solve("mainspring-crowded", view=file, option=["winds=3"])
    shown = capsys.readouterr().out
    assert all(words in shown for words in ("mainspring-crowded (winds=3)", "player_1's move", "down right right"))
    with pytest.raises(ValueError, match="choose from: outcome"):
        solve("mainspring", reward="margin")
    for text, cause in (("null", "must be a view"), ("{", "not valid JSON"), ("{}", "lacks couriers")):
        file.write_text(text)
        with pytest.raises(ValueError, match=cause):
            solve("mainspring", view=file)
