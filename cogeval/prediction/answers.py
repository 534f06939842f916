"""What a user's model may return: an option, a set of options, or options with their probabilities."""

import numbers
from collections.abc import Mapping, Set
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.errors import InputError
from cogeval.prediction.model import Job
from cogeval.prediction.running import TOLERANCE
from cogeval.reading.table import cell_text


class Answers:
    """Turns a model's answers into rows of probabilities, and refuses what is not one."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._sets = job.trials.rows["options"].cat.codes.to_numpy()
        self._options: dict[int, dict[str, int]] = {}

    def options(self, row: int) -> dict[str, int]:
        """The options of a trial, each with its column."""
        key, trials = self._sets[row], self.job.trials
        if key not in self._options:
            self._options[key] = {trials.options[k]: k for k in np.flatnonzero(trials.offered[row]).tolist()}
        return self._options[key]

    def probabilities(self, answer: Any, row: int) -> np.ndarray:
        """A set is a tie, or for a multiple choice the options that are predicted to be chosen."""
        multiple, options = self.job.trials.multiple, self.options(row)
        if isinstance(answer, str):
            weights = [(answer, 1.0)]
        elif isinstance(answer, Mapping | pd.Series):
            weights = self._checked(dict(answer), row)
        else:
            listed = isinstance(answer, Set | list | tuple) or np.ndim(answer) > 0
            values = np.ravel(np.array(list(answer), object)).tolist() if listed else [answer]
            if not isinstance(answer, Set) and _like_probabilities(values, len(options), multiple):
                raise self.refusal(
                    row,
                    f"it returns the numbers {values}. Give probabilities as {{option: probability}}, and "
                    "several options as a set or as text",
                )
            names = set(map(cell_text, values))
            if not names and not multiple:
                raise self.refusal(row, "the prediction is an empty set")
            weights = [(name, 1.0 if multiple else 1 / len(names)) for name in sorted(names)]
        result = np.zeros(len(self.job.trials.options))
        for name, weight in weights:
            if name in options:
                result[options[name]] += weight
            elif weight:
                shown = repr(name) if name else "a missing value"
                raise self.refusal(
                    row, f"it predicts {shown}, which is none of the options {', '.join(options)}"
                )
        return result

    def refusal(self, row: int, cause: str) -> InputError:
        """An error that names the model, person and trial."""
        return InputError(f"Model {self.job.name!r}, {self.job.trials.where(row)}: {cause}.")

    def _checked(self, answer: dict[Any, Any], row: int) -> list[tuple[str, float]]:
        if not all(map(_is_probability, answer.values())):
            raise self.refusal(row, f"the probabilities {answer} are not all numbers from 0 to 1")
        if not self.job.trials.multiple and abs(sum(answer.values()) - 1) > TOLERANCE:
            raise self.refusal(row, f"the probabilities sum to {sum(answer.values()):.6g}, not 1")
        return [(cell_text(name), float(p)) for name, p in answer.items()]


def _is_probability(value: Any) -> bool:
    return isinstance(value, numbers.Real | np.bool_) and 0 <= float(value) <= 1 + TOLERANCE


def _like_probabilities(values: list[Any], options: int, multiple: bool) -> bool:
    """With options named 0 and 1, the probabilities [0, 1] would otherwise pass for a tie."""
    each = len(values) == options > 1 and all(map(_is_probability, values))
    return each and (multiple or abs(sum(values) - 1) <= TOLERANCE)
