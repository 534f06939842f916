"""Posterior draws from any sampler, in the forms that users have them."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.arguments import as_list
from cogeval.core.errors import InputError

CHAIN_COLUMNS = ("chain", ".chain", "chain__")
ORDER_COLUMNS = (".iteration", "iteration", "iter__", "draw", ".draw", "draw__")


@dataclass(frozen=True)
class UserDraws:
    values: np.ndarray  # chains x draws x parameters
    names: tuple[str, ...]
    named: bool  # whether the density is handed names too
    divergences: int = 0


def read_draws(draws: Any, names: Any) -> UserDraws:
    """From an array, a data frame or ArviZ data. `names` labels an array, and picks and orders the others."""
    wanted = [str(name) for name in as_list(names)]
    divergences = 0
    if hasattr(draws, "posterior") and not isinstance(draws, pd.DataFrame):
        statistics = getattr(draws, "sample_stats", {})
        divergences = int(statistics["diverging"].sum()) if "diverging" in statistics else 0
        draws = draws.posterior
    if hasattr(draws, "data_vars"):
        values, found = _from_xarray(draws)
    elif isinstance(draws, pd.DataFrame):
        values, found = _from_frame(draws)
        divergences = int(draws["divergent__"].sum()) if "divergent__" in draws else 0
    else:
        values, found = _from_array(draws), wanted
        if wanted and len(wanted) != values.shape[2]:
            raise InputError(f"There are {len(wanted)} names for {values.shape[2]} parameters.")
    if len(set(found)) < len(found):
        raise InputError(f"The draws have two columns named {max(found, key=found.count)}.")
    if wanted:
        columns = [k for name in wanted for k in columns_named(name, found, "names")]
        values, found = values[:, :, columns], [found[k] for k in columns]
    labels = tuple(found or (f"parameter {k + 1}" for k in range(values.shape[2])))
    _check(values, labels)
    return UserDraws(values, labels, bool(found), divergences)


def _from_array(draws: Any) -> np.ndarray:
    try:
        values = np.asarray(draws, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError("The draws must be numbers, with as many in every chain.") from error
    if not 1 <= values.ndim <= 3:
        raise InputError(f"The draws must be chains x draws x parameters, not of shape {values.shape}.")
    values = values[None, :, None] if values.ndim == 1 else values[None] if values.ndim == 2 else values
    if values.shape[0] > 2 * values.shape[1]:
        raise InputError(
            f"The draws have {values.shape[0]} chains of {values.shape[1]} draws. They must be chains x "
            "draws x parameters; swap the first two axes of an array from emcee or rstan."
        )
    return values


def _from_frame(frame: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    indices = [name for name in frame.index.names if name in CHAIN_COLUMNS + ORDER_COLUMNS]
    frame = frame.reset_index(indices).rename(columns=str)
    chain, order = ([name for name in kind if name in frame][:1] for kind in (CHAIN_COLUMNS, ORDER_COLUMNS))
    frame = frame.sort_values(chain + order, kind="stable")
    lengths = frame.groupby(chain, observed=True, dropna=False).size() if chain else pd.Series([len(frame)])
    if lengths.nunique() > 1:
        raise InputError(f"The chains have from {lengths.min()} to {lengths.max()} draws; give each as many.")
    kept = frame.loc[
        :, [not (name in CHAIN_COLUMNS + ORDER_COLUMNS or name.endswith("__")) for name in frame]
    ]
    for name, column in kept.items():
        if not pd.api.types.is_numeric_dtype(column):
            raise InputError(f"The draws' column {name} does not hold numbers. Leave it out.")
    values = kept.to_numpy(dtype=float, na_value=np.nan)
    return values.reshape(len(lengths), lengths.max(), kept.shape[1]), list(kept.columns)


def _from_xarray(posterior: Any) -> tuple[np.ndarray, list[str]]:
    blocks, names = [], []
    for name, variable in posterior.data_vars.items():
        values = variable.transpose("chain", "draw", ...).to_numpy()
        blocks.append(values.reshape(*values.shape[:2], -1))
        indices = (",".join(map(str, index)) for index in np.ndindex(values.shape[2:]))
        names += [f"{name}[{index}]" if index else str(name) for index in indices]
    return np.concatenate(blocks, axis=2, dtype=float), names


def _check(values: np.ndarray, names: Sequence[str]) -> None:
    if not values.size:
        raise InputError("There are no draws.")
    if not np.isfinite(values).all():
        chain, draw, k = np.argwhere(~np.isfinite(values))[0]
        raise InputError(f"Draw {draw + 1} of chain {chain + 1} is missing or infinite for {names[k]}.")


def columns_named(name: Any, names: Sequence[str], argument: str) -> list[int]:
    """The column of that name, or all the elements of the vector of that name."""
    found = [k for k, other in enumerate(names) if other == name or other.startswith(f"{name}[")]
    if not found:
        close = ", ".join(difflib.get_close_matches(str(name), names, n=5, cutoff=0))
        raise InputError(f"`{argument}` names {name}, which the draws do not have. They have {close}.")
    return found
