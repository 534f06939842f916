"""Nested sampling with dynesty, which works inward from the prior and so meets modes that chains do not."""

import warnings

import dynesty
import numpy as np
from scipy import special

from cogeval.evidence.problem import Estimate, NotApplicableError, Standardised

MAX_DIMENSION = 12
LIVE_POINTS = 400
MAX_CALLS = 1_000_000


def nested_sampling(model: Standardised, seed: int) -> Estimate:
    """Its error is near 0.1 whatever the tolerance: halving that takes four times the work."""
    if model.dimension > MAX_DIMENSION:
        raise NotApplicableError(
            f"Nested sampling is too slow above {MAX_DIMENSION} parameters; this model has {model.dimension}."
        )
    if model.dimension == 0:
        return Estimate(float(model.log_likelihood(np.empty((1, 0)))[0]))
    sampler = dynesty.NestedSampler(
        lambda point: float(model.log_likelihood(point[None])[0]),
        special.ndtri,
        model.dimension,
        nlive=LIVE_POINTS,
        bootstrap=0,
        enlarge=2.0,
        rstate=np.random.default_rng(seed),
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # advice on speed, and on the plateaus that dynesty handles
        sampler.run_nested(dlogz=0.05, maxcall=MAX_CALLS, print_progress=False)
    results = sampler.results
    estimate = Estimate(
        float(results.logz[-1]), float(results.logzerr[-1]), diagnostics={"draws": results.niter}
    )
    if sampler.ncall >= MAX_CALLS:
        return estimate.doubted("Nested sampling spent its budget before it converged. Use bridge sampling.")
    return estimate
