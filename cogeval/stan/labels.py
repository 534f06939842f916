"""The maps that exchange two labels in a program's variables: the candidates for its symmetries."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

MAX_LABELS = 8
MAX_PARTS = 12  # every subset of them is tried

Transform = Callable[[np.ndarray], np.ndarray]


def label_swaps(
    names: list[str], dimension: int, constrain: Transform, unconstrain: Transform
) -> Iterator[list[np.ndarray]]:
    """For each pair of labels, its exchange along each axis that has so many, as unconstrained matrices.

    `names` are as in CmdStan's files, and the transforms go between rows of their values and points.
    """
    variables: dict[tuple[str, int], dict[tuple[int, ...], int]] = defaultdict(dict)
    for column, name in enumerate(names):
        # A number that ends a name is an index too: mu1 and mu2 are a vector.
        stem, *digits = re.sub(r"^([^.]*?)_?(\d+)(?=\.|$)", r"\1#.\2", name.replace(":", "_")).split(".")
        if all(part.isdigit() for part in digits):
            variables[stem, len(digits)][tuple(map(int, digits))] = column
    axes = defaultdict(list)
    for (_, rank), columns in variables.items():
        for axis in range(rank):
            labels = sorted({index[axis] for index in columns})
            axes[len(labels)].append((columns, axis, labels))
    check = np.random.default_rng(0).uniform(-1, 1, dimension)
    values = constrain(np.vstack([np.eye(dimension), check]))

    def as_matrix(changed: np.ndarray) -> list[np.ndarray]:
        """Nothing unless the change is an orthogonal map, which it is not for ordered values."""
        images = unconstrain(changed)
        matrix = images[:-1].T
        if not (np.isfinite(images).all() and np.allclose(matrix @ check, images[-1])):
            return []
        matrix = np.where(np.abs(matrix - matrix.round()) < 1e-9, matrix.round(), matrix)
        return [matrix] if np.allclose(matrix @ matrix.T, np.eye(dimension)) else []

    for count in sorted(set(axes) & set(range(2, MAX_LABELS + 1))):
        for i, j in itertools.combinations(range(count), 2):
            parts = []
            for columns, axis, labels in axes[count]:
                order, other = np.arange(len(names)), {labels[i]: labels[j], labels[j]: labels[i]}
                for index, column in columns.items():
                    swapped = (*index[:axis], other.get(index[axis], index[axis]), *index[axis + 1 :])
                    order[column] = columns.get(swapped, column)
                parts += as_matrix(values[:, order])
            if count == 2:  # the weight of one of two components becomes the other's
                for columns in variables.values():
                    chosen = np.isin(np.arange(len(names)), list(columns.values()))
                    parts += as_matrix(np.where(chosen, 1 - values, values))
            if parts:
                yield parts[:MAX_PARTS]
