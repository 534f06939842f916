"""One tidy frame as a CSV file that loses nothing."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from cogeval.core.errors import InputError

CHUNK_ROWS = 500_000  # bounds the memory that writing adds
MANY_NUMBERS = 50_000
_TYPES = {"boolean": "logical", "integer": "integer", "floating": "number", "mixed-integer-float": "number"}
_POLARS = {"text": pl.String, "number": pl.Float64, "integer": pl.Int64, "logical": pl.Boolean}


def column_type(column: pd.Series) -> str:
    """The type that run.json records: text, number, integer or logical."""
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    return _TYPES.get(pd.api.types.infer_dtype(values), "text")


def describe(frame: pd.DataFrame) -> dict[str, Any]:
    """What a reader must know to get `frame` back from its file."""
    return {
        "rows": len(frame),
        "columns": {name: column_type(frame[name]) for name in frame},
        "dtypes": {name: str(frame[name].dtype) for name in frame},
    }


def write_frame(frame: pd.DataFrame, path: Path) -> None:
    """Write text unchanged, missing values as empty fields, and numbers to 17 digits.

    R's parser misreads the shortest exact form of about one double in 20,000, and none with 17 digits.
    """
    types = describe(frame)["columns"]
    with path.open("wb") as file:
        for start in range(0, max(len(frame), 1), CHUNK_ROWS):
            chunk = frame.iloc[start : start + CHUNK_ROWS]
            fields = pl.DataFrame({name: _fields(chunk[name], kind) for name, kind in types.items()})
            fields.write_csv(file, include_header=start == 0, float_scientific=True, float_precision=16)


def _fields(column: pd.Series, kind: str) -> pl.Series:
    """Each distinct value is spelled once, which is what makes long tables of trials quick."""
    codes, levels = pd.factorize(column)
    if kind == "number" and len(levels) > MANY_NUMBERS and np.isfinite(levels.to_numpy(float)).all():
        return pl.Series(column.to_numpy(float), nan_to_null=True)
    if kind == "number":
        spelled = [_number(value) for value in levels.tolist()]
    elif kind == "logical":
        spelled = ["TRUE" if value else "FALSE" for value in levels]
    else:
        spelled = [str(value) for value in levels.tolist()]
    return pl.Series([None, *spelled], dtype=pl.String).gather(codes + 1)


def _number(value: float) -> str:
    # readr counts leading zeros among the 18 digits that it reads, so small numbers take an exponent.
    return f"{value:.16e}" if 0 < abs(value) < 0.1 else f"{value:.17g}".replace("inf", "Inf")


def read_frame(path: Path, description: Mapping[str, Any]) -> pd.DataFrame:
    """The frame that `write_frame` wrote and `describe` described."""
    types = description["columns"]
    try:
        table = pl.read_csv(
            path, schema_overrides={name: _POLARS[kind] for name, kind in types.items()}, glob=False
        )
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path} cannot be read: {str(error).splitlines()[0]}") from error
    if table.columns != list(types) or table.height != description["rows"]:
        raise InputError(
            f"{path} was changed after it was written: run.json records {description['rows']} rows with the "
            f"columns {', '.join(types)}. Write the results again."
        )
    return pd.DataFrame({name: _column(table[name], description["dtypes"][name]) for name in types})


def _column(values: pl.Series, dtype: str) -> pd.Series:
    if values.dtype != pl.String:
        plain = values.to_list() if values.has_nulls() and values.dtype != pl.Float64 else values.to_numpy()
        return pd.Series(plain, dtype=dtype)
    levels = values.drop_nulls().unique(maintain_order=True)
    codes = values.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    if dtype == "category":
        return pd.Series(pd.Categorical.from_codes(codes, levels.to_list()))
    return pd.Series(np.array([*levels, None], dtype=object)[codes], dtype=dtype)
