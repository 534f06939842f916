"""Local worker processes, which stay for a minute after a job so that the next need not import anew."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cogeval.core.job import Job
from cogeval.core.progress import say
from cogeval.core.shipping import Parcel, next_batch_size, pack_items, run_batch, unpack_outcomes
from cogeval.core.sources import user_modules

GRACE_SECONDS = 0.5  # a job that ends sooner would not repay starting a process
IDLE_SECONDS = 60
ENVIRONMENT = {
    **dict.fromkeys(
        ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
    ),
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",  # loky would take the import of TensorFlow for a leak
}

_idle: list[tuple[object, Any]] = []  # one-process executors, each with the surroundings it started in


@contextmanager
def helping(job: Job, parcel: Parcel, count: int, cores: int, *, eager: bool) -> Iterator[None]:
    """Have `count` workers take items while the block runs: at once if `eager`, else if the job lasts."""
    helpers = [_Helper(job, parcel, count + 1, cores, job.claim(1) if eager else []) for _ in range(count)]
    try:
        for helper in helpers:
            helper.start()
        yield
    finally:
        for helper in helpers:
            helper.stop()


class _Helper(threading.Thread):
    """Feeds one worker. If it fails, its items go back, and the calling thread does them."""

    def __init__(self, job: Job, parcel: Parcel, processes: int, cores: int, batch: list[int]) -> None:
        super().__init__(daemon=True)
        self.job, self.parcel, self.processes, self.cores, self.batch = job, parcel, processes, cores, batch
        self.executor: Any = None
        self.edits: object = None
        self.busy = False
        self.stopped = threading.Event()
        self.lock = threading.Lock()

    def run(self) -> None:
        if not self.batch and (self.stopped.wait(0.05 if _idle else GRACE_SECONDS) or not self.job.waiting):
            return
        try:
            self._send(self.parcel, [])  # an item is claimed only by a worker that is ready for it
            finished = 0
            while not self.stopped.is_set():
                self.batch = self.batch or self.job.claim(next_batch_size(self.job, finished, self.processes))
                if not self.batch:
                    break
                outcomes = unpack_outcomes(self._send(Parcel(self.parcel.token), self.batch))
                batch, self.batch, finished = self.batch, [], len(outcomes)
                self.job.report(batch, outcomes)
        except Exception as error:
            if not self.stopped.is_set():
                cause = (
                    "it was killed, perhaps for lack of memory"
                    if isinstance(error, BrokenExecutor)
                    else error
                )
                say(f"Going on without one of the workers: {cause}.")
        finally:
            self.job.report(self.batch, [])

    def stop(self) -> None:
        """Keep a worker that is at rest; kill a busy one, with the Stan processes that it started."""
        with self.lock:
            self.stopped.set()
            if self.executor is not None and self.busy:
                self.executor.shutdown(kill_workers=True)
            elif self.executor is not None:
                # The tasks' own changes, such as TensorFlow's to the environment, were made there too.
                _idle.append(((_surroundings(), self.edits), self.executor))

    def _send(self, parcel: Parcel, batch: list[int]) -> bytes:
        items = pack_items(self.job, batch)
        with self.lock:
            if self.stopped.is_set():
                raise InterruptedError
            if self.executor is None:
                self.edits = _edits()
                self.executor = _executor((_surroundings(), self.edits))
            self.busy = True
            future = self.executor.submit(run_batch, parcel, items, self.cores)
        content = future.result()
        self.busy = False
        return content


def _surroundings() -> object:
    """What a worker takes over when it starts. One that started in other surroundings is stale."""
    return Path.cwd(), list(sys.path), dict(os.environ)


def _edits() -> object:
    """When the user's modules were saved: a worker keeps any that a task has imported."""
    files = [Path(str(module.__file__)) for module in user_modules()]
    return {path: path.stat().st_mtime_ns for path in files if path.exists()}


def _executor(surroundings: object) -> Any:
    from loky import ProcessPoolExecutor

    with suppress(IndexError):
        while True:
            started_in, executor = _idle.pop()
            with suppress(BrokenExecutor):
                if started_in == surroundings and executor.submit(os.getpid).result():
                    return executor
            executor.shutdown(kill_workers=True)
    _name_the_interpreter()
    return ProcessPoolExecutor(
        1, timeout=IDLE_SECONDS, initializer=_prepare, initargs=(os.getpid(),), env=ENVIRONMENT
    )


def _name_the_interpreter() -> None:
    """Where Python is embedded, `sys.executable` may be the host program, which loky would start."""
    if not Path(sys.executable or "").name.lower().startswith("python"):
        candidates = ("bin/python3", "Scripts/python.exe", "python.exe")
        paths = [Path(sys.exec_prefix, name) for name in candidates]
        sys.executable = str(next((path for path in paths if path.exists()), sys.executable))
        for module in ("loky.backend.spawn", "multiprocessing.spawn"):
            if module in sys.modules:
                vars(sys.modules[module])["_python_exe"] = sys.executable


def _prepare(parent: int) -> None:
    # The parent deals with Ctrl-C. A handler, unlike ignoring the signal, is not passed on to Stan.
    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()


def _die_with(parent: int) -> None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
    os._exit(1)
