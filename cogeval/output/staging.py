"""Files that appear whole or not at all: written in a hidden folder, then renamed into place."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cogeval.core.errors import CogevalError


@contextmanager
def staging(directory: Path) -> Iterator[Path]:
    """A temporary folder inside `directory`, so that a rename from it never crosses file systems."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=directory) as stage:
            yield Path(stage)
    except OSError as error:
        raise CogevalError(f"Could not write into {directory}: {error.strerror or error}.") from error


def publish(staged: Path, target: Path) -> None:
    """Move a finished file into place."""
    with staged.open("r+b") as file:
        os.fsync(file.fileno())
    staged.replace(target)
