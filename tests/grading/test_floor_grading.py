"""Grading and training on drawn floors. Two winds and three floors a sample keep it quick."""

import csv
import json
from dataclasses import replace
from statistics import fmean

import forked_workers
import numpy as np
import pytest
from graded import Remembering, network, three_floors_a_split

import agents
import training
from agents.grading import bounds, exact
from agents.reports.results import Sample
from duel_core import InputError
from mainspring_env import Mainspring, floors

WINDS = 2
HELD = floors.held_out()[:3]


@pytest.fixture(autouse=True, scope="module")
def small_samples():
    with three_floors_a_split():
        yield


def drawn(listed="all"):
    return Mainspring(floors=listed, winds=WINDS)


NET = network(drawn())


def on(drawing, agent=NET):
    """By the fixed floor's own solution."""
    return exact.exploitability(Mainspring(drawing, WINDS), agent)


def test_a_held_out_floor_in_a_list_never_counts_as_a_training_floor():
    own = floors.training()[9]
    assert drawn([HELD[0], own]).solver().splits()["training"] == (own,)
    assert drawn([HELD[0]]).solver().splits()["training"] == floors.training()[:3]


def test_a_report_has_both_figures_and_each_held_out_floors(tmp_path):
    report = agents.evaluate(drawn(), NET, games=20, progress=False)
    assert report.floors["each"] == pytest.approx({drawing: on(drawing) for drawing in HELD})
    assert report.floors["held_out"] == pytest.approx(fmean(map(on, HELD)))
    assert report.floors["training"] == report.exploitability == exact.exploitability(drawn(), NET)
    assert report.exploitability == pytest.approx(fmean(map(on, floors.training()[:3])))
    assert (report.bounds.grading, report.bounds.sample) == ("split", Sample("floors", 3, 3955))
    stored = json.loads(json.dumps(report.to_dict()))
    assert agents.Report.from_dict(stored) == report
    del stored["bounds"]["grading"], stored["bounds"]["sample"]  # as earlier releases wrote it
    assert agents.Report.from_dict(stored) == report

    agents.write_page(report, page := tmp_path / "report.html", [{"steps": 1, "exploitability": 0.3, "held_out": 0.4}])
    for told in (str(report), page.read_text()):
        assert "fixed sample of 3 of the 3,955 floors" in told and "perfect is left out" in told
    assert all(drawing in page.read_text() for drawing in HELD)

    held = agents.evaluate(drawn("held-out"), NET, games=2, progress=False)
    assert held.floors == report.floors | {"training": pytest.approx(report.exploitability)}
    assert held.exploitability == pytest.approx(report.floors["held_out"])


def test_few_floors_are_solved_together():
    game = drawn(3)
    values = [Mainspring(drawing, WINDS).solve().value for drawing in game.floors.drawings]
    assert game.solve().value == pytest.approx(fmean(values))
    report = agents.evaluate(game, NET, games=2000, progress=False)
    assert report.exploitability == pytest.approx(fmean(map(on, game.floors.drawings)))
    assert report.rungs[-1].name == "perfect" and report.mistakes[0].view["floor"] in game.floors.drawings
    assert report.floors["held_out"] == pytest.approx(fmean(map(on, HELD)))

    perfect = agents.evaluate(game, "perfect", games=2000, progress=False)
    assert perfect.exploitability == pytest.approx(0, abs=1e-7) and perfect.floors["held_out"] is None


def test_a_best_response_is_tied_to_its_floors(tmp_path):
    game = drawn(2)
    response = agents.best_response(game, NET, progress=False)
    ladder = agents.ladder(game, response, NET, rungs=["random"], games=400, progress=False)
    assert 2 * ladder.agents[1].results[2].exact - 1 == pytest.approx(exact.exploitability(game, NET))
    assert agents.evaluate(game, response, games=2, progress=False).floors["held_out"] is None
    agents.export(game, response, path := tmp_path / "response.safetensors")
    with pytest.raises(InputError, match="made for floors=2"):
        agents.load(drawn([*reversed(game.floors.drawings)]), path)


def test_a_mixture_is_searched_on_few_floors_and_bounded_on_many():
    mixture = {"walker": 1, "racer": 1, NET: 1}
    searched = bounds.of(drawn(3), mixture)
    assert searched.low == pytest.approx(fmean(on(drawing, mixture) for drawing in floors.training()[:3]), abs=1e-5)
    report = agents.evaluate(drawn(), mixture, games=20, progress=False)
    assert report.bounds.low - 1e-6 <= searched.low <= report.bounds.high + 1e-6 and report.floors is None


def test_a_review_has_costs_on_floors_too_many_to_solve():
    replay = agents.evaluate(drawn(), "random", games=40, rungs="racer", exact=False).replays["lost"]
    costs = [turn.cost for turn in agents.review(replay)]
    assert costs == [turn.cost for turn in agents.review(replace(replay, game=drawn([replay.start.floor])))]
    assert None not in costs


def test_a_ladder_says_why_perfect_is_missing():
    ladder = agents.ladder(drawn(), NET, rungs=["walker"], games=20, progress=False)
    assert ladder.agents[0].exploitability == pytest.approx(fmean(on(each, "walker") for each in floors.training()[:3]))
    assert "perfect is left out" in str(ladder) and "fixed sample" in str(ladder)


def test_an_agent_with_memory_is_only_played():
    report = agents.evaluate(drawn(), Remembering(NET.policy, "plan"), games=20, progress=False)
    assert (report.exploitability, report.floors, report.not_exact) == (None, None, "it has memory")


def test_an_agent_plays_on_any_floors_of_its_size(tmp_path):
    agents.export(drawn(16), NET, path := tmp_path / "agent.safetensors")
    loaded = agents.load(drawn(16), path)
    for game in (drawn(), drawn("held-out"), Mainspring("crowded", WINDS)):
        assert agents.load(game, path).verified and agents.load(game, loaded).game == game
    with pytest.raises(InputError, match="any 7x3 floor"):
        agents.load(Mainspring("I../.../.../.../.../.../..C", WINDS), path)


def test_plan_is_graded_as_floor_is():
    game = Mainspring("crowded", WINDS)
    short = network(game, "floor")
    padded = replace(short, encoding="plan", policy=lambda seen, masks: short.policy(seen[:, :-21].copy(), masks))
    assert exact.exploitability(game, padded) == pytest.approx(exact.exploitability(game, short))


@pytest.mark.torch
@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ({"floors": "held-out"}, {}),
        ({"floors": ["crowded", HELD[1]]}, {}),
        ({"floors": ["/".join(HELD[1].split("/")[::-1])]}, {}),
        ({"floor": HELD[2]}, {"encoding": "plan"}),
    ],
)
def test_training_refuses_held_out_floors(options, settings, tmp_path):
    with pytest.raises(InputError, match="held-out floor"):
        training.train("mainspring-drawn", tmp_path / "run", options=options, steps=1, **settings)
    with pytest.raises(InputError, match="held-out floor"):
        training.compare("mainspring-drawn", ["ppo"], tmp_path / "run", options=options, settings=settings, moves=1)
    assert not (tmp_path / "run").exists()


SMALL = {"envs": 64, "varied_starts": 0.001, "start_pool": 64}


@pytest.mark.torch
def test_a_run_logs_both_figures_and_chooses_by_the_training_floors(tmp_path, monkeypatch):
    worse = iter(np.linspace(0.1, 0.9, 50).tolist())
    monkeypatch.setattr("agents.grading.splits.held_out", lambda *_: next(worse))
    options = {"winds": WINDS, "floors": 20}
    report = training.train("mainspring-drawn", tmp_path, options=options, steps=8000, gradings=3, **SMALL)
    rows = list(csv.DictReader((tmp_path / "progress.csv").read_text().splitlines()))
    figures, held = np.array([(row["exploitability"], row["held_out"]) for row in rows], float).T
    assert held.argmin() != figures.argmin() and report.exploitability == pytest.approx(figures.min())


@pytest.mark.torch
@pytest.mark.slow
def test_floors_too_many_to_solve_can_be_tuned_on(tmp_path, monkeypatch):
    forked_workers.use(monkeypatch)
    game = Mainspring(floors="all", winds=1)
    assert game.why_ungradable()
    usual = {"seeds": 1, "moves": 2000, "jobs": 1, "gradings": 1, "settings": SMALL, "progress": False}
    assert training.compare(game, ["ppo"], tmp_path, tune=1, **usual).algorithms[0].trials[0].exploitability > 0


@pytest.mark.torch
@pytest.mark.slow
def test_a_comparison_shows_both_figures(tmp_path, monkeypatch):
    forked_workers.use(monkeypatch)
    usual = {"seeds": 1, "moves": 2000, "jobs": 1, "gradings": 2, "settings": SMALL, "progress": False}
    found = training.compare("mainspring-drawn", ["ppo"], tmp_path, options={"winds": WINDS, "floors": 2}, **usual)
    (run,) = found.algorithms[0].runs
    assert run.held_out == run.curve[-1].held_out == found.to_frame()["held_out"][0] != run.exploitability
    for name in ("results.txt", "results.tex", "report.html"):
        assert f"{run.held_out:.4f}" in (tmp_path / name).read_text()
    assert (tmp_path / "figures" / "held-out.svg").exists()
