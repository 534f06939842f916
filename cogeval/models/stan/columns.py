"""The names of a program's values, as users and our tables write them."""

import re
from collections.abc import Sequence

import numpy as np

from cogeval.core.frames import LABELS
from cogeval.stan.density import DensityServer, Operation

OURS = (*LABELS, "chain", "draw")


def variable(column: str) -> str:
    return column.partition("[")[0]


def columns_of(names: Sequence[str]) -> list[str]:
    """`theta.1.2` is `theta[1,2]`. A name that our tables use gets two underscores, as none in Stan can."""
    found = []
    for name in names:
        stem, *index = re.split(r"\.(?=[\d.]+$)", name)
        found.append(stem + "__" * (stem in OURS) + (f"[{','.join(index)}]" if index else ""))
    return found


def elements(columns: Sequence[str], name: str) -> np.ndarray:
    """The positions of a variable's columns, in its shape; empty if it has none."""
    own = [k for k, column in enumerate(columns) if variable(column) == name]
    shape = [int(size) for size in re.findall(r"\d+", columns[own[-1]].removeprefix(name))] if own else [0]
    return np.array(own, int).reshape(shape, order="F")


def free_columns(server: DensityServer) -> list[int]:
    """Those of the parameters that can vary, unlike the diagonal of a correlation matrix."""
    values = server.call(Operation.PARAMETERS, np.random.default_rng(0).uniform(-1, 1, (8, server.dimension)))
    return np.flatnonzero(~(np.ptp(values, axis=0) <= 1e-12 * np.abs(values).max(axis=0))).tolist()
