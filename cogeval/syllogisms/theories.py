"""Theories of syllogistic reasoning, logic and constant NVC, each as the conclusions it allows for a task.

The seven theories follow Khemlani and Johnson-Laird (2012, Psychological Bulletin 138, 427-457, Table 7).
"""

import csv
from collections.abc import Sequence
from functools import cache

import numpy as np

from cogeval.core.errors import InputError
from cogeval.core.paths import shipped
from cogeval.prediction.lookup import look_up
from cogeval.prediction.model import Job, Predictions
from cogeval.syllogisms.domain import Syllogisms, quantifiers_of
from cogeval.syllogisms.logic import valid_conclusions
from cogeval.syllogisms.notation import NVC


@cache
def _published() -> dict[str, dict[str, str]]:
    with (shipped("data") / "syllogism_theories.csv").open(encoding="utf-8", newline="") as file:
        return {row["task"]: row for row in csv.DictReader(file)}


class Theory:
    """Predicts any of its conclusions, all of them in a multiple choice, and that they are judged true."""

    kind = "theory"
    takes_multiple = True
    column: str

    def conclusions(self, task: str, letters: str) -> Sequence[str]:
        """What the theory allows, given the quantifiers in use; nothing if it does not cover the task."""
        return _published()[task][self.column].split() if task in _published() else ()

    def table(self, tasks: Sequence[str], options: Sequence[str]) -> np.ndarray:
        """Whether the theory allows each option, for each task."""
        letters = quantifiers_of(tasks, options)
        rows = []
        for task in tasks:
            allowed = self.conclusions(task[:3], letters)
            if allowed and task[3:]:
                allowed = [str(task[4:] in allowed)]
            rows.append([option in allowed for option in options])
        return np.array(rows, float)

    def predict_all(self, job: Job) -> Predictions:
        """The theory's table, looked up for every trial."""
        trials = job.trials
        if not isinstance(trials.domain, Syllogisms):
            raise InputError(
                f"Model {job.name!r} is for syllogisms, which the tasks of {trials.name} are not."
            )
        return look_up(self.table(trials.tasks, trials.options), job)


class Atmosphere(Theory):
    column = "atmosphere"


class Conversion(Theory):
    column = "conversion"


class Matching(Theory):
    column = "matching"


class MentalModels(Theory):
    column = "mental_models"


class PHM(Theory):
    column = "phm"


class PSYCOP(Theory):
    column = "psycop"


class VerbalModels(Theory):
    column = "verbal_models"


class Logic(Theory):
    """The logically valid conclusions, or NVC."""

    kind = "baseline"

    def conclusions(self, task: str, letters: str) -> Sequence[str]:
        return valid_conclusions(task, letters)


class NoValidConclusion(Theory):
    """Always NVC."""

    kind = "baseline"

    def conclusions(self, task: str, letters: str) -> Sequence[str]:
        return (NVC,)
