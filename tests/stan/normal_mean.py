"""Data for programs/person.stan, and its closed forms."""

from pathlib import Path

import numpy as np
from scipy import stats

PERSON = Path(__file__).with_name("programs") / "person.stan"
SHAPES = PERSON.with_name("shapes.stan")
SETTINGS = {"prior_scale": 1.0, "least": -np.inf, "likelihood": 1}
Y = {"a": [0.3, 1.1, -0.4, 0.9, 1.6, 0.2], "b": [1.4, 0.1, 0.8], "c": [-0.2, 0.7, 0.5, 1.9]}
ALL = np.concatenate(list(Y.values()))


def one(y, **changes):
    return {"N": len(y), "y": y, **SETTINGS, **changes}


def people(**changes):
    return {person: one(y, **changes) for person, y in Y.items()}


def posterior(y, scale=1.0):
    precision = len(y) + scale**-2
    return stats.norm(np.sum(y) / precision, precision**-0.5)


def log_ml(y, scale=1.0):
    return stats.multivariate_normal(cov=np.eye(len(y)) + scale**2).logpdf(y)


def shapes(**changes):
    z = [[0.1, 0.8, 1.5], [-2.0, -1.0, 3.0]]
    return {"total": 60, "counts": [30, 20, 10], "z": z, "tilt": 0, "nested": 0, "x": 1.0, **changes}
