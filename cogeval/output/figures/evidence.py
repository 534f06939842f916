"""Figures of marginal likelihoods and Bayes factors."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from cogeval.output.csv_files import column_type
from cogeval.output.figures import canvas, marks
from cogeval.output.figures.canvas import Figure
from cogeval.output.frames import KEYS, Frames, groups, names_of, people_sorted, unreliable
from cogeval.output.tables import contrast, label

MIN_SPAN = 0.02
_SETTINGS = {"attention.presentations": "Presentations of each exemplar"}
_ASIDE: dict[str, Any] = {
    "color": canvas.GREY,
    "style": "italic",
    "size": 7,
    "va": "center",
    "bbox": {"color": "white", "pad": 1},
}


def _row_names(frame: pd.DataFrame, by: tuple[str, ...]) -> list[str]:
    return [name or str(model) for name, model in zip(names_of(frame, by), frame["model"], strict=True)]


def _with_contrast(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(contrast=list(map(contrast, frame["model"], frame["baseline"])))


def _dot_plot(frame: pd.DataFrame, rows: tuple[str, ...], x: str) -> tuple[Figure, Axes]:
    """A series for each method; with one method a row, for each of the last of `rows` if others vary."""
    frame = people_sorted(frame, "estimate")
    series = [label("method", each) for each in frame["method"]]
    if len(groups(frame, rows)) == len(frame) and len(groups(frame, rows[:-1])) > 1:
        rows, series = rows[:-1], list(frame[rows[-1]])
    figure, axes, handles = marks.dot_plot(frame, _row_names(frame, rows), x, series)
    if len(handles) > 1:
        canvas.legend(figure, handles)
    return figure, axes


def _log_scale_axis(axes: Axes) -> None:
    """Few ticks, since they are long, and no zooming in on differences that no table would show."""
    low, high = axes.get_xlim()
    half = max(high - low, MIN_SPAN) / 2
    axes.set_xlim((low + high) / 2 - half, (low + high) / 2 + half)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=3))


def _bayes_factor_label(frame: pd.DataFrame) -> str:
    contrasts = frame["contrast"].unique()
    return f"Log Bayes factor, {contrasts[0]}" if len(contrasts) == 1 else "Log Bayes factor"


def evidence(frames: Frames) -> Figure:
    """Log marginal likelihoods."""
    frame = marks.with_errors(frames["evidence"], "log_ml")
    figure, axes = _dot_plot(frame, (*KEYS, "model"), "Log marginal likelihood")
    _log_scale_axis(axes)
    return figure


def _log_bayes_factors(frame: pd.DataFrame, *first: str) -> Figure:
    frame = _with_contrast(frame)
    figure, axes = _dot_plot(frame, (*first, *KEYS, "contrast"), _bayes_factor_label(frame))
    marks.guide(axes, x=0)
    return figure


def bayes_factors(frames: Frames) -> Figure:
    """Log Bayes factors."""
    return _log_bayes_factors(marks.with_errors(frames["bayes_factors"], "log_bf"))


def comparison(frames: Frames) -> Figure:
    """Each model's log Bayes factor over the baseline."""
    frame = marks.with_errors(frames["comparison"], "log_bf", "log_bf_error")
    rivals = frame["model"].astype(str) != frame["baseline"].astype(str)
    return _log_bayes_factors(frame[rivals] if rivals.any() else frame)


def forest(frames: Frames) -> Figure:
    """Every method's estimate of each quantity."""
    frame = _with_contrast(people_sorted(marks.with_errors(frames["validation"], "estimate"), "estimate"))
    frame["title"] = [
        f"{label('quantity', q)}: {c}" for q, c in zip(frame["quantity"], frame["contrast"], strict=True)
    ]
    parts = [(name or rows["title"].iloc[0], rows) for name, rows in groups(frame, (*KEYS, "title"))]
    columns = 1 if len(parts) <= 4 else 2
    figure, cells = canvas.panels(parts, columns=columns)
    height = 0.5 + 0.15 * max(len(rows) for _, rows in cells)
    figure.set_size_inches(canvas.COLUMN * columns, 0.1 + height * -(-len(cells) // columns))
    for (axes, rows), (title, _) in zip(cells, parts, strict=False):
        axes.set_title(canvas.wrapped(title, 38))
        marks.dots(axes, range(len(rows)), rows, int(rows["quantity"].iloc[0] == "log_bf"))
        marks.name_rows(axes, [label("method", each) for each in rows["method"]], unreliable(rows), 32)
        for value in rows.loc[rows["method"].isin(rows["reference"]), "estimate"].dropna():
            marks.guide(axes, x=value)
        for row in np.flatnonzero(rows["estimate"].isna()).tolist():
            where = axes.get_yaxis_transform()
            axes.text(0.02, row, rows["status"].iloc[row], transform=where, **_ASIDE)
        _log_scale_axis(axes)
    return figure


def sensitivity(frames: Frames) -> Figure:
    """The log Bayes factor over the values of a setting, beside the published one if there is one."""
    frame = _with_contrast(marks.with_errors(frames["sensitivity"], "log_bf"))
    setting = str(frame["setting"].iloc[0])
    if column_type(frame["value"]) == "text":
        return _log_bayes_factors(frame, "value")
    series = groups(people_sorted(frame, "estimate"), (*KEYS, "contrast"))
    crowded = len(series) > len(canvas.COLOURS)
    figure, axes = canvas.single(2.7)
    _setting_axis(axes, frame["value"])
    handles: dict[str, Any] = {}
    for index, (name, rows) in enumerate(series):
        rows = rows.sort_values("value")
        look = canvas.look(0 if crowded else index)
        line = {"linewidth": 0.5, "alpha": 0.6} if crowded else {"marker": look["marker"], "markersize": 3}
        handles[name] = marks.band(axes, rows["value"], rows, look["color"], **line)
        for x, value in rows.loc[unreliable(rows), ["value", "estimate"]].itertuples(index=False):
            axes.annotate("†", (x, value), (2, 3), textcoords="offset points")
        if "published" in frames:
            printed = frames["published"].query("quantity == 'log_bf' and dataset == @name")["printed"]
            for value in printed:
                axes.axhline(value, color=look["color"], linewidth=0.9, linestyle=":")
    if "published" in frames:
        (handles["published"],) = axes.plot([], [], color=canvas.GREY, linewidth=0.9, linestyle=":")
    axes.axhline(0, color=canvas.GREY, linewidth=0.6, zorder=1)
    canvas.name_axes(figure, _SETTINGS.get(setting, setting), _bayes_factor_label(frame))
    if crowded:
        figure.notices += (f"A line for each of {len(series)} cases.",)
    elif len(handles) > 1:
        canvas.legend(figure, handles)
    return figure


def _setting_axis(axes: Axes, values: pd.Series) -> None:
    """A logarithmic axis for values that span magnitudes."""
    if values.min() > 0 and values.max() >= 20 * values.min():
        axes.set_xscale("log")
        few = values.max() < 1000 * values.min()
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if few else (1,)))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
