import itertools

import pytest

from cogeval.stan.audit import audit


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    """Writes a program from its blocks, and gives its path."""
    folder, numbers = tmp_path_factory.mktemp("programs"), itertools.count()

    def write(parameters, model, *, data="", functions="", prepared="", derived=""):
        path = folder / f"model{next(numbers)}.stan"
        path.write_text(
            f"functions {{ {functions} }}\ndata {{ {data} }}\ntransformed data {{ {prepared} }}\n"
            f"parameters {{ {parameters} }}\ntransformed parameters {{ {derived} }}\nmodel {{ {model} }}\n"
        )
        return path

    return write


@pytest.fixture(scope="session")
def read(write):
    """Audits a program that has these data, and whatever else `data` declares."""
    declared = """int N; vector[N] y; vector[N] x; array[N] int z; int J; array[N] int g; int K;
        matrix[N, K] X; int k; int n; real m0; real s0; real lb; real ub; int on; int off;"""
    values = {
        "N": 4,
        "y": [0.5, 1.2, 0.3, 2],
        "x": [1, 2, 3, 4],
        "z": [0, 1, 1, 0],
        "J": 2,
        "g": [1, 1, 2, 2],
    }
    values |= {"K": 3, "X": [[1, 0, 2], [1, 1, 0], [1, 2, 5], [1, 3, 1]], "k": 1, "n": 2}
    values |= {"m0": 1, "s0": 2, "lb": -1, "ub": 3, "on": 1, "off": 0}

    def read(parameters, model, *, improper=(), **blocks):
        return audit(write(parameters, model, data=declared, **blocks), values, improper=improper)

    return read
