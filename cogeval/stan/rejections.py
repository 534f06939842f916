"""Check the audit of a program against Stan, which must reject the same draws of the prior."""

import math
import re

import numpy as np

from cogeval.core.seeds import derive_seed
from cogeval.evidence.problem import Estimate
from cogeval.stan.audit import ProgramPrior
from cogeval.stan.audit.sampling import normal_scores
from cogeval.stan.density import DensityServer, Operation

DRAWS = 1024
EXPLAINED = 128  # rejections whose messages are read
NOTABLE = 0.05  # share of the prior. It bounds the bias, so a smaller one counts in full as error

# An observation outside a density's support, and a solver that gives up.
_HARMLESS = re.compile(
    r"Random variable|Failed to integrate|max_num_steps|CVode|ode_\w+:|algebra_|solve_\w+:|integrate_1d"
    r"|error estimate of integral|_free:"
)
_VALUE = re.compile(r" (?:is|=) (-?(?:\d[\d.e+-]*|inf)), but ")
# A kernel's matrix is positive definite but for rounding.
_DEFINITE = re.compile(r"positive definite|LDLT_Factor|not symmetric")


@np.errstate(all="ignore")
def unexplained(
    server: DensityServer, alone: DensityServer | None, prior: ProgramPrior, seed: int
) -> Estimate:
    """Zero, with an error or a doubt for the share of the draws on which the two differ.

    What the program rejects `alone`, with its likelihood off, is already in the prior's estimated mass.
    """
    rng = np.random.default_rng(derive_seed(seed, "rejections"))
    count = min(DRAWS, max(64, 2**17 // server.dimension))
    batch = prior.explorer.draw(normal_scores(count, prior.explorer.size, rng))
    values, constraints = prior.rows(batch, count), prior.constraints
    densities = server.call(Operation.CONSTRAINED, values)[:, 0]
    excluded = np.broadcast_to(constraints.prior.depth(batch) > 0, count)
    if (spurious := np.mean(excluded & np.isfinite(densities))) > NOTABLE:
        return Estimate(0.0, spurious).doubted(
            f"Stan does not reject all that {constraints.prior.cause} seems to exclude, so the prior's "
            "mass is not known. Write the constraint as a bound or a `reject`."
        )
    allowed = ~excluded & (prior.explorer.log_weight(batch) > -math.inf) & np.isfinite(values).all(axis=1)
    if alone:
        allowed &= np.isfinite(alone.call(Operation.CONSTRAINED, values)[:, 0])
    failed = np.flatnonzero(allowed & ~np.isfinite(densities) & (constraints.observed.depth(batch) == 0))
    if not len(failed):
        return Estimate(0.0, spurious)
    read = failed[:EXPLAINED]
    errors = server.errors(values[read])
    causes = [_cause(errors.get(k), densities[row], prior) for k, row in enumerate(read)]
    suspects = [cause for cause in causes if cause]
    share = len(suspects) / len(read) * len(failed) / np.sum(allowed)
    found = Estimate(0.0, math.hypot(spurious, share))
    if share <= NOTABLE:
        return found
    return found.doubted(
        f"Stan rejects {share:.0%} of the prior's draws for a cause that could not be followed "
        f"({suspects[0]}). If that is a constraint, its mass must be divided out of the prior; if it is zero "
        "likelihood or numerical failure, nothing is scaled up. Declare the constraint on the parameters, "
        "or narrow their priors."
    )


def _cause(message: str | None, density: float, prior: ProgramPrior) -> str | None:
    """None where the observations or rounding explain the rejection."""
    constraints = prior.constraints
    if message is None:
        harmless = constraints.is_complete or not (np.isnan(density) or constraints.requirements.has_zeros)
        return None if harmless else f"the log density is {density}"
    if _HARMLESS.search(message):
        return None
    if value := _VALUE.search(message):
        number = abs(float(value[1]))
        harmless = number < 1e-9 or number in (1, math.inf)
    elif _DEFINITE.search(message) and constraints.requirements.has_kernel:
        harmless = True
    else:
        harmless = constraints.is_complete and (" but " in message or bool(_DEFINITE.search(message)))
    return None if harmless else " ".join(message.removeprefix("Exception: ").split())[:200]
