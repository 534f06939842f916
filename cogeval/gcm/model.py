"""The generalized context model and its relatives, as specifications that hold no data."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from cogeval.core.frames import labelled, stacked
from cogeval.core.result import Result
from cogeval.gcm.arguments import Arguments
from cogeval.gcm.cases import applied
from cogeval.gcm.panel import CountPanel, without_counts
from cogeval.gcm.parts import split
from cogeval.gcm.reading import as_categories
from cogeval.gcm.simulation import CountExperiment
from cogeval.models.densities import densities, prior_marginals
from cogeval.models.interface import Applied, Experiment, Schedule
from cogeval.workflow.predictor import GroupPredictor


class GCM(Arguments):
    """The generalized context model. A number fixes a parameter, and a prior frees it.

    Parameters
    ----------
    r, p : float or prior
        The Minkowski metric (1 city-block, 2 Euclidean) and the gradient (1 exponential, 2 Gaussian).
    c : float or prior, optional
        Sensitivity, in the units of the data: similarity is exp(-c d^p). By default log-normal with median 2
        and sigma 1, with distances in units of the exemplars' standard deviation.
    attention : prior, sequence, dict or "equal", optional
        The dimensions' weights; uniform on the simplex by default. Takes `Dirichlet`, `Ordered`,
        `OptimalAttention` and `Mixture`. With two dimensions, also the first one's weight or a prior on it.
    bias : prior, sequence or dict, optional
        The categories' weights, given like `attention`; equal by default.
    gamma : float or prior
        Response determinism.
    prototype : bool
        Compare stimuli with each category's mean instead of its exemplars.
    people : {"separate", "pooled", "hierarchical"}
        A model for each person, one set of parameters for all, or people who vary around a group's.
    spread : float or prior, optional
        For a hierarchical model, the standard deviation between people of each parameter on its
        unconstrained (log or logit) scale. Gamma(2, 2) by default.
    lapse : float or prior
        The probability, from 0 to 1, that a response is a uniform guess among the categories.

    References
    ----------
    Nosofsky, R. M. (1986). Attention, similarity, and the identification-categorization relationship.
    Journal of Experimental Psychology: General, 115, 39-57.

    Examples
    --------
    >>> GCM(r=1, c=ce.priors.Uniform(0, 5))
    GCM(r=1.0, p=1.0, c=Uniform(lower=0.0, upper=5.0))
    """

    def prior(self, design: Any) -> pd.DataFrame:
        """Each free parameter's marginal prior density on a design (a path, a frame or category data)."""
        curves = (
            labelled(densities(prior_marginals(split(self, x.design))), {**x.labels, "model": self.name})
            for x in as_categories(design).samples
        )
        return Result({"densities": stacked(curves)}, {}).tidy()

    def as_predictor(self, stimuli: Any = None, condition: str | None = None) -> GroupPredictor:
        """This model for `benchmark`: fitted to the other people, and adapting through its posterior.

        Parameters
        ----------
        stimuli : path, data frame or category data
            The coordinates and training categories of the trials' tasks. Counts in it are not used.
        condition : str, optional
            The condition to take, if several have all the tasks.
        """
        return GroupPredictor(partial(CountPanel, self, without_counts(stimuli, condition)))

    def apply(self, data: Any, name: str, seed: int, tolerance: float) -> Applied:
        return applied(self, as_categories(data), name, seed)

    def experiment(self, design: Any, schedule: Schedule) -> Experiment:
        return CountExperiment(self, as_categories(design), schedule)

    def quickest(self, data: Any) -> str | None:
        parts = (part for sample in as_categories(data).samples for part in split(self, sample.design))
        return "grid" if self.people != "hierarchical" and all(part.suits_grid for part in parts) else None

    def software(self, methods: Sequence[str]) -> dict[str, str]:
        if set(methods) <= {"grid", "nested", "smc"}:
            return {}
        from cogeval.stan.toolchain import find_toolchain

        return {"cmdstan": find_toolchain().version}
