"""Tables and figures of prevalence, inclusion, effects and power; and the order of people."""

import numpy as np
import pandas as pd
import pytest

import cogeval as ce
from cogeval.core.result import Result
from cogeval.output import text
from cogeval.output.findings import finding
from cogeval.output.frames import row_of_each
from tests.output import groups
from tests.output.test_every_result import words
from tests.output.test_fits import cells, drawn


def from_the_top(axes):
    return [point[0] for point in sorted(drawn(axes), key=lambda point: point[1])]


def test_tables_give_each_estimate_with_its_error():
    assert (
        " | ".join(cells(groups.comparison(), "prevalence"))
        == "A | .70 | .08 | [.54, .86] | .999 | < .001 | .93 | .01"
    )
    assert cells(groups.comparison(), "inclusion") == ["learns", "3.00", "0.02", "20.1"]
    assert " | ".join(cells(groups.fit(), "effects")) == (
        "rate | condition | effect | b - a | logit | 0.9 | 0.1 | [0.7, 1.1]"
    )
    assert text.as_string(finding(groups.fit())).startswith(
        "The effect of condition on rate (b - a; logit) is 0.9, 95% CrI [0.7, 1.1]; that of load on beta"
    )


def test_figures_of_a_comparison_show_its_numbers_and_doubts():
    assert from_the_top(ce.plot(groups.comparison(), figure="prevalence").axes[0]) == [0.7, 0.3]
    figure = ce.plot(groups.comparison(), figure="inclusion")
    assert drawn(figure.axes[0]) == {(3, 0, "o", False), (-9, 1, "o", True)}
    assert "other†" in words(figure)


def test_effects_are_set_against_zero_and_values_have_their_own_panels():
    figure, frame = ce.plot(groups.fit(), figure="effects"), groups.fit().tidy("effects")
    assert [x for axes in figure.axes for x in from_the_top(axes)] == frame["estimate"].tolist()
    assert [axes.get_xlim()[0] < 0 for axes in figure.axes] == [True, False, True, False]
    assert [point[0] for point in drawn(figure.axes[1]) if point[3]] == [frame["estimate"][1]]


@pytest.mark.parametrize("people", [12, 60])
def test_people_keep_one_sorted_order_across_panels(people):
    result = groups.fit(people, hierarchical=True)
    table = result.tidy().fillna("").pivot(index="participant", columns="parameter", values="estimate")
    order = ["", *table.drop("").sort_values("rate", ascending=False).index]
    figure = ce.plot(result, figure="parameters")
    figure.freeze()
    rate, beta, spread, *_ = figure.axes
    assert [from_the_top(x) for x in (rate, beta)] == [table.loc[order, x].tolist() for x in ("rate", "beta")]
    assert rate.yaxis_inverted() and spread.get_position().height < rate.get_position().height / 5


def test_people_are_sorted_within_their_condition_by_the_first_value_that_differs():
    frame = pd.DataFrame({"condition": list("yyxxx"), "participant": ["1", "2", "1", "2", None]})
    frame = pd.concat([frame.assign(model="A", log_bf=0), frame.assign(model="B", log_bf=[1, 2, 9, 8, 0])])
    assert row_of_each(frame, "log_bf").tolist() == [1, 0, 3, 4, 2] * 2


def test_too_many_sorted_people_are_thinned_not_cut_off():
    values = np.random.default_rng(1).permutation(400).astype(float)
    frame = pd.DataFrame({"participant": np.arange(400).astype(str), "log_ml": values, "error": 0.1})
    figure = ce.plot(Result({"evidence": frame.assign(model="A", method="grid")}, {}))
    assert from_the_top(figure.axes[0]) == np.linspace(399, 0, 80).round().tolist()
    assert "80 of 400 rows" in words(figure)


def test_power_shows_both_shares_with_exact_intervals():
    row = {"true_model": "A", "participants": 20, "threshold": 10.0, "n": 100, "compelling": 0.8}
    row |= {"compelling_error": 0.04, "misleading": 0.0, "misleading_error": 0.013, "status": "unreliable"}
    result = Result({"power": pd.DataFrame([row])}, {})
    assert cells(result) == ["20", "A", ".80†", ".04", ".00†", ".01"]
    assert "is .80 (SE .04) under A†; for a wrong model it is .00" in text.as_string(finding(result))
    (axes,) = ce.plot(result).axes
    assert drawn(axes) == {(20, 0.8, "o", True), (20, 0, "s", True)}
    ends = [bars.get_segments()[0][:, 1] for bars in axes.collections]
    assert np.ravel(ends) == pytest.approx([0.7082, 0.8733, 0, 1 - 0.025**0.01], abs=1e-4)
