"""Running a batch model, and checking what it returns."""

from dataclasses import replace

import numpy as np

from cogeval.core.errors import InputError
from cogeval.prediction.model import Job, Predictions, Predictor

TOLERANCE = 1e-4  # on the sum of probabilities; single precision passes


def predict(model: Predictor, job: Job) -> Predictions:
    """The model's predictions, refused unless they are probabilities of the offered options."""
    trials = job.trials
    if trials.multiple and not getattr(model, "takes_multiple", False):
        single, members = trials.as_patterns()
        predictions = predict(model, replace(job, trials=single))
        return replace(predictions, probabilities=np.minimum(predictions.probabilities @ members, 1))
    predictions = model.predict_all(job)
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
