"""Figures of model recovery on simulated data."""

import numpy as np

from cogeval.output import numbers
from cogeval.output.figures import canvas, marks
from cogeval.output.figures.canvas import Figure
from cogeval.output.frames import KEYS, Frames, groups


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
            error = (row["conf_high"] - row["conf_low"]) / numbers.INTERVAL_WIDTH
            places = max(1, numbers.decimals(error, 2))
            text = numbers.fixed(row["estimate"], places, True)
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
