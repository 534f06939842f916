"""Local worker processes, which stay for a minute after a job so that the next need not import anew."""

import atexit
import os
import pickle
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cogeval.run.batches import Pickled, next_batch_size, pickle_items, run_batch
from cogeval.run.job import Job
from cogeval.run.process import Worker
from cogeval.run.progress import say
from cogeval.run.sources import user_modules

GRACE_SECONDS = 0.5  # a job that ends sooner would not repay starting a process

_idle: list[tuple[object, Worker]] = []  # each with the environment that it started in


@contextmanager
def started(job: Job, pickled: Pickled, count: int, cores: int, *, eager: bool) -> Iterator[None]:
    """Have `count` workers take items while the block runs: at once if `eager`, else if the job lasts."""
    threads = [
        _Dispatcher(job, pickled, count + 1, cores, job.claim(1) if eager else []) for _ in range(count)
    ]
    try:
        for thread in threads:
            thread.start()
        yield
    finally:
        for thread in threads:
            thread.stop()


class _Dispatcher(threading.Thread):
    """Feeds one worker. If it fails, its items go back, and the calling thread does them."""

    def __init__(self, job: Job, pickled: Pickled, processes: int, cores: int, batch: list[int]) -> None:
        super().__init__(daemon=True)
        self.job, self.pickled, self.processes, self.cores, self.batch = job, pickled, processes, cores, batch
        self.worker: Worker | None = None
        self.modified: object = None
        self.busy = False
        self.stopped = threading.Event()
        self.lock = threading.Lock()

    def run(self) -> None:
        if not self.batch and (self.stopped.wait(0.05 if _idle else GRACE_SECONDS) or not self.job.waiting):
            return
        try:
            self._send(self.pickled, [])  # an item is claimed only by a worker that is ready for it
            finished = 0
            while not self.stopped.is_set():
                self.batch = self.batch or self.job.claim(next_batch_size(self.job, finished, self.processes))
                if not self.batch:
                    break
                outcomes = pickle.loads(self._send(Pickled(self.pickled.key), self.batch))
                batch, self.batch, finished = self.batch, [], len(outcomes)
                self.job.report(batch, outcomes)
        except Exception as error:
            if not self.stopped.is_set():
                say(f"Going on without one of the workers: {error}.")
        finally:
            self.job.report(self.batch, [])

    def stop(self) -> None:
        """Keep an idle worker; kill a busy one, with the Stan processes that it started."""
        with self.lock:
            self.stopped.set()
            if self.worker is not None and self.busy:
                self.worker.kill()
            elif self.worker is not None:
                # The tasks' own changes, such as TensorFlow's to the environment, were made there too.
                _idle.append(((_environment(), self.modified), self.worker))

    def _send(self, pickled: Pickled, batch: list[int]) -> bytes:
        items = pickle_items(self.job, batch)
        with self.lock:
            if self.stopped.is_set():
                raise InterruptedError
            if self.worker is None:
                self.modified = _modification_times()
                self.worker = _worker_for((_environment(), self.modified))
            self.busy = True
        content = self.worker.call(run_batch, pickled, items, self.cores)
        self.busy = False
        return content


def _environment() -> object:
    """What a worker inherits when it starts. One that inherited anything else is stale."""
    return Path.cwd(), list(sys.path), dict(os.environ)


def _modification_times() -> object:
    """When the user's modules were saved: a worker keeps any that a task has imported."""
    files = [Path(str(module.__file__)) for module in user_modules()]
    return {path: path.stat().st_mtime_ns for path in files if path.exists()}


def _worker_for(environment: object) -> Worker:
    with suppress(IndexError):
        while True:
            started_in, worker = _idle.pop()
            with suppress(ChildProcessError):  # it may have ended meanwhile
                if started_in == environment and worker.call(os.getpid):
                    return worker
            worker.kill()
    return Worker()


@atexit.register
def _kill_idle() -> None:
    while _idle:
        _idle.pop()[1].kill()


if hasattr(os, "register_at_fork"):  # a fork, as by R's mclapply, must not share its parent's workers
    os.register_at_fork(after_in_child=_idle.clear)
