"""Some of the trials, with the likelihood that a `Model` gives their responses."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from cogeval.core.errors import InputError
from cogeval.core.hashing import content_hash
from cogeval.evidence.observations import Observations
from cogeval.models.choice.batches import Episodes, Points
from cogeval.models.choice.columns import Columns
from cogeval.models.choice.runner import Runner
from cogeval.models.interface import Labels
from cogeval.models.parts import Values
from cogeval.models.target import Responses
from cogeval.reading.table import cell_text
from cogeval.run.lockstep import merged


@dataclass(frozen=True, eq=False)
class Choices(Responses):
    runner: Runner
    rows: np.ndarray
    where: Labels

    @property
    def labels(self) -> Labels:
        return self.where

    @property
    def n_trials(self) -> int:
        return len(self.rows)

    @cached_property
    def episodes(self) -> Episodes:
        return self.runner.episodes(self.rows)

    @property
    def observations(self) -> Observations:
        """Who gave which response to which task how often."""
        trials, people = self.runner.trials, []
        for person in self.people():
            pairs = trials.task[person.rows] * len(trials.options) + trials.response[person.rows]
            codes, counts = np.unique(pairs, return_counts=True)
            tasks, options = (x.tolist() for x in np.divmod(codes, len(trials.options)))
            cells = zip(
                (trials.tasks[k] for k in tasks),
                (trials.options[k] for k in options),
                counts.tolist(),
                strict=True,
            )
            people.append(
                Observations(
                    content_hash(person.labels["participant"], repr(sorted(cells)))[:16], source="trials"
                )
            )
        return Observations.total(people)

    def people(self) -> list[Self]:
        trials = self.runner.trials
        return [
            type(self)(
                self.runner, rows, {**self.where, "participant": trials.participants[trials.person[rows[0]]]}
            )
            for rows in np.split(self.rows, np.flatnonzero(np.diff(trials.person[self.rows])) + 1)
        ]

    def log_likelihood(self, values: Values) -> np.ndarray:
        return merged(self.runner.log_likelihoods, (self.episodes, Points.of(values)))


def conditions(columns: Columns, fresh: np.ndarray | None) -> list[tuple[Labels, np.ndarray]]:
    """Each condition's label and trials. A learner's state starts `fresh` on some, and must not span two."""
    trials = columns.trials
    if "condition" not in trials.extra:
        return [({}, np.arange(len(trials)))]
    codes, names = trials.extra["condition"].factorize()
    for row in np.flatnonzero(codes < 0)[:1]:
        raise InputError(f"In {trials.name}, {trials.where(row)} has no condition.")
    for row in np.flatnonzero(columns.changes("condition") & ~fresh)[:1] if fresh is not None else []:
        raise InputError(
            f"On {trials.where(row)} the condition changes while the model goes on learning, but each"
            ' condition has parameters of its own. Give restart="condition" to start anew there, or rename'
            " the column to fit all trials together."
        )
    return [({"condition": cell_text(name)}, np.flatnonzero(codes == k)) for k, name in enumerate(names)]
