"""Each person's marginal likelihood under a learner on real bandit data, beside rstan with bridgesampling.

    python -m benchmarks.learner [--rscript Rscript] [--people 44] [--workers 1]

The R is that of benchmarks/evidence.py. Both sides get the same number of cores, and compile beforehand.
"""

import argparse
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import cogeval as ce
from benchmarks.model_calibration import references
from benchmarks.models import learner
from cogeval.core.hashing import file_hash
from cogeval.core.paths import cache_dir

PEER, PROGRAM = (Path(__file__).with_suffix(suffix) for suffix in (".R", ".stan"))
Timed = tuple[pd.Series, float]
"""Log marginal likelihoods by person, and the seconds for all."""


def peer(trials: pd.DataFrame, rscript: str, workers: int) -> Timed:
    """Without the generated quantities, which it would compute for every draw and never use."""
    with tempfile.TemporaryDirectory() as folder:
        program, data, out = (Path(folder) / name for name in ("learner.stan", "trials.csv", "out.csv"))
        # bridgesampling needs the constants that `~` drops.
        code = PROGRAM.read_text().split("generated quantities")[0]
        code = re.sub(r"(\w+) ~ (\w+)\(", r"target += \2_lpdf(\1 | ", code)
        program.write_text(code.replace("bernoulli_logit_lpdf", "bernoulli_logit_lpmf"))
        trials.to_csv(data, index=False)
        compiled = cache_dir() / "rstan" / f"{file_hash(program)[:16]}.rds"
        compiled.parent.mkdir(parents=True, exist_ok=True)
        arguments = [PEER, program, compiled, data, workers, out]
        subprocess.run([rscript, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
        found = pd.read_csv(out, dtype={"participant": str}).set_index("participant")
    return found["log_ml"], found["seconds"].iloc[0]


def ours(model: Any, data: Any, first: Any, workers: int) -> Timed:
    ce.marginal_likelihood(model, first, seed=0, workers=1)  # compiling and imports
    start = time.perf_counter()
    found = ce.marginal_likelihood(model, data, seed=1, workers=workers).tidy()
    seconds = time.perf_counter() - start
    assert (found["status"] == "ok").all() and (found["error"] <= 0.01).all()
    return found.set_index("participant")["log_ml"], seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--people", type=int, default=44)
    parser.add_argument("--workers", type=int, default=1)
    options, example = parser.parse_args(), learner()
    assert example.real is not None
    trials = example.real[example.real["participant"] <= options.people]
    stan = {
        str(person): {"N": len(x), "block": x["block"], "choice": x["response"], "outcome": x["outcome"]}
        for person, x in trials.groupby("participant")
    }
    runs = {
        "rstan with bridgesampling": peer(trials, options.rscript, options.workers),
        "Model": ours(example.model, trials, trials[trials["participant"] == 1], options.workers),
        "StanModel": ours(ce.StanModel(PROGRAM), stan, {"1": stan["1"]}, options.workers),
    }
    grid, rows = references(example.model, trials)["log_ml"], {}
    for name, (log_ml, seconds) in runs.items():
        miss = (log_ml - grid).to_numpy()
        rows[name] = {
            "seconds": seconds,
            "share of the peer's time": seconds / runs["rstan with bridgesampling"][1],
            "largest miss": np.abs(miss).max(),
            "rms miss": np.sqrt(np.mean(miss**2)),
        }
    print(f"{len(grid)} people, whose log marginal likelihoods on a grid sum to {grid.sum():.4f}")
    print(pd.DataFrame(rows).T.to_markdown(floatfmt=".3g"))


if __name__ == "__main__":
    main()
