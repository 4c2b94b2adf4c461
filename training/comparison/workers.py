"""Jobs on the local cores. A worker is a process that takes one job after another, and ends when its pipe closes.

So PyTorch is imported once a worker, a crash costs one job, and no worker outlives the command, however that ends.
A worker that has run a user's algorithm trains no other, so what it has read and changed belongs to that one alone.
Unlike multiprocessing's, these workers do not import the user's script again, and take classes from a notebook.
In loky's pool, one worker's death would end the others' jobs too.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import Counter, deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from duel_core.io import user_code
from training.comparison.jobs import TRIES, Failure, Job, attempt

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
SAME_ORDER = {"PYTHONHASHSEED": "0"}  # of a set of strings, in every worker
MOST_IDLE = 6  # workers that wait for their algorithm's next job
# The imports make many objects that live for ever, which the collector need not search again and again.
SERVE = f"import gc; gc.disable(); from {__name__} import serve; gc.freeze(); gc.enable(); serve()"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def callers_path() -> list[str]:
    """Return `sys.path` without the folders of the files that were named: each algorithm's worker adds its own."""
    return [os.path.abspath(folder) for folder in sys.path if folder not in user_code.SEARCHED]  # noqa: PTH100


def requeued(job: Job, outcome: Any, waiting: deque[Any], tries: Counter[str]) -> bool:
    """Put a job back at the head of the queue if it got SIGTERM, and return whether it was. Its run will resume."""
    tries[job.log] += 1
    again = isinstance(outcome, Failure) and outcome.kind == "terminated" and tries[job.log] < TRIES
    if again:
        waiting.appendleft(job)
    return again


class Worker:
    """A process that does jobs. `serves` is the `Job.worker` that it was started for."""

    def __init__(self, path: str, serves: str | None) -> None:
        self.serves = serves
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", SERVE],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD | SAME_ORDER | {"PYTHONPATH": path},
            process_group=0,  # a Ctrl-C is the command's to handle
        )

    def do(self, job: Job) -> Any:
        """Send a job and wait for its outcome, which is a `Failure` if the process dies."""
        assert self.process.stdin and self.process.stdout
        try:
            pickle.dump(pickle.dumps(job), self.process.stdin)  # twice, so that a bad one cannot break the stream
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            code = self.stop(kill=False)
            cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            return Failure(f"its process died ({cause})", "terminated" if code == -signal.SIGTERM else "passing")

    def stop(self, kill: bool = True) -> int:
        if kill:
            self.process.kill()
        with suppress(OSError):  # of a job that was never read
            self.process.stdin.close()  # type: ignore[union-attr]
        return self.process.wait()


class Pool:
    """Workers, which are started as they are needed. Up to `size` are busy at a time."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.workers: list[Worker] = []
        self.path = os.pathsep.join([*callers_path(), str(Path(__file__).parents[2])])

    def close(self) -> None:
        for worker in self.workers:
            worker.stop()

    def _worker_for(self, job: Job, busy: set[Worker]) -> Worker:
        idle = [worker for worker in self.workers if worker not in busy and worker.process.poll() is None]
        for worker in idle:
            if job.worker in (None, worker.serves):
                return worker
        if len(idle) >= MOST_IDLE:
            idle[-1].stop()  # the algorithms take turns, so the newest is needed last
        self.workers.append(Worker(self.path, job.worker))
        return self.workers[-1]

    def each(self, jobs: Sequence[Job]) -> Generator[tuple[Any, Any], None, None]:
        """Run the jobs, and yield each with its outcome as it ends."""
        waiting = deque(jobs)
        busy: set[Worker] = set()
        ended: SimpleQueue[tuple[Worker, Job, Any]] = SimpleQueue()
        tries: Counter[str] = Counter()

        def wait_on(worker: Worker, job: Job) -> None:
            ended.put((worker, job, attempt(worker.do, job)))

        while waiting or busy:
            while waiting and len(busy) < self.size:
                job = waiting.popleft()
                worker = self._worker_for(job, busy)
                busy.add(worker)
                threading.Thread(target=wait_on, args=(worker, job), daemon=True).start()
            worker, job, outcome = ended.get()
            busy.remove(worker)
            if not requeued(job, outcome, waiting, tries):
                yield job, outcome


def serve() -> None:
    """Do each job that comes on standard input, and send back its outcome. Once that pipe closes, exit at once."""
    jobs: SimpleQueue[bytes] = SimpleQueue()
    # The pipes are moved aside, out of reach of anything that a job reads or prints.
    requests = os.fdopen(os.dup(0), "rb")
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def listen() -> None:
        try:
            while True:
                jobs.put(pickle.load(requests))
        finally:
            os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        pickle.dump(attempt(lambda: pickle.loads(jobs.get())()), answers)
        answers.flush()
