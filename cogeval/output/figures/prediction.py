"""Figures of a prediction benchmark."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.special import stdtrit

from cogeval.output.figures import canvas, marks
from cogeval.output.figures.canvas import Figure
from cogeval.output.frames import Frames, unreliable

BLOCKS = 8
MAX_NAMED_TASKS = 80
_KINDS = {"theory": "Theory", "baseline": "Baseline", "bound": "Upper bound", "model": "Model"}


def _ranking(frames: Frames) -> list[str]:
    """The models from most to least accurate: every figure keeps this order."""
    scored = frames["accuracy"].dropna(subset="accuracy")
    shown = scored if len(scored) else frames["accuracy"]  # if no model applies, their rows stay empty
    return list(shown.sort_values("accuracy", ascending=False, kind="stable")["model"])


def _ranked(frames: Frames, frame: pd.DataFrame) -> pd.DataFrame:
    rank = {model: index for index, model in enumerate(_ranking(frames))}
    frame = frame[frame["model"].isin(list(rank))]
    return frame.iloc[np.argsort([rank[model] for model in frame["model"]], kind="stable")]


def _measure(frames: Frames) -> str:
    measure = frames["accuracy"]["measure"].iloc[0]
    return "Accuracy" if measure == "accuracy" else f"Score ({measure})"


def _by_kind(frames: Frames, frame: pd.DataFrame, x: str) -> tuple[Figure, Axes]:
    """A row for each model, whose kind has the same colour in every figure."""
    frame = _ranked(frames, frame)
    kind_of = dict(zip(frames["accuracy"]["model"], frames["accuracy"]["kind"], strict=True))
    kinds = [_KINDS.get(kind_of[model], "Model") for model in frame["model"]]
    figure, axes, handles = marks.dot_plot(frame, list(frame["model"]), x, kinds, list(_KINDS.values()))
    if len(handles) > 1:
        canvas.legend(figure, handles)
    return figure, axes


def accuracy(frames: Frames) -> Figure:
    """Each model's accuracy."""
    frame = frames["accuracy"]
    figure, axes = _by_kind(frames, frame.assign(estimate=frame["accuracy"]), _measure(frames))
    axes.set_xlim(left=min(0, axes.get_xlim()[0]))
    return figure


def scores(frames: Frames) -> Figure:
    """Each model's Brier score and log loss."""
    frame = _ranked(frames, frames["accuracy"])
    names = list(frame["model"])
    figure = Figure((canvas.COLUMN, 0.6 + marks.rows_height(names)), layout="constrained")
    quantile = stdtrit(frame["n_participants"].max() - 1, 0.975)  # of Student's t
    for index, (score, title) in enumerate({"brier": "Brier score", "log_loss": "Log loss"}.items()):
        axes = figure.add_subplot(1, 2, index + 1, xlabel=title)
        marks.dots(
            axes, range(len(frame)), marks.with_errors(frame, score, f"{score}_error", quantile), canvas.BLACK
        )
        marks.name_rows(axes, [""] * len(names) if index else names, unreliable(frame) & (index == 0))
        axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    return figure


def differences(frames: Frames) -> Figure:
    """How far each model is behind the most accurate one."""
    frame = frames["differences"]
    frame = frame[frame["metric"] == "accuracy"]
    best = frame["model"].value_counts().idxmax()  # each pair names its more accurate model first
    frame = frame[frame["model"] == best]
    behind = frame.assign(
        model=frame["baseline"],
        estimate=-frame["estimate"],
        conf_low=-frame["conf_high"],
        conf_high=-frame["conf_low"],
    )
    figure, axes = _by_kind(frames, behind, f"{_measure(frames)} minus that of {best}")
    marks.guide(axes, x=0)
    return figure


def shares(frames: Frames) -> Figure:
    """How much of the way from chance to the bound each model gets."""
    frame = frames["shares"]
    figure, axes = _by_kind(frames, frame, f"From chance (0) to {frame['baseline'].iloc[0]} (1)")
    marks.guide(axes, x=0)
    marks.guide(axes, x=1)
    return figure


def by_validity(frames: Frames) -> Figure:
    """Accuracy on valid and on invalid tasks."""
    frame = _ranked(frames, frames["by_validity"])
    frame = frame.assign(estimate=frame["accuracy"])
    figure, _, handles = marks.dot_plot(
        frame, list(frame["model"]), _measure(frames), list(frame["validity"])
    )
    canvas.legend(figure, handles)
    return figure


def by_position(frames: Frames) -> Figure:
    """Accuracy over the course of the experiment."""
    frame = frames["by_position"]
    size = math.ceil(frame["position"].max() / BLOCKS)
    figure, axes = canvas.single(2.5)
    handles = {}
    for index, model in enumerate(_ranking(frames)):
        rows = frame[frame["model"] == model]
        block, people = (rows["position"].to_numpy() - 1) // size, rows["n_participants"].to_numpy()
        x, y = (
            np.bincount(block, people * rows[name]) / np.bincount(block, people)
            for name in ("position", "accuracy")
        )
        (handles[model],) = axes.plot(x, y, markersize=3, linewidth=0.9, **canvas.look(index))
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
    canvas.name_axes(figure, f"Trial (blocks of {size})" if size > 1 else "Trial", _measure(frames))
    canvas.legend(figure, handles)
    return figure


def by_task(frames: Frames) -> Figure:
    """Accuracy for each model and task."""
    models = _ranking(frames)
    table = frames["by_task"].pivot(index="task", columns="model", values="accuracy")[models]
    table = table.loc[table.mean(axis=1).sort_values(ascending=False, kind="stable").index]
    named = len(table) <= MAX_NAMED_TASKS
    lines = max(canvas.wrapped(task, 30).count("\n") for task in table.index) + 1 if named else 1
    figure, axes = canvas.single(1.2 + 0.1 * lines * (max(len(table), 12) if named else 25))
    low, high = min(0, table.min(axis=None)), max(1, table.max(axis=None))
    mesh = axes.pcolormesh(table.to_numpy(float), cmap="viridis", vmin=low, vmax=high, rasterized=not named)
    axes.set(xticks=[], yticks=[], ylim=(len(table), 0), ylabel="" if named else f"{len(table)} tasks")
    axes.spines[:].set_visible(False)
    for column, model in enumerate(models):
        axes.text(
            column + 0.5, -0.005 * len(table), canvas.wrapped(model), rotation=90, ha="center", va="bottom"
        )
    for row, task in enumerate(table.index if named else []):
        axes.text(
            -0.02 * len(models),
            row + 0.5,
            canvas.wrapped(task, 30),
            size=6.5,
            ha="right",
            va="center_baseline",
        )
    figure.colorbar(mesh, label=_measure(frames), shrink=0.5, ticks=[low, (low + high) / 2, high])
    return figure
