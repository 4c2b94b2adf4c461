"""Every Python and shell example in the docs runs, page by page, with long commands cut short."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("seeds/*.md"))]
SET_UP = re.compile(r"^\s*(make|pip|git|cd|source|\.ci/run|python3? -m (venv|pip))\b.*$", re.MULTILINE)  # CI runs these


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def cut_short(script):
    script = SET_UP.sub("", script.replace("\\\n", " "))
    script = re.sub(r"^(.*duel train .*?)( +#.*)?$", r"\1 --steps 4096 --set envs=256", script, flags=re.MULTILINE)
    return re.sub(r"^(python examples/\S+.*--steps) \S+", r"\1 2048", script, flags=re.MULTILINE)


def program(page):
    """A page as one Python program: its Python blocks share a namespace, and its shell blocks run between them."""
    lines = ["import subprocess"]
    for language, code in re.findall(r"^```(python|bash)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        if language == "bash":
            lines.append(f"subprocess.run(['bash', '-euo', 'pipefail', '-c', {cut_short(code)!r}], check=True)")
        else:
            lines.append(re.sub(r"\b\d{1,3}(_000)+\b(?=.*# steps$)", "4096", code, flags=re.MULTILINE))
    return "\n".join(lines)


@pytest.mark.slow
@pytest.mark.torch
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python") or blocks(p, "bash")], ids=lambda p: p.stem)
def test_the_examples_run(page, tmp_path):
    for name in ("examples", "seeds", "benchmarks"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "page.py").write_text(program(page))
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        [sys.executable, "page.py"], cwd=tmp_path, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parent.name}/{page.stem}")
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text()) + re.findall(
        r'src="([^"]+)"', page.read_text()
    )
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []


def test_the_reference_names_every_public_name_and_flag():
    import importlib

    from typer.main import get_command

    from duel_cli.app import app

    reference = (ROOT / "docs/reference.md").read_text()
    modules = ["duel_core", "sorts_env", "sorts_env.sorts_v0", "mainspring_env", "agents", "training"]
    names = {name for module in modules for name in importlib.import_module(module).__all__}
    for name, command in get_command(app).commands.items():
        names |= {f"duel {name}"} | {flag for each in command.params for flag in each.opts if flag.startswith("--")}
    assert sorted(name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", reference)) == []
