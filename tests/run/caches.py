"""Caches of their own for tests, without fetching and preparing the toolchain again."""

from cogeval.core.paths import cache_dir
from cogeval.stan.toolchain import find_toolchain


def borrow(cache, *patterns):
    """Link the toolchain, and what matches the patterns, from the usual cache into another."""
    find_toolchain()
    for pattern in ("environments", *patterns):
        for source in cache_dir().glob(pattern):
            link = cache / source.relative_to(cache_dir())
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(source, target_is_directory=True)
