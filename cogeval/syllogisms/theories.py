"""Theories of syllogistic reasoning, logic and constant NVC, each as the conclusions it allows for a task.

The seven theories follow Khemlani and Johnson-Laird (2012, Psychological Bulletin 138, 427-457, Table 7).
"""

import csv
from collections.abc import Sequence
from functools import cache

import numpy as np

from cogeval.core.errors import InputError
from cogeval.core.paths import shipped
from cogeval.prediction.lookup import guess_where
from cogeval.prediction.model import Job, Predictions
from cogeval.syllogisms.logic import valid_conclusions
from cogeval.syllogisms.notation import DOMAIN, NVC, quantifiers_of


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
        if trials.domain is None or trials.domain.name != DOMAIN:
            raise InputError(
                f"Model {job.name!r} is for syllogisms, which the tasks of {trials.name} are not."
            )
        weights = self.table(trials.tasks, trials.options)[trials.task]
        weights *= trials.offered
        total = np.einsum("ik->i", weights)
        if not trials.multiple:
            weights /= np.maximum(total, 1)[:, None]
        return guess_where(total == 0, weights, job)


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


THEORIES = (Atmosphere, Conversion, Matching, MentalModels, PHM, PSYCOP, VerbalModels)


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
