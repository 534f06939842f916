"""Figures of marginal likelihoods and Bayes factors."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from cogeval.output import numbers
from cogeval.output.csv_files import column_type
from cogeval.output.figures import canvas, marks
from cogeval.output.figures.canvas import Figure
from cogeval.output.frames import KEYS, Frames, groups, unreliable
from cogeval.output.tables import contrast, label

_SETTINGS = {"attention.presentations": "Presentations of each exemplar"}


def _row_names(frame: pd.DataFrame, by: tuple[str, ...]) -> list[str]:
    names = pd.Series("", frame.index)
    for name, rows in groups(frame, by):
        names[rows.index] = name or rows["model"].astype(str)
    return list(names)


def _with_contrast(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(contrast=list(map(contrast, frame["model"], frame["baseline"])))


def _by_method(frame: pd.DataFrame, names: list[str], x: str) -> tuple[Figure, Axes]:
    figure, axes, handles = marks.dot_plot(
        frame, names, x, [label("method", each) for each in frame["method"]]
    )
    if len(handles) > 1:
        canvas.legend(figure, handles)
    return figure, axes


def evidence(frames: Frames) -> Figure:
    """Log marginal likelihoods."""
    frame = marks.with_errors(frames["evidence"], "log_ml")
    figure, axes = _by_method(frame, _row_names(frame, (*KEYS, "model")), "Log marginal likelihood")
    axes.xaxis.set_major_locator(MaxNLocator(3))  # these labels are long
    return figure


def _log_bayes_factors(frame: pd.DataFrame) -> Figure:
    frame = _with_contrast(frame)
    contrasts = frame["contrast"].unique()
    x = f"Log Bayes factor, {contrasts[0]}" if len(contrasts) == 1 else "Log Bayes factor"
    figure, axes = _by_method(frame, _row_names(frame, (*KEYS, "contrast")), x)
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
    frame = _with_contrast(marks.with_errors(frames["validation"], "estimate"))
    frame["title"] = [
        f"{label('quantity', q)}: {c}" for q, c in zip(frame["quantity"], frame["contrast"], strict=True)
    ]
    parts = [(name or rows["title"].iloc[0], rows) for name, rows in groups(frame, (*KEYS, "title"))]
    figure, cells = canvas.panels(parts, columns=1 if len(parts) <= 4 else 2)
    columns = 1 if len(parts) <= 4 else 2
    height = 0.5 + 0.15 * max(len(rows) for _, rows in cells)
    figure.set_size_inches(canvas.COLUMN * columns, 0.1 + height * -(-len(cells) // columns))
    for (axes, rows), (title, _) in zip(cells, parts, strict=False):
        axes.set_title(canvas.wrapped(title, 38))
        marks.dots(axes, range(len(rows)), rows, int(rows["quantity"].iloc[0] == "log_bf"))
        marks.name_rows(axes, [label("method", each) for each in rows["method"]], unreliable(rows), 32)
        axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        for value in rows.loc[rows["method"].isin(rows["reference"]), "estimate"].dropna():
            marks.guide(axes, x=value)
        for row in np.flatnonzero(rows["estimate"].isna()).tolist():
            where = axes.get_yaxis_transform()
            axes.text(0.02, row, rows["status"].iloc[row], transform=where, **_ASIDE)
    return figure


_ASIDE: dict[str, Any] = {
    "color": canvas.GREY,
    "style": "italic",
    "size": 7,
    "va": "center",
    "bbox": {"color": "white", "pad": 1},
}


def sensitivity(frames: Frames) -> Figure:
    """The log Bayes factor over the values of a setting, beside the published one if there is one."""
    frame = _with_contrast(marks.with_errors(frames["sensitivity"], "log_bf"))
    setting = str(frame["setting"].iloc[0])
    contrasts = frame["contrast"].unique()
    y = f"Log Bayes factor, {contrasts[0]}" if len(contrasts) == 1 else "Log Bayes factor"
    series = groups(frame, (*KEYS, "contrast"))
    crowded = len(series) > len(canvas.COLOURS)
    figure, axes = canvas.single(2.7)
    frame["x"] = _setting_axis(axes, frame["value"])
    handles: dict[str, Any] = {}
    for index, (name, rows) in enumerate(series):
        rows = frame.loc[rows.index].sort_values("x")
        look = canvas.look(0 if crowded else index)
        line = {"linewidth": 0.5, "alpha": 0.6} if crowded else {"marker": look["marker"], "markersize": 3}
        handles[name] = marks.band(axes, rows["x"], rows, look["color"], **line)
        for x, value in rows.loc[unreliable(rows), ["x", "estimate"]].itertuples(index=False):
            axes.annotate("†", (x, value), (2, 3), textcoords="offset points")
        if "published" in frames:
            printed = frames["published"].query("quantity == 'log_bf' and dataset == @name")["printed"]
            for value in printed:
                axes.axhline(value, color=look["color"], linewidth=0.9, linestyle=":")
    if "published" in frames:
        (handles["published"],) = axes.plot([], [], color=canvas.GREY, linewidth=0.9, linestyle=":")
    axes.axhline(0, color=canvas.GREY, linewidth=0.6, zorder=1)
    canvas.name_axes(figure, _SETTINGS.get(setting, setting), y)
    if len(handles) > 1 and not crowded:
        canvas.legend(figure, handles)
    return figure


def _setting_axis(axes: Axes, values: pd.Series) -> np.ndarray:
    """Set up the axis for names, for numbers, or for numbers that span magnitudes; return the positions."""
    if column_type(values) == "text":
        positions, names = pd.factorize(values)
        labels = [canvas.wrapped(name) for name in names]
        axes.set_xticks(range(len(names)), labels, rotation=30, ha="right", rotation_mode="anchor")
        return positions
    if values.min() > 0 and values.max() >= 20 * values.min():
        axes.set_xscale("log")
        few = values.max() < 1000 * values.min()
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if few else (1,)))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    return values.to_numpy(float)


def recovery(frames: Frames) -> Figure:
    """The confusion matrix of true against selected models."""
    frame = frames["recovery"]
    models = list(dict.fromkeys([*frame["true_model"], *frame["model"]]))
    figure, cells = canvas.panels(groups(frame, KEYS), aspect=0.72, sharex=True, sharey=True)
    for axes, rows in cells:
        shares = np.full((len(models), len(models)), np.nan)
        for row in rows.to_dict("records"):
            x, y = models.index(row["model"]), models.index(row["true_model"])
            shares[y, x] = row["estimate"]
            text = numbers.fixed(row["estimate"], max(1, numbers.decimals(row["error"], 2)), True)
            text += "†" * (row["status"] == "unreliable")
            axes.text(
                x, y, text, ha="center", va="center", color="white" if row["estimate"] > 0.55 else "black"
            )
        centres, names = np.arange(len(models)), [canvas.wrapped(name, 14) for name in models]
        axes.pcolormesh(centres, centres, shares, cmap="Blues", vmin=-0.05, vmax=1.1, edgecolors="white")
        axes.set_xticks(centres, names, rotation=0 if len(models) * len(cells) <= 3 else 90)
        axes.set_yticks(centres, names)
        axes.set_ylim(len(models) - 0.5, -0.5)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    canvas.name_axes(figure, "Selected model", "Model that simulated the data")
    return figure


def calibration(frames: Frames) -> Figure:
    """How often a model was true, against the probability that it was given."""
    figure, cells = canvas.panels(groups(frames["calibration"], KEYS), sharex=True, sharey=True)
    handles = {}
    for axes, part in cells:
        marks.unit_square(axes)
        for index, (name, rows) in enumerate(groups(part, ["model"])):
            axes.vlines(
                rows["probability"], rows["conf_low"], rows["conf_high"], canvas.colour(index), linewidth=0.8
            )
            (handles[name],) = axes.plot(
                rows["probability"], rows["estimate"], linestyle="", **canvas.look(index)
            )
    canvas.name_axes(figure, "Posterior model probability", "Share true in the simulations")
    if len(handles) > 1:
        canvas.legend(figure, handles)
    return figure
