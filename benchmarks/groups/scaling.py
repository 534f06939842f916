"""How the time and memory of a hierarchy's marginal likelihood grow with its people.

    python -m benchmarks.groups.scaling [--people 40 400 4000]

The people are simulated learners with 200 trials each. Every run has a process of its own, and one core.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import cogeval as ce
from benchmarks.groups.known import learner_model
from cogeval.run.progress import say

BLOCKS, TRIALS = 20, 10
SETTINGS = {
    "4096 particles": {"max_draws": 4096, "tolerance": 1e-6},
    "tolerance 0.05": {"tolerance": 0.05},
}


def learners(people: int) -> pd.DataFrame:
    """A group like that of the real bandit data."""
    rng = np.random.default_rng(people)
    rate, beta = expit(rng.normal(0.5, 1, (people, 1))), rng.lognormal(-0.9, 0.3, (people, 1))
    means, values = rng.normal(0, 10, (2, people, BLOCKS)), np.zeros((2, people, BLOCKS))
    second, outcome = np.empty((2, people, BLOCKS, TRIALS), int)
    for t in range(TRIALS):
        second[..., t] = rng.random((people, BLOCKS)) < expit(beta * (values[1] - values[0]))
        outcome[..., t] = rng.normal(np.choose(second[..., t], means), 10**0.5).round()
        values += rate * np.equal.outer([0, 1], second[..., t]) * (outcome[..., t] - values)
    person, block, place = np.indices(second.shape) + 1
    columns = {"participant": person, "trial": (block - 1) * TRIALS + place, "block": block}
    columns |= {"response": second + 1, "outcome": outcome}
    return pd.DataFrame({name: x.ravel() for name, x in columns.items()}).assign(task="bandit")


def measure(people: int, settings: dict[str, Any]) -> dict[str, Any]:
    """The time includes reading the trials, and the memory all that the process holds."""
    model, trials = learner_model(), learners(people)
    ce.marginal_likelihood(model, learners(5), tolerance=0.5, seed=0, workers=1)  # imports
    start, clock = time.process_time(), time.perf_counter()
    (row,) = ce.marginal_likelihood(model, trials, **settings, seed=1, workers=1).tidy().to_dict("records")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "CPU seconds": time.process_time() - start,
        "seconds": time.perf_counter() - clock,
        "peak MB": peak / 1e6,
        **{key: row[key] for key in ("error", "method", "status")},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", nargs="+", type=int, default=[40, 400, 4000])
    options = parser.parse_args()
    for name, settings in SETTINGS.items():
        rows = {}
        for people in options.people:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                rows[people] = process.submit(measure, people, settings).result()
            say(f"{name}, {people} people: {rows[people]}")
        table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("people")
        table.insert(1, "over the row above", table["CPU seconds"] / table["CPU seconds"].shift())
        print(f"{name}\n{table.to_markdown(floatfmt='.4g')}", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
