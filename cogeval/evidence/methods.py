"""The estimators by name. A new one is a file, and a line in METHODS."""

import math
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module

import numpy as np

from cogeval.core.errors import InputError
from cogeval.core.seeds import derive_seed
from cogeval.evidence.problem import ROUNDED, Estimate, NotApplicableError, Problem, Settings

__all__ = ["METHODS", "Settings", "estimate", "is_independent", "second_attempt"]

Method = Callable[[Problem, Settings, int], Estimate]


def _on_posterior(module: str, function: str) -> Method:
    """A method from a function of (posterior, settings, seed), imported when it is first used."""

    def method(problem: Problem, settings: Settings, seed: int) -> Estimate:
        from cogeval.evidence.relabelling import without_copies

        with problem.posterior() as posterior:
            if posterior.dimension > 0:
                estimator = getattr(import_module(f"cogeval.evidence.{module}"), function)
                return estimator(without_copies(posterior), settings, seed) + problem.constant
            value = float(posterior.log_density(np.empty((1, 0)))[0])
        if not math.isfinite(value):
            raise InputError(f"{problem.model} has no parameters, and gives the data no probability.")
        return Estimate(value) + problem.constant

    return method


def _grid(problem: Problem, settings: Settings, seed: int) -> Estimate:
    if problem.grid is not None:
        return problem.grid()
    return _on_posterior("quadrature", "grid_around_modes")(problem, settings, seed)


def _nested(problem: Problem, settings: Settings, seed: int) -> Estimate:
    if problem.grid is None or problem.standardised is None:
        raise NotApplicableError('Nested sampling is for models with a NumPy likelihood. Use method="smc".')
    from cogeval.evidence.nested import nested_sampling

    with problem.standardised() as model:
        return nested_sampling(model, seed) + problem.constant


def _smc(problem: Problem, settings: Settings, seed: int) -> Estimate:
    if problem.standardised is None:
        raise NotApplicableError(
            "Sequential Monte Carlo needs draws from a proper prior. Use bridge sampling."
        )
    from cogeval.evidence.smc import smc

    with problem.standardised() as model:
        return smc(model, settings, seed) + problem.constant


METHODS: dict[str, Method] = {
    "bridge": _on_posterior("samplers", "nuts_bridge"),
    "warp3": _on_posterior("samplers", "nuts_warp3"),
    "emcee": _on_posterior("samplers", "emcee_bridge"),
    "importance": _on_posterior("importance", "laplace_importance"),
    "grid": _grid,
    "nested": _nested,
    "smc": _smc,
}


def is_independent(problem: Problem, method: str) -> bool:
    """Whether the method runs on the model's second implementation, not on the samplers' density."""
    return method == "nested" or (method in ("grid", "smc") and problem.grid is not None)


def estimate(problem: Problem, method: str, settings: Settings, seed: int) -> Estimate:
    """The log marginal likelihood, summed over the problem's parts."""
    if not problem.others:
        return METHODS[method](problem, settings, seed)
    problems = [replace(problem, others=()), *problem.others]
    return Estimate.summed(
        [estimate(part, method, settings, derive_seed(seed, k)) for k, part in enumerate(problems)]
    )


def second_attempt(problem: Problem, failed: Estimate, settings: Settings, seed: int) -> Estimate | None:
    """A reliable value by `smc`, where the chains diverged or met rounding.

    In the prior's own coordinates a funnel is non-centred, and mass next to a bound is kept.
    """
    from cogeval.evidence.diagnostics import MAX_DIVERGENT

    diverged = failed.diagnostics.get("divergences", 0) > MAX_DIVERGENT * failed.diagnostics.get("draws", 0)
    if not (failed.reasons and (diverged or ROUNDED in failed.reasons)) or problem.constant.reasons:
        return None
    try:
        found = estimate(problem, "smc", settings, seed)
    except NotApplicableError:
        return None
    return None if found.reasons else found
