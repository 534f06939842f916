"""The look that all figures share, and their grids of panels. Nothing here touches pyplot."""

import io
import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, cast

import matplotlib as mpl
import matplotlib.figure
from matplotlib.axes import Axes
from matplotlib.gridspec import GridSpec
from matplotlib.ticker import MaxNLocator

from cogeval.output.frames import RESTS_ON_DOUBT, Frames, rests_on_doubt, unreliable
from cogeval.output.text import one_line

COLUMN = 3.4  # inches: one column of a journal's page
MAX_PANELS = 24
# For colour-blind readers: Okabe and Ito's palette, then three of Tol's. Markers differ too.
COLOURS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
    "#882255",
    "#999933",
    "#332288",
)
MARKERS = ("o", "s", "^", "D", "v", "P", "o", "X", "<", ">")
BLACK = 6  # the series that stands for no kind of model
GREY = "#6E6E6E"

Cells = list[tuple[Axes, Any]]
"""Panels, each with what it is to show."""

_STYLE: dict[Any, Any] = {
    "font.family": ["sans-serif", "DejaVu Sans"],
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 8,
    "text.parse_math": False,  # a name with two dollar signs is a name
    "text.usetex": False,
    "axes.titlesize": 8,
    "axes.titleweight": "bold",
    "axes.titlepad": 4,
    "axes.titley": 1.0,  # saves measuring the ticks to place each title
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.axisbelow": True,
    "figure.labelsize": 8,
    "figure.constrained_layout.hspace": 0.05,
    "figure.dpi": 150,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0.8,
    "legend.frameon": False,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.2,
    "legend.borderaxespad": 0.1,
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.hashsalt": "cogeval",
    **{f"{axis}tick.major.{key}": size for axis in "xy" for key, size in (("width", 0.6), ("size", 2.5))},
    **{f"{axis}tick.labelsize": 7.5 for axis in "xy"},
}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def style() -> AbstractContextManager[None]:
    """The context in which figures are drawn and saved; the user's own settings return after it."""
    return mpl.rc_context(_STYLE)


class Figure(matplotlib.figure.Figure):
    """A matplotlib figure that keeps its style when saved, and shows itself in a notebook."""

    notices: tuple[str, ...] = ()
    doubt = "† Unreliable."  # how it tells unreliable rows apart

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        """Save with embedded TrueType fonts, and at 300 dpi unless told otherwise."""
        with style():
            super().savefig(*args, **kwargs)

    def encode(self, format: str) -> bytes:
        """The contents of an SVG, PDF or PNG file, which are the same on every run."""
        file = io.BytesIO()
        self.savefig(file, format=format, metadata=_UNDATED.get(format))
        return file.getvalue()

    def freeze(self) -> None:
        """Lay the figure out once, where each saving would do it again."""
        with style():
            self.get_layout_engine().execute(self)  # type: ignore[union-attr]
        self.set_layout_engine(None)

    def finish(self, frames: Frames, source: str) -> None:
        """Put on the figure itself what must not be lost when it is copied without its caption."""
        frame = frames[source]
        notices = list(dict.fromkeys(self.notices))
        named = any("simulated" in str(name).lower() for name in set(frame.get("dataset", ())))
        if named or "recovered" in frames or "simulations" in frames:
            notices.insert(0, "Simulated data.")
        if "in_sample" in frame and frame["in_sample"].any():
            notices.append("In-sample: fits, not predictions.")
        notices += [self.doubt] * bool(unreliable(frame).any())
        notices += [RESTS_ON_DOUBT] * rests_on_doubt(frames, source)
        if notices:
            lines = textwrap.wrap(" ".join(notices), round(64 * self.get_figwidth() / COLUMN))
            self.suptitle("\n".join(lines), fontsize=7, color=GREY, x=0.99, ha="right")
            self.set_figheight(self.get_figheight() + 0.05 + 0.12 * len(lines))

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png", dpi=150)
        return file.getvalue()


def colour(index: int) -> str:
    """The colour of the series at `index`."""
    return COLOURS[index % len(COLOURS)]


def look(index: int) -> dict[str, Any]:
    """The colour and marker of the series at `index`; no two of the first 100 share both."""
    return {"color": colour(index), "marker": MARKERS[(index + index // len(COLOURS)) % len(MARKERS)]}


def wrapped(name: Any, width: int = 24) -> str:
    """A user's name as a label that leaves room for the data."""
    wrapper = textwrap.TextWrapper(width)
    wrapper.wordsep_re = re.compile(r"(\s+)|(?<=\w[_-])")  # names in code have underscores for spaces
    lines = wrapper.wrap(name := one_line(str(name)))
    # Long names often differ only at the end, so the cut is in the middle.
    return "\n".join(lines if len(lines) <= 3 else [*lines[:2], f"…{name[1 - width :]}"])


def single(height: float) -> tuple[Figure, Axes]:
    """A figure of one column's width with one panel."""
    figure = Figure((COLUMN, height), layout="constrained")
    return figure, figure.add_subplot()


def panels(
    parts: Sequence[tuple[str, Any]],
    *,
    aspect: float = 0.9,
    columns: int | None = None,
    wide: bool = False,
    **shared: Any,
) -> tuple[Figure, Cells]:
    """A titled panel for each part: up to eight fit a column, and more or `wide` ones take the page."""
    shown = parts[:MAX_PANELS]
    columns = min(len(shown), columns or (2 if len(shown) <= 8 else 4))
    rows = math.ceil(len(shown) / columns)
    width = COLUMN * (2 if wide or columns > 2 else 1)
    figure = Figure((width, 0.45 + rows * aspect * (width - 0.3) / columns), layout="constrained")
    if len(parts) > len(shown):
        figure.notices += (f"The first {len(shown)} of {len(parts)} panels.",)
    grid = figure.subplots(rows, columns, squeeze=False, **shared).ravel()
    for index in range(len(shown), len(grid)):
        grid[index].remove()
        grid[index - columns].tick_params(labelbottom=True)
    for axes, (title, _) in zip(grid, shown, strict=False):
        axes.set_title(wrapped(title, 44 if columns == 1 else 30 if wide and columns == 2 else 20))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(4 if columns > 1 else 6, steps=[1, 2, 5, 10]))
    lines = max(axes.get_title().count("\n") for axes in figure.axes)
    figure.set_figheight(figure.get_figheight() + 0.13 * rows * lines)
    return figure, [(axes, part) for axes, (_, part) in zip(grid, shown, strict=False)]


def grid_of(figure: Figure) -> GridSpec:
    """The layout of a figure from `panels`."""
    return cast(GridSpec, figure.axes[0].get_gridspec())


def set_heights(figure: Figure, heights: Sequence[float]) -> None:
    """Give each row of panels so many inches, beside those of its titles and ticks."""
    grid = grid_of(figure)
    titles = [axes.get_title().count("\n") for axes in figure.axes]
    lines = sum(max(titles[start : start + grid.ncols]) for start in range(0, len(titles), grid.ncols))
    grid.set_height_ratios(heights)
    figure.set_figheight(0.3 + 0.58 * len(heights) + 0.13 * lines + sum(heights))


def name_axes(figure: Figure, x: str, y: str = "") -> None:
    """Label the outer panels' axes."""
    places = {
        (spec.rowspan.start, spec.colspan.start): axes
        for axes in figure.axes
        if (spec := axes.get_subplotspec())
    }
    for (row, column), axes in places.items():
        if (row + 1, column) not in places:
            axes.set_xlabel(wrapped(x, 30 if (0, 1) in places else 56))
        if column == 0 and y:
            axes.set_ylabel(wrapped(y, 30 if len(places) > 1 else 40))


def legend(figure: Figure, handles: Mapping[str, Any]) -> None:
    """A key under the panels, in as many columns as fit."""
    labels = [wrapped(name, 48) for name in handles]
    columns = max(1, int(figure.get_figwidth() * 19 / (max(map(len, labels)) + 7)))
    figure.legend(list(handles.values()), labels, loc="outside lower center", ncols=min(columns, len(labels)))
    figure.set_figheight(figure.get_figheight() + 0.16 * math.ceil(len(labels) / columns))
