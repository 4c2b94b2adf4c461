"""RecurrentPPO in matches, beside a policy that calls its `predict` one game at a time."""

import numpy as np
import pytest
from graded import MAINSPRING, SORTS
from sb3_models import make_env, make_model, saved

import agents

pytestmark = pytest.mark.torch


class Predicting:
    def __init__(self, model, forgets=False):
        self.model, self.forgets, self.state = model, forgets, None

    def initial_state(self, games):
        return np.ones(games, bool)

    def __call__(self, observations, masks, new):
        before = None if self.forgets or new[0] else self.state
        actions, self.state = self.model.predict(observations, before, deterministic=True)
        return np.eye(masks.shape[1])[actions], [False]  # like probabilities, these use up a draw


@pytest.mark.parametrize("game", [SORTS, MAINSPRING], ids=str)
def test_a_recurrent_model_is_graded_as_predict_plays(game, tmp_path):
    model = make_model("RecurrentPPO", make_env(game), lstm_hidden_size=16, n_lstm_layers=2, net_arch=[])

    for weights in model.policy.lstm_actor.parameters():
        weights.data *= 3  # so that memory matters

    def results(source):
        report = agents.evaluate(game, agents.load(game, source, greedy=True), games=20, exact=False, batch_size=1)
        return report.rungs, report.illegal_moves

    expected = results(Predicting(model))
    assert results(model) == results(saved(model, tmp_path)) == expected
    assert results(Predicting(model, forgets=True)) != expected
