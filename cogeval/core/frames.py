"""The columns that the tables of all results share."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

LABELS = ("dataset", "condition", "participant")
Tables = dict[str, pd.DataFrame]


def labelled(frame: pd.DataFrame, labels: Mapping[str, str | None]) -> pd.DataFrame:
    """The frame with constant columns in front."""
    return pd.concat([pd.DataFrame(labels, index=frame.index, dtype=object), frame], axis=1)


def stacked(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """One below another, with the labels first."""
    frame = pd.concat(frames, ignore_index=True)
    first = [column for column in LABELS if column in frame]
    return frame[[*first, *frame.columns.drop(first)]]


def joined(pieces: Sequence[Mapping[str, pd.DataFrame]]) -> Tables:
    """Tables of the same name, stacked."""
    names = dict.fromkeys(name for piece in pieces for name in piece)
    return {name: stacked(piece[name] for piece in pieces if name in piece) for name in names}


def doubts(reasons: Sequence[str]) -> dict[str, str | None]:
    """The columns `status` and `reason`."""
    return {"status": "unreliable" if reasons else "ok", "reason": " ".join(dict.fromkeys(reasons)) or None}
