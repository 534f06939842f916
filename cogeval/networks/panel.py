"""Trials as rectangles of people by position, which is how the networks take them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cogeval.prediction.model import visible_sum
from cogeval.prediction.trials import Design, Trials


class Shape(NamedTuple):
    """The sizes that fix a network's layers and its need of memory."""

    people: int
    length: int
    tasks: int
    options: int
    inputs: int
    cues: int
    mirrored: bool

    @classmethod
    def of(cls, trials: Trials) -> "Shape":
        design, tasks = trials.design, len(trials.tasks)
        return cls(
            people=len(trials.participants),
            length=int(np.diff(trials.starts).max()),
            tasks=tasks,
            options=len(trials.options),
            inputs=tasks if design.features is None else design.features.shape[1],
            cues=0 if design.cues is None else design.cues.shape[2],
            mirrored=design.mirror is not None,
        )


@dataclass(frozen=True, eq=False)
class Panel:
    """Arrays with a row for each person. Past a person's last trial nothing is offered or chosen."""

    shape: Shape
    design: Design
    protocol: str
    length: np.ndarray
    task: np.ndarray  # person, position
    offered: np.ndarray  # person, position, option; ones and zeros, like `chosen`
    chosen: np.ndarray

    @classmethod
    def of(cls, trials: Trials, protocol: str) -> "Panel":
        shape = Shape.of(trials)

        def laid_out(values: np.ndarray, dtype: type) -> np.ndarray:
            array: np.ndarray = np.zeros((shape.people, shape.length, *values.shape[1:]), dtype)
            array[trials.person, trials.position] = values
            return array

        offered, chosen = (laid_out(values, np.float32) for values in (trials.offered, trials.chosen))
        task = laid_out(trials.task, np.int32)
        return cls(shape, trials.design, protocol, np.diff(trials.starts), task, offered, chosen)

    @property
    def present(self) -> np.ndarray:
        """Which positions of each person hold a trial."""
        return np.arange(self.shape.length) < self.length[:, None]

    @property
    def inputs(self) -> np.ndarray:
        """Each task's features, standardised unless they are indicators; without any, a unit of its own."""
        features = self.design.features
        if features is None:
            return np.eye(self.shape.tasks, dtype=np.float32)
        spread = np.where(np.ptp(features, axis=0) > 0, features.std(axis=0), np.inf)
        indicator = np.isin(features, (0, 1)).all(axis=0)
        return np.where(indicator, features, (features - features.mean(axis=0)) / spread).astype(np.float32)

    def only(self, people: np.ndarray) -> "Panel":
        """The same shapes with everyone else's trials erased. Training is handed nothing more."""
        kept = np.isin(np.arange(self.shape.people), people)
        offered, chosen = (values * kept[:, None, None] for values in (self.offered, self.chosen))
        return replace(self, length=self.length * kept, offered=offered, chosen=chosen)

    def by_task(self, values: np.ndarray, people: np.ndarray) -> np.ndarray:
        """`chosen` or `offered`, summed over each person's repetitions of a task: person, task, option."""
        tasks, options = self.shape.tasks, self.shape.options
        row = np.arange(len(people))[:, None] * tasks + self.task[people]
        cells = row[..., None] * options + np.arange(options)
        sums = np.bincount(cells.ravel(), values[people].ravel(), len(people) * tasks * options)
        return sums.reshape(len(people), tasks, options).astype(np.float32)

    def totals(self, values: np.ndarray) -> np.ndarray:
        """`chosen` or `offered`, summed over everyone: task, option."""
        cells = self.task[..., None] * self.shape.options + np.arange(self.shape.options)
        sums = np.bincount(cells.ravel(), values.ravel(), self.shape.tasks * self.shape.options)
        return sums.reshape(self.shape.tasks, -1).astype(np.float32)


def visibility(length: int, protocol: str) -> np.ndarray:
    """Entry (t, s) is 1 if the prediction for a person's trial t may use their response on trial s."""
    return visible_sum(np.eye(length, dtype=np.float32), protocol)


def normalised(weights: np.ndarray) -> np.ndarray:
    """Rows that sum to 1; a row of zeros stays one."""
    total = weights.sum(axis=-1, keepdims=True)
    return weights / np.where(total > 0, total, 1)


def shuffled(items: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The first `count` entries of pass after pass through `items`, each in a new order."""
    passes = np.tile(items.astype(np.int32), (-(-count // len(items)), 1))
    return rng.permuted(passes, axis=1).ravel()[:count]
