"""The one mechanism for independent work: folds, people, seeds and simulated data sets."""

import os
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from cogeval.core.progress import progress

Item = TypeVar("Item")
Value = TypeVar("Value")


def available_cores() -> int:
    """How many threads or processes the calling code may keep busy."""
    return os.cpu_count() or 1


def run_tasks(
    function: Callable[[Item], Value],
    items: Iterable[Item],
    *,
    label: str,
    workers: int | None = None,
    executor: Any = None,
) -> list[Value]:
    """`function` of each item, in order."""
    return [function(item) for item in progress(list(items), label=label)]
