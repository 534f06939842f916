"""Figures of a fitted model of categorization."""

import statistics
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cogeval.output.figures import canvas, marks
from cogeval.output.figures.canvas import Figure
from cogeval.output.frames import KEYS, Frames, groups, unreliable, without_mirror

MAX_BARS = 100
_FITS = ("dataset", "condition", "model")


def predictions(frames: Frames) -> Figure:
    """Observed against predicted proportions."""
    figure, cells = canvas.panels(groups(frames["predictions"], _FITS), aspect=0.95, sharex=True, sharey=True)
    for axes, part in cells:
        rows = without_mirror(part)
        marks.unit_square(axes)
        few = len(rows) <= MAX_BARS
        if few:
            axes.vlines(rows["estimate"], rows["conf_low"], rows["conf_high"], canvas.GREY, linewidth=0.6)
        size = {"markersize": 3} if few else {"markersize": 2, "alpha": 0.4, "markeredgewidth": 0}
        axes.plot(rows["estimate"], rows["observed"], linestyle="", **canvas.look(0) | size)
    canvas.name_axes(figure, "Predicted proportion", "Observed proportion")
    return figure


def densities(frames: Frames) -> Figure:
    """Each parameter's prior, and its posterior if there is one."""
    frame = frames["densities"]
    frame = frame.iloc[pd.factorize(frame["parameter"])[0].argsort(kind="stable")]  # rivals side by side
    parts = groups(frame, (*_FITS, "parameter"))
    figure, cells = canvas.panels(parts, aspect=0.8)
    handles: dict[str, Line2D] = {}
    for axes, rows in cells:
        handles |= _distributions(axes, rows)
    fitted = "posterior" in handles
    names = frame["parameter"].unique()
    canvas.name_axes(
        figure, names[0] if len(names) == 1 else "Value", "Density" if fitted else "Prior density"
    )
    if len(handles) > 1:
        canvas.legend(figure, handles)
    return figure


def priors(frames: Frames) -> Figure:
    """The attention study's prior on the first weight, on the same axes for every condition."""
    frame = frames["densities"]
    figure, cells = canvas.panels(groups(frame, _FITS), aspect=0.8, sharex=True, sharey=True)
    for axes, rows in cells:
        _distributions(axes, rows)
    axes.set(xlim=(0, 1), ylim=(0, 1.05 * frame["density"].max()))
    axes.set_xticks(*marks.PROPORTION_TICKS)
    canvas.name_axes(figure, f"Attention to {frame['parameter'].iloc[0].removeprefix('w_')}", "Prior density")
    return figure


def _distributions(axes: Axes, frame: pd.DataFrame) -> dict[str, Line2D]:
    shown = "posterior" if (frame["distribution"] == "posterior").any() else "prior"
    handles, peaks = {}, []
    for name, part in frame.groupby("distribution", observed=True, sort=False):
        people = groups(part, ["participant"])
        style: dict[str, Any] = {"color": canvas.GREY, "linestyle": "--", "zorder": 3}
        if name == shown:
            style = {"color": canvas.colour(0)} | ({"linewidth": 0.4, "alpha": 0.6} if people[1:] else {})
            peaks = [rows["density"].max() for _, rows in people]
        for _, rows in people:
            (handles[str(name)],) = axes.plot(rows["value"], rows["density"], **style)
        if name == shown and len(people) == 1:
            axes.fill_between(part["value"], part["density"], color=style["color"], alpha=0.2, linewidth=0)
    # A prior that is unbounded at 0, or one person's spike, would flatten all the other curves.
    axes.set_ylim(0, 1.08 * min(frame["density"].max(), 3 * statistics.median(peaks)))
    axes.margins(x=0)
    return handles


def parameters(frames: Frames) -> Figure:
    """Each parameter's estimate and interval, in a row for each fit."""
    frame = frames["parameters"]
    parts = [(str(name), rows) for name, rows in frame.groupby("parameter", observed=True, sort=False)]
    fits = groups(frame, (*KEYS, "model"))
    names = [name or str(rows["model"].iloc[0]) for name, rows in fits[: marks.MAX_ROWS]]
    row = pd.concat([pd.Series(index, rows.index) for index, (_, rows) in enumerate(fits)])
    figure, cells = canvas.panels(parts, columns=4)
    if len(fits) > len(names):
        figure.notices += (f"The first {len(names)} of {len(fits)} rows.",)
    doubtful = [unreliable(rows).any() for _, rows in fits[: len(names)]]
    for axes, rows in cells:
        marks.dots(axes, row[rows.index], rows)
        first = axes.get_subplotspec().is_first_col()  # type: ignore[union-attr]
        marks.name_rows(axes, names if first else [""] * len(names), doubtful if first else False, 18)
        axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    grid_rows = cells[0][0].get_gridspec().nrows  # type: ignore[union-attr]
    figure.set_figheight(0.3 + grid_rows * (0.5 + 0.8 * marks.rows_height(names)))
    canvas.name_axes(figure, "Estimate", "")
    return figure
