"""The same calls from Python and from R: the time that R adds, and whether the numbers are the same.

COGEVAL_DATA must name the folder that holds learning/bandit.csv.
"""

import os
import tempfile
import time
from pathlib import Path

import cogeval as ce
from tests.r.environment import PACKAGE, rscript, run

REPEATS = 3
MODELS = ["random", "mfa", "matching", "phm", "atmosphere", "mental_models", "psycop", "conversion"]
MODELS += ["verbal_models"]
R_SETUP = f"""
library(cogeval)
rivals <- list(GCM = GCM(), GCM_opt = GCM(attention = OptimalAttention(10)))
people <- simulate(GCM(), nosofsky1989("size"), trials = 8, participants = 100, seed = 1)
million <- simulated_reasoners(15625)
models <- c{tuple(MODELS)}
bandit <- read_trials(file.path(Sys.getenv("COGEVAL_DATA"), "learning", "bandit.csv"))
learner <- function(restart) Model(
  list(rate = prior_beta(2, 2), beta = prior_lognormal(-1, 1)),
  function(state, trial, beta) softmax(beta * state, trial$offered),
  function(state, trial, rate) state + rate * trial$chosen * (trial$outcome - state),
  restart = restart
)
timed <- function(call, column) {{
  seconds <- replicate({REPEATS}, system.time(result <<- call())[["elapsed"]])
  cat(min(seconds), sprintf("%.17g", tail(tidy(result)[[column]], 1)), "\\n")
}}
"""


def learner(restart: str | None) -> ce.Model:
    return ce.Model(
        {"rate": ce.priors.Beta(2, 2), "beta": ce.priors.LogNormal(-1, 1)},
        lambda state, trial, beta: ce.softmax(beta * state, trial.offered),
        lambda state, trial, rate: state + rate * trial.chosen * (trial.outcome - state),
        restart=restart,
    )


def main() -> None:
    bandit = ce.read_trials(Path(os.environ["COGEVAL_DATA"], "learning", "bandit.csv"))
    rivals = {"GCM": ce.GCM(), "GCM_opt": ce.GCM(attention=ce.OptimalAttention(10))}
    people = ce.simulate(ce.GCM(), ce.datasets.nosofsky1989("size"), trials=8, participants=100, seed=1)
    million = ce.datasets.simulated_reasoners(15625)
    calls = {
        "Two GCMs, four conditions, by bridge sampling": (
            lambda: ce.compare(rivals, ce.datasets.nosofsky1989(), seed=1),
            "compare(rivals, nosofsky1989(), seed = 1)",
            "log_ml",
        ),
        "Two GCMs, 100 simulated people, by the grid": (
            lambda: ce.compare(rivals, people, method="grid", seed=1),
            'compare(rivals, people, method = "grid", seed = 1)',
            "log_ml",
        ),
        "The posterior in four conditions": (
            lambda: ce.fit(ce.GCM(), ce.datasets.nosofsky1989(), seed=1),
            "fit(GCM(), nosofsky1989(), seed = 1)",
            "estimate",
        ),
        "A learner's evidence, 44 people, one core": (
            lambda: ce.marginal_likelihood(learner("block"), bandit, seed=1, workers=1),
            'marginal_likelihood(learner("block"), bandit, seed = 1)',
            "log_ml",
        ),
        "Its posterior": (
            lambda: ce.fit(learner("block"), bandit, seed=1, workers=1),
            'fit(learner("block"), bandit, seed = 1)',
            "estimate",
        ),
        "Its evidence without `restart`, 200 trials in a row": (
            lambda: ce.marginal_likelihood(learner(None), bandit, seed=1, workers=1),
            "marginal_likelihood(learner(NULL), bandit, seed = 1)",
            "log_ml",
        ),
        "Nine models, a million simulated trials": (
            lambda: ce.benchmark(million, MODELS, seed=1),
            "benchmark(million, models, seed = 1)",
            "log_loss",
        ),
    }
    print("| Call | Python | R | Added | Difference |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as library:
        run("R", "CMD", "INSTALL", "--no-docs", "-l", library, PACKAGE)
        script = Path(library, "script.R")
        script.write_text(
            R_SETUP + "\n".join(f'timed(\\() {code}, "{column}")' for _, code, column in calls.values())
        )
        lines = rscript(script, R_LIBS=library).splitlines()
    for (name, (call, _, column)), line in zip(calls.items(), lines, strict=True):
        times = []
        for _ in range(REPEATS):
            start = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - start)
        seconds, value = map(float, line.split())
        gap = f"{value - result.tidy()[column].iloc[-1]:.1g}"  # 0, unless R does the arithmetic
        print(f"| {name} | {min(times):.2f} s | {seconds:.2f} s | {seconds / min(times) - 1:+.0%} | {gap} |")


if __name__ == "__main__":
    main()
