"""What a second core gains on long jobs, beside the most it can: `python -m benchmarks.parallel`.

An argument, `user` or `Stan`, runs only that job.
"""

import subprocess
import sys
import time

import cogeval as ce


class Thinker:
    """A user's model that spends its time in Python."""

    def predict(self, trial):
        return trial.options[sum(step * step for step in range(60_000)) % 2]


def seconds(function, *arguments, **options) -> float:
    began = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - began


def spin(copies: int) -> None:
    code = "sum(step * step for step in range(60_000_000))"
    for process in [subprocess.Popen([sys.executable, "-c", code]) for _ in range(copies)]:
        process.wait()


def main() -> None:
    trials = ce.datasets.simulated_reasoners(128)
    design = ce.datasets.nosofsky1989("size")
    data = ce.simulate(ce.GCM(), design, trials=8, participants=120, seed=1)
    ce.marginal_likelihood(ce.GCM(), design)  # compiles
    jobs = {
        "A user's model on 128 simulated people": lambda **options: ce.benchmark(
            trials, Thinker(), **options
        ),
        "Stan and the bridge for 120 simulated people": lambda **options: ce.marginal_likelihood(
            ce.GCM(), data, **options
        ),
    }
    for name, job in jobs.items():
        if not all(word in name for word in sys.argv[1:]):
            continue
        one, two = (seconds(job, seed=1, workers=workers) for workers in (1, 2))
        print(f"{name}: {one:.1f} s on one core, {two:.1f} s on two, {one / two:.2f}x", flush=True)
    print(f"Two unrelated processes: {2 * seconds(spin, 1) / seconds(spin, 2):.2f}x")


if __name__ == "__main__":
    main()
