"""Specifications: what they refuse, and that they are plain data."""

import json

import numpy as np
import pytest
from scipy import stats

import cogeval as ce
from cogeval.core.errors import InputError
from cogeval.priors import Beta, Dirichlet, Gamma, LogNormal, Mixture, Ordered, Tabulated, Uniform


@pytest.mark.parametrize(
    ("prior", "reference"),
    [
        (Uniform(1, 4), stats.uniform(1, 3)),
        (Gamma(2, 3), stats.gamma(2, scale=1 / 3)),
        (LogNormal(0.3, 0.7), stats.lognorm(0.7, scale=np.exp(0.3))),
        (Beta(2, 5), stats.beta(2, 5)),
        (Tabulated([1, 1.6, 3], [0, 40, 0]), stats.triang(0.3, 1, 2)),
    ],
)
def test_scalar_priors_against_scipy(prior, reference):
    q = np.array([0.01, 0.3, 0.8, 0.999])
    x = reference.ppf(q)
    np.testing.assert_allclose(prior.quantile(q), x)
    np.testing.assert_allclose(prior.log_density(x), reference.logpdf(x))
    np.testing.assert_allclose([prior.cdf(value) for value in x], q)


def test_a_model_is_recorded_whole_as_json():
    attention = Mixture(
        [ce.OptimalAttention({"s1": 3}, r=2), Ordered([["a", 2], [1, 3]]), [0.2, 0.8]], [1, 1, 1]
    )
    model = ce.GCM(Uniform(1, 2), c=Tabulated([0, 1], [1, 2]), attention=attention, bias={"A": 0.4, "B": 0.6})
    arguments = json.loads(json.dumps(model.spec()))["arguments"]
    learner, order, fixed = arguments["attention"]["arguments"]["components"]
    assert arguments["r"] == {"type": "Uniform", "arguments": {"lower": 1, "upper": 2}}
    assert learner["arguments"] == {"presentations": {"s1": 3}, "c": None, "r": 2, "p": None}
    assert (order["arguments"]["order"], fixed) == ([["a", 2], [1, 3]], [0.2, 0.8])
    assert arguments["bias"] == {"A": 0.4, "B": 0.6}


def test_arguments_as_r_passes_them():
    assert ce.GCM(r=[1.0], attention=Ordered(np.array([2.0, 1.0]))) == ce.GCM(r=1, attention=Ordered([2, 1]))


REFUSED = {
    "negative": lambda: ce.GCM(c=Uniform(-1, 1)),
    "must be a number|none of them": lambda: ce.GCM(gamma=-1),
    "fixed r": lambda: ce.GCM(r=0),
    "prior on one number": lambda: ce.GCM(c=Dirichlet()),
    "sum to 1": lambda: ce.GCM(attention=[0.5, 0.6]),
    "from 0 to 1": lambda: ce.GCM(attention=Gamma(1, 1)),
    "not on bias": lambda: ce.GCM(bias=ce.OptimalAttention(3)),
    "p is free": lambda: ce.GCM(p=Uniform(1, 2), attention=ce.OptimalAttention(3)),
    "people must be": lambda: ce.GCM(people="all"),
    "hierarchical": lambda: ce.GCM(spread=1),
    "increase": lambda: Tabulated([1, 0], [1, 1]),
    "one weight for each": lambda: Mixture([1, 2], [1]),
    "above 3": lambda: Uniform(3, 3),
    "two or more weights": lambda: Ordered(1),
}


@pytest.mark.parametrize("message", REFUSED)
def test_impossible_specifications(message):
    with pytest.raises(InputError, match=message):
        REFUSED[message]()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"attention": [0.2, 0.3, 0.5]}, "2 dimensions"),
        ({"attention": Dirichlet([1, 2, 3])}, "3 values of alpha"),
        ({"attention": Ordered([1, 3])}, "no weight 3"),
        ({"attention": Ordered([[1, 2], [2, 1]])}, "contradicts"),
        ({"attention": ce.OptimalAttention([1, 2])}, "5 stimuli, 4 of them exemplars"),
        ({"attention": ce.OptimalAttention({"s1": 1})}, "stimulus 's2'"),
        ({"bias": {"A": 1}}, "above 0"),
        ({"people": "hierarchical"}, "two or more people"),
    ],
)
def test_specifications_that_do_not_fit_the_data(frame, arguments, message):
    with pytest.raises(InputError, match=message):
        ce.marginal_likelihood(ce.GCM(**arguments), frame, method="grid")


def test_marginal_priors(frame):
    curves = ce.GCM(c=Gamma(3, 2), attention=Mixture([Beta(2, 8), Beta(9, 3)], [1, 3])).prior(frame)
    c, w = (curves[curves["parameter"] == name] for name in ("c", "w_1"))
    np.testing.assert_allclose(c["density"], stats.gamma.pdf(c["value"], 3, scale=0.5), atol=0.01)
    mixed = 0.25 * stats.beta.pdf(w["value"], 2, 8) + 0.75 * stats.beta.pdf(w["value"], 9, 3)
    np.testing.assert_allclose(w["density"], mixed, atol=0.03)
