"""Algorithms side by side, over seeds and under one budget: the runs, their results, and the displays of those."""

import training.comparison.tables  # noqa: F401 - it registers the display of a comparison
