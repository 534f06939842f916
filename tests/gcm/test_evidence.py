"""Marginal likelihoods of the GCM family against references, SciPy's quadrature and identities."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats
from scipy.interpolate import CubicSpline

import cogeval as ce
from cogeval.priors import Beta, Dirichlet, Gamma, LogNormal, Mixture, Ordered, Tabulated, Uniform

VAGUE = Gamma(0.001, 0.001)


def grid(model, data):
    found = ce.marginal_likelihood(model, data, method="grid", seed=1, workers=1)
    assert np.all(found.status == "ok")
    return found.log_ml


def agree(model, data, truth, method="bridge"):
    found = ce.marginal_likelihood(model, data, method=method, seed=1, workers=1)
    assert found.status == "ok"
    assert abs(found.log_ml - truth) < 4 * found.error + 1e-4
    assert found.error < 0.02


def summed(data):
    keys = ["stimulus", "dim_1", "dim_2", "category"]
    return data.tidy().groupby(keys, as_index=False)[["n_A", "n_B"]].sum()


def test_kruschke_reference_values(kruschke):
    free, equal = (ce.GCM(r=1, p=1, c=Uniform(0, 5), attention=w) for w in (None, 0.5))
    values = grid(free, summed(kruschke)), grid(equal, summed(kruschke))
    assert values == pytest.approx((-42.7493, -44.2294), abs=1e-4)
    assert math.exp(values[0] - values[1]) == pytest.approx(4.394, abs=1e-3)
    agree(free, summed(kruschke), values[0])


def test_pooled_and_separate_models_describe_the_same_rows(kruschke):
    pooled = ce.GCM(r=1, people="pooled")
    assert grid(pooled, summed(kruschke)) - grid(pooled, kruschke) == pytest.approx(655, abs=1)
    fixed = {people: ce.GCM(c=1, attention=0.6, people=people) for people in ("pooled", "separate")}
    same = ce.compare(fixed, kruschke, method="grid", workers=1).tidy("bayes_factors")
    assert same["log_bf"].tolist() == pytest.approx([0], abs=1e-8)
    results = [ce.marginal_likelihood(pooled, data, method="grid") for data in (kruschke, summed(kruschke))]
    with pytest.raises(ce.CogevalError):
        ce.bayes_factor(*results)


def test_a_hierarchy_without_spread_is_the_pooled_model(kruschke):
    few = kruschke.select(participant=[1, 2, 3])
    agree(ce.GCM(people="hierarchical", spread=1e-6), few, grid(ce.GCM(people="pooled"), few))


def test_a_hierarchy_against_nested_quadrature(kruschke):
    few = kruschke.select(participant=[1, 3, 4, 7])
    log_c = np.linspace(-9, 7, 321)
    each = np.array([np.exp(grid(ce.GCM(c=c, attention=0.7), few)) for c in np.exp(log_c[::2])])
    likelihoods = np.exp(
        CubicSpline(log_c[::2], np.log(np.maximum(each, 1e-300)).clip(-200))(log_c).clip(None, 0)
    )
    means, spreads = np.linspace(-3, 3, 61)[:, None], np.linspace(0.2, 1.5, 53)
    people = stats.norm.pdf(log_c, means[..., None], spreads[:, None]) @ likelihoods * 0.05
    joint = people.prod(axis=2) * stats.norm.pdf(means, 0, 0.6) / 1.3
    truth = math.log(integrate.simpson(joint, x=spreads).sum() * 0.1)
    model = ce.GCM(c=LogNormal(0, 0.6), attention=0.7, people="hierarchical", spread=Uniform(0.2, 1.5))
    found = ce.marginal_likelihood(model, few, seed=1)
    assert found.status == "ok"
    assert found.log_ml == pytest.approx(truth, abs=4 * found.error + 0.002)


def uninformative(dimensions):
    """One response to a stimulus as far from A as from B on every dimension: its probability is 1/2."""
    points = np.array([-1, 1, 0])[:, None] * np.linspace(0.2, 1.5, dimensions)
    rows = pd.DataFrame(points, columns=[f"dim_{k + 1}" for k in range(dimensions)])
    return rows.assign(stimulus=[1, 2, 3], category=["A", "B", None], n_A=[0, 0, 1], n_B=0)


SPIKE = Tabulated([0, 0.4, 0.4005, 0.401, 1], [1, 1, 2000, 1, 1])
PROPER = {
    "vague": (2, {"c": VAGUE}),
    "very wide": (2, {"c": LogNormal(0, 30)}),
    "vague gamma": (1, {"gamma": VAGUE, "c": 1}),
    "u-shaped": (2, {"attention": Beta(0.3, 0.3), "c": Beta(2, 0.5)}),
    "gap": (2, {"attention": Tabulated([0, 0.1, 0.2, 0.8, 0.9, 1], [5, 9, 0, 0, 1, 0])}),
    "spike": (2, {"attention": SPIKE, "c": 1}),
    "mixture": (
        2,
        {"attention": Mixture([Beta(90, 2), Uniform(0, 0.1), 0.5, ce.OptimalAttention(3)], [1, 2, 3, 4])},
    ),
    "chain": (4, {"attention": Ordered(), "c": 1}),
    "two above one": (3, {"attention": Ordered([[1, 3], [2, 3]]), "c": 1}),
    "against alpha": (3, {"attention": Ordered([3, 1], alpha=[5, 2, 1]), "c": 1}),
    "optimal": (3, {"attention": ce.OptimalAttention(200, c=0.5)}),
    "optimal in many": (9, {"attention": ce.OptimalAttention(200)}),
    "order in many": (7, {"attention": Ordered([[1, 2, 3], [1, 6]], alpha=[1, 2, 3, 1, 2, 3, 1])}),
    "free metric": (2, {"r": Uniform(1, 2), "p": LogNormal(0, 0.3), "c": 1}),
}


@pytest.mark.parametrize("name", PROPER)
def test_every_prior_has_mass_one(name):
    dimensions, arguments = PROPER[name]
    model, data = ce.GCM(**arguments), uninformative(dimensions)
    if dimensions <= 4:
        found = ce.marginal_likelihood(model, data, method="grid")
        assert abs(found.log_ml + math.log(2)) <= found.error + 1e-9 < 1e-3
    if name != "spike":
        agree(model, data, -math.log(2))


@pytest.mark.parametrize("dimensions", [4, 5])
def test_the_mass_of_an_optimal_prior_with_several_modes(dimensions):
    # The category is the parity of dimensions 1 and 2, and just as well that of 3 and 4.
    a, b, e = np.array(list(itertools.product([0, 1], repeat=3))).T
    rows = pd.DataFrame(np.c_[a, b, a ^ e, b ^ e, e][:, :dimensions]).add_prefix("dim_")
    rows = rows.assign(stimulus=range(8), category=np.where(a ^ b, "A", "B"), n_A=1, n_B=1)
    (problem,) = (
        ce.GCM(r=1, attention=ce.OptimalAttention(40, c=4)).apply(rows, "GCM", 0, 0.01).cases[0].problems()
    )
    x, rng, logs = rows.filter(regex="dim_").to_numpy(), np.random.default_rng(1), []
    for _ in range(24):
        w = rng.dirichlet(np.full(dimensions, 0.3), 40_000) + 1e-300
        similarity = np.exp(-4 * np.abs(x[:, None] - x) @ w.T)
        own = (similarity * ((a ^ b)[:, None] == a ^ b)[..., None]).sum(axis=1) / similarity.sum(axis=1)
        prior_over_proposal = 0.7 * np.log(w).sum(axis=1) + dimensions * math.lgamma(0.3)
        prior_over_proposal += math.lgamma(dimensions) - math.lgamma(0.3 * dimensions)
        logs.append(special.logsumexp(40 * np.log(own).sum(axis=0) + prior_over_proposal, b=1 / len(w)))
    assert problem.constant.status == "ok"
    assert -problem.constant.value == pytest.approx(np.mean(logs), abs=4 * stats.sem(logs) + 0.01)
    assert stats.sem(logs) < 0.05


def test_an_order_and_its_reverse_average_to_no_order(frame):
    halves = [grid(ce.GCM(attention=Ordered(order)), frame) for order in ([1, 2], ["2", "1"])]
    assert special.logsumexp(halves) - math.log(2) == pytest.approx(grid(ce.GCM(), frame), abs=1e-6)
    assert halves[0] == pytest.approx(grid(ce.GCM(attention=Uniform(0.5, 1)), frame), abs=1e-6)
    assert halves[0] > halves[1]


def test_tables_and_mixtures_against_closed_forms(frame):
    def value(prior):
        return grid(ce.GCM(attention=prior), frame)

    assert value(Tabulated([0, 1], [0, 17])) == pytest.approx(value(Beta(2, 1)), abs=1e-6)
    w = np.linspace(0, 1, 1001)
    assert value(Tabulated(w, stats.beta.pdf(w, 2, 9))) == pytest.approx(value(Beta(2, 9)), abs=1e-4)
    mixed = special.logsumexp([value(Beta(50, 2)), value(0.1)], b=[0.25, 0.75])
    assert value(Mixture([Beta(50, 2), 0.1], [1, 3])) == pytest.approx(mixed, abs=1e-6)


@pytest.mark.parametrize("n_a", [[5, 4, 6, 5, 5], [8, 7, 3, 2, 4], [9, 8, 3, 1, 4], [10, 10, 0, 0, 4]])
def test_the_vague_prior_is_right_for_weak_data(frame, n_a):
    data = frame.assign(n_A=n_a, n_B=10 - np.array(n_a))
    x = data[["dim_1", "dim_2"]].to_numpy()
    distances = np.sqrt(((x[:, None] - x[:4]) ** 2).mean(axis=2))
    distances -= distances.min(axis=1, keepdims=True)

    def likelihood(log_c):
        similarity = np.exp(-math.exp(log_c) * distances)
        return np.exp(
            stats.binom.logpmf(n_a, 10, similarity[:, :2].sum(axis=1) / similarity.sum(axis=1)).sum()
        )

    def integrand(log_c):
        return likelihood(log_c) * stats.gamma.pdf(math.exp(log_c), 0.001, scale=1000) * math.exp(log_c)

    rest = integrate.quad(integrand, -30, 11, points=[-5, -1, 0, 1, 2, 5], epsabs=0, limit=200)[0]
    truth = math.log(rest + likelihood(-30) * stats.gamma.cdf(math.exp(-30), 0.001, scale=1000))
    assert grid(ce.GCM(c=VAGUE, attention=0.5), data) == pytest.approx(truth, abs=1e-5)
    # Chains can diverge where the plateau ends, so the bridge may doubt itself; it must not be wrong.
    found = ce.marginal_likelihood(ce.GCM(c=VAGUE, attention=0.5), data, seed=1)
    assert found.log_ml == pytest.approx(truth, abs=4 * found.error + 1e-4)


@pytest.mark.parametrize("p", [2, LogNormal(0.3, 0.3)])
def test_default_priors_do_not_depend_on_units_or_transfer_items(frame, p):
    remote = pd.concat([frame, frame[-1:].assign(stimulus="far", dim_1=500, n_A=0, n_B=0)])
    larger = frame.assign(dim_1=100 * frame["dim_1"] + 7, dim_2=100 * frame["dim_2"])
    for attention in (None, ce.OptimalAttention(10, p=2)):
        values = [grid(ce.GCM(p=p, attention=attention), data) for data in (frame, larger, remote)]
        assert np.ptp(values) < 1e-6


def test_a_given_c_is_in_the_units_of_the_data(frame):
    larger = frame.assign(dim_1=100 * frame["dim_1"], dim_2=100 * frame["dim_2"])
    small = ce.GCM(p=2, c=Uniform(0, 5), attention=ce.OptimalAttention(10, c=3))
    large = ce.GCM(p=2, c=Uniform(0, 5e-4), attention=ce.OptimalAttention(10, c=3e-4))
    assert grid(small, frame) == pytest.approx(grid(large, larger), abs=1e-6)


def test_presentations_for_each_stimulus(frame):
    forms = [[4, 0, 9, 2], [4, 0, 9, 2, 0], {"s3": 9, "s1": 4, "s2": 0, "s4": 2}]
    forms += [pd.Series(forms[1]), pd.Series(forms[2])]
    assert np.ptp([grid(ce.GCM(attention=ce.OptimalAttention(form)), frame) for form in forms]) == 0
    assert grid(ce.GCM(attention=ce.OptimalAttention(0)), frame) == pytest.approx(grid(ce.GCM(), frame))


def test_frequency_and_feedback_act_like_repeated_exemplars(frame):
    copies = pd.concat([frame, frame[:1].assign(stimulus="twin", n_A=0, n_B=0)])
    model = ce.GCM(c=LogNormal())
    assert grid(model, frame.assign(frequency=[2, 1, 1, 1, 0])) == pytest.approx(grid(model, copies))
    copies.iloc[-1, copies.columns.get_loc("category")] = "B"
    half = [0.5, None, None, None, None]
    uncertain = frame.assign(frequency=[2, 1, 1, 1, 0], feedback_A=half, feedback_B=half)
    assert grid(model, uncertain) == pytest.approx(grid(model, copies))


@pytest.mark.parametrize(
    "arguments",
    [
        {"bias": Dirichlet(), "gamma": LogNormal(0, 0.5)},
        {"prototype": True, "p": Uniform(1, 2), "attention": Ordered()},
        {"r": Gamma(8, 4), "attention": Tabulated([0, 0.7, 1], [0, 3, 1])},
    ],
)
def test_grid_and_bridge_agree(frame, arguments):
    found = ce.validate(ce.GCM(**arguments), frame, methods=["grid", "bridge"], seed=1, workers=1)
    assert found.tidy()["z"].abs().max() < 4
    assert set(found.tidy()["status"]) == {"ok"}


def test_the_standardised_model_holds_the_same_integral(frame):
    cube = stats.qmc.Sobol(3, seed=1).random(2**14)
    for attention in (ce.OptimalAttention(5), Ordered(), Dirichlet([2, 3]), Uniform(0.2, 0.7)):
        model = ce.GCM(attention=attention, bias=Beta(4, 4))
        (problem,) = model.apply(frame, "GCM", 0, 0.01).cases[0].problems()
        with problem.standardised() as standardised:
            mean = special.logsumexp(standardised.log_likelihood(special.ndtri(cube))) - math.log(len(cube))
        assert mean + problem.constant.value == pytest.approx(grid(model, frame), abs=0.005)


def test_a_grid_over_many_parameters_is_refused(igneous):
    with pytest.raises(ce.CogevalError, match=r"8 parameters.*memory.*bridge"):
        ce.marginal_likelihood(ce.GCM(), igneous, method="grid")
