"""Reading trials from CCOBRA's format or a plain table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.errors import InputError
from cogeval.prediction.choices import read_choices
from cogeval.prediction.columns import any_column, number_column, read_hidden, read_known, text_column
from cogeval.prediction.trials import (
    FEATURE,
    MAX_TRIALS,
    OUTCOME,
    WRITTEN,
    Domain,
    Trials,
    code_trials,
    options_in,
)
from cogeval.reading.files import Table, read_table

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

    `lenient` takes all that CCOBRA runs: responses that are not among the choices, any numbering, and
    further columns whose names mean nothing.
    """
    expected = [column for names in NAMES.values() for column in names]
    expected += ["count", "block", "outcome", "outcome_*", "feature_*", *filter(None, given.values())]
    table = read_table(source, expected=expected)
    columns = _find_columns(table, given, lenient)
    taken = {*columns.values(), *filter(None, map(table.find, WRITTEN))}
    if "response" in columns and _is_empty(table, columns["response"]):
        del columns["response"]
    _require_roles(table, columns)
    counts = _counts(table, columns["count"]) if "count" in columns else None

    rows, domain, notes = read_choices(table, columns, domains, lenient)
    rows["participant"] = text_column(table, columns["participant"]) if "participant" in columns else "1"
    if "trial" in columns:
        rows["trial"] = number_column(table, columns["trial"])
    if lenient:
        known = pd.DataFrame(index=rows.index)
        extra = known.assign(**{c: any_column(table, c) for c in table.columns if c not in taken})
    else:
        known, used = read_known(table, rows["task"], features, taken)
        others = [column for column in table.columns if column not in {*taken, *used}]
        extra = read_hidden(table, others, options_in(rows), rows["response"])

    # Like trials may also come as a row each, which is how `tidy` gives them.
    counted = counts is not None and bool(
        counts.max() > 1 or pd.concat([rows, known, extra], axis=1)[counts > 0].duplicated().any()
    )
    if "participant" not in columns:
        _check_one_person(table, columns, pd.concat([rows, known, extra.filter(["condition"])], axis=1))
    if "trial" in columns and not (lenient or counted):
        notes += _check_numbering(table, rows if counts is None else rows[counts > 0], columns["trial"])
    if counts is not None:
        each = np.repeat(np.arange(len(rows)), counts)
        rows, known, extra = (frame.take(each).reset_index(drop=True) for frame in (rows, known, extra))
        notes += [f"Each row was read as so many like trials as its {columns['count']!r} says."] * counted
    if "trial" not in columns:
        rows["trial"] = rows.groupby("participant", observed=True).cumcount() + 1
    trials = code_trials(
        rows,
        name or ("trials" if isinstance(source, pd.DataFrame) else Path(source).stem),
        domain=domain,
        known=known,
        extra=extra,
        listed="options" in columns or "response" not in columns,
    )
    return replace(
        trials,
        ordered="trial" in columns or counts is None,
        counted=counted,
        header=table.columns,
        notes=(*notes, *_varying(trials), *_unchosen(trials)),
    )


def _find_columns(table: Table, given: Mapping[str, str | None], lenient: bool) -> dict[str, str]:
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
    for role in ("response_type",) if lenient else ("response_type", "count"):
        if (column := table.find(role)) and column not in columns.values():
            columns[role] = column
    return columns


def _is_empty(table: Table, column: str) -> bool:
    """Whether it holds nothing but empty cells and R's NA."""
    return not len(table.factor(column, required=False, labels=())[1])


def _require_roles(table: Table, columns: Mapping[str, str]) -> None:
    """Counts need no order and may be one person's. A design needs none of the roles."""
    needed = ("task",) if "count" in columns else ("participant", "trial", "task")
    for role in needed if "response" in columns else ():
        if role not in columns:
            raise _no_column(table, role)


def _no_column(table: Table, role: str, cause: str = "") -> InputError:
    return InputError(
        f"{table.name} has no column {role!r}{cause}. It has: {', '.join(table.columns)}. "
        f"Rename one, or name it with read_trials(..., {role}=)."
    )


def _counts(table: Table, column: str) -> np.ndarray:
    counts = table.integers(column, minimum=0)
    for row in np.flatnonzero(counts.cumsum(dtype=float) > MAX_TRIALS)[:1]:
        cause = f"the counts up to here exceed the limit of {MAX_TRIALS:,} trials"
        raise table.error(row, column, f"{cause}. If the column does not count like trials, rename it")
    if not counts.any():
        raise InputError(f"{table.name} has no trials: every {column!r} is 0.")
    return counts


def _check_one_person(table: Table, columns: Mapping[str, str], cells: pd.DataFrame) -> None:
    """A repeated trial, or a second count of the same thing, suggests people under another header."""
    if "count" in columns or "trial" in columns:
        repeated = cells.duplicated(None if "count" in columns else "trial")
        for row in np.flatnonzero(repeated)[:1]:
            raise _no_column(table, "participant", f", but row {table.rows[row]} repeats an earlier one")


def _check_numbering(table: Table, rows: pd.DataFrame, column: str) -> list[str]:
    """A few repeated numbers are slips of the software; many mean that people or blocks were mixed up."""
    repeated = rows.duplicated(["participant", "trial"])
    if not repeated.any():
        return []
    by_person = repeated.groupby(rows["participant"], observed=True)
    often = repeated & (by_person.transform("mean") > 0.25) & (by_person.transform("sum") > 2)
    faulty = often | rows.duplicated(["participant", "trial", "task"])
    if faulty.any():
        row = int(faulty.idxmax())
        raise table.error(
            row,
            column,
            f"participant {rows['participant'][row]} has trial {rows['trial'][row]} more than once. Remove "
            "duplicated rows, give different people different ids, and number trials through all blocks",
        )
    return [f"{repeated.sum()} trials repeat a trial number of their person; they keep the file's order."]


def _varying(trials: Trials) -> list[str]:
    names = [name for name in trials.known if FEATURE.match(name) and name not in trials.design.feature_names]
    note = f"These features vary within a task, so built-in models do not use them: {', '.join(names)}."
    return [note] if names else []


def _unchosen(trials: Trials) -> list[str]:
    """Without listed options, one that nobody chose cannot be told from another kind of outcome."""
    paid = {"outcome", *(f"outcome_{option}" for option in trials.options)}
    names = [name for name in trials.extra if OUTCOME.match(name) and name not in paid]
    note = f"Nobody chose what {', '.join(names)} names. If that is an option, list it in a column 'options'."
    return [note] if names and not trials.listed and trials.outcomes is not None else []
