"""The one mechanism for independent work: folds, people, seeds and simulated data sets.

The calling thread works through the items itself, and workers join in once the job has lasted a while. So a
small job pays nothing for them, and whatever cannot leave the process, such as an R function, stays in it.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from cogeval.core.arguments import as_int
from cogeval.run.checkpoint import open_journal
from cogeval.run.job import Job
from cogeval.run.progress import progress, say

Item = TypeVar("Item")
Value = TypeVar("Value")

MAX_WORKERS = 1024

_cores: ContextVar[int | None] = ContextVar("cores", default=None)
_nested: ContextVar[bool] = ContextVar("nested", default=False)


def available_cores() -> int:
    """How many threads or processes the calling code may keep busy."""
    if share := _cores.get():
        return share
    from loky import cpu_count  # knows of containers' quotas and of a cluster job's affinity

    return cpu_count()


@contextmanager
def using_cores(cores: int, *, nested: bool = True) -> Iterator[None]:
    """Give the block a share of the machine. Linear algebra gets one thread, so sums keep their order."""
    with ExitStack() as stack:
        stack.callback(_cores.reset, _cores.set(cores))
        stack.callback(_nested.reset, _nested.set(nested))
        stack.enter_context(threadpool_limits(1))
        yield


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
    if _nested.get():
        return [function(item) for item in items]
    with (
        open_journal(function, items, label) as journal,
        progress(total=len(items), label=label) as bar,
        ExitStack() as stack,
    ):
        job = Job(function, items, journal, bar)
        processes = min(cores, job.waiting)
        if job.waiting and (executor is not None or processes > 1):
            from cogeval.run import cluster, shipping
            from cogeval.run import workers as local

            parcel = stack.enter_context(shipping.packed(function))
            if parcel is None:
                processes = 1
                if executor is not None or workers is not None:
                    say(f"{label}: running serially, as the model cannot be sent to another process.")
            elif executor is not None:
                cluster.run_on(executor, job, parcel)
                processes = 1
            else:
                stack.enter_context(
                    local.helping(job, parcel, processes - 1, cores // processes, eager=workers is not None)
                )
        if job.unfinished:
            # A lone item may share out its own parts.
            with using_cores(cores // max(processes, 1), nested=len(items) > 1):
                job.work_here()
        return job.results()
