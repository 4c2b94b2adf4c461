"""Saved games: reading them, costing their moves, and showing them in a terminal or as a GIF."""
