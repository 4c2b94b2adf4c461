"""`model.zip`: a run's actor and critic as an ordinary stable-baselines3 file."""

from training.algorithms.protocol import Algorithm


def sb3_file(algorithm: Algorithm) -> bytes | None:
    """None for an algorithm that has no actor and critic."""
    return algorithm.sb3_file()
