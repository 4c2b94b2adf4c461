"""Writing files so that a crash or a full disk never leaves half of one."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from duel_core.io.inputs import InputError


def _target(path: str | Path) -> Path:
    """The file that a path names, through `~` and links. Raises `InputError` if it could not be written as one."""
    target = Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111 - Path.expanduser can raise
    if target.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is not a plain file; name a file")
    if str(path).startswith("~") and os.path.expanduser(path) == str(path) and os.sep in str(path):  # noqa: PTH111
        raise InputError(f"cannot write {path}: there is no such home folder")
    return target


def check_writable(*paths: str | Path | None) -> None:
    """Refuse now, and not after long work, a path that cannot be written. Nothing is left behind."""
    given = [path for path in paths if path is not None]
    targets = [_target(path) for path in given]
    for path, target in zip(given, targets, strict=True):
        if targets.count(target) > 1:
            raise InputError(f"{path} is named for two outputs; give each its own file")
        folder = next(parent for parent in target.parents if parent.exists())
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise InputError(f"cannot write {path}: {folder}: {error.strerror}") from None


@contextmanager
def atomic(path: str | Path) -> Iterator[BinaryIO]:
    """A file that replaces `path` in one step, once it is complete."""
    path = _target(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: str | Path, text: str) -> None:
    """Replace a file with this text in UTF-8, in one step."""
    with atomic(path) as file:
        file.write(text.encode())
