"""Simulation-based calibration of the GCM's posterior (Talts et al., 2018) and of its Bayes factors.

Usage: python -m benchmarks.gcm_calibration [SIMULATIONS]
"""

import sys
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import cogeval as ce
from cogeval.run.parallel import run_tasks


def posterior_ranks(model: Any, design: Any, people: int | None, seed: int) -> dict[str, float]:
    """Where each true value falls among the draws, from 0 to 1: uniform if the posterior is right."""
    data = ce.simulate(model, design, trials=8, participants=people, seed=seed)
    draws, truth = (
        ce.fit(model, data, draws=200, chains=2, seed=seed).tidy("draws"),
        data.tidy("true_parameters"),
    )
    if people:
        draws, truth = (frame[frame["participant"].isna()] for frame in (draws, truth))
    return {row.parameter: float(np.mean(draws[row.parameter] < row.value)) for row in truth.itertuples()}


def uniformity(ranks: pd.DataFrame) -> pd.Series:
    """Each parameter's p value in a Kolmogorov-Smirnov test."""
    return ranks.apply(lambda column: stats.kstest(column, "uniform").pvalue)


def main(simulations: int = 200) -> None:
    design, optimal = ce.datasets.nosofsky1989("diagonal"), ce.OptimalAttention(10, p=2)
    free = {"p": ce.priors.Uniform(1, 2), "gamma": ce.priors.LogNormal(0, 0.5), "bias": ce.priors.Beta(4, 4)}
    for name, model, people, count in (
        ("five free parameters", ce.GCM(attention=optimal, **free), None, simulations),
        ("hierarchical", ce.GCM(people="hierarchical"), 4, simulations // 2),
    ):
        ranks = run_tasks(partial(posterior_ranks, model, design, people), range(count), label=name)
        print(
            f"Posterior, {name}, {count} simulations; p values:",
            uniformity(pd.DataFrame(ranks)).round(2).to_dict(),
        )
    rivals = {
        "GCM": ce.GCM(p=2),
        "GCM_opt": ce.GCM(p=2, attention=optimal),
        "prototype": ce.GCM(p=2, prototype=True),
    }
    for method, count in (("grid", 2 * simulations), ("bridge", simulations // 10)):
        found = ce.model_recovery(rivals, design, trials=8, simulations=count, method=method, seed=1)
        tests = found.tidy("calibration").groupby("model")["p_value"].first().round(2).to_dict()
        print(f"Bayes factors by the {method}, {count} simulations under each model; p values:", tests)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
