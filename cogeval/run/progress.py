"""Progress and messages, on standard error so that they never mix with results."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tqdm import tqdm


def say(message: str) -> None:
    """Tell the user what a long step is doing."""
    print(message, file=sys.stderr, flush=True)


def progress(iterable: Iterable[Any] | None = None, *, total: int | None = None, label: str) -> tqdm:
    """Return a progress bar that appears only once the step has taken a while."""
    from tqdm import tqdm

    return tqdm(iterable, total=total, desc=label, delay=2.0, mininterval=1.0, file=sys.stderr)
