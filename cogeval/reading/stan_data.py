"""Data for a Stan program, from its JSON format, a dictionary or an R list."""

import json
import math
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.arguments import R_MISSING_INTEGER
from cogeval.core.errors import InputError
from cogeval.reading.files import read_text

# How Stan's JSON spells what JSON has no number for.
_WORDS = {"nan": math.nan, "inf": math.inf, "infinity": math.inf, "-inf": -math.inf, "-infinity": -math.inf}
_R_MISSING_PAYLOAD = 1954  # the low bits by which R tells NA from other NaNs


def read_stan_data(source: Any, optional: Collection[str] = ()) -> dict[str, Any]:
    """Each variable as a rectangular array of integers or floats; a tuple as a dictionary of its parts.

    An `optional` variable is left out if it cannot be read, as when its values are missing.
    """
    if source is None or (isinstance(source, list) and not source):  # R's list()
        return {}
    name = "The data"
    if isinstance(source, str | os.PathLike):
        name, source = os.fspath(source), read_json(Path(source).expanduser())
    if not isinstance(source, Mapping | pd.DataFrame):
        raise InputError(
            f"{name} must give each variable by name: a JSON object, a dictionary or a named list, "
            f"not a {type(source).__name__}."
        )
    data = {}
    for key, value in source.items():
        with suppress(InputError) if key in optional else nullcontext():
            data[str(key)] = _variable(value, f"{name}: {key}")
    return data


@contextmanager
def naming(person: str) -> Iterator[None]:
    """Errors say whose data they are about, unless those are the only ones."""
    try:
        yield
    except InputError as error:
        if person and type(error) is InputError:
            raise InputError(f"Participant {person}: {error}") from error
        raise


def as_json(value: Any) -> Any:
    """Stan data with lists for arrays."""
    if isinstance(value, Mapping):
        return {name: as_json(part) for name, part in value.items()}
    return list(map(as_json, value)) if isinstance(value, list | tuple) else np.asarray(value).tolist()


def read_json(path: Path) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        keys = [key for key, _ in pairs]
        if len(set(keys)) < len(keys):
            raise InputError(f"{path} gives {max(keys, key=keys.count)} twice. Remove one.")
        return dict(pairs)

    try:
        return json.loads(read_text(path), object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}, column {error.colno}: this is not JSON ({error.msg}). "
            'Stan\'s data look like {"N": 2, "y": [0.5, 1.5]}.'
        ) from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to be Stan's data.") from error


def _variable(value: Any, where: str) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _variable(part, f"{where}.{key}") for key, part in value.items()}
    if _holds_tuples(value):
        return [_variable(part, f"{where}[{index}]") for index, part in enumerate(value, 1)]
    if isinstance(value, pd.Series | pd.DataFrame):
        _refuse_missing(np.asarray(value.isna()), where)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"{where} is not rectangular: its rows differ in length.") from error
    if array.dtype.kind not in "biuf":
        cells = np.asarray(value, dtype=object)
        numbers = [_number(cell, where + _index(index)) for index, cell in np.ndenumerate(cells)]
        array = np.array(numbers, dtype=float).reshape(cells.shape)
    if array.dtype.kind != "f":
        _refuse_missing(array == R_MISSING_INTEGER, where)
        return array.astype(np.int64)
    array = array.astype(np.float64)
    _refuse_missing(np.isnan(array) & (array.view(np.uint64) % 2**32 == _R_MISSING_PAYLOAD), where)
    return array


def _holds_tuples(value: Any) -> bool:
    return (
        isinstance(value, list) and bool(value) and (isinstance(value[0], Mapping) or _holds_tuples(value[0]))
    )


def _number(cell: Any, where: str) -> float:
    if isinstance(cell, str) and (word := cell.lower().removeprefix("+")) in _WORDS:
        return _WORDS[word]
    _refuse_missing(
        np.array(cell is None or cell is pd.NA or (isinstance(cell, str) and cell == "NA")), where
    )
    if not isinstance(cell, int | float | np.integer | np.floating | np.bool_) or cell == R_MISSING_INTEGER:
        raise InputError(f"{where} is {cell!r}, but Stan takes only numbers, written without quotes.")
    return float(cell)


def _refuse_missing(missing: np.ndarray, where: str) -> None:
    if missing.any():
        index = _index(np.unravel_index(missing.argmax(), missing.shape))
        raise InputError(f"{where}{index} is missing. Stan has no missing values: leave it out, or model it.")


def _index(index: tuple[Any, ...]) -> str:
    return f"[{', '.join(str(position + 1) for position in index)}]" if index else ""
