"""One parameter with its prior, as a function of unconstrained numbers u (coordinates x points)."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import linalg, special

from cogeval.evidence.grid import integrate
from cogeval.evidence.problem import Estimate
from cogeval.gcm.importance import Proposal
from cogeval.gcm.likelihood import Space, log_sum_exp
from cogeval.gcm.peaks import Peak, find_modes, integrate_around
from cogeval.priors import Beta, ScalarPrior


def log_sigmoid(x: np.ndarray) -> np.ndarray:
    return -np.logaddexp(0, -x)


class Block:
    """Weights are handled as their logs."""

    @property
    def size(self) -> int:
        """The number of unconstrained coordinates."""
        return 0

    def value(self, u: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def log_prior(self, u: np.ndarray, value: np.ndarray) -> np.ndarray | float:
        """The density of u, which integrates to exp(`log_mass`)."""
        return 0.0

    def log_mass(self, rng: np.random.Generator, tolerance: float) -> Estimate:
        """What the marginal likelihood must be divided by."""
        return Estimate(0.0)

    def from_cube(self, q: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """For uniform q, values of u and log weights that make them a sample from `log_prior`."""
        return q, 0.0

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Values of u from the prior."""
        return self.from_cube(rng.random((self.size, count)))[0]


@dataclass(frozen=True, eq=False)
class Fixed(Block):
    fixed: np.ndarray

    def value(self, u: np.ndarray) -> np.ndarray:
        return self.fixed[..., None]


@dataclass(frozen=True, eq=False)
class Scalar(Block):
    """A number with a prior, of which only the part above `floor` is taken."""

    prior: ScalarPrior
    floor: float = 0.0

    @property
    def size(self) -> int:
        return 1

    @property
    def bounds(self) -> tuple[float, float]:
        return max(self.floor, self.prior.support[0]), self.prior.support[1]

    def value(self, u: np.ndarray) -> np.ndarray:
        return self._number(u[0])

    def _number(self, u: np.ndarray) -> np.ndarray:
        lower, upper = self.bounds
        return lower + (np.exp(u) if math.isinf(upper) else (upper - lower) * special.expit(u))

    def log_prior(self, u: np.ndarray, value: np.ndarray) -> np.ndarray:
        (lower, upper), x = self.bounds, self._number(u[0])
        if math.isinf(upper):
            return self.prior.log_density(x) + u[0]
        log_rest = math.log(upper - lower) + log_sigmoid(-u[0])
        if isinstance(self.prior, Beta):  # whose mass may lie where x rounds to 1
            a, b = self.prior.a, self.prior.b
            return (a - 1) * np.log(x) + b * log_rest - special.betaln(a, b) + log_sigmoid(u[0])
        return self.prior.log_density(x) + log_rest + log_sigmoid(u[0])

    def from_cube(self, q: np.ndarray) -> tuple[np.ndarray, float]:
        lower, upper = self.bounds
        below = self.prior.cdf(lower)
        above = np.maximum(self.prior.quantile(below + (1 - below) * q) - lower, 1e-300)
        u = np.log(above) - (0 if math.isinf(upper) else np.log(np.maximum(upper - lower - above, 1e-300)))
        return u, math.log1p(-below)


class Share(Scalar):
    """Two weights, with a prior on the first."""

    def value(self, u: np.ndarray) -> np.ndarray:
        lower, upper = self.bounds
        return np.log([self._number(u[0]), 1 - upper + (upper - lower) * special.expit(-u[0])])


@dataclass(frozen=True, eq=False)
class Learner:
    """The ideal learner, who sees the exemplars with their labels as often as `counts` says."""

    space: Space
    counts: np.ndarray
    c: float
    p: float
    r: float

    def log_likelihood(self, log_attention: np.ndarray) -> np.ndarray:
        fixed = {"c": self.c, "p": self.p, "r": self.r, "gamma": 1.0}
        values = {name: np.array([x]) for name, x in fixed.items()}
        return self.space.log_likelihood(
            {**values, "attention": log_attention, "bias": np.zeros((1, 1))}, self.counts
        )


@dataclass(frozen=True, eq=False)
class Simplex(Block):
    """Dirichlet weights, which may be in an order, or be updated by an ideal learner.

    `above` lists, for each weight with larger ones, those larger ones; it is sorted from the top down.
    """

    alpha: np.ndarray
    above: tuple[tuple[int, tuple[int, ...]], ...] = ()
    learner: Learner | None = None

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
        return levels - log_sum_exp(levels)

    def log_prior(self, u: np.ndarray, value: np.ndarray) -> np.ndarray:
        total = self._log_constant + self.alpha @ value
        if self.above:
            total += log_sigmoid(-u[self.size - len(self.above) :]).sum(axis=0)
        return total + self.learner.log_likelihood(value) if self.learner else total

    @np.errstate(all="ignore")
    def _density(self, points: np.ndarray) -> np.ndarray:
        return np.nan_to_num(self.log_prior(points.T, self.value(points.T)), nan=-np.inf, neginf=-np.inf)

    @cached_property
    def modes(self) -> list[Peak]:
        """Of the prior. An ideal learner has several where different sets of dimensions would serve."""
        sparse = Simplex(np.full(len(self.alpha), 0.4)).draw(np.random.default_rng(0), 128).T
        return find_modes(self._density, sparse.clip(-8, 8), starts=min(64, 8 * self.size))

    @cached_property
    def _proposal(self) -> Proposal:
        # Several components for a mode, since weights near 0 make it skewed.
        rng, modes = np.random.default_rng(0), self.modes * max(1, 8 // len(self.modes))
        means = [rng.multivariate_normal(mode.point, 0.3 * mode.covariance) for mode in modes]
        return Proposal.fitted(self._density, np.array(means), np.array([1.5 * x.covariance for x in modes]))

    @cached_property
    def _integral(self) -> Estimate:
        if self.size > 1:
            return integrate_around(self._density, self.modes)
        return integrate(self._density, [-math.inf], [math.inf])

    def log_mass(self, rng: np.random.Generator, tolerance: float) -> Estimate:
        if self.learner is None and (not self.above or np.ptp(self.alpha) == 0):
            return Estimate(_log_share_of_orders(self.above))
        return self._integral if self.size <= 3 else self._proposal.log_mass(rng, tolerance)

    def from_cube(self, q: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        if self.above:
            u = special.logit(q)
            return u, self._density(u.T) - (np.log(q) + np.log1p(-q)).sum(axis=0)
        # Stick-breaking. Both pieces come from their own quantiles, to keep the digits of the smaller one.
        first, rest = self.alpha[:-1, None], np.cumsum(self.alpha[::-1])[-2::-1, None]
        taken = np.log(np.maximum(special.betaincinv(first, rest, q), 1e-300))
        left = np.log(np.maximum(special.betaincinv(rest, first, 1 - q), 1e-300)).cumsum(axis=0)
        zero = np.zeros((1, q.shape[1]))
        value = np.vstack([taken, zero]) + np.vstack([zero, left])
        return 2 * self.basis.T @ value, self.learner.log_likelihood(value) if self.learner else 0.0

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        if self.above or self.learner:
            return self._proposal.resample(rng, count).T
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
