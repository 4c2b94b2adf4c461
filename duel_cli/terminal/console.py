"""A keyboard and a screen. Text goes out as it is, with no markup, and input may come from a pipe."""

import getpass
import os
import shutil
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from io import TextIOWrapper, UnsupportedOperation
from typing import TextIO

from rich.console import Console
from rich.text import Text

WIDEST = 100
LONGEST_ECHO = 200
QUIT = ("quit", "q", "exit")


class Leave(Exception):
    """The person has typed `quit`, or input has ended."""


class Terminal:
    def __init__(self, keyboard: TextIO | None = None, screen: TextIO | None = None) -> None:
        self.keyboard = keyboard or sys.stdin
        self.screen = screen or sys.stdout
        self.interactive = self.keyboard is not None and self.keyboard.isatty()
        if keyboard is None and isinstance(sys.stdin, TextIOWrapper):
            with suppress(UnsupportedOperation):  # once something has read from it
                sys.stdin.reconfigure(errors="replace")
        self._spaced = False  # whether the last line was blank

    def write(self, text: str = "") -> None:
        """Print lines as they are. Two blank lines never follow one another."""
        if text or not self._spaced:
            print(text, file=self.screen, flush=True)
        self._spaced = not text

    def say(self, text: str) -> None:
        """Print prose, wrapped to the screen."""
        width = max(min(shutil.get_terminal_size((WIDEST + 1, 0)).columns - 1, WIDEST), 20)
        for line in text.split("\n"):
            self.write(textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False))

    def draw(self, board: str) -> None:
        for part in ("", textwrap.indent(board, "  "), ""):
            self.write(part)

    def ask(self, prompt: str, *, unseen: bool = False) -> str:
        """Return a line of input, or raise `Leave`. What is typed `unseen` never reaches the screen."""
        self._spaced = False
        try:
            line = self._read(prompt, unseen)
        except (EOFError, KeyboardInterrupt):
            print(file=self.screen)
            raise Leave from None
        if not self.interactive:  # no terminal has echoed it
            print("" if unseen else "".join(filter(str.isprintable, line[:LONGEST_ECHO])), file=self.screen)
        if line.lower() in QUIT:
            raise Leave
        return line

    def _read(self, prompt: str, unseen: bool) -> str:
        if unseen and self.interactive:
            try:
                return getpass.getpass(prompt, self.screen).strip()
            except UnicodeDecodeError:
                print(file=self.screen)
                return "\ufffd"
        if self.interactive and self.keyboard is sys.stdin and self.screen is sys.stdout:
            with suppress(ImportError):
                import readline  # noqa: F401 - gives `input` the usual editing keys
            line = input(prompt)
        else:
            print(prompt, end="", file=self.screen, flush=True)
            line = "" if self.keyboard is None else self.keyboard.readline()
            if not line:
                raise EOFError
        return line.replace("\ufeff", "").strip()

    @contextmanager
    def concealed(self) -> Iterator[None]:
        """Echo nothing during the block, not even what is typed ahead of a prompt. Windows echoes only at a prompt."""
        if sys.platform == "win32" or not self.interactive:
            yield
            return
        import termios
        import tty

        before = termios.tcgetattr(self.keyboard)
        quiet = termios.tcgetattr(self.keyboard)
        quiet[tty.LFLAG] &= ~termios.ECHO
        # Ctrl-Z is turned off, as a shell would turn echo back on and leave it so.
        quiet[tty.CC][termios.VSUSP] = os.fpathconf(self.keyboard.fileno(), "PC_VDISABLE")
        try:
            termios.tcsetattr(self.keyboard, termios.TCSANOW, quiet)
            yield
        finally:
            with suppress(termios.error):  # the terminal has been closed
                termios.tcsetattr(self.keyboard, termios.TCSAFLUSH, before)  # drops any gears that are still unread

    @contextmanager
    def busy(self, message: str) -> Iterator[None]:
        """Show a spinner and this message during the block, if the screen is a real one."""
        console = Console(file=self.screen)
        with console.status(Text(message)) if self.screen.isatty() else nullcontext():
            yield

    @contextmanager
    def until_left(self, farewell: str) -> Iterator[None]:
        """Say farewell, and carry on after the block, if the person leaves inside it."""
        try:
            yield
        except (Leave, KeyboardInterrupt) as leaving:
            if isinstance(leaving, KeyboardInterrupt):
                self.write()
            self.say(farewell)
