"""The attention study's eight marginal likelihoods: the grid against the paper's sum, and the bridge by seed.

Usage: python -m benchmarks.attention [SEEDS]
"""

import sys
import timeit

import numpy as np
import pandas as pd
from scipy import special, stats

import cogeval as ce
from cogeval.studies.attention import MAX_DRAWS, TOLERANCE, models

# By composite Gauss-Legendre quadrature, independently of this package.
EXACT = {
    ("angle", "GCM"): -70.359984,
    ("angle", "GCM_opt"): -68.008663,
    ("criss-cross", "GCM"): -68.304592,
    ("criss-cross", "GCM_opt"): -75.169102,
    ("diagonal", "GCM"): -61.450506,
    ("diagonal", "GCM_opt"): -74.288994,
    ("size", "GCM"): -51.920553,
    ("size", "GCM_opt"): -50.790693,
}


def rectangle(rows: pd.DataFrame, optimal: bool) -> float:
    """The paper's sum over 1001 weights and 1000 inverse scales, vectorised in blocks that fit the cache."""
    points, trained = rows[["dim_1", "dim_2"]].to_numpy(), rows["category"].notna().to_numpy()
    members = np.stack([rows["category"][trained] == name for name in "AB"]).astype(float)
    counts, w, scale = rows[["n_A", "n_B"]].to_numpy(), np.linspace(0, 1, 1001), np.arange(1, 1001) / 100
    distances = np.moveaxis((points[:, None] - points[trained]) ** 2 @ [w, 1 - w], 2, 0)

    def log_likelihood(distance: np.ndarray, c: np.ndarray, counts: np.ndarray) -> np.ndarray:
        summed = members @ np.exp((distance.min(axis=1, keepdims=True) - distance)[..., None] * c) + 1e-300
        return np.tensordot(counts, np.log(summed / summed.sum(axis=1, keepdims=True)))

    surface = np.array([log_likelihood(distance, scale**2, counts) for distance in distances])
    surface += stats.gamma.logpdf(scale**2, 0.001, scale=1000) + np.log(2 * scale)
    if optimal:
        prior = np.array([log_likelihood(d[trained], np.array([3]), 64 * members.T) for d in distances])
        surface += prior - special.logsumexp(prior, b=0.001)
    return special.logsumexp(surface, b=1e-5) + np.log(special.comb(counts.sum(axis=1), counts[:, 0])).sum()


def main(seeds: int = 20) -> None:
    data, rivals = {name: ce.datasets.nosofsky1989(name) for name, _ in EXACT}, models()
    together = ce.datasets.nosofsky1989()

    def grid() -> dict[tuple[str, str], float]:
        rows = ce.compare(rivals, together, method="grid", workers=1).tidy("evidence")
        return rows.set_index(["condition", "model"])["log_ml"].to_dict()

    def rectangles() -> dict[tuple[str, str], float]:
        return {(name, model): rectangle(data[name].tidy(), model == "GCM_opt") for name, model in EXACT}

    seconds = {}
    for way, compute in (("grid", grid), ("rectangle", rectangles)):
        worst = max(abs(value - EXACT[key]) for key, value in compute().items())
        seconds[way] = min(timeit.repeat(compute, number=1, repeat=3))
        print(f"{way}: {seconds[way]:.3f} s for all eight, largest miss {worst:.1e}")
    print(f"The grid is {seconds['rectangle'] / seconds['grid']:.0f} times as fast.")
    if not seeds:
        return
    options = {"tolerance": TOLERANCE, "max_draws": MAX_DRAWS}
    runs = pd.concat(
        ce.compare(rivals, data[name], seed=seed, **options).tidy("evidence")
        for seed in range(seeds)
        for name in data
    )
    miss = runs["log_ml"] - [EXACT[key] for key in zip(runs["dataset"], runs["model"], strict=True)]
    print(
        f"bridge: {(runs['status'] == 'ok').sum()} of {len(runs)} ok, largest SE {runs['error'].max():.4f},"
        f" largest miss {miss.abs().max():.4f}, RMS of miss / error"
        f" {np.sqrt(np.mean((miss / runs['error']) ** 2)):.2f}"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
