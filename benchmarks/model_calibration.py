"""Are a Model's posterior draws right (Talts et al., 2018), and the errors of its marginal likelihoods?

python -m benchmarks.model_calibration [--only NAME] [--simulations 200] [--people 20] [--estimates 200]
"""

import argparse
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

import cogeval as ce
from benchmarks.models import EXAMPLES, Example
from cogeval.run.progress import say

MAX_GRID = 4  # parameters
LONG_RUN = {"method": "smc", "tolerance": 0.002, "max_draws": 60_000}


def likelihoods(model: ce.Model, data: pd.DataFrame) -> dict[str, Callable[..., np.ndarray]]:
    """Each person's log likelihood of arrays of values by name."""
    cases: Any = model.apply(ce.read_trials(data), "model", 0, 0.01).cases
    return {case.labels["participant"]: case.responses.log_likelihood for case in cases}


def posterior_ranks(example: Example, people: int, seed: int) -> tuple[pd.DataFrame, float]:
    """Where each true value falls among the draws, uniform if those are right; and the share that is ok.

    The log likelihood's rank shows faults of the joint posterior that its margins hide (Modrák et al., 2023).
    """
    data = example.simulate(people, seed)
    fit = ce.fit(example.model, data, draws=250, seed=seed, workers=1)
    truth = data.tidy("true_parameters").pivot(index="participant", columns="parameter", values="value")
    functions, ranks = likelihoods(example.model, data.tidy("responses")), []
    for person, draws in fit.tidy("draws").groupby("participant"):
        values = {name: np.r_[truth.loc[person, name], draws[name]] for name in truth}
        values["log likelihood"] = functions[person](values)
        ranks.append({name: np.mean(x[1:] < x[0]) for name, x in values.items()})
    return pd.DataFrame(ranks), float((fit.tidy()["status"] == "ok").mean())


def uniformity(ranks: pd.DataFrame) -> pd.DataFrame:
    """Kolmogorov-Smirnov tests of the ranks, and of their distances from the middle, which show the width."""
    folded = 2 * (ranks - 0.5).abs()
    tests = {
        name: frame.apply(lambda column: stats.kstest(column, "uniform").pvalue)
        for name, frame in (("p", ranks), ("p folded", folded))
    }
    return pd.DataFrame({**tests, "in 50%": (folded < 0.5).mean(), "in 95%": (folded < 0.95).mean()})


def quadrature(model: ce.Model, log_likelihood: Callable[..., np.ndarray]) -> tuple[float, float]:
    """The trapezoid rule in the prior's normal scores, on a box that shrinks onto the posterior.

    The error is the change from the grid before, which is coarser.
    """
    size = len(model.priors)
    boxes, found = [(-7.0, 7.0)] * size, []
    for total in (
        (4e3, 4e3, 3e4, 1e5) if size < 3 else (2e4, 2e4, 10 ** (size + 2) / 2, 10 ** (size + 2) * 1.5)
    ):
        axes = [np.linspace(*box, round(total ** (1 / size))) for box in boxes]
        nodes = [
            np.where(z > 0, prior.upper_quantile(special.ndtr(-z)), prior.quantile(special.ndtr(z)))
            for z, prior in zip(axes, model.priors.values(), strict=True)
        ]
        values = dict(zip(model.priors, (x.ravel() for x in np.meshgrid(*nodes, indexing="ij")), strict=True))
        terms = sum(np.ix_(*(stats.norm.logpdf(z) + math.log(z[1] - z[0]) for z in axes)))
        terms += np.nan_to_num(log_likelihood(values), nan=-np.inf, neginf=-np.inf).reshape(terms.shape)
        found.append(float(special.logsumexp(terms)))
        kept = np.nonzero(terms > terms.max() - 16)
        boxes = [
            (z[max(k.min() - 1, 0)], z[min(k.max() + 1, len(z) - 1)]) for z, k in zip(axes, kept, strict=True)
        ]
    return found[-1], abs(found[-1] - found[-2])


def references(model: ce.Model, data: pd.DataFrame) -> pd.DataFrame:
    """Each person's `log_ml` with its `error`."""
    if len(model.priors) > MAX_GRID:
        found = ce.marginal_likelihood(model, data, **LONG_RUN, seed=0, workers=1).tidy()
        assert (found["status"] == "ok").all()
        return found.set_index("participant")[["log_ml", "error"]]
    rows = {person: quadrature(model, function) for person, function in likelihoods(model, data).items()}
    return pd.DataFrame(rows, ["log_ml", "error"]).T


def evidence_errors(example: Example, people: int, estimates: int, seed: int) -> dict[str, float]:
    """Each person is copied under new names, since a name gives a seed."""
    data = example.simulate(people, seed).tidy("responses") if example.real is None else example.real
    data = data[data["participant"].isin(data["participant"].unique()[:people])]
    truth = references(example.model, data)
    copies = pd.concat(
        data.assign(participant=data["participant"].astype(str) + f"/{k}")
        for k in range(math.ceil(estimates / len(truth)))
    )
    start = time.process_time()
    found = ce.marginal_likelihood(example.model, copies, seed=seed, workers=1).tidy()
    seconds, ok = time.process_time() - start, found[found["status"] == "ok"]
    truth = truth.loc[ok["participant"].str.split("/").str[0]].set_index(ok.index)
    z = (ok["log_ml"] - truth["log_ml"]) / np.hypot(ok["error"], truth["error"])
    return {
        "estimates": len(found),
        "ok": len(ok) / len(found),
        "error <= 0.01": (found["error"] <= 0.01).mean(),
        "smc": (found["method"] == "smc").mean(),
        "mean z": z.mean(),
        "rms z": (z**2).mean() ** 0.5,
        "max |z|": z.abs().max(),
        "max miss": (ok["log_ml"] - truth["log_ml"]).abs().max(),
        "median error": ok["error"].median(),
        "reference error": truth["error"].max(),
        "seconds a person": seconds / len(found),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=EXAMPLES, default=list(EXAMPLES))
    parser.add_argument("--simulations", type=int, default=200, help="data sets from the prior; 0 for none")
    parser.add_argument("--people", type=int, default=20, help="a quarter as many where no grid is possible")
    parser.add_argument("--estimates", type=int, default=200, help="people times seeds; 0 for none")
    parser.add_argument("--seed", type=int, default=1)
    options, rows = parser.parse_args(), {}
    for name in options.only:
        example = EXAMPLES[name]()
        if options.simulations:
            ranks, ok = posterior_ranks(example, options.simulations, options.seed)
            print(f"{name}: {len(ranks)} fits, {ok:.1%} ok")
            print(uniformity(ranks).to_markdown(floatfmt=".3f"), end="\n\n", flush=True)
        if options.estimates:
            people = math.ceil(options.people / (4 if len(example.model.priors) > MAX_GRID else 1))
            rows[name] = evidence_errors(example, people, options.estimates, options.seed)
            say(f"{name}: {rows[name]}")
    print(pd.DataFrame(rows).to_markdown(floatfmt=".3g"))


if __name__ == "__main__":
    main()
