"""The rate of guessing that turns a model with zeros into one with a finite log loss."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cogeval.core.errors import InputError
from cogeval.prediction.folds import Folds
from cogeval.prediction.model import Job, Predictor
from cogeval.prediction.running import predict
from cogeval.prediction.trials import Trials

MAX_LEVELS = 200  # of distinct probabilities; more are rounded, which moves a rate by less than 0.001
BISECTIONS = 30
FEW_PEOPLE = 60  # fits on a third of fewer would make the rate too high, and more fits then cost little
DEAL = 0  # the seed of the inner folds, fixed so that a deterministic model's scores do not depend on a seed


def guess_rates(
    probabilities: np.ndarray, job: Job, learner: Predictor | None = None
) -> tuple[np.ndarray, str | None]:
    """For each person, the maximum-likelihood share of guesses in their training people's responses.

    A `learner` predicted those people after training on this person, so it is run again without them.
    The note says where the rate had to come from elsewhere.
    """
    if learner is None:
        return _from_predictions(probabilities, job)
    try:
        return _from_inner_folds(learner, job), None
    except InputError:  # a model that runs on all its training people need not run on a part of them
        rates, note = _from_predictions(probabilities, job)
        return rates, (
            "It could not be run on fewer training people, so its rate of guessing comes from the fits for "
            f"other people, which may include the scored person. {note or ''}"
        ).strip()


def _from_predictions(probabilities: np.ndarray, job: Job) -> tuple[np.ndarray, str | None]:
    """If the model says nothing about someone's training people, the other tested people stand in."""
    trials, folds = job.trials, job.folds
    known = ~np.isnan(probabilities[:, 0])
    ratios, counts = _counts(probabilities, trials, known & folds.trains[trials.person], folds.fold + 1)
    others = counts.sum(axis=0) - counts
    if others.any(axis=1)[folds.fold[folds.tested] + 1].all() or folds.tested.sum() == 1:
        return _most_likely(ratios, others)[folds.fold + 1], None
    ratios, counts = _counts(probabilities, trials, known, np.arange(len(folds.fold)))
    note = "Its rate of guessing is fitted on the other tested people."
    return _most_likely(ratios, counts.sum(axis=0) - counts), note


def _from_inner_folds(learner: Predictor, job: Job) -> np.ndarray:
    """Nested cross-validation, in which a group of folds shares the people who train all of them."""
    groups, parts = (5, 5) if job.folds.trains.sum() < FEW_PEOPLE else (2, 3)
    outer = job.folds.merged(groups, DEAL)
    rates = np.ones(len(outer.fold))
    for fold in np.unique(outer.fold[outer.tested]):
        people = outer.train(fold)
        if people.sum() < 2:
            raise InputError("One training person cannot be cross-validated.")
        inner = Folds(outer.label, np.where(people, people.cumsum() - 1, -1), people, people)
        predictions = predict(learner, replace(job, folds=inner.merged(parts, DEAL)))
        if not predictions.applies:
            raise InputError(predictions.reason)
        used, together = people[job.trials.person], np.zeros_like(outer.fold)
        rates[outer.test(fold)] = _most_likely(
            *_counts(predictions.probabilities, job.trials, used, together)
        )
    return rates


def _counts(
    probabilities: np.ndarray, trials: Trials, used: np.ndarray, group: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The ratios of the model's to guessing's probability of a response, and their counts in each group.

    `used` is a mask of trials, and `group` numbers the people. A ratio of 1 says nothing about the rate.
    """
    if trials.multiple:
        row, option = np.nonzero(trials.offered & used[:, None])
        given = probabilities[row, option]
        ratio = 2 * np.where(trials.chosen[row, option], given, 1 - given)
    else:
        row = np.flatnonzero(used)
        ratio = probabilities[row, trials.response[row]] / trials.guess[row, trials.response[row]]
    telling = np.abs(ratio - 1) > 1e-9
    row, ratio = row[telling], ratio[telling]
    level, ratios = pd.factorize(ratio)
    if len(ratios) > MAX_LEVELS:
        level, ratios = pd.factorize(np.expm1(np.round(np.log1p(ratio * 100) * 50) / 50) / 100)
    shape = group.max() + 1, len(ratios)
    cells = group[trials.person[row]] * len(ratios) + level
    return ratios, np.bincount(cells, minlength=np.prod(shape)).reshape(shape)


def _most_likely(ratios: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The rate for each row of counts, which is at least 1 / (n + 1) for n responses."""
    # The log likelihood is concave in the rate, so the sign of its slope brackets the maximum.
    low, high = 1 / (counts.sum(axis=1) + 1), np.ones(len(counts))
    gains = counts * (1 - ratios)
    for _ in range(BISECTIONS):
        rate = (low + high) / 2
        rising = (gains / (ratios + rate[:, None] * (1 - ratios))).sum(axis=1) > 0
        low, high = np.where(rising, rate, low), np.where(rising, high, rate)
    return (low + high) / 2
