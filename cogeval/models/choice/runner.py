"""A model's likelihood and probabilities on one set of trials."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cogeval.core.errors import InputError
from cogeval.models.choice.batches import ROWS, Batch, Episodes, Points, pieces
from cogeval.models.choice.columns import Columns
from cogeval.models.choice.functions import Functions
from cogeval.models.choice.steps import Step, failure, walk
from cogeval.models.parts import Part

USUAL = 3.5  # normal scores of the prior, within which a failure is no overflow to be passed over


class Runner:
    """Making it tries the functions on every trial."""

    def __init__(
        self, functions: Functions, columns: Columns, restart: str | None, parts: Sequence[Part]
    ) -> None:
        self.functions, self.columns, self.trials, self.parts = functions, columns, columns.trials, parts
        self.rows_at_once = getattr(functions.predict.function, "rows", ROWS)
        self.learns = functions.adapt is not None
        self.fresh = columns.changes(restart) | (not self.learns)
        self._size = max(part.size for part in parts)
        ends = Points.from_scores(parts, np.outer([-USUAL, USUAL], np.ones(self._size))).values
        self._usual = {name: (x.min(), x.max()) for name, x in ends.items() if len(x) == 1}
        self._read = {"offered", "task"}  # the columns that `predict` has read
        self._possible = np.zeros(len(self.trials), bool)  # the responses that it has given a probability
        self._try_out()
        if not self.learns:
            keys = [self.trials.response, *np.packbits(self.trials.offered, axis=1).T]
            frame = pd.DataFrame(
                dict(enumerate(keys + list(map(columns.codes, sorted(self._read - {"offered"})))))
            )
            self._kinds = frame.groupby(list(frame)).ngroup().to_numpy()

    def episodes(self, rows: np.ndarray) -> Episodes:
        """Of these trials, which must hold whole episodes."""
        return (
            Episodes.of(rows, self.fresh[rows]) if self.learns else Episodes.distinct(rows, self._kinds[rows])
        )

    @np.errstate(all="ignore")
    def log_likelihoods(self, requests: list[tuple[Episodes, Points]]) -> list[np.ndarray]:
        """For each request, at each of its points; NaN where the functions fail, far out in the prior."""
        totals = [np.zeros(points.count) for _, points in requests]
        waiting: list[tuple[np.ndarray, np.ndarray, Batch]] = []  # each batch after its totals and weights
        room = self.rows_at_once
        for total, (episodes, points) in zip(totals, requests, strict=True):
            for own, some, batch in pieces(episodes, points, self.rows_at_once):
                if batch.points.count > room:
                    self._add(waiting)
                    waiting, room = [], self.rows_at_once
                waiting.append((total[some], episodes.weights[own], batch))
                room -= batch.points.count
        if waiting:
            self._add(waiting)
        return totals

    @np.errstate(all="ignore")
    def probabilities(self, episodes: Episodes, points: Points, *, learns: bool = True) -> np.ndarray:
        """The episodes' trials x options x points; 0 where the functions fail, far out in the prior."""
        found = np.empty((episodes.lengths.sum(), len(self.trials.options), points.count))
        functions, offsets = (
            self.functions if learns else replace(self.functions, adapt=None),
            episodes.offsets,
        )
        for own, some, batch in pieces(episodes, points, self.rows_at_once):
            for t, step in enumerate(self._walk(functions, batch)):
                shares = np.where(np.isnan(step.total), 0, step.offered.T / step.total)
                shares = shares.reshape(len(shares), len(step.rows.at), -1).swapaxes(0, 1)
                found[offsets[own][: len(shares)] + t, :, some] = shares
        return found

    def require_possible(self) -> None:
        """Refuse a response that the model never allows, which leaves nothing to fit or to compare."""
        trials, everything = self.trials, self.episodes(np.arange(len(self.trials)))
        suspect = np.logical_or.reduceat(~self._possible[everything.trials], everything.offsets)
        if not suspect.any():
            return
        scores = np.random.default_rng(0).normal(0, 2.5, (1 + 256 // len(self.parts), self._size))
        points = Points.from_scores(self.parts, scores)
        for start, length in zip(everything.starts[suspect], everything.lengths[suspect], strict=True):
            rows = np.arange(start, start + length)
            chances = self.probabilities(self.episodes(rows), points)[rows - start, trials.response[rows]]
            for row in rows[chances.max(axis=1) == 0][:1]:
                raise InputError(
                    f"On {trials.where(row)}, predict gives the response"
                    f" {trials.options[trials.response[row]]!r} no probability at any parameter values tried,"
                    " so the data are impossible under the model. Allow for errors, as a lapse rate does."
                )

    @np.errstate(all="ignore")
    def refuse(self, episodes: Episodes, point: Points) -> None:
        """Raise the error behind any failure at this point, wherever in the prior it is."""
        for *_, batch in pieces(episodes, point, self.rows_at_once):
            for step in walk(self.functions, self.columns, batch):
                for row in np.flatnonzero(np.isnan(step.total))[:1]:
                    raise failure(self.functions, self.columns, batch.row(row))

    def _add(self, waiting: list[tuple[np.ndarray, np.ndarray, Batch]]) -> None:
        batch, places = Batch.joined([batch for *_, batch in waiting])
        sums, done = np.zeros(batch.points.count), 0
        for step in self._walk(self.functions, batch):
            sums[: step.rows.count] += np.log(step.chance)
        sums[places] = sums.copy()
        for total, weights, own in waiting:
            block = sums[done : (done := done + own.points.count)].reshape(len(weights), -1)
            total += (weights[:, None] * block).sum(axis=0)

    def _walk(self, functions: Functions, batch: Batch, strict: bool = False) -> Iterator[Step]:
        for step in walk(functions, self.columns, batch, strict):
            if not (strict or self.learns) and (late := step.rows.read - self._read):
                raise functions.predict.fault(
                    step.rows, f"reads {min(late)!r} in some calls only. Read it in every call"
                )
            if np.isnan(step.total.max()):
                failed = np.isnan(step.total)
                for name, (low, high) in self._usual.items():
                    failed &= (step.values[name][:, 0] >= low) & (step.values[name][:, 0] <= high)
                if failed.any():
                    raise failure(functions, self.columns, batch.row(int(failed.argmax())))
            yield step

    @np.errstate(all="ignore")
    def _try_out(self) -> None:
        """First on a few rows, where a wrong shape costs no memory; but not on as many as options."""
        rng, everything = np.random.default_rng(0), Episodes.of(np.arange(len(self.trials)), self.fresh)
        few = np.sort(rng.permutation(len(everything.starts))[:16])
        parts = [self.parts[k] for k in np.unique(np.linspace(0, len(self.parts) - 1, 8).astype(int))]
        count = 5 + (5 * len(few) * len(parts) == len(self.trials.options))
        points = Points.from_scores(parts, rng.uniform(-1.5, 1.5, (count, self._size)))
        rest = (batch for *_, batch in pieces(everything, points[:2], self.rows_at_once))
        for batch in itertools.chain([Batch.crossing(everything, few, points)], rest):
            for step in self._walk(self.functions, batch, strict=True):
                self._possible[step.rows.at] |= (step.chance > 0).reshape(len(step.rows.at), -1).any(axis=1)
                self._read |= step.rows.read
