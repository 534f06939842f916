"""The stimulus space, with its categories and a fitted model's decision regions."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cogeval.output.figures import canvas
from cogeval.output.figures.canvas import Figure
from cogeval.output.frames import Frames, groups

MAX_NAMED = 20
_DESIGN = ("dataset", "condition")
_TRANSFER: dict[str, Any] = {"color": canvas.GREY, "marker": "o", "markerfacecolor": "white", "markersize": 3}


def stimulus_space(frames: Frames) -> Figure:
    """A panel for each design, or for each model fitted to it."""
    stimuli = frames["stimuli"]
    fitted = "regions" in frames and len(frames["regions"]) > 0
    parts = groups(frames["regions"], (*_DESIGN, "model")) if fitted else groups(stimuli, _DESIGN)
    total = sum(name.startswith("dim_") for name in stimuli)
    figure, cells = canvas.panels(parts, aspect=0.25 if total == 1 else 1.25 if len(parts) > 1 else 0.95)
    categories = sorted(stimuli["category"].dropna().unique())
    handles: dict[str, Any] = {}
    for axes, rows in cells:
        design = stimuli
        for key in [key for key in _DESIGN if key in rows and key in stimuli and rows[key].notna().all()]:
            design = design[design[key] == rows[key].iloc[0]]
        dimensions = [name for name in design if name.startswith("dim_")][:2]
        if fitted:
            dimensions = [rows["x_dimension"].iloc[0], rows["y_dimension"].iloc[0]]
            _regions(axes, rows, categories)
        handles |= _stimuli(axes, design, dimensions, categories)
        for axis, name in zip((axes.xaxis, axes.yaxis), dimensions, strict=False):
            name = name.removeprefix("dim_")
            axis.set_label_text(canvas.wrapped(f"Dimension {name}" if name.isdigit() else name))
    if total > 2:
        figure.notices += (f"Two of {total} dimensions.",)
    canvas.legend(figure, handles)
    return figure


def _stimuli(
    axes: Axes, design: pd.DataFrame, dimensions: list[str], categories: list[str]
) -> dict[str, Any]:
    design = design.assign(x=design[dimensions[0]], y=design[dimensions[1]] if dimensions[1:] else 0.0)
    handles = {}
    for index, category in enumerate(categories):
        if len(rows := design[design["category"] == category]):
            look: dict[str, Any] = canvas.look(index) | {
                "markersize": 5.5,
                "markeredgecolor": "white",
                "markeredgewidth": 0.4,
            }
            (handles[f"Category {category}"],) = axes.plot(rows["x"], rows["y"], linestyle="", **look)
    if len(rows := design[design["category"].isna()]):
        (handles["Transfer"],) = axes.plot(rows["x"], rows["y"], linestyle="", **_TRANSFER)
    named = design.drop_duplicates("stimulus")
    if len(named) <= MAX_NAMED and named["stimulus"].astype(str).str.len().max() <= 3:
        for name, x, y in named[["stimulus", "x", "y"]].itertuples(index=False):
            axes.annotate(canvas.wrapped(name), (x, y), (3.5, 2), textcoords="offset points", size=6)
    axes.margins(0.14)
    if np.ptp(design["x"]) / 2 < np.ptp(design["y"]) < np.ptp(design["x"]) * 2:
        axes.set_aspect("equal")  # distance is what the model is about
    if not dimensions[1:]:
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
    return handles


def _regions(axes: Axes, regions: pd.DataFrame, categories: list[str]) -> None:
    """Shade the regions of a single fit or of the group, and draw every person's boundaries."""
    fits = groups(regions, ["participant"])
    for _, rows in fits:
        shaded = len(fits) == 1 or rows["participant"].isna().all()
        rows = rows.sort_values(["y", "x"])
        x, y = rows["x"].unique(), rows["y"].unique()
        best = rows["category"].to_numpy(object).reshape(len(y), len(x))
        probability = rows["probability"].to_numpy(float).reshape(best.shape)
        for index, category in enumerate(categories):
            inside = best == category
            # With two categories the boundary is where the probability crosses a half; with more, only the
            # winner is known at each point of the grid.
            share = (
                np.where(inside, probability, 1 - probability) if len(categories) == 2 else _blurred(inside)
            )
            if shaded and share.max() > 0.5:
                axes.contourf(x, y, share, [0.5, 2], colors=canvas.colour(index), alpha=0.14)
            if share.min() < 0.5 < share.max() and (len(categories) > 2 or index == 0):
                line: dict[str, Any] = {"linewidths": 0.7} if shaded else {"linewidths": 0.35, "alpha": 0.5}
                axes.contour(x, y, share, [0.5], colors=canvas.GREY, zorder=1, **line)


def _blurred(inside: np.ndarray) -> np.ndarray:
    """The mean over each point's neighbours, which rounds off the steps of the grid."""
    padded = np.pad(inside.astype(float), 1, mode="edge")
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3)).mean(axis=(2, 3))
