"""The same calls from Python and from R: the time that R adds, and whether the numbers are the same."""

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
timed <- function(call, column) {{
  seconds <- replicate({REPEATS}, system.time(result <<- call())[["elapsed"]])
  cat(min(seconds), sprintf("%.17g", tail(tidy(result)[[column]], 1)), "\\n")
}}
"""


def main() -> None:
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
        "Nine models, a million simulated trials": (
            lambda: ce.benchmark(million, MODELS, seed=1),
            "benchmark(million, models, seed = 1)",
            "log_loss",
        ),
    }
    print("| Call | Python | R | Added | Same number |\n|---|---|---|---|---|")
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
        same = "yes" if value == result.tidy()[column].iloc[-1] else "NO"
        print(f"| {name} | {min(times):.2f} s | {seconds:.2f} s | {seconds / min(times) - 1:+.0%} | {same} |")


if __name__ == "__main__":
    main()
