"""Going through a batch trial by trial, and finding out why an answer is no probabilities."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cogeval.core.errors import InputError
from cogeval.models.choice.batches import Batch
from cogeval.models.choice.columns import Columns, Rows, read_only
from cogeval.models.choice.functions import Arrays, Functions
from cogeval.prediction.running import TOLERANCE

ROUNDING = 1e-12  # below 0, as 1 - p - q may give


class Step(NamedTuple):
    rows: Rows
    values: Arrays
    state: Arrays
    answer: np.ndarray  # of `predict`
    offered: np.ndarray  # the same, with 0 for the other options
    total: np.ndarray  # of that; NaN where the answer is no probabilities

    @property
    def chance(self) -> np.ndarray:
        """Of the response that was given."""
        return np.einsum("ij,ij->i", self.offered, self.rows.column("chosen")) / self.total

    def complaint(self, row: int) -> str:
        """What is wrong with a row's answer."""
        answer, options = self.answer[row], self.rows.columns.trials.options
        shown = ", ".join(f"{option}: {p:.4g}" for option, p in zip(options[:12], answer, strict=False))
        shown = f"({shown}){self.parameters(row)}"
        if not np.isfinite(self.offered[row]).all():
            return f"returns NaN or infinity {shown}. If exp overflows, use softmax"
        if answer.min() < -ROUNDING or answer.max() > 1 + TOLERANCE:
            return f"returns no probabilities, as some are not from 0 to 1 {shown}"
        return f"returns probabilities that sum to {self.offered[row].sum():.6g}, not 1 {shown}"

    def parameters(self, row: int) -> str:
        shown = [f"{name} = {', '.join(f'{x:.4g}' for x in own[row])}" for name, own in self.values.items()]
        return f" with {'; '.join(shown)}" if shown else ""


def predicted(functions: Functions, rows: Rows, values: Arrays, state: Arrays, strict: bool) -> Step:
    answer = functions.probabilities(rows, values, state, strict)
    own = answer if rows.columns.always_offered else np.where(rows.column("offered") > 0, answer, 0)
    total = own.sum(axis=1)
    if not (own.min() >= 0 and total.min() > 1 - TOLERANCE and total.max() < 1 + TOLERANCE):
        over_all = (np.abs(answer.sum(axis=1) - 1) < TOLERANCE) & (answer.min(axis=1) >= -ROUNDING)
        valid = over_all | ((np.abs(total - 1) < TOLERANCE) & (own.min(axis=1) >= -ROUNDING))
        own, total = np.maximum(own, 0), np.where(valid, np.maximum(total, 1e-300), np.nan)
    return Step(rows, values, state, answer, own, total)


def walk(functions: Functions, columns: Columns, batch: Batch, strict: bool = False) -> Iterator[Step]:
    """The predictions for the first trial of every episode, then for the second of those that go on, ..."""
    values = {name: read_only(x.T) for name, x in batch.points.values.items()}
    rows = Rows(columns, batch.starts, batch.repeats)
    state = functions.initial(rows, values, strict)
    for going in np.searchsorted(-batch.lengths, -np.arange(1, batch.lengths[0] + 1)):
        yield predicted(functions, rows, values, state, strict)
        if going < len(rows.at):
            rows = Rows(columns, rows.at[:going], rows.repeats[:going])
            values, state = ({key: x[: rows.count] for key, x in own.items()} for own in (values, state))
        if going:
            state = functions.adapted(rows, values, state, strict)
            rows = Rows(columns, rows.at + 1, rows.repeats)


@np.errstate(all="ignore")
def failure(functions: Functions, columns: Columns, row: Batch) -> InputError:
    """Why a batch of one row fails. NaN that `predict` passes on is traced to where it entered the state."""
    entered, before, previous = None, 0, None
    for step in walk(functions, columns, row):
        lost = sum(np.sum(~np.isfinite(x)) for x in step.state.values() if x.dtype.kind == "f")
        entered = (entered or (previous if lost > before else None)) if lost else None
        before, previous = lost, step.rows
        if np.isnan(step.total[0]):
            if entered is None or functions.adapt is None or np.isfinite(step.offered).all():
                return functions.predict.fault(step.rows, step.complaint(0))
            empty = "outcome" in columns.after and columns.trials.extra["outcome"].isna().iloc[entered.at[0]]
            cause = f"returns NaN or infinity{step.parameters(0)}" + ". That trial's outcome is empty" * int(
                empty
            )
            return functions.adapt.fault(entered, cause)
    return InputError(
        "The model's functions fail in one batch and not in another, so rows depend on each other."
    )
