import gc
import importlib.util
import os
import signal
from pathlib import Path

import gymnasium
import pytest
from hypothesis import HealthCheck, settings

# Tests run two at a time. Each checkout has a cache of its own, since a cache notes where its example games are.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("DUEL_CACHE_DIR", str(Path(__file__).parents[1] / ".duel_cache"))
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "posix: needs fork, signals, resource limits or a shell, which Windows lacks")
    # A shell's background job ignores Ctrl-C, and so would every command that a test interrupts.
    if not hasattr(config, "workerinput"):
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """The libraries are imported by now, and the garbage collector need not walk their objects again and again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def envs_as_registered():
    """An edited copy of the tutorial's game takes over its id."""
    before = dict(gymnasium.registry)
    yield
    gymnasium.registry.update(before)


def pytest_runtest_setup(item):
    if item.get_closest_marker("torch") and importlib.util.find_spec("sb3_contrib") is None:
        pytest.skip("needs the train extra")
    if item.get_closest_marker("posix") and os.name != "posix":
        pytest.skip("needs a POSIX system")
