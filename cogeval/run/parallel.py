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
    """
    items = list(items)
    cores = available_cores() if workers is None else as_int(workers, "workers", maximum=MAX_WORKERS)
    if in_task.get():
        return [function(item) for item in items]
    with (
        open_checkpoint(function, items, label) as checkpoint,
        progress(total=len(items), label=label) as bar,
        ExitStack() as stack,
    ):
        job = Job(function, items, checkpoint, bar)
        processes = min(cores, job.waiting)
        if job.waiting and (executor is not None or processes > 1):
            from cogeval.run import batches, cluster
            from cogeval.run import workers as local

            pickled = stack.enter_context(batches.pickle_function(function))
            if pickled is None:
                processes = 1
                if executor is not None or workers is not None:
                    say(f"{label}: running serially, as the model cannot be sent to another process.")
            elif executor is not None:
                cluster.run_on(executor, job, pickled)
                processes = 1
            else:
                stack.enter_context(
                    local.started(job, pickled, processes - 1, cores // processes, eager=workers is not None)
                )
        if job.unfinished:
            # A lone item may share out its own parts.
            with using_cores(cores // max(processes, 1), nested=len(items) > 1):
                job.work_here()
        return job.results()
