"""Models that are a table: the same prediction for a task, whoever does it."""

import numpy as np

from cogeval.core.errors import InputError
from cogeval.prediction.model import Job, Predictions


def look_up(table: np.ndarray, job: Job) -> Predictions:
    """Predictions from weights with a row for each task. A row of zeros is a task that is not covered."""
    trials = job.trials
    weights = table[trials.task]
    weights *= trials.offered
    total = weights.sum(axis=1, keepdims=True)
    silent = total[:, 0] == 0
    if silent.all():
        raise InputError(
            f"Model {job.name!r} predicts an offered option for none of the tasks of {trials.name}."
        )
    if not trials.multiple:
        np.divide(weights, total, out=weights, where=total > 0)
    weights[silent] = trials.guess[silent]
    count = int((silent & job.folds.tested[trials.person]).sum())
    note = f"It guesses on {count} trials, for which it predicts none of the options." if count else None
    return Predictions(weights, note=note)
