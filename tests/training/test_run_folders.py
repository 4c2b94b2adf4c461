"""No run is lost to another that starts beside it."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest

import training
from duel_core import InputError

pytestmark = pytest.mark.torch

TINY = {"steps": 64, "envs": 8, "rollout": 8, "actor": 4, "critic": 4, "varied_starts": 0}


def eight_at_once(claim):
    """What each of eight claims got, all held at one time: a folder, or an error."""
    together = Barrier(8, timeout=60)

    def hold(_):
        together.wait()
        try:
            with claim() as folder:
                together.wait()
                return folder
        except InputError as error:
            together.wait()
            return error

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(hold, range(8)))


def test_eight_claims_at_once_get_a_folder_each(tmp_path, monkeypatch):
    from training.runs.folder import claim_next

    monkeypatch.chdir(tmp_path)
    assert set(eight_at_once(lambda: claim_next("sorts"))) == {Path(f"runs/sorts-{n}") for n in range(1, 9)}


def test_one_of_eight_claims_gets_a_named_folder(tmp_path):
    from training.runs.folder import claim_unused

    got = eight_at_once(lambda: claim_unused(tmp_path / "run"))
    assert got.count(tmp_path / "run") == 1
    assert sum("another process is training" in str(each) for each in got) == 7


def test_a_run_that_finishes_while_another_sets_up_is_kept(tmp_path, monkeypatch):
    from training.runs.active_run import Run

    set_up, options = Run.make_algorithm, {"worths": [1, 2]}

    def slowly(run, seed):
        monkeypatch.setattr(Run, "make_algorithm", set_up)
        with pytest.raises(InputError, match="another process"):
            training.train("sorts", run.folder, options=options, **TINY)
        training.train("sorts", seed=2, options=options, progress=False, **TINY)
        return set_up(run, seed)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Run, "make_algorithm", slowly)
    training.train("sorts", seed=1, options=options, progress=False, **TINY)
    assert [json.loads(Path(f"runs/sorts-{n}/run.json").read_text())["settings"]["seed"] for n in (1, 2)] == [1, 2]


def test_a_refusal_leaves_a_users_folder_as_it_was(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match=r"report\.html\); pass another --out"):
        training.train("sorts", tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("report.html", "mine")]


@pytest.mark.parametrize(
    ("change", "said"),
    [({"version": "new"}, "version: expected int"), ({"format": 99}, "upgrade"), ({"settings": {"envs": 0}}, "envs")],
)
def test_damaged_settings_are_refused_by_name(tmp_path, change, said):
    about = json.loads((Path(__file__).parents[1] / "data/formats/run-1/run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(about | change))
    with pytest.raises(InputError, match=rf"run\.json.*{said}"):
        training.train("sorts", tmp_path, resume=True)


@pytest.mark.posix
def test_children_forked_after_a_run_keep_a_run_each(tmp_path):
    """The parent is a new process: this one has other tests' threads, beside which no fork is safe."""
    script = f"""
import multiprocessing, training
terms = dict({TINY}, options={{"worths": [1, 2]}}, progress=False, report=False)
training.train("sorts", "parent", **terms)
fork = multiprocessing.get_context("fork")
children = [fork.Process(target=training.train, args=["sorts"], kwargs=terms | {{"seed": seed}}) for seed in range(3)]
for child in children:
    child.start()
for child in children:
    child.join(120)
    child.kill()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"OMP_NUM_THREADS": "2"}, check=True)
    runs = list(tmp_path.glob("runs/*"))
    assert all(training.runs.read_run(run).finished for run in runs)
    assert sorted(json.loads((run / "run.json").read_text())["settings"]["seed"] for run in runs) == [0, 1, 2]


def test_a_default_folder_has_a_name_that_windows_allows(tmp_path, monkeypatch):
    from training.runs.folder import claim_next

    monkeypatch.chdir(tmp_path)
    with claim_next("openspiel:goofspiel(num_cards=3,imp_info=True)") as folder:
        assert folder.name == "openspiel-goofspiel(num_cards=3,imp_info=True)-1"


def test_kept_checkpoints_sort_in_order_and_those_of_earlier_releases_are_found(tmp_path):
    from toy_algorithms import Leaning

    settings = {"moves": 1200, "gradings": 4, "keep_checkpoints": True, "progress": False, "report": False}
    training.train("sorts", tmp_path, algorithm=Leaning, options={"worths": [1, 2]}, **settings)
    kept = sorted(tmp_path.glob("checkpoints/*"))
    assert [int(path.stem) for path in kept] == [300, 600, 900, 1200]
    kept[0].rename(kept[0].with_name("300.zip"))
    assert training.runs.read_run(tmp_path).agent_at(300).policy
