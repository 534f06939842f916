"""The items of one call of `run_tasks`, shared between the calling thread and those that feed workers."""

import heapq
import threading
from collections.abc import Callable, Sequence
from typing import Any

from cogeval.run.checkpoint import Checkpoint

Outcome = tuple[Any, Exception | None]  # a value, or the error instead


class Job:
    """Hands out items in order, and gathers their results. Safe to use from several threads."""

    def __init__(
        self, function: Callable[[Any], Any], items: Sequence[Any], checkpoint: Checkpoint, bar: Any
    ) -> None:
        self.function = function
        self.items = items
        self._checkpoint = checkpoint
        self._bar = bar
        self._values = checkpoint.load()
        self._errors: dict[int, Exception] = {}
        self._waiting = [index for index in range(len(items)) if index not in self._values]  # a heap
        self._running = 0
        self._changed = threading.Condition()
        bar.update(len(self._values))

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
                self.report(batch, [attempt(self.function, self.items[batch[0]])])

    def results(self) -> list[Any]:
        if self._errors:
            raise self._errors[min(self._errors)]
        return [self._values[index] for index in range(len(self.items))]

    def _keep(self, index: int, value: Any) -> None:
        try:
            self._checkpoint.save(index, value)
        except Exception as error:  # it must reach the calling thread
            self._errors[index] = error
        else:
            self._values[index] = value
            self._bar.update()


def attempt(function: Callable[[Any], Any], item: Any) -> Outcome:
    """A failure is returned, so that it is raised only once the running items are saved."""
    try:
        return function(item), None
    except Exception as error:
        return None, error
