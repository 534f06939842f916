"""Questions that tables, figures and the report all ask of a tidy frame."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

Frames = Mapping[str, pd.DataFrame]

KEYS = ("dataset", "condition", "participant")
# With KEYS, they tell the quantities apart that a person has. People may differ in their method.
SERIES = ("model", "baseline", "parameter", "column", "quantity", "level")
RESTS_ON_DOUBT = "Rests on estimates marked unreliable."


def groups(frame: pd.DataFrame, by: Sequence[str], always: str = "") -> list[tuple[str, pd.DataFrame]]:
    """The rows for each combination of the columns `by`, in order, named by `always` and those that vary."""
    varying = [x for x in by if x in frame and (x == always or frame[x].nunique(dropna=False) > 1)]
    if not varying:
        return [("", frame)]
    parts = frame.groupby(varying, sort=False, dropna=False, observed=True)
    return [(_name(dict(zip(varying, key, strict=True))), rows) for key, rows in parts]


def names_of(frame: pd.DataFrame, by: Sequence[str]) -> pd.Series:
    """For each row, the name of its group."""
    return pd.concat([pd.Series(name, rows.index, object) for name, rows in groups(frame, by)])[frame.index]


def _numbered(frame: pd.DataFrame, by: Sequence[str]) -> np.ndarray:
    """Each row's combination of the columns `by`, counted from 0 as they appear."""
    codes = [pd.factorize(frame[x], use_na_sentinel=False)[0] for x in by if x in frame]
    return pd.MultiIndex.from_arrays([np.zeros(len(frame)), *codes]).factorize()[0]


def row_of_each(frame: pd.DataFrame, value: str) -> np.ndarray:
    """The place from the top of each row's owner: in each condition the group, then its people.

    People go from the highest value of the first quantity to the lowest; later quantities break ties.
    """
    owner = _numbered(frame, KEYS)
    if "participant" not in frame:
        return owner
    series = _numbered(frame, SERIES)
    values = np.full((series.max() + 1, owner.max() + 1), np.nan)
    values[series[::-1], owner[::-1]] = frame[value].to_numpy(float)[
        ::-1
    ]  # the first of several methods or settings
    first = np.unique(owner, return_index=True)[1]
    is_person, condition = frame["participant"].notna().to_numpy()[first], _numbered(frame, KEYS[:2])[first]
    return np.lexsort([*-values[::-1], is_person, condition]).argsort()[owner]


def people_sorted(frame: pd.DataFrame, value: str) -> pd.DataFrame:
    """The rows in the order of `row_of_each`, if there are people."""
    return frame.iloc[row_of_each(frame, value).argsort(kind="stable")] if "participant" in frame else frame


def _name(key: dict[str, Any]) -> str:
    present = {column: value for column, value in key.items() if pd.notna(value)}
    if str(present.get("participant")).isdigit():  # a bare number would not say what it is
        present["participant"] = f"person {present['participant']}"
    if "participants" in present:
        present["participants"] = f"N = {present['participants']}"
    return ", ".join(map(str, present.values())) or "group"


def unreliable(frame: pd.DataFrame) -> pd.Series:
    """Which rows are unreliable."""
    return frame["status"] == "unreliable" if "status" in frame else pd.Series(False, frame.index)


def rests_on_doubt(frames: Frames, name: str) -> bool:
    """Whether a table that has no status of its own comes from estimates that are unreliable."""
    origins = [frames[x] for x in ("parameters", "accuracy") if x in frames]
    return "status" not in frames[name] and any(unreliable(frame).any() for frame in origins)


def compared(predictions: pd.DataFrame) -> pd.DataFrame:
    """The predictions that there are, but of only the first of two responses, since the second mirrors it."""
    rows = predictions.dropna(subset=["observed", "estimate"])
    for column in {"category", "response"}.intersection(rows):
        if len(responses := rows[column].dropna().unique()) == 2:
            rows = rows[rows[column] != responses[1]]
    return rows
