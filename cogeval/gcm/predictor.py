"""The GCM in the prediction benchmark: a population fitted to other people, updated by a person's trials."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from cogeval.core.errors import InputError
from cogeval.core.seeds import derive_seed
from cogeval.gcm.data import CategoryData, Design, Sample
from cogeval.gcm.importance import normalised
from cogeval.gcm.likelihood import log_sum_exp
from cogeval.gcm.model import GCM
from cogeval.gcm.parts import Part, split
from cogeval.gcm.population import centre_and_spread, first_guess, improved
from cogeval.gcm.reading import as_categories
from cogeval.gcm.target import Target
from cogeval.prediction.model import Job, Predictions, visible_sum
from cogeval.run.parallel import run_tasks

PARTICLES = 4096  # that stand for the population in a prediction
ROUNDS = 6  # of expectation and maximisation, each on half as many particles
NOTE = "People vary around the other people's estimates; each prediction is the person's posterior mean."


@dataclass(frozen=True, eq=False)
class GCMPredictor:
    """Made by `GCM.as_predictor`. It holds the stimuli and nobody's responses."""

    model: GCM
    stimuli: CategoryData
    kind: str = "theory"

    @classmethod
    def of(cls, model: GCM, stimuli: Any, condition: str | None) -> "GCMPredictor":
        if stimuli is None:
            raise InputError(
                "A GCM needs the coordinates and categories of the tasks: model.as_predictor(stimuli)."
            )
        data = as_categories(stimuli).select(condition)
        rows = data.tidy().drop(columns=["participant", "block"], errors="ignore")
        rows = rows.drop_duplicates([key for key in ("condition", "stimulus") if key in rows])
        rows = rows.assign(**{column: 0 for column in rows if column.startswith("n_")})
        return cls(model, CategoryData.of(rows, data.name))

    def predict_all(self, job: Job) -> Predictions:
        trials = job.trials
        design = self.stimuli.containing(trials.tasks).samples[0].design
        stimulus = _positions(trials.tasks, design.stimuli, "task")[trials.task]
        category = _positions(trials.options, design.categories, "response")
        counts = np.zeros((len(trials.participants), *design.memory.shape), int)
        np.add.at(counts, (trials.person, stimulus, category[trials.response]), 1)
        model = self.model if self.model.people == "pooled" else replace(self.model, people="hierarchical")
        work = partial(
            _fold, split(model, design), replace(job, workers=None, executor=None), counts, stimulus, category
        )
        found = run_tasks(
            work, range(len(job.folds)), label=job.name, workers=job.workers, executor=job.executor
        )
        probabilities = np.full(trials.offered.shape, np.nan)
        for fold, rows in enumerate(found):
            probabilities[job.folds.test(fold)[trials.person]] = rows
        return Predictions(probabilities, note=None if model.people == "pooled" else NOTE)


def _positions(names: tuple[str, ...], known: tuple[str, ...], what: str) -> np.ndarray:
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"The {what} {unknown[0]!r} of the trials is not in the GCM's stimuli and categories."
        )
    return np.array([known.index(name) for name in names])


def _fold(
    parts: list[Part], job: Job, counts: np.ndarray, stimulus: np.ndarray, category: np.ndarray, fold: int
) -> np.ndarray:
    """Probabilities for the trials of the fold's people, in order."""
    rng = np.random.default_rng(derive_seed(job.seed, "population", fold))
    part, particles = _population(parts, counts[job.folds.train(fold)], rng)
    table = _log_probabilities(part, particles)[category]  # options x stimuli x particles
    trials, rows = job.trials, [np.empty((0, len(category)))]
    for person in np.flatnonzero(job.folds.test(fold)):
        own = slice(*trials.starts[person : person + 2])
        kinds, kind = np.unique(np.c_[stimulus[own], trials.offered[own]], axis=0, return_inverse=True)
        offered = np.where(kinds[:, 1:].T[..., None], table[:, kinds[:, 0]], -np.inf)
        offered -= log_sum_exp(offered)
        weights = normalised(visible_sum(offered[trials.response[own], kind], job.protocol))
        chances = np.exp(offered)
        rows.append(np.array([chances[:, k] @ weight for k, weight in zip(kind, weights, strict=True)]))
    return np.concatenate(rows)


def _log_probabilities(part: Part, particles: np.ndarray) -> np.ndarray:
    table = part.space.log_probabilities(part.group.values(particles))
    return np.broadcast_to(table, (*table.shape[:2], len(particles)))


def _population(parts: list[Part], counts: np.ndarray, rng: np.random.Generator) -> tuple[Part, np.ndarray]:
    """The model's most probable part, and draws of a new person's parameters, by Monte Carlo EM."""
    design: Design = parts[0].design
    everyone = Sample({}, design, ("",), counts.sum(axis=0)[None], np.zeros(1))
    modes = [Target(part.group, everyone).modes[0] for part in parts]
    best = 0
    if len(parts) > 1:
        masses = [sum(block.log_mass(rng, 0.05).value for block in part.blocks.values()) for part in parts]
        best = int(
            np.argmax(
                [m.log_mass + p.log_weight for m, p in zip(modes, parts, strict=True)] - np.array(masses)
            )
        )
    part, mode, size = parts[best], modes[best], parts[best].group.size
    if len(part.blocks) == len(part.group.blocks) or not size:
        return part, rng.multivariate_normal(mode.point, mode.covariance, PARTICLES) if size else np.empty(
            (1, 0)
        )

    def draw(point: np.ndarray, count: int) -> np.ndarray:
        centre, spread = centre_and_spread(part, point[None])
        return centre + spread * rng.standard_normal((count, size))

    point = first_guess(part, mode.point)
    for _ in range(ROUNDS if len(counts) else 0):
        particles = draw(point, PARTICLES // 2)
        table = _log_probabilities(part, particles).swapaxes(0, 1).reshape(-1, len(particles))
        weights = normalised(counts.reshape(len(counts), -1) @ table).sum(axis=0)
        point = improved(part, point, len(counts), particles, weights)
    return part, draw(point, PARTICLES)
