"""Checks of arguments as Python and R callers pass them. R has doubles for integers, and no scalars."""

import math
import numbers
import secrets
from collections.abc import Collection
from typing import Any

import numpy as np

from cogeval.core.errors import InputError

R_MISSING_INTEGER = -(2**31)
MAX_SEED = 2**31 - 1  # the largest that R's integers hold


def as_number(value: Any, name: str, *, above: float = -math.inf) -> float:
    """A finite number greater than `above`."""
    if isinstance(value, list | tuple | np.ndarray) and np.size(value) == 1:
        value = np.ravel(value)[0]
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputError(f"{name} must be a number, not {value!r}.")
    if not math.isfinite(value) or value == R_MISSING_INTEGER:
        raise InputError(f"{name} is missing or infinite; give a finite number.")
    if float(value) <= above:
        raise InputError(f"{name} must be above {above:g}, not {value}.")
    return float(value)


def as_int(value: Any, name: str, *, minimum: int = 1, maximum: int = MAX_SEED) -> int:
    """A whole number from `minimum` to `maximum`: 4.0 is taken, 2.5 is refused."""
    number = as_number(value, name)
    if not number.is_integer() or not minimum <= number <= maximum:
        raise InputError(f"{name} must be a whole number from {minimum} to {maximum}, not {value}.")
    return int(number)


def as_choice(value: Any, name: str, choices: Collection[str]) -> str:
    """One of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; not {value!r}.")
    return value


def as_list(value: Any) -> list[Any]:
    """A list, also from the lone value that a length-one R vector arrives as."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple | range) or np.ndim(value) > 0 else [value]


def as_seed(value: Any) -> int:
    """The given seed, or a fresh one for None. Results record it, so every run can be repeated."""
    return secrets.randbelow(MAX_SEED) if value is None else as_int(value, "seed", minimum=0)
