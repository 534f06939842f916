"""Other people's programs, by the bridge and by SMC. Usage: python -m benchmarks.posteriordb FOLDER

The folder holds NAME.stan with NAME.json, such as those of posteriordb (github.com/stan-dev/posteriordb).
"""

import argparse
import math
import time
from pathlib import Path

import pandas as pd

import cogeval as ce
from cogeval.evidence.problem import NotApplicableError
from cogeval.run.progress import say
from cogeval.stan.build import build
from cogeval.stan.program import read_program

METHODS = ("bridge", "smc")


def one_program(path: Path, seed: int) -> dict[str, object]:
    row: dict[str, object] = {"program": path.stem}
    build(read_program(path))
    found = []
    for method in METHODS:
        start = time.perf_counter()
        try:
            result = ce.marginal_likelihood(path, path.with_suffix(".json"), method=method, seed=seed)
        except ce.CogevalError as error:
            row[method] = "not applicable" if isinstance(error, NotApplicableError) else "refused"
            say(f"{path.stem}, {method}: {error}")
            continue
        row[method] = result.status
        row.setdefault("default's method", result.tidy()["method"][0])
        row[f"{method} log ML"] = f"{result.log_ml:.3f} ({result.error:.3f})"
        row[f"{method} seconds"] = round(time.perf_counter() - start, 1)
        found += [result] * (result.status == "ok")
        if result.reason:
            say(f"{path.stem}, {method}: {result.reason}")
    if len(found) == 2:
        row["z"] = round((found[1].log_ml - found[0].log_ml) / math.hypot(found[0].error, found[1].error), 1)
    say(str(row))
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    paths = [
        p for p in sorted(options.folder.glob("*.stan")) if any(w in p.stem for w in options.only.split(","))
    ]
    table = pd.DataFrame([one_program(path, options.seed) for path in paths])
    print(table.astype(object).fillna("").to_markdown(index=False, disable_numparse=True))
    for method in METHODS:
        print(f"{method}: {table[method].value_counts().to_dict()}")


if __name__ == "__main__":
    main()
