"""A model in the prediction benchmark: a population fitted to other people, updated by a person's trials."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cogeval.core.seeds import derive_seed
from cogeval.evidence.numerical import Numerical
from cogeval.evidence.problem import NotApplicableError
from cogeval.evidence.proposal import Ellipse, Proposal, normalised
from cogeval.models.panel import Panel
from cogeval.models.parts import Part
from cogeval.models.population import first_guess, improved
from cogeval.models.target import Target
from cogeval.prediction.model import Job, Predictions, visible_sum
from cogeval.run.parallel import run_tasks

PARTICLES = 4096  # that stand for the population in a prediction
ROUNDS = 6  # of expectation and maximisation
WIDER = 1.25  # than the population, for the particles that folds share
CELLS = 4_000_000  # trials times particles at a time
NOTE = "People vary around the other people's estimates; each prediction is the person's posterior mean."


@dataclass(eq=False)
class GroupPredictor:
    """It holds a model and nobody's responses."""

    panel: Callable[[Job], Panel]
    kind: str = "theory"

    def predict_all(self, job: Job) -> Predictions:
        try:
            panel = self.panel(job)
        except NotApplicableError as error:
            return Predictions.not_applicable(str(error))
        where = {"label": job.name, "workers": job.workers, "executor": job.executor}
        job, folds = replace(job, workers=None, executor=None), range(len(job.folds))
        halves = run_tasks(partial(_Half.of, panel, job), folds[:2], **where)
        probabilities = np.full(job.trials.offered.shape, np.nan)
        for fold, rows in enumerate(run_tasks(partial(_fold, panel, job, halves), folds, **where)):
            probabilities[job.folds.test(fold)[job.trials.person]] = rows
        return Predictions(probabilities, note=None if panel.pooled or not halves[0].part.size else NOTE)


@dataclass(frozen=True, eq=False)
class _Half:
    """What the even or the odd folds share. It rests on the people whom none of them predicts."""

    part: Part
    point: np.ndarray  # the population's, or the pooled estimate
    particles: np.ndarray
    log_weights: np.ndarray  # people x particles: the likelihood over the density that they were drawn from

    @classmethod
    def of(cls, panel: Panel, job: Job, half: int) -> "_Half":
        """The model's most probable part, and its population by Monte Carlo EM."""
        rng, folds = np.random.default_rng(derive_seed(job.seed, "population", half)), job.folds
        others = folds.trains & ((folds.fold < 0) | (folds.fold % 2 != half))
        targets = [Target(part.group, panel.pooled_responses(others)) for part in panel.parts]
        best = 0
        if len(targets) > 1:
            masses = [
                _log_mass(target) + part.constant(rng, 0.05).value
                for target, part in zip(targets, panel.parts, strict=True)
            ]
            best = int(np.argmax(masses))
        part, point = panel.parts[best], targets[best].peak
        if panel.pooled or not part.group.size:
            return cls(part.group, point, np.empty(0), np.empty(0))
        point, count = first_guess(part, point), min(PARTICLES // 2, 64 << part.group.size)
        for _ in range(ROUNDS if others.any() else 0):
            particles = _population(part, point).scramble(count, rng)
            log_weights = panel.log_likelihoods(part.group.values(particles), others)
            point = improved(part, point, others.sum(), particles, _normalised(log_weights).sum(axis=0))
        wide = _population(part, point, WIDER)
        particles = wide.scramble(4 * count, rng)
        log_weights = panel.log_likelihoods(part.group.values(particles), folds.trains)
        return cls(part, point, particles, log_weights - wide.log_density(particles))

    def draws(self, panel: Panel, job: Job, fold: int, rng: np.random.Generator) -> np.ndarray:
        """Of a new person's parameters, given all whom the fold trains on."""
        part, point, trains = self.part, self.point, job.folds.train(fold)
        if not part.size:
            return np.empty((1, 0))
        if panel.pooled:
            target = Target(part, panel.pooled_responses(trains))
            modes = Numerical(target.log_density, part.size, starts=point[None]).modes()
            if not modes:
                return point[None]
            return Proposal((Ellipse.of(modes[0].point, modes[0].factor),), np.ones(1), np.inf).scramble(
                PARTICLES, rng
            )
        own = self.log_weights[trains[job.folds.trains]]
        for _ in range(2 if len(own) else 0):
            weights = _normalised(own + _population(part, point).log_density(self.particles))
            point = improved(part, point, len(own), self.particles, weights.sum(axis=0))
        return _population(part, point).scramble(min(PARTICLES, 256 << part.group.size), rng)


def _log_mass(target: Target) -> float:
    modes = target.searched.modes()
    return modes[0].log_mass if modes else float(target.log_density(target.peak[None])[0])


def _population(part: Part, point: np.ndarray, factor: float = 1.0) -> Proposal:
    centre, spread = part.centre_and_spread(point[None])
    return Proposal((Ellipse.of(centre[0], factor * spread[0] + 1e-6),), np.ones(1), np.inf)


def _normalised(log_weights: np.ndarray) -> np.ndarray:
    """A person whom no particle can explain leaves them all equally likely."""
    return normalised(np.nan_to_num(log_weights, nan=-1e300, neginf=-1e300))


def _fold(panel: Panel, job: Job, halves: list[_Half], fold: int) -> np.ndarray:
    """Probabilities for the trials of the fold's people, in order."""
    half, trials = halves[fold % 2], job.trials
    particles = half.draws(panel, job, fold, np.random.default_rng(derive_seed(job.seed, "fold", fold)))
    rows = [np.empty((0, len(trials.options)))]
    for person in np.flatnonzero(job.folds.test(fold)).tolist():
        own = slice(*trials.starts[person : person + 2])
        count = own.stop - own.start
        total, top = np.zeros((count, len(trials.options))), np.full(count, -np.inf)
        for some in np.array_split(particles, min(len(particles), 1 + count * len(particles) // CELLS)):
            chances, kind = panel.probabilities(half.part.group.values(some), len(some), person)
            seen = np.log(np.maximum(chances[kind, trials.response[own]], 1e-300))
            log_weights = visible_sum(seen, job.protocol)
            before, top = top, np.maximum(top, log_weights.max(axis=1))
            weights = np.exp(log_weights - top[:, None])
            total *= np.exp(before - top)[:, None]
            total += [chances[k] @ weight for k, weight in zip(kind, weights, strict=True)]
        sums = total.sum(axis=1, keepdims=True)
        rows.append(np.divide(total, sums, out=trials.guess[own].copy(), where=sums > 0))
    return np.concatenate(rows)
