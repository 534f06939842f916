"""Marginal densities of parameters, for figures of priors and posteriors."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from cogeval.evidence.proposal import normalised
from cogeval.models.interface import Marginal
from cogeval.models.parts import Part, free_bounds

DRAWS = 20_000
BINS = 200


def prior_marginals(parts: Sequence[Part]) -> dict[str, Marginal]:
    """From evenly spaced quantiles where a prior has one dimension, and from draws otherwise."""
    rng, free = np.random.default_rng(0), free_bounds(parts)
    frames, weights = [], []
    for part in parts:
        coordinates, own = [np.empty((0, DRAWS))], {}
        for name, block in part.blocks.items():
            even = ndtri((rng.permutation(DRAWS)[None] + 0.5) / DRAWS)
            with np.errstate(all="ignore"):
                u, log_weight = block.from_scores(even) if block.size == 1 else (block.draw(rng, DRAWS), 0.0)
            coordinates.append(u)
            own[name] = np.exp(part.log_weight) * normalised(log_weight + np.zeros(DRAWS))
        frames.append(pd.DataFrame(part.named(np.vstack(coordinates).T)))
        weights.append(pd.DataFrame(own))
    frame, weight = pd.concat(frames), pd.concat(weights)
    return {
        column: marginal(frame[column].to_numpy(), weight[name].to_numpy(), free[column], block.size > 1)
        for name, block in parts[0].blocks.items()
        for column in parts[0].names(name)
        if column in free
    }


def marginal(values: np.ndarray, weights: np.ndarray, bounds: tuple[float, float], noisy: bool) -> Marginal:
    """From draws whose weights sum to 1."""
    order = np.argsort(values)
    kept = np.linspace(0, len(order) - 1, 4000).astype(int)
    return Marginal(
        values[order][kept], (np.cumsum(weights[order]) - weights[order] / 2)[kept], bounds, noisy
    )


def densities(marginals: Mapping[str, Marginal], draws: pd.DataFrame | None = None) -> pd.DataFrame:
    """The priors, and the posteriors if there are draws, over the range that matters."""
    curves = []
    for name, prior in marginals.items():
        sample = None if draws is None else draws[name].to_numpy()
        edges = np.linspace(*_shown(prior, sample), (BINS // 5 if prior.noisy else BINS) + 1)
        mass = np.diff(np.interp(edges, prior.values, prior.below, left=0, right=1))
        curves.append(_curve(name, "prior", (edges[1:] + edges[:-1]) / 2, mass / np.diff(edges)))
        if sample is not None:
            curves.append(_curve(name, "posterior", *_smoothed(sample, prior.values[0], prior.values[-1])))
    return pd.concat(curves, ignore_index=True) if curves else _curve("", "", np.empty(0), np.empty(0))


def _shown(prior: Marginal, sample: np.ndarray | None) -> tuple[float, float]:
    if prior.bounds == (0, 1):
        return prior.bounds
    ends = (
        np.interp([0.01, 0.99], prior.below, prior.values)
        if sample is None
        else np.quantile(sample, [0.005, 0.995])
    )
    low, room = (0 if prior.bounds[0] >= 0 else ends[0]), 0 if sample is None else 0.5
    width = ends[1] - low or 1.0
    return low - room * width * (prior.bounds[0] < 0), low + (1 + room) * width


def _smoothed(sample: np.ndarray, lower: float, upper: float) -> tuple[np.ndarray, np.ndarray]:
    """A kernel estimate, reflected only where the sample comes near the prior's bounds."""
    from arviz_stats.base import array_stats

    if np.ptp(np.quantile(sample, [0.25, 0.75])) < 1e-9 * np.ptp(sample) or np.ptp(sample) == 0:
        heights, edges = np.histogram(sample, BINS // 2, density=True)  # a point mass has no bandwidth
        return (edges[1:] + edges[:-1]) / 2, heights
    low, high, room = sample.min(), sample.max(), sample.std()
    limits = [np.clip(lower, low - room, low), np.clip(upper, high, high + room)]
    grid, heights, _ = array_stats.kde(sample, grid_len=BINS, bw="silverman", custom_lims=limits)
    return grid, heights


def _curve(name: str, distribution: str, value: np.ndarray, density: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"parameter": name, "distribution": distribution, "value": value, "density": density})
