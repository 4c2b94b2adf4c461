"""The check between an agent and its copies, and agents made from logits."""

import hashlib
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

import agents
from agents import copies
from duel_core import Agent, InputError
from duel_core.view import View

SORTS = agents.make_game("sorts-small")


def layers(scale=1.0, seed=0):
    rng, encoding = np.random.default_rng(seed), SORTS.encoding()
    first = rng.normal(0, 0.3, (16, encoding.size)), np.zeros(16)
    last = rng.normal(0, scale, (encoding.actions, 16)), np.zeros(encoding.actions)
    return tuple((weight.astype(np.float32), bias.astype(np.float32)) for weight, bias in (first, last))


def mlp(scale=1.0, seed=0, activation="relu"):
    return agents.Network(layers(scale, seed), activation, masked=True)


def in_doubles(scale, temperature=1.0):
    (first, _), (last, _) = layers(scale)
    return agents.from_logits(lambda rows: np.maximum(rows.astype(float) @ first.T, 0) @ last.T / temperature)


@pytest.mark.parametrize("scale", [1e-4, 0.01, 1, 30])
def test_rounding_passes_and_another_activation_does_not_however_weak_the_preferences(scale):
    copies.check(SORTS, mlp(scale), in_doubles(scale))
    with pytest.raises(InputError, match="the twin does not play as the original does: on probe positions"):
        copies.check(SORTS, mlp(scale), mlp(scale, activation="tanh"), "the twin")


@pytest.mark.parametrize("scale", [0.01, 1, 30])
def test_a_temperature_shows_though_the_likeliest_action_is_the_same(scale):
    with pytest.raises(InputError, match="probabilities differ"):
        copies.check(SORTS, mlp(scale), in_doubles(scale, temperature=1.02))


def test_kept_probabilities_stand_for_the_original():
    kept = copies.probabilities(SORTS, mlp())
    assert kept.dtype == np.float32 and np.allclose(kept.sum(axis=2), 1)
    assert copies.difference(kept, copies.probabilities(SORTS, mlp())) is None
    assert "probabilities differ" in copies.difference(kept, copies.probabilities(SORTS, mlp(seed=1)))


def test_a_mixture_is_held_to_each_member_and_weight():
    def mixture(rare=0, rung="reader", weight=1):
        return agents.load(SORTS, {mlp(seed=2): 1000, mlp(seed=rare): 1, rung: weight})

    copies.check(SORTS, mixture(), mixture())
    for other in mixture(rare=1), mixture(rung="random"), mixture(weight=2), mlp(seed=2):
        with pytest.raises(InputError, match="does not play as"):
            copies.check(SORTS, mixture(), other)


def test_a_greedy_agent_is_held_to_its_probabilities_and_to_being_greedy():
    greedy = Agent("greedy", mlp(), greedy=True)
    copies.check(SORTS, greedy, replace(in_doubles(1), greedy=True))
    with pytest.raises(InputError, match="probabilities differ"):
        copies.check(SORTS, greedy, replace(in_doubles(1, temperature=2), greedy=True))
    with pytest.raises(InputError, match="one is greedy"):
        copies.check(SORTS, greedy, mlp())


class Tiring:
    """It plays at random once it has made some moves."""

    def __init__(self, moves):
        self.moves, self.network = moves, mlp()

    def initial_state(self, games):
        return np.zeros(games, np.int64)

    def __call__(self, observations, masks, state):
        even = masks / masks.sum(axis=1, keepdims=True)
        return np.where(state[:, None] < self.moves, self.network(observations, masks), even), state + 1


def test_an_agent_with_memory_is_followed_through_its_games():
    copies.check(SORTS, Tiring(6), Tiring(6))
    copies.check(SORTS, Tiring(10**6), mlp())
    with pytest.raises(InputError, match="probabilities differ"):
        copies.check(SORTS, Tiring(6), Tiring(7))


def test_an_agent_that_depends_on_its_batch_shows_at_another_batch_size():
    weights = layers()[0][0][: SORTS.encoding().actions]
    centred = agents.from_logits(lambda rows: (rows - rows.mean(axis=0)) @ weights.T)
    copies.check(SORTS, centred, centred)
    whole, in_sevens = (copies.probabilities(SORTS, centred, size) for size in (None, 7))
    assert "probabilities differ" in copies.difference(whole, in_sevens)


def test_an_agent_that_reads_views_is_probed_too():
    def lowest(views, masks):
        assert all(isinstance(view, View) for view in views)
        return masks.argmax(axis=1)

    copies.check(SORTS, Agent("views", lowest, "view"), lambda observations, masks: masks.argmax(axis=1))


@pytest.mark.parametrize(
    ("name", "digest"),
    [("sorts", "ae1b01f42ef8"), ("mainspring", "fd4033a4373f"), ("mainspring-drawn", "4a1fdb764727")],
)
def test_the_probes_never_change_as_checkpoints_keep_the_answers(name, digest):
    observations, masks = copies.probe_positions(agents.make_game(name), None)
    assert 100 < len(masks) <= 512
    assert hashlib.sha256(observations.round(3).tobytes() + masks.tobytes()).hexdigest()[:12] == digest


def test_a_function_of_logits_is_masked_and_graded_exactly():
    observations, masks = copies.probe_positions(SORTS, None)
    (first, _), (last, _) = layers()
    wanted = softmax(np.where(masks, np.maximum(observations @ first.T, 0) @ last.T, -np.inf), axis=1)
    assert np.allclose(in_doubles(1)(observations, masks), wanted, atol=1e-5)
    ours, plain = (agents.evaluate(SORTS, agent, games=4) for agent in (in_doubles(1), mlp()))
    assert ours.illegal_moves == 0
    assert ours.exploitability == pytest.approx(plain.exploitability, abs=1e-5)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda rows: rows[:, :2], "must return logits of the shape"),
        (lambda rows: (rows, rows), "its logits alone, not a tuple"),
        (lambda rows: np.full((len(rows), SORTS.encoding().actions), np.nan), "hold a NaN"),
        (dict, "is a class"),
        ("net.pt", "takes a torch.nn.Module or a function"),
    ],
)
def test_a_model_that_gives_no_logits_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        copies.probabilities(SORTS, agents.from_logits(model))


@pytest.mark.torch
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_module_plays_in_eval_mode_and_is_left_as_it_was(dtype):
    import torch
    from torch import nn

    torch.manual_seed(0)
    encoding = SORTS.encoding("letters")
    module = nn.Sequential(
        nn.Linear(encoding.size, 8), nn.BatchNorm1d(8), nn.Dropout(0.5), nn.Linear(8, encoding.actions)
    ).to(getattr(torch, dtype))
    module[3].eval()
    observations, masks = (np.tile(part, (12, 1)) for part in copies.probe_positions(SORTS, "letters"))
    played = agents.from_logits(module, encoding="letters")(observations, masks)
    assert [part.training for part in module] == [True, True, True, False]
    assert module[1].num_batches_tracked == 0
    logits = module.eval()(torch.tensor(observations.astype(dtype))).detach().numpy()
    assert np.allclose(played, softmax(np.where(masks, logits, -np.inf), axis=1), atol=1e-6)
