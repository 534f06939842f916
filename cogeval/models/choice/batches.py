"""Running a model on many people and parameter values at once.

Given the parameters, the stretches between restarts of the state are independent. So these episodes are rows
of one batch too, which takes only as many steps as the longest has trials. Without learning, each distinct
trial is an episode.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from cogeval.core.errors import InputError
from cogeval.models.choice.columns import Columns, Rows, read_only
from cogeval.models.choice.functions import Arrays, Functions
from cogeval.models.parts import Part, Values
from cogeval.prediction.running import TOLERANCE

ROWS = 2**14  # of a batch, so that its arrays stay in the processor's cache
USUAL = 3.5  # normal scores of the prior, within which a failure is no overflow to be passed over
ROUNDING = 1e-12  # below 0, as 1 - p - q may give


@dataclass(frozen=True, eq=False)
class Episodes:
    """Runs of trials, the longest first."""

    starts: np.ndarray
    lengths: np.ndarray
    weights: np.ndarray  # how many each stands for
    member: np.ndarray  # the place, among `trials`, of each trial that they were made from

    @property
    def trials(self) -> np.ndarray:
        """Episode after episode."""
        return (self.starts - self.offsets).repeat(self.lengths) + np.arange(self.lengths.sum())

    @property
    def offsets(self) -> np.ndarray:
        return self.lengths.cumsum() - self.lengths


Request = tuple[Episodes, Arrays]
"""Each parameter's values are width x points."""


class Step(NamedTuple):
    rows: Rows
    state: Arrays
    answer: np.ndarray  # of `predict`
    offered: np.ndarray  # the same, with 0 for the other options
    total: np.ndarray  # of that; NaN where the answer is no probabilities


def as_arrays(values: Values, count: int | None = None) -> Arrays:
    """Width x points, with weights in place of their logs."""
    count = count or max((x.shape[-1] for x in values.values()), default=1)
    own = {name: np.exp(x) if x.ndim == 2 else x[None] for name, x in values.items()}
    return {name: np.broadcast_to(x, (len(x), count)) for name, x in own.items()} | {
        None: np.empty((0, count))
    }


def prior_values(parts: Sequence[Part], scores: np.ndarray) -> Arrays:
    """For normal scores (points x at least any part's size), under each part in turn."""
    own = [as_arrays(x.values(x.from_scores(scores[:, : x.size])[0]), len(scores)) for x in parts]
    return {name: np.hstack([values[name] for values in own]) for name in own[0]}


def predicted(functions: Functions, rows: Rows, values: Arrays, state: Arrays, strict: bool) -> Step:
    answer = functions.probabilities(rows, values, state, strict)
    own = answer if rows.columns.always_offered else np.where(rows.column("offered") > 0, answer, 0)
    total = own.sum(axis=1)
    if not (own.min() >= 0 and total.min() > 1 - TOLERANCE and total.max() < 1 + TOLERANCE):
        over_all = (np.abs(answer.sum(axis=1) - 1) < TOLERANCE) & (answer.min(axis=1) >= -ROUNDING)
        valid = over_all | ((np.abs(total - 1) < TOLERANCE) & (own.min(axis=1) >= -ROUNDING))
        own, total = np.maximum(own, 0), np.where(valid, np.maximum(total, 1e-300), np.nan)
    return Step(rows, state, answer, own, total)


def complaint(step: Step, row: int, values: Arrays) -> str:
    """What is wrong with an answer of `predict`."""
    answer, options = step.answer[row], step.rows.columns.trials.options
    shown = ", ".join(f"{option}: {p:.4g}" for option, p in zip(options[:12], answer, strict=False))
    if not np.isfinite(step.offered[row]).all():
        return f"returns NaN or infinity ({shown}){at(values, row)}. If exp overflows, use softmax"
    if answer.min() < -ROUNDING or answer.max() > 1 + TOLERANCE:
        return f"returns no probabilities, as some are not from 0 to 1 ({shown}){at(values, row)}"
    return (
        f"returns probabilities that sum to {step.offered[row].sum():.6g}, not 1 ({shown}){at(values, row)}"
    )


def at(values: Arrays, row: int) -> str:
    shown = [f"{name} = {', '.join(f'{x:.4g}' for x in own[row])}" for name, own in values.items() if name]
    return f" with {'; '.join(shown)}" if shown else ""


class Runner:
    """A model's functions on one set of trials. Making it tries them on every trial."""

    def __init__(
        self, functions: Functions, columns: Columns, restart: str | None, parts: Sequence[Part]
    ) -> None:
        self.functions, self.columns, self.parts = functions, columns, parts
        self.trials, self.rows_at_once = columns.trials, getattr(functions.predict.function, "rows", ROWS)
        self.learns = functions.adapt is not None
        self.fresh = columns.changes(restart)
        self._size = max(part.size for part in parts)
        ends = prior_values(parts, np.outer([-USUAL, USUAL], np.ones(self._size)))
        self._usual = {name: (x.min(), x.max()) for name, x in ends.items() if len(x) == 1}
        self._read: set[str] | None = None
        self._possible = np.zeros(len(self.trials), bool)
        self._read = self._try_out()
        if not self.learns:
            keys = [self.trials.task, self.trials.response, *np.packbits(self.trials.offered, axis=1).T]
            keys += [columns.codes(name) for name in sorted(self._read - {"offered", "task"})]
            self._kind = (
                pd.DataFrame(dict(enumerate(keys))).groupby(list(range(len(keys)))).ngroup().to_numpy()
            )

    def episodes(self, rows: np.ndarray) -> Episodes:
        """Of these trials, which must hold whole episodes."""
        if not self.learns and self._read is not None:
            _, first, member, weights = np.unique(self._kind[rows], True, True, True)
            return Episodes(rows[first], np.ones(len(first), int), weights, member)
        first = np.flatnonzero(self.fresh[rows] | (not self.learns))
        lengths = np.diff(first, append=len(rows))
        order = np.argsort(-lengths, kind="stable")
        places = (lengths[order].cumsum() - lengths[order])[np.argsort(order)]
        member = (places - first).repeat(lengths) + np.arange(len(rows))
        return Episodes(rows[first[order]], lengths[order], np.ones(len(first), int), member)

    @np.errstate(all="ignore")
    def log_likelihoods(self, requests: list[Request]) -> list[np.ndarray]:
        """For each request, at each of its points. NaN where the functions fail, far out in the prior."""
        totals = [np.zeros(values[None].shape[1]) for _, values in requests]
        batch: list[tuple[int, slice, slice]] = []
        room = self.rows_at_once
        for k, request in enumerate(requests):
            for episodes, points, size in self._pieces(*request):
                if size > room:
                    self._add(requests, batch, totals)
                    batch, room = [], self.rows_at_once
                batch.append((k, episodes, points))
                room -= size
        self._add(requests, batch, totals)
        return totals

    @np.errstate(all="ignore")
    def probabilities(self, episodes: Episodes, values: Arrays, *, learns: bool = True) -> np.ndarray:
        """The episodes' trials x options x points; 0 where the functions fail, far out in the prior."""
        found = np.empty((episodes.lengths.sum(), len(self.trials.options), values[None].shape[1]))
        offsets = episodes.offsets
        for own, points, _ in self._pieces(episodes, values):
            starts, lengths, count = episodes.starts[own], episodes.lengths[own], points.stop - points.start
            tiled = {name: np.tile(x[:, points], len(starts)) for name, x in values.items()}
            repeats = np.full(len(starts), count)
            for t, step in enumerate(self._walk(starts, lengths, repeats, tiled, learns=learns)):
                shares = step.offered / step.total[:, None]
                if (failed := np.isnan(step.total)).any():
                    self._refuse_usual(starts, lengths, repeats, tiled, failed, learns)
                    shares[failed] = 0
                shares = shares.T.reshape(-1, len(step.rows.at), count).swapaxes(0, 1)
                found[offsets[own][: len(shares)] + t, :, points] = shares
        return found

    def require_possible(self) -> None:
        """Refuse a response that the model never allows, which leaves nothing to fit or to compare."""
        rng, everything = np.random.default_rng(0), self.episodes(np.arange(len(self.trials)))
        suspect = np.logical_or.reduceat(~self._possible[everything.trials], everything.offsets)
        if not suspect.any():
            return
        values = prior_values(self.parts, rng.normal(0, 2.5, (1 + 256 // len(self.parts), self._size)))
        for start, length in zip(everything.starts[suspect], everything.lengths[suspect], strict=True):
            rows = np.arange(start, start + length)
            chances = self.probabilities(self.episodes(rows), values)[
                rows - start, self.trials.response[rows]
            ]
            for row in rows[chances.max(axis=1) == 0][:1]:
                raise InputError(
                    f"On {self.trials.where(row)}, predict gives the response"
                    f" {self.trials.options[self.trials.response[row]]!r} no probability at any parameter"
                    " values tried, so the data are impossible under the model. Allow for errors, as a lapse"
                    " rate does."
                )

    @np.errstate(all="ignore")
    def explain(self, episodes: Episodes, values: Arrays, learns: bool = True) -> NoReturn:
        """Raise the error behind a failure at one point."""
        repeats = np.ones(len(episodes.starts), int)
        tiled = {name: np.tile(x, len(repeats)) for name, x in values.items()}
        shown = {name: x.T for name, x in tiled.items()}
        origin, before = np.full(len(repeats), -1), None  # the step at which a state last took on NaN
        for t, step in enumerate(
            self._walk(episodes.starts, episodes.lengths, repeats, tiled, learns=learns)
        ):
            lost = sum(
                (~np.isfinite(x.reshape(len(x), -1))).sum(axis=1)
                for x in step.state.values()
                if x.dtype.kind == "f"
            ) + np.zeros(step.rows.count)
            if before is not None:
                origin[: len(lost)][(lost > before[: len(lost)]) & (origin[: len(lost)] < 0)] = t - 1
            origin[: len(lost)][lost == 0], before = -1, lost
            for row in np.flatnonzero(np.isnan(step.total))[:1]:
                if origin[row] < 0 or self.functions.adapt is None or np.isfinite(step.offered[row]).all():
                    raise self.functions.predict.fault(step.rows, complaint(step, row, shown), row)
                rows = Rows(self.columns, episodes.starts[[row]] + origin[row], repeats[:1])
                extra = self.trials.extra.iloc[rows.at[0]]
                empty = "".join(
                    f". That trial's {name} is empty"
                    for name in extra.index[extra.isna()]
                    if name == "outcome"
                )
                raise self.functions.adapt.fault(rows, f"returns NaN or infinity{at(shown, row)}{empty}")
        raise InputError(
            "The model's functions fail in one batch and not in another, so rows depend on each other."
        )

    def _pieces(self, episodes: Episodes, values: Arrays) -> Iterator[tuple[slice, slice, int]]:
        """Episodes and points that fit in a batch, with their number of rows."""
        count, total = values[None].shape[1], len(episodes.starts)
        width = max(1, min(count, self.rows_at_once))
        height = self.rows_at_once // width
        for first in range(0, count, width):
            points = slice(first, min(first + width, count))
            for top in range(0, total, height):
                yield slice(top, top + height), points, min(height, total - top) * (points.stop - first)

    def _add(
        self, requests: list[Request], batch: list[tuple[int, slice, slice]], totals: list[np.ndarray]
    ) -> None:
        if not batch:
            return
        starts, lengths = (
            np.concatenate([getattr(requests[k][0], x)[own] for k, own, _ in batch])
            for x in ("starts", "lengths")
        )
        shapes = [(len(requests[k][0].starts[own]), points.stop - points.start) for k, own, points in batch]
        repeats = np.repeat([count for _, count in shapes], [height for height, _ in shapes])
        values = {
            name: np.hstack(
                [
                    np.tile(requests[k][1][name][:, points], height)
                    for (k, _, points), (height, _) in zip(batch, shapes, strict=True)
                ]
            )
            for name in requests[0][1]
        }
        rows: np.ndarray | slice = slice(None)
        if (np.diff(lengths) > 0).any():  # the rows that go on must come first
            order = np.argsort(-lengths, kind="stable")
            rows = np.argsort(-lengths.repeat(repeats), kind="stable")
            starts, lengths, repeats = starts[order], lengths[order], repeats[order]
            values = {name: x[:, rows] for name, x in values.items()}
        sums = np.zeros(repeats.sum())
        for step in self._walk(starts, lengths, repeats, values):
            chance = np.einsum("ij,ij->i", step.offered, step.rows.column("chosen"))
            sums[: len(chance)] += np.log(chance / step.total)
        if (failed := np.isnan(sums)).any():
            self._refuse_usual(starts, lengths, repeats, values, failed)
        sums[rows], done = sums.copy(), 0
        for (k, own, points), (height, count) in zip(batch, shapes, strict=True):
            block = sums[done : (done := done + height * count)].reshape(height, count)
            totals[k][points] += (requests[k][0].weights[own, None] * block).sum(axis=0)

    def _walk(
        self,
        starts: np.ndarray,
        lengths: np.ndarray,
        repeats: np.ndarray,
        values: Arrays,
        *,
        learns: bool = True,
    ) -> Iterator[Step]:
        """Each trial's predictions. The values are width x rows, and the longest episodes come first."""
        given, strict = {name: read_only(x.T) for name, x in values.items()}, self._read is None
        state = self.functions.initial(Rows(self.columns, starts, repeats), given, strict)
        for t, going in enumerate(np.searchsorted(-lengths, -np.arange(lengths[0]))):
            rows = Rows(self.columns, starts[:going] + t, repeats[:going])
            if rows.count < len(given[None]):
                given, state = ({key: x[: rows.count] for key, x in own.items()} for own in (given, state))
            yield predicted(self.functions, rows, given, state, strict)
            if self._read is not None and not self.learns and (late := rows.read - self._read):
                raise self.functions.predict.fault(
                    rows, f"reads {min(late)!r} in some calls only. Read it in every call"
                )
            if learns and t + 1 < lengths[0]:
                state = self.functions.adapted(rows, given, state, strict)

    def _refuse_usual(
        self,
        starts: np.ndarray,
        lengths: np.ndarray,
        repeats: np.ndarray,
        values: Arrays,
        failed: np.ndarray,
        learns: bool = True,
    ) -> None:
        rows = np.flatnonzero(failed)
        for name, (low, high) in self._usual.items():
            rows = rows[(values[name][0, rows] >= low) & (values[name][0, rows] <= high)]
        for row in rows[:1]:
            own = np.searchsorted(repeats.cumsum(), [row], side="right")
            episode = Episodes(starts[own], lengths[own], own, own)
            self.explain(episode, {name: x[:, [row]] for name, x in values.items()}, learns)

    @np.errstate(all="ignore")
    def _try_out(self) -> set[str]:
        """A few rows first, where a wrong shape costs no memory. Gives the columns that `predict` reads."""
        rng, read = np.random.default_rng(0), {"offered", "task"}
        everything, options = self.episodes(np.arange(len(self.trials))), len(self.trials.options)
        few = np.sort(rng.permutation(len(everything.starts))[:16])
        parts = [self.parts[k] for k in np.unique(np.linspace(0, len(self.parts) - 1, 8).astype(int))]
        chunks = np.array_split(
            np.arange(len(everything.starts)), 1 + 2 * len(everything.starts) // self.rows_at_once
        )
        for own, count in [
            (few, 5 + (5 * len(few) * len(parts) == options)),
            *((chunk, 2) for chunk in chunks),
        ]:
            values = prior_values(
                parts if own is few else parts[:1], rng.uniform(-1.5, 1.5, (count, self._size))
            )
            starts, lengths = everything.starts[own], everything.lengths[own]
            repeats = np.full(len(own), values[None].shape[1])
            tiled = {name: np.tile(x, len(own)) for name, x in values.items()}
            for step in self._walk(starts, lengths, repeats, tiled):
                if (failed := np.isnan(step.total)).any():
                    self._refuse_usual(starts, lengths, repeats, tiled, failed)
                chances = (step.offered * step.rows.column("chosen")).sum(axis=1)
                self._possible[step.rows.at] |= chances.reshape(len(step.rows.at), -1).max(axis=1) > 0
                read |= step.rows.read
        return read
