"""Does the reported error match the true one? Run as `python -m benchmarks.calibration`."""

import argparse
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.suite import Case, suite
from cogeval.evidence.problem import NotApplicableError
from cogeval.run.parallel import run_tasks
from cogeval.run.progress import say


def one_run(case: Case, method: str, seed: int) -> tuple[float, float, bool]:
    result = case.estimate(seed, method=method)
    return result.log_ml - case.truth, result.error, result.status == "ok"


def calibrate(case: Case, method: str, seeds: range) -> dict[str, object]:
    runs = run_tasks(partial(one_run, case, method), seeds, label=case.name)
    misses, errors = np.array([run[:2] for run in runs if run[2]]).reshape(-1, 2).T
    z = pd.Series(misses / errors)
    row = {
        "problem": case.name,
        "parameters": case.parameters,
        "ok": f"{len(z)}/{len(runs)}",
        "median error": f"{pd.Series(errors).median():.1e}",
        "rms error": f"{np.sqrt(np.mean(misses**2)):.1e}",
        "mean z": round(z.mean(), 2),
        "rms z": round((z**2).mean() ** 0.5, 2),
        "max |z|": round(z.abs().max(), 1),
    }
    say(str(row))
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--only", default="")
    parser.add_argument("--method", default="bridge")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    rows = []
    for case in suite(options.only):
        try:
            rows.append(calibrate(case, options.method, seeds))
        except NotApplicableError as error:
            say(f"{case.name}: {error}")
    print(pd.DataFrame(rows).to_markdown(index=False, disable_numparse=True))


if __name__ == "__main__":
    main()
