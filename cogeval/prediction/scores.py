"""Accuracy, Brier score and log loss of each trial."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cogeval.prediction.choices import distinct_rows
from cogeval.prediction.guessing import guess_rates
from cogeval.prediction.model import Job, Predictions, Predictor
from cogeval.prediction.trials import SEPARATOR

TIE = 1e-12  # probabilities this close differ by rounding alone


@dataclass(frozen=True, eq=False)
class Scores:
    """One model's outcome. Trials' entries are for the tested people, in order."""

    kind: str
    split: str
    prediction: pd.Categorical
    score: np.ndarray
    probability: np.ndarray  # that the model itself gave the response
    brier: np.ndarray  # these two are each person's mean
    log_loss: np.ndarray
    guess_rate: float = np.nan
    measure: str = "accuracy"
    note: str | None = None
    reason: str | None = None
    applies: bool = True  # if not, every score is missing
    columns: dict[str, np.ndarray] = field(default_factory=dict)  # further ones for the table of trials


def score(
    predictions: Predictions,
    job: Job,
    kind: str,
    keep_probabilities: bool = False,
    learner: Predictor | None = None,
) -> Scores:
    """Score checked predictions. A multiple choice counts as the mean of a yes or no for each option.

    `learner` is the model itself, if it must be fitted again for its rate of guessing.
    """
    trials = job.trials
    tested = job.folds.tested[trials.person]
    if not predictions.applies:
        return _missing(job, kind, tested.sum(), predictions.reason)
    rows = slice(None) if tested.all() else np.flatnonzero(tested)
    given, offered, chosen = predictions.probabilities[rows], trials.offered[rows], trials.chosen[rows]
    mixed, rate, note = given, predictions.guess_rate, None
    if (offered & (given == 0)).any() or (trials.multiple and (given == 1).any()):
        rates, note = guess_rates(predictions.probabilities, job, learner)
        rate = float(rates[job.folds.tested].mean())
        mixed = trials.guess[rows] - given
        mixed *= rates[trials.person[rows], None]
        mixed += given
    rule = _several if trials.multiple else _single
    predicted, accuracy, probability, brier, log_loss = rule(given, mixed, offered, chosen)
    person = np.cumsum(job.folds.tested)[trials.person[rows]] - 1
    brier, log_loss = (np.bincount(person, values) / np.bincount(person) for values in (brier, log_loss))
    kept = dict(zip(trials.options, given.T, strict=True)) if keep_probabilities else {}
    return Scores(
        kind,
        predictions.split or job.folds.label,
        _names(predicted, trials.options),
        accuracy,
        probability,
        brier,
        log_loss,
        rate,
        note=" ".join(filter(None, [predictions.note, note])) or None,
        reason=predictions.reason,
        columns={f"p_{option}": values for option, values in kept.items()},
    )


def _missing(job: Job, kind: str, count: int, reason: str | None) -> Scores:
    trials, people = np.full(count, np.nan), np.full(job.folds.tested.sum(), np.nan)
    nothing = pd.Categorical.from_codes(np.full(count, -1), pd.Index([], dtype=object))
    return Scores(
        kind, job.folds.label, nothing, trials, trials, people, people, reason=reason, applies=False
    )


def _single(
    given: np.ndarray, mixed: np.ndarray, _: np.ndarray, chosen: np.ndarray
) -> tuple[np.ndarray, ...]:
    best = given >= given.max(axis=1, keepdims=True) - TIE
    response = np.flatnonzero(chosen)
    hit = mixed.take(response)
    brier = np.einsum("ik,ik->i", mixed, mixed) - 2 * hit + 1
    return best, best.take(response) / best.sum(axis=1), given.take(response), brier, -np.log(hit)


def _several(
    given: np.ndarray, mixed: np.ndarray, offered: np.ndarray, chosen: np.ndarray
) -> tuple[np.ndarray, ...]:
    def mean(values: np.ndarray) -> np.ndarray:
        return (values * offered).sum(axis=1) / offered.sum(axis=1)

    own, hit = np.where(chosen, given, 1 - given), np.where(chosen, mixed, 1 - mixed)
    right = np.where(np.abs(own - 0.5) <= TIE, 0.5, own > 0.5)
    return given >= 0.5 - TIE, mean(right), mean(own), mean(2 * (1 - hit) ** 2), mean(-np.log(hit))


def _names(predicted: np.ndarray, options: tuple[str, ...]) -> pd.Categorical:
    """Each row's marked options, joined; missing where there is none."""
    bits = 1 << np.arange(31, dtype=np.int32)
    blocks = (predicted[:, start : start + len(bits)] for start in range(0, len(options), len(bits)))
    codes, first = distinct_rows([block @ bits[: block.shape[1]] for block in blocks])
    names = [SEPARATOR.join(np.array(options)[row]) or None for row in predicted[first]]
    return pd.Categorical(names, categories=pd.Index(filter(None, names), dtype=object)).take(codes)
