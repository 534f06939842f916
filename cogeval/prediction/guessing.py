"""The rate of guessing that turns a model with zeros into one with a finite log loss."""

import numpy as np
import pandas as pd

from cogeval.prediction.model import Job

MAX_LEVELS = 200  # of distinct probabilities; more are rounded, which moves a rate by less than 0.001
BISECTIONS = 30


def guess_rates(probabilities: np.ndarray, job: Job) -> tuple[np.ndarray, str | None]:
    """For each person, the maximum-likelihood share of guesses in their training people's responses.

    It is at least 1 / (n + 1) for n responses. If the model predicted no training person, as when it was
    fitted on separate data, the other tested people stand in, and the note says so.
    """
    trials, folds = job.trials, job.folds
    known = ~np.isnan(probabilities[:, 0])
    used, group, note = known & folds.trains[trials.person], folds.fold + 1, None
    if not used.any():
        used, group = known, np.arange(len(folds.fold))
        note = "Its rate of guessing is fitted on the other tested people."
    if trials.multiple:
        row, option = np.nonzero(trials.offered & used[:, None])
        given = probabilities[row, option]
        ratio = 2 * np.where(trials.chosen[row, option], given, 1 - given)
    else:
        row = np.flatnonzero(used)
        ratio = probabilities[row, trials.response[row]] / trials.guess[row, trials.response[row]]
    level, ratios = pd.factorize(ratio)
    if len(ratios) > MAX_LEVELS:
        level, ratios = pd.factorize(np.expm1(np.round(np.log1p(ratio * 100) * 50) / 50) / 100)
    cells = group[trials.person[row]] * len(ratios) + level
    counts = np.bincount(cells, minlength=(group.max() + 1) * len(ratios)).reshape(-1, len(ratios))
    counts = counts.sum(axis=0) - counts
    # The log likelihood is concave in the rate, so the sign of its slope brackets the maximum.
    low, high = 1 / (counts.sum(axis=1) + 1), np.ones(len(counts))
    gains = counts * (1 - ratios)
    for _ in range(BISECTIONS):
        rate = (low + high) / 2
        rising = (gains / (ratios + rate[:, None] * (1 - ratios))).sum(axis=1) > 0
        low, high = np.where(rising, rate, low), np.where(rising, high, rate)
    return ((low + high) / 2)[group], note
