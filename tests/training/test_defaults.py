"""What a user wrote in a Settings class is what runs."""

import pickle
import tomllib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import ClassVar

import pytest
from doc_pages import blocks
from typer.testing import CliRunner

import agents
import training
from duel_cli.app import app
from duel_core import InputError

cloudpickle = pytest.importorskip("cloudpickle")
pytest.importorskip("torch")
pytestmark = pytest.mark.torch

from training import algorithms  # noqa: E402
from training.algorithms.defaults import default_recipe  # noqa: E402
from training.recipe import amend  # noqa: E402
from training.settings import read_file  # noqa: E402

GAME = agents.make_game("sorts-small")
ROOT = Path(__file__).parents[2]


def test_a_field_of_ones_own_keeps_its_default_whatever_it_is_called():
    class Mine(training.Algorithm):
        @dataclass(frozen=True)
        class Settings(training.Algorithm.Settings):
            batch_size: int = 256
            learning_rate: float = 0.5
            optimiser: str = "sgd"

    recipe = default_recipe(GAME, Mine)
    assert (recipe.batch_size, recipe.learning_rate, recipe.optimiser) == (256, 0.5, "sgd")
    assert (recipe.encoding, recipe.steps) == ("letters", 9_000_000)


@pytest.mark.parametrize("base", ["ppo", "magnet", "rnad"])
def test_a_field_that_is_declared_again_beats_the_bases_default_for_the_game(base):
    class Mine(training.algorithms.find(base)):
        @dataclass(frozen=True)
        class Settings(training.algorithms.find(base).Settings):
            batch_size: int = 256
            learning_rate: float = 3e-4
            gae_lambda = 0.95
            greedy: bool = False
            minutes: float = 30.0
            gradings: int = 5
            opponents: dict[str, float] = field(default_factory=lambda: {"past": 1.0})

    written = {"batch_size": 256, "learning_rate": 3e-4, "gae_lambda": 0.95, "greedy": False, "minutes": 30}
    written |= {"steps": None, "gradings": 5, "opponents": {"past": 1}}
    for kind in (Mine, type("Heir", (Mine,), {})):
        assert asdict(default_recipe(GAME, kind)) == asdict(default_recipe(GAME, Mine.__base__)) | written


def test_ones_own_defaults_for_a_game_are_laid_over_the_bases():
    class Mine(training.SelfPlay):
        @dataclass(frozen=True)
        class Settings(training.SelfPlay.Settings):
            clip: float = 0.3

        defaults: ClassVar = {"sorts": {"clip": 0.5, "moves": 1000}}

    recipe = default_recipe(GAME, Mine)
    assert (recipe.clip, recipe.moves, recipe.steps, recipe.optimiser) == (0.5, 1000, None, "soap")
    assert default_recipe(agents.make_game("mainspring"), Mine).clip == 0.3


def test_a_setting_may_have_capitals():
    @dataclass(frozen=True)
    class Settings(training.Algorithm.Settings):
        K: int = 1
        k: int = 2
        Rate: float = 0.5

    recipe = amend(Settings(), {"K": "3", "k": 4, "rate": 1, "Seed": 7})
    assert (recipe.K, recipe.k, recipe.Rate, recipe.seed) == (3, 4, 1, 7)


def test_settings_keep_their_bounds_when_they_are_sent_by_value():
    @dataclass(frozen=True)
    class Settings(training.SelfPlay.Settings):
        rate: float = 0.5

    bounds = pickle.loads(cloudpickle.dumps(Settings.__dataclass_fields__["clip"].type))
    assert bounds == Settings.__dataclass_fields__["clip"].type
    with pytest.raises(InputError, match="clip must be a number from 0 to 1"):
        amend(pickle.loads(cloudpickle.dumps(Settings))(), {"clip": 2})


@pytest.mark.parametrize("name", [*training.algorithms.BUILT_IN, "regulariser:Anchored"])
def test_duel_settings_explains_each_default_in_a_file_that_reads_back(name, tmp_path):
    printed = CliRunner().invoke(app, ["settings", "mainspring-crowded", "--algorithm", name]).stdout
    (tmp_path / "all.toml").write_text(printed)
    typed, kind = read_file(tmp_path / "all.toml"), training.algorithms.find(name)
    assert training.algorithms.find(typed.pop("algorithm")) is kind and typed.pop("options") == {}
    assert amend(kind.Settings(), typed) == default_recipe(agents.make_game("mainspring-crowded"), kind)
    assert [line for line in printed.splitlines()[1:] if " # " not in line] == []


def test_the_docs_show_the_tutorial_as_it_is():
    assert blocks(ROOT / "docs/algorithms.md", "python")[0] in (ROOT / "examples/regulariser.py").read_text()


@pytest.mark.parametrize("path", sorted((ROOT / "examples/field").glob("*.toml")), ids=lambda path: path.stem)
def test_the_defaults_are_the_winners_of_the_games_search(path):
    saved = tomllib.loads(path.read_text())
    name = saved["command"].split()[2]
    if name.startswith("openspiel:"):
        pytest.importorskip("pyspiel")
    winners = {winner["algorithm"]: winner for winner in saved["algorithms"]}
    assert winners.keys() == set(algorithms.BUILT_IN)
    if not name.startswith("openspiel:"):
        del winners[algorithms.DEFAULT]  # in the duels, its defaults are for the longer runs of duel train
    for algorithm, winner in winners.items():
        recipe = default_recipe(agents.make_game(name), algorithms.find(algorithm))
        assert recipe == amend(recipe, {key: winner[key] for key in winner.keys() - {"algorithm", "label", "encoding"}})
