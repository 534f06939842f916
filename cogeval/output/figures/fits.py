"""Figures of a fitted model."""

import statistics
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from cogeval.output.figures import canvas, marks, scales
from cogeval.output.figures.canvas import Figure
from cogeval.output.figures.people import panels_of_people
from cogeval.output.frames import Frames, compared, groups, people_sorted

MAX_COLOURED = 6  # people
MIN_BIN = 15  # points
FEW_TRIALS = 10  # with fewer, an observed proportion is mostly noise
_FITS = ("dataset", "condition", "model")


def predictions(frames: Frames) -> Figure:
    """Observed against predicted proportions, or values of each observed variable."""
    frame = frames["predictions"]
    figure, cells = canvas.panels(groups(frame, (*_FITS, "variable"), always="variable"), aspect=0.95)
    handles: dict[str, Line2D] = {}
    for axes, part in cells:
        rows = compared(part)
        trials = rows.get("n", pd.Series(np.nan, rows.index)).astype(float)
        if trials.notna().all():
            scale = scales.Scale(-0.04, 1.04)
            marks.unit_square(axes)
        else:
            scale = scales.fitting(rows[["observed", "estimate", "conf_low", "conf_high"]])
            for axis in (axes.xaxis, axes.yaxis):
                scale.apply(axis, 4 if cells[1:] else 6)
        marks.against(axes, rows["estimate"], rows, "observed", scale)
        if len(rows) >= 2 * MIN_BIN and not trials.median() >= FEW_TRIALS:
            handles["mean of similar predictions"] = _binned(axes, rows)
    what = "" if "variable" in frame else " proportion"
    canvas.name_axes(figure, f"Predicted{what}", f"Observed{what}")
    if handles:
        canvas.legend(figure, handles)
    return figure


def _binned(axes: Axes, rows: pd.DataFrame) -> Line2D:
    """Single choices are all 0 or 1, and only their means show a misfit."""
    edges = np.quantile(rows["estimate"], np.linspace(0, 1, min(10, len(rows) // MIN_BIN) + 1)[1:-1])
    bins = rows.assign(gap=rows["observed"] - rows["estimate"]).groupby(edges.searchsorted(rows["estimate"]))
    x, y, half = bins["estimate"].mean(), bins["observed"].mean(), 2 * bins["gap"].sem()
    axes.vlines(x, y - half, y + half, canvas.colour(1), linewidth=0.9, zorder=3)
    return axes.plot(x, y, linestyle="", markersize=3, zorder=3, **canvas.look(1))[0]


def densities(frames: Frames) -> Figure:
    """Each parameter's prior, and its posterior if there is one."""
    frame = frames["densities"]
    frame = frame.iloc[pd.factorize(frame["parameter"])[0].argsort(kind="stable")]  # rivals side by side
    parts = groups(frame, (*_FITS, "parameter"))
    figure, cells = canvas.panels(parts, aspect=0.8)
    handles: dict[tuple[int, str], Line2D] = {}
    everyone = []
    if "participant" in frame and "parameters" in frames:  # in the order of their estimates
        everyone = list(people_sorted(frames["parameters"], "estimate")["participant"].unique())
    for axes, rows in cells:
        handles |= _distributions(axes, rows, everyone if 1 < len(everyone) <= MAX_COLOURED else [])
    fitted = (frame["distribution"] == "posterior").any()
    names = frame["parameter"].unique()
    canvas.name_axes(
        figure, names[0] if len(names) == 1 else "Value", "Density" if fitted else "Prior density"
    )
    if len(handles) > 1:
        canvas.legend(figure, {name: line for (_, name), line in sorted(handles.items())})
    return figure


def priors(frames: Frames) -> Figure:
    """The attention study's prior on the first weight, on the same axes for every condition."""
    frame = frames["densities"]
    figure, cells = canvas.panels(groups(frame, _FITS), aspect=0.8, sharex=True, sharey=True)
    for axes, rows in cells:
        _distributions(axes, rows, [])
    axes.set(xlim=(0, 1), ylim=(0, 1.05 * frame["density"].max()))
    axes.set_xticks(*marks.PROPORTION_TICKS)
    canvas.name_axes(figure, f"Attention to {frame['parameter'].iloc[0].removeprefix('w_')}", "Prior density")
    return figure


def _distributions(axes: Axes, frame: pd.DataFrame, coloured: list[Any]) -> dict[tuple[int, str], Line2D]:
    """Lines by their place and name in the key. `coloured` are the people who have a colour of their own."""
    shown = "posterior" if (frame["distribution"] == "posterior").any() else "prior"
    people, handles = groups(frame[frame["distribution"] == shown], ["participant"], "participant"), {}
    for name, rows in people:
        index = int(pd.Index(coloured).isin(rows["participant"]).argmax()) if coloured else 0
        style: dict[str, Any] = {"color": canvas.colour(index)}
        style |= {"linewidth": 0.4, "alpha": 0.6} if people[1:] and not coloured else {}
        (handles[index, name if coloured else shown],) = axes.plot(rows["value"], rows["density"], **style)
        if len(people) == 1:
            axes.fill_between(rows["value"], rows["density"], color=style["color"], alpha=0.2, linewidth=0)
    for rows in _distinct(frame[frame["distribution"] != shown]):
        (handles[MAX_COLOURED, "prior"],) = axes.plot(
            rows["value"], rows["density"], "--", color=canvas.GREY, zorder=3
        )
    # A prior that is unbounded at 0, or one person's spike, would flatten all the other curves.
    peak = statistics.median(rows["density"].max() for _, rows in people)
    axes.set_ylim(0, 1.08 * min(frame["density"].max(), 3 * peak))
    axes.margins(x=0)
    return handles


def _distinct(priors: pd.DataFrame) -> list[pd.DataFrame]:
    """People who share a prior each have a stretch of it, and their dashes would merge into a solid line."""
    people = [rows for _, rows in groups(priors, ["participant"]) if len(rows)]
    whole = priors.sort_values("value")
    kept = whole.iloc[:: max(1, len(people))]
    for rows in people:
        joint = np.interp(rows["value"], kept["value"], kept["density"])
        if np.abs(joint - rows["density"]).mean() > 0.2 * rows["density"].mean():
            return people
    return [kept] if people else []


def parameters(frames: Frames) -> Figure:
    """Each parameter's estimates and intervals."""
    return _by_parameter(frames["parameters"], "Estimate")


def true_parameters(frames: Frames) -> Figure:
    """The values that data were simulated from."""
    frame = frames["true_parameters"]
    return _by_parameter(
        frame.assign(estimate=frame["value"], conf_low=np.nan, conf_high=np.nan), "True value"
    )


def _by_parameter(frame: pd.DataFrame, x: str) -> Figure:
    return panels_of_people(frame, groups(frame, ["parameter"], always="parameter"), ["model"], x)[0]
