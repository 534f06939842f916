"""Batches of a compiled model's log density, gradient and transforms, through density.cpp.

The model runs in processes of its own, so its C++ libraries never meet those of Python or R.
"""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import stanio

from cogeval.core.errors import InputError
from cogeval.reading.stan_data import naming
from cogeval.run.cores import available_cores
from cogeval.stan.build import Executables, build
from cogeval.stan.program import read_program
from cogeval.stan.toolchain import find_toolchain

ROWS_PER_PROCESS = 2048  # fewer do not repay another process
MAX_PROCESSES = 8
MAX_DIMENSION = 20_000
UNASSIGNED = -(2**31)  # what Stan leaves in an integer that was given no value


class Operation(IntEnum):
    DENSITY = 0
    UNADJUSTED = 1  # the same without the Jacobian
    CONSTRAINED = 2  # that, for rows of the parameters' own values
    EXPLAIN = 3  # the same, with the model's errors logged
    GRADIENT = 4
    UNCONSTRAIN = 5
    PARAMETERS = 6
    TRANSFORMED = 7
    GENERATED = 8


class _Processes:
    """Each holds the program with every data set, so their number does not grow with that of people."""

    def __init__(self, executables: Executables, folder: Path, owners: Sequence[str], seed: int) -> None:
        self.executables, self.folder, self.log = executables, folder, folder / "density.log"
        self._command = [str(executables.density), str(folder), str(len(owners)), str(seed)]
        self._owners, self._running = owners, list[subprocess.Popen[bytes]]()

    def first_error(self) -> str:
        return self.log.read_text(errors="replace").strip()

    def call(self, data: int, operation: Operation, rows: np.ndarray, width: int) -> np.ndarray:
        rows, out = np.ascontiguousarray(rows, dtype=float), np.empty((len(rows), width))
        count = 1
        # Generated quantities come from one random stream, whatever the number of cores.
        if len(rows) >= 2 * ROWS_PER_PROCESS and operation != Operation.GENERATED:
            count = min(available_cores(), MAX_PROCESSES, len(rows) // ROWS_PER_PROCESS)
        while len(self._running) < count:
            self.start()
        parts = [slice(len(rows) * k // count, len(rows) * (k + 1) // count) for k in range(count)]
        for process, part in zip(self._running, parts, strict=False):
            pipe = cast(IO[bytes], process.stdin)
            pipe.write(np.array([data, operation, *rows[part].shape, width], dtype=np.int64).tobytes())
            pipe.write(rows[part].ravel().data)
            pipe.flush()
        for process, part in zip(self._running, parts, strict=False):
            if process.stdout.readinto(out[part].ravel().data) != out[part].nbytes:  # type: ignore[union-attr]
                raise InputError(f"The Stan program crashed. {self.first_error()}")
        return out

    def close(self) -> None:
        for process in self._running:
            process.kill()
            with contextlib.suppress(BrokenPipeError), process:
                pass

    def start(self) -> list[tuple[list[int], list[str]]]:
        """One more process. It describes each data set by its sizes and names."""
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=find_toolchain().environment,
            )
        self._running.append(process)
        found = []
        for owner in self._owners:
            sizes, names = (cast(IO[bytes], process.stdout).readline().decode().split() for _ in range(2))
            if not sizes:
                with naming(owner):
                    raise InputError(f"The data do not fit the Stan program. {self.first_error()}")
            found.append(([int(size) for size in sizes], names))
        return found


class DensityServer:
    """The program with one data set."""

    def __init__(self, processes: _Processes, data: int, sizes: list[int], names: list[str]) -> None:
        self._processes, self._data, self.names, self.dimension = processes, data, names, sizes[0]
        self.executables, self.data_file = processes.executables, processes.folder / f"{data}.json"
        self._widths = dict(zip(Operation, [1, 1, 1, 1, 1 + self.dimension, *sizes], strict=True))
        self.parameters = names[: self._widths[Operation.PARAMETERS]]

    def first_error(self) -> str:
        """What the model wrote to standard error."""
        return self._processes.first_error()

    def errors(self, values: np.ndarray) -> dict[int, str]:
        """Why the model throws, for those of a few rows of constrained values on which it does."""
        (log := self._processes.log).write_text("")
        self.call(Operation.EXPLAIN, values[:ROWS_PER_PROCESS])
        entries = (entry.partition(" ") for entry in log.read_text(errors="replace").split("\f")[1:])
        return {int(row): message.strip() for row, _, message in entries}

    def call(self, operation: Operation, rows: np.ndarray) -> np.ndarray:
        """The operation on each row; NaN where the model rejects it."""
        return self._processes.call(self._data, operation, rows, self._widths[operation])


@contextlib.contextmanager
def serve_all(
    path: Path | str, people: Mapping[str, Mapping[str, Any]], seed: int
) -> Iterator[list[DensityServer]]:
    """The program, compiled if need be, with each person's data. `seed` feeds any `_rng` in it."""
    program = read_program(path)
    with tempfile.TemporaryDirectory(prefix="cogeval-") as folder:
        for k, data in enumerate(people.values()):
            stanio.write_stan_json(str(Path(folder) / f"{k}.json"), program.shape_data(data))
        with contextlib.closing(_Processes(build(program), Path(folder), list(people), seed)) as processes:
            servers = [DensityServer(processes, k, *about) for k, about in enumerate(processes.start())]
            if (size := max(server.dimension for server in servers)) > MAX_DIMENSION:
                raise InputError(f"{program.path} has {size} parameters; the limit is {MAX_DIMENSION}.")
            yield servers


@contextlib.contextmanager
def serve(path: Path | str, data: Mapping[str, Any], seed: int) -> Iterator[DensityServer]:
    with serve_all(path, {"": data}, seed) as (server,):
        yield server
