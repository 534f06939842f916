"""The forms in which draws arrive, and what is refused."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import cogeval as ce

RNG = np.random.default_rng(1)
DRAWS = np.dstack([RNG.normal(3, 1, (2, 200)), RNG.exponential(size=(2, 200))])
FRAME = pd.DataFrame(DRAWS.reshape(-1, 2), columns=["mu", "s"]).assign(
    chain=np.repeat([1, 2], 200), draw=np.tile(np.arange(200), 2), lp__=0.0
)


def density(x):
    return -((x["mu"] - 3) ** 2 + np.log(2 * np.pi)) / 2 - x["s"]


def run(draws, log_density=density, **options):
    return ce.bridge_sampler(draws, log_density, **{"lower": {"s": 0}, "seed": 1, **options})


def test_every_form_gives_the_same_number():
    expected = run(DRAWS, names=["mu", "s"]).log_ml
    assert expected == pytest.approx(0, abs=0.05)
    posterior = xr.Dataset(
        {"mu": (("draw", "chain"), DRAWS[..., 0].T), "s": (("chain", "draw"), DRAWS[..., 1])}
    )
    forms = [
        run(FRAME, vectorized=True),
        run(FRAME.sample(frac=1, random_state=1)),
        run(FRAME.set_index(["chain", "draw"]), vectorized=True),
        run(FRAME[["s", "chain", "mu"]].assign(derived=1.0), names=["mu", "s"], vectorized=True),
        run(xr.DataTree.from_dict({"posterior": posterior}), vectorized=True),
        run(DRAWS, lambda x: density({"mu": x[0], "s": x[1]}), lower=[-np.inf, 0], seed=1.0),
    ]
    assert [form.log_ml for form in forms] == pytest.approx([expected] * len(forms), abs=1e-12)


def test_columns_in_another_order_are_matched_by_name():
    result = run(FRAME[["s", "chain", "mu"]], vectorized=True)
    assert abs(result.log_ml) < 4 * result.error


def test_a_vector_is_named_by_its_stem():
    shares = np.random.default_rng(2).dirichlet([1, 1, 1], 2000)
    frame = pd.DataFrame(shares.round(6), columns=["w[1]", "w[2]", "w[3]"])
    result = run(frame, lambda x: np.zeros(len(x)), lower=None, simplexes="w", vectorized=True)
    assert result.log_ml == pytest.approx(-np.log(2), abs=4 * result.error)
    with pytest.raises(ce.CogevalError, match="determine each other"):
        run(frame, lambda x: np.zeros(len(x)), lower=0, upper=1, vectorized=True)


def test_divergences_in_the_draws_reach_the_status():
    result = run(FRAME.assign(divergent__=np.arange(400) % 10 == 0), vectorized=True)
    assert "diverged" in result.reason


@pytest.mark.parametrize(
    ("draws", "options", "message"),
    [
        (FRAME.assign(mu=FRAME["mu"].mask(FRAME.index == 204)), {}, "Draw 5 of chain 2 .* for mu"),
        (FRAME, {"log_density": lambda x: np.log(x["mu"] - 2)}, "not finite at .* posterior draws"),
        (FRAME, {"log_density": lambda x: x}, "one number for each point"),
        (FRAME, {"lower": {"sigma": 0}}, "names sigma"),
        (FRAME, {"lower": {"s": 0.5}}, "outside its bounds"),
        (FRAME, {"lower": [0, 0, 0]}, "one for each of the 2"),
        (FRAME, {"upper": {"s": 0}}, "lower bound of s"),
        (FRAME, {"simplexes": [["mu", "s"]]}, "do not sum to 1"),
        (FRAME, {"seed": 2.5}, "whole number"),
        (FRAME.assign(k=1.0), {}, "k is the same in every draw"),
        (FRAME.assign(note="a"), {}, "note does not hold numbers"),
        (FRAME[:-1], {}, "from 199 to 200 draws"),
        (FRAME[:40], {}, "at least 100 draws"),
        (DRAWS.swapaxes(0, 1), {}, "swap the first two axes"),
    ],
)
def test_refusals(draws, options, message):
    with pytest.raises(ce.CogevalError, match=message):
        run(draws, vectorized=True, **options)
