"""What a subclass of SelfPlay wrote is what is trained, saved and resumed."""

from collections import deque

import numpy as np
import pytest

import agents
import training
from agents import copies
from duel_core import InputError

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch

from learners import SORTS, Everything, agent_of, learned, made, probs, resumed, stored_state, weights  # noqa: E402
from torch import nn  # noqa: E402

from training import algorithms  # noqa: E402
from training.algorithms.parts.optimisers import SCHEDULED  # noqa: E402


def subclass(setup=lambda self: None, **members):
    def init(self, game, settings, seed):
        training.SelfPlay.__init__(self, game, settings, seed)
        setup(self)

    return type("Mine", (training.SelfPlay,), {"__init__": init, **members})


def plus(term):
    return lambda self, batch: training.SelfPlay.loss(self, batch) + term(self, batch)


class Heads(training.SelfPlay):
    def __init__(self, game, settings, seed):
        super().__init__(game, settings, seed)
        self.head = nn.Linear(4, 1)
        self._private = nn.Linear(4, 1)
        self.listed = {"heads": [nn.Linear(4, 1)]}
        self.actor.extra = nn.Linear(4, 1)
        self.teacher = nn.Linear(4, 1).requires_grad_(False)
        self.apart = nn.Linear(4, 1)
        self.apart_optimiser = torch.optim.SGD(self.apart.parameters(), 0.1)
        self.scale = torch.ones((), requires_grad=True)

    def heads(self):
        return self.head, self._private, self.listed["heads"][0], self.actor.extra, self.teacher, self.apart

    def loss(self, batch):
        scratch = torch.ones((), requires_grad=True)
        errors = sum(head(batch.probs) - 10 for head in self.heads()) * self.scale * scratch
        return super().loss(batch) + errors.square().mean()


@pytest.mark.parametrize("optimiser", ["soap", "adam"])
def test_whatever_the_loss_uses_is_trained_saved_and_resumed(optimiser):
    learner = made(Heads, optimiser=optimiser, threads=2)
    first = [weights(head) for head in learner.heads()]
    for _ in range(2):
        learner.learn(0)
    moved = [not torch.equal(weights(head), before) for head, before in zip(learner.heads(), first, strict=True)]
    assert moved == [True, True, True, True, False, False] and learner.scale < 1

    again = resumed(learner)
    assert all(torch.equal(*map(weights, pair)) for pair in zip(learner.heads(), again.heads(), strict=True))
    again.learn(0)
    assert again.scale < learner.scale
    assert [int(each["step"]) for each in again._adopted[again.head.weight].state.values()] == [6]


def test_weights_that_no_checkpoint_could_hold_are_refused():
    stray = nn.Linear(4, 1)
    with pytest.raises(InputError, match="in none of its attributes"):
        learned(subclass(loss=plus(lambda self, batch: stray(batch.probs).mean())))


@pytest.mark.parametrize("optimiser", ["soap", "adam"])
def test_an_added_group_learns_at_its_own_rate_or_else_the_runs(optimiser):
    def setup(self):
        self.own, self.plain = (nn.Parameter(torch.zeros(())) for _ in range(2))
        self.actor_optimiser.add_param_group({"params": [self.own], "lr": 0.01})
        self.actor_optimiser.add_param_group({"params": [self.plain]})

    kind = subclass(setup, loss=plus(lambda self, batch: -self.own - self.plain))
    learner = resumed(learned(kind, optimiser=optimiser, learning_rate=(0.01, 0.0001)))
    learner.learn(1)
    assert [group["lr"] for group in learner.actor_optimiser.param_groups] == pytest.approx([0.0001, 0.01, 0.0001])
    assert learner.own > learner.plain > 0


def test_your_own_optimiser_keeps_your_rate():
    def setup(self):
        self.actor_optimiser = torch.optim.AdamW(self.actor.parameters(), lr=1e-6)
        self.critic_optimiser.param_groups[0]["lr"] = 1e-5

    learner = resumed(learned(subclass(setup)))
    learner.learn(0.9)
    assert [each.param_groups[0]["lr"] for each in (learner.actor_optimiser, learner.critic_optimiser)] == [1e-6, 1e-5]


def test_a_stored_optimiser_with_no_note_of_its_schedule_follows_it():
    state = stored_state(learned(algorithms.PPO))
    del state["actor_optimiser"]["param_groups"][0][SCHEDULED]
    learner = made(algorithms.PPO, learning_rate=0.123)
    learner.restore(state)
    learner.learn(0.9)
    assert learner.actor_optimiser.param_groups[0]["lr"] == 0.123


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("after_updates", "after_update"),
        ("afterUpdate", "after_update"),
        ("target", "targets"),
        ("Loss", "loss"),
        ("actor_loss", "loss"),
        ("value_loss", "critic_loss"),
        ("Config", "Settings"),
        ("settings", "Settings"),
        ("default", "defaults"),
    ],
)
def test_a_near_miss_of_a_hooks_name_is_refused(name, meant):
    with pytest.raises(InputError, match=f"Mine.{name} would never be used: did you mean {meant}"):
        subclass(**{name: lambda self: None})
    with pytest.raises(InputError, match=f"Mixin.{name} "):
        type("Mine", (type("Mixin", (), {name: lambda self: None}), algorithms.Magnet), {})


def test_a_helper_may_have_any_name():
    class Mine(training.SelfPlay):
        def target(self):
            return 3

        def after_update(self):
            self.found = [self.target() for _ in range(2)]

    assert learned(Mine).found == [3, 3]
    assert type("Both", (training.Algorithm, nn.Module), dict.fromkeys(("state", "restore"), Mine.target)).state


def test_a_network_that_is_not_a_setting_is_refused():
    with pytest.raises(InputError, match=r"Mine\.network would be ignored"):
        subclass(network=Everything)
    with pytest.raises(InputError, match=r"replaces self\.actor: .* the setting `network`"):
        learned(subclass(lambda self: setattr(self, "actor", nn.Linear(29, 4))))


@pytest.mark.parametrize(("name", "meant"), [("sort", "sorts"), ("mainspring_crowded", "mainspring-crowded")])
def test_defaults_for_a_misspelt_game_are_refused(name, meant):
    with pytest.raises(InputError, match=f"names '{name}', which is no game: did you mean '{meant}'"):
        made(subclass(defaults={name: {"clip": 0.5}}))


def test_defaults_may_name_other_games():
    pytest.importorskip("pyspiel")
    kuhn = agents.make_game("openspiel:kuhn_poker")
    assert (
        made(subclass(defaults={"unloaded": {"clip": 1}, "openspiel:leduc_poker": {"clip": 1}}), kuhn).settings.clip < 1
    )
    with pytest.raises(InputError, match="did you mean 'openspiel:kuhn_poker'"):
        made(subclass(defaults={"kuhn_poker": {}}), kuhn)


def test_a_loss_has_one_gradient_however_it_is_written():
    gaps = []

    def loss(self, batch):
        direct = self.actor.mask(self.actor(batch.observations), batch.masks).log_softmax(dim=1)
        losses = [-(batch.taken(table) * batch.advantages).mean() for table in (batch.log_probs, direct)]
        gradients = [torch.autograd.grad(each, self.actor.layers[0].weight, retain_graph=True)[0] for each in losses]
        gaps.append(float((gradients[0] - gradients[1]).norm() / gradients[1].norm()))
        return losses[0]

    learned(subclass(loss=loss), balance=0.5)
    assert max(gaps) < 1e-4


def count_rounds(self):
    self.ends = [count + self.round_ends(rounds) for count, rounds in zip(self.ends, (2, 10, 10), strict=True)]


@pytest.mark.parametrize("stop", [None, 20, 21])
def test_each_count_of_rounds_has_its_own_ends_even_across_a_resume(stop):
    learner = made(subclass(lambda self: setattr(self, "ends", [0, 0, 0]), after_update=count_rounds), envs=2)
    for index in range(41):
        learner = resumed(learner) if index == stop else learner
        learner.learn(index / 41)
    assert learner.ends == [2, 10, 10]


@pytest.mark.parametrize("name", ["steps", "past", "pace"])
def test_an_attribute_of_the_bases_cannot_be_taken(name):
    with pytest.raises(InputError, match=f"sets self.{name}, which the trainer keeps"):
        made(subclass(lambda self: setattr(self, name, 0)))


@pytest.mark.parametrize("network", [None, Everything], ids=["mlp", "own"])
def test_copies_are_kept_in_any_list_or_dict(network):
    def setup(self):
        self.pool = []
        self.recent = deque(maxlen=2)
        self.best = self.same = self.actor

    def after_update(self):
        self.pool.append({"actor": self.actor.copy(), "critic": (self.critic.copy(), 1)})
        self.recent.append(self.actor.copy())
        self.best = self.pool[0]["actor"]

    learner = learned(subclass(setup, after_update=after_update), network=network)
    again = resumed(learner)

    def held(each):
        pooled = [network for entry in each.pool for network in (entry["actor"], entry["critic"][0])]
        return [weights(network) for network in (each.actor, each.best, *each.recent, *pooled)]

    assert all(torch.equal(*pair) for pair in zip(held(learner), held(again), strict=True))
    assert again.same is again.actor and again.best is again.pool[0]["actor"] and again.recent.maxlen == 2


def test_a_module_that_a_resume_cannot_make_stops_training_and_not_play():
    learner = learned(subclass(after_update=lambda self: setattr(self, "late", nn.Linear(1, 1))))
    again = resumed(learner)
    assert np.array_equal(probs(again), probs(learner))
    with pytest.raises(InputError, match=r"must make self\.late in its __init__"):
        again.learn(0.9)


@pytest.mark.parametrize("network", [None, Everything], ids=["mlp", "own"])
def test_agents_are_kept_in_attributes(network):
    def setup(self):
        self.league = [agents.load(self.game, "reader"), agents.load(self.game, first_legal)]

    learner = learned(subclass(setup, after_update=lambda self: self.league.append(self.agent())), network=network)
    for old, new in zip(learner.league, resumed(learner).league, strict=True):
        assert type(old) is type(new)
        pair = (each if isinstance(each, agents.Agent) else agents.Agent("", each, "letters") for each in (old, new))
        assert np.array_equal(*(copies.probabilities(SORTS, each) for each in pair))


def first_legal(observations, masks):
    return masks.argmax(axis=1)


@pytest.mark.parametrize("network", [None, Everything], ids=["mlp", "own"])
def test_opponents_are_kept_across_a_resume(network):
    kind = subclass(lambda self: setattr(self, "_rival", agents.load(self.game, first_legal)))
    learner = made(kind, network=network, opponents=["self", "past"], freeze_every=256)
    mixture = agents.load(SORTS, {"reader": 1, agent_of(learner): 2})
    rivals = [agents.load(SORTS, "random"), learner.actor.copy(), learner.agent(), mixture, learner._rival, None]
    learner.play_against([(rival, 1 + index) for index, rival in enumerate(rivals)])
    learner.learn(0)
    before, after = learner._arena, resumed(learner)._arena
    assert after.opponent_shares == before.opponent_shares == pytest.approx(np.arange(1, 7) / 21)
    for old, new in zip(before.opponents[:-1], after.opponents[:-1], strict=True):
        assert np.allclose(copies.probabilities(SORTS, old), copies.probabilities(SORTS, new))


def test_an_opponent_that_a_resume_cannot_find_is_never_replaced_in_silence():
    learner = made(algorithms.PPO)
    learner.play_against([(first_legal, 1)])
    again = resumed(resumed(learner))
    with pytest.raises(InputError, match="had the agent first_legal"):
        again.learn(0)
    again.play_against([(first_legal, 1)])
    assert again.learn(0)["moves"] > 256


def test_no_update_calls_take_and_no_threads_share_a_device(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "take", None)  # Apple's GPUs have no kernel for it
    learner = made(algorithms.Magnet, threads=2)
    learner.critic.device = "cpu:0"
    learner.learn(0)
    assert learner._in_parallel is False
