"""The `duel` command. Each subcommand imports what it needs when it runs, so that `duel --help` is instant."""

from duel_cli.app import main

__all__ = ["main"]
