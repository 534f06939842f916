"""Batches of a compiled model's log density, gradient and transforms, through density.cpp.

The model runs in processes of its own, so its C++ libraries never meet those of Python or R.
"""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from enum import IntEnum
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import stanio

from cogeval.core.errors import InputError
from cogeval.run.cores import available_cores
from cogeval.stan.build import Executables, build
from cogeval.stan.program import read_program
from cogeval.stan.toolchain import find_toolchain

ROWS_PER_PROCESS = 2048  # fewer do not repay another process
MAX_PROCESSES = 8
MAX_DIMENSION = 20_000


class Operation(IntEnum):
    DENSITY = 0
    CONSTRAINED = 1  # the density of the parameters' own values, without the Jacobian
    EXPLAIN = 2  # the same, with the model's errors logged
    GRADIENT = 3
    UNCONSTRAIN = 4
    PARAMETERS = 5
    TRANSFORMED = 6
    GENERATED = 7


class DensityServer:
    def __init__(self, executables: Executables, data_file: Path, seed: int) -> None:
        self.executables, self.data_file = executables, data_file
        self._command = [str(executables.density), str(data_file), str(seed)]
        self._log = data_file.with_name("density.log")
        self._environment = find_toolchain().environment
        self._processes: list[subprocess.Popen[bytes]] = []
        sizes, self.names = self._start()
        self.dimension = sizes[0]
        self._widths = dict(zip(Operation, [1, 1, 1, 1 + self.dimension, *sizes], strict=True))

    def width(self, operation: Operation) -> int:
        return self._widths[operation]

    def first_error(self) -> str:
        """What the model wrote to standard error."""
        return self._log.read_text(errors="replace").strip()

    def errors(self, values: np.ndarray) -> dict[int, str]:
        """Why the model throws, for those of a few rows of constrained values on which it does."""
        self._log.write_text("")
        self.call(Operation.EXPLAIN, values[:ROWS_PER_PROCESS])
        entries = (entry.partition(" ") for entry in self._log.read_text(errors="replace").split("\f")[1:])
        return {int(row): message.strip() for row, _, message in entries}

    def call(self, operation: Operation, rows: np.ndarray) -> np.ndarray:
        """The operation on each row; NaN where the model rejects it."""
        rows = np.ascontiguousarray(rows, dtype=float)
        out = np.empty((len(rows), self._widths[operation]))
        count = 1
        # Generated quantities come from one random stream, whatever the number of cores.
        if len(rows) >= 2 * ROWS_PER_PROCESS and operation != Operation.GENERATED:
            count = min(available_cores(), MAX_PROCESSES, len(rows) // ROWS_PER_PROCESS)
        while len(self._processes) < count:
            self._start()
        parts = [slice(len(rows) * k // count, len(rows) * (k + 1) // count) for k in range(count)]
        for process, part in zip(self._processes, parts, strict=False):
            pipe = cast(IO[bytes], process.stdin)
            pipe.write(np.array([operation, *rows[part].shape, out.shape[1]], dtype=np.int64).tobytes())
            pipe.write(rows[part].ravel().data)
            pipe.flush()
        for process, part in zip(self._processes, parts, strict=False):
            if process.stdout.readinto(out[part].ravel().data) != out[part].nbytes:  # type: ignore[union-attr]
                raise InputError(f"The Stan program crashed. {self.first_error()}")
        return out

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            with contextlib.suppress(BrokenPipeError), process:
                pass

    def _start(self) -> tuple[list[int], list[str]]:
        with self._log.open("ab") as log:
            process = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=self._environment,
            )
        self._processes.append(process)
        sizes, names = (cast(IO[bytes], process.stdout).readline().decode().split() for _ in range(2))
        if not sizes:
            self.close()
            raise InputError(f"The data do not fit the Stan program. {self.first_error()}")
        return [int(size) for size in sizes], names


@contextlib.contextmanager
def serve(path: Path | str, data: Mapping[str, Any], seed: int) -> Iterator[DensityServer]:
    """The program, compiled if need be, with these data. `seed` feeds any `_rng` in it."""
    program = read_program(path)
    data, executables = program.shape_data(data), build(program)
    with tempfile.TemporaryDirectory(prefix="cogeval-") as folder:
        data_file = Path(folder) / "data.json"
        stanio.write_stan_json(str(data_file), data)
        with contextlib.closing(DensityServer(executables, data_file, seed)) as server:
            if server.dimension > MAX_DIMENSION:
                raise InputError(
                    f"{program.path} has {server.dimension} parameters; the limit is {MAX_DIMENSION}."
                )
            yield server
