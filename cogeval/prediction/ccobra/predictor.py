"""A CCOBRA model as a model of the benchmark."""

from dataclasses import replace
from typing import Any

import numpy as np

from cogeval.core.errors import InputError
from cogeval.prediction.answers import Answers
from cogeval.prediction.ccobra.notation import Written, as_text, nested
from cogeval.prediction.ccobra.records import GROUP
from cogeval.prediction.ccobra.session import Material, Outcome, Session
from cogeval.prediction.isolation import for_each_person
from cogeval.prediction.model import Job, Predictions
from cogeval.prediction.source import Source
from cogeval.prediction.trials import OUTCOME


class CcobraPredictor:
    """Trains the model on the job's training people. Leaving one out is CCOBRA's `corresponding_data`."""

    kind = "model"
    takes_multiple = True

    def __init__(self, source: Source) -> None:
        self.source = source

    def predict_all(self, job: Job) -> Predictions:
        trials, folds, written = job.trials, job.folds, Written(job.trials)
        train = written.frame.assign(**{GROUP: trials.person})[folds.trains[trials.person]]
        one_each = bool(folds.tested.all() and len(folds) == len(folds.fold))
        material = Material(written.frame, train, dict(enumerate(folds.fold.tolist())), one_each)
        return as_predictions(run(self.source, material, job), written, job)


def run(source: Source, material: Material, job: Job) -> dict[int, Outcome]:
    """Each tested person's outcome."""
    model = source.model()
    for column, supported in (
        ("domain", model.supported_domains),
        ("response_type", model.supported_response_types),
    ):
        named = column != "domain" or column in job.trials.rows or job.trials.domain is not None
        if named and (missing := set(material.test[column]) - set(supported)):
            raise InputError(
                f"Model {job.name!r} does not support the {column} {min(missing)!r}, only {supported}."
            )
    return for_each_person(Session(source, material, replace(job, workers=None, executor=None)), job)


def as_predictions(outcomes: dict[int, Outcome], written: Written, job: Job) -> Predictions:
    """The predicted responses as probabilities, which are 0 or 1."""
    trials, answers = job.trials, Answers(job)
    probabilities = np.full(trials.offered.shape, np.nan)
    for person, outcome in outcomes.items():
        for row, (predicted, *_) in enumerate(outcome.predictions, trials.starts[person]):
            several = trials.multiple and isinstance(predicted, list)
            names = [_option(one, written, answers, row) for one in (predicted if several else [predicted])]
            probabilities[row] = answers.probabilities(names if several else names[0], row)
    hidden = ", ".join(name for name in trials.extra if name not in job.reveal and not OUTCOME.match(name))
    note = f"Its predictions did not see {hidden}, which CCOBRA would show; `reveal` shows them."
    return Predictions(probabilities, note=note if hidden else None)


def _option(predicted: Any, written: Written, answers: Answers, row: int) -> str:
    """The option that a prediction spells."""
    text, options = as_text(predicted).strip(), written.options[row]
    for name, spelled in options.items():
        if spelled == text:
            return name
    for name, spelled in options.items():
        if as_text(nested(spelled)) == text:  # an item's choices hold numbers, so 1.50 comes back as 1.5
            return name
    raise answers.refusal(
        row, f"it predicts {text!r}, which is none of the options {', '.join(options.values())}"
    )
