"""Questions that tables, figures and the report all ask of a tidy frame."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

Frames = Mapping[str, pd.DataFrame]

KEYS = ("dataset", "condition", "participant")


def groups(frame: pd.DataFrame, by: Sequence[str], always: str = "") -> list[tuple[str, pd.DataFrame]]:
    """The rows for each combination of the columns `by`, in order, named by `always` and those that vary."""
    varying = [x for x in by if x in frame and (x == always or frame[x].nunique(dropna=False) > 1)]
    if not varying:
        return [("", frame)]
    parts = frame.groupby(varying, sort=False, dropna=False, observed=True)
    return [(_name(dict(zip(varying, key, strict=True))), rows) for key, rows in parts]


def _name(key: dict[str, Any]) -> str:
    present = {column: value for column, value in key.items() if pd.notna(value)}
    if str(present.get("participant")).isdigit():  # a bare number would not say what it is
        present["participant"] = f"person {present['participant']}"
    return ", ".join(map(str, present.values())) or "group"


def unreliable(frame: pd.DataFrame) -> pd.Series:
    """Which rows are unreliable."""
    return frame["status"] == "unreliable" if "status" in frame else pd.Series(False, frame.index)


def without_mirror(predictions: pd.DataFrame) -> pd.DataFrame:
    """The predictions, but of only the first of two categories, since the second mirrors it."""
    categories = predictions["category"].unique()
    return predictions[predictions["category"] == categories[0]] if len(categories) == 2 else predictions
