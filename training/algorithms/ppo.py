"""Plain self-play with PPO. Its loss, its paper and its departures are those of `self_play.py`."""

from training.algorithms.self_play import SelfPlay


class PPO(SelfPlay):
    """`SelfPlay`, with nothing overridden."""
