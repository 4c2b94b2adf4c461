from dataclasses import dataclass


@dataclass
class Recipe:
    envs: int = 2048
    rollout: int = 16
    batch_size: int = 1024
    epochs: int = 1
    learning_rate: tuple = (2e-3, 3e-4)
    entropy: tuple = (0.05, 0.012)
    pull: tuple = (0, 0)
    averaging: tuple = (1e6, 1e6)
    clip: float = 0.2
    gae_lambda: float = 0.8
    actor: tuple = (128, 128)
    critic: tuple = (128, 128)
    device: str = "cpu"
    varied: float = 0.0


def at(s, p):
    a, b = s
    return a * (b / a) ** p if a and b else a + (b - a) * p
