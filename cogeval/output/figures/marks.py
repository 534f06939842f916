"""Ways of showing estimates that several figures use."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from cogeval.output.figures.canvas import GREY, Figure, look, single, wrapped
from cogeval.output.figures.scales import Scale, fitting
from cogeval.output.frames import unreliable

PROPORTION_TICKS = [0, 0.25, 0.5, 0.75, 1], ["0", ".25", ".50", ".75", "1"]
MAX_ROWS = 80
MAX_BARS = 100  # in one cloud of points
ROW_HEIGHT, TIGHT_ROW_HEIGHT = 0.17, 0.125  # inches
MAX_LOOSE = 24  # rows
_ON_EDGE: dict[str, Any] = {"linestyle": "", "clip_on": False, "in_layout": False}


def with_errors(frame: pd.DataFrame, estimate: str, error: str = "error", times: float = 2) -> pd.DataFrame:
    """`frame` with the column `estimate` and the interval that is `times` its error each way."""
    centre, half = frame[estimate].astype(float), times * frame[error].astype(float)
    return frame.assign(estimate=centre, conf_low=centre - half, conf_high=centre + half)


def dots(axes: Axes, y: Any, frame: pd.DataFrame, series: int = 0) -> Line2D:
    """Points at `estimate` with bars from `conf_low` to `conf_high`; unreliable ones are hollow."""
    y, x, doubtful = np.asarray(y, float), frame["estimate"].to_numpy(float), unreliable(frame).to_numpy(bool)
    ends = frame[["conf_low", "conf_high"]].to_numpy(float)
    # One broken line draws several times faster than a collection of bars.
    bars = np.column_stack([ends, np.full(len(x), np.nan)]).ravel()
    axes.plot(bars, np.repeat(y, 3), color=look(series)["color"], solid_capstyle="butt")
    (line,) = axes.plot(x[~doubtful], y[~doubtful], linestyle="", **look(series))
    if doubtful.any():
        axes.plot(x[doubtful], y[doubtful], linestyle="", markerfacecolor="white", **look(series))
    return line


def scale_for(frame: pd.DataFrame) -> Scale:
    """An axis for the reliable estimates with their intervals, and for others that are near."""
    numbers = frame[["estimate", "conf_low", "conf_high"]]
    trusted = numbers[~unreliable(frame)]
    return fitting(trusted if len(trusted) else numbers, numbers)


def scaled_dots(axes: Axes, y: Any, frame: pd.DataFrame, series: int, scale: Scale, size: float) -> Line2D:
    """`dots` on an axis that not all of them need fit. An interval that leaves it ends in an arrow."""
    figure, y, style = cast(Figure, axes.figure), np.asarray(y, float), look(series) | {"markersize": size}
    ends = frame[["conf_low", "conf_high"]].to_numpy(float)
    bars = np.column_stack([scale.clip(ends), np.full(len(y), np.nan)]).ravel()
    axes.plot(bars, np.repeat(y, 3), color=style["color"], linewidth=size / 4, solid_capstyle="butt")
    for end, leaves, way in (
        (scale.low, ends[:, 0] < scale.low, -1),
        (scale.high, ends[:, 1] > scale.high, 1),
    ):
        head = Path([(-way, 0.6), (0, 0), (-way, -0.6)])
        arrow: dict[str, Any] = (
            style | _ON_EDGE | {"marker": head, "markersize": 4 + size, "fillstyle": "none"}
        )
        axes.plot(np.full(leaves.sum(), end), y[leaves], **arrow)
        figure.notices += ("Arrows: the interval is open, or leaves the axis.",) * bool(leaves.any())
    points(axes, frame["estimate"].to_numpy(float), y, unreliable(frame), scale, style)
    return Line2D([], [], linestyle="", **look(series))


def points(
    axes: Axes, values: Any, at: Any, doubtful: Any, scale: Scale, style: Any, *, upright: bool = False
) -> None:
    """Unreliable values are hollow, and those beyond the scale are triangles on its ends."""
    figure, side = cast(Figure, axes.figure), (values > scale.high) * 1 - (values < scale.low)
    shapes, doubtful = (style["marker"], *("^v" if upright else "><")), np.asarray(doubtful, bool)
    for beyond, hollow in sorted(set(zip(side.tolist(), doubtful.tolist(), strict=True))):
        chosen = (side == beyond) & (doubtful == hollow)
        own = style | {"marker": shapes[beyond]} | ({"markerfacecolor": "white"} if hollow else {})
        place = (at[chosen], scale.clip(values[chosen]))
        axes.plot(*place[:: 1 if upright else -1], **own | _ON_EDGE)
    figure.notices += ("Triangles on an edge lie beyond it.",) * bool(side.any())
    figure.doubt = "Hollow points are unreliable."


def name_rows(axes: Axes, names: Sequence[Any], doubtful: Any = False, width: int = 24) -> None:
    """Name the rows 0, 1, ... from the top, each with a faint line to guide the eye."""
    marks = np.where(np.broadcast_to(doubtful, len(names)), "†", "")
    axes.set_yticks([])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.spines["left"].set_visible(False)
    across = axes.get_yaxis_transform()
    guides = np.tile([0, 1, np.nan], len(names)), np.repeat(np.arange(len(names)), 3)
    axes.add_artist(Line2D(*guides, transform=across, color="#E6E6E6", linewidth=0.5, zorder=0))
    for row, (name, mark) in enumerate(zip(names, marks, strict=True)):
        # Plain text, because a tick is five artists.
        axes.text(-0.02, row, wrapped(name, width) + mark, transform=across, ha="right", va="center_baseline")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))


def rows_height(names: Sequence[Any], width: int = 24) -> float:
    """The inches that rows with these names need."""
    lines = max(wrapped(name, width).count("\n") for name in names)
    return len(names) * ((ROW_HEIGHT if len(names) <= MAX_LOOSE else TIGHT_ROW_HEIGHT) + 0.15 * lines)


def dot_plot(
    frame: pd.DataFrame, names: Sequence[Any], x: str, series: Sequence[str], order: Sequence[str] = ()
) -> tuple[Figure, Axes, dict[str, Line2D]]:
    """A row for each distinct name, in which the points of different series stand one above the other.

    Series take their colours in `order`, or else as they come.
    """
    row, rows = pd.factorize(np.asarray(names, dtype=object))
    # Rows are sorted, so the first ones alone would be no fair sample.
    kept, total = np.linspace(0, len(rows) - 1, min(len(rows), MAX_ROWS)).round().astype(int), len(rows)
    row, rows = pd.Index(kept).get_indexer(pd.Index(row)), list(rows[kept])
    kind, kinds = pd.factorize(np.asarray(series, dtype=object))
    crowd = int(np.bincount(row[row >= 0]).max())
    figure, axes = single(0.6 + rows_height(rows) * (1 + 0.3 * (crowd - 1)))
    if total > MAX_ROWS:
        figure.notices += (f"{MAX_ROWS} of {total} rows, evenly spaced from the first to the last.",)
    y = row + ((kind - (len(kinds) - 1) / 2) * 0.6 / len(kinds) if crowd > 1 else 0)
    handles = {}
    for index, name in enumerate(kinds):
        chosen = (kind == index) & (row >= 0)
        handles[name] = dots(axes, y[chosen], frame[chosen], order.index(name) if order else index)
    doubtful = np.isin(range(len(rows)), row[unreliable(frame).to_numpy(bool)])
    name_rows(axes, rows, doubtful)
    taken = max(len(line) for name in rows for line in wrapped(name).split("\n"))
    axes.set_xlabel(wrapped(x, min(40, 52 - taken)))
    figure.set_figheight(figure.get_figheight() + 0.12 * axes.get_xlabel().count("\n"))
    return figure, axes, handles


def guide(axes: Axes, *, x: float | None = None, y: float | None = None) -> None:
    """A dashed line at a value that estimates are to be read against."""
    line: dict[str, Any] = {"color": GREY, "linewidth": 0.6, "linestyle": (0, (4, 3)), "zorder": 1}
    if x is not None:
        axes.axvline(x, **line)
    if y is not None:
        axes.axhline(y, **line)


def band(axes: Axes, x: Any, frame: pd.DataFrame, colour: str, **line: Any) -> Line2D:
    """A line through `estimate` in a band from `conf_low` to `conf_high`."""
    axes.fill_between(x, frame["conf_low"], frame["conf_high"], color=colour, alpha=0.22, linewidth=0)
    return axes.plot(x, frame["estimate"], color=colour, **line)[0]


def against(axes: Axes, x: Any, frame: pd.DataFrame, y: str, scale: Scale) -> None:
    """The column `y` against `x`, on one scale, with the line on which they agree and any legible bars."""
    x, values = np.asarray(x, float), frame[y].to_numpy(float)
    axes.plot(scale[:2], scale[:2], color=GREY, linewidth=0.6, zorder=1)
    axes.set_box_aspect(1)
    if few := len(frame) <= MAX_BARS:
        ends = scale.clip(frame[["conf_low", "conf_high"]]).T
        axes.vlines(x, *ends, color=GREY, linewidth=0.5, alpha=0.5, zorder=1)
    size = {"markersize": 3} if few else {"markersize": 2, "markeredgewidth": 0.4, "alpha": 0.5}
    points(axes, values, x, unreliable(frame), scale, look(0) | size, upright=True)


def unit_square(axes: Axes) -> None:
    """Proportions against proportions, with the diagonal on which they agree."""
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.6, zorder=1)
    axes.set_xticks(*PROPORTION_TICKS)
    axes.set_yticks(*PROPORTION_TICKS)
    axes.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04), box_aspect=1)
