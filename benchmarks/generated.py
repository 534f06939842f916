"""With a proper prior, the marginal likelihoods of all possible observations sum to 1.

`python -m benchmarks.generated --programs 60` checks that, and each value against quadrature, on generated
programs that write their priors and constraints in many ways.
"""

import argparse
import itertools
import math
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import cogeval as ce
from benchmarks.generator.programs import Program, generate, source

PACK = 10  # programs in one file, since compiling takes longer than estimating
QUADRATURE_ERROR = 3e-4
LIMIT = 4  # standard errors
VERDICTS = ("ok", "unreliable", "refused", "wrong")


@dataclass(frozen=True)
class Outcome:
    program: Program
    verdict: str
    detail: str
    misses: tuple[tuple[float, float], ...] = ()  # each `ok` value less the truth, and the error of that

    def __str__(self) -> str:
        heading = f"Program {self.program.seed} ({self.program.constraint}) is {self.verdict}. {self.detail}"
        return f"{heading}\n{source([self.program], packed=False)}"


def check(program: Program, path: Path, seed: int) -> Outcome:
    try:
        results = [
            ce.marginal_likelihood(
                path, {"y": y, "which": program.seed}, seed=1000 * seed + 10 * program.seed + y
            )
            for y in program.truth
        ]
    except ce.CogevalError as error:
        return Outcome(program, "refused", str(error))
    pairs = list(zip(results, program.truth.values(), strict=True))
    misses = tuple(
        (result.log_ml - truth, math.hypot(result.error, QUADRATURE_ERROR))
        for result, truth in pairs
        if result.status == "ok"
    )
    total = sum(math.exp(result.log_ml) for result in results)
    total_error = math.hypot(*(math.exp(result.log_ml) * result.error for result in results), 1e-6)
    values = ", ".join(f"{result.log_ml:.4f} ({result.error:.4f}) for {truth:.4f}" for result, truth in pairs)
    detail = f"{values}; the sum is {total:.4f}."
    reason = next((result.reason for result in results if result.status != "ok"), None)
    if any(abs(miss) > LIMIT * error for miss, error in misses) or (
        reason is None and abs(total - 1) > LIMIT * total_error
    ):
        return Outcome(program, "wrong", detail, misses)
    return Outcome(program, "unreliable" if reason else "ok", f"{detail} {reason or ''}", misses)


def outcomes(seeds: Sequence[int], *, alone: bool = False, seed: int = 1) -> Iterator[Outcome]:
    """Of the programs that `seeds` generate. `seed` is that of the estimates."""
    remaining = map(generate, seeds)
    with tempfile.TemporaryDirectory() as folder:
        while programs := list(itertools.islice(remaining, 1 if alone else PACK)):
            path = Path(folder) / f"generated_{programs[0].seed}.stan"
            path.write_text(source(programs, packed=not alone))
            yield from (check(program, path, seed) for program in programs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=60)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first program")
    parser.add_argument("--seed", type=int, default=1, help="the seed of the estimates")
    parser.add_argument("--alone", action="store_true", help="compile each as a plain program of its own")
    options = parser.parse_args()
    found = []
    for outcome in outcomes(
        range(options.first, options.first + options.programs), alone=options.alone, seed=options.seed
    ):
        found.append(outcome)
        if outcome.verdict != "ok":
            print(outcome, flush=True)
    counts = Counter(outcome.verdict for outcome in found)
    print(", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS))
    if pairs := [pair for outcome in found for pair in outcome.misses]:
        misses, errors = np.transpose(pairs)
        z = misses / errors
        print(
            f"Of {len(z)} values with status ok: RMS z {np.sqrt(np.mean(z**2)):.2f}, largest |z| "
            f"{np.abs(z).max():.1f}, largest miss {np.abs(misses).max():.4f}, "
            f"largest error {errors.max():.4f}"
        )
    raise SystemExit(counts["wrong"] > 0)


if __name__ == "__main__":
    main()
