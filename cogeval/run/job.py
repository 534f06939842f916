"""The items of one call of `run_tasks`, shared between the calling thread and those that feed workers."""

import heapq
import math
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from cogeval.run.checkpoint import Checkpoint
from cogeval.run.pace import Reading, Timed, run_timed, seconds_left
from cogeval.run.progress import Gauge

Outcome = tuple[Any, Exception | None]  # a value, or the error instead
WORTH_REPEATING = 2  # times its earlier allowance, for an item that was cut short and must start anew


class Job:
    """Hands out items in order, and gathers their results. Safe to use from several threads."""

    def __init__(
        self, function: Callable[[Any], Any], items: Sequence[Any], checkpoint: Checkpoint, bar: Any
    ) -> None:
        self.function = function
        self.items = items
        self.slots = 1  # how many items run at once
        self.cut_short: dict[int, float] = {}  # each with the seconds that would make another try worthwhile
        self._end = time.monotonic() + seconds_left()
        self._checkpoint = checkpoint
        self._bar, self._gauge = bar, Gauge(bar)
        self._values = checkpoint.load()
        self._errors: dict[int, Exception] = {}
        self._waiting = [index for index in range(len(items)) if index not in self._values]  # a heap
        self._running = 0
        self._changed = threading.Condition()
        bar.initial = len(self._values)
        bar.update(len(self._values))

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def share(self, claimed: int) -> float:
        """The seconds for each of some items just claimed. What they leave over goes to later ones."""
        return self.seconds_left / max(1, claimed, math.ceil((self.waiting + claimed) / self.slots))

    def reopen(self) -> None:
        """Put back as many of the items that were cut short as the time left over would take further."""
        again = [] if self._errors else sorted(self.cut_short, key=self.cut_short.__getitem__)
        while again and self.seconds_left / math.ceil(len(again) / self.slots) <= self.cut_short[again[-1]]:
            again.pop()
        with self._changed:
            for index in again:
                heapq.heappush(self._waiting, index)
            self._bar.update(-len(again))

    @property
    def waiting(self) -> int:
        """How many items nobody has claimed. After a failure only earlier ones count, as in a serial run."""
        with self._changed:
            if not self._errors:
                return len(self._waiting)
            return sum(index < min(self._errors) for index in self._waiting)

    @property
    def unfinished(self) -> bool:
        with self._changed:
            return bool(self._running or self.waiting)

    def claim(self, most: int) -> list[int]:
        """The positions of up to `most` items, which the caller must `report` on."""
        with self._changed:
            batch = [heapq.heappop(self._waiting) for _ in range(min(most, self.waiting))]
            self._running += len(batch)
            return batch

    def report(self, batch: Sequence[int], outcomes: Sequence[Outcome]) -> None:
        """Keep the outcomes of a batch's first items, and put the rest back."""
        with self._changed:
            for index, (value, error) in zip(batch, outcomes, strict=False):
                if error is None:
                    self._keep(index, value)
                else:
                    self._errors[index] = error
            for index in batch[len(outcomes) :]:
                heapq.heappush(self._waiting, index)
            self._running -= len(batch)
            self._changed.notify_all()

    def work_here(self) -> None:
        """Run items on this thread until none is waiting or running."""
        while self.unfinished:
            with self._changed:
                batch = self.claim(1)
                if not batch and self._running:
                    self._changed.wait(0.2)  # Ctrl-C cannot end an endless wait on every platform
            if batch:
                task = partial(run_timed, self.function, self.share(1), show=partial(self._show, batch[0]))
                self.report(batch, [attempt(task, self.items[batch[0]])])

    def results(self) -> list[Any]:
        if self._errors:
            raise self._errors[min(self._errors)]
        return [self._values[index] for index in range(len(self.items))]

    def _show(self, index: int, reading: Reading) -> None:
        with self._changed:
            self._gauge.show(index, reading)

    def _keep(self, index: int, done: Timed) -> None:
        try:
            if done.wanted is None:
                self.cut_short.pop(index, None)
                self._checkpoint.save(index, done.value)
            else:  # it is not saved, so that a resumed run is not stuck with it
                self.cut_short[index] = max(done.wanted, WORTH_REPEATING * done.allowed)
        except Exception as error:  # it must reach the calling thread
            self._errors[index] = error
        else:
            self._values[index] = done.value
            if done.reading is not None:
                self._show(index, done.reading._replace(seconds=0.0))
            self._bar.update()


def attempt(function: Callable[[Any], Any], item: Any) -> Outcome:
    """A failure is returned, so that it is raised only once the running items are saved."""
    try:
        return function(item), None
    except Exception as error:
        return None, error
