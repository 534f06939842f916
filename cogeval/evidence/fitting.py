"""Fit a proposal to posterior draws, choosing the candidate whose log ratio to the posterior varies least."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cogeval.evidence.margins import fit_margins
from cogeval.evidence.proposal import Ellipse, Proposal, log_student, log_sum

DEGREES = (1.0, 2.0, 4.0, 8.0, 16.0, 50.0, 200.0, math.inf)
DENSE_LIMIT = 1500  # parameters; above it only the diagonal of the covariance is fitted
MOMENT_LIMIT = 200  # parameters; above it moments are too noisy to beat a fit with gradients
MIXTURE_DRAWS = 3000
MIXTURE_DF = 12.0
WIDE_SHARE = 0.15
WIDE_LIMIT = 32  # parameters; in more, a wider copy lands nowhere near the posterior
EXACT = 1e-8
CLOSE_ENOUGH = 0.01  # variance of the log ratio below which a mixture does not repay its fitting


def fit_proposal(
    points: np.ndarray, values: np.ndarray, gradients: np.ndarray | None, *, mixture: bool, margins: bool
) -> Proposal:
    """A proposal for draws (n x d), given the log density at each and, if known, its gradient.

    Without `mixture` and `margins` it is symmetric about its centre.
    """
    misfit, best = _single(points, values, gradients)
    if margins and misfit > CLOSE_ENOUGH and (maps := fit_margins(points)):
        mapped, jacobian = maps.straighten(points)
        scores = None if gradients is None else maps.gradients(points, gradients)
        mapped_misfit, single = _single(mapped, values - jacobian, scores)
        if mapped_misfit < 0.9 * misfit:
            points, values = mapped, values - jacobian
            misfit, best = mapped_misfit, replace(single, margins=maps)
    (size, dimension), core = points.shape, best.components
    # A component needs many draws for each of its parameters.
    count = min(6, min(size, MIXTURE_DRAWS) // (3 * (dimension + 1) * (dimension + 2) + 100))
    if mixture and misfit > CLOSE_ENOUGH and count > 1:
        several = _mixture(points[:: math.ceil(size / MIXTURE_DRAWS)], best, count)
        if np.var(values - several.log_density(points)) < 0.8 * misfit:
            best = replace(several, margins=best.margins)
    # Without a safeguard, mass in a tail that no draw has shown would be missing from value and error alike.
    return (
        best.with_wider(core, WIDE_SHARE) if mixture and misfit > EXACT and dimension <= WIDE_LIMIT else best
    )


def _single(points: np.ndarray, values: np.ndarray, gradients: np.ndarray | None) -> tuple[float, Proposal]:
    """The best single component, with its misfit."""
    if gradients is not None and _is_truncated(points, gradients):
        gradients = None
    shapes = [normal_fit(points, gradients)]
    if gradients is not None and points.shape[1] <= MOMENT_LIMIT:
        shapes.append(normal_fit(points, None))
    return min((_with_tails(shape, points, values) for shape in shapes), key=lambda pair: pair[0])


def _is_truncated(points: np.ndarray, gradients: np.ndarray) -> bool:
    """Gradients know nothing of a wall, and would put the proposal beyond it.

    Without one their mean is 0, and their spread times that of the draws is at least 1.
    """
    spread = gradients.std(axis=0)
    return bool(((np.abs(gradients.mean(axis=0)) >= spread / 2) | (spread * points.std(axis=0) < 0.5)).any())


def normal_fit(points: np.ndarray, gradients: np.ndarray | None) -> Ellipse:
    """The normal fit by moments or, with gradients, by Fisher divergence, which is exact for a normal."""
    centre = points.mean(axis=0)
    scale = _spread(points, gradients)
    root = scale
    if 1 < points.shape[1] <= DENSE_LIMIT:
        scores = None if gradients is None else (gradients - gradients.mean(axis=0)) * scale
        values, vectors = np.linalg.eigh(_shrunk_covariance((points - centre) / scale, scores))
        root = scale[:, None] * vectors * np.sqrt(np.maximum(values, 1e-14))
    if gradients is not None:
        pull = gradients.mean(axis=0)
        centre = centre + (root**2 * pull if root.ndim == 1 else root @ (pull @ root))
    return Ellipse.of(centre, root)


def _spread(points: np.ndarray, gradients: np.ndarray | None) -> np.ndarray:
    spread = np.maximum(points.std(axis=0), 1e-150)
    return spread if gradients is None else np.sqrt(spread / np.maximum(gradients.std(axis=0), 1e-150))


def _shrunk_covariance(points: np.ndarray, scores: np.ndarray | None) -> np.ndarray:
    """Axes from one half of the draws and their lengths from the other (Lam, 2016), both ways round.

    Axes that are only noise then get ordinary lengths, so the fit holds up with few draws a parameter.
    """
    halves = np.array_split(np.arange(len(points)), 2)
    total = np.zeros((points.shape[1],) * 2)
    for first, second in (halves, halves[::-1]):
        shape = _covariance(points[first])
        if scores is not None:
            shape = _geometric_mean(shape, _covariance(scores[first]))
        axes = np.linalg.eigh(shape)[1]
        lengths = _spread(points[second] @ axes, None if scores is None else scores[second] @ axes)
        total += (axes * lengths**2) @ axes.T
    return total / 2


def _covariance(rows: np.ndarray) -> np.ndarray:
    return np.cov(rows, rowvar=False) + 1e-9 * np.eye(rows.shape[1])


def _geometric_mean(covariance: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """The S that solves S precision S = covariance."""
    values, vectors = np.linalg.eigh(precision)
    half = np.sqrt(np.maximum(values, 1e-12))
    inner, axes = np.linalg.eigh((vectors * half).T @ covariance @ (vectors * half))
    back = (vectors / half) @ axes
    return (back * np.sqrt(np.maximum(inner, 0))) @ back.T


def _with_tails(shape: Ellipse, points: np.ndarray, values: np.ndarray) -> tuple[float, Proposal]:
    """The best degrees of freedom for the shape, each at its most likely scale, with its misfit."""
    radii, dimension = shape.squared_radii(points), points.shape[1]
    candidates = []
    for df in DEGREES:
        variance = 1.0 if math.isinf(df) else _student_variance(radii, dimension, df)
        misfit = float(np.var(values - log_student(radii / variance, dimension, df)))
        # Normal tails are unsafe unless they fit far better.
        candidates.append((misfit * (1.2 if math.isinf(df) else 1), df, variance))
    misfit, df, variance = min(candidates)
    return misfit, Proposal((shape.scaled(math.sqrt(variance)),), np.ones(1), df)


def _student_variance(radii: np.ndarray, dimension: int, df: float) -> float:
    variance = float(np.median(radii)) / dimension + 1e-300
    for _ in range(8):
        weights = 1 / (df + radii / variance)
        variance = float(weights @ radii / weights.sum()) / dimension + 1e-300
    return variance


def _mixture(points: np.ndarray, single: Proposal, count: int) -> Proposal:
    """EM from slices along the least normal direction."""
    whole = single.components[0]
    standard = (points - whole.centre) @ np.atleast_2d(whole.inverse).T
    size, dimension = standard.shape
    shares = np.zeros((count, size))
    for k, members in enumerate(np.array_split(np.argsort(standard @ _least_normal_axis(standard)), count)):
        shares[k, members] = 1
    anchors = [np.eye(dimension)] * count
    mixture = _maximised(standard, shares, shares, anchors, MIXTURE_DF)
    for _ in range(19):
        mixture = refitted(mixture, standard, np.ones(size), anchors)
    parts = [
        Ellipse.of(whole.place(part.centre[None])[0], np.atleast_2d(whole.root) @ part.root)
        for part in mixture.components
    ]
    return Proposal(tuple(parts), mixture.weights, MIXTURE_DF)


def _least_normal_axis(standard: np.ndarray) -> np.ndarray:
    """The principal axis of the draws' fourth moments whose eigenvalue lies furthest from a normal's."""
    centred = standard - standard.mean(axis=0)
    radii = np.einsum("ij,ij->i", centred, centred)
    values, vectors = np.linalg.eigh((centred * radii[:, None]).T @ centred)
    return vectors[:, np.argmax(np.abs(values - np.median(values)))]


def refitted(
    mixture: Proposal, points: np.ndarray, weights: np.ndarray, anchors: Sequence[np.ndarray]
) -> Proposal:
    """One step of EM, on points whose weights count draws.

    Each component's covariance gets two draws' worth of its anchor, so that none collapses.
    """
    radii = mixture.squared_radii(points)
    terms = mixture.log_terms(radii)
    shares = np.exp(terms - log_sum(terms)) * weights
    pulls = shares * (mixture.df + mixture.dimension) / (mixture.df + radii)
    return _maximised(points, shares, pulls, anchors, mixture.df)


def _maximised(
    points: np.ndarray, shares: np.ndarray, pulls: np.ndarray, anchors: Sequence[np.ndarray], df: float
) -> Proposal:
    parts, members = [], shares.sum(axis=1)
    for pull, count, anchor in zip(pulls, members, anchors, strict=True):
        centre = pull @ points / (pull.sum() + 1e-9)
        centred = points - centre
        scatter = (centred * pull[:, None]).T @ centred + 2 * anchor
        parts.append(Ellipse.of(centre, np.linalg.cholesky(scatter / (count + 2))))
    return Proposal(tuple(parts), (members + 1) / (members + 1).sum(), df)
