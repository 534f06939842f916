"""Keeping people apart when a user's code runs: its copies, its random numbers and its errors."""

import copy
import random
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from cogeval.core.errors import CogevalError, InputError
from cogeval.core.seeds import derive_seed
from cogeval.prediction.model import Job
from cogeval.run.parallel import run_tasks

BATCHES = 32  # enough to balance the workers and to lose little when interrupted
LOADED = "_model_"  # how the name of a module starts that was loaded from a model's file


def fresh_copy(model: Any, name: str) -> Any:
    """A deep copy, also of the lists, sets, dictionaries and arrays that are defined on the model's class."""
    with blamed(lambda: f"Model {name!r}, which must allow copy.deepcopy so that each person gets a copy"):
        duplicate = copy.deepcopy(model)
        for owner in type(model).__mro__[:-1] if hasattr(duplicate, "__dict__") else ():
            for key, value in vars(owner).items():
                shared = isinstance(value, list | set | dict | np.ndarray) and not key.startswith("__")
                if shared and getattr(duplicate, key) is value:
                    vars(duplicate)[key] = copy.deepcopy(value)
    return duplicate


@contextmanager
def seeded(seed: int, *names: object) -> Iterator[None]:
    """Seed the global generators that users' models draw from, and put back their state afterwards."""
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(derive_seed(seed, *names))
    np.random.seed(derive_seed(seed, *names))  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002


@contextmanager
def blamed(where: Callable[[], str]) -> Iterator[None]:
    """Say where a user's code failed. The cause stays attached."""
    try:
        yield
    except CogevalError:
        raise
    except Exception as error:
        raise InputError(f"{where()}: {type(error).__name__}: {error}{_line(error)}") from error


def _line(error: Exception) -> str:
    """The last line of a model's file that ran, since the command line shows no traceback."""
    lines = [
        f" ({Path(frame.f_code.co_filename).name}, line {number})"
        for frame, number in traceback.walk_tb(error.__traceback__)
        if str(frame.f_globals.get("__name__")).startswith(LOADED)
    ]
    return lines[-1] if lines else ""


def for_each_person(function: Callable[[list[int]], list[Any]], job: Job) -> dict[int, Any]:
    """Run a function of a batch of tested people. A fold stays in one batch, so that it is fitted once."""
    fold, tested = job.folds.fold, np.flatnonzero(job.folds.tested)
    tested = tested[np.argsort(fold[tested], kind="stable")]
    batch = fold[tested] * BATCHES // len(job.folds)
    batches = [tested[batch == index].tolist() for index in np.unique(batch)]
    results = run_tasks(function, batches, label=job.name, workers=job.workers, executor=job.executor)
    return {
        person: value
        for people, values in zip(batches, results, strict=True)
        for person, value in zip(people, values, strict=True)
    }
