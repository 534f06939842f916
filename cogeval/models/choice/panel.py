"""A `Model` on the trials of a benchmark."""

import numpy as np

from cogeval.evidence.problem import NotApplicableError
from cogeval.models.choice.arguments import Arguments
from cogeval.models.choice.batches import Points
from cogeval.models.choice.columns import Columns
from cogeval.models.choice.responses import Choices
from cogeval.models.choice.runner import Runner
from cogeval.models.panel import Panel
from cogeval.models.parts import Values
from cogeval.prediction.model import Job


class ChoicePanel(Panel):
    def __init__(self, model: Arguments, job: Job) -> None:
        if model.adapt is not None and job.protocol == "loo-coverage":
            raise NotApplicableError(
                "A model that learns carries a response into later trials, which would show it."
            )
        if model.adapt is not None and not Columns(job.trials).has_order:
            raise NotApplicableError(
                "A model that learns needs the order of the trials, which counts have lost."
            )
        model.check_trials(columns := Columns(job.trials, job.reveal))
        self.pooled, self.sees_responses = model.people == "pooled", job.protocol != "prediction"
        self.parts = model.parts(hierarchical=not self.pooled)
        self.runner = Runner(model.functions(), columns, model.restart, [part.group for part in self.parts])
        self.episodes = [
            person.episodes for person in Choices(self.runner, np.arange(len(job.trials)), {}).people()
        ]

    def pooled_responses(self, people: np.ndarray) -> Choices:
        return Choices(self.runner, np.flatnonzero(people[self.runner.trials.person]), {})

    def log_likelihoods(self, values: Values, people: np.ndarray) -> np.ndarray:
        points = Points.of(values)
        found = self.runner.log_likelihoods([(self.episodes[k], points) for k in np.flatnonzero(people)])
        return np.reshape(found, (-1, points.count))

    def probabilities(self, values: Values, count: int, person: int) -> tuple[np.ndarray, np.ndarray]:
        own = self.episodes[person]
        return self.runner.probabilities(
            own, Points.of(values, count), learns=self.sees_responses
        ), own.member
