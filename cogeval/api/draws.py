"""The arguments that go with a user's draws: bounds, simplexes and the log density."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.arguments import as_int, as_list
from cogeval.core.errors import InputError
from cogeval.evidence.transforms import Support
from cogeval.reading.draws import UserDraws, columns_named


def read_support(draws: UserDraws, lower: Any, upper: Any, simplexes: Any) -> Support:
    names = draws.names
    low, high = _bounds(lower, names, "lower", -np.inf), _bounds(upper, names, "upper", np.inf)
    if not (low < high).all():
        raise InputError(
            f"The lower bound of {names[np.argmin(low < high)]} is missing or not below its upper."
        )
    groups = [simplexes] if isinstance(simplexes, str) else list(simplexes if simplexes is not None else [])
    parts = [[_part(part, names) for part in as_list(group)] for group in groups]
    if parts and all(sum(map(len, group)) == 1 for group in parts):  # one simplex, given as a flat list
        parts = [[part for group in parts for part in group]]
    columns = tuple(np.concatenate(group) for group in parts)
    used = [k for group in columns for k in group]
    if len(set(used)) < len(used) or any(len(group) < 2 for group in columns):
        raise InputError("Each simplex needs at least two parts, and no parameter can be in two.")
    return Support(names, low, high, columns)


def _part(part: Any, names: Sequence[str]) -> list[int]:
    if isinstance(part, str):
        return columns_named(part, names, "simplexes")
    return [as_int(part, "A position in `simplexes`", minimum=0, maximum=len(names) - 1)]


def _bounds(given: Any, names: Sequence[str], argument: str, default: float) -> np.ndarray:
    bounds = np.full(len(names), default)
    try:
        if isinstance(given, Mapping | pd.Series):
            for name, value in given.items():
                bounds[columns_named(name, names, argument)] = default if value is None else value
        elif given is not None:
            bounds[:] = [default if value is None else value for value in as_list(given)]
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(
            f"`{argument}` must be a number, one for each of the {len(names)} parameters, or numbers by name."
        ) from error
    return bounds


def batched(
    log_density: Callable[[Any], Any], draws: UserDraws, vectorized: bool
) -> Callable[..., np.ndarray]:
    """The user's function over rows of constrained values. It is only called on the caller's thread."""
    if not callable(log_density):
        raise InputError(f"log_density must be a function, not a {type(log_density).__name__}.")
    index = pd.Index(draws.names, dtype=object)

    def evaluate(rows: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):  # proposal points may lie far out
            if vectorized:
                values = log_density(pd.DataFrame(rows, columns=index) if draws.named else rows)
            else:
                values = [
                    log_density(pd.Series(row, index, copy=False) if draws.named else row) for row in rows
                ]
        try:
            return np.asarray(values, dtype=float).reshape(len(rows))
        except (TypeError, ValueError) as error:
            raise InputError("log_density must return one number for each point; sum its terms.") from error

    return evaluate
