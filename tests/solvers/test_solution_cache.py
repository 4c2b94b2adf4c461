"""The cache of solutions may only ever save time."""

import os

import numpy as np
import pytest
from graded import MAINSPRING, SORTS

import agents
from duel_core.io import cache
from mainspring_env.solver.solution import MainspringSolution
from sorts_env.solver.solution import SortsSolution

VALUES = np.arange(2000.0)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DUEL_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def computes(game=SORTS, what="test"):
    """Whether fetching the values, which must come out right, had to compute them."""
    calls = []
    found = cache.cached(game, what, lambda: calls.append(1) or {"values": VALUES})
    assert list(found) == ["values"]
    np.testing.assert_array_equal(found["values"], VALUES, strict=True)
    return bool(calls)


def test_it_is_keyed_by_rules_purpose_and_code(monkeypatch):
    games = [SORTS, agents.make_game(SORTS, idle="never"), agents.make_game(SORTS, worths="4,3,2,1"), MAINSPRING]
    assert [computes(game) for game in games * 2] == [True] * 4 + [False] * 4
    assert not computes(agents.make_game("SORTS", worths="1, 2, 3, 4"))
    assert computes(what="other")
    monkeypatch.setattr(cache, "package_digest", lambda _: "edited")
    assert computes()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-1],
        lambda data: data.replace(VALUES[900:902].tobytes(), bytes(16)),
        lambda data: data.replace(b"(2000,)", b"(1000,)"),
        lambda data: data.replace(b"<f8", b"<f4"),
    ],
    ids=["empty", "half", "last byte", "a value", "the shape", "the type"],
)
def test_a_damaged_file_is_replaced(folder, damage):
    computes()
    (file,) = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert [computes(), computes()] == [True, False]


def test_a_file_under_anothers_name_is_not_believed(folder):
    computes()
    (file,) = folder.iterdir()
    cache.cached(SORTS, "other", lambda: {"values": -VALUES})
    (other,) = set(folder.iterdir()) - {file}
    other.replace(file)
    assert computes()


def test_an_unwritable_cache_costs_only_time(folder):
    folder.write_text("a file, where the folder should be")
    assert [computes(), computes()] == [True, True]


def test_a_full_disk_leaves_nothing_behind(folder, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert computes()
    assert not list(folder.iterdir())


def test_the_folder_may_be_under_a_tilde(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("DUEL_CACHE_DIR", "~/solved")
    assert [computes(), computes()] == [True, False]


def test_only_its_own_oldest_files_go_when_it_is_full(folder, monkeypatch):
    computes(what="old")
    (old,) = folder.iterdir()
    bystander = folder / "my-results.npz"
    bystander.write_bytes(bytes(50_000))
    for file in (old, bystander):
        os.utime(file, (0, 0))
    monkeypatch.setattr(cache, "MAX_BYTES", old.stat().st_size + 100)
    assert [computes(), computes()] == [True, False]
    assert (old.exists(), bystander.exists()) == (False, True)


@pytest.mark.parametrize(
    ("kind", "arguments"), [(SortsSolution, (SORTS, "outcome")), (MainspringSolution, (MAINSPRING,))]
)
def test_a_cached_solution_is_the_fresh_one(kind, arguments, monkeypatch):
    fresh = kind(*arguments)
    monkeypatch.setattr(kind, "_solve", lambda _: pytest.fail("solved again"))
    again = kind(*arguments)
    assert again.value == fresh.value
    assert np.array_equal(again.rung("perfect"), fresh.rung("perfect"))


@pytest.mark.parametrize("spare", [0, 30_000], ids=["by its header", "by far"])
def test_an_entry_beyond_the_limit_leaves_the_others(folder, monkeypatch, spare):
    computes()
    (small,) = folder.iterdir()
    os.utime(small, (0, 0))
    monkeypatch.setattr(cache, "MAX_BYTES", 80_000 - spare)
    assert len(cache.cached(SORTS, "large", lambda: {"values": np.zeros(10_000)})["values"]) == 10_000
    assert list(folder.iterdir()) == [small]
