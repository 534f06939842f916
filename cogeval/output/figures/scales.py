"""Axes for values of any size: a parameter may be negative, span magnitudes, or be estimated as huge."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from cogeval.output.numbers import MINUS

SKEW = 4  # the largest value over the median, from which positive values get a logarithmic axis


class Scale(NamedTuple):
    """The range of an axis."""

    low: float
    high: float
    log: bool = False

    def apply(self, axis: Axis, ticks: int = 4) -> None:
        """Give the axis this range, and about so many ticks."""
        name = "x" if axis is axis.axes.xaxis else "y"
        axis.axes.set(**{f"{name}scale": "log" if self.log else "linear"})
        axis.axes.set(**{f"{name}lim": (self.low, self.high)})
        if self.log:
            decades = np.log10(self.high / self.low)
            axis.set_major_locator(
                LogLocator(subs=(1, 3) if 2 * decades <= ticks else (1,), numticks=ticks + 2)
            )
            axis.set_minor_locator(NullLocator())
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}".replace("-", MINUS)))
        else:
            size = max(abs(self.low), abs(self.high))
            if max(size, 1) > 20 * (self.high - self.low) or size > 1e4:  # long labels
                ticks = max(2, ticks - 2)
            axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10], min_n_ticks=2 + (ticks > 3)))

    def clip(self, values: Any) -> np.ndarray:
        """The values, with those beyond the axis on its ends."""
        return np.clip(np.asarray(values, float), self.low, self.high)


def fitting(values: Any, others: Any = ()) -> Scale:
    """A scale for all the finite `values`, and for those of the `others` that would not crowd them."""
    arrows = np.isin([-np.inf, np.inf], others)  # an open interval needs room for its arrow
    values, others = (x[np.isfinite(x)] for x in (np.asarray(x, float).ravel() for x in (values, others)))
    values = values if len(values) else others if len(others) else np.zeros(1)
    middle = np.quantile(values, 0.5, method="lower")
    log = bool(values.min() > 0 and values.max() > max(SKEW * middle, 20 * values.min()))
    if log:
        values, others = np.log(values), np.log(others[others > 0])
    room = np.ptp(values) or abs(values[0]) or 1.0
    shown = np.append(values, others[(values.min() - room <= others) & (others <= values.max() + room)])
    margins = np.where(arrows, 0.2, 0.06) * (np.ptp(shown) or room)
    ends = np.array([shown.min(), shown.max()]) + margins * [-1, 1]
    low, high = np.exp(ends) if log else ends
    return Scale(low, high, log)
