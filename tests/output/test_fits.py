"""Tables and figures of fits and of parameter recovery, from frames whose every number is known."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path

import cogeval as ce
from cogeval.core.result import Result
from cogeval.output import figures, tables, text
from cogeval.output.findings import finding
from tests.output.test_every_result import words

INF, NAN = np.inf, np.nan
NUMBERS = ["estimate", "error", "conf_low", "conf_high"]
OK = {"model": "A", "status": "ok", "reason": None}


def estimates(*rows, **columns):
    frame = pd.DataFrame(rows, columns=NUMBERS, dtype=float)
    return frame.assign(**OK | {"method": "mle", "parameter": "beta"} | columns)


def cells(result, name=None):
    return [text.as_string(each.cells[0]) for each in tables.build_table(result, name).columns]


def drawn(axes):
    """Each point, with its marker and whether it is hollow."""
    return {
        (*point, line.get_marker(), line.get_markerfacecolor() == "white")
        for line in axes.lines
        if line.get_linestyle() == "None" and isinstance(line.get_marker(), str)
        for point in line.get_xydata()
    }


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ((0.2601, 0.0405, 0.1882, 0.3573), "0.26 | 0.04 | [0.19, 0.36]"),
        ((1, NAN, 0.7604, 1), "1.00 | [0.76, 1.00]"),
        ((2.6e-11, NAN, 0, 0.168), "0.00 | [0.00, 0.17]"),
        ((3.1e-5, NAN, 2e-5, 9e-5), "0.00003 | [0.00002, 0.00009]"),
        ((2.406, 5.09, 0.4827, INF), "2 | 5 | [0.5, ∞)"),
        ((2.76e9, NAN, 0.49, INF), "3e+09 | [0.5, ∞)"),
        ((-21.3, NAN, -INF, -2.3), "-20 | (-∞, -2]"),
        ((0.312, NAN, -INF, INF), "0.3 | (-∞, ∞)"),
        ((0.54, 300, 0.2, 1), "0.5 | 300 | [0.2, 1.0]"),
        ((0.031, 0.14, 0.012, 0.6), "0.03 | 0.1 | [0.01, 0.6]"),
    ],
)
def test_an_interval_is_printed_truly_whatever_its_error_and_width(row, expected):
    printed = cells(Result({"parameters": estimates(row)}, {}))[1:]
    assert " | ".join(printed).replace("\N{MINUS SIGN}", "-") == expected


def test_the_name_of_the_tidy_table_gives_the_posterior_not_its_diagnostics():
    result = Result({"parameters": estimates((0.5, 0.1, 0.3, 0.7), method="bayes", rhat=1.0)}, {})
    assert tables.build_table(result, "parameters").name == "posterior"
    assert text.as_string(finding(result)) == "The posterior mean is 0.5 (SD 0.1) for beta."


def test_a_check_keeps_the_digits_that_tell_observed_from_replicated():
    check = {"statistic": "repetitions", "observed": 0.7056, "replicated": 0.6833, "p_value": 0.29}
    assert cells(Result({"checks": pd.DataFrame([check | OK])}, {}))[1:] == ["0.706", "0.683", ".29"]


def test_an_open_interval_ends_in_an_arrow_and_a_runaway_estimate_leaves_the_axis():
    frame = estimates(
        (1, 0.2, 0.6, 1.5), (2e9, NAN, 0.5, INF), participant=["1", "2"], status=["ok", "unreliable"]
    )
    (axes,) = ce.plot(Result({"parameters": frame}, {})).axes
    edge = axes.get_xlim()[1]
    arrows = [x for line in axes.lines if isinstance(line.get_marker(), Path) for x in line.get_xydata()]
    assert 1.5 < edge < 2
    assert np.array(arrows).tolist() == [[edge, 0]]
    assert drawn(axes) == {(edge, 0, ">", True), (1, 1, "o", False)}


def test_many_people_and_parameters_fit_a_page_with_nobody_left_out():
    values = np.random.default_rng(1).normal(size=44 * 12)
    frame = estimates(
        *((x, 1, x - 2, x + 2) for x in values),
        participant=np.repeat(np.arange(44), 12).astype(str),
        parameter=[f"theta[1,{k}]" for k in range(12)] * 44,
    )
    figure = ce.plot(Result({"parameters": frame}, {}))
    assert figure.get_figheight() < 9
    assert {point[0] for axes in figure.axes for point in drawn(axes)} == set(values)


def test_people_who_differ_in_method_keep_one_row_each():
    frame = pd.DataFrame(
        {"participant": np.tile(np.arange(44), 2).astype(str), "log_ml": -50.0, "error": 0.01}
    )
    frame = frame.assign(**OK | {"model": np.repeat(["A", "B"], 44), "method": ["smc"] + ["importance"] * 87})
    figure = ce.plot(Result({"evidence": frame}, {}))
    assert len(drawn(figure.axes[0])) == 88
    assert figure.get_figheight() < 9


def test_observed_variables_have_their_own_scales_and_single_choices_their_means():
    chance = np.repeat([0.2, 0.8], 20)
    choices = {"variable": "y", "estimate": chance, "observed": np.arange(40) % 4 > 0, "conf_high": 1}
    times = {"variable": "rt", "estimate": [400, 500, NAN], "observed": [450, 700, 0], "conf_high": 600}
    frame = pd.concat(map(pd.DataFrame, (choices, times))).astype({"observed": float})
    result = Result({"predictions": frame.assign(model="A", conf_low=0.0)}, {})
    y, rt = ce.plot(result).axes
    assert sorted(np.round(p[:2], 9).tolist() for p in drawn(y) if p[2] == "s") == [[0.2, 0.75], [0.8, 0.75]]
    assert {point[:2] for point in drawn(rt)} == {(400, 450), (500, 700)}
    assert "cover the observed value in 41 of 42 cases" in text.as_string(finding(result))


def recovered(true, **columns):
    return estimates(*((x, 0.1, x - 0.2, x + 0.2) for x in true), true_value=true, **columns)


def test_recovery_has_a_panel_and_a_scale_for_each_parameter_and_level():
    normal = np.linspace(-3, 3, 9)
    frames = [recovered(np.exp(normal), level="person"), recovered(normal, level="group")]
    frames[0].loc[0, ["estimate", "status"]] = 1e9, "unreliable"
    result = Result({"recovered": pd.concat(frames)}, {})
    people, group = ce.plot(result).axes
    assert [(x.get_title(), x.get_yscale(), x.get_xlim() == x.get_ylim()) for x in (people, group)] == [
        ("person, beta", "log", True),
        ("group, beta", "linear", True),
    ]
    assert [point for point in drawn(people) if point[3]] == [(np.exp(-3), people.get_ylim()[1], "^", True)]
    assert figures.available(result) == ["parameter_recovery"]  # maximum likelihood has no ranks


def test_uniform_ranks_stay_in_the_band_and_those_of_a_narrow_posterior_do_not():
    rng, frame = np.random.default_rng(1), recovered(np.zeros(200))
    narrow = Result({"recovered": frame.assign(rank=rng.beta(0.5, 0.5, 200))}, {})
    band, steps = ce.plot(narrow, figure="ranks").axes[0].patches
    low, high, counts = band.get_y(), band.get_y() + band.get_height(), steps.get_data().values
    uniform = rng.multinomial(200, np.full(len(counts), 1 / len(counts)), 5000)
    assert 0.95 <= ((low <= uniform) & (uniform <= high)).all(axis=1).mean() < 0.995
    assert counts.sum() == 200
    assert counts.max() > high
    chosen = Result(narrow.frames(), {"settings": {"parameters": {"beta": [0]}}})
    assert "need not be uniform" in words(ce.plot(chosen, figure="ranks"))


def test_the_table_and_finding_of_recovery_give_each_value_with_its_error():
    row = {"parameter": "rate", "n": 40, "correlation": 0.7318, "correlation_error": 0.073, "bias": -0.019}
    row |= {"bias_error": 0.024, "rmse": 0.154, "rmse_error": 0.014, "coverage": 0.9, "coverage_error": 0.042}
    result = Result({"parameter_recovery": pd.DataFrame([row | OK | {"status": "unreliable"}])}, {})
    assert " ".join(cells(result)) == "rate .73† .07 \N{MINUS SIGN}0.02† 0.02 0.15† 0.01 .90† .04"
    assert text.as_string(finding(result)) == (
        "On simulated data, the correlation of estimates with true values is .73 (SE .07) for rate†; "
        "the coverage of the 95% intervals is .90 (SE .04) for rate†."
    )
