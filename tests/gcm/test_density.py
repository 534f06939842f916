"""Three implementations of one density: Stan's, NumPy's, and the textbook formula in plain loops."""

import math
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import cogeval as ce
from cogeval.models.target import Target
from cogeval.priors import (
    Beta,
    Cauchy,
    Dirichlet,
    Gamma,
    LogNormal,
    Mixture,
    Normal,
    Ordered,
    Tabulated,
    Uniform,
)

QUICK = {"deadline": None, "derandomize": True, "database": None, "suppress_health_check": list(HealthCheck)}


def random_data(rng, dimensions, categories, people):
    """On a coarse lattice, so that gaps tie and some stimuli coincide."""
    count, names = categories + rng.integers(1, 5), list("ABCD"[:categories])
    points = rng.integers(0, 3, (count, dimensions)) * rng.choice([0.05, 1, 4])
    points[:2, 0] = 0, points.max() + 1
    rows = pd.DataFrame(points, columns=[f"dim_{k + 1}" for k in range(dimensions)])
    rows["stimulus"] = range(count)
    rows["category"] = names + list(rng.choice([*names, None], count - categories))
    if rng.random() < 0.5:
        rows["frequency"] = rng.integers(1, 6, count)
    if rng.random() < 0.5:
        rows.loc[0, [f"feedback_{name}" for name in names]] = rng.dirichlet(np.ones(categories))
    rows = pd.concat([rows.assign(participant=i) for i in range(people)], ignore_index=True)
    rows[[f"n_{name}" for name in names]] = rng.integers(0, 7, (len(rows), categories))
    return ce.read_categories(rows)


def weights(size):
    options = [
        "equal",
        Dirichlet(),
        Dirichlet(np.arange(size) + 0.5),
        np.arange(1, size + 1) / sum(range(size + 1)),
    ]
    if size == 2:
        options += [
            0.3,
            Beta(3, 0.7),
            Uniform(0.2, 0.9),
            Normal(0.7, 0.2, lower=0.1, upper=1),
            Tabulated([0, 0.3, 1], [1, 4, 0]),
            Mixture([0.4, Beta(2, 2)]),
        ]
    if size > 1:
        options += [Ordered(), Ordered([size, 1], alpha=np.arange(size) + 1.0)]
    return options + [Ordered([[1, 3], [2, 3]]), Ordered([[2, 1], [2, 3]], alpha=2)] * (size > 2)


@st.composite
def experiments(draw):
    dimensions, categories = draw(st.integers(1, 4)), draw(st.integers(2, 4))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))

    def pick(options):
        return options[rng.integers(len(options))]

    free = [
        LogNormal(0.2, 0.4),
        Gamma(3, 2),
        Uniform(0.5, 3),
        Beta(4, 2),
        Tabulated([0.5, 1, 2.5], [0, 2, 1]),
        Normal(1, 0.7, lower=0),
        Normal(-9, 1, lower=0.5, upper=2),
        Cauchy(0, 2, lower=0.3),
        Cauchy(1, 0.5, lower=0, upper=3),
    ]
    lapses = [0.1, 1e-200, 1, Uniform(0, 0.3), Beta(0.01, 2), Mixture([0, Cauchy(0, 0.1, lower=0, upper=1)])]
    optimal = [ce.OptimalAttention(7, r=1.5, p=1), ce.OptimalAttention(2, c=0.7, r=2, p=2)]
    halves = [Normal(0, 0.5, lower=0), Cauchy(0, 1, lower=0)]
    people = pick(["pooled", "hierarchical"])
    model = ce.GCM(
        r=pick([1, 2, 1.7, pick(free), pick(free)]),
        p=pick([1, 2, 0.6, pick(free), pick(free)]),
        c=pick([None, 1.3, 400, Gamma(0.001, 0.001), pick(free)]),
        gamma=pick([1, 1, 2.5, pick(free)]),
        attention=pick(weights(dimensions) + optimal * 2 + [np.eye(dimensions)[0]]),
        bias=pick([None, pick(weights(categories))]),
        prototype=pick([False, False, True]),
        people=people,
        spread=pick([None, 0.4, Uniform(0, 2), *halves]) if people == "hierarchical" else None,
        lapse=pick([0, pick(lapses)]),
    )
    return model, random_data(rng, dimensions, categories, pick([2, 3])), rng


@settings(max_examples=120, **QUICK)
@given(experiments())
def test_stan_and_numpy_give_the_same_log_density(experiment):
    model, data, rng = experiment
    (case,) = model.apply(data, "model", 0, 0.01).cases
    for problem, (target, _) in zip(case.problems(), case.targets, strict=True):
        points = rng.normal(0, 1, (6, target.size))
        with problem.posterior() as stan:
            assert stan.dimension == target.size
            values, gradients = stan.value_and_gradient(points)
        expected = target.log_density(points)
        held = expected > -1e100  # beyond, a person's p is so large that d^p overflows
        assert held.sum() > 2 and not (values[~held] > -1e100).any()
        steepest = np.max(
            [np.zeros(6), *(target.part.group.named(x)["p"] for x in target.individuals(points))], 0
        )
        assert np.isfinite(gradients[held & (steepest < 50)]).all()
        np.testing.assert_allclose(values[held], expected[held], rtol=1e-12, atol=1e-9)


def textbook(design, prototype, counts, row):
    """In decimals, which do not underflow."""
    points, memory = design.coordinates, design.memory
    if prototype:
        points, memory = (memory.T @ points) / memory.sum(axis=0)[:, None], np.eye(memory.shape[1])
    w, total = [row[f"w_{name}"] for name in design.dimensions], 0.0
    for x, responses in zip(design.coordinates, counts, strict=True):
        gaps = np.round(np.abs(x - points), 12)
        exponents = [row.c * (w @ gap**row.r) ** (row.p / row.r) for gap in gaps]
        odds = []
        for k, name in enumerate(design.categories):
            summed = sum(Decimal(m) * Decimal(-e).exp() for m, e in zip(memory[:, k], exponents, strict=True))
            odds.append(Decimal(row[f"b_{name}"]) * summed ** Decimal(row.gamma))
        lapse = Decimal(row.lapse)
        chances = [(1 - lapse) * own / sum(odds) + lapse / len(odds) for own in odds]
        total += sum(n * float(chance.ln()) for n, chance in zip(responses, chances, strict=True))
    return total


@settings(max_examples=60, **QUICK)
@given(experiments())
def test_numpy_follows_the_formula(experiment):
    model, data, rng = experiment
    (case,) = model.apply(data, "model", 0, 0.01).cases
    target = Target(case.prior.parts[0].group, case.responses)
    point = rng.normal(0, 0.5, (1, target.size))
    values = pd.DataFrame(target.named(point)).iloc[0]
    kernel = textbook(target.part.design, model.prototype, case.responses.pooled, values)
    rows = data.tidy().filter(regex="^n_").to_numpy()
    ways = sum(math.lgamma(row.sum() + 1) - sum(math.lgamma(n + 1) for n in row) for row in rows)
    assert target.log_likelihood(point)[0] == pytest.approx(kernel + ways, rel=1e-8)


@pytest.mark.parametrize("method", ["grid", "bridge"])
@pytest.mark.parametrize("far", [40, 800, 1e6])
def test_a_distant_stimulus_goes_to_the_nearest_exemplar(method, far):
    rows = {"stimulus": [1, 2, 3], "dim_1": [0, 1, 1 + far], "category": ["A", "B", None]}
    data = pd.DataFrame(rows | {"n_A": [0, 0, 1], "n_B": [0, 0, 0]})
    # Both similarities are tiny, and their ratio is e whatever the distance.
    found = ce.marginal_likelihood(ce.GCM(c=1), data, method=method)
    assert found.log_ml == pytest.approx(-math.log1p(math.e), abs=1e-9)


@pytest.mark.parametrize("method", ["grid", "bridge"])
@pytest.mark.parametrize("c", [40, 800])
def test_a_response_against_a_steep_gradient_has_a_finite_log_probability(method, c):
    rows = {"stimulus": [1, 2], "dim_1": [0, 1], "category": ["A", "B"], "n_A": [5, 1], "n_B": [0, 0]}
    assert ce.marginal_likelihood(ce.GCM(c=c), pd.DataFrame(rows), method=method).log_ml == pytest.approx(-c)
