"""Profile intervals on small likelihoods whose answers are known."""

import math
from contextlib import nullcontext

import numpy as np
import pytest
from scipy import optimize, special, stats

from cogeval.evidence.transforms import constrain
from cogeval.models.interface import Case, Likelihood
from cogeval.models.target import finite
from cogeval.workflow import profile
from cogeval.workflow.mle import maximise

pytestmark = pytest.mark.filterwarnings("error")
Z = stats.norm.ppf(0.975)
DROP = Z**2 / 2
REAL, POSITIVE, SHARE = (-math.inf, math.inf), (0, math.inf), (0, 1)


class Formula(Likelihood, Case):
    """A case of one part. Its prior is normal on the unconstrained scale, with this `spread` around 0."""

    labels = size = bounds = free = None

    def __init__(self, formula, spread=1.0, **bounds):
        self.formula, self.spread, self.bounds = formula, spread, bounds
        self.labels, self.size, self.free = {"dataset": "made up"}, len(bounds), list(bounds)

    def named(self, points):
        return {name: constrain(u, *self.bounds[name]) for name, u in zip(self.bounds, points.T, strict=True)}

    @np.errstate(all="ignore")
    def log_likelihood(self, points):
        return finite(self.formula(**self.named(points)))

    def starts(self, count, rng):
        return self.spread * special.ndtri(rng.uniform(0.01, 0.99, (count, self.size)))

    def likelihoods(self):
        return nullcontext([self])


def fitted(*arguments, **bounds):
    return maximise(Formula(*arguments, **bounds), 10, np.random.default_rng(1))[0].set_index("parameter")


def check(row, low, high, status="ok"):
    """To within a 300th of the interval's width."""
    width = high - low if high - low < math.inf else min(abs(low), abs(high))
    assert (row.conf_low, row.conf_high) == pytest.approx((low, high), abs=width / 300)
    assert status in (None, row.status), row.reason


@pytest.mark.parametrize("n", [3, 20, 10**6])
@pytest.mark.parametrize(
    ("mean", "deviation", "spread"),
    [(0.3, 1.5, 1), (3e-7, 1e-6, 1e-6), (3e-7, 1e-6, 1), (3e5, 1e6, 1e6), (3e5, 1e6, 1), (5000, 2, 1)],
)
def test_a_normal_sample_on_any_scale_and_however_far_from_the_prior(n, mean, deviation, spread):
    def normal(mu, variance):
        return -n / 2 * (np.log(variance) + (deviation**2 + (mu - mean) ** 2) / variance)

    found = fitted(normal, np.array([spread, 1]), mu=REAL, variance=POSITIVE)
    half = deviation * math.sqrt(math.expm1(Z**2 / n))
    check(found.loc["mu"], mean - half, mean + half)
    ratios = [-1 / special.lambertw(-math.exp(-1 - Z**2 / n), branch).real for branch in (-1, 0)]
    check(found.loc["variance"], *(deviation**2 * x for x in ratios))
    errors = deviation / n**0.5, deviation**2 * (2 / n) ** 0.5
    assert found["error"].tolist() == pytest.approx(errors, rel=0.01)
    assert found.at["mu", "estimate"] == pytest.approx(mean, abs=errors[0] / 100)


@pytest.mark.parametrize("n", [1, 10, 10**6, 10**9])
def test_a_binomial_without_a_success(n):
    row = fitted(lambda p: n * np.log1p(-p), p=SHARE).loc["p"]
    check(row, 0, -math.expm1(-DROP / n), "unreliable")
    assert row.conf_low == 0 and math.isnan(row.error) and "converge" not in row.reason


@pytest.mark.parametrize("n", [10, 10**6, 10**9])
def test_a_binomial_with_one_success(n):
    def binomial(p):
        return np.log(p) + (n - 1) * np.log1p(-p)

    ends = (
        optimize.brentq(lambda p: binomial(p) - binomial(1 / n) + DROP, *x, xtol=1e-20)
        for x in ((1e-3 / n, 1 / n), (1 / n, 9 / n))
    )
    row = fitted(binomial, p=SHARE).loc["p"]
    assert (row.conf_low, row.conf_high) == pytest.approx(tuple(ends), rel=0.01)


@pytest.mark.parametrize("lower", [0.01, 1.5, 2.5])
def test_two_maxima_are_both_in_the_interval_if_they_are_high_enough(lower):
    def hills(x, y):
        return np.maximum(-50 * ((x - 1) ** 2 + (y - 1) ** 2), -lower - 50 * ((x + 1.5) ** 2 + (y + 1) ** 2))

    row = fitted(hills, x=REAL, y=REAL).loc["x"]
    check(row, -1.5 - math.sqrt((DROP - lower) / 50) if lower < DROP else 1 - Z / 10, 1 + Z / 10)
    assert row.estimate == pytest.approx(1, abs=1e-3)


def test_a_branch_that_is_better_only_far_from_the_maximum():
    def fork(x, y):  # the second branch has a maximum of its own, with a small basin
        return np.maximum(-50 * (x**2 + (y - 0.3) ** 2), -1 - x**2 / 2 - 200 * (y + 1) ** 2)

    half = math.sqrt(2 * (DROP - 1))
    check(fitted(fork, x=REAL, y=REAL).loc["x"], -half, half)


def constrained(formula, size, constraints=()):
    """The ends of the first coordinate's interval, for a concave function, by SLSQP."""
    rules = [{"type": "ineq", "fun": rule} for rule in constraints]
    top = optimize.minimize(
        lambda v: -formula(*v), np.zeros(size), method="SLSQP", constraints=rules, tol=1e-12
    )
    rules.append({"type": "ineq", "fun": lambda v: formula(*v) + top.fun + DROP})
    ends = (
        optimize.minimize(lambda v, s=s: s * v[0], top.x - s / 9, method="SLSQP", constraints=rules, tol=1e-9)
        for s in (1, -1)
    )
    return [end.x[0] for end in ends]


@pytest.mark.parametrize("place", [0.7, -0.5])
@pytest.mark.parametrize("slant", [(1, 0), (0, 1), (1, 1), (1, -3)])
def test_a_wall(slant, place):
    def bowl(x, y):
        return -(x**2 - 1.4 * x * y + y**2)

    def room(v):
        return place - slant[0] * v[0] - slant[1] * v[1]

    row = fitted(lambda x, y: np.where(room((x, y)) > 0, bowl(x, y), -np.inf), x=REAL, y=REAL).loc["x"]
    check(row, *constrained(bowl, 2, [room]), None)
    assert "converge" not in str(row.reason)


@pytest.mark.parametrize("sharpness", [3, 100])
def test_a_kink(sharpness):
    found = fitted(lambda x, y: -sharpness * np.abs(y - 2 * x) - np.abs(x - 0.2), x=REAL, y=REAL)
    check(found.loc["x"], 0.2 - DROP, 0.2 + DROP, None)
    check(found.loc["y"], 0.4 - 2 * DROP, 0.4 + 2 * DROP, None)
    assert found["error"].isna().all()  # there is no curvature to take them from


@pytest.mark.parametrize("kind", ["kinks", "walls"])
def test_many_kinks_or_walls_at_once(kind):
    def rough(**values):
        x = np.array(list(values.values()))
        steps = np.diff(x, axis=0)
        cost = 5 * np.abs(steps) if kind == "kinks" else np.where(steps < -0.5, np.inf, 0)
        return -cost.sum(axis=0) - x.mean(axis=0) ** 2 / 2

    row = fitted(rough, **{f"x{k}": REAL for k in range(3)}).loc["x0"]
    check(row, *((-Z, Z) if kind == "kinks" else (-math.inf, Z + 0.5)), None)


@pytest.mark.parametrize("n", [10, 10**6])
def test_an_exact_ridge(n):
    found = fitted(lambda a, b, c: -n / 2 * ((a * b - 2) ** 2 + c**2), a=POSITIVE, b=POSITIVE, c=REAL)
    assert found.loc[["a", "b"], ["conf_low", "conf_high"]].to_numpy().tolist() == [[0, math.inf]] * 2
    assert found["reason"][:2].str.contains("open").all() and found["error"][:2].isna().all()
    check(found.loc["c"], -Z / n**0.5, Z / n**0.5)


@pytest.mark.parametrize("n", [10, 10**4])
def test_a_curved_ridge(n):
    found = fitted(lambda x, y: -n * (y - x**2) ** 2 - (x - 1) ** 2 / 2, x=REAL, y=REAL)
    check(found.loc["x"], 1 - Z, 1 + Z)
    found = fitted(lambda a, b: -n * (a + b - 1) ** 2, a=POSITIVE, b=POSITIVE)
    check(found.loc["a"], 0, 1 + math.sqrt(DROP / n), "unreliable")


@pytest.mark.parametrize("bounds", [REAL, POSITIVE, SHARE])
def test_a_parameter_without_any_effect(bounds):
    found = fitted(lambda x, idle: -(x**2) / 2, x=REAL, idle=bounds)
    check(found.loc["x"], -Z, Z)
    assert tuple(found.loc["idle", ["conf_low", "conf_high", "status"]]) == (*bounds, "unreliable")


def test_a_maximum_at_infinity():
    row = fitted(lambda x: 20 * special.log_expit(x), x=REAL).loc["x"]
    check(row, special.logit(math.exp(-DROP / 20)), math.inf, "unreliable")


def test_a_likelihood_without_an_upper_limit_is_marked():
    assert fitted(lambda x: -np.log(x), x=POSITIVE).at["x", "status"] == "unreliable"


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(profile, "MAX_ROUNDS", 1)
    row = fitted(lambda x: -np.log1p(x**2) * 0.6, x=REAL).loc["x"]
    assert row.status == "unreliable" and "did not converge" in row.reason
