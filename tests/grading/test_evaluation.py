"""Matches, reports and intervals."""

import dataclasses
import json

import gymnasium
import numpy as np
import pytest
from graded import MAINSPRING, SORTS, assert_near, duel, gradable, network, uniform
from scipy.stats import binom

import agents
from agents.grading import match, progress
from agents.reports.intervals import score_interval
from agents.reports.results import Result
from duel_core.engine.game_batch import GameBatch

BOTH = pytest.mark.parametrize("game", [SORTS, MAINSPRING], ids=["sorts", "mainspring"])


def test_a_reports_figures_fit_together():
    report = agents.evaluate(SORTS, "reader", games=999, seed=4)
    data = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert (data["game"], data["agent"], data["games"], data["illegal_moves"]) == ("sorts", "reader", 1000, 0)
    assert [rung["name"] for rung in data["rungs"]] == list(SORTS.rungs)
    for rung in data["rungs"]:
        assert rung["wins"] + rung["losses"] + rung["shared"] == 1000
        assert (
            rung["score"] == (rung["wins"] + rung["shared"] / 2) / 1000 == pytest.approx(np.mean(rung["seat_scores"]))
        )
        assert rung["interval"][0] < rung["score"] < rung["interval"][1]
        assert sum(rung["points"]) == pytest.approx(10)
    assert data["rungs"][0]["points"][0] > 7
    assert data["rungs"][2]["shared"] > 0
    assert data["highest_beaten"] == "grabber"
    assert agents.Report.from_dict(data) == report


def test_seat_scores_name_the_right_seat():
    game = agents.make_game("mainspring", floor="I...C", winds=1, lead="alternating")
    value = game.solve().value
    assert abs(value) == 1
    expected = ((1 + value) / 2, (1 - value) / 2)
    assert agents.evaluate(game, "perfect", games=20).rungs[-1].seat_scores == expected
    *_, reader, perfect = agents.ladder(game, games=20).agents
    assert perfect.results[-2].seat_scores == reader.results[-1].seat_scores == expected


def test_a_ladder_tells_each_match_from_both_sides():
    rows = agents.ladder(SORTS, "reader", gradable(SORTS, masked=False), network(SORTS, "case"), games=50).agents
    assert [row.name for row in rows] == [*SORTS.rungs, "net", "net"]
    for own, row in enumerate(rows):
        assert row.results[own] is None
        assert (sum(result.illegal_moves for result in filter(None, row.results)) > 0) == (own == 5)
        for rival, result in enumerate(row.results[:own]):
            mirror = rows[rival].results[own]
            assert (result.wins, result.shared, result.points) == (mirror.losses, mirror.shared, mirror.points[::-1])
            assert result.seat_scores[0] == pytest.approx(1 - mirror.seat_scores[1])


def test_luck_does_not_beat_a_rung():
    lucky = Result("reader", 60, 40, 0, 0.6, (0.51, 0.7), None, (0.6, 0.6), None, 0)
    changes = [{}, {"exact": 0.55}, {"exact": 0.5}, {"name": "perfect"}, {"interval": (0.49, 0.7)}]
    assert [dataclasses.replace(lucky, **change).beaten for change in changes] == [True, True, False, False, False]


@BOTH
def test_the_batch_size_changes_nothing(game):
    agent = network(game, masked=False)
    reports = [agents.evaluate(game, agent, games=30, seed=2, batch_size=size) for size in (1, 7, 256, 10**9)]
    assert all(report == reports[0] and report.replays == reports[0].replays for report in reports)
    assert agents.evaluate(game, agent, games=30, seed=3).rungs != reports[0].rungs


@pytest.fixture
def deals(monkeypatch):
    """Every deal that a match begins with."""
    dealt, begin = [], GameBatch.begin

    def watched(batch, *arguments, **keywords):
        begin(batch, *arguments, **keywords)
        dealt.extend(deal.tobytes() for deal in batch.states["deal"])

    monkeypatch.setattr(GameBatch, "begin", watched)
    return dealt


def test_no_deal_is_used_twice_nor_shared_with_training(deals):
    rules = {"worths": range(1, 13)}  # so many deals that none repeats by chance
    agents.evaluate("sorts", "reader", games=100, seed=0, batch_size=32, **rules)
    agents.evaluate("sorts", "reader", games=100, seed=1, **rules)
    agents.ladder("sorts", games=100, seed=0, **rules)
    assert len(set(deals)) == len(deals) == 100 * (4 + 4 + 6)

    env = gymnasium.make_vec("sorts_env:Sorts-v0", 200, **rules)
    trained = set()
    for seed in (0, None, None, 1, None):
        env.reset(seed=seed)
        trained |= {deal.tobytes() for deal in env._engine.batch.states["deal"]}
    assert len(trained) == 1000
    assert not trained & set(deals)


class Hoarder:
    """Plays as `grabber`, but trusts any earlier game whose letters agree with what it has seen in this one."""

    encoding = "view"

    def __init__(self):
        self.past, self.now, self.rng = np.zeros((0, 12), "U1"), np.full(12, "?"), np.random.default_rng(0)

    def initial_state(self, games):
        return np.ones(games, bool)

    def __call__(self, views, masks, new):
        if new[0]:
            self.past, self.now = np.vstack([self.now, self.past]), np.full(12, "?")
        (view,), (mask,) = views, masks
        faces = np.array(list(view.case))
        self.now = np.where(np.char.isalpha(faces), faces, self.now)
        both = (self.past != "?") & (self.now != "?")
        twins = self.past[~(both & (self.past != self.now)).any(axis=1)]
        guess = np.where(self.now != "?", self.now, twins[0] if len(twins) else "?")
        known = mask & (guess != "?")
        if view.turned is None:
            good = (
                known & ((guess[:, None] == guess[known]).sum(axis=1) > 1) & ((faces != "?") | (self.now != "?").any())
            )
        else:
            good = known & (guess == faces[view.turned])
        choices = next(each for each in (good, mask & (faces == "?"), mask) if each.any())
        return [self.rng.choice(np.flatnonzero(choices))], [False]


def test_remembering_earlier_games_gains_nothing(monkeypatch):
    game, games = agents.make_game("sorts", worths=range(1, 7)), 150

    def score():
        played = match.play(
            game, (agents.load(game, Hoarder()), agents.load(game, "grabber")), games, 0, "", batch_size=1
        )
        return (1 + played.results.mean()) / 2

    assert score() < 0.6
    seed = GameBatch.seed
    monkeypatch.setattr(
        GameBatch, "seed", lambda batch, number, purpose, first: seed(batch, number, purpose, first // 10)
    )
    assert score() > 0.7  # the planted leak: each deal is used ten times


class Stubborn:
    """It rolls a die for its first winding, and repeats that all game."""

    def initial_state(self, games, rng):
        return rng.integers(64, size=games)

    def __call__(self, observations, masks, state):
        return state, state


def test_a_policys_own_draws_follow_the_seed_whatever_the_batch():
    first, again, other = (
        agents.evaluate(MAINSPRING, Stubborn(), 60, seed, exact=False, batch_size=size).replays["lost"].moves
        for seed, size in [(0, 7), (0, 64), (1, 64)]
    )
    assert first == again != other


def test_bounds_say_that_their_exploiter_has_no_memory(tmp_path):
    report = agents.evaluate(MAINSPRING, Stubborn(), 100, rungs="perfect")
    ladder = agents.ladder(MAINSPRING, Stubborn(), games=20, rungs="perfect")
    agents.write_page(report, tmp_path / "page.html")
    for text in (report.to_dict()["bounds"]["method"], report, ladder, (tmp_path / "page.html").read_text()):
        assert "exploiter has no memory" in " ".join(str(text).split())


def test_a_policys_other_attributes_are_left_alone(tmp_path):
    def policy(observations, masks):
        return uniform(observations, masks)

    vars(policy).update(encoding="letters", memory=[1], pure=True, freeze=pytest.fail, reset=pytest.fail)
    assert agents.evaluate(SORTS, policy, 2).exploitability > 0
    gymnasium.make_vec("sorts_env:Sorts-v0", 64, opponent=policy, **SORTS.options).reset(seed=0)
    with pytest.raises(ValueError, match="only a plain multilayer perceptron"):
        agents.export(SORTS, policy, tmp_path / "a.safetensors")


def test_a_policy_that_scribbles_on_its_arguments_harms_nothing():
    def vandal(observations, masks):
        answer = uniform(observations, masks)
        observations[:], masks[:] = 9, True
        return answer

    tidy, messy = (agents.Agent("a", policy, "letters") for policy in (uniform, vandal))
    assert agents.evaluate(SORTS, messy, games=50) == agents.evaluate(SORTS, tidy, games=50)


def test_illegal_moves_are_counted_and_replaced_by_legal_ones():
    asked = []

    def stubborn(observations, masks):
        asked.append((~masks[:, 0]).sum())
        return np.zeros(len(masks), int)

    report = agents.evaluate(SORTS, stubborn, games=200, exact=False)
    assert report.illegal_moves == sum(asked) == sum(rung.illegal_moves for rung in report.rungs) > 0
    assert f"Illegal moves: {report.illegal_moves:,}" in str(report)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda n: np.full(n, 99), "from 0 to 7"),
        (lambda n: np.full(n, 1.5), "must be integers"),
        (lambda n: 0, "must have the shape"),
        (lambda n: None, "must have the shape"),
        (lambda n: np.ones((n, 8)), "logits"),
        (lambda n: np.full((n, 8), np.nan), "finite"),
        (lambda n: np.full((n, 4), 0.25), "shape"),
    ],
)
def test_a_bad_answer_names_the_agent_and_the_cause(answer, cause):
    with pytest.raises(ValueError, match=f"agent mine gave a bad answer: .*{cause}"):
        agents.evaluate(SORTS, agents.Agent("mine", lambda seen, masks: answer(len(masks))), games=4)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"games": 0}, "games must be"),
        ({"games": 10**9}, "10,000,000"),
        ({"seed": -1}, "seed must be"),
        ({"batch_size": 0}, "batch_size must be"),
        ({"mistakes": -1}, "mistakes must be"),
        ({"floor": "crowded"}, "unknown option 'floor'"),
    ],
)
def test_bad_settings_are_refused(keywords, cause):
    with pytest.raises(ValueError, match=cause):
        agents.evaluate(SORTS, "reader", **keywords)


@pytest.mark.parametrize("games", [2, 20, 2000])
def test_score_intervals_cover_even_near_0_and_1(games):
    wins = np.arange(games + 1)
    lows, highs = np.array([score_interval(count, games) for count in wins]).T
    assert (lows[0], highs[-1]) == (0, 1)
    assert (highs - lows > 1 / games).all()
    edges = np.geomspace(1e-5, 0.5, 80)
    for truth in (*edges, *(1 - edges)):
        assert binom.pmf(wins, games, truth)[(lows <= truth) & (truth <= highs)].sum() >= 0.95


@pytest.mark.parametrize("name", ["<b>x</b>", "[red]", "[/]", "[bold]x[/bold] :smile: {0} \\"])
def test_a_name_is_shown_as_typed(name, monkeypatch, capsys):
    agent = agents.Agent(name, uniform, "letters")
    assert str(agents.evaluate(SORTS, agent, games=2)).startswith(f"{name} on sorts (worths=[1, 2, 3, 4])")
    assert f"\n{name}: sampled play" in str(ladder := agents.ladder(SORTS, agent, games=2))
    assert f"6 {name} " in str(ladder)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert list(progress.tracked([1, 2], name, True)) == [1, 2]
    shown = capsys.readouterr()
    assert shown.out == ""
    assert name in shown.err


NOISY = """
import os
print("importing")
def policy(observations, masks):
    print("thinking")
    os.write(1, b"from a library")
    return masks / masks.sum(axis=1, keepdims=True)
policy.encoding = "letters"
"""


@pytest.mark.parametrize("command", ["eval", "ladder"])
def test_json_is_alone_on_standard_output(command, tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY)
    done = duel(command, "Sorts", "noisy.py:policy", "--option", "worths=1,2,3,4", "--json", cwd=tmp_path)
    data = json.loads(done.stdout)
    assert all(words in done.stderr for words in ("importing", "thinking", "from a library"))
    own = data if command == "eval" else data["agents"][-1]
    assert own["exploitability"] == agents.evaluate(SORTS, agents.Agent("a", uniform, "letters"), 2).exploitability
    result = own["rungs" if command == "eval" else "results"][0]
    assert_near(result["score"], result["exact"], 2000)
