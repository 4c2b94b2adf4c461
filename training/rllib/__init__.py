"""Multi-agent self-play on Ray RLlib: `python -m training.rllib`. It needs the rllib extra, and not the train extra."""
