"""A comparison's workers as forks of one warm process, which saves each of them seconds of imports.

They are still processes of their own, that run `workers.serve` with the environment, the path and the current folder
that they would have been started with. Only what Python reads as it starts, such as the locale, is the warm process's.
"""

import atexit
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from functools import cache
from types import SimpleNamespace

_ONE_AT_A_TIME = threading.Lock()


def use(monkeypatch):
    if sys.platform == "linux":
        monkeypatch.setattr("training.comparison.workers.subprocess", SimpleNamespace(Popen=Fork, PIPE=None))


class Fork:
    """As much of a `Popen` as a worker uses."""

    def __init__(self, _command, env, **_):
        their_input, our_output = os.pipe()
        our_input, their_output = os.pipe()
        self.pid = _ask((env, os.getcwd()), [their_input, their_output, 2])  # noqa: PTH109
        os.close(their_input)
        os.close(their_output)
        self.stdin = os.fdopen(our_output, "wb")
        self.stdout = os.fdopen(our_input, "rb")
        self.returncode = None

    def poll(self):
        if self.returncode is None:
            self.returncode = _ask(self.pid)
        return self.returncode

    def wait(self):
        while self.poll() is None:
            time.sleep(0.01)
        return self.returncode

    def kill(self):
        if self.poll() is None:
            os.kill(self.pid, signal.SIGKILL)


def _ask(request, descriptors=()):
    with _ONE_AT_A_TIME:
        socket.send_fds(_connection(), [pickle.dumps(request)], descriptors)
        return pickle.loads(_connection().recv(1024))


@cache
def _connection():
    from training.comparison.workers import ONE_THREAD, SAME_ORDER

    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", __file__], stdin=theirs, env=os.environ | ONE_THREAD | SAME_ORDER
        )
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _warm_up():
    import training.comparison.workers
    from duel_core.io import sources, user_code

    tiny = {"moves": 64, "envs": 8, "varied_starts": 0, "threads": 1, "progress": False, "report": False}
    with tempfile.TemporaryDirectory() as folder:
        training.train("sorts", folder, algorithm="ppo", options={"worths": [1, 2, 3]}, **tiny)
    for module in filter(sources.is_ours, list(sys.modules)):
        sources.file_digest(user_code.file_of(module))  # it is cached


def _become_a_worker(environment, folder, descriptors):
    from training.comparison.workers import serve

    for number, descriptor in enumerate(descriptors):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    sys.path[:0] = environment["PYTHONPATH"].split(os.pathsep)
    serve()


def _fork_on_request():
    """A request is a worker to start, which is answered with its id; or an id, answered with its exit status if any."""
    connection = socket.socket(fileno=0)
    while True:
        message, descriptors, *_ = socket.recv_fds(connection, 1 << 20, 3)
        if not message:
            return
        request = pickle.loads(message)
        if isinstance(request, int):
            ended, status = os.waitpid(request, os.WNOHANG)
            answer = os.waitstatus_to_exitcode(status) if ended else None
        else:
            answer = os.fork()
            if answer == 0:
                _become_a_worker(*request, descriptors)
            for descriptor in descriptors:
                os.close(descriptor)
        connection.send(pickle.dumps(answer))


if __name__ == "__main__":
    _warm_up()
    _fork_on_request()
