"""Time every feature as a whole process, through Python, the command line and R, with its peak memory."""

import argparse
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

import cogeval as ce
from benchmarks.features import FEATURES, PYTHON, SIZES, Feature, R, amount, write_input
from tests.r import environment as r

INTERFACES = ("python", "cli", "r")


def start(feature: Feature, interface: str, size: str, folder: Path) -> subprocess.Popen:
    setting = f"N = {amount(feature.unit, size) if feature.unit else 0}"
    if interface == "r":
        (folder / "script.R").write_text(f"{R}\n{setting}\ninvisible({feature.call})\n")
        return r.start("Rscript", "script.R", cwd=folder, R_LIBS=folder.parent)
    if interface == "cli":
        command = [Path(sysconfig.get_path("scripts"), "cogeval"), *feature.command.split()]
    else:
        used = set(re.findall(r"\w+", feature.call)) & set(ce.__all__)
        names = "\n".join(f"from cogeval import {name}" for name in used)
        setting += "\nfrom learner import learner" * ("learner" in feature.call)
        command = [sys.executable, "-c", f"{PYTHON.format(names=names)}\n{setting}\n{feature.call}"]
    return subprocess.Popen(command, cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def measure(process: subprocess.Popen, limit: float) -> tuple[float, float]:
    """The seconds until the process ends, and the most megabytes that it and its children held at once."""
    began, peak, ended = time.perf_counter(), [0], threading.Event()

    def watch() -> None:
        while True:
            with suppress(psutil.Error, AttributeError):  # a process ended meanwhile
                parent = psutil.Process(process.pid)
                # A child that has not yet started its own program shares its parent's memory.
                own = [
                    each
                    for each in parent.children(recursive=True)
                    if each.cmdline() != each.parent().cmdline()
                ]
                peak.append(sum(each.memory_info().rss for each in [parent, *own]))
            if ended.wait(min(0.2, 0.01 * len(peak))):
                return

    threading.Thread(target=watch, daemon=True).start()
    try:
        _, messages = process.communicate(timeout=limit)
    finally:
        ended.set()
        process.kill()
    if process.returncode:
        raise RuntimeError(messages)
    return time.perf_counter() - began, max(peak) / 1e6


def cell(feature: Feature, interface: str, size: str, folder: Path, limit: float) -> str:
    if (feature.command if interface == "cli" else feature.call) is None:
        return ""
    shutil.rmtree(folder / "out", ignore_errors=True)
    try:
        seconds, megabytes = measure(start(feature, interface, size, folder), limit)
    except subprocess.TimeoutExpired:
        return f"over {limit:g} s"
    except RuntimeError as error:
        print(f"{feature.name}, {interface}, {size}: {error}", file=sys.stderr)
        return "failed"
    return f"{seconds:.1f} s, {megabytes:.0f} MB"


def compile_programs(folder: Path) -> None:
    """Compiling is done once for all runs, so it is not timed."""
    ce.marginal_likelihood(folder / "model.stan", folder / "data.json")
    data = ce.simulate(ce.GCM(), folder / "one.csv", participants=2, seed=1)
    for people in ("pooled", "hierarchical"):
        ce.fit(ce.GCM(people=people), data, draws=100)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the features' names")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=["small", "large"])
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--limit", type=float, default=60, help="seconds after which a run is stopped")
    options = parser.parse_args()
    features = [feature for feature in FEATURES if re.search(options.pattern, feature.name, re.IGNORECASE)]
    failed = False
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        if "r" in options.through:
            r.run("R", "CMD", "INSTALL", f"--library={root}", r.PACKAGE)
        for size in options.sizes:
            (root / size).mkdir()
            write_input(root / size, size)
        compile_programs(root / options.sizes[0])
        print(f"| Feature | Size | {' | '.join(options.through)} |\n|{'---|' * (len(options.through) + 2)}")
        for feature in features:
            for size in options.sizes if feature.unit else options.sizes[:1]:
                cells = [
                    cell(feature, interface, size, root / size, options.limit)
                    for interface in options.through
                ]
                failed |= "failed" in cells
                described = f"{amount(feature.unit, size)} {feature.unit}" if feature.unit else ""
                print(f"| {feature.name} | {described} | {' | '.join(cells)} |", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
