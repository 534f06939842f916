"""Guessing, and the most frequent answer."""

import numpy as np
import pandas as pd

from cogeval.prediction.model import Job, Predictions

PSEUDOCOUNT = 0.5  # Jeffreys' prior; the same for every option, so it breaks no tie


class Random:
    """Uniform over the options."""

    kind = "baseline"
    takes_multiple = True

    def predict_all(self, job: Job) -> Predictions:
        return Predictions(job.trials.guess)


class MostFrequent:
    """The training people's answers to the task; for a task none of them saw, their answers to all tasks."""

    kind = "baseline"
    takes_multiple = True

    def predict_all(self, job: Job) -> Predictions:
        trials = job.trials
        probabilities, seen = _proportions(job, trials.task)
        unseen = ~seen & job.folds.tested[trials.person]
        if not unseen.any():
            return Predictions(probabilities)
        probabilities[unseen] = _proportions(job, np.zeros_like(trials.task))[0][unseen]
        note = (
            f"On {unseen.sum()} trials, whose task nobody in training saw, it uses the answers to all tasks."
        )
        return Predictions(probabilities, note=note)


def _proportions(job: Job, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Smoothed proportions in each trial's group among its training people, and whether there were any."""
    trials = job.trials
    counts = _training_counts(job, group, trials.chosen)
    if trials.multiple:
        shown = _training_counts(job, group, trials.offered)
        return trials.offered * (counts + PSEUDOCOUNT) / (shown + 2 * PSEUDOCOUNT), shown.sum(axis=1) > 0
    weights = (counts + PSEUDOCOUNT) * trials.offered
    weights /= weights.sum(axis=1, keepdims=True)
    return weights, counts.sum(axis=1) > 0


def _training_counts(job: Job, group: np.ndarray, events: np.ndarray) -> np.ndarray:
    """All folds at once: the counts among everyone who trains, less those of the trial's own fold."""
    person, width = job.trials.person, events.shape[1]
    row, option = np.nonzero(events & job.folds.trains[person, None])

    def counts(key: np.ndarray) -> np.ndarray:
        table = np.bincount(key[row] * width + option, minlength=(key.max() + 1) * width)
        return table.astype(np.int32).reshape(-1, width)[key]

    return counts(group) - counts(pd.factorize(job.folds.fold[person] * (group.max() + 1) + group)[0])
