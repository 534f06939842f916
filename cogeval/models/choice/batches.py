"""Many people and parameter values as the rows of one batch.

Given the parameters, the stretches between restarts of the state are independent. So these episodes are rows
of a batch too, which then takes only as many steps as the longest has trials. Without learning, each distinct
trial is an episode.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from cogeval.models.choice.functions import Arrays
from cogeval.models.parts import Part, Values

ROWS = 2**15  # of a batch, so that its arrays stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Episodes:
    """Runs of trials, the longest first."""

    starts: np.ndarray
    lengths: np.ndarray
    weights: np.ndarray  # how many each stands for
    member: np.ndarray  # the place, among `trials`, of each trial that they were made from

    @classmethod
    def of(cls, rows: np.ndarray, fresh: np.ndarray) -> Self:
        """Of these trials, with a new one at each that is `fresh`."""
        first = np.flatnonzero(fresh)
        lengths = np.diff(first, append=len(rows))
        order = np.argsort(-lengths, kind="stable")
        places = (lengths[order].cumsum() - lengths[order])[np.argsort(order)]
        member = (places - first).repeat(lengths) + np.arange(len(rows))
        return cls(rows[first[order]], lengths[order], np.ones(len(first), int), member)

    @classmethod
    def distinct(cls, rows: np.ndarray, kinds: np.ndarray) -> Self:
        """One trial of each kind."""
        _, first, member, weights = np.unique(
            kinds, return_index=True, return_inverse=True, return_counts=True
        )
        return cls(rows[first], np.ones(len(first), int), weights, member)

    @property
    def trials(self) -> np.ndarray:
        """Episode after episode."""
        return (self.starts - self.offsets).repeat(self.lengths) + np.arange(self.lengths.sum())

    @property
    def offsets(self) -> np.ndarray:
        return self.lengths.cumsum() - self.lengths


@dataclass(frozen=True, eq=False)
class Points:
    """Sets of parameter values. Each parameter's array is its width x `count`."""

    count: int
    values: Arrays

    @classmethod
    def of(cls, values: Values, count: int | None = None) -> Self:
        """With weights in place of their logs."""
        count = count or max((x.shape[-1] for x in values.values()), default=1)
        own = {name: np.exp(x) if x.ndim == 2 else x[None] for name, x in values.items()}
        return cls(count, {name: np.broadcast_to(x, (len(x), count)) for name, x in own.items()})

    @classmethod
    def from_scores(cls, parts: Sequence[Part], scores: np.ndarray) -> Self:
        """For normal scores (points x the largest part's size), under each part in turn."""
        return cls.joined(
            [cls.of(x.values(x.from_scores(scores[:, : x.size])[0]), len(scores)) for x in parts]
        )

    @classmethod
    def joined(cls, several: Sequence[Self]) -> Self:
        values = {name: np.hstack([one.values[name] for one in several]) for name in several[0].values}
        return cls(sum(one.count for one in several), values)

    def __getitem__(self, chosen: np.ndarray | slice) -> Self:
        count = len(range(self.count)[chosen] if isinstance(chosen, slice) else chosen)
        return type(self)(count, {name: x[:, chosen] for name, x in self.values.items()})


@dataclass(frozen=True, eq=False)
class Batch:
    """Episodes, the longest first, each on `repeats` rows in a row. There is a point for each row."""

    starts: np.ndarray
    lengths: np.ndarray
    repeats: np.ndarray
    points: Points

    @classmethod
    def crossing(cls, episodes: Episodes, chosen: np.ndarray | slice, points: Points) -> Self:
        """Each of the chosen episodes at each point."""
        count = len(starts := episodes.starts[chosen])
        tiled = Points(count * points.count, {name: np.tile(x, count) for name, x in points.values.items()})
        return cls(starts, episodes.lengths[chosen], np.full(count, points.count), tiled)

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> tuple[Self, np.ndarray | slice]:
        """One batch, and where its rows were among theirs."""
        starts, lengths, repeats = np.hstack([[one.starts, one.lengths, one.repeats] for one in batches])
        points = Points.joined([one.points for one in batches])
        if (np.diff(lengths) <= 0).all():
            return cls(starts, lengths, repeats, points), slice(None)
        order, rows = np.argsort(-lengths, kind="stable"), np.argsort(-lengths.repeat(repeats), kind="stable")
        return cls(starts[order], lengths[order], repeats[order], points[rows]), rows

    def row(self, row: int) -> Self:
        own = np.searchsorted(self.repeats.cumsum(), [row], side="right")
        return type(self)(self.starts[own], self.lengths[own], np.ones(1, int), self.points[row : row + 1])


def pieces(episodes: Episodes, points: Points, rows: int) -> Iterator[tuple[slice, slice, Batch]]:
    """Batches of at most so many rows, each after the episodes and the points that it crosses."""
    width = max(1, min(points.count, rows))
    for first in range(0, points.count, width):
        for top in range(0, len(episodes.starts), rows // width):
            own, some = slice(top, top + rows // width), slice(first, first + width)
            yield own, some, Batch.crossing(episodes, own, points[some])
