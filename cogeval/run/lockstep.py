"""Run a function on several items side by side, so that their calls of a batched function become one.

An estimator for one person asks for many small batches of a likelihood. Each item runs as a coroutine that
waits at such a call until all have made theirs. There are no threads, so R functions can be called too.
"""

from collections.abc import Callable, Sequence
from contextvars import copy_context
from typing import Any, TypeVar

from greenlet import getcurrent, greenlet

Item = TypeVar("Item")
Value = TypeVar("Value")


class _Coroutine(greenlet):
    pass


def merged(evaluate: Callable[[list[Item]], Sequence[Value]], request: Item) -> Value:
    """`evaluate([request])[0]`. Under `in_lockstep`, other items' requests are in the same call."""
    current = getcurrent()
    if isinstance(current, _Coroutine) and current.parent is not None:
        return current.parent.switch((evaluate, request))
    return evaluate([request])[0]


def in_lockstep(function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
    """`function` of each item, in order."""
    if len(items) < 2:
        return list(map(function, items))
    coroutines = [_Coroutine(function) for _ in items]
    latest: dict[_Coroutine, Any] = {}  # a request, or the value once the coroutine has ended
    try:
        for coroutine, item in zip(coroutines, items, strict=True):
            coroutine.gr_context = copy_context()
            latest[coroutine] = coroutine.switch(item)
        while waiting := [coroutine for coroutine in coroutines if not coroutine.dead]:
            evaluate = latest[waiting[0]][0]
            waiting = [coroutine for coroutine in waiting if latest[coroutine][0] == evaluate]
            for coroutine, answer in zip(waiting, evaluate([latest[x][1] for x in waiting]), strict=True):
                latest[coroutine] = coroutine.switch(answer)
    finally:
        for coroutine in coroutines:
            coroutine.throw()
    return list(latest.values())
