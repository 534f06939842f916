"""Running a job on Dask, or on any `concurrent.futures` executor."""

import math
import os
import pickle
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, contextmanager
from typing import Any

from cogeval.core.errors import CogevalError, InputError, SetupError
from cogeval.run.batches import Pickled, next_batch_size, pickle_items, run_batch
from cogeval.run.job import Job, attempt
from cogeval.run.progress import say
from cogeval.run.sources import own_code_hash

CONNECT_SECONDS = 10

Submit = Callable[[bytes], Future[bytes]]


def run_on(executor: Any, job: Job, pickled: Pickled) -> None:
    """Do the job's items on the executor. Those that cannot be sent are left waiting."""
    running: dict[Future[bytes], list[int]] = {}
    finished, sendable = 0, True
    # Two batches a worker, so that none is idle while its next is being sent. But a share of a time limit
    # would be out of date after a wait.
    depth = 1 if math.isfinite(job.seconds_left) else 2
    with _connected(executor, pickled) as (submit, capacity):
        try:
            while running or (sendable and job.waiting):
                slots = capacity()
                job.slots = max(slots, 1)
                while sendable and job.waiting and len(running) < depth * slots:
                    batch = job.claim(next_batch_size(job, finished, 2 * slots))
                    items, error = attempt(lambda batch: pickle_items(job, batch), batch)
                    if error is None:
                        running[submit(items)] = batch
                    else:
                        say(f"Running here, one at a time, what cannot be sent to a worker: {error}.")
                        job.report(batch, [])
                        sendable = False
                if not slots:
                    time.sleep(1)
                for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    finished = _collect(job, running.pop(future), future)
        finally:
            for future in running:
                future.cancel()


def _collect(job: Job, batch: list[int], future: Future[bytes]) -> int:
    try:
        outcomes = pickle.loads(future.result())
    except CogevalError as error:
        outcomes = [(None, error)]
    except Exception as error:  # the tasks' own errors come back as outcomes, so this is the executor's
        failure = SetupError(f"The executor could not run a task ({type(error).__name__}: {error}).")
        failure.__cause__ = error
        outcomes = [(None, failure)]
    job.report(batch, outcomes)
    return len(outcomes)


@contextmanager
def _connected(executor: Any, pickled: Pickled) -> Iterator[tuple[Submit, Callable[[], int]]]:
    """A function that submits items, and one that tells how many tasks can run at once."""
    code = own_code_hash()
    with ExitStack() as stack:
        if isinstance(executor, str):
            executor = stack.enter_context(_dask_client(executor))
        if hasattr(executor, "get_executor"):
            dask = _Dask(executor, pickled, code)
            yield dask.submit, dask.capacity
        elif hasattr(executor, "submit"):
            slots = getattr(executor, "_max_workers", None) or os.cpu_count() or 1
            yield lambda items: executor.submit(_run, pickled, items, code), lambda: slots
        else:
            raise InputError(
                "executor must be a Dask client, the address of a Dask scheduler or a concurrent.futures "
                f"executor, not a {type(executor).__name__}."
            )


class _Dask:
    """Names a worker for each batch: left alone, Dask queues them all on the one that holds the function."""

    def __init__(self, client: Any, pickled: Pickled, code: str) -> None:
        self.client, self.code = client, code
        # Scattered data are lost with their worker, whereas Dask can repeat a task.
        self.pickled = client.submit(Pickled, pickled.key, pickled.content, key=f"cogeval-{pickled.key}")
        self.assigned: dict[str, list[Future[bytes]]] = {}
        if not client.nthreads():
            say("Waiting for Dask workers to join the scheduler.")

    def capacity(self) -> int:
        self.assigned = {
            worker: [future for future in self.assigned.get(worker, []) if not future.done()]
            for worker in self.client.nthreads()
        }
        return len(self.assigned)

    def submit(self, items: bytes) -> Future[bytes]:
        worker = min(self.assigned, key=lambda worker: len(self.assigned[worker]))
        pool = self.client.get_executor(pure=False, workers=[worker], allow_other_workers=True)
        self.assigned[worker].append(pool.submit(_run, self.pickled, items, self.code))
        return self.assigned[worker][-1]


def _dask_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise SetupError("A scheduler needs Dask. Install it with: pip install distributed") from error
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SetupError(f"No Dask scheduler answers at {address}: {error}") from error


def _run(pickled: Pickled, items: bytes, code: str) -> bytes:
    if code != own_code_hash():
        raise SetupError("A worker has another version of cogeval. Install the same one everywhere.")
    return run_batch(pickled, items, cores=1)
