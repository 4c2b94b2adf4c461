"""`compare` on two Ray nodes."""

from pathlib import Path

import ray

import training

TOYS = Path(__file__).parents[1] / "support/toy_algorithms.py"
MINE = """
import os
import time
from pathlib import Path

import ray
from beside import WHICH, Leaning

DATA = (Path(__file__).parent / "data.txt").read_text() + os.environ["DUEL_TEST_WORD"]


class Mine(Leaning):
    def learn(self, progress):
        if not ray.is_initialized():  # the survey, which is local
            return super().learn(progress)
        notes = Path(self.settings.notes)
        import late
        (notes / "beside.py").write_text("raise ImportError")  # a node has only what it is sent
        assert Path(late.__file__).parent != notes
        (notes / f"node-{ray.get_runtime_context().get_node_id()}").write_text(WHICH + late.MORE + DATA)
        for _ in range(2400):  # until both nodes have a run
            if len(list(notes.glob("node-*"))) < 2:
                time.sleep(0.05)
        return super().learn(progress)
"""


def test_runs_spread_over_nodes_that_are_sent_the_code_and_send_back_the_folders(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("DUEL_TEST_WORD", "t")
    (tmp_path / "late.py").write_text("MORE = ' s'")
    (tmp_path / "data.txt").write_text("en")
    (tmp_path / "beside.py").write_text(TOYS.read_text() + "WHICH = 'as it was'")
    (tmp_path / "terminate-0").touch()
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "raise-1").touch()
    (tmp_path / "die-2").touch()
    field = [(f"{tmp_path}/mine.py:Mine", {"notes": str(tmp_path)}), "magnet envs=32 actor=8 critic=8 varied_starts=0"]
    terms = {"seeds": 3, "moves": 1000, "gradings": 2, "options": {"worths": [1, 2, 3]}}

    result = training.compare("sorts", field, tmp_path / "out", ray=cluster.address, **terms)

    mine, magnet = result.algorithms
    assert [run.error and run.error.partition(":")[0] for run in mine.runs] == [
        None,
        "ArithmeticError",
        "WorkerCrashedError",
    ]
    assert "as asked" in (tmp_path / "out" / mine.runs[1].error.partition("; see ")[2]).read_text()
    assert [note.read_text() for note in tmp_path.glob("node-*")] == ["as it was sent"] * 2
    (log,) = tmp_path.glob("out/logs/Mine*-seed-0.txt")
    assert log.read_text().count("past half way") == 4 and not (tmp_path / "terminate-0").exists()
    assert len(magnet.finished) == 3 and not result.duel_errors and result.pairing(mine, magnet).exact
    assert not ray.is_initialized()

    local = training.compare("sorts", field[1:], tmp_path / "local", **terms | {"seeds": 1})
    assert local.algorithms[0].runs[0].exploitability == magnet.runs[0].exploitability


def test_a_search_on_ray_has_the_trials_of_a_local_one(cluster, tmp_path):
    terms = {"seeds": 1, "moves": 300, "tune": 6, "options": {"worths": [1, 2, 3]}, "settings": {"greedy": False}}
    there, here = (
        training.compare("sorts", [f"{TOYS}:Leaning"], tmp_path / name, ray=address, **terms).algorithms[0]
        for name, address in (("ray", cluster.address), ("local", None))
    )
    assert there.trials == here.trials and len({trial.exploitability for trial in here.trials}) > 1
