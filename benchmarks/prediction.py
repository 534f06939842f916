"""The prediction benchmark beside the ccobra command, as whole processes: `python -m benchmarks.prediction`.

Needs Ragni2016 and the ccobra package. Name parts to run only those: `peer`, `million`.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import cogeval as ce
from cogeval.core.paths import shipped

THEORIES = ["atmosphere", "conversion", "matching", "mental_models", "phm", "psycop", "verbal_models"]

# The nine models as CCOBRA classes. The MFA that comes with CCOBRA wraps each training trial in its helper
# class, which takes most of CCOBRA's time; so it is timed both that way and with the plain functions.
CLASSES = """
import collections, csv, random
import ccobra
from ccobra.syllogistic import Syllogism, decode_response, encode_response, encode_task

class Base(ccobra.CCobraModel):
    def __init__(self, name):
        super().__init__(name, ["syllogistic"], ["single-choice"])

class Uniform(Base):
    def predict(self, item, **kwargs):
        return random.choice(item.choices)

class Theory(Base):
    def __init__(self, name, table):
        super().__init__(name)
        with open(table) as file:
            self.allowed = {row["task"]: row[name].split() for row in csv.DictReader(file)}

    def predict(self, item, **kwargs):
        return decode_response(random.choice(self.allowed[encode_task(item.task)]), item.task)

class LeanMFA(Base):
    def encode(self, item, response):
        return encode_task(item.task), encode_response(response, item.task)

    def pre_train(self, dataset):
        self.counts = collections.defaultdict(collections.Counter)
        for person in dataset:
            for trial in person:
                task, response = self.encode(trial["item"], trial["response"])
                self.counts[task][response] += 1

    def predict(self, item, **kwargs):
        return decode_response(self.counts[encode_task(item.task)].most_common(1)[0][0], item.task)

class UsualMFA(LeanMFA):
    def encode(self, item, response):
        syllogism = Syllogism(item)
        return syllogism.encoded_task, syllogism.encode_response(response)
"""


def measure(*command: object) -> tuple[float, float]:
    """A process's seconds and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def write_benchmark_file(folder: Path, data: Path, mfa: str) -> Path:
    table = str(shipped("data") / "syllogism_theories.csv")
    models = [("Uniform", {"name": "random"}), (mfa, {"name": "mfa"})]
    models += [("Theory", {"name": name, "table": table}) for name in THEORIES]
    content = {
        "type": "adaption",
        "data.test": str(data),
        "data.pre_train": str(data),
        "corresponding_data": True,
        "models": [{"filename": "nine.py", "classname": name, "args": args} for name, args in models],
    }
    (folder / "nine.py").write_text(CLASSES)
    (folder / "bench.json").write_text(json.dumps(content))
    return folder / "bench.json"


def beside_peer(folder: Path) -> None:
    """With files, both commands write a table of trials and an HTML report."""
    ce.datasets.ragni2016()
    data, programs = ce.datasets.local_ragni2016(), Path(sys.executable).parent
    ours, names = [programs / "cogeval", "benchmark", "--seed", 1], ",".join(["random", "mfa", *THEORIES])
    built_in = {
        label: statistics.median(
            measure(*ours, data, "--models", names, *options(run))[0] for run in range(5)
        )
        for label, options in (
            ("printed", lambda _: ()),
            ("with files", lambda run: ("--out", folder / str(run))),
        )
    }
    for mfa in ("UsualMFA", "LeanMFA"):
        bench, tables = write_benchmark_file(folder, data, mfa), [folder / "theirs.csv", folder / "ours.csv"]
        peer, _ = measure(programs / "ccobra", bench, "--output", "file", "--save", tables[0])
        classes, _ = measure(*ours, bench, "--out", folder / mfa, "--ccobra-csv", tables[1])
        pd.testing.assert_frame_equal(
            *(pd.read_csv(one).query("model == 'mfa'") for one in tables), check_dtype=False
        )
        print(
            f"Nine classes with {mfa}: ccobra {peer:.1f} s, cogeval {classes:.2f} s ({peer / classes:.1f}x)"
        )
        for label, seconds in built_in.items():
            print(f"  nine built-in models, {label}: {seconds:.2f} s ({peer / seconds:.1f}x, median of 5)")


def million(folder: Path) -> None:
    """Reading a file, all 13 baselines and theories, and every table."""
    for people in (1_563, 15_625):
        trials = ce.datasets.simulated_reasoners(people)
        trials.rows[["participant", "trial", "task", "response"]].to_csv(
            folder / "simulated.csv", index=False
        )
        code = "import sys, cogeval; cogeval.benchmark(sys.argv[1], seed=1)"
        seconds, megabytes = measure(sys.executable, "-c", code, folder / "simulated.csv")
        print(f"{len(trials):9,} simulated trials {seconds:6.2f} s  {megabytes:5.0f} MB")


if __name__ == "__main__":
    parts = {"peer": beside_peer, "million": million}
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or parts:
            parts[part](Path(scratch))
