"""One parameter with its prior, as a function of unconstrained numbers u (coordinates x points)."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import linalg, special

from cogeval.evidence.importance import adapted, around, importance_sampling, resampled
from cogeval.evidence.numerical import Numerical
from cogeval.evidence.problem import Estimate, LogDensity, Settings
from cogeval.evidence.proposal import Proposal, log_sum
from cogeval.evidence.quadrature import grid_around_modes
from cogeval.evidence.search import best_apart
from cogeval.evidence.transforms import constrain, log_jacobian, unconstrain
from cogeval.models.priors import Beta, ScalarPrior

KNOTS = np.linspace(-4, 4, 1025)  # normal scores
MANY = 512  # scores, for which a spline repays its import
FARTHEST = 690.0  # a log or logit beyond which the distance from the bound underflows


def log_sigmoid(x: np.ndarray) -> np.ndarray:
    return -np.logaddexp(0, -x)


class Block:
    """Weights are handled as their logs."""

    @property
    def size(self) -> int:
        """The number of unconstrained coordinates."""
        return 0

    @property
    def support(self) -> tuple[float, float]:
        """The bounds of each number that users read."""
        return 0.0, 1.0

    def value(self, u: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def log_prior(self, u: np.ndarray, value: np.ndarray) -> np.ndarray | float:
        """The density of u, which integrates to exp(`log_mass`)."""
        return 0.0

    def log_mass(self, rng: np.random.Generator, tolerance: float) -> Estimate:
        """What the marginal likelihood must be divided by."""
        return Estimate(0.0)

    def from_scores(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """For standard normal z, values of u and log weights that make them a sample from `log_prior`."""
        return z, 0.0

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Values of u from the prior."""
        return self.from_scores(special.ndtri(rng.random((self.size, count))))[0]


@dataclass(frozen=True, eq=False)
class Fixed(Block):
    fixed: np.ndarray

    def value(self, u: np.ndarray) -> np.ndarray:
        return self.fixed[..., None]


@dataclass(frozen=True, eq=False)
class Scalar(Block):
    """A number with a prior, of which only the part above `floor` is taken."""

    prior: ScalarPrior
    floor: float = -math.inf

    @property
    def size(self) -> int:
        return 1

    @property
    def bounds(self) -> tuple[float, float]:
        return max(self.floor, self.prior.support[0]), self.prior.support[1]

    @property
    def support(self) -> tuple[float, float]:
        return self.prior.support

    def value(self, u: np.ndarray) -> np.ndarray:
        return constrain(u[0], *self.bounds)

    def log_prior(self, u: np.ndarray, value: np.ndarray) -> np.ndarray:
        x, jacobian = constrain(u[0], *self.bounds), log_jacobian(u[0], *self.bounds)
        if isinstance(self.prior, Beta):  # whose mass may lie where x rounds to 0 or 1
            a, b, log_rest = self.prior.a, self.prior.b, math.log1p(-self.bounds[0]) + log_sigmoid(-u[0])
            log_x = np.log(x) if self.bounds[0] else log_sigmoid(u[0])
            return (a - 1) * log_x + (b - 1) * log_rest - special.betaln(a, b) + jacobian
        return self.prior.log_density(x) + jacobian

    def from_scores(self, z: np.ndarray) -> tuple[np.ndarray, float]:
        if z.size < MANY or self._spline is None:
            return self._quantiles(z), math.log1p(-self._below)
        # The knots are evenly spaced, which spares the search for each score's piece.
        far = ~(np.abs(z) < KNOTS[-1])
        piece = (
            ((np.where(far, 0, z) - KNOTS[0]) / (KNOTS[1] - KNOTS[0])).astype(int).clip(max=len(KNOTS) - 2)
        )
        (a, b, c, d), t = self._spline.take(piece, axis=1), z - KNOTS[piece]
        u = ((a * t + b) * t + c) * t + d
        u[far] = self._quantiles(z[far])
        return u, math.log1p(-self._below)

    @cached_property
    def _below(self) -> float:
        return self.prior.cdf(self.bounds[0]) if self.bounds[0] > self.support[0] else 0.0

    def _quantiles(self, z: np.ndarray) -> np.ndarray:
        (lower, upper), below = self.bounds, self._below
        x, high, tail = np.empty(z.shape), z > 0, (1 - below) * special.ndtr(-np.abs(z))
        x[high], x[~high] = self.prior.upper_quantile(tail[high]), self.prior.quantile(below + tail[~high])
        u = unconstrain(x.clip(lower, upper), lower, upper)
        return u if self.bounds == (-math.inf, math.inf) else u.clip(-FARTHEST, FARTHEST)

    @cached_property
    def _spline(self) -> np.ndarray | None:
        """Coefficients for the quantiles, if they give nine digits. Those of a beta or gamma are slow."""
        from scipy.interpolate import CubicSpline

        spline, between = CubicSpline(KNOTS, self._quantiles(KNOTS)), (KNOTS[1:] + KNOTS[:-1]) / 2
        misses = np.abs(spline(between) - self._quantiles(between))
        return spline.c if (misses < 1e-9 * np.abs(spline(between, 1))).all() else None


class Share(Scalar):
    """Two weights, with a prior on the first."""

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    def value(self, u: np.ndarray) -> np.ndarray:
        lower, upper = self.bounds
        return np.log([constrain(u[0], lower, upper), constrain(-u[0], 1 - upper, 1 - lower)])


@dataclass(frozen=True, eq=False)
class Simplex(Block):
    """Dirichlet weights, which may be in an order, or be updated by a `likelihood` of their logs.

    `above` lists, for each weight with larger ones, those larger ones; it is sorted from the top down.
    """

    alpha: np.ndarray
    above: tuple[tuple[int, tuple[int, ...]], ...] = ()
    likelihood: LogDensity | None = None

    @property
    def size(self) -> int:
        return len(self.alpha) - 1

    @cached_property
    def basis(self) -> np.ndarray:
        """From u to log ratios. It treats all free weights alike, and gives the logit for two."""
        lower = [k for k, _ in self.above]
        free = [k for k in range(len(self.alpha)) if k not in lower]
        basis = np.zeros((len(self.alpha), self.size))
        basis[free, : len(free) - 1] = linalg.helmert(len(free)).T / math.sqrt(2)
        basis[lower, np.arange(len(free) - 1, self.size)] = 1
        return basis

    @cached_property
    def _log_constant(self) -> float:
        volume = np.linalg.slogdet(self.basis[:-1] - self.basis[-1])[1]
        return special.gammaln(self.alpha.sum()) - special.gammaln(self.alpha).sum() + volume

    def value(self, u: np.ndarray) -> np.ndarray:
        levels = self.basis @ u
        for k, larger in self.above:
            levels[k] = levels[list(larger)].min(axis=0) + log_sigmoid(levels[k])
        return levels - log_sum(levels)

    def log_prior(self, u: np.ndarray, value: np.ndarray) -> np.ndarray:
        total = self._log_constant + self.alpha @ value
        if self.above:
            total += log_sigmoid(-u[self.size - len(self.above) :]).sum(axis=0)
        return total + self.likelihood(value) if self.likelihood else total

    @np.errstate(all="ignore")
    def _density(self, points: np.ndarray) -> np.ndarray:
        return np.nan_to_num(self.log_prior(points.T, self.value(points.T)), nan=-np.inf, neginf=-np.inf)

    @cached_property
    def searched(self) -> Numerical:
        """The prior with its modes. There may be several, where different sets of weights would serve."""
        sparse = Simplex(np.full(len(self.alpha), 0.4)).draw(np.random.default_rng(0), 128).T.clip(-8, 8)
        starts = sparse[best_apart(sparse, self._density(sparse), min(64, 8 * self.size))]
        return Numerical(self._density, self.size, starts=starts)

    @cached_property
    def _proposal(self) -> Proposal:
        return adapted(self._density, around(self.searched.modes()), np.random.default_rng(0))[0]

    @cached_property
    def _integral(self) -> Estimate:
        return grid_around_modes(self.searched)

    def log_mass(self, rng: np.random.Generator, tolerance: float) -> Estimate:
        if self.likelihood is None and (not self.above or np.ptp(self.alpha) == 0):
            return Estimate(_log_share_of_orders(self.above))
        if self.size <= 3:
            return self._integral
        found = importance_sampling(self._density, self._proposal, Settings(tolerance), rng, first=512)
        irregular = (
            "The prior on the weights is too irregular for its constant to be computed; use fewer"
            " presentations or dimensions."
        )
        return Estimate(found.value, found.error, (irregular,) * bool(found.reasons))

    def from_scores(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        if self.above:
            below, above = special.log_ndtr(z), special.log_ndtr(-z)
            return below - above, self._density((below - above).T) - (below + above).sum(axis=0)
        # Stick-breaking. Both pieces come from their own quantiles, to keep the digits of the smaller one.
        first, rest = self.alpha[:-1, None], np.cumsum(self.alpha[::-1])[-2::-1, None]
        taken = np.log(np.maximum(special.betaincinv(first, rest, special.ndtr(z)), 1e-300))
        left = np.log(np.maximum(special.betaincinv(rest, first, special.ndtr(-z)), 1e-300)).cumsum(axis=0)
        zero = np.zeros((1, z.shape[1]))
        value = np.vstack([taken, zero]) + np.vstack([zero, left])
        return 2 * self.basis.T @ value, self.likelihood(value) if self.likelihood else 0.0

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        if self.above or self.likelihood:
            return resampled(self._density, self._proposal, max(8192, 16 * count), count, rng).T
        # Logs of gamma variables, in a form that does not underflow for a small alpha.
        alpha, shape = self.alpha[:, None], (len(self.alpha), count)
        return (
            2
            * self.basis.T
            @ (np.log(rng.gamma(alpha + 1, size=shape)) - rng.exponential(size=shape) / alpha)
        )


def _log_share_of_orders(above: tuple[tuple[int, tuple[int, ...]], ...]) -> float:
    """Exchangeable weights are equally likely in every order, so this counts the orders that are allowed."""
    larger = {k: frozenset(others) for k, others in above}
    involved = frozenset(larger).union(*larger.values())

    @cache
    def count(left: frozenset[int]) -> int:
        return sum(count(left - {k}) for k in left if not left & larger.get(k, set())) if left else 1

    return math.log(count(involved)) - math.lgamma(len(involved) + 1)
