"""Figures of parameter recovery on simulated data."""

import numpy as np
import pandas as pd
from scipy import stats

from cogeval.output.figures import canvas, marks, scales
from cogeval.output.figures.canvas import Figure
from cogeval.output.frames import RESTS_ON_DOUBT, Frames, groups


def _panels(frame: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    return groups(frame, ("dataset", "condition", "level", "parameter"), always="parameter")


def recovered(frames: Frames) -> Figure:
    """Estimates against true values."""
    figure, cells = canvas.panels(_panels(frames["recovered"]), aspect=1.05)
    for axes, rows in cells:
        true = rows["true_value"].to_numpy(float)
        scale = scales.fitting(true if np.ptp(true) else [*true, *rows["estimate"]], rows["estimate"])
        for axis in (axes.xaxis, axes.yaxis):
            scale.apply(axis, 4 if cells[1:] else 6)
        marks.against(axes, true, rows, "estimate", scale)
    canvas.name_axes(figure, "True value", "Estimate")
    return figure


def ranks(frames: Frames) -> Figure:
    """Histograms of the true values' ranks among the posterior draws (Talts et al., 2018)."""
    figure, cells = canvas.panels(_panels(frames["recovered"]), aspect=0.8)
    for axes, rows in cells:
        bins = int(np.clip(len(rows) // 10, 4, 20))
        counts, edges = np.histogram(rows["rank"], bins, (0, 1))
        # Bonferroni's correction makes the band hold for all bars at once.
        low, high = stats.binom.interval(1 - 0.05 / bins, len(rows), 1 / bins)
        band = axes.axhspan(low, high, color=canvas.GREY, alpha=0.2, linewidth=0)
        line = axes.stairs(counts, edges, baseline=None, color=canvas.colour(0), linewidth=1.3)
        marks.guide(axes, y=len(rows) / bins)
        axes.set(xlim=(0, 1), ylim=(0, 1.1 * max(high, counts.max())))
        axes.set_xticks(*marks.PROPORTION_TICKS)
        axes.locator_params(axis="y", integer=True)
    canvas.name_axes(figure, "Rank of the true value", "Fits")
    canvas.legend(figure, {"ranks": line, "95% band of uniform ranks": band})
    figure.doubt = RESTS_ON_DOUBT
    return figure
