"""A portfolio that learns which of its models fits this person."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cogeval.prediction.model import Job, Predictions, Predictor
from cogeval.prediction.running import predict
from cogeval.prediction.trials import Trials

LAPSES = np.array([0.02, 0.25, 0.5, 0.75])  # how often a person who follows a model may guess instead


class Portfolio:
    """Bayesian model averaging for each person, from equal weights on each model and rate of guessing."""

    kind = "model"
    takes_multiple = True

    def __init__(self, members: Mapping[str, Predictor]) -> None:
        self.members = dict(members)

    def predict_all(self, job: Job) -> Predictions:
        trials = job.trials
        # A running weighted mean, scaled by the largest log weight so far, holds one member at a time.
        mixture = np.zeros(trials.offered.shape)
        total, guessing, peak = np.zeros(len(trials)), np.zeros(len(trials)), np.full(len(trials), -np.inf)
        reasons, split, used, left_out = [], None, [], []
        for name, member in self.members.items():
            own = replace(job, name=f"{name} in {job.name}")
            predicted = judged = predict(member, own)
            if job.protocol == "loo-coverage":  # there, its other predictions have seen this trial's response
                judged = predict(member, replace(own, protocol="prediction"))
            if not (predicted.applies and judged.applies):
                left_out.append(
                    f"{name} does not apply: {(judged if predicted.applies else predicted).reason}"
                )
                continue
            used.append(name)
            evidence = job.own_sum(_log_likelihood(trials, judged.probabilities))
            highest = np.maximum(peak, evidence.max(axis=1))
            shrink, weights, peak = np.exp(peak - highest), np.exp(evidence - highest[:, None]), highest
            mixture *= shrink[:, None]
            mixture += (weights @ (1 - LAPSES))[:, None] * predicted.probabilities
            guessing = guessing * shrink + weights @ LAPSES
            total = total * shrink + weights.sum(axis=1)
            reasons += [f"{name}: {predicted.reason}"] if predicted.reason else []
            split = split or predicted.split
        if not used:
            return Predictions.not_applicable(" ".join(left_out))
        mixture += guessing[:, None] * trials.guess
        mixture /= total[:, None]
        note = " ".join([f"It is a portfolio of {', '.join(used)}.", *left_out])
        return Predictions(mixture, split, note, " ".join(reasons) or None)


def _log_likelihood(trials: Trials, probabilities: np.ndarray) -> np.ndarray:
    """Of each trial's response, at each rate of guessing."""
    if trials.multiple:
        given = np.where(trials.chosen, probabilities, 1 - probabilities)[..., None]
        return (np.log((1 - LAPSES) * given + LAPSES / 2) * trials.offered[..., None]).sum(axis=1)
    given, chance = probabilities[trials.chosen][:, None], trials.guess[trials.chosen][:, None]
    return np.log((1 - LAPSES) * given + LAPSES * chance)
