"""Run chains of CmdStan's NUTS, and read their unconstrained draws and gradients.

The executable is called directly: cmdstanpy's `sample` costs more than a small model's whole run, and
leaves its processes running when it is interrupted.
"""

import json
import subprocess
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from stanio import write_stan_json

from cogeval.core.errors import InputError
from cogeval.evidence.problem import Draws
from cogeval.run.cores import available_cores
from cogeval.stan.toolchain import find_toolchain

SAMPLER_COLUMNS = 7  # lp__ to energy__
STEP_SIZE, DIVERGENT = 2, 5


@dataclass(frozen=True)
class Chain:
    """Where a chain starts and how it is tuned."""

    start: Mapping[str, Any] | float  # constrained values, or the radius within which Stan draws them
    metric: np.ndarray  # the inverse metric: a vector or a matrix
    step_size: float = 1.0
    warmup: int = 0
    adapt_metric: bool = False
    adapt_delta: float = 0.8


@dataclass(frozen=True)
class Run:
    draws: Draws
    metrics: list[np.ndarray]
    step_sizes: list[float]


@dataclass(frozen=True)
class Sampler:
    executable: Path
    data_file: Path
    seed: int  # the model's own, which also feeds any `_rng` in transformed data
    max_depth: int = 10

    def run(self, chains: list[Chain], draws: int, stream: int) -> Run:
        """`draws` from each chain. `stream` selects random numbers, since the seed has to stay the same."""
        folder, environment = self.data_file.parent, find_toolchain().environment
        processes: list[subprocess.Popen[bytes]] = []
        starting, stopped = threading.Lock(), threading.Event()

        def run_chain(k: int) -> tuple[np.ndarray, np.ndarray]:
            command = self._command(chains[k], k, draws, stream % 2**30 + k + 1)
            with starting:
                if stopped.is_set():
                    raise InterruptedError
                # Progress goes to a pipe, so a chain whose parent was killed dies at its next line.
                process = subprocess.Popen(
                    command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
                )
                processes.append(process)
            console = process.communicate()[0].decode(errors="replace")
            if process.returncode:
                raise InputError(
                    "Stan could not sample the program:\n" + "\n".join(console.splitlines()[-8:])
                )
            metric = chains[k].metric
            if chains[k].adapt_metric:
                metric = np.array(json.loads((folder / f"draws{k}_metric.json").read_text())["inv_metric"])
            return _read_diagnostics(folder / f"diagnostics{k}.csv", len(metric)), metric

        with ThreadPoolExecutor(available_cores()) as pool:
            try:
                tables, metrics = zip(*pool.map(run_chain, range(len(chains))), strict=True)
            finally:
                with starting:
                    stopped.set()
                    for process in processes:
                        process.kill()
        table = np.stack(tables)
        points, potential = np.split(table[:, :, 2:], 2, axis=2)
        found = Draws(np.ascontiguousarray(points), -potential, int(table[:, :, 1].sum()))
        return Run(found, list(metrics), list(table[:, -1, 0]))

    def _command(self, chain: Chain, k: int, draws: int, stream: int) -> list[str]:
        folder = self.data_file.parent
        start: object = chain.start
        if isinstance(chain.start, Mapping):
            write_stan_json(str(folder / (start := f"start{k}.json")), chain.start)
        write_stan_json(str(folder / f"metric{k}.json"), {"inv_metric": chain.metric})
        adapt = "engaged=0"
        if chain.warmup:
            # With no window, only the step size adapts.
            windows = (
                "save_metric=1"
                if chain.adapt_metric
                else f"init_buffer=0 window=0 term_buffer={chain.warmup}"
            )
            adapt = f"delta={chain.adapt_delta} {windows}"
        arguments = (
            f"id={stream} random seed={self.seed} data file={self.data_file.name} init={start} "
            f"output file=draws{k}.csv diagnostic_file=diagnostics{k}.csv sig_figs=17 refresh=100 "
            f"method=sample num_samples={draws} num_warmup={chain.warmup} adapt {adapt} "
            f"algorithm=hmc engine=nuts max_depth={self.max_depth} "
            f"metric={'diag_e' if chain.metric.ndim == 1 else 'dense_e'} "
            f"metric_file=metric{k}.json stepsize={chain.step_size:.17g}"
        )
        return [str(self.executable), *arguments.split()]


def _read_diagnostics(path: Path, dimension: int) -> np.ndarray:
    """Step size, divergence, position and the potential's gradient; the momenta between them are skipped."""
    first = SAMPLER_COLUMNS
    columns = [STEP_SIZE, DIVERGENT, *range(first, first + dimension)]
    columns += range(first + 2 * dimension, first + 3 * dimension)
    with path.open() as lines:
        return np.loadtxt(
            (line for line in lines if line[0] not in "#l"), delimiter=",", usecols=columns, ndmin=2
        )
