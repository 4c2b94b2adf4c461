"""A stored agent is graded on the floors in its stamp, and only a stamp verifies an agent."""

import pytest
from graded import SORTS, duel_json, network, three_floors_a_split, uniform

import agents

DRAWN, RULES = "mainspring-drawn", {"winds": 3}
ONE = agents.make_game(DRAWN, floors=1, **RULES)


@pytest.fixture(autouse=True, scope="module")
def small_samples():
    with three_floors_a_split():
        yield


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    agents.export(ONE, network(ONE), folder / "agent.safetensors")
    return folder


@pytest.fixture(scope="module")
def own(run):
    return agents.evaluate(ONE, run, games=2, rungs=["random"])


def test_its_own_floors_are_the_default(run, own):
    assert agents.evaluate(DRAWN, run, games=2, rungs=["random"], **RULES).to_dict() == own.to_dict()
    flags = [DRAWN, str(run), "--option", "winds=3", "--games", "2", "--rung", "random"]
    assert duel_json("eval", *flags)["floors"] == own.floors
    assert duel_json("ladder", *flags)["options"] == ONE.options
    assert agents.ladder(DRAWN, run, games=2, rungs=["random"], **RULES).options == ONE.options


def test_on_other_floors_its_training_floors_are_still_its_own(run, own):
    report = agents.evaluate(DRAWN, run, games=2, rungs=["random"], floors=3, **RULES)
    assert report.options["floors"] == 3 and report.exploitability != own.exploitability
    assert report.floors["training"] == own.exploitability


def test_an_agent_of_one_fixed_floor_has_that_as_its_training_floor(tmp_path):
    fixed = agents.make_game("mainspring", floor=ONE.floors.drawings[0], **RULES)
    agents.export(fixed, network(fixed, "plan"), path := tmp_path / "a.safetensors")
    report = agents.evaluate(DRAWN, path, games=2, rungs=["random"], floors=2, **RULES)
    assert report.floors["training"] == pytest.approx(agents.evaluate(fixed, path, games=2).exploitability, abs=1e-6)


def test_another_export_keeps_its_floors(run, tmp_path):
    agents.export(DRAWN, run, tmp_path / "a.safetensors", **RULES)
    assert agents.load(DRAWN, tmp_path / "a", **RULES).made_for == ONE


def test_any_other_rule_is_a_refusal_and_never_a_default(run):
    with pytest.raises(ValueError, match="made for winds=3, not winds=12"):
        agents.evaluate(DRAWN, run, games=2)


def test_a_bare_policy_is_unverified_until_it_is_exported_for_a_game(tmp_path):
    bare = network(SORTS, "letters").policy
    assert not agents.evaluate(SORTS, uniform, games=2, exact=False).verified
    assert not agents.load(SORTS, {uniform: 1, "reader": 1}).verified
    assert not agents.load(SORTS, agents.from_logits(abs)).verified
    agents.export(SORTS, bare, tmp_path / "a.safetensors")
    stored = agents.load(SORTS, tmp_path / "a")
    assert (stored.verified, stored.encoding) == (True, "letters")
