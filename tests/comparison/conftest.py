import shutil
import sys

import forked_workers
import pytest
from comparing import TESTS


@pytest.fixture
def here(tmp_path, monkeypatch):
    shutil.copy(TESTS / "support/toy_algorithms.py", tmp_path / "toy.py")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(sys.modules, "toy", raising=False)  # another test's
    return tmp_path


@pytest.fixture
def new_workers():
    """Ask for this where it matters what a worker imports, or how Python starts. Other tests get forked ones."""


@pytest.fixture(autouse=True)
def workers(request, monkeypatch):
    if "here" in request.fixturenames and "new_workers" not in request.fixturenames:
        forked_workers.use(monkeypatch)


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("training.comparison.report._draw", lambda *_: {})
