"""The base that a user's loss is written on: its batches, its hooks, its checkpoints and its optimiser."""

from dataclasses import dataclass

import numpy as np
import pytest

import agents
import training
from duel_core import InputError

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch

from regulariser import Anchored  # noqa: E402

from training.algorithms.defaults import default_recipe  # noqa: E402
from training.algorithms.parts.soap import Soap  # noqa: E402
from training.recipe import amend  # noqa: E402

SORTS, MAINSPRING = agents.make_game("sorts", worths=[1, 2, 3]), agents.make_game("mainspring-crowded")
TINY = {"envs": 64, "rollout": 8, "actor": 8, "critic": 8, "varied_starts": 0, "threads": 1}
QUIET = {"progress": False, "report": False, "gradings": 1}


def made(kind, game=SORTS, **settings):
    return kind(game, amend(default_recipe(game, kind), TINY | settings), 0)


def learned(kind, game=SORTS, rollouts=3, **settings):
    learner = made(kind, game, **settings)
    for index in range(rollouts):
        learner.learn(index / 10)
    return learner


def weights(network):
    return torch.cat([each.detach().ravel() for each in network.parameters()])


class Watched(training.SelfPlay):
    def loss(self, batch):
        self._seen = [*getattr(self, "_seen", []), (batch, self.actor.copy(), weights(self.critic))]
        return super().loss(batch)


class CleanRL(training.SelfPlay):
    def loss(self, batch):
        policy = torch.distributions.Categorical(logits=batch.logits)
        ratio = (policy.log_prob(batch.actions) - batch.old_log_probs.gather(1, batch.actions[:, None])[:, 0]).exp()
        clipped = torch.clamp(ratio, 1 - self.settings.clip, 1 + self.settings.clip)
        pg_loss = torch.max(-batch.advantages * ratio, -batch.advantages * clipped)
        return (batch.weights * (pg_loss - self.scheduled(self.settings.entropy) * policy.entropy())).mean()


@pytest.mark.parametrize("game", [SORTS, MAINSPRING], ids=["sorts", "mainspring"])
def test_a_batch_has_a_row_for_each_move(game):
    batch, actor, _ = learned(Watched, game, 2)._seen[-1]
    moves, actions = batch.masks.shape
    assert len(batch.observations.unique(dim=0)) < moves == len(batch.actions) == len(batch.advantages)
    assert batch.logits.shape == batch.log_probs.shape == batch.old_log_probs.shape == (moves, actions)
    assert all(each.isfinite().all() for each in (batch.logits, batch.log_probs, batch.old_log_probs, batch.advantages))
    assert batch.taken(batch.masks).all() and not batch.log_probs.exp()[~batch.masks].any()
    plainly = actor(batch.observations).masked_fill(~batch.masks, -torch.inf).softmax(dim=1)
    assert torch.allclose(batch.probs, plainly, atol=1e-6)
    assert torch.allclose(batch.log_probs_of(actor).exp(), plainly, atol=1e-6)


def test_a_move_that_waited_for_its_outcome_keeps_the_probabilities_that_made_it():
    (_, first, _), (batch, second, _) = learned(Watched, MAINSPRING, 2, learning_rate=0.05)._seen
    by_first, by_second = ((batch.old_log_probs - batch.log_probs_of(n)).abs().amax(1) < 1e-5 for n in (first, second))
    assert (by_first ^ by_second).all() and by_first.sum() == TINY["envs"]


@pytest.mark.parametrize("balance", [0, 0.5])
def test_the_built_in_loss_has_the_gradient_of_one_pass_for_each_move(balance):
    learner = learned(Watched, rollouts=1, balance=balance, entropy=0.12)
    batch, actor, _ = learner._seen[0]
    _, rows, counts = torch.cat([batch.observations, batch.masks], 1).unique(
        dim=0, return_inverse=True, return_counts=True
    )
    shares = counts[rows] ** -float(balance)
    log_probs = actor.requires_grad_()(batch.observations).masked_fill(~batch.masks, -1e8).log_softmax(dim=1)
    gains = batch.taken(log_probs) * batch.advantages - 0.12 * (log_probs.exp() * log_probs).sum(dim=1)
    plainly = torch.autograd.grad(-(gains * shares).sum() / shares.sum(), list(actor.parameters()))
    for own, plain in zip(learner.actor.parameters(), plainly, strict=True):
        assert torch.allclose(own.grad, plain, atol=1e-6)


@pytest.mark.parametrize("kind", [type("Empty", (training.SelfPlay,), {}), CleanRL])
@pytest.mark.parametrize("game", [SORTS, MAINSPRING], ids=["sorts", "mainspring"])
def test_an_empty_subclass_or_a_clipped_loss_is_ppo(kind, game):
    settings = {"optimiser": "adam", "epochs": 3, "batch_size": 128, "learning_rate": 0.01}
    own, ppo = (learned(each, game, 1, **settings).actor for each in (kind, training.algorithms.find("ppo")))
    assert (weights(own) - weights(made(kind, game).actor)).abs().max() > 0.02
    assert torch.allclose(weights(own), weights(ppo), atol=1e-4)


def test_a_loss_that_reads_the_critic_sees_it_stand_still():
    learner = learned(Watched, rollouts=1, threads=2, epochs=20)
    assert len({critic.numpy().tobytes() for *_, critic in learner._seen}) == 1
    assert not torch.equal(weights(learner.critic), learner._seen[0][2])


def test_a_field_that_is_first_read_with_no_gradient_still_has_one():
    class Careful(training.SelfPlay):
        def loss(self, batch):
            with torch.no_grad():
                self._first = batch.log_probs
            return super().loss(batch)

    assert torch.equal(weights(learned(Careful).actor), weights(learned(training.SelfPlay).actor))


def test_targets_are_what_the_critic_learns():
    class Constant(training.SelfPlay):
        def targets(self, rollout):
            self._values = rollout.values
            return torch.full_like(rollout.values, 3.0), super().targets(rollout)[1]

    learner = learned(Constant, rollouts=4, epochs=40, learning_rate=0.03)
    assert learner._values.median() == pytest.approx(3, abs=0.2)


@pytest.mark.parametrize(
    ("methods", "said"),
    [
        ({"loss": lambda self, batch: batch.log_probs.sum(dim=1)}, r"scalar tensor, not the shape \(\d+,\); take"),
        ({"loss": lambda self, batch: None}, "Broken.loss must return a scalar tensor, not None"),
        ({"loss": lambda self, batch: batch.old_log_probs.mean()}, "has no gradient"),
        ({"loss": lambda self, batch: (batch.probs * batch.probs.log()).mean()}, r"diverged.* log\(0\)"),
        ({"targets": lambda self, rollout: rollout.values}, "Broken.targets must return two tensors"),
    ],
)
def test_a_broken_loss_is_told_what_is_wrong(methods, said):
    with pytest.raises(InputError, match=said):
        learned(type("Broken", (training.SelfPlay,), methods))


def test_what_only_looks_like_a_setting_is_refused():
    with pytest.raises(InputError, match=r"Mine\.learning_rate would be ignored"):
        type("Mine", (training.SelfPlay,), {"learning_rate": 3e-4})
    settings = dataclass(frozen=True)(type("Settings", (training.SelfPlay.Settings,), {"tau": 0.05, "clip": 0.1}))
    with pytest.raises(InputError, match="tau, in the Settings of Mine, needs a type"):
        type("Mine", (training.SelfPlay,), {"Settings": settings})


def test_a_second_network_must_be_a_copy():
    actor = training.SelfPlay(MAINSPRING, training.SelfPlay.Settings(envs=8), 0).actor
    with pytest.raises(InputError, match="cannot follow itself"):
        actor.move_toward(actor)


def test_a_checkpoint_holds_a_subclasss_networks_and_figures(tmp_path):
    seen = []

    class Counting(Anchored):
        def __init__(self, game, settings, seed):
            super().__init__(game, settings, seed)
            self.updates, self.total = 0, torch.zeros(2)
            self._total = self.total

        def learn(self, progress):
            seen.append((self.updates, self._total.tolist(), weights(self.anchor)))
            figures = super().learn(progress)
            self.updates += 1
            self.total += 1
            seen.append(weights(self.anchor))
            return figures

    training.train(SORTS, tmp_path, algorithm=Counting, steps=1024, **TINY, **QUIET)
    training.train(SORTS, tmp_path, algorithm=Counting, steps=1536, resume=True, **QUIET)
    updates, total, anchor = seen[4]
    assert (updates, total) == (2, [2, 2])
    assert torch.equal(anchor, seen[3]) and not torch.equal(anchor, seen[0][2])


@pytest.mark.parametrize("name", ["magnet", "nfsp", "psro"])
def test_a_built_in_leaves_the_global_generator_alone(name):
    before = torch.get_rng_state()
    learned(training.algorithms.find(name), rollouts=1)
    assert torch.equal(torch.get_rng_state(), before)


def test_no_float64_is_sent_to_a_device(monkeypatch):
    sent, to = set(), torch.Tensor.to
    monkeypatch.setattr(torch.Tensor, "to", lambda tensor, *to_what: sent.add(tensor.dtype) or to(tensor, *to_what))
    for name in ("rnad", "nfsp"):
        learned(training.algorithms.find(name), rollouts=1)
    assert sent == {torch.float32, torch.int64, torch.bool}


@pytest.mark.parametrize("game", [SORTS, MAINSPRING], ids=["sorts", "mainspring"])
def test_model_zip_is_the_agent_with_settings_that_suit_sb3(tmp_path, game):
    from sb3_contrib import MaskablePPO
    from stable_baselines3 import PPO

    training.train(game, tmp_path, steps=2048, **TINY, **QUIET)
    model = (MaskablePPO if game.masked else PPO).load(tmp_path / "model.zip")
    assert model.learning_rate <= 3e-4 and model.n_steps >= 128
    ours, theirs = (agents.load(game, source).policy for source in (tmp_path, tmp_path / "model.zip"))
    assert all(np.array_equal(*pair) for pair in zip(ours.weights, theirs.weights, strict=True))


def least_squares(optimiser_of, steps, spread):
    """The loss that is left in a linear fit, whose inputs have scales up to `spread` apart along rotated axes."""
    generator = torch.Generator().manual_seed(0)
    basis = torch.linalg.qr(torch.randn(8, 8, generator=generator)).Q
    inputs = torch.randn(512, 8, generator=generator) * torch.logspace(0, -np.log10(spread), 8) @ basis
    wanted, layer = inputs @ torch.randn(8, 4, generator=generator) + 0.5, torch.nn.Linear(8, 4)
    layer.load_state_dict({"weight": torch.zeros(4, 8), "bias": torch.zeros(4)})
    optimiser = optimiser_of(layer.parameters())
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 0.1 * (1 - step / steps)
        optimiser.zero_grad()
        (loss := (layer(inputs) - wanted).square().mean()).backward()
        optimiser.step()
    return loss.item()


def test_soap_is_adam_in_its_bases():
    """Between two changes of basis, it takes Adam's steps on the rotated gradients."""
    generator, layer = torch.Generator().manual_seed(0), torch.nn.Linear(2, 3)
    start, soap = torch.column_stack([layer.weight, layer.bias]).detach(), Soap(layer.parameters(), lr=0.01)
    rotated = torch.zeros(3, 3, requires_grad=True)
    adam = torch.optim.Adam([rotated], lr=0.01, betas=(0.9, 0.99))
    for _ in range(20):
        gradient = torch.randn(3, 3, generator=generator)
        layer.weight.grad, layer.bias.grad = gradient[:, :-1], gradient[:, -1]
        soap.step()
        left, right = (soap.state[layer.weight][side] for side in ("left", "right"))
        rotated.grad = left.T @ gradient @ right
        adam.step()
    assert torch.allclose(torch.column_stack([layer.weight, layer.bias]), start + left @ rotated @ right.T, atol=1e-3)


def test_soaps_bases_become_the_eigenvectors():
    generator, layer = torch.Generator().manual_seed(0), torch.nn.Linear(2, 3)
    left, right = (torch.linalg.qr(torch.randn(3, 3, generator=generator)).Q for _ in range(2))
    gradient, soap = left @ torch.diag(torch.tensor([3.0, 1.0, 0.3])) @ right.T, Soap(layer.parameters())
    layer.weight.grad, layer.bias.grad = gradient[:, :-1], gradient[:, -1]
    for _ in range(121):
        soap.step()
    for side, eigenvectors in {"left": left, "right": right}.items():
        assert torch.allclose((soap.state[layer.weight][side].T @ eigenvectors).abs(), torch.eye(3), atol=1e-3)


def test_soap_beats_adam_where_the_curvature_lies_across_the_axes():
    assert least_squares(Soap, 200, 100) < least_squares(torch.optim.Adam, 200, 100) / 10
