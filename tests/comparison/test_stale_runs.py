"""A comparison's results always belong to the code that is there now, and what is still true is never made again."""

import importlib
import json
import shutil
import sys
from pathlib import Path

import pytest
from comparing import RULES, TESTS, TOY, compare, stamps
from source_copy import ROOT, replace_once

import agents
import training
from duel_core import registry

pytestmark = [pytest.mark.torch, pytest.mark.usefixtures("here", "no_figures")]

MINE = "import plays, toy\nclass Mine(toy.Leaning):\n    def agent(self): return plays.RUNG\n"


def source(algorithm, game="sorts"):
    from training.comparison import entries

    game = agents.make_game(game, **RULES if game == "sorts" else {})
    return entries.read(game, [algorithm], {}, {"moves": 1000})[0].entry().source


def grades(result):
    return [round(run.exploitability, 6) for run in result.algorithms[0].runs]


def test_an_edited_import_sets_its_runs_aside_and_plays_its_duels_again(here, monkeypatch):
    Path("mine.py").write_text(MINE)
    Path("plays.py").write_text("RUNG = 'random'")
    old, rival = compare("mine.py:Mine", TOY), stamps("runs/Leaning*/seed-0/*")
    Path("plays.py").write_text("RUNG = 'perfect'")
    new = compare("mine.py:Mine", TOY, seeds=2)
    assert grades(old)[0] > 0.1 and grades(new) == [0, 0]
    assert new.head_to_head[0].duels[0].score > old.head_to_head[0].duels[0].score + 0.1
    assert rival and rival == stamps("runs/Leaning*/seed-0/*")
    (aside,) = Path("out/superseded").glob("*/*")
    assert training.runs.read_run(aside).rows[-1]["exploitability"] == pytest.approx(grades(old)[0], abs=1e-6)

    # With the edit undone, and everything in another folder, the old run is the true one again.
    monkeypatch.setattr("training.comparison.workers.Worker.__init__", lambda *_: pytest.fail("a worker was needed"))
    Path("plays.py").write_text("RUNG = 'random'")
    monkeypatch.chdir(shutil.copytree(here, here.with_name(f"{here.name}-moved")))
    assert compare("mine.py:Mine", TOY) == old


def test_a_run_is_stale_after_a_change_to_anything_that_it_learns_from(monkeypatch):
    from training.algorithms.learner import Learner

    Path("bot.py").write_text("def policy(observations, masks): return masks / masks.sum(1, keepdims=True)")
    shutil.copy(TESTS / "data/formats/run-2/agent.safetensors", "rival.safetensors")
    shutil.copy(ROOT / "examples/liars_dice.py", "dice.py")
    Path("mine.py").write_text("import training.algorithms.ppo as ppo\nclass Mine(ppo.PPO): pass")
    monkeypatch.setattr("training.algorithms.ppo.PPO.__init__", lambda *_: None)
    monkeypatch.setattr(registry, "GAMES", {name: dict(versions) for name, versions in registry.GAMES.items()})

    def append(name):
        Path(name).write_bytes(Path(name).read_bytes() + b"\n ")

    for named, change in [
        (("mine.py:Mine",), lambda: monkeypatch.setattr(Learner, "revision", 99, raising=False)),
        (("ppo",), lambda: monkeypatch.setattr(Learner, "defaults", {"sorts": {"epochs": 9}})),
        (("ppo opponents=bot.py:policy",), lambda: append("bot.py")),
        (("ppo opponents=rival.safetensors",), lambda: append("rival.safetensors")),
        (("ppo", "dice.py:Dice"), lambda: append("dice.py")),
    ]:
        before = source(*named)
        assert source(*named) == before
        change()
        assert source(*named) != before, named


def test_a_label_or_another_spelling_makes_no_other_run():
    assert source(f"{TOY} lean=1") == source((f"./{TOY}", {"LEAN": 1.0, "label": "other"})) != source(TOY)


@pytest.mark.slow
def test_a_worker_trains_the_callers_copy_and_not_an_installed_one(here, monkeypatch):
    for folder, rung in ((here / "site-packages", "random"), (here / "project", "perfect")):
        folder.mkdir()
        (folder / "my_lab.py").write_text(MINE.replace("plays, ", "").replace("plays.RUNG", repr(rung)))
    monkeypatch.setattr(sys, "path", [str(here / "project"), str(here), *sys.path])
    mine = importlib.import_module("my_lab").Mine
    sys.path.insert(0, str(here / "site-packages"))
    assert grades(compare(mine)) == [0]


@pytest.mark.slow
def test_a_notebooks_cell_that_is_run_again_is_trained_again_only_if_it_was_edited():
    def cell(rung):
        code = f"import toy_algorithms as toy\nRUNG = {rung!r}\nclass Mine(toy.Leaning):\n    def agent(_): return RUNG"
        exec(code, notebook := {"__name__": "__main__"})
        return grades(compare(notebook["Mine"])), stamps("runs/*/*/latest.zip")

    first = cell("random")
    assert first[0][0] > 0.1 and cell("random") == first and cell("perfect")[0] == [0]


@pytest.mark.parametrize("edited", [False, True])
def test_a_run_that_was_cut_short_goes_on_only_under_the_same_code(edited):
    from training.comparison import entries, folder

    game, common = agents.make_game("sorts", **RULES), {"moves": 1000, "gradings": 2, "threads": 1}
    training.train(game, "out/runs/it", algorithm=TOY, progress=False, report=False, callback=lambda _: False, **common)
    if edited:
        replace_once(Path("toy.py"), "lean: float = 0.1", "lean: float = 0.2")
    entry = entries.read(game, TOY, {}, common)[0].entry()
    folder.arrange(Path("out"), folder.Ledger("sorts", 0, {}, 1000, None), {"it": ("runs/it", entry.origin)})
    assert (Path("out/runs/it").exists(), Path("out/superseded/it-1").exists()) == (not edited, edited)


@pytest.mark.slow
def test_runs_of_format_1_have_no_record_of_their_code_and_are_set_aside():
    shutil.copytree(TESTS / "data/formats/comparison-1", "out")
    stored = json.loads(Path("out/results.json").read_text())["algorithms"][0]
    shutil.copytree(TESTS / "data/formats/run-2", Path("out", stored["runs"][0]["folder"]))
    result = compare(stored["name"], moves=20_000)
    assert not result.failed and result.algorithms[0].runs[0].source != stored["runs"][0]["source"]
    assert [training.runs.read_run(run).finished for run in Path("out/superseded").glob("*/*")] == [True]
