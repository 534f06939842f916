"""The integrator against closed forms: the value, and an error that covers the miss."""

import math

import numpy as np
import pytest
from scipy import special

from cogeval.evidence import grid
from cogeval.evidence.problem import NotApplicableError
from cogeval.evidence.transforms import Support

INF = math.inf


def integrate(density, lower, upper, modes=()):
    """Over a box. The density is undefined where a value rounds onto a bound."""
    support = Support(("x",) * len(lower), np.array(lower, float), np.array(upper, float))

    def unconstrained(points):
        values, jacobian = support.constrain(points)
        return np.where(support.interior(values), density(values) + jacobian, np.nan)

    return grid.integrate(unconstrained, len(lower), modes)


def gaussian(mean, covariance):
    precision = np.linalg.inv(covariance)
    constant = -0.5 * np.linalg.slogdet(2 * np.pi * np.asarray(covariance))[1]
    return lambda x: constant - 0.5 * np.einsum("ni,ij,nj->n", x - mean, precision, x - mean)


def banana(x):
    return -0.5 * x[:, 0] ** 2 - 0.5 * (x[:, 1] - x[:, 0] ** 2) ** 2 - math.log(2 * math.pi)


def vague_gamma(u):
    return 0.001 * (u[:, 0] + math.log(0.001)) - 0.001 * np.exp(u[:, 0]) - math.lgamma(0.001)


KNOWN = {
    "beta": (lambda x: 2 * np.log(x[:, 0]) + 8 * np.log1p(-x[:, 0]), [0], [1], special.betaln(3, 9), 1e-7),
    "below a bound": (lambda x: x[:, 0], [-INF], [2], 2, 1e-7),
    "cauchy": (lambda x: -np.log1p(x[:, 0] ** 2), [-INF], [INF], math.log(math.pi), 1e-7),
    "far and narrow": (gaussian([1e4], [[1e-4]]), [-INF], [INF], 0, 1e-7),
    "shifted": (lambda x: 1e6 - x[:, 0], [0], [INF], 1e6, 1e-7),
    "kink": (lambda x: -np.abs(x[:, 0] - 0.3), [-INF], [INF], math.log(2), 1e-6),
    "cliff": (lambda x: np.where(x[:, 0] > 0.3, -x[:, 0], -INF), [-INF], [INF], -0.3, 1e-3),
    "plateau": (vague_gamma, [-INF], [INF], 0, 1e-7),
    "ridge": (gaussian([3, -2], [[1, 0.9999], [0.9999, 1]]), [-INF] * 2, [INF] * 2, 0, 1e-6),
    "banana": (banana, [-INF] * 2, [INF] * 2, 0, 1e-5),
    "three": (lambda x: -x.sum(1), [0] * 3, [INF] * 3, 0, 1e-4),
    "four": (gaussian(np.arange(4), np.eye(4) + 0.5), [-INF] * 4, [INF] * 4, 0, 1e-3),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_integrals(name):
    density, lower, upper, truth, largest_error = KNOWN[name]
    found = integrate(density, lower, upper)
    assert found.status == "ok"
    assert abs(found.value - truth) <= found.error + 1e-12 < largest_error


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_a_bad_hint_only_costs_time(scale):
    found = integrate(
        gaussian([0, 0], np.eye(2)), [-INF] * 2, [INF] * 2, [(np.array([0.5, 0]), np.diag([scale, 1]))]
    )
    assert abs(found.value) <= found.error < 1e-5


@pytest.mark.parametrize("distance", [1, 5, 300, 1e5])
@pytest.mark.parametrize("size", [1, 3])
def test_every_mode_that_is_given_is_counted(distance, size):
    centres, roots = np.outer([0, distance], np.ones(size)), [np.eye(size), 0.1 * np.eye(size)]
    near, far = (gaussian(centre, root**2) for centre, root in zip(centres, roots, strict=True))
    box = [-INF] * size, [INF] * size
    found = integrate(lambda x: np.logaddexp(near(x), far(x)), *box, list(zip(centres, roots, strict=True)))
    assert abs(found.value - math.log(2)) <= found.error + 1e-9 < 1e-3


@pytest.mark.parametrize(
    ("density", "lower", "upper"),
    [
        (lambda x: np.zeros(len(x)), -INF, INF),
        (lambda x: -0.95 * np.log(x[:, 0] * (1 - x[:, 0])), 0, 1),
        (lambda x: -0.999 * np.log(x[:, 0]) - x[:, 0], 0, INF),
    ],
    ids=["improper", "mass that rounds to one", "mass below the smallest double"],
)
def test_what_cannot_be_integrated_is_unreliable(density, lower, upper):
    assert integrate(density, [lower], [upper]).status == "unreliable"


def test_no_parameters():
    assert integrate(lambda x: np.full(len(x), -2.5), [], []).value == -2.5


def test_too_many_dimensions_are_refused_before_any_evaluation():
    with pytest.raises(NotApplicableError, match=r"memory.*bridge"):
        integrate(None, [0] * 5, [1] * 5)
