"""Questions that tables, figures and the report all ask of a tidy frame."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

Frames = Mapping[str, pd.DataFrame]

KEYS = ("dataset", "condition", "participant")
RESTS_ON_DOUBT = "Rests on estimates marked unreliable."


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
