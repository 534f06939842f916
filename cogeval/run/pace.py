"""Time limits, and the error reached, for work that refines an estimate in rounds.

    rounds = Rounds()
    while True:
        estimate = one_round(size)
        rounds.reached(estimate.error, tolerance)
        if estimate.error <= tolerance or not rounds.time_for(4):
            return estimate
        size *= 4

The limit is in the context and not in the work, so it is no part of a checkpoint's digest. `run_tasks` gives
each item a share of it, wherever the item runs, and saves none that was cut short.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple


class Reading(NamedTuple):
    error: float
    target: float
    seconds: float  # that reaching the target may still take

    @property
    def excess(self) -> float:
        return self.error / self.target


Listener = Callable[[object, Reading], None]
"""Takes a reading with the case that it is of, whose earlier ones it replaces."""


@dataclass(eq=False)
class Allowance:
    """The time that a block of work may take."""

    seconds: float
    parent: "Allowance | None"
    listener: Listener | None = None
    wanted: float | None = None  # the seconds that would have let it go on, if it was cut short

    def __post_init__(self) -> None:
        self.start = time.monotonic()

    @property
    def cut_short(self) -> bool:
        return self.wanted is not None


_current: ContextVar[Allowance | None] = ContextVar("allowance", default=None)


def seconds_left() -> float:
    """Of the calling code's share; infinite without a limit. To stop for lack of them, ask `time_for`."""
    own = _current.get()
    return math.inf if own is None else max(0.0, own.start + own.seconds - time.monotonic())


def time_for(seconds: float) -> bool:
    """Whether a step of this length fits. If not, the work counts as cut short."""
    if lacking := seconds > seconds_left():
        mark_cut_short(seconds)
    return not lacking


def mark_cut_short(step: float = 0.0) -> None:
    """Record that the work, and all that it is part of, had no time for a step of so many seconds."""
    end, own = time.monotonic() + step, _current.get()
    while own is not None:
        own.wanted = min(end - own.start, own.wanted or math.inf)
        own = own.parent


def report(reading: Reading) -> None:
    """Tell the nearest progress bar."""
    case, own = None, _current.get()
    while own is not None and own.listener is None:
        case, own = own, own.parent
    if own is not None and own.listener is not None and math.isfinite(reading.error):
        own.listener(case, reading)


def limited(seconds: float, listener: Listener | None = None) -> AbstractContextManager[Allowance]:
    """Give the block this long, within any limit around it."""
    return _entered(Allowance(min(seconds, seconds_left()), _current.get(), listener))


def portion(fraction: float = 1.0) -> AbstractContextManager[Allowance]:
    """Give the block a part of the time that is left. Afterwards it tells whether it was `cut_short`."""
    return limited(fraction * seconds_left())


@contextmanager
def _entered(allowance: Allowance) -> Iterator[Allowance]:
    token = _current.set(allowance)
    try:
        yield allowance
    finally:
        _current.reset(token)


class Rounds:
    """Times an estimator's rounds, the first of them from now. Unless `timed`, it ignores limit and bar."""

    def __init__(self, timed: bool = True) -> None:
        self._timed, self._ended, self._last = timed, time.monotonic(), 0.0

    def reached(self, error: float, target: float, room: float = math.inf) -> None:
        """End a round. `room` is how many times as large the budget allows a round to be."""
        now = time.monotonic()
        self._ended, self._last = now, now - self._ended
        if self._timed:
            ratio = error / target
            growth = min(ratio * ratio, room) if ratio > 1 else 0.0
            report(Reading(error, target, min(growth * self._last, seconds_left())))

    def time_for(self, times: float) -> bool:
        """Whether a round fits that takes `times` as long as the last. If not, the work is cut short."""
        return not self._timed or time_for(times * self._last)


class Timed(NamedTuple):
    """A task's value, with how it fared."""

    value: Any
    allowed: float
    wanted: float | None
    reading: Reading | None  # that of its case farthest from the target


def run_timed(
    function: Callable[[Any], Any], seconds: float, item: Any, show: Callable[[Reading], None] | None = None
) -> Timed:
    """A task with an allowance of its own. That is a length of time, as machines' clocks may differ."""
    readings: dict[object, Reading] = {}

    def worst() -> Reading:
        return max(readings.values(), key=lambda reading: reading.excess)

    def listen(case: object, reading: Reading) -> None:
        readings[case] = reading
        if show is not None:
            show(worst())

    with _entered(Allowance(seconds, None, listen)) as own:
        value = function(item)
    return Timed(value, seconds, own.wanted, worst() if readings else None)
