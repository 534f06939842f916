"""Time the export of a large benchmark beside pandas, and each part of a command's output folder."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

import cogeval as ce
from cogeval.output.folder import write_folder

MODELS = ["random", "mfa", "matching", "phm", "atmosphere", "mental_models", "psycop", "conversion"]
MODELS += ["verbal_models"]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        usual = ce.benchmark(ce.datasets.simulated_reasoners(139), MODELS, seed=1)
        quick = seconds(lambda: write_folder(usual, out / "quick", quick=True))
        print(f"Folder of `cogeval benchmark`, 139 simulated people, imports included: {quick:.2f} s")
        full = seconds(lambda: write_folder(usual, out / "full"))
        print(f"The same in every format, libraries already loaded: {full:.2f} s")

        large = ce.benchmark(ce.datasets.simulated_reasoners(15_625), MODELS, seed=1)
        trials = large.frames()["trials"]
        writing = seconds(lambda: ce.write_results(large, out / "large"))
        peer = seconds(lambda: trials.to_csv(out / "pandas.csv", index=False))
        print(f"Writing {len(trials):,} rows: {writing:.1f} s; pandas {peer:.1f} s ({peer / writing:.1f}x)")
        reading = seconds(lambda: ce.read_results(out / "large"))
        peer = seconds(lambda: pd.read_csv(out / "pandas.csv"))
        print(f"Reading them: {reading:.1f} s; pandas {peer:.1f} s ({peer / reading:.1f}x)")


if __name__ == "__main__":
    main()
