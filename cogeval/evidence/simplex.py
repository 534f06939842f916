"""Importance sampling of a log-concave density of shares that sum to 1.

The shares are drawn one after another, the smallest first, each from a logistic density that is cut to what
the earlier ones leave. Its centre is linear in them. So the proposal follows both a share that is pressed
against 0 and a thin, flat ridge, which any map of the simplex onto all of space would bend.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from cogeval.evidence.problem import LogDensity
from cogeval.evidence.proposal import effective_count, normalised

MAX_STEPS = 60
EFFICIENT = 0.6  # effective share of the points at which adapting ends
KEPT = 0.25  # effective share that tempering leaves to fit the next proposal
BINS = special.expit(np.r_[-np.inf, -5:5.1:0.5, np.inf])  # of a share's quantile, finer in the tails
TINY = 1e-15


@dataclass(frozen=True)
class _Step:
    """One share given the earlier ones."""

    middle: np.ndarray  # the earlier ones' mean
    whitening: np.ndarray
    centre: np.ndarray  # coefficients of `_features`, as are those of the log scale
    log_scale: np.ndarray
    masses: np.ndarray  # of the BINS, which mend the logistic's shape

    def draw(
        self, earlier: np.ndarray, rest: np.ndarray, uniform: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The shares and their log densities."""
        features = _features((earlier - self.middle) @ self.whitening, rest)
        centre, scale = features @ self.centre, np.exp((features @ self.log_scale).clip(-60, 20))
        low, high = -centre / scale, (rest - centre) / scale
        edges = np.r_[0, self.masses.cumsum()]
        u = np.interp(uniform, edges, BINS).clip(TINY, 1 - TINY)
        mended = np.log(self.masses / np.diff(BINS))[np.searchsorted(edges[1:-1], uniform)]
        # The logit of a point between the cuts' probabilities, in a form that holds far out in either tail.
        odds, (at_low, at_high) = np.log(u / (1 - u)), _softplus(np.array([low, high]))
        weight = odds + at_low - at_high
        t = low + _softplus(weight + high - low) - _softplus(weight)
        shares = (centre + scale * t).clip(TINY * rest, (1 - TINY) * rest)
        return shares, _log_cut_logistic(t, low, high) - np.log(scale) + mended


def _softplus(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _features(scores: np.ndarray, rest: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(rest)), scores, np.log(rest)])


def _log_cut_logistic(t: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    log_mass = np.log(-np.expm1(low - high)) - _softplus(low) - _softplus(-high)
    return t - 2 * _softplus(t) - log_mass


def _fitted_step(earlier: np.ndarray, shares: np.ndarray, rest: np.ndarray, weights: np.ndarray) -> _Step:
    """By weighted maximum likelihood, starting from the linear regression."""
    middle = weights @ earlier
    spread = (earlier - middle).T * weights @ (earlier - middle)
    whitening = np.linalg.inv(np.linalg.cholesky(spread + 1e-20 * np.eye(len(middle)))).T
    features = _features((earlier - middle) @ whitening, rest)
    regression = np.r_[(weights * shares) @ features[:, :-1], 0]
    expected = features @ regression
    unit = math.sqrt(weights @ (shares - expected) ** 2)
    points = (np.array([shares, np.zeros(len(rest)), rest]) - expected) / unit
    ridge = 1 / effective_count(np.log(weights))

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        centre, log_scale = x.reshape(2, -1) @ features.T
        scale = np.exp(log_scale.clip(-20, 20))
        t, low, high = (points - centre) / scale
        at_t, at_low, at_high = -np.tanh(t / 2), special.expit(low), -special.expit(-high)
        narrow = (high - low) / np.expm1(np.minimum(high - low, 500))
        slopes = np.array(
            [(at_t + at_low + at_high) / scale, 1 + at_t * t + at_low * low + at_high * high - narrow]
        )
        value = weights @ (log_scale - _log_cut_logistic(t, low, high))
        return value + ridge * x @ x / 2, (slopes * weights @ features).ravel() + ridge * x

    start = np.zeros((2, features.shape[1]))
    start[1, 0] = -0.6  # a logistic of variance 1
    found = optimize.minimize(
        loss, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 10, "gtol": 0.03}
    )
    centre, log_scale = found.x.reshape(2, -1)
    t, low, high = (points - features @ centre) / np.exp(features @ log_scale)
    quantiles = np.exp(_softplus(-high) - _softplus(-t)) * np.expm1(low - t) / np.expm1(low - high)
    masses = np.histogram(quantiles.clip(0, 1), BINS, weights=weights)[0]
    masses += 0.1 * np.diff(BINS) + ridge  # no bin is left empty
    log_scale[0] += math.log(unit)
    return _Step(middle, whitening, regression + unit * centre, log_scale, masses / masses.sum())


@dataclass(frozen=True)
class _Proposal:
    order: np.ndarray
    steps: list[_Step]

    @classmethod
    def fitted(cls, points: np.ndarray, weights: np.ndarray) -> "_Proposal":
        order, used = np.argsort(weights @ points), weights > 0.01 / len(weights)
        points, weights = points[used][:, order], weights[used] / weights[used].sum()
        rest = points[:, ::-1].cumsum(axis=1)[:, ::-1]
        return cls(
            order,
            [_fitted_step(points[:, :k], points[:, k], rest[:, k], weights) for k in range(len(order) - 1)],
        )

    def draw(self, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Points, and their log density over the uniform one."""
        points, rest = np.empty((size, len(self.order)), order="F"), np.ones(size)
        heights = np.full(size, -math.lgamma(len(self.order)))
        for k, step in enumerate(self.steps):
            uniform = (rng.permutation(size) + rng.random(size)) / size  # a Latin hypercube
            points[:, k], height = step.draw(points[:, :k], rest, uniform)
            rest, heights = rest - points[:, k], heights + height
        points[:, -1] = rest
        return points[:, np.argsort(self.order)], heights


def weighted_shares(
    log_density: LogDensity, parts: int, size: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Endless batches of points with log weights, whose mean is the density's over the uniform simplex."""
    pilot = 1024 + 160 * parts
    points = rng.dirichlet(np.ones(parts), pilot)
    log_weights, best, stale = log_density(points), -1.0, 0
    for _ in range(MAX_STEPS):
        power = 1.0
        while effective_count(power * log_weights) < KEPT * pilot:
            power *= 0.8
        proposal = _Proposal.fitted(points, normalised(power * log_weights))
        points, heights = proposal.draw(pilot, rng)
        log_weights = log_density(points) - heights
        share = effective_count(log_weights) / pilot
        stale = 0 if share > 1.1 * best or share < 0.01 else stale + 1
        if share > best:
            best, chosen = share, proposal
        if share > EFFICIENT or stale >= 3:
            break
    while True:
        points, heights = chosen.draw(size, rng)
        yield points, log_density(points) - heights
