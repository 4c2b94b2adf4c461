"""A copy of the source that a test may edit, and Python run on it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def copy_source(folder):
    for name in ("duel_core", "sorts_env", "mainspring_env", "known_games", "benchmarks"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    return folder


def replace_once(path, old, new):
    text = path.read_text("utf-8")
    assert text.count(old) == 1, f"{path.name} has changed: choose another line to edit"
    path.write_text(text.replace(old, new), "utf-8")


def python(folder, *arguments, **variables):
    """Run Python in a folder, whose packages then come first."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA_")} | variables
    return subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
