"""A Stan program as stanc describes it, and data in the shapes that it declares."""

import functools
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cogeval.core.errors import InputError
from cogeval.stan.toolchain import find_toolchain


def run_stanc(path: Path, *options: str) -> str:
    """What stanc prints for the program, whose `#include`s are relative to it."""
    toolchain = find_toolchain()
    # Run beside the file, since stanc splits include paths at commas.
    command = [str(toolchain.stanc), "--include-paths=.", *options, f"./{path.name}"]
    answer = toolchain.run(command, path.parent)
    if answer.returncode:
        raise InputError(f"{path} is not a valid Stan program:\n{answer.stderr.strip()}")
    return answer.stdout


@dataclass(frozen=True)
class Program:
    path: Path
    hash: str  # of the source and all that it includes
    inputs: Mapping[str, Any]  # each data variable's type and number of dimensions
    outputs: frozenset[str]  # the names of transformed parameters and generated quantities

    def shape_data(self, data: Mapping[str, Any]) -> dict[str, Any]:
        """The variables that the program reads, with the types that it declares."""
        return {name: _shape(name, data[name], **self.inputs[name]) for name in self.inputs if name in data}


def read_program(path: Path | str) -> Program:
    path = Path(path).resolve()
    if not path.is_file():
        raise InputError(f"There is no Stan program at {path}.")
    source = path.read_bytes()
    included = _digest(path, _info(path, source, ""))
    # Described again for these includes, since an edit to one may declare other data or include more.
    info = _info(path, source, included)
    outputs = frozenset([*info["transformed parameters"], *info["generated quantities"]])
    digest = hashlib.sha256(source + _digest(path, info).encode()).hexdigest()
    return Program(path, digest, info["inputs"], outputs)


@functools.lru_cache(maxsize=256)
def _info(path: Path, source: bytes, included: str) -> dict[str, Any]:
    return json.loads(run_stanc(path, "--info"))


def _digest(path: Path, info: Mapping[str, Any]) -> str:
    files = [path.parent / name for name in info["included_files"]]
    return "".join(hashlib.sha256(file.read_bytes() if file.exists() else b"").hexdigest() for file in files)


def _shape(name: str, value: Any, type: Any, dimensions: int) -> Any:
    """R has no integers by default and no scalars, so both are settled by the declaration."""
    if type not in ("int", "real"):
        return value
    try:
        array = np.asarray(value, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The Stan data `{name}` must be a number or a rectangular array of numbers."
        ) from error
    if array.size == 1:
        array = array.reshape((1,) * dimensions)
    if type == "int":
        bad = ~(np.abs(array) < 2**31) | (array != np.round(array))
        if bad.any():
            raise InputError(f"The Stan data `{name}` is declared int, but holds {array[bad].flat[0]:g}.")
        array = array.astype(np.int64)
    return array if array.ndim else array.item()
