"""The user's arguments for NUTS, by cmdstanpy's names."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

import numpy as np

from cogeval.core.arguments import as_choice, as_int, as_list, as_number
from cogeval.core.errors import InputError
from cogeval.reading.stan_data import as_json, read_stan_data

METRICS = ("diag_e", "dense_e", "unit_e")


@dataclass(frozen=True)
class Tuning:
    """What is None is left to `StanPosterior`."""

    adapt_delta: float | None = None
    max_treedepth: int | None = None
    iter_warmup: int | None = None
    step_size: float | None = None
    metric: str | None = None
    inits: tuple[float | Mapping[str, Any], ...] | None = None  # the chains take them in turn

    def given(self) -> dict[str, Any]:
        """As plain JSON data."""
        return {name: as_json(value) for name, value in vars(self).items() if value is not None}

    def updated(self, arguments: Mapping[str, Any]) -> "Tuning":
        known = [field.name for field in fields(self)]
        if unknown := [name for name in arguments if name not in known]:
            raise InputError(f"There is no argument `{unknown[0]}`. Those for NUTS are {', '.join(known)}.")
        new = replace(self, **{name: _checked(name, x) for name, x in arguments.items() if x is not None})
        if new.adapt_delta and new.iter_warmup == 0:
            raise InputError("adapt_delta acts in the warm-up, and iter_warmup=0 leaves none.")
        return new


def _checked(name: str, value: Any) -> Any:
    match name:
        case "max_treedepth":
            return as_int(value, name, maximum=30)
        case "iter_warmup":
            return as_int(value, name, minimum=0)
        case "metric":
            return as_choice(f"{value}_e" if str(value) in ("diag", "dense") else value, name, METRICS)
        case "inits":
            return tuple(map(_start, [value] if isinstance(value, Mapping) else as_list(value))) or None
    if (number := as_number(value, name, above=0)) >= 1 and name == "adapt_delta":
        raise InputError(f"adapt_delta must be below 1, not {value}.")
    return number


def _start(value: Any) -> float | Mapping[str, Any]:
    """Values of parameters, or how far from zero Stan draws unconstrained ones."""
    if callable(value):
        raise InputError("inits cannot be a function. Give its values by name, or a list of them by chain.")
    if not isinstance(value, Real):
        return read_stan_data(value)
    if not 0 <= float(value) < np.inf:
        raise InputError(f"inits must be values by name, or a number that is not negative; not {value}.")
    return float(value)
