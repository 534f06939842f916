"""The estimators by name. A new one is a file, and a line in METHODS."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib import import_module

import numpy as np

from cogeval.core.seeds import derive_seed
from cogeval.evidence.problem import Doubt, Estimate, Normalisation, NotApplicableError, Problem, Settings
from cogeval.run.pace import Rounds, portion

Method = Callable[[Problem, Settings, int], Estimate]
MISSED = "Sequential Monte Carlo missed part of the posterior. Reparameterise, or narrow the priors."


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
            return Estimate(-math.inf, reasons=(Doubt.IMPOSSIBLE,))  # it may be one point mass of a mixture
        return Estimate(value) + problem.constant

    return method


def _grid(problem: Problem, settings: Settings, seed: int) -> Estimate:
    if problem.grid is not None:
        return problem.grid()
    return _on_posterior("quadrature", "grid_around_modes")(problem, settings, seed)


def _nested(problem: Problem, settings: Settings, seed: int) -> Estimate:
    if problem.standardised is None or problem.normalisation is not Normalisation.CONSTRUCTED:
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
        return smc(model, settings, seed, timed=True) + problem.constant


METHODS: dict[str, Method] = {
    "bridge": _on_posterior("samplers", "nuts_bridge"),
    "warp3": _on_posterior("samplers", "nuts_warp3"),
    "emcee": _on_posterior("samplers", "emcee_bridge"),
    "importance": _on_posterior("importance", "adaptive_importance"),
    "grid": _grid,
    "nested": _nested,
    "smc": _smc,
}


def is_independent(problem: Problem, method: str) -> bool:
    """Whether the method runs on the model's second implementation, not on the samplers' density."""
    return method in ("grid", "nested", "smc") and problem.grid is not None


def estimate(problem: Problem, method: str, settings: Settings, seed: int) -> Estimate:
    """The log marginal likelihood, summed over the problem's parts."""
    if problem.prior is not None:
        halved = replace(settings, tolerance=settings.tolerance / math.sqrt(2))
        with portion(1 / 2):
            mass = estimate(problem.prior, method, halved, derive_seed(seed, "prior"))
        doubts = tuple(f"The prior may be improper. In sampling it: {reason}" for reason in mass.reasons)
        found = estimate(replace(problem, prior=None), method, halved, seed)
        return found - Estimate(mass.value, mass.error, doubts)
    if not problem.others:
        return METHODS[method](problem, settings, seed)
    problems = [replace(problem, others=()), *problem.others]
    parts = []
    for k, part in enumerate(problems):
        with portion(1 / (len(problems) - k)):
            parts.append(estimate(part, method, settings, derive_seed(seed, k)))
    return Estimate.summed(parts)


def estimate_or_retry(problem: Problem, method: str, settings: Settings, seed: int) -> tuple[str, Estimate]:
    """The method that served, and its estimate: `smc` where the problem's default method fails.

    In the prior's own coordinates a funnel is non-centred, and mass next to a bound is kept.
    """
    rounds = Rounds()
    try:
        with portion() as first:
            found = estimate(problem, method, settings, seed)
    except NotApplicableError:  # importance sampling needs a mode, and Markov chains do not
        if method != problem.method or method == Problem.method:
            raise
        return estimate_or_retry(replace(problem, method=Problem.method), Problem.method, settings, seed)
    may_retry = method == problem.method and not (problem.grid or problem.prior or problem.constant.reasons)
    rounds.reached(found.error, settings.tolerance, room=0)
    if may_retry and not first.cut_short and _calls_for_smc(found, method, settings) and rounds.time_for(1):
        with suppress(NotApplicableError):
            second = estimate(problem, "smc", settings, seed)
            # Importance sampling seldom overestimates by much, so the mass that it met is there.
            excess = found.value - second.value
            if method == "importance" and excess > 4 * math.hypot(found.error, second.error):
                return method, found.doubted(MISSED)
            if not second.reasons and (found.reasons or second.error < found.error):
                return "smc", second
    return method, found


def _calls_for_smc(found: Estimate, method: str, settings: Settings) -> bool:
    from cogeval.evidence.diagnostics import MAX_DIVERGENT

    if method == "importance":
        return bool(found.reasons) or found.error > 2 * settings.tolerance
    diverged = found.diagnostics.get("divergences", 0) > MAX_DIVERGENT * found.diagnostics.get("draws", 0)
    return bool(found.reasons) and (diverged or Doubt.ROUNDED in found.reasons)
