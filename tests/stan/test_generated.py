"""However a prior and its constraints are written, the marginal likelihoods of all observations sum to 1."""

import numpy as np
import pytest

from benchmarks.generated import QUADRATURE_ERROR, outcomes
from benchmarks.generator.programs import POINTS, generate

SEEDS = range(0, 16, 2)


@pytest.fixture(scope="module")
def found():
    return dict(zip(SEEDS, outcomes(SEEDS), strict=True))


@pytest.mark.parametrize("seed", SEEDS)
def test_each_value_is_its_quadrature_and_they_sum_to_one(found, seed):
    assert found[seed].verdict == "ok", str(found[seed])
    assert max(error for _, error in found[seed].misses) <= 0.02


def test_the_quadrature_has_converged(found):
    for seed in SEEDS[:3]:
        truth, coarser = found[seed].program.truth, generate(seed, POINTS // 2).truth
        np.testing.assert_allclose(list(coarser.values()), list(truth.values()), atol=4 * QUADRATURE_ERROR)
