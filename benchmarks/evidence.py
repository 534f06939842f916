"""The cost of a marginal likelihood, as mean squared error times seconds, beside rstan with bridgesampling.

    python -m benchmarks.evidence [--rscript Rscript] [--seeds 20] [--only NAME] [--first-result]

The R needs rstan, bridgesampling and jsonlite. conda-forge's also needs r-bh and r-rcppeigen, and
-DTBB_INTERFACE_NEW in CXX17FLAGS.
"""

import argparse
import os
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from stanio import write_stan_json

from benchmarks.suite import Case, eight_schools, suite
from cogeval.core.hashing import file_hash
from cogeval.core.paths import cache_dir
from cogeval.run.cores import available_cores
from cogeval.stan.toolchain import find_toolchain

PEER = Path(__file__).with_name("bridgesampling.R")


def peer_runs(case: Case, seeds: int, rscript: str, folder: Path) -> pd.DataFrame:
    compiled = cache_dir() / "rstan" / f"{file_hash(case.program)[:16]}.rds"
    compiled.parent.mkdir(parents=True, exist_ok=True)
    write_stan_json(str(folder / "data.json"), case.data)
    arguments = [case.program, compiled, folder / "data.json", seeds, available_cores(), folder / "runs.csv"]
    subprocess.run([rscript, PEER, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    runs = pd.read_csv(folder / "runs.csv")
    return runs.assign(seconds=runs["sampling"] + runs["bridge"])


def our_runs(case: Case, seeds: int) -> pd.DataFrame:
    case.estimate(1000)  # compiling and imports count on neither side
    runs = []
    for seed in range(1, seeds + 1):
        start = time.perf_counter()
        value = case.estimate(seed).log_ml
        runs.append({"log_ml": value, "seconds": time.perf_counter() - start})
    return pd.DataFrame(runs)


def cost(runs: pd.DataFrame, truth: float) -> tuple[float, float, float]:
    """The cost, the root mean squared error and the seconds of a run."""
    squared, seconds = ((runs["log_ml"] - truth) ** 2).mean(), runs["seconds"].mean()
    return squared * seconds, squared**0.5, seconds


def contest(case: Case, seeds: int, rscript: str, folder: Path) -> dict[str, object]:
    peer = peer_runs(case, seeds, rscript, folder)
    # Chains that all stick on one plateau agree with each other, and show only in the value.
    stuck = peer["stuck"] | ((peer["log_ml"] - case.truth).abs() > 50)
    theirs = min(cost(runs, case.truth) for _, runs in peer[~stuck].groupby("method"))
    ours = cost(our_runs(case, seeds), case.truth)
    row = {
        "problem": case.name,
        "error": ours[1],
        "seconds": ours[2],
        "peer error": theirs[1],
        "peer seconds": theirs[2],
        "peer stuck": peer["seed"][stuck].nunique(),
        "cost ratio": theirs[0] / ours[0],
    }
    print(row, file=sys.stderr)
    return row


def first_result(rscript: str, folder: Path) -> None:
    """Whole processes on a program that neither side has seen. The peer's time is its compiling alone."""
    case, program = eight_schools(), folder / "new.stan"
    write_stan_json(str(folder / "data.json"), case.data)
    ours = [sys.executable, "-m", "cogeval", "evidence", program, "--data", folder / "data.json"]
    toolchain = find_toolchain()
    empty = {**toolchain.environment, "COGEVAL_CACHE": str(folder), "CMDSTAN": str(toolchain.home)}
    for label, command, environment in (
        ("cogeval, the first program in an empty cache", ours, empty),
        ("cogeval, any later program", ours, empty),
        ("rstan", [rscript, PEER, program, folder / "new.rds"], os.environ),
    ):
        program.write_text(f"// {secrets.token_hex()}\n{case.program.read_text()}")
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, env=environment)
        print(f"{label}: {time.perf_counter() - start:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--only", default="")
    parser.add_argument("--first-result", action="store_true", help="time a new program instead")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.first_result:
            return first_result(options.rscript, Path(folder))
        rows = [contest(case, options.seeds, options.rscript, Path(folder)) for case in suite(options.only)]
    table = pd.DataFrame(rows)
    print(table.to_markdown(index=False, floatfmt=".3g"))
    print(f"Geometric mean of the cost ratios: {np.exp(np.log(table['cost ratio']).mean()):.3g}")


if __name__ == "__main__":
    main()
