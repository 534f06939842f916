"""A benchmark from start to finish: the split, each model's scores, and the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.errors import InputError
from cogeval.prediction.folds import k_folds, leave_one_out
from cogeval.prediction.model import Job, Predictor
from cogeval.prediction.results import Benchmark, labelled, notes_on
from cogeval.prediction.running import predict
from cogeval.prediction.scores import Scores, score
from cogeval.prediction.separate import join, shared_note, shared_people
from cogeval.prediction.trials import OUTCOME, Trials
from cogeval.reading.table import header_key
from cogeval.run.progress import progress


@dataclass(frozen=True)
class Plan:
    """The tested trials, the job that every model gets, and what the result says of them."""

    tested: Trials
    job: Job
    inputs: dict[str, str]
    notes: tuple[str, ...]
    in_sample: bool

    def scores(self, models: Mapping[str, Predictor], keep_probabilities: bool = False) -> dict[str, Scores]:
        """Run and score the models, one at a time, so that only one's probabilities are in memory."""
        trials, scores = self.job.trials, {}
        for name, model in models.items():  # so that what cannot fit in memory is refused before any work
            if hasattr(model, "check_size"):
                model.check_size(trials.as_patterns()[0] if trials.multiple else trials, name)
        for name, model in progress(models.items(), label="models"):
            job = replace(self.job, name=name)
            learner = model if getattr(model, "learns", False) else None
            scores[name] = score(predict(model, job), job, model.kind, keep_probabilities, learner)
        return scores

    def result(
        self, scores: Mapping[str, Scores], more: Mapping[str, pd.DataFrame] | None = None
    ) -> Benchmark:
        """The tables of these scores, and any `more`."""
        # statsmodels is slow to import, so bad input fails first.
        from cogeval.prediction.tables import Tables

        job = self.job
        tables = Tables(self.tested, scores, self._chance()).build() | dict(more or {})
        tables = labelled(tables, self.tested.name, job.protocol, self.in_sample)
        settings = {
            "protocol": job.protocol,
            "split": job.folds.label,
            "models": list(scores),
            "reveal": job.reveal,
        }
        notes = notes_on(tables, job.folds.label, self.notes)
        return Benchmark(
            tables, {"seed": job.seed, "settings": settings, "inputs": self.inputs, "notes": notes}
        )

    def _chance(self) -> np.ndarray:
        """Guessing's score on each tested trial, among the options that training data may have added to."""
        trials = self.job.trials
        chance = np.full(len(trials), 0.5) if trials.multiple else trials.guess[trials.chosen]
        return chance[self.job.folds.tested[trials.person]]


def plan(
    trials: Trials,
    protocol: str,
    folds: int | None,
    train: Trials | None,
    same_people: bool | None,
    **settings: Any,
) -> Plan:
    """Choose the split. `settings` are the other fields of the job."""
    people, seed = len(trials.participants), settings["seed"]
    inputs = {trials.name: trials.hash}
    tested = coded = in_sequence(trials, seed)
    notes = list(tested.notes)
    if train is not None:
        if folds is not None:
            raise InputError("Give either folds or separate training data, not both.")
        training = in_sequence(train, seed)
        shared = shared_people(trials.rows, train.rows, same_people)
        coded, split = join(tested, training, shared)
        notes += shared_note(shared)
        inputs[f"training: {train.name}"] = train.hash
    else:
        split = leave_one_out(people) if folds is None else k_folds(people, folds, seed)
    settings["reveal"] = _revealed(trials, settings["reveal"])
    if settings["reveal"]:
        notes.append(f"Models saw these columns before each response: {', '.join(settings['reveal'])}.")
    return Plan(tested, Job(coded, split, protocol, **settings), inputs, tuple(notes), protocol == "coverage")


def in_sequence(trials: Trials, seed: int) -> Trials:
    """Responses in the order in which models meet them. Runs of like ones would give the next away."""
    trials.require_responses()
    if trials.ordered and not trials.counted:
        return trials
    note = "Counts have no order, so each person's trials were shuffled by the seed and numbered anew."
    return replace(trials.shuffled(seed), notes=(*trials.notes, note))


def _revealed(trials: Trials, names: Sequence[str]) -> tuple[str, ...]:
    """The columns that `names` spell."""
    columns = [name for name in (*trials.known, *trials.extra) if not OUTCOME.match(name)]
    spelled = {header_key(name): name for name in columns}
    for name in map(str, names):
        if OUTCOME.match(name):
            raise InputError(
                f"reveal names {name!r}, but an outcome follows the response and may give it away. If people "
                "saw it before they responded, rename the column to feature_<name>."
            )
        if header_key(name) not in spelled:
            others = ", ".join(columns) or "none"
            raise InputError(f"reveal names {name!r}, but the extra columns of {trials.name} are: {others}.")
    return tuple(name if name in columns else spelled[header_key(name)] for name in map(str, names))
