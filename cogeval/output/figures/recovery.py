"""Figures of model recovery on simulated data."""

import numpy as np
import pandas as pd
from matplotlib.transforms import ScaledTranslation
from scipy import special

from cogeval.output import numbers
from cogeval.output.figures import canvas, marks, scales
from cogeval.output.figures.canvas import Figure
from cogeval.output.frames import KEYS, Frames, groups, unreliable

_PLACES = (*KEYS, "participants")
_SHARES = scales.Scale(-0.04, 1.04)


def recovery(frames: Frames) -> Figure:
    """The confusion matrix of true against selected models."""
    frame = frames["recovery"]
    models = list(dict.fromkeys([*frame["true_model"], *frame["model"]]))
    figure, cells = canvas.panels(groups(frame, _PLACES), aspect=0.72, sharex=True, sharey=True)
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
    canvas.name_axes(figure, "Selected model", "True model")
    return figure


def power(frames: Frames) -> Figure:
    """How often evidence is compelling, and how often misleading, by sample size."""
    frame = frames["power"]
    frame = frame.assign(title=[f"True: {name}" for name in frame["true_model"]])
    figure, cells = canvas.panels(groups(frame, (*KEYS, "title")), sharex=True, sharey=True)
    sizes, threshold = np.unique(frame["participants"]), numbers.plain(frame["threshold"].iloc[0])
    places = np.log(sizes) if sizes[-1] >= 8 * sizes[0] else sizes  # sizes often double
    handles = {}
    for axes, rows in cells:
        x = places[sizes.searchsorted(rows["participants"])]
        for index, (name, whom) in enumerate({"compelling": "the true", "misleading": "a wrong"}.items()):
            look, y = canvas.look(index), rows[name].to_numpy(float)
            # Side by side, since both shares are often 0.
            aside = {
                "transform": axes.transData + ScaledTranslation((index - 0.5) / 20, 0, figure.dpi_scale_trans)
            }
            line = {"color": look["color"], "linewidth": 0.8, **aside}
            axes.plot(x, y, **line)
            axes.vlines(x, *_exact_interval(rows[name], rows["n"]), **line)
            marks.points(axes, y, x, unreliable(rows), _SHARES, look | aside, upright=True)
            (handles[f"{name}: BF ≥ {threshold} for {whom} model"],) = axes.plot([], [], **look)
        axes.set_yticks(*marks.PROPORTION_TICKS)
    margin, labelled = 0.1 * (np.ptp(places) or 1), _apart(places)
    axes.set_xticks(places[labelled], map(str, sizes[labelled]))
    axes.set(xlim=(places[0] - margin, places[-1] + margin), ylim=_SHARES[:2])
    canvas.name_axes(figure, "Participants", "Share of data sets")
    canvas.legend(figure, handles)
    return figure


def _exact_interval(share: pd.Series, n: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Clopper and Pearson's."""
    hits, misses = (share * n).round(), ((1 - share) * n).round()
    low, high = special.betaincinv(hits, misses + 1, 0.025), special.betaincinv(hits + 1, misses, 0.975)
    return np.where(hits, low, 0), np.where(misses, high, 1)


def _apart(places: np.ndarray) -> list[int]:
    """The ticks whose labels do not touch."""
    kept = [0]
    for k, place in enumerate(places):
        kept += [k] * bool(place - places[kept[-1]] > 0.17 * np.ptp(places))
    return kept


def calibration(frames: Frames) -> Figure:
    """How often a model was true, against the probability that it was given."""
    figure, cells = canvas.panels(groups(frames["calibration"], _PLACES), sharex=True, sharey=True)
    handles = {}
    for axes, part in cells:
        marks.unit_square(axes)
        for index, (name, rows) in enumerate(groups(part, ["model"])):
            axes.vlines(
                rows["probability"], rows["conf_low"], rows["conf_high"], canvas.colour(index), linewidth=0.8
            )
            x, y, look = rows["probability"].to_numpy(), rows["estimate"].to_numpy(), canvas.look(index)
            marks.points(axes, y, x, unreliable(rows), _SHARES, look, upright=True)
            (handles[name],) = axes.plot([], [], linestyle="", **look)
    canvas.name_axes(figure, "Posterior probability", "Share true")
    if len(handles) > 1:
        canvas.legend(figure, handles)
    return figure
