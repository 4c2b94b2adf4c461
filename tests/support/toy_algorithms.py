"""Algorithms that cost nothing, for tests of what runs them."""

import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

import training


class Leaning(training.Algorithm):
    """Its agent leans to the low actions, more so with each call to `learn`."""

    @dataclass(frozen=True)
    class Settings(training.Algorithm.Settings):
        lean: float = 0.1
        notes: str = ""  # a folder, in which it notes its process, and finds the faults that it is to have

    search: ClassVar = {"lean": (0.01, 1)}
    calls = 0

    def learn(self, progress):
        self.calls += 1
        if self.settings.notes and progress > 0.5:
            notes, seed = Path(self.settings.notes), self.settings.seed
            print("past half way")
            (notes / f"pid-{seed}").write_text(str(os.getpid()))
            if (notes / f"raise-{seed}").exists():
                raise ArithmeticError("as asked")
            if (notes / f"die-{seed}").exists():
                os.kill(os.getpid(), signal.SIGKILL)
            if (notes / f"terminate-{seed}").exists():
                (notes / f"terminate-{seed}").unlink()
                os.kill(os.getpid(), signal.SIGTERM)
            while (notes / f"stall-{seed}").exists():
                time.sleep(0.05)
        return {"moves": 100}

    def agent(self):
        lean = self.settings.lean * min(self.calls, 100) + self.settings.seed % 1000 / 10

        def policy(observations, masks):
            probs = masks * np.exp(-lean * np.linspace(0, 1, masks.shape[1]))
            return probs / probs.sum(axis=1, keepdims=True)

        policy.encoding = self.game.solve().encoding.name
        return policy

    def state(self):
        return {"calls": self.calls}

    def restore(self, state):
        self.calls = state["calls"]
