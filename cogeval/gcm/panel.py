"""The GCM on the trials of a benchmark."""

from dataclasses import replace
from typing import Any

import numpy as np

from cogeval.core.errors import InputError
from cogeval.evidence.proposal import log_sum
from cogeval.gcm.arguments import Arguments
from cogeval.gcm.cases import Counts
from cogeval.gcm.data import CategoryData, Sample
from cogeval.gcm.parts import split
from cogeval.gcm.reading import as_categories
from cogeval.models.panel import Panel
from cogeval.models.parts import Values
from cogeval.prediction.model import Job


def without_counts(stimuli: Any, condition: str | None) -> CategoryData:
    if stimuli is None:
        raise InputError(
            "A GCM needs the coordinates and categories of the tasks: model.as_predictor(stimuli)."
        )
    data = as_categories(stimuli).select(condition)
    rows = data.tidy().drop(columns=["participant", "block", "repetition"], errors="ignore")
    rows = rows.drop_duplicates([key for key in ("condition", "stimulus") if key in rows])
    return CategoryData.of(
        rows.assign(**{column: 0 for column in rows if column.startswith("n_")}), data.name
    )


class CountPanel(Panel):
    def __init__(self, model: Arguments, stimuli: CategoryData, job: Job) -> None:
        self.trials = trials = job.trials
        self.design = design = stimuli.containing(trials.tasks).samples[0].design
        self.stimulus = _positions(trials.tasks, design.stimuli, "task")[trials.task]
        self.category = _positions(trials.options, design.categories, "response")
        self.counts = np.zeros((len(trials.participants), *design.memory.shape), int)
        np.add.at(self.counts, (trials.person, self.stimulus, self.category[trials.response]), 1)
        self.pooled = model.people == "pooled"
        self.parts = parts = split(model if self.pooled else replace(model, people="hierarchical"), design)
        self.space = parts[0].space

    def pooled_responses(self, people: np.ndarray) -> Counts:
        return Counts(
            Sample({}, self.design, ("",), self.counts[people].sum(axis=0)[None], np.zeros(1)), self.space
        )

    def log_likelihoods(self, values: Values, people: np.ndarray) -> np.ndarray:
        return self.space.log_likelihood(values, self.counts[people])

    def probabilities(self, values: Values, count: int, person: int) -> tuple[np.ndarray, np.ndarray]:
        own = slice(*self.trials.starts[person : person + 2])
        kinds, kind = np.unique(
            np.c_[self.stimulus[own], self.trials.offered[own]], axis=0, return_inverse=True
        )
        table = self.space.log_probabilities(values)[self.category]  # options x stimuli x points
        offered = np.where(kinds[:, 1:].T[..., None], table[:, kinds[:, 0]], -np.inf)
        chances = np.exp(offered - log_sum(offered)).swapaxes(0, 1)
        return np.broadcast_to(chances, (*chances.shape[:2], count)), kind


def _positions(names: tuple[str, ...], known: tuple[str, ...], what: str) -> np.ndarray:
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"The {what} {unknown[0]!r} of the trials is not in the GCM's stimuli and categories."
        )
    return np.array([known.index(name) for name in names])
