"""Every dotted name that a release's docs or reference have shown still leads somewhere."""

import pkgutil

import pytest

CORE = """
agents.grading.bounds.of agents.grading.exact.exploitability agents.grading.match.play agents.reports.ladder.LadderRow
agents.reports.results.Bounds agents.reports.results.Mistake agents.reports.results.Result agents.reports.review.Turn
duel_core.adapters.batch.BatchEnv duel_core.adapters.batch.BatchStep duel_core.engine.replay.Replay
duel_core.openspiel_v0.env duel_core.solution.Solution
"""
TRAINING = """
training.algorithms.defaults.default_recipe training.algorithms.find
training.algorithms.parts.batch.Batch training.comparison.results.Comparison
training.runs.read_run training.runs.run.StoredRun
"""


@pytest.mark.parametrize("names", [CORE, pytest.param(TRAINING, marks=pytest.mark.torch)], ids=["core", "training"])
def test_a_released_name_stays_where_the_docs_showed_it(names):
    for name in names.split():
        assert pkgutil.resolve_name(name).__name__ == name.rpartition(".")[2]
