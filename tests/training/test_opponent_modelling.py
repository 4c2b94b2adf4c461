"""The example of opponent modelling: its learners adapt to their rival, and its ceiling is the solver's."""

import runpy
import sys

import pytest
from source_copy import ROOT

pytestmark = [pytest.mark.torch, pytest.mark.slow]


def test_both_learners_beat_the_best_response_to_either_rung_alone(monkeypatch):
    """An untrained learner scores 0, and the better of those responses 0.711."""
    monkeypatch.setattr(sys, "argv", ["", "--steps", "400000", "--games", "500"])
    ran = runpy.run_path(str(ROOT / "examples/opponent_modelling.py"), run_name="__main__")
    *to_one_rung, to_the_average, optimum = ran["exact"].values()
    assert max(to_one_rung) + 0.2 < optimum == pytest.approx(to_the_average, abs=1e-6)
    assert all(0.82 < score < optimum for score in ran["sampled"].values())
