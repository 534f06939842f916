"""Where the cache and the files that ship with the package are."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_dir() -> Path:
    """The user's cache: `COGEVAL_CACHE`, or the platform's usual place."""
    return Path(os.environ.get("COGEVAL_CACHE") or user_cache_path("cogeval")).expanduser().resolve()


def shipped(folder: str) -> Path:
    """The `stan`, `data` or `r` folder: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "shipped" / folder
    return installed if installed.is_dir() else package.parent / folder
