"""The one mechanism for independent work: folds, people, seeds and simulated data sets.

The calling thread works through the items itself, and workers join in once the job has lasted a while. So a
small job pays nothing for them, and whatever cannot leave the process, such as an R function, stays in it.
"""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any, TypeVar

from cogeval.core.arguments import as_int
from cogeval.run.checkpoint import open_checkpoint
from cogeval.run.cores import available_cores, in_task, using_cores
from cogeval.run.job import Job
from cogeval.run.pace import mark_cut_short, portion
from cogeval.run.progress import progress, say

Item = TypeVar("Item")
Value = TypeVar("Value")

MAX_WORKERS = 1024


def run_tasks(
    function: Callable[[Item], Value],
    items: Iterable[Item],
    *,
    label: str,
    workers: int | None = None,
    executor: Any = None,
) -> list[Value]:
    """`function` of each item, in order. If items fail, the error of the first is raised.

    `workers` is the number of local cores to use, all by default. `executor` is a Dask client, the address
    of a Dask scheduler, or any `concurrent.futures` executor. Data that items share belong in `function`,
    which is sent to each worker once.

    Under a time limit (pace.py) each item gets a share. Those that it cuts short are run again if the others
    leave enough over.
    """
    items = list(items)
    cores = available_cores() if workers is None else as_int(workers, "workers", maximum=MAX_WORKERS)
    if in_task.get():
        return [_in_turn(function, item, len(items) - k) for k, item in enumerate(items)]
    with (
        open_checkpoint(function, items, label) as checkpoint,
        progress(total=len(items), label=label) as bar,
    ):
        job = Job(function, items, checkpoint, bar)
        while job.waiting:
            _work(job, label, cores, workers, executor)
            job.reopen()
        if job.cut_short:
            mark_cut_short()
        return job.results()


def _in_turn(function: Callable[[Item], Value], item: Item, remaining: int) -> Value:
    with portion(1 / remaining):
        return function(item)


def _work(job: Job, label: str, cores: int, workers: int | None, executor: Any) -> None:
    """Do the items that are waiting."""
    processes = min(cores, job.waiting)
    with ExitStack() as stack:
        if executor is not None or processes > 1:
            from cogeval.run import batches, cluster
            from cogeval.run import workers as local

            pickled = stack.enter_context(batches.pickle_function(job.function))
            if pickled is None:
                processes = 1
                if (executor is not None or workers is not None) and not job.cut_short:  # said once
                    say(f"{label}: running serially, as the model cannot be sent to another process.")
            elif executor is not None:
                cluster.run_on(executor, job, pickled)
                processes = 1
            else:
                job.slots = processes
                stack.enter_context(
                    local.started(job, pickled, processes - 1, cores // processes, eager=workers is not None)
                )
        if job.unfinished:
            job.slots = processes
            # A lone item may share out its own parts.
            with using_cores(cores // processes, nested=len(job.items) > 1):
                job.work_here()
