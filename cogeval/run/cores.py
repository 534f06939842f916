"""How many cores the calling code may use: a task gets a share of the machine, and starts no workers."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from threadpoolctl import threadpool_limits

_cores: ContextVar[int | None] = ContextVar("cores", default=None)
in_task: ContextVar[bool] = ContextVar("in_task", default=False)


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
        stack.callback(in_task.reset, in_task.set(nested))
        stack.enter_context(threadpool_limits(1))
        yield
