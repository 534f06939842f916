"""Importance sampling from heavy-tailed fits at the modes: an estimate that uses no Markov chain.

Where those fit badly, the proposal is adapted by tempered steps of weighted EM (Cappé et al., 2008).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy import special

from cogeval.evidence.approximation import smooth_mode, widths
from cogeval.evidence.climbing import climb
from cogeval.evidence.fitting import refitted
from cogeval.evidence.modes import NEGLIGIBLE, mixture_of, notable, unfinished
from cogeval.evidence.problem import Estimate, LogDensity, Mode, NotApplicableError, Posterior, Settings
from cogeval.evidence.proposal import SCRAMBLES, Ellipse, Proposal, effective_count, normalised
from cogeval.evidence.search import best_apart, rough_mode
from cogeval.run.pace import Rounds

MAX_PARETO_K = 0.7
MIN_EFFECTIVE = 400
EFFICIENT = 0.4  # effective share of the points at which adapting gains no more than it costs
DEFENSIVE = 0.15  # share of an adapted proposal that stays as it was
MAX_COMPONENTS = 64
MAX_ADAPTED = 40  # parameters; in more, weighted moments are too noisy
MAX_STEPS = 30
ROUGH = 0.05  # a tolerance for which a smaller first sample will do
MAX_PATCHES = 8  # rounds of them
MAX_PATCHED = 0.02  # of the mass in all gaps but the largest; with more, further ones go unseen
HEAVY = 30.0  # a weight, over the mean one
MINOR = 5e-4  # share of the mass
UNCOVERED = (
    "The posterior has long thin ridges, or many peaks, that no proposal covers. Identify the model, for "
    "example by fixing a parameter, or by narrower priors."
)
STEP = 2.0**-21  # of the forward differences


@dataclass(eq=False)
class Differenced:
    """A density with a gradient by forward differences, all in one batch."""

    log_density: LogDensity
    dimension: int

    @np.errstate(invalid="ignore")
    def value_and_gradient(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        steps = STEP * np.maximum(1, np.abs(points))
        nearby = points[:, None] + steps[:, None] * np.eye(self.dimension + 1, self.dimension, k=-1)
        values = self.log_density(nearby.reshape(-1, self.dimension)).reshape(len(points), -1)
        return values[:, 0], (values[:, 1:] - values[:, :1]) / steps


@dataclass(frozen=True)
class Cover:
    proposal: Proposal
    share: float  # the effective one, of its points
    rugged: bool = False  # there were several modes or gaps, so its weights are likely to have a long tail
    doubts: tuple[str, ...] = ()


def adaptive_importance(posterior: Posterior, settings: Settings, seed: int) -> Estimate:
    modes, rng = posterior.modes(), np.random.default_rng(seed)
    cover = covering(posterior, rng)
    first = 512 if settings.tolerance >= ROUGH else 2048
    if posterior.normal_prior and not cover.rugged:
        # The prior's share bounds the weights, so a small sample shows its own error.
        first = 64 << posterior.dimension.bit_length()
    settings = replace(settings, max_draws=0) if cover.doubts else settings  # more points close no gap
    estimate = importance_sampling(
        posterior.log_density, cover.proposal, settings, rng, first=first, timed=True
    )
    estimate = estimate.doubted(*cover.doubts, *unfinished(modes))
    if posterior.normal_prior:
        return estimate
    # Resampled points stand for draws, to see whether the posterior reaches past what doubles can hold.
    wide = mixture_of(notable(modes), df=1.0)
    draws = resampled(posterior.log_density, wide.with_wider(wide.components, 0.5), 2 * first, 4096, rng)
    return estimate.doubted(*posterior.rounding(draws))


def first_proposal(posterior: Posterior) -> Proposal:
    modes, size = notable(posterior.modes(), NEGLIGIBLE), posterior.dimension
    if not posterior.normal_prior:
        if not modes:
            raise NotApplicableError("No mode was found for a Laplace fit.")
        return around(modes)
    prior, df = Ellipse.of(np.zeros(size), np.eye(size)), 6.0 + size
    if not modes:
        return Proposal((prior,), np.ones(1), df)
    # Shares in eighths give each component a balanced set of Sobol points.
    near, wider = mixture_of(modes, df), 1.1 + 1.3 / math.sqrt(size)
    parts = [*(part.scaled(x) for x in (1.1, wider) for part in near.components), prior]
    shares = 0.9 * near.weights + 0.1 / len(modes)
    return Proposal(tuple(parts), np.r_[5 * shares, 2 * shares, 1] / 8, df)


def around(modes: Sequence[Mode]) -> Proposal:
    """Every mode keeps a share, in case its mass was underestimated."""
    near = mixture_of(modes, df=3.0 + len(modes[0].point) / 2)
    near = replace(near, weights=0.9 * near.weights + 0.1 / len(modes))
    return near.with_wider(near.components, 0.25)


def importance_sampling(
    log_density: LogDensity,
    proposal: Proposal,
    settings: Settings,
    rng: np.random.Generator,
    *,
    first: int,
    timed: bool = False,
) -> Estimate:
    """With `first` points in each scramble, and more until the tolerance or the budget.

    Only if `timed` does a time limit stop it: a prior's mass must be the same whenever it is computed.
    """
    size, rounds = first, Rounds(timed)
    while True:
        calls = np.array_split(np.arange(SCRAMBLES), min(SCRAMBLES, 1 + size // 512))
        batches = (np.concatenate([proposal.scramble(size, rng) for _ in call]) for call in calls)
        log_weights = np.concatenate([log_density(x) - proposal.log_density(x) for x in batches])
        estimate = _summarise(log_weights.reshape(SCRAMBLES, size))
        rounds.reached(estimate.error, settings.tolerance, settings.max_draws / (2 * size))
        precise = estimate.error <= settings.tolerance and not estimate.reasons
        if precise or 8 * size > settings.max_draws:
            return estimate
        near = estimate.error < 1.3 * settings.tolerance and not estimate.reasons
        if not (growth := next(filter(rounds.time_for, [2] if near else [4, 2]), 0)):
            return estimate
        size *= growth


def adapted(log_density: LogDensity, start: Proposal, rng: np.random.Generator) -> tuple[Proposal, float]:
    """The most efficient proposal that EM reaches from `start`, and the effective share of its points."""
    dimension, core = start.dimension, _split(start, rng)
    size = 2 ** min(14, math.ceil(math.log2(24 * (dimension + 2) * (len(core.components) + dimension))))
    proposal, best, stale = start, (start, 0.0), 0.0
    for _ in range(MAX_STEPS):
        points = proposal.scramble(size, rng)
        log_weights = log_density(points) - proposal.log_density(points)
        share, power = effective_count(log_weights) / size, 1.0
        while effective_count(power * log_weights) < np.isfinite(log_weights).sum() / 10:
            power *= 0.7
        stale = 0 if share > 1.05 * best[1] else stale + (1 if power == 1 else 0.25)
        best = max(best, (proposal, share), key=lambda pair: pair[1])
        too_large = dimension > MAX_ADAPTED or len(core.components) > MAX_COMPONENTS
        if not 0 < share < EFFICIENT + 0.2 * (proposal is not start) or stale >= 3 or too_large:
            break
        weights = normalised(power * log_weights) * effective_count(power * log_weights)
        # A component that few points belong to keeps its shape.
        anchors = [dimension * part.root @ part.root.T / 2 for part in core.components]
        for _ in range(3):
            core = refitted(core, points, weights, anchors)
        proposal = core.mixed(start.components, DEFENSIVE * start.weights)
    return best


def covering(posterior: Posterior, rng: np.random.Generator) -> Cover:
    """An adapted proposal, with a component in each gap that it leaves (Hoogerheide et al., 2007).

    One that covers only part of a thin ridge has even weights until a rare point falls on the rest.
    """
    log_density, dimension = posterior.log_density, posterior.dimension
    proposal = first_proposal(posterior)
    rugged, patched = len(notable(posterior.modes(), MINOR)) > 1, list[float]()
    for done in range(MAX_PATCHES + 1):
        size = 8192 if rugged else min(256 << dimension.bit_length(), 8192)
        points = proposal.scramble(size, rng)
        log_weights = log_density(points) - proposal.log_density(points)
        share, level = effective_count(log_weights) / size, special.logsumexp(log_weights) - math.log(size)
        if not done and share < EFFICIENT:
            proposal = adapted(log_density, proposal, rng)[0]
            continue
        starts = best_apart(points, np.maximum(log_weights, -1e300), 24 if rugged else 8)
        starts = points[np.append(starts, rng.choice(size, 8 * rugged))]
        searchable = share > 0 and dimension <= MAX_ADAPTED
        if not (searchable and (gaps := _gaps(log_density, level, proposal, starts, size, rng))):
            return Cover(proposal, share, rugged)
        parts, masses = zip(*gaps, strict=True)
        weights, patched = 0.03 + 2 * np.array(masses), [*patched, *masses]
        proposal, rugged = proposal.mixed(parts, weights / (1 + weights.sum())), True
        if sum(patched) - max(patched) > MAX_PATCHED:
            break
    return Cover(proposal, share, rugged, (UNCOVERED,))


def _gaps(
    log_density: LogDensity,
    level: float,
    proposal: Proposal,
    starts: np.ndarray,
    size: int,
    rng: np.random.Generator,
) -> list[tuple[Ellipse, float]]:
    """Regions with a share of the mass that few of `size` points would fall on, each with that share.

    They are at the peaks of density^2 / proposal, whose integral is the weights' second moment.
    `level` is the density's log integral.
    """
    squared = Differenced(
        lambda x: 2 * (log_density(x) - level) - proposal.log_density(x), proposal.dimension
    )
    surface, found = cast(Posterior, squared), list[Mode]()
    ends = climb(surface, starts, np.ones(proposal.dimension), gain=0.01)
    gaps = []
    for k in np.argsort(-ends.heights):
        point = ends.points[k]
        ratio = (ends.heights[k] - proposal.log_density(point[None])[0]) / 2
        if not ratio > math.log(HEAVY) or any(x.squared_radii(point[None]) < 4 for x in found):
            continue
        with np.errstate(all="ignore"):
            peak = smooth_mode(surface, point, widths(surface, point, np.full(len(point), 0.01)), rng)
            found.append(peak := peak or rough_mode(surface, point, rng))
        mass = math.exp(min(peak.log_mass - ratio, 0))
        if mass > MINOR and math.log(mass * size) < ratio + 1:
            gaps.append((Ellipse.of(peak.point, 2 * peak.factor), mass))
    return gaps


def resampled(
    log_density: LogDensity, proposal: Proposal, size: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """`count` rough draws from the density, out of at least `size` points."""
    points = proposal.scramble(2 ** math.ceil(math.log2(size)), rng)
    log_weights = np.maximum(log_density(points) - proposal.log_density(points), -1e300)
    return rng.choice(points, count, p=normalised(log_weights))


def _split(proposal: Proposal, rng: np.random.Generator) -> Proposal:
    """Heavy components as several that lie apart, so that EM can follow skew and bends."""
    counts = np.maximum(1, np.round(5 * proposal.weights)).astype(int)
    parts = [
        Ellipse.of(part.place(0.5 * rng.standard_normal((1, proposal.dimension)))[0], part.root)
        if count > 1
        else part
        for part, count in zip(proposal.components, counts, strict=True)
        for _ in range(count)
    ]
    return Proposal(tuple(parts), np.repeat(proposal.weights / counts, counts), proposal.df)


def _summarise(log_weights: np.ndarray) -> Estimate:
    value = float(special.logsumexp(log_weights)) - math.log(log_weights.size)
    if not math.isfinite(value):
        return Estimate(value, math.nan, ("No importance draw has any density.",), {"ess": 0.0})
    weights = np.exp(log_weights - value)
    error = float(weights.mean(axis=1).std(ddof=1)) / math.sqrt(len(weights))
    # So few scrambles may agree by chance, so a tenth of the error of independent points is added.
    error = math.hypot(error, 0.1 * float(weights.std()) / math.sqrt(weights.size))
    effective = weights.size / float(np.mean(weights**2))
    shape = 0.0
    if weights.max() > max(20, weights.size / 1000):  # the tail matters only if single weights move the sum
        from arviz_stats.base import array_stats

        shape = float(array_stats.pareto_khat(weights.reshape(1, -1), r_eff=1, tail="right"))
    if shape > 0.5:  # a tail without a variance hides about as much mass again as its largest weights hold
        error = math.hypot(error, np.sort(weights, axis=None)[-10:].sum() / weights.size)
    estimate = Estimate(value, error, diagnostics={"draws": weights.size, "ess": effective})
    if not (shape < MAX_PARETO_K and effective >= MIN_EFFECTIVE):
        return estimate.doubted(
            f"A few importance weights dominate (Pareto k {shape:.2f}, effective size {effective:.0f}): "
            "the posterior is far from any proposal that was fitted. Reparameterise, or use another method."
        )
    return estimate
