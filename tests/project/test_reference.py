"""`help()` and `--help` are enough, as the site's reference is made from them."""

import importlib
import inspect
import re
import tomllib
from pathlib import Path

import pytest
from typer.main import get_command

from duel_cli.app import app
from mainspring_env import mainspring_v0
from sorts_env import sorts_v0

ROOT = Path(__file__).parents[2]
MODULES = ["duel_core", "duel_core.openspiel_v0", "sorts_env", "sorts_env.sorts_v0", "mainspring_env"]
MODULES += ["known_games", "mainspring_env.mainspring_v0"]
MODULES += ["agents", pytest.param("training", marks=pytest.mark.torch)]


def undescribed(thing, names):
    return [name for name in names if not re.search(rf"^ +\**{name}: \S", thing.__doc__ or "", re.MULTILINE)]


def parameters(thing):
    """`**options` is described by the options that it takes."""
    if isinstance(thing, type) and (issubclass(thing, BaseException) or getattr(thing, "_is_protocol", False)):
        return []
    return [name for name in inspect.signature(thing).parameters if name != "options"]


@pytest.mark.parametrize("module", MODULES)
def test_every_public_function_and_class_describes_its_arguments(module):
    module = importlib.import_module(module)
    assert set(module.__all__) <= set(dir(module))  # by which `help` and Sphinx find the names
    things = {name: getattr(module, name) for name in module.__all__}
    things = {name: thing for name, thing in things.items() if inspect.isfunction(thing) or inspect.isclass(thing)}
    assert things and [name for name, thing in things.items() if not thing.__doc__] == []
    for name, thing in things.items():
        assert undescribed(thing, parameters(thing)) == [], name


@pytest.mark.parametrize("module", [sorts_v0, mainspring_v0])
@pytest.mark.parametrize("name", ["env", "parallel_env", "batch_env", "GymEnv", "GymVectorEnv"])
def test_an_envs_help_has_every_option_that_it_takes(module, name):
    with pytest.raises(TypeError, match="choose from") as refusal:
        getattr(module, name)(*[2] * (name == "batch_env"), unknown=1)
    options = str(refusal.value).partition("choose from: ")[2].split(", ")
    assert "encoding" in options and undescribed(getattr(module, name), [*options, "unknown"]) == ["unknown"]


def test_every_command_and_flag_has_help():
    for name, command in get_command(app).commands.items():
        assert command.help and [each.name for each in command.params if not each.help] == [], name


def test_the_reference_lists_every_command_and_extra():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    assert [name for name in get_command(app).commands if f"`duel {name}" not in reference] == []
    assert [name for name in extras if f"`{name}`" not in reference.partition("## Extras")[2]] == []
