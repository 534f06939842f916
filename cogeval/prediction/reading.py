"""Reading trials from CCOBRA's format or a plain table."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.arguments import as_list
from cogeval.core.errors import InputError
from cogeval.prediction.choices import read_choices
from cogeval.prediction.trials import COLUMNS, FEATURE, WRITTEN, Domain, Trials, code_trials
from cogeval.reading.files import Table, read_table
from cogeval.reading.table import header_key

# Each role's usual names. CCOBRA's come last, but have priority in a file that has them all.
NAMES = {
    "participant": ("participant", "subject", "id"),
    "trial": ("trial", "sequence"),
    "task": ("stimulus", "task"),
    "response": ("response",),
    "options": ("options", "choices"),
}


def read_trials(
    source: Any,
    given: Mapping[str, str | None],
    features: Any,
    name: str | None,
    domains: Sequence[Domain],
    lenient: bool = False,
) -> Trials:
    """Trials from a path or frame. `given` names the columns of some roles.

    `lenient` takes all that CCOBRA runs: responses that are not among the choices, and any numbering.
    """
    expected = [column for names in NAMES.values() for column in names]
    table = read_table(source, expected=expected + [column for column in given.values() if column])
    columns = _find_columns(table, given)
    rows = pd.DataFrame({"participant": text_column(table, columns["participant"])})
    rows["trial"] = _numbers(table, columns["trial"])
    choices, domain, notes = read_choices(table, columns, domains, lenient)
    rows = pd.concat([rows, choices], axis=1)
    if not lenient:
        notes += _check_numbering(table, rows, columns["trial"])
    task_features, feature_columns = _features(table, rows["task"], features)
    used = {*columns.values(), *feature_columns, *(table.find(column) for column in WRITTEN)}
    extra = {
        f"other_{column}" if header_key(column) in COLUMNS else column: _extra(table, column)
        for column in table.columns
        if column not in used
    }
    return code_trials(
        rows,
        name or ("trials" if isinstance(source, pd.DataFrame) else Path(source).stem),
        domain=domain,
        features=task_features,
        extra=pd.DataFrame(extra, index=rows.index),
        listed="options" in columns,
        notes=notes,
    )


def text_column(table: Table, column: str, required: bool = True) -> pd.Categorical:
    """A column of labels."""
    return pd.Categorical.from_codes(*table.factor(column, required))


def _find_columns(table: Table, given: Mapping[str, str | None]) -> dict[str, str]:
    ccobra = all(table.find(names[-1]) for names in NAMES.values())
    columns = {}
    for role, names in NAMES.items():
        candidates = [
            column for name in (names[-1:] if ccobra else (role, *names)) if (column := table.find(name))
        ]
        if wanted := given.get(role):
            columns[role] = table.require(str(wanted))
        elif candidates:
            columns[role] = candidates[0]
        elif role != "options":
            raise InputError(
                f"{table.name} has no column {role!r}. It has: {', '.join(table.columns)}. "
                f"Rename one, or name it with read_trials(..., {role}=)."
            )
    if column := table.find("response_type"):
        columns["response_type"] = column
    return columns


def _numbers(table: Table, column: str, required: bool = True) -> np.ndarray:
    values = table.numbers(column, required)
    return values.astype(np.int64) if np.all((values % 1 == 0) & (np.abs(values) < 2**53)) else values


def _extra(table: Table, column: str) -> Any:
    try:
        return _numbers(table, column, required=False)
    except InputError:  # not a column of numbers
        return text_column(table, column, required=False)


def _check_numbering(table: Table, rows: pd.DataFrame, column: str) -> list[str]:
    """A few repeated numbers are slips of the software; many mean that people or blocks were mixed up."""
    repeated = rows.duplicated(["participant", "trial"])
    if not repeated.any():
        return []
    by_person = repeated.groupby(rows["participant"], observed=True)
    often = repeated & (by_person.transform("mean") > 0.25) & (by_person.transform("sum") > 2)
    faulty = often | rows.duplicated(["participant", "trial", "task"])
    if faulty.any():
        row = int(faulty.argmax())
        raise table.error(
            row,
            column,
            f"participant {rows['participant'][row]} has trial {rows['trial'][row]} more than once. Remove "
            "duplicated rows, give different people different ids, and number trials through all blocks",
        )
    return [f"{repeated.sum()} trials repeat a trial number of their person; they keep the file's order."]


def _features(table: Table, tasks: pd.Series, features: Any) -> tuple[pd.DataFrame | None, list[str]]:
    """Features by task, from the file's columns or a table of their own; and the file's columns used."""
    if isinstance(features, pd.DataFrame | Path) or (isinstance(features, str) and not table.find(features)):
        return _feature_table(table, tasks, features), []
    columns = [table.require(str(name)) for name in as_list(features)]
    if features is None:
        columns = [column for column in table.columns if FEATURE.match(column)]
    return (_by_task(table, tasks, columns) if columns else None), columns


def _feature_table(trials: Table, tasks: pd.Series, source: Any) -> pd.DataFrame:
    table = read_table(source, expected=["task", "stimulus", "dim_*", "feature_*"])
    key = table.find("task") or table.find("stimulus") or table.require("task")
    columns = [column for column in table.columns if FEATURE.match(column)]
    columns = columns or [column for column in table.columns if column != key]
    if not columns:
        raise InputError(f"{table.name} has no features: it needs columns of numbers beside {key!r}.")
    features = _by_task(table, pd.Series(text_column(table, key)), columns)
    absent = ~tasks.isin(features.index)
    if absent.any():
        row = int(absent.argmax())
        raise trials.error(row, None, f"task {tasks[row]!r} has no features in {table.name}")
    return features


def _by_task(table: Table, tasks: pd.Series, columns: Sequence[str]) -> pd.DataFrame:
    values = pd.DataFrame({column: table.numbers(column) for column in columns})
    by_task = values.groupby(tasks, observed=True)
    for row, column in np.argwhere(values != by_task.transform("first"))[:1]:
        cause = f"task {tasks[row]!r} has another value in an earlier row, but a task has one set of features"
        raise table.error(row, columns[column], cause)
    features = by_task.first()
    return features.set_axis(features.index.astype(object))
