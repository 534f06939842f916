"""Draws that keep to a constraint of which neither the bounds nor the density know."""

import numpy as np
import pytest
from scipy import signal, stats

import cogeval as ce


def normal(x):
    return stats.norm.logpdf(x).sum(axis=1)


def cut(rng, dimension, inside, rho=0.0):
    """Four chains of standard normals, without the draws that break the constraint."""
    noise = rng.normal(size=(4, 12_000, dimension))
    x = signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], noise, axis=1)[:, 200:]
    return np.stack([chain[inside(chain.T)][:1000] for chain in x])


def run(draws, density, **options):
    return ce.bridge_sampler(draws, density, vectorized=True, seed=1, **options)


# The dimension, the constraint, its mass, and what the reason says.
CUTS = {
    "lower": (1, lambda x: x[0] > -2, stats.norm.cdf(2), r"parameter 1 above about -2.*`lower`"),
    "half": (3, lambda x: x[1] > 0, 0.5, r"parameter 2 above about 0,.*`lower`"),
    "upper": (20, lambda x: x[7] < 1.5, stats.norm.cdf(1.5), r"parameter 8 below about 1.5.*`upper`"),
    "both": (2, lambda x: (x[0] > 0) & (x[0] < 1), stats.norm.cdf(1) - 0.5, r"below about 1,.*`upper`"),
    "order": (20, lambda x: x[2] < x[11], 0.5, r"parameter 12 - parameter 3 above about 0,.*-inf"),
    "sum": (6, lambda x: x[0] + x[2] + x[5] < 2, stats.norm.cdf(2 / 3**0.5), r"3 \+ parameter 6 below"),
    "total": (20, lambda x: x[4:].sum(axis=0) > -4, stats.norm.cdf(1), r"parameter 20 above"),
}


@pytest.mark.parametrize("name", CUTS)
def test_an_undeclared_constraint_is_named(name):
    dimension, inside, mass, message = CUTS[name]
    draws = cut(np.random.default_rng(1), dimension, inside)
    result = run(draws, normal)
    assert result.status == "unreliable"
    assert result.tidy()["reason"].str.contains(message).all(), result.reason
    mended = run(draws, lambda x: np.where(inside(x.T), normal(x), -np.inf))
    assert mended.status == "ok", mended.reason
    assert mended.log_ml == pytest.approx(np.log(mass), abs=4 * mended.error)


def test_many_bounds_that_each_cut_little():
    result = run(cut(np.random.default_rng(1), 20, lambda x: (x > -3.1).all(axis=0)), normal)
    assert (
        result.status == "unreliable" or abs(result.log_ml - 20 * stats.norm.logcdf(3.1)) < 3 * result.error
    )


def test_a_density_that_falls_to_zero_at_the_edge_and_rises_again():
    draws = np.sqrt(np.random.default_rng(1).chisquare(3, (4, 1000, 1)))
    assert "`lower`" in run(draws, lambda x: stats.chi.logpdf(np.abs(x[:, 0]), 3)).reason


HONEST = {
    "skewed": stats.gamma(1.5),
    "flat": stats.uniform(),
    "heavy": stats.t(3),
    "lognormal": stats.lognorm(1),
    "normal": stats.norm(),
}


@pytest.mark.parametrize("rho", [0, 0.9])
@pytest.mark.parametrize("name", HONEST)
def test_honest_draws_have_no_edge(name, rho):
    family = HONEST[name]
    draws = family.ppf(stats.norm.cdf(cut(np.random.default_rng(2), 3, lambda x: x[0] == x[0], rho)))
    assert "goes on beyond" not in (run(draws, lambda x: family.logpdf(x).sum(axis=1)).reason or "")
