"""A model in the prediction benchmark: a population fitted to other people, updated by a person's trials."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cogeval.core.seeds import derive_seed
from cogeval.evidence.fitting import refitted
from cogeval.evidence.problem import NotApplicableError
from cogeval.evidence.proposal import effective_count, normalised
from cogeval.models.panel import Panel
from cogeval.prediction.model import Job, Predictions, visible_sum
from cogeval.run.parallel import run_tasks
from cogeval.workflow.population import Component, Population, particles

PARTICLES = 4096  # that stand for a person
CELLS = 20_000_000  # trials times options times particles
MAX_STAGES = 30
FEW = 5  # effective particles, below which a prediction is noise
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
        spread = partial(run_tasks, label=job.name, workers=job.workers, executor=job.executor)
        job, folds = replace(job, workers=None, executor=None), range(len(job.folds))
        halves = spread(partial(Population.without_half, panel, job), folds[:2])
        found = np.full((len(job.trials), len(job.trials.options) + 1), np.nan)
        for fold, rows in enumerate(spread(partial(_fold, panel, job, halves), folds)):
            found[job.folds.test(fold)[job.trials.person]] = rows
        noisy, reason = np.mean(found[job.folds.tested[job.trials.person], -1] < FEW), None
        if noisy > 0.02:
            reason = f"{noisy:.0%} of its predictions rest on a few particles. Give narrower priors."
        varies = not panel.pooled and any(part.group.size for part in panel.parts)
        return Predictions(found[:, :-1], note=NOTE if varies else None, reason=reason)


def _fold(panel: Panel, job: Job, halves: list[Population], fold: int) -> np.ndarray:
    """For the trials of the fold's people, in order: probabilities, and then the effective particles."""
    components, trials = halves[fold % 2].for_fold(panel, job, fold), job.trials
    rows = [np.empty((0, len(trials.options) + 1))]
    for person in np.flatnonzero(job.folds.test(fold)).tolist():
        found = [
            _Person(panel, job, person, k, component).predictions() for k, component in enumerate(components)
        ]
        weights = normalised(np.array([log_mass for _, log_mass in found]).T)
        mixed = np.einsum("tk,kto->to", weights, [own for own, _ in found])
        sums, guess = mixed[:, :-1].sum(axis=1, keepdims=True), trials.guess[trials.person == person]
        rows.append(np.c_[np.divide(mixed[:, :-1], sums, out=guess, where=sums > 0), mixed[:, -1]])
    return np.concatenate(rows)


@dataclass(frozen=True, eq=False)
class _Stage:
    """Particles, and what they make of a person's trials."""

    log_weights: np.ndarray  # before any trial
    chances: np.ndarray  # distinct trials x options x particles
    kind: np.ndarray  # each trial's row of those
    log_likelihoods: np.ndarray  # trials x particles
    serves: slice  # the trials before which enough particles have weight


class _Person:
    """Where few particles are left, new ones are drawn from a fit to them (Chopin, 2002)."""

    def __init__(self, panel: Panel, job: Job, person: int, number: int, component: Component) -> None:
        self.panel, self.protocol, self.person, self.component = panel, job.protocol, person, component
        self.responses = job.trials.response[slice(*job.trials.starts[person : person + 2])]
        self.seed = derive_seed(job.seed, "person", job.trials.participants[person], number)
        self.options = len(job.trials.options)
        room = max(256, CELLS // (len(self.responses) * self.options))
        self.count = min(PARTICLES, 256 << component.part.size, 1 << room.bit_length() - 1)

    def predictions(self) -> tuple[np.ndarray, np.ndarray]:
        """Each trial's probabilities with their effective particles, and the component's log mass there.

        Particles never depend on a response that is hidden from the predictions which they serve.
        """
        trials = np.arange(len(self.responses))
        found, log_mass = np.empty((len(trials), self.options + 1)), np.empty(len(trials))
        if self.protocol == "adaption":
            served = ((stage, trials[stage.serves]) for stage in self._stages(trials))
        elif self.protocol == "loo-coverage":
            halves = np.array_split(np.random.default_rng(self.seed).permutation(trials), 2)
            served = ((self._last(halves[1 - k]), halves[k]) for k in (0, 1))
        else:
            served = (
                (self._last(shown), trials)
                for shown in [trials if self.protocol == "coverage" else trials[:0]]
            )
        for stage, own in served:
            log_weights = visible_sum(stage.log_likelihoods, self.protocol)[own] + stage.log_weights
            weights = np.exp(log_weights - (top := log_weights.max(axis=1, keepdims=True)))
            weights /= (total := weights.sum(axis=1, keepdims=True))
            log_mass[own] = (top + np.log(total))[:, 0] + self.component.log_share
            found[own, -1] = 1 / (weights**2).sum(axis=1) if self.component.part.size else PARTICLES
            for trial, weight in zip(own, weights, strict=True):
                found[trial, :-1] = stage.chances[stage.kind[trial]] @ weight
        return found, log_mass

    def _last(self, shown: np.ndarray) -> _Stage:
        return deque(self._stages(shown), maxlen=1)[0]

    def _stages(self, shown: np.ndarray) -> Iterator[_Stage]:
        """As the `shown` trials come in, one after another."""
        part, prior, rng = self.component.part, self.component.prior, np.random.default_rng(self.seed)
        proposal, core, start, enough = prior, prior, 0, min(max(64, 8 * part.size), self.count // 4)
        for done in range(MAX_STAGES):
            points, log_weights = particles(prior, proposal, self.count, rng)
            chances, kind = self.panel.probabilities(part.values(points), len(points), self.person)
            each = np.log(np.maximum(chances[kind, self.responses], 1e-300))
            before = np.vstack([log_weights, each[shown]]).cumsum(axis=0)[start:]
            sizes = 1 / (normalised(before) ** 2).sum(axis=1)
            few = sizes < min(enough, sizes[0] / 2)
            few[-1] = self.protocol != "adaption" and len(sizes) > 1 and sizes[-1] < self.count / 4
            thin = np.flatnonzero(few & (done + 1 < MAX_STAGES))
            end = start + int(thin[0]) if len(thin) else len(self.responses)
            yield _Stage(log_weights, chances, kind, each, slice(start, end))
            if not len(thin) or prior is None or core is None:
                return
            tempered = before[thin[0]]
            while effective_count(tempered) < enough:
                tempered = 0.8 * tempered
            weights = normalised(tempered) * effective_count(tempered)
            anchor = np.atleast_2d(np.cov(points.T, aweights=weights + 1e-12)) * np.eye(part.size)
            core = refitted(replace(core, df=1e3), points, weights, [anchor * part.size / 2])
            wide = replace(core, components=(core.components[0].scaled(1.1),), df=6.0 + part.size)
            proposal, start = wide.mixed(prior.components, np.array([0.125])), end
