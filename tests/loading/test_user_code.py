"""Which code made this? The digest of a user's code, and loading that code as it is now."""

import importlib
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from source_copy import ROOT, replace_once

import agents
from duel_core.io import cache, user_code
from duel_core.io.sources import Code, package_digest

FILES = {
    "mine.py": "import beside\nfrom lab.nets import deep\nclass Mine(deep.Base):\n    def late(self): import lazy\n",
    "beside.py": "import importlib\nPLUGIN = importlib.import_module('by_name')\nRIVAL = 'bot.py:policy'\n",
    "by_name.py": "",
    "bot.py": "",
    "lazy.py": "",
    "lab/__init__.py": "",
    "lab/nets/deep.py": "from ..constants import WIDTH\nclass Base:\n    width = WIDTH\n",
    "lab/constants.py": "WIDTH = 1\n",
    "lab/unused.py": "",
    "plots.py": "",
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (path := tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path / "project"
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "lab" or str(tmp_path) in str(vars(module).get("__file__") if module else ""):
            del sys.modules[name]


def digest(reference="mine.py:Mine"):
    return Code(user_code.resolve(reference)).instructions()


@pytest.mark.parametrize("edited", FILES)
def test_an_edit_changes_the_digest_if_the_code_can_reach_it(edited):
    before = digest()
    Path(edited).write_text(FILES[edited] + "EDITED = True\n")
    assert (digest() == before) == (edited in ("lab/unused.py", "plots.py"))


def test_a_library_that_pip_put_beside_the_code_is_no_part_of_it():
    Path("lazy-1.0.dist-info").mkdir()
    Path("lazy-1.0.dist-info/RECORD").write_text("lazy.py,,\n")
    assert {"lazy", "beside"} & Code(user_code.resolve("mine.py:Mine")).modules.keys() == {"beside"}


def test_the_digest_holds_in_another_folder_and_with_other_line_ends(project, monkeypatch):
    before = digest()
    monkeypatch.chdir(shutil.move(project, project.with_name("moved")))
    Path("mine.py").write_bytes(FILES["mine.py"].replace("\n", "\r\n").encode())
    assert digest() == before


def test_an_edit_deep_down_is_loaded_even_within_the_second_and_at_the_same_size():
    old, written = user_code.resolve("mine.py:Mine"), Path("lab/constants.py").stat()
    assert user_code.resolve("mine.py:Mine") is old
    Path("lab/constants.py").write_text("WIDTH = 2\n")
    os.utime("lab/constants.py", ns=(written.st_atime_ns, written.st_mtime_ns))
    assert (old.width, user_code.resolve("mine.py:Mine").width) == (1, 2)


def test_a_broken_edit_raises_until_it_is_mended():
    user_code.resolve("mine.py:Mine")
    Path("lab/constants.py").write_text("WIDTH = 1 / 0\n")
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            user_code.resolve("mine.py:Mine")
    Path("lab/constants.py").write_text("WIDTH = 3\n")
    assert user_code.resolve("mine.py:Mine").width == 3


def test_two_folders_each_get_their_own_helper():
    for folder in ("old", "new"):
        Path(folder).mkdir()
        Path(folder, "helper.py").write_text(f"NAME = {folder!r}")
        Path(folder, "idea.py").write_text("import helper\nclass Idea:\n    name = helper.NAME")
    assert [user_code.resolve(f"{each}/idea.py:Idea").name for each in ("old", "new", "old")] == ["old", "new", "old"]


CELL = """
import numpy as np
RATE, TABLE, UNUSED = 0.5, np.zeros(3), 1
def helper(x, scale=2): return x * RATE * scale
class Base:
    width = 8
    @property
    def size(self): return 4
class Mine(Base):
    def learn(self): return helper(TABLE) + 1
"""


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("0.5", "0.6", True),
        ("zeros", "ones", True),
        ("scale=2", "scale=3", True),
        ("x * RATE", "x / RATE", True),
        ("width = 8", "width = 9", True),
        ("return 4", "return 5", True),
        ("+ 1", "+ 2", True),
        ("(3), 1", "(3), 2", False),
        ("class Base", "# a remark\n\nclass Base", False),
    ],
)
def test_a_notebooks_class_is_known_by_all_that_it_reads(old, new, changes):
    def described(cell):
        exec(cell, notebook := {"__name__": "__main__"})
        code = Code(notebook["Mine"])
        return code.instructions(), code.values

    assert (described(CELL.replace(old, new)) != described(CELL)) == changes


RULE, REVERSED = "1 - seat if bid_was_true else seat", "seat if bid_was_true else 1 - seat"


def test_a_game_that_is_edited_and_reloaded_plays_its_new_rules(project, monkeypatch):
    from duel_core import registry

    def winner(module):  # of a true bid that is called
        env = module.env()
        env.reset(seed=0)
        env.step(1), env.step(0)
        return env.unwrapped.view("player_0").winner

    monkeypatch.setattr(registry, "GAMES", {name: dict(versions) for name, versions in registry.GAMES.items()})
    monkeypatch.syspath_prepend(project)
    shutil.copy(ROOT / "examples/liars_dice.py", "dice.py")
    dice = importlib.import_module("dice")
    before = winner(dice)
    replace_once(project / "dice.py", RULE, f"({REVERSED})")
    assert (before, winner(importlib.reload(dice))) == (0, 1)


def test_nothing_that_holds_a_users_code_is_kept_on_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("DUEL_CACHE_DIR", str(tmp_path / "cache"))
    Path("variant.py").write_text("import sorts_env\nclass Variant(sorts_env.Sorts):\n    name = 'variant'\n")
    cache.cached(user_code.resolve("variant.py:Variant")([1, 2]), "test", lambda: {"values": np.zeros(1)})
    assert package_digest(["duel_core.compiled.loops", "variant"]) is None and not (tmp_path / "cache").exists()
    cache.cached(agents.make_game("sorts", worths=[1, 2]), "test", lambda: {"values": np.zeros(1)})
    assert (tmp_path / "cache").exists()
