"""Setting an OpenSpiel game up in a spare process, before this one does.

OpenSpiel does not check its parameters. Some crash it, and others have it fill the memory before it can be asked about
the game's size. This file is also that process's script, so it imports nothing of ours.
"""

import os
import subprocess
import sys
from contextlib import suppress
from functools import cache

MAX_CPU_SECONDS = 2
MAX_BYTES = 400_000_000
WAIT_SECONDS = 60  # Windows has neither of those limits


@cache
def survives(name: str, library: str) -> bool:
    """Whether a process can try to load this game, with pyspiel from the folder `library`, and keep to the limits."""
    command = [sys.executable, "-I", __file__, name, library]
    try:
        return subprocess.run(command, capture_output=True, timeout=WAIT_SECONDS, check=False).returncode == 0
    except subprocess.TimeoutExpired:
        return False


def _set_up(name: str, library: str) -> None:
    """In the spare process: set the limits, and then load the game and its first state."""
    sys.path.insert(0, library)
    import pyspiel

    if sys.platform != "win32":
        import resource

        limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_CPU: MAX_CPU_SECONDS, resource.RLIMIT_DATA: MAX_BYTES}
        for which, limit in limits.items():
            with suppress(ValueError):  # a lower limit is in force, or the system does not have this one
                resource.setrlimit(which, (limit, limit))
    pyspiel.load_game(name).new_initial_state().legal_actions()


if __name__ == "__main__":
    try:
        _set_up(*sys.argv[1:])
    except MemoryError:
        os._exit(1)
    except Exception:  # the asking process meets any other error itself, and reports it
        os._exit(0)
