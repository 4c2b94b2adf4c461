import pytest
from hypothesis import given
from hypothesis import strategies as st

from duel_core import InputError
from training.algorithms import find
from training.recipe import amend, at
from training.settings import read_file

pytest.importorskip("torch")
pytestmark = pytest.mark.torch

Recipe = find("magnet").Settings
CLEAN = (
    'steps = "2M"\nactor = [64, 64]\nopponents = { self = 3, reader = 1 }\n\n[options]\nfloor = """\nI..\n..C\n"""\n'
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.text("0123456789.,_ekM=- ", max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
)


@pytest.mark.parametrize("typed", [2_000_000, 2e6, "2000000", "2M", "2000k", "2e6", "2,000,000", "2_000_000", " 2.0m "])
def test_steps_as_typed(typed):
    assert amend(Recipe(), {"steps": typed}).steps == 2_000_000


@pytest.mark.parametrize(
    ("key", "typed", "cure"),
    [
        ("learning_rate", "0,002", "one number as 0.002"),
        ("entropy", "0,03", "one number as 0.03"),
        ("entropy", "0,5", "one number as 0.5"),
        ("learning_rate", "2,5e-4", "one number as 2.5e-4"),
        ("learning_rate", "0,002 0,0002", "a list as"),
        ("pull", "[0,02]", "a list as"),
        ("actor", "1,024", "one number as 1024"),
        ("critic", "1,024,512", "one number as 1024"),
        ("actor", "1.000", "as in 1000"),
        ("steps", "500.000", "as in 500000"),
        ("steps", "1.000.000", "as in 1000000"),
        ("steps", "1,5M", "a decimal with a point"),
        ("envs", "0,512", "a decimal with a point"),
        ("minutes", "1,500", "a decimal with a point"),
        ("clip", "0,2", "a decimal with a point"),
    ],
)
def test_an_ambiguous_number_is_told_how_to_be_written(key, typed, cure):
    with pytest.raises(InputError, match=f"is ambiguous; .*{cure}"):
        amend(Recipe(), {key: typed})


@pytest.mark.parametrize(
    ("key", "typed", "meant"),
    [
        ("learning_rate", "0.002,0.0002", (0.002, 0.0002)),
        ("learning_rate", "1e-03,1e-4", (0.001, 0.0001)),
        ("entropy", "0,0.1", (0, 0.1)),
        ("entropy", "0.1,0", (0.1, 0)),
        ("entropy", ".5", (0.5, 0.5)),
        ("pull", "0,0", (0, 0)),
        ("pull", "[0,1]", (0, 1)),
        ("pull", "0, 1", (0, 1)),
        ("actor", "256,256", (256, 256)),
        ("actor", 1024, (1024,)),
        ("steps", "1.125M", 1_125_000),
        ("seed", str(10**29 + 1), 10**29 + 1),
        ("minutes", "1.500", 1.5),
        ("greedy", "Yes", True),
    ],
)
def test_a_clear_setting_is_read(key, typed, meant):
    assert getattr(amend(Recipe(), {key: typed}), key) == meant


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"threads": 0}, "threads must be a whole number from 1 to 256, not 0"),
        ({"clip": "2"}, "clip must be a number from 0 to 1, not '2'"),
        ({"minutes": "5m"}, "minutes must be a number of at least 0.001, not '5m'"),
        ({"minutes": float("inf")}, "minutes must be a number"),
        ({"steps": True}, "steps must be a whole number"),
        ({"steps": 1.5}, "steps must be a whole number"),
        ({"actor": [64, 2048]}, "actor must be a list of 1 to 8, each a whole number from 1 to 1,024"),
        ({"entropy": [3, 2, 1]}, "entropy must be a number of at least 0, or its values at the start and the end"),
        ({"opponents": ["self=-1", "self=2"]}, "the weight of self must be a finite number of at least 0"),
        ({"opponents": "reader=0,5"}, "the weight of reader must be a finite number"),
        ({"batch-size": 64, "batch_size": 32}, "batch_size is given twice"),
    ],
)
def test_a_bad_setting_is_told_its_bounds(settings, said):
    with pytest.raises(InputError, match=said):
        amend(Recipe(), settings)


def test_a_configs_names_may_have_capitals(tmp_path):
    (tmp_path / "c.toml").write_text("Batch-Size = 64\n[Options]\nWorths = [1, 2]\nbias = 0.5\n")
    settings = read_file(tmp_path / "c.toml")
    assert settings.pop("options") == {"Worths": [1, 2], "bias": 0.5}
    assert amend(Recipe(), settings).batch_size == 64


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[options]\nwinds = 2\n[Options]\nwinds = 3", "options is given twice"),
        ("steps = 1\nSteps = 2", "steps is given twice"),
        ("options = 3", "must be a table"),
        ("steps = 500.000", "ambiguous"),
        ("[option]\nwinds = 2", "unknown setting 'option'"),
    ],
)
def test_nothing_in_a_config_is_dropped_or_misread(tmp_path, text, said):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(InputError, match=said):
        settings = read_file(tmp_path / "c.toml")
        settings.pop("options")
        amend(Recipe(), settings)


def test_the_limit_that_is_given_replaces_the_other():
    assert amend(Recipe(), {"minutes": 1}).steps is None
    assert amend(Recipe(minutes=3), {"steps": 10}).minutes is None
    both = amend(Recipe(), {"minutes": 1, "steps": 10})
    assert (both.minutes, both.steps) == (1, 10)


def test_opponents_as_typed():
    recipe = amend(Recipe(), {"opponents": ["self=3", "reader", "reader = 0.5", "runs/a=b"]})
    assert recipe.opponents == {"self": 3, "reader": 1.5, "runs/a=b": 1}


def test_schedules_are_geometric_unless_an_end_is_zero():
    assert [at((4, 1), p) for p in (0, 0.5, 1)] == [4, 2, 1]
    assert at((4, 0), 0.5) == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_config_from_another_editor_reads_the_same(tmp_path, encoding, line_end):
    (tmp_path / "c.toml").write_bytes(CLEAN.replace("\n", line_end).encode(encoding))
    settings = read_file(tmp_path / "c.toml")
    assert settings.pop("options") == {"floor": "I..\n..C\n"}
    assert amend(Recipe(), settings) == Recipe(steps=2_000_000, actor=(64, 64), opponents={"self": 3, "reader": 1})


@given(st.sampled_from(sorted(vars(Recipe()))), VALUES)
def test_any_setting_is_read_for_good_or_refused_clearly(key, value):
    try:
        recipe = amend(Recipe(), {key: value})
    except InputError as error:
        assert key.rstrip("s") in str(error) or "weight" in str(error)
    else:
        assert amend(Recipe(), vars(recipe)) == recipe
