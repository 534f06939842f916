"""The study against values from composite Gauss-Legendre quadrature, and the claims of its notes."""

import numpy as np
import pytest

import cogeval as ce
from benchmarks.attention import EXACT
from cogeval.studies import attention

AT_25 = {"angle": -68.269543, "criss-cross": -73.344443, "diagonal": -67.176093, "size": -50.482267}


@pytest.fixture(scope="module")
def study():
    return attention.run(seed=1, workers=1)


def test_all_eight_marginal_likelihoods(study):
    rows = study.tidy("evidence")
    assert len(rows) == 16
    for row in rows.itertuples():
        assert row.status == "ok"
        assert row.error <= (1e-5 if row.method == "grid" else 0.001)
        assert row.log_ml == pytest.approx(
            EXACT[row.dataset, row.model], abs=1e-5 if row.method == "grid" else 0.005
        )


def test_the_curve_over_presentations(study):
    curve = study.tidy("sensitivity").set_index(["dataset", "value"])["log_bf"]
    printed = study.tidy("published").query("quantity == 'log_bf'").set_index("dataset")
    assert printed["difference"].abs().max() < 0.2
    for name, value in AT_25.items():
        assert curve[name, 25] == pytest.approx(value - EXACT[name, "GCM"], abs=1e-5)
        assert (np.sign(curve[name].loc[5:200]) == np.sign(printed["printed"][name])).all()


def test_the_offsets_are_as_the_notes_say(study):
    offsets = study.tidy("published").query("quantity == 'log_ml' and model == 'GCM'")["difference"]
    assert offsets.tolist() == pytest.approx([6, 0, 3.5, 0], abs=0.051)


def test_the_other_reading_of_c_fits_at_no_number_of_presentations(study):
    models = attention.models()
    models["GCM_opt"] = ce.GCM(2, 2, models["GCM"].c, ce.OptimalAttention(1, c=9))
    values = [1, 5, 10, 25, 64, 100, 200, 500, 1000]
    curves = ce.sensitivity(
        models, ce.datasets.nosofsky1989(), "attention.presentations", values, workers=1
    ).tidy()
    printed = study.tidy("published").query("quantity == 'log_bf'").set_index("dataset")["printed"]
    misses = (curves["log_bf"] - curves["condition"].map(printed)).abs()
    assert misses.groupby(curves["value"]).max().min() > 0.5


def test_the_optimal_priors_are_densities_that_favour_the_relevant_dimension(study):
    curves = study.tidy("densities").assign(moment=lambda x: x["value"] * x["density"]).groupby("dataset")
    assert curves["density"].mean().tolist() == pytest.approx([1] * 4, abs=1e-3)
    means = curves["moment"].mean()
    assert means["size"] < 0.4 < means["diagonal"] < 0.7 < means["angle"]
