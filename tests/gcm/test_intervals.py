"""The GCM's profile intervals against brute force."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import cogeval as ce
from cogeval.gcm.likelihood import Space
from cogeval.priors import Beta, Gamma, LogNormal, Mixture, Ordered, Uniform

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
DROP = stats.chi2.ppf(0.95, 1) / 2
C, W = np.geomspace(0.05, 10, 300), np.linspace(0, 1, 201)


def fitted(model, data):
    return ce.fit(model, data, method="mle", seed=1, workers=1).tidy()


def on_grid(data, **axes):
    """Each person's log likelihood at every combination of the values, and those combinations."""
    (sample,) = data.samples
    grid = dict(zip(axes, (x.ravel() for x in np.meshgrid(*axes.values())), strict=True))
    fixed = {"gamma": [1.0], "p": [1.0], "r": [2.0], "lapse": [0.0], "bias": [[0.0]]}
    with np.errstate(divide="ignore"):
        values = {name: np.array(x) for name, x in fixed.items()} | grid
        values["attention"] = np.log([grid["w_1"], 1 - grid["w_1"]])
    heights = Space.of(sample.design, prototype=False).log_likelihood(values, sample.counts)
    return zip(sample.participants, heights + sample.log_coefficients[:, None], strict=True), pd.DataFrame(
        grid
    )


def compare(model, data, **axes):
    """No point of the grid above the level lies outside an interval, and a fine grid reaches its ends."""
    result = ce.fit(model, data, method="mle", seed=1, workers=1)
    found, (people, grid) = result.tidy().set_index(["participant", "parameter"]), on_grid(data, **axes)
    for (person, heights), top in zip(people, result.tidy("criteria")["log_likelihood"], strict=True):
        assert top > heights.max() - 1e-3
        for name, axis in axes.items():
            row = found.loc[person, name]
            assert "converge" not in str(row.reason)
            inside = grid[name][heights > top - DROP + 0.005]
            assert row.conf_low <= inside.min() + 1e-3 and inside.max() - 1e-3 <= row.conf_high, (
                person,
                name,
            )
            if len(axes) == 2:
                ends = np.clip([row.conf_low, row.conf_high], axis[0], axis[-1])
                assert ends == pytest.approx([inside.min(), inside.max()], rel=0.05, abs=0.015)
    return found


def test_forty_people(kruschke):
    compare(ce.GCM(), kruschke, c=C, w_1=np.sin(np.pi / 2 * W) ** 2)  # dense near 0 and 1


@pytest.mark.parametrize(
    ("attention", "values"),
    [(Ordered(), W[100:]), (Mixture([0.5, Uniform(0, 0.2), Uniform(0.9, 1)]), np.r_[W[:41], 0.5, W[180:]])],
)
def test_orders_and_mixtures(kruschke, attention, values):
    few = kruschke.select(participant=[1, 2, 3, 4])
    compare(ce.GCM(c=Gamma(0.001, 0.001), attention=attention), few, c=C, w_1=values)


def test_a_free_metric_and_gradient(kruschke):
    model, both = ce.GCM(r=Uniform(1, 2), p=Uniform(1, 2)), np.linspace(1, 2, 5)
    compare(model, kruschke.select(participant=[1, 2]), c=C[::4], w_1=W[::4], r=both, p=both)


def test_a_prior_that_is_all_but_zero_still_frees_the_lapse(kruschke):
    axes = {"c": np.geomspace(0.1, 1e3, 80), "w_1": W[::4], "lapse": W[::5]}
    compare(ce.GCM(lapse=Beta(0.001, 1)), kruschke.select(participant=[1, 3, 6]), **axes)


def test_c_and_gamma_on_a_ridge(kruschke):
    axes = {"c": np.geomspace(1e-3, 1e3, 70), "gamma": np.geomspace(1e-3, 1e3, 70), "w_1": W[::8]}
    few = kruschke.select(participant=[1, 6, 12, 15, 19, 20])
    found = compare(ce.GCM(gamma=LogNormal()), few, **axes).query("parameter in ('c', 'gamma')")
    opened = found[(found["conf_low"] == 0) | (found["conf_high"] == math.inf)]
    assert len(opened) >= 10 and opened["reason"].str.contains("open").all()
    assert (opened["status"] == "unreliable").all()


def test_only_the_product_matters_to_a_prototype_model(frame):
    found = fitted(ce.GCM(prototype=True, gamma=LogNormal()), frame).set_index("parameter")
    ends = ["conf_low", "conf_high"]
    assert found.loc[["c", "gamma"], ends].to_numpy().tolist() == [[0, math.inf]] * 2
    plain = fitted(ce.GCM(prototype=True), frame).set_index("parameter")
    assert found.loc["w_1", ends].tolist() == pytest.approx(plain.loc["w_1", ends].tolist(), abs=0.003)


def test_a_vague_prior_leaves_the_interval_of_a_guesser_open(frame):
    row = fitted(ce.GCM(c=Gamma(0.001, 0.001)), frame.assign(n_A=5, n_B=5)).iloc[0]
    assert row.conf_low == 0 and "open" in row.reason


def test_the_rocks(igneous):
    """With a weight held at an end of its interval, the best of the others is just at the level."""
    found = fitted(ce.GCM(), igneous).set_index("parameter")
    (sample,), estimates = igneous.samples, found["estimate"].to_numpy()
    space, counts = Space.of(sample.design, prototype=False), sample.counts.sum(axis=0)
    fixed = {
        x: np.array(v) for x, v in {"gamma": [1], "p": [1], "r": [2], "lapse": [0], "bias": [[0]]}.items()
    }

    def best(k, weight):
        def loss(u):
            logs = np.insert(special.log_softmax(u[1:]) + math.log1p(-weight), k - 1, math.log(weight))
            return -space.log_likelihood(fixed | {"c": np.exp(u[:1]), "attention": logs[:, None]}, counts)[0]

        return optimize.minimize(loss, np.log(np.delete(estimates, k)), method="SLSQP", tol=1e-7).fun

    for k in (1, 8):
        top, *ends = (best(k, found[x].iloc[k]) for x in ("estimate", "conf_low", "conf_high"))
        assert ends == pytest.approx([top + DROP] * 2, abs=0.01)
