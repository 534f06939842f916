"""What the benchmark asks of a model: probabilities for every trial, for all folds at once."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from cogeval.prediction.folds import Folds
from cogeval.prediction.trials import Trials

KINDS = ("baseline", "theory", "model", "bound")
# Which of the person's own trials a prediction may use: the earlier ones, none, all, or all but this one.
PROTOCOLS = ("adaption", "prediction", "coverage", "loo-coverage")


@dataclass(frozen=True, eq=False)
class Job:
    """One model's work. `reveal` names the extra columns that it may see before a response."""

    trials: Trials
    folds: Folds
    protocol: str = "adaption"
    seed: int = 0
    name: str = "model"
    reveal: tuple[str, ...] = ()
    workers: int | None = None
    executor: Any = None

    def own_sum(self, values: np.ndarray) -> np.ndarray:
        """For each trial, the sum of `values` over those trials of the person that the protocol shows."""
        total = np.empty(values.shape)
        starts = self.trials.starts
        lengths = np.diff(starts)
        for length in np.unique(lengths):  # people with equally many trials make one rectangle
            rows = starts[:-1][lengths == length] + np.arange(length)[:, None]
            total[rows] = visible_sum(values[rows], self.protocol)
        return total


def visible_sum(values: np.ndarray, protocol: str) -> np.ndarray:
    """`Job.own_sum` for one person, whose trials run along the first axis."""
    total = np.zeros_like(values)
    if protocol == "coverage":
        total += values.sum(axis=0)
    elif protocol != "prediction":
        np.cumsum(values[:-1], axis=0, out=total[1:])
        if protocol == "loo-coverage":  # added, not subtracted, so that not even rounding shows the trial
            total[:-1] += np.cumsum(values[:0:-1], axis=0)[::-1]
    return total


@dataclass(frozen=True, eq=False)
class Predictions:
    """A row of probabilities for each trial, zero for options not offered.

    Rows of people who are not tested may be NaN. `split` replaces the folds' label where the model used
    coarser ones. `note` is shown with the result; a `reason` makes its status "unreliable".
    """

    probabilities: np.ndarray
    split: str | None = None
    note: str | None = None
    reason: str | None = None
    guess_rate: float = np.nan  # of a model that has mixed itself with guessing
    applies: bool = True

    @classmethod
    def not_applicable(cls, reason: str) -> "Predictions":
        """No predictions, from a model that does not apply to the job. `reason` is a sentence."""
        return cls(np.empty((0, 0)), reason=reason, applies=False)


@runtime_checkable
class Predictor(Protocol):
    """A model that predicts all folds at once, and itself keeps to the folds and the protocol.

    `kind` is one of `KINDS`. A predictor with `takes_multiple = True` gives, for
    multiple choices, each option's own probability of being among them; any other is handed single choices
    among combinations of options. An optional `check_size(trials, name)` is called before any model runs.
    One with `learns = True` that gives zeros is run again on inner folds, for its rate of guessing.
    """

    kind: str

    def predict_all(self, job: Job) -> Predictions:
        """Probabilities for the trials of every tested person."""
