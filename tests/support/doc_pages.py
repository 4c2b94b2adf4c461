"""Running the code on a page of the docs, with long commands cut short."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

VISITOR = Path(__file__).with_name("served.py")  # runs `duel web`, which would never end by itself
SET_UP = re.compile(r"^\s*(make|pip|git|cd|source|\.ci/run|python3? -m (venv|pip))\b.*$", re.MULTILINE)  # CI runs these


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def cut_short(script):
    script = SET_UP.sub("", script.replace("\\\n", " "))
    script = re.sub(r"^(.*duel train .*?)( +#.*)?$", r"\1 --steps 4096 --set envs=256", script, flags=re.MULTILINE)
    script = re.sub(r"--seeds [3-9] (--minutes|--moves) \S+", "--seeds 1 --moves 10k --gradings 1 --jobs 1", script)
    script = re.sub(r"^(duel compare .*) --moves 50k", r"\1 --moves 10k --gradings 1", script, flags=re.MULTILINE)
    script = re.sub(r"^duel web\b", f"python {shlex.quote(str(VISITOR))}", script, flags=re.MULTILINE)
    return re.sub(r"^(python examples/\S+.*--steps) \S+", r"\1 2048", script, flags=re.MULTILINE)


def short_blocks(page):
    """Each block's language and code, in order."""
    text = page.read_text("utf-8")
    for language, code in re.findall(r"^```(python|bash)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "bash":
            yield language, cut_short(code)
        else:
            code = code.replace('moves="50k"', 'moves="10k", gradings=1')
            yield language, re.sub(r"(learn\(|steps=|moves=)\d{1,3}(_000)+\b", r"\g<1>4096", code)


def program(page):
    """A page as one Python program: its Python blocks share a namespace, and its shell blocks run between them."""
    lines = ["import subprocess"]
    for language, code in short_blocks(page):
        shell = f"subprocess.run(['bash', '-euo', 'pipefail', '-c', {code!r}], check=True)"
        lines.append(shell if language == "bash" else code)
    return "\n".join(lines)


def run_page(page, root, folder):
    """Run it in `folder`, with the scripts of the checkout at `root`."""
    for name in ("examples", "seeds"):
        (folder / name).symlink_to(root / name)
    (folder / "page.py").write_text(program(page), "utf-8")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        [sys.executable, "page.py"], cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
