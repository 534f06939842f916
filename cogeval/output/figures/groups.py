"""Figures of claims about groups: which models describe people, and how parameters differ."""

from typing import Any

import pandas as pd

from cogeval.output.figures import canvas, marks, scales
from cogeval.output.figures.canvas import Figure
from cogeval.output.figures.people import panels_of_people
from cogeval.output.frames import KEYS, Frames, groups, names_of

_FITS = ("dataset", "condition", "model")


def prevalence(frames: Frames) -> Figure:
    """The share of the population that each model describes."""
    frame = frames["prevalence"]
    names, places = list(frame["model"]), list(names_of(frame, KEYS))
    figure, axes, handles = marks.dot_plot(frame, names, "Share of the population", places)
    marks.guide(axes, x=1 / frame["model"].nunique())
    axes.set_xticks(*marks.PROPORTION_TICKS)
    axes.set_xlim(-0.04, 1.04)
    if len(handles) > 1:
        canvas.legend(figure, handles)
    return figure


def inclusion(frames: Frames) -> Figure:
    """Each family's log inclusion Bayes factor."""
    frame = marks.with_errors(frames["inclusion"], "log_bf")
    names, places = list(frame["family"]), list(names_of(frame, KEYS))
    figure, axes, handles = marks.dot_plot(frame, names, "Log inclusion Bayes factor", places)
    marks.guide(axes, x=0)
    if len(handles) > 1:
        canvas.legend(figure, handles)
    return figure


def effects(frames: Frames) -> Figure:
    """For each parameter and column, a panel of its effects and one of the values that they lead to."""
    pairs = groups(frames["effects"], ("parameter", "column"))
    frame = pd.concat(rows.sort_values("quantity", kind="stable") for _, rows in pairs)
    frame = frame.assign(title=[_title(row) for row in frame.to_dict("records")])
    if "participant" in frame and frame["participant"].notna().any():
        parts = groups(frame, ("model", "title"), always="title")
        figure, cells = panels_of_people(frame, parts, ["level"], "Estimate", always="level")
    else:
        figure, cells = _panels_of_levels(frame)
    for axes, rows in cells:
        if rows["quantity"].iloc[0] == "effect":
            low, high = axes.get_xlim()
            room = 0.06 * (max(high, 0) - min(low, 0))
            scales.Scale(min(low, -room), max(high, room)).apply(axes.xaxis)
            marks.guide(axes, x=0)
    return figure


def _title(row: dict[Any, Any]) -> str:
    if row["quantity"] == "effect":
        return f"Effect of {row['column']} on {row['parameter']} ({row['scale']})"
    return f"{row['parameter']} by {row['column']}"


def _panels_of_levels(frame: pd.DataFrame) -> tuple[Figure, canvas.Cells]:
    """One below another, with a row for each level and a colour for each fit."""
    figure, cells = canvas.panels(groups(frame, ["title"], always="title"), columns=1)
    fits, handles, heights = groups(frame, _FITS), {}, []
    for axes, rows in cells:
        at, levels = pd.factorize(rows["level"].astype(object))
        scale = marks.scale_for(rows)
        for index, (name, own) in enumerate(fits):
            if (chosen := rows.index.isin(own.index)).any():
                y = at[chosen] + 0.7 * (index - (len(fits) - 1) / 2) / len(fits)
                handles[name] = marks.scaled_dots(axes, y, rows[chosen], index, scale, 3.5)
        marks.name_rows(axes, list(levels), width=20)
        axes.set_title(canvas.wrapped(rows["title"].iloc[0], 31))  # the names take up room
        scale.apply(axes.xaxis)
        heights.append(marks.rows_height(list(levels), 20) * (0.7 + 0.4 * len(fits)))
    canvas.set_heights(figure, heights)
    canvas.name_axes(figure, "Estimate")
    if len(handles) > 1:
        canvas.legend(figure, handles)
    return figure, cells
