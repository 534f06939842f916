"""A program on one person's data, or on those of several people who share its parameters."""

import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from cogeval.evidence.diagnostics import diagnose
from cogeval.evidence.modes import missed, notable, unfinished
from cogeval.evidence.problem import Posterior, Problem
from cogeval.evidence.samplers import nuts_unless_walled
from cogeval.models.densities import DRAWS, marginal
from cogeval.models.interface import Case, Fitted, Labels, Likelihood, Marginal
from cogeval.models.stan.columns import columns_of, free_columns
from cogeval.models.stan.likelihood import likelihoods
from cogeval.models.stan.predictive import StanFitted
from cogeval.models.stan.problems import problem_of, suits_importance
from cogeval.stan.audit.counting import count_observations
from cogeval.stan.density import Operation
from cogeval.stan.factors import Source
from cogeval.stan.pooled import pooled_posterior
from cogeval.stan.program import read_program
from cogeval.stan.tuning import Tuning

MAX_CURVES = 12
COPIES = (
    "The posterior has copies that differ only in labels or signs, and the draws do not weigh them equally. "
    "Identify the model, for example by ordering its components."
)


@dataclass(frozen=True, eq=False)
class StanCase(Case):
    name: str
    place: Labels
    sources: Sequence[Source]
    tuning: Tuning
    earlier: Mapping[str, object]  # options of `Source.posterior` that give a cmdstanpy fit's draws
    is_one_of_many: bool

    @cached_property
    def lenient(self) -> list[Source]:
        return [source.lenient() for source in self.sources]

    @cached_property
    def _free(self) -> dict[str, int]:
        with self.sources[0].served() as server:
            columns = columns_of(server.parameters)
            return {columns[k]: k for k in free_columns(server)}

    @property
    def labels(self) -> Labels:
        return self.place

    @property
    def free(self) -> list[str]:
        return list(self._free)

    @property
    def units(self) -> tuple[str, ...]:
        return ("observation",) * ("log_lik" in read_program(self.sources[0].path).outputs)

    @property
    def n_trials(self) -> float:
        return math.fsum(count_observations(x.path, x.data, x.audit) for x in self.lenient)

    @property
    def n_parameters(self) -> int:
        """Stan gives a unit vector one coordinate more than it has freedom."""
        prior = self.lenient[0].audit.prior
        spheres = {x.args[0] for x in prior.entries if x.args[0].constraint == "UnitVector"} if prior else ()
        with self.sources[0].served() as server:
            return server.dimension - len(spheres)

    @property
    def n_parts(self) -> int:
        return 1

    def problems(self) -> list[Problem]:
        problem = problem_of(self.name, self.labels, self.sources, {"tuning": self.tuning, **self.earlier})
        is_quick = self.is_one_of_many and not self.tuning.given() and suits_importance(self.sources[0])
        return [replace(problem, method="importance") if is_quick else problem]

    def sample(
        self, part: int, draws: int, chains: int, seed: int
    ) -> tuple[list[pd.DataFrame], tuple[str, ...]]:
        first, *others = self.lenient
        points, reasons = np.empty((draws * chains, 0)), list[str]()
        opened: AbstractContextManager[Posterior]
        opened = pooled_posterior(self.lenient) if others else first.posterior(tuning=self.tuning)
        with opened as posterior:
            if posterior.dimension:
                sampler = posterior if self.tuning.given() else nuts_unless_walled(posterior, seed)
                found = sampler.sample(draws, chains=chains, seed=seed)
                points = found.points.reshape(len(points), -1)
                reasons = [*diagnose(found)[1], *_doubts_of_modes(posterior, points)]
        with first.served() as server:
            values = server.call(Operation.PARAMETERS, points)
        return [pd.DataFrame(values, columns=columns_of(server.parameters))], tuple(reasons)

    def marginals(self) -> Mapping[str, Marginal]:
        source = self.lenient[0]
        # Scalars come first, since in a hierarchy they are the parameters of interest.
        ranked = sorted(self._free.items(), key=lambda item: "[" in item[0])[: 4 * MAX_CURVES]
        proper = dict([(name, k) for name, k in ranked if source.marginal([k])][:MAX_CURVES])
        if not proper or not (own := source.marginal(proper.values())):
            return {}
        draws, even = own.draws(DRAWS, np.random.default_rng(0)), np.full(DRAWS, 1 / DRAWS)
        return {
            name: marginal(values, even, bounds, noisy=True)
            for name, values, bounds in zip(proper, draws.T, own.ranges(), strict=True)
            if np.isfinite(values).all()
        }

    def fitted(self, owner: int, values: pd.DataFrame) -> Fitted:
        return StanFitted(self.name, self.lenient, values)

    def likelihoods(self) -> AbstractContextManager[Sequence[Likelihood]]:
        return likelihoods(self.lenient)


def _doubts_of_modes(posterior: Posterior, points: np.ndarray) -> list[str]:
    """Chains that stay in different modes fail R-hat. These are the ways of agreeing and being wrong."""
    modes = posterior.modes()
    reasons = [*unfinished(modes), *[COPIES] * bool(posterior.symmetries())]
    for mode in notable(modes) if len(modes) > 1 else []:
        reasons += missed(mode, points, special.logsumexp([x.log_mass for x in modes if x is not mode]))
    return reasons
