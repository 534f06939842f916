"""The data of the two studies, and simulated reasoners for work offline."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cogeval.core.arguments import as_int
from cogeval.core.errors import InputError, SetupError
from cogeval.core.hashing import file_hash
from cogeval.core.paths import cache_dir
from cogeval.run.progress import say

if TYPE_CHECKING:
    from cogeval.prediction.trials import Trials

__all__ = ["nosofsky1989", "ragni2016", "simulated_reasoners"]

RAGNI_FILE = "Ragni2016.csv"
RAGNI_SHA256 = "9cb59c33816727a173d3eed202e3f663ddc3e6ae294bc4da705ada04113efd18"
RAGNI_FOLDER = (
    "https://raw.githubusercontent.com/CognitiveComputationLab/ccobra/"
    "fa6e8aa8d0b8cde486b0c6f108d87d7c3e64a40b/benchmarks/syllogistic/data"
)
_REMEDY = f"Save {RAGNI_FOLDER}/{RAGNI_FILE} in a folder, and set COGEVAL_DATA to that folder."
MAX_SIMULATED_TRIALS = 10_000_000


def nosofsky1989(condition: str | None = None) -> Any:
    """Category data of the attention study.

    Parameters
    ----------
    condition : {"angle", "criss-cross", "diagonal", "size"}, optional
        One condition; all four by default.

    References
    ----------
    Nosofsky (1989). Perception & Psychophysics 45, 279-290.

    Examples
    --------
    >>> import cogeval as ce
    >>> data = ce.datasets.nosofsky1989("angle")
    """
    from cogeval.gcm import published

    return published.nosofsky1989(condition)


def ragni2016() -> Trials:
    """The responses of 139 people to all 64 syllogisms, as distributed with CCOBRA.

    The file is looked for in the folder `COGEVAL_DATA`, then in the cache, and is otherwise downloaded into
    the cache. Its hash is checked wherever it comes from. `COGEVAL_NO_DOWNLOAD=1` forbids the download, and
    `COGEVAL_DATA_URL` names another web folder to fetch it from.

    Raises
    ------
    SetupError
        If the file cannot be had. The message says how to supply it.

    Examples
    --------
    >>> import cogeval as ce
    >>> trials = ce.datasets.ragni2016()  # doctest: +SKIP
    """
    from cogeval.prediction.reading import read_trials
    from cogeval.syllogisms.domain import Syllogisms

    return read_trials(local_ragni2016() or _fetch_ragni2016(), {}, None, None, [Syllogisms()])


def simulated_reasoners(
    people: int = 40, *, trials: int = 64, seed: int = 0, individual: bool = True
) -> Trials:
    """Simulated responses to syllogisms, labelled as such in every result.

    Each reasoner follows one of five theories or logic, prefers one direction of conclusion, and guesses on
    20% or 50% of trials. `cogeval.syllogisms.simulation.BestPossible` knows this population.

    Parameters
    ----------
    people : int
        How many reasoners.
    trials : int
        Trials a person: the 64 tasks in a random order, repeated as needed.
    seed : int
        The same seed gives the same data.
    individual : bool
        If false, everyone responds independently from the same probabilities for a task.

    Examples
    --------
    >>> import cogeval as ce
    >>> len(ce.datasets.simulated_reasoners(10, seed=1))
    640
    """
    from cogeval.syllogisms.simulation import simulate_reasoners

    people, trials = as_int(people, "people"), as_int(trials, "trials")
    if people * max(trials, 64) > MAX_SIMULATED_TRIALS:
        raise InputError(f"At most {MAX_SIMULATED_TRIALS:,} trials can be simulated, at 64 or more a person.")
    return simulate_reasoners(people, trials, as_int(seed, "seed", minimum=0), bool(individual))


def local_ragni2016() -> Path | None:
    """The checked file in `COGEVAL_DATA` or the cache, if it is there."""
    folder = os.environ.get("COGEVAL_DATA")
    if folder and (supplied := Path(folder).expanduser() / RAGNI_FILE).is_file():
        if file_hash(supplied) != RAGNI_SHA256:
            raise SetupError(f"{supplied} is not the published file: its SHA-256 differs. {_REMEDY}")
        return supplied
    cached = cache_dir() / "data" / RAGNI_FILE
    return cached if cached.is_file() and file_hash(cached) == RAGNI_SHA256 else None


def _fetch_ragni2016() -> Path:
    if os.environ.get("COGEVAL_NO_DOWNLOAD", "0") not in ("", "0"):
        raise SetupError(
            f"{RAGNI_FILE} was not found, and COGEVAL_NO_DOWNLOAD forbids fetching it. {_REMEDY}"
        )

    import pooch

    url = f"{(os.environ.get('COGEVAL_DATA_URL') or RAGNI_FOLDER).rstrip('/')}/{RAGNI_FILE}"
    say(f"Fetching {RAGNI_FILE} (2.5 MB) into the cache. Set COGEVAL_NO_DOWNLOAD=1 to forbid this.")
    try:
        return Path(pooch.retrieve(url, f"sha256:{RAGNI_SHA256}", RAGNI_FILE, cache_dir() / "data"))
    except (OSError, ValueError) as error:  # the network or disk; a wrong hash
        raise SetupError(f"Could not fetch {url}: {error}\n{_REMEDY}") from error
