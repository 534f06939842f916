"""Users' models, which go through a person's trials one at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from types import SimpleNamespace
from typing import Any

import numpy as np

from cogeval.prediction.answers import Answers
from cogeval.prediction.folds import leave_one_out
from cogeval.prediction.isolation import blamed, for_each_person, fresh_copy, seeded
from cogeval.prediction.model import KINDS, Job, Predictions
from cogeval.prediction.source import Source
from cogeval.prediction.trials import FEATURE

HOOKS = ("fit", "predict", "adapt")


@dataclass
class Trial:
    """What a model is shown. Each call gets its own, so changing it changes nothing else."""

    participant: str
    trial: float
    position: int  # 1 for the person's first trial
    task: str
    text: str  # the task as the file has it, where `task` is its short name
    options: list[str]
    features: np.ndarray | None
    extra: dict[str, Any]  # the block, the features and the revealed columns; after the response, all columns
    block: Any = None


class Stepwise:
    """An object with `predict(trial)` and, optionally, `fit(others)` and `adapt(trial, response)`."""

    takes_multiple = True

    def __init__(self, source: Source) -> None:
        self.source = source
        kind = getattr(source.model(), "kind", None)
        self.kind = kind if isinstance(kind, str) and kind in KINDS else "model"
        self.learns = hasattr(_as_object(source.model()), "fit")

    def predict_all(self, job: Job) -> Predictions:
        if not self.learns:  # it predicts the training people too, for its rate of guessing
            job = replace(job, folds=leave_one_out(len(job.trials.participants)))
        sent = replace(job, workers=None, executor=None)
        probabilities = np.full(job.trials.offered.shape, np.nan)
        for person, rows in for_each_person(partial(_run_batch, self.source, sent), job).items():
            probabilities[slice(*job.trials.starts[person : person + 2])] = rows
        return Predictions(probabilities)


def _as_object(model: Any) -> Any:
    """A lone function, or a mapping of functions as an R list arrives, as an object with those methods."""
    if hasattr(model, "predict"):
        return model
    functions = model if isinstance(model, Mapping) else {"predict": model}
    return SimpleNamespace(**{hook: functions[hook] for hook in HOOKS if functions.get(hook) is not None})


def _run_batch(source: Source, job: Job, people: list[int]) -> list[np.ndarray]:
    model = _as_object(source.model())
    with source.active():
        return _run_people(model, job, people)


def _run_people(model: Any, job: Job, people: list[int]) -> list[np.ndarray]:
    trials, answers, results = job.trials, Answers(job), []
    frame = trials.tidy() if hasattr(model, "fit") else None
    for fold, members in groupby(people, key=lambda person: int(job.folds.fold[person])):
        fitted = model
        if frame is not None:
            fitted = fresh_copy(model, job.name)
            with seeded(job.seed, "fit", fold), blamed(lambda: f"Model {job.name!r} failed in fit"):
                fitted.fit(frame[job.folds.train(fold)[trials.person]].reset_index(drop=True))
        for person in members:
            with seeded(job.seed, "person", trials.participants[person]):
                results.append(_Session(answers, person).run(fresh_copy(fitted, job.name)))
    return results


class _Session:
    """One person's trials under the job's protocol."""

    def __init__(self, answers: Answers, person: int) -> None:
        self.answers, self.job, trials = answers, answers.job, answers.job.trials
        self.participant = trials.participants[person]
        self.rows = range(*trials.starts[person : person + 2])
        own = slice(self.rows.start, self.rows.stop)
        self.numbers = trials.rows["trial"].to_numpy()[own].tolist()
        self.texts = trials.rows.get("written_task", trials.rows["task"]).array[own].tolist()
        columns = [*trials.known.items(), *trials.extra.items()]
        self.extra = {str(name): column.iloc[own].tolist() for name, column in columns}
        self.visible = (*trials.known, *self.job.reveal)
        named = [self.extra[name] for name in trials.known if FEATURE.match(name)]
        self.features = np.column_stack(named) if named else None
        if not named and trials.features is not None:  # the domain's
            self.features = trials.features[trials.task[own]]
        self.row = self.rows.start  # where the model is, should it fail

    def run(self, model: Any) -> np.ndarray:
        job, predicted = self.job, []
        with blamed(lambda: f"Model {job.name!r}, {job.trials.where(self.row)}"):
            if job.protocol == "coverage":
                self.adapt(model, *self.rows)
            for row in self.rows:
                current = model
                if job.protocol == "loo-coverage":
                    current = fresh_copy(model, job.name)
                    self.adapt(current, *(other for other in self.rows if other != row))
                predicted.append(
                    self.answers.probabilities(current.predict(self.trial(row, self.visible)), row)
                )
                if job.protocol == "adaption":
                    self.adapt(model, row)
        return np.array(predicted)

    def adapt(self, model: Any, *rows: int) -> None:
        trials = self.job.trials
        for row in rows if hasattr(model, "adapt") else ():
            response: Any = trials.options[trials.response[row]]
            if trials.multiple:
                response = [trials.options[k] for k in np.flatnonzero(trials.chosen[row])]
            model.adapt(self.trial(row, tuple(self.extra)), response)

    def trial(self, row: int, shown: tuple[str, ...]) -> Trial:
        trials, index, self.row = self.job.trials, row - self.rows.start, row
        extra = {name: self.extra[name][index] for name in shown}
        return Trial(
            self.participant,
            self.numbers[index],
            index + 1,
            trials.tasks[trials.task[row]],
            self.texts[index],
            list(self.answers.options(row)),
            None if self.features is None else self.features[index].copy(),
            extra,
            extra.get("block"),
        )
