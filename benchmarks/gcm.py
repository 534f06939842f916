"""The GCM family on real experiments. COGEVAL_DATA must name the folder that holds categories/.

Usage: python -m benchmarks.gcm
"""

import os
import time
from pathlib import Path

import cogeval as ce


def main() -> None:
    folder = Path(os.environ["COGEVAL_DATA"]) / "categories"
    rocks = ce.read_categories(folder / "rocks.csv").select("igneous")
    kruschke = ce.read_categories(folder / "kruschke1993.csv")
    free = {"bias": ce.priors.Dirichlet(), "gamma": ce.priors.LogNormal()}
    full = {"GCM": ce.GCM(**free), "GCM_opt": ce.GCM(attention=ce.OptimalAttention(10), **free)}
    each = {"GCM": ce.GCM(r=1), "GCM_opt": ce.GCM(r=1, attention=ce.OptimalAttention(8))}
    group = ce.GCM(r=1, people="hierarchical")
    ce.marginal_likelihood(ce.GCM(), ce.datasets.nosofsky1989("size"), seed=1)  # compiles
    jobs = {
        "40 people's Bayes factors by the grid": lambda: ce.compare(each, kruschke, method="grid"),
        "Rocks, 18 parameters, GCM_opt against GCM": lambda: ce.compare(full, rocks, seed=1),
        "Hierarchical, 40 people, tolerance 0.1": lambda: ce.marginal_likelihood(
            group, kruschke, tolerance=0.1, seed=1
        ),
        "Hierarchical, 40 people, default tolerance": lambda: ce.marginal_likelihood(group, kruschke, seed=1),
    }
    for name, job in jobs.items():
        start = time.perf_counter()
        result = job()
        seconds, rows = (
            time.perf_counter() - start,
            result.tidy("bayes_factors" if "GCM_opt" in repr(result) else None),
        )
        value = rows["log_bf" if "log_bf" in rows else "log_ml"].sum()
        print(f"{name}: {seconds:.1f} s, {value:.3f}, error {rows['error'].max():.1e}, {set(rows['status'])}")
    predictors = {"GCM": ce.GCM().as_predictor(rocks), "GCM, bias and gamma": full["GCM"].as_predictor(rocks)}
    start = time.perf_counter()
    print(ce.benchmark(folder / "rocks_igneous_trials.csv", predictors | {"MFA": "mfa"}, seed=1))
    print(f"Prediction: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
