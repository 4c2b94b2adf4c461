"""A training run: its plan, its folder, the loop and its display."""

from training.runs.run import read_run

__all__ = ["read_run"]
