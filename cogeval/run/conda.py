"""Programs from conda-forge, installed into the user's cache when the machine has no suitable ones."""

import asyncio
import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock

from cogeval.core.errors import SetupError
from cogeval.core.paths import cache_dir
from cogeval.run.progress import say

OPT_OUT = "COGEVAL_NO_INSTALL"


def forbidden() -> bool:
    return os.environ.get(OPT_OUT, "0") not in ("", "0")


def _prefix(name: str, specs: Sequence[str]) -> Path:
    key = hashlib.sha256(" ".join(sorted(specs)).encode()).hexdigest()[:8]
    return cache_dir() / "environments" / f"{name}-{key}"


def installed_environment(name: str, specs: Sequence[str]) -> Path | None:
    """The environment's folder, if its installation has finished."""
    prefix = _prefix(name, specs)
    return prefix if (prefix / ".complete").exists() else None


def ensure_environment(name: str, specs: Sequence[str], purpose: str) -> Path:
    """The folder of an environment with the packages `specs`, installed on first use."""
    if found := installed_environment(name, specs):
        return found
    if forbidden():
        raise SetupError(
            f"No suitable {purpose} was found, and {OPT_OUT} forbids fetching it. Install it, or unset that."
        )
    prefix = _prefix(name, specs)
    prefix.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.with_suffix(".lock")):
        if not installed_environment(name, specs):
            say(
                f"Fetching {purpose} from conda-forge ({', '.join(specs)}) into {prefix}. "
                f"Set {OPT_OUT}=1 to forbid this."
            )
            try:
                # In a thread of its own, because a notebook's thread already runs an event loop.
                with ThreadPoolExecutor(1) as pool:
                    pool.submit(asyncio.run, _install(specs, prefix)).result()
            except Exception as error:  # rattler's errors share no base class
                raise SetupError(
                    f"Could not fetch {purpose} from conda-forge: {error}\n"
                    "Check the network, or install it yourself."
                ) from error
            (prefix / ".complete").touch()
    return prefix


async def _install(specs: Sequence[str], prefix: Path) -> None:
    import rattler

    downloads = cache_dir() / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
