"""Stable-baselines3 models as agents, from a zip or from memory."""
