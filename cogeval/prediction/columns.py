"""A file's columns beside the choice itself: those known before the response, and those hidden until then."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.arguments import as_list
from cogeval.core.errors import InputError
from cogeval.prediction.trials import COLUMNS, FEATURE, OUTCOME
from cogeval.reading.files import Table, read_table
from cogeval.reading.table import header_key

RESERVED = (*COLUMNS, "count")  # an extra column of such a name would take that role when read back


def text_column(table: Table, column: str, required: bool = True) -> pd.Categorical:
    """A column of labels."""
    return pd.Categorical.from_codes(*table.factor(column, required))


def number_column(table: Table, column: str, required: bool = True) -> np.ndarray:
    """A column of numbers, as integers if all are whole."""
    return _narrowed(_numbers(table, column, required))


def _numbers(table: Table, column: str, required: bool = True) -> np.ndarray:
    """TRUE and FALSE are 1 and 0."""
    try:
        return table.numbers(column, required)
    except InputError:
        codes, labels = table.factor(column, required)
        if not {label.lower() for label in labels} <= {"true", "false"}:
            raise
        return np.array([*(label.lower() == "true" for label in labels), np.nan])[codes]


def any_column(table: Table, column: str, required: bool = False) -> Any:
    """Numbers if the column has nothing else, and otherwise labels."""
    try:
        return number_column(table, column, required)
    except InputError:
        return text_column(table, column, required)


def _narrowed(values: np.ndarray) -> np.ndarray:
    return values.astype(np.int64) if np.all((values % 1 == 0) & (np.abs(values) < 2**53)) else values


def read_known(
    table: Table, tasks: pd.Series, features: Any, taken: Collection[str]
) -> tuple[pd.DataFrame, list[str]]:
    """The block and features of each row, and the columns that gave them. Those `taken` have another role."""
    if isinstance(features, pd.DataFrame | Path) or (isinstance(features, str) and not table.find(features)):
        known, used = _feature_table(table, tasks, features), []
    else:
        used = [table.require(str(name)) for name in as_list(features)]
        if features is None:
            used = [column for column in table.columns if FEATURE.match(column)]
        for column in filter(OUTCOME.match, used):
            raise InputError(
                f"{table.name}: the column {column!r} cannot be a feature, since an outcome may give away "
                "the response. If people saw it before they responded, rename it."
            )
        known = _features(table, used)
    if (block := table.find("block")) and block not in {*taken, *used}:
        known.insert(0, "block", any_column(table, block, required=True))
        used.append(block)
    return known, used


def _features(table: Table, columns: Sequence[str]) -> pd.DataFrame:
    names = [_plain(column if FEATURE.match(column) else f"feature_{column}") for column in columns]
    _refuse_twins(table, columns, names)
    values = {name: _numbers(table, column) for name, column in zip(names, columns, strict=True)}
    return pd.DataFrame(values, index=range(len(table)))


def _feature_table(trials: Table, tasks: pd.Series, source: Any) -> pd.DataFrame:
    """Each trial's features, from a table with a row for each task."""
    table = read_table(source, expected=["task", "stimulus", "dim_*", "feature_*"])
    key = table.find("task") or table.find("stimulus") or table.require("task")
    columns = [column for column in table.columns if FEATURE.match(column)]
    columns = columns or [column for column in table.columns if column != key]
    if not columns:
        raise InputError(f"{table.name} has no features: it needs columns of numbers beside {key!r}.")
    values, names = _features(table, columns), table.text(key)
    for row, column in np.argwhere(values != values.groupby(names).transform("first"))[:1]:
        cause = f"task {names[row]!r} has another value in an earlier row, but a task has one set of features"
        raise table.error(row, columns[column], cause)
    by_task = values.groupby(names).first()
    position = by_task.index.get_indexer(tasks.cat.categories)[tasks.cat.codes]
    for row in np.flatnonzero(position < 0)[:1]:
        raise trials.error(row, None, f"task {tasks[row]!r} has no features in {table.name}")
    return by_task.iloc[position].reset_index(drop=True)


def read_hidden(
    table: Table, columns: Sequence[str], options: Collection[str], responses: pd.Series
) -> pd.DataFrame:
    """The condition, the outcomes and any other `columns`, under their standard names."""
    suffixes = table.prefixed("outcome")
    paid = {c: option for c in columns if c in suffixes and (option := _option(suffixes[c], options))}
    names = [f"outcome_{paid[c]}" if c in paid else _hidden_name(c) for c in columns]
    _refuse_twins(table, columns, names)
    hidden = {
        name: number_column(table, column, required=False) if column in paid else any_column(table, column)
        for name, column in zip(names, columns, strict=True)
    }
    if paid and "outcome" not in hidden and set(responses.cat.categories) <= set(options):
        outcome = np.full(len(table), np.nan)
        for option in paid.values():
            outcome = np.where(responses == option, hidden[f"outcome_{option}"], outcome)
        hidden["outcome"] = _narrowed(outcome)
    return pd.DataFrame(hidden, index=responses.index)


def options_from_outcomes(table: Table) -> list[str]:
    """The options that the columns `outcome_<option>` of a design name; none if that is in doubt.

    An empty cell may mean that the option was not on offer, and `outcome_A_delay` is no option.
    """
    named = table.prefixed("outcome")
    if len(named) < 2 or any("_" in header_key(name).strip("_") for name in named.values()):
        return []
    try:
        paid = np.column_stack([table.numbers(column) for column in named])
        given = table.numbers("outcome", required=False) if table.find("outcome") else paid[:, 0]
    except InputError:
        return []
    # Beside an `outcome` that is none of them, they describe that outcome.
    return list(named.values()) if ((given == paid.T).any(axis=0) | np.isnan(given)).all() else []


def _option(name: str, options: Collection[str]) -> str | None:
    """The option that a header names: programs change the case and spaces of headers."""
    alike = [name] if name in options else [one for one in options if header_key(one) == header_key(name)]
    return alike[0] if len(alike) == 1 else None


def _hidden_name(column: str) -> str:
    key = header_key(column)
    if key in RESERVED or FEATURE.match(column):
        return f"other_{column}"
    if key in ("condition", "outcome"):
        return key
    return _plain(column) if OUTCOME.match(column) else column


def _plain(name: str) -> str:
    """`feature_pA` as it is, but `Feature Gain` as `feature_gain`."""
    return name if re.fullmatch(r"[a-z]+_\w+", name) else header_key(name)


def _refuse_twins(table: Table, columns: Iterable[str], names: Iterable[str]) -> None:
    first: dict[str, str] = {}
    for column, name in zip(columns, names, strict=True):
        if first.setdefault(name, column) != column:
            raise InputError(
                f"{table.name}: both {first[name]!r} and {column!r} could be {name!r}. Rename one."
            )
