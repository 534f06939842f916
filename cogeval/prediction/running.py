"""Running a batch model, and checking what it returns."""

from dataclasses import replace

import numpy as np

from cogeval.core.errors import InputError
from cogeval.prediction.folds import Folds
from cogeval.prediction.model import Job, Predictions, Predictor

TOLERANCE = 1e-4  # on the sum of probabilities; single precision passes


def predict(model: Predictor, job: Job) -> Predictions:
    """The model's predictions, refused unless they are probabilities of the offered options."""
    trials = job.trials
    if trials.multiple and not getattr(model, "takes_multiple", False):
        return _by_combinations(model, job)
    predictions = model.predict_all(job)
    if not predictions.applies:
        return predictions
    given = np.asarray(predictions.probabilities, float)
    if given.shape != trials.offered.shape:
        raise InputError(
            f"Model {job.name!r} gave an array of shape {given.shape}, not {trials.offered.shape}."
        )
    tested = job.folds.tested[trials.person]
    total = np.einsum("ik->i", given)
    faults = {
        "are not numbers from 0 to 1": ~((given >= 0) & (given <= 1 + TOLERANCE)),
        "include an option that was not offered": (given != 0) & ~trials.offered,
        "do not sum to 1": (np.abs(total - 1) > TOLERANCE)[:, None] & (not trials.multiple),
    }
    for cause, faulty in faults.items():
        for row in np.flatnonzero(faulty & tested[:, None])[:1] // faulty.shape[1]:
            shown = {name: p for name, p in zip(trials.options, given[row].tolist(), strict=True) if p != 0}
            raise InputError(f"Model {job.name!r}, {trials.where(row)}: the probabilities {shown} {cause}.")
    if trials.multiple:
        return replace(predictions, probabilities=np.minimum(given, 1))
    return replace(predictions, probabilities=given / np.where(tested, total, 1)[:, None])


def _by_combinations(model: Predictor, job: Job) -> Predictions:
    """A single-choice model's multiple choices, as its choices among combinations of options.

    The list of combinations must not betray the predicted person, so each half of the folds is predicted
    with the list that the other half gives.
    """
    trials, folds = job.trials, job.folds
    probabilities, rates = np.full(trials.offered.shape, np.nan), []
    for half in range(min(2, len(folds))):
        held = (folds.fold >= 0) & (folds.fold % 2 == half)
        own = Folds(folds.label, np.where(held, folds.fold // 2, -1), folds.tested & held, folds.trains)
        single, members = trials.as_patterns(folds.trains & ~held)
        predictions = predict(model, replace(job, trials=single, folds=own))
        if not predictions.applies:
            return predictions
        rows = own.tested[trials.person]
        probabilities[rows] = np.minimum(predictions.probabilities[rows] @ members, 1)
        rates.append(predictions.guess_rate)
    split = predictions.split
    if split not in (None, folds.label) and len(folds) > 1:
        split = f"{split} for each half of the people"
    return replace(predictions, probabilities=probabilities, split=split, guess_rate=float(np.mean(rates)))
