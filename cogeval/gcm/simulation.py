"""Category responses drawn from a GCM."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.arguments import as_int
from cogeval.core.errors import InputError
from cogeval.core.frames import Tables
from cogeval.gcm.arguments import Arguments
from cogeval.gcm.data import CategoryData, Sample
from cogeval.gcm.likelihood import Space
from cogeval.gcm.parts import per_stimulus, split, values_of
from cogeval.models.cases import PartExperiment
from cogeval.models.interface import Group, Schedule
from cogeval.models.specification import as_setting

MAX_CELLS = 50_000_000  # people times stimuli times columns


class CountExperiment(PartExperiment):
    def __init__(self, model: Arguments, design: CategoryData, schedule: Schedule) -> None:
        if schedule.environment is not None:
            raise InputError("A GCM has no outcomes, so it takes no environment.")
        self.model, self.design, self.inputs = model, design, design.run["inputs"]
        self.name = f"simulated {design.name.removeprefix('simulated ')}"
        self.parts = [split(model, sample.design) for sample in design.samples]
        people, self.trials = zip(
            *(self._planned(sample, schedule) for sample in design.samples), strict=True
        )
        self.groups = [
            Group({key: x for key, x in sample.labels.items() if key == "condition"}, own, int(trials.sum()))
            for sample, own, trials in zip(design.samples, people, self.trials, strict=True)
        ]

    def _planned(self, sample: Sample, schedule: Schedule) -> tuple[tuple[str, ...], np.ndarray]:
        """The people, and how often each sees each stimulus."""
        people, trials = sample.participants, sample.counts.sum(axis=2)
        if schedule.participants is not None:
            cells = len(sample.design.stimuli) * len(self.design.frames()["responses"].columns)
            count = as_int(schedule.participants, "participants", maximum=MAX_CELLS // cells)
            people = tuple(str(i + 1) for i in range(count))
        if schedule.trials is not None:
            if isinstance(given := as_setting(schedule.trials, "trials"), str):
                raise InputError("trials must be one number, or one for each stimulus.")
            numbers = per_stimulus(given, sample.design, "trials")
            trials = np.array([[as_int(n, "trials", minimum=0) for n in numbers]])
        if not trials.any():
            raise InputError(
                "The design has no responses, so `trials` must say how often each stimulus is shown."
            )
        return people, trials[np.arange(len(people)) % len(trials)]

    def respond(self, group: int, values: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        design, (labels, people, _), rows = (
            self.design.samples[group].design,
            self.groups[group],
            self.design.tidy(),
        )
        chances = np.exp(
            Space.of(design, self.model.prototype).log_probabilities(values_of(values, design))
        ).T
        counts = rng.multinomial(self.trials[group], chances / chances.sum(axis=2, keepdims=True))
        rows = rows[rows["condition"] == labels["condition"]] if labels else rows
        stimuli = rows.drop_duplicates("stimulus").drop(
            columns=["participant", "block", "repetition"], errors="ignore"
        )
        stimuli = stimuli.assign(**{column: 0 for column in rows if column.startswith("n_")})
        rows = stimuli.iloc[np.tile(np.arange(len(stimuli)), len(people))].reset_index(drop=True)
        rows[[f"n_{category}" for category in design.categories]] = counts.reshape(len(rows), -1)
        return (
            rows
            if people == ("",)
            else rows.assign(participant=np.repeat(people, len(stimuli)).astype(object))
        )

    def data(self, responses: pd.DataFrame) -> CategoryData:
        return CategoryData.of(responses, self.name)

    def result(self, tables: Tables, run: Mapping[str, Any]) -> CategoryData:
        data = self.data(tables["responses"])
        return CategoryData({**data.frames(), **tables}, {**data.run, **run})
