"""Batches of tasks: pickled for a worker, and run there."""

import pickle
import secrets
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import cloudpickle

from cogeval.run.cores import using_cores
from cogeval.run.job import Job, attempt
from cogeval.run.pace import run_timed
from cogeval.run.sources import user_modules

BATCH_SECONDS = 0.3  # long beside the cost of a message, short beside what an interruption may lose

# Users' models may keep state in globals, so a process runs one task at a time, whatever threads it has.
_one_at_a_time = threading.Lock()
_functions: dict[str, Callable[[Any], Any]] = {}


@dataclass(frozen=True)
class Pickled:
    """Once a worker has cached the function, its key alone will do."""

    key: str
    content: bytes = b""


@contextmanager
def pickle_function(function: Callable[[Any], Any]) -> Iterator[Pickled | None]:
    """The function ready to be sent, or None if it cannot leave this process.

    Within the block the user's own modules are pickled by value: a worker that imported them might not find
    them, or find a newer file, and would miss whatever was changed since the import.
    """
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [module for module in user_modules() if module.__name__ not in registered]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    key = secrets.token_hex(8)
    _functions[key] = function  # for an executor of threads: unpickling here would redefine users' classes
    try:
        content, error = attempt(cloudpickle.dumps, function)
        yield None if error else Pickled(key, content)
    finally:
        _functions.pop(key, None)
        for module in modules:
            if module.__name__ in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.unregister_pickle_by_value(module)


def pickle_items(job: Job, batch: list[int]) -> bytes:
    """With the seconds for each, and those that are left in all."""
    return cloudpickle.dumps(([job.items[index] for index in batch], job.share(len(batch)), job.seconds_left))


def next_batch_size(job: Job, finished: int, workers: int) -> int:
    """Twice what the last batch got through, but leaving enough for the others."""
    return max(1, min(2 * finished, job.waiting // (2 * workers)))


def run_batch(pickled: Pickled, items: bytes, cores: int) -> bytes:
    """In a worker: the outcomes of as many items as fit in a short while, and of one at least."""
    arrived = time.monotonic()
    with _one_at_a_time:
        if pickled.key not in _functions:
            _functions.clear()
            _functions[pickled.key] = pickle.loads(pickled.content)
        (batch, share, left), outcomes = pickle.loads(items), []
        with using_cores(cores):
            deadline = time.monotonic() + BATCH_SECONDS
            for item in batch:
                seconds = max(0.0, min(share, arrived + left - time.monotonic()))
                value, error = attempt(partial(run_timed, _functions[pickled.key], seconds), item)
                outcomes.append((value, error))
                if error is not None:
                    error.add_note("In a worker:\n" + "".join(traceback.format_exception(error)))
                if error is not None or time.monotonic() > deadline:
                    break
        return cloudpickle.dumps(outcomes)
