import shutil
import sys

import pytest
from comparing import TESTS


@pytest.fixture
def here(tmp_path, monkeypatch):
    shutil.copy(TESTS / "support/toy_algorithms.py", tmp_path / "toy.py")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(sys.modules, "toy", raising=False)  # another test's
    return tmp_path


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("training.comparison.report._draw", lambda *_: {})
