"""Progress and messages, on standard error so that they never mix with results."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from cogeval.run.cores import in_task
from cogeval.run.pace import Reading, limited, seconds_left

if TYPE_CHECKING:
    from tqdm import tqdm

DELAY, INTERVAL = 2.0, 1.0  # seconds before a bar appears, and between its updates


def say(message: str) -> None:
    """Tell the user what a long step is doing."""
    print(message, file=sys.stderr, flush=True)


def progress(iterable: Iterable[Any] | None = None, *, total: int | None = None, label: str) -> tqdm:
    """Return a progress bar that appears only once the step has taken a while."""
    from tqdm import tqdm

    # It is also redrawn when no item has finished, which would mislead a smoothed rate.
    timing = {"delay": DELAY, "mininterval": INTERVAL, "miniters": 0, "smoothing": 0}
    return tqdm(iterable, total=total, desc=label, file=sys.stderr, **timing)


class Gauge:
    """Adds to a bar the error that is farthest from its target, and the time left."""

    def __init__(self, bar: tqdm) -> None:
        self._bar, self._end = bar, time.monotonic() + seconds_left()
        self._readings: dict[object, Reading] = {}
        self._worst: Reading | None = None

    def show(self, case: object, reading: Reading) -> None:
        earlier, self._readings[case] = self._readings.get(case), reading
        rivals = self._readings.values() if earlier is self._worst else (reading, self._worst or reading)
        worst = self._worst = max(rivals, key=lambda one: one.excess)
        largest = "largest " * (len(self._readings) > 1)
        parts = [f"{largest}error {worst.error:.2g}", f"target {worst.target:.2g}"]
        if (self._bar.total or 1) == 1:  # there are no other items to tell the time left by
            self._bar.bar_format = "{desc}: {elapsed}{postfix}"
            if 0 < reading.seconds < math.inf:
                parts.append(f"about {self._bar.format_interval(math.ceil(reading.seconds))} left")
        elif math.isfinite(self._end):
            parts.append(f"limit in {self._bar.format_interval(max(0, self._end - time.monotonic()))}")
        self._bar.set_postfix_str(", ".join(parts), refresh=False)
        self._bar.update(0)


@contextmanager
def showing(label: str) -> Iterator[None]:
    """A bar for `Rounds` that run outside `run_tasks`. Within a task they go to the bar of its job."""
    if in_task.get():
        yield
        return
    with progress(label=label) as bar:
        gauge = Gauge(bar)
        with limited(math.inf, lambda _, reading: gauge.show(None, reading)):
            yield
