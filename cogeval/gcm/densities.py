"""Marginal densities of parameters, for figures of priors and posteriors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.result import Result
from cogeval.gcm.importance import normalised
from cogeval.gcm.model import GCM
from cogeval.gcm.parameters import free_settings, joined, labelled, named, names
from cogeval.gcm.parts import Part, split
from cogeval.gcm.reading import as_categories

DRAWS = 20_000
BINS = 200
Marginals = Mapping[str, tuple[np.ndarray, np.ndarray]]
"""For each free parameter, sorted values and the prior mass up to each."""


def prior_table(model: GCM, design: Any) -> pd.DataFrame:
    """The priors' densities in each condition."""
    pieces = []
    for sample in as_categories(design).samples:
        curves = densities(prior_marginals(split(model, sample.design)))
        pieces.append({"densities": labelled(curves, {**sample.labels, "model": model.name})})
    return Result(joined(pieces), {}).tidy()


def prior_marginals(parts: Sequence[Part]) -> Marginals:
    """From evenly spaced quantiles where a prior has one dimension, and from draws otherwise."""
    rng, settings = np.random.default_rng(0), free_settings(parts)
    frames, weights = [], []
    for part in parts:
        coordinates, own = [], {}
        for setting, block in part.blocks.items():
            even = (rng.permutation(DRAWS)[None] + 0.5) / DRAWS
            with np.errstate(all="ignore"):
                u, log_weight = block.from_cube(even) if block.size == 1 else (block.draw(rng, DRAWS), 0.0)
            coordinates.append(u)
            own[setting] = np.exp(part.log_weight) * normalised(log_weight + np.zeros(DRAWS))
        frames.append(named(part, np.vstack(coordinates).T))
        weights.append(pd.DataFrame(own))
    frame, weight = pd.concat(frames), pd.concat(weights)
    marginals = {}
    for setting in settings:
        for name in names(setting, parts[0].design):
            order = np.argsort(frame[name].to_numpy())
            mass = weight[setting].to_numpy()[order]
            kept = np.linspace(0, len(order) - 1, 4000).astype(int)  # they travel with each person's task
            marginals[name] = frame[name].to_numpy()[order][kept], (np.cumsum(mass) - mass / 2)[kept]
    return marginals


def densities(marginals: Marginals, draws: pd.DataFrame | None = None) -> pd.DataFrame:
    """The priors, and the posteriors if there are draws, over the range that matters."""
    curves = []
    for name, (values, below) in marginals.items():
        sample = None if draws is None else draws[name].to_numpy()
        if name.startswith(("w_", "b_")):
            top = 1.0
        else:
            top = np.interp(0.99, below, values) if sample is None else 1.5 * np.quantile(sample, 0.995)
        # The draws of a prior on three or more weights are too few for narrow bins.
        noisy = name[1:2] == "_" and sum(other[:2] == name[:2] for other in marginals) > 2
        edges = np.linspace(0, top, (BINS // 5 if noisy else BINS) + 1)
        mass = np.diff(np.interp(edges, values, below, left=0, right=1))
        curves.append(_curve(name, "prior", (edges[1:] + edges[:-1]) / 2, mass / np.diff(edges)))
        if sample is not None:
            curves.append(_curve(name, "posterior", *_smoothed(sample, values[0], values[-1])))
    return pd.concat(curves, ignore_index=True) if curves else _curve("", "", np.empty(0), np.empty(0))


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
