"""Are a hierarchy's errors, posterior draws and model probabilities right?

    python -m benchmarks.groups.calibration [--only NAME] [--seeds 40]
    python -m benchmarks.groups.calibration --ranks [--simulations 200]
    python -m benchmarks.groups.calibration --probabilities [--simulations 200]

The first divides the misses of known marginal likelihoods by their errors. The second ranks true values among
the draws (Talts et al., 2018). The third sets the probability of an effect against how often there was one
(Schad et al., 2022). For those two, `--only` takes `between` and `within`.
"""

import argparse
import time

import numpy as np
import pandas as pd

import cogeval as ce
from benchmarks.groups.known import KNOWN, rate_model
from benchmarks.model_calibration import uniformity
from cogeval.priors import Normal
from cogeval.run.progress import say

COLUMNS = {"between": "diagnosis", "within": "condition"}


def evidence_errors(name: str, seeds: int) -> dict[str, float]:
    """z is over the estimates that are `ok`, since only those claim an error. The largest miss is of all."""
    known = KNOWN[name]()
    model, truth, start = known.model(), known.answer().log_ml, time.process_time()
    runs = [ce.marginal_likelihood(model, known.data, seed=k + 1, workers=1).tidy() for k in range(seeds)]
    seconds, found = time.process_time() - start, pd.concat(runs, ignore_index=True)
    assert len(found) == seeds, "The results were split."
    miss, ok = found["log_ml"] - truth, found["status"] == "ok"
    z = (miss / found["error"])[ok]
    return {
        "ok": ok.mean(),
        "mean z": z.mean(),
        "rms z": (z**2).mean() ** 0.5,
        "max |z|": z.abs().max(),
        "max miss": miss.abs().max(),
        "median error": found["error"].median(),
        "CPU seconds": seconds / seeds,
    }


def design(kind: str, people: int = 12) -> pd.DataFrame:
    """Each person has 40 trials: as a control or a patient, or half in each of two conditions."""
    rows = pd.DataFrame(
        {"participant": [f"p{k:02}" for k in range(people)], "task": "t0", "options": "no|yes"}
    )
    if kind == "between":
        return rows.assign(diagnosis=np.resize(["control", "patient"], people), count=40)
    return rows.merge(pd.DataFrame({"condition": ["easy", "hard"], "count": 20}), how="cross")


def rivals(kind: str) -> dict[str, ce.Model]:
    priors = {"Effect": Normal(0, 1), "Null": 0}
    return {name: rate_model(effects={"rate": {COLUMNS[kind]: x}})() for name, x in priors.items()}


def ranks(kind: str, simulations: int) -> None:
    found = ce.parameter_recovery(
        rivals(kind)["Effect"], design(kind), simulations=simulations, seed=1, workers=1
    ).tidy("recovered")
    group = found[found["level"] == "group"]
    # One person from each experiment, since the tests take ranks to be independent.
    person = found[found["level"] == "person"].groupby(["simulation", "parameter"]).head(1)
    both = pd.concat([group, person.assign(parameter="a person's " + person["parameter"])])
    ok = (found["status"] == "ok").groupby(found["simulation"]).all().mean()
    print(f"{kind}: {simulations} fits, {ok:.1%} ok")
    table = uniformity(both.pivot(index="simulation", columns="parameter", values="rank"))
    print(table.to_markdown(floatfmt=".3f"), end="\n\n", flush=True)


def probabilities(kind: str, simulations: int) -> None:
    found = ce.model_recovery(rivals(kind), design(kind), simulations=simulations, seed=1, workers=1)
    runs = found.tidy("simulations")
    # Each model is true equally often, so the error is that of a stratified mean.
    chances = runs[runs["model"] == "Effect"].groupby("true_model")["probability"]
    mean, error = chances.mean().mean(), np.sqrt((chances.sem() ** 2).sum()) / 2
    print(f"{kind}: {simulations} simulations under each model, {(runs['status'] == 'ok').mean():.1%} ok")
    print(f"The effect's mean posterior probability is {mean:.3f} (error {error:.3f}); its prior one is 0.5")
    shown = ["model", "probability", "n", "estimate", "conf_low", "conf_high", "p_value", "status"]
    print(found.tidy("calibration")[shown].to_markdown(index=False, floatfmt=".3f"), end="\n\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=KNOWN)
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--ranks", action="store_true")
    parser.add_argument("--probabilities", action="store_true")
    parser.add_argument("--simulations", type=int, default=200)
    options, rows = parser.parse_args(), {}
    if checks := [ranks] * options.ranks + [probabilities] * options.probabilities:
        if not set(options.only or ()) <= set(COLUMNS):
            parser.error("With --ranks or --probabilities, --only takes between and within.")
        for check in checks:
            for kind in options.only or COLUMNS:
                check(kind, options.simulations)
        return
    for name in options.only or KNOWN:
        rows[name] = evidence_errors(name, options.seeds)
        say(f"{name}: " + ", ".join(f"{key} {x:.3g}" for key, x in rows[name].items()))
    print(pd.DataFrame(rows).T.to_markdown(floatfmt=".3g"))


if __name__ == "__main__":
    main()
