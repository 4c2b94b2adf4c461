"""The wrapper that every start of Ray goes through. Nothing here starts Ray."""

import fcntl
import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SANDBOX = HERE.parents[1] / ".ci" / "ray-sandbox"


def run(*command, **variables):
    return subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True, timeout=120)


def test_a_command_gets_its_own_home_and_network_and_keeps_its_exit_status():
    script = 'echo ~ "$RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER" "$(readlink /proc/self/ns/net)" "$(ls ~)"; exit 7'
    done = run(SANDBOX, "bash", "-c", script, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="1")
    home, flag, network, files = done.stdout.split()
    assert (done.returncode, flag, files) == (7, "0", "ray_bootstrap_config.yaml")
    assert network != str(Path("/proc/self/ns/net").readlink())
    assert not Path(home).exists()


@pytest.mark.parametrize(
    ("tool", "stand_in", "cause"),
    [
        ("unshare", "exit 1", "grants no network"),
        ("unshare", 'while [ "${1#--}" != "$1" ]; do shift; done; exec "$@"', "not new"),
        ("ip", "echo '1: lo: <UP>'; echo '2: eth0: <UP>'", "more than loopback"),
    ],
)
def test_nothing_is_run_without_a_network_of_its_own(tool, stand_in, cause, tmp_path):
    (tmp_path / tool).write_text(f"#!/bin/sh\n{stand_in}\n")
    (tmp_path / tool).chmod(0o755)
    done = run(SANDBOX, "touch", tmp_path / "ran", PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert done.returncode == 125 and cause in done.stderr
    assert not (tmp_path / "ran").exists()


def test_no_process_outlives_the_command(tmp_path):
    script = f"exec 9>{tmp_path}/lock; flock 9; setsid sleep 60 >/dev/null 2>&1 &"
    assert run(SANDBOX, "bash", "-c", script).returncode == 0
    with (tmp_path / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # raises while `sleep` lives


def test_these_tests_refuse_to_run_when_a_guard_is_missing():
    harmless = f"{__file__}::test_no_process_outlives_the_command"
    done = run(sys.executable, "-m", "pytest", harmless, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="1")
    assert done.returncode == 1 and "missing: RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0" in done.stdout
