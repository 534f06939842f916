"""Parameters as users read them: named, and with c in the units of the data."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from cogeval.gcm.data import Design
from cogeval.gcm.likelihood import Values
from cogeval.gcm.parts import SCALARS, Part

Task = Callable[[], dict[str, pd.DataFrame]]
"""One independent piece of a fit, which gives its rows of each table."""


def names(setting: str, design: Design) -> list[str]:
    """The parameters that an argument of the model stands for."""
    if setting == "attention":
        return [f"w_{name}" for name in design.dimensions]
    return [f"b_{name}" for name in design.categories] if setting == "bias" else [setting]


def free_settings(parts: Sequence[Part]) -> list[str]:
    """The arguments whose values are not the same all over the prior."""

    def varies(name: str) -> bool:
        blocks = [part.blocks[name] for part in parts]
        return any(b.size for b in blocks) or len({b.value(np.empty((0, 1))).tobytes() for b in blocks}) > 1

    return list(filter(varies, parts[0].blocks))


def free_names(parts: Sequence[Part]) -> list[str]:
    return [name for setting in free_settings(parts) for name in names(setting, parts[0].design)]


def named(part: Part, points: np.ndarray) -> pd.DataFrame:
    """A row for each point, and a column for each parameter, the fixed ones too."""
    values = dict(part.values(points))
    values["c"] = values["c"] / part.unit ** values["p"]
    columns = {}
    for setting, value in values.items():
        rows = np.exp(value) if value.ndim == 2 else [value]
        for name, row in zip(names(setting, part.design), rows, strict=True):
            columns[name] = np.broadcast_to(row, len(points))
    return pd.DataFrame(columns)


def values_of(frame: pd.DataFrame, design: Design) -> Values:
    """The inverse of `named`, for a space in the units of the data."""
    values = {name: frame[name].to_numpy(float) for name in SCALARS}
    values = {name: x[:1] if name in ("r", "p") and np.ptp(x) == 0 else x for name, x in values.items()}
    weights = {name: frame[names(name, design)].to_numpy(float).T for name in ("attention", "bias")}
    with np.errstate(divide="ignore"):
        return values | {name: np.log(x) for name, x in weights.items()}


def labelled(frame: pd.DataFrame, labels: Mapping[str, str | None]) -> pd.DataFrame:
    """The frame with constant columns in front."""
    return pd.concat([pd.DataFrame(labels, index=frame.index, dtype=object), frame], axis=1)


def joined(pieces: Sequence[Mapping[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """Tables of the same name, one below another, with the labels first."""
    tables = {}
    for name in dict.fromkeys(name for piece in pieces for name in piece):
        frame = pd.concat([piece[name] for piece in pieces if name in piece], ignore_index=True)
        first = [column for column in ("dataset", "condition", "participant") if column in frame]
        tables[name] = frame[[*first, *frame.columns.drop(first)]]
    return tables


def doubts(reasons: Sequence[str]) -> dict[str, str | None]:
    """The columns `status` and `reason`."""
    return {"status": "unreliable" if reasons else "ok", "reason": " ".join(dict.fromkeys(reasons)) or None}
