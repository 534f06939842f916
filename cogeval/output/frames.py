"""Questions that tables, figures and the report all ask of a tidy frame."""

from collections.abc import Mapping, Sequence

import pandas as pd

Frames = Mapping[str, pd.DataFrame]

KEYS = ("dataset", "condition", "participant")


def groups(frame: pd.DataFrame, by: Sequence[str]) -> list[tuple[str, pd.DataFrame]]:
    """The rows for each combination of the columns `by`, in their order, named by those that vary."""
    varying = [name for name in by if name in frame and frame[name].nunique(dropna=False) > 1]
    if not varying:
        return [("", frame)]
    parts = frame.groupby(varying, sort=False, dropna=False, observed=True)
    return [(", ".join(str(part) for part in key if pd.notna(part)) or "Group", rows) for key, rows in parts]


def unreliable(frame: pd.DataFrame) -> pd.Series:
    """Which rows are unreliable."""
    return frame["status"] == "unreliable" if "status" in frame else pd.Series(False, frame.index)
