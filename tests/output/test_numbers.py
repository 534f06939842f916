import math
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cogeval.output import numbers

NAN, INF = math.nan, math.inf


def typed(text):
    if not isinstance(text, str):
        text = "".join("^" * (span.style == "super") + span.text for span in text)
    return text.replace(numbers.MINUS, "-").replace(numbers.TIMES, "x")


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [
        (-70.359984, 0.0012, ("-70.360", "0.001")),
        (-70.359984, 0.0096, ("-70.36", "0.01")),
        (-70.359984, 0.4, ("-70.4", "0.4")),
        (-173.2, 92, ("-170", "90")),
        (12, 400, ("0", "400")),
        (-70.359984, 1e-9, ("-70.360", "< 0.001")),
        (-0.0002, 0.01, ("0.00", "0.01")),
        (2.5, 0, ("2.500", "0")),
        (2.5, NAN, ("2.500", "—")),
        (2.7, INF, ("3", "∞")),
        (-INF, 0, ("-∞", "0")),
        (NAN, NAN, ("—", "—")),
    ],
)
def test_the_error_sets_the_digits(value, error, expected):
    assert (typed(numbers.fixed(value, numbers.decimals(error))), numbers.standard_error(error)) == expected


@settings(derandomize=True)
@given(st.floats(-1e7, 1e7), st.floats(1e-3, 1e4))
def test_rounding_shows_no_digit_below_the_error_and_costs_less_than_it(value, error):
    text = typed(numbers.fixed(value, numbers.decimals(error)))
    assert abs(float(text) - value) <= 0.53 * error
    assert float(text) == 0 or 10.0 ** Decimal(text).normalize().as_tuple().exponent > error / 10


@pytest.mark.parametrize(
    ("log_bf", "error", "expected"),
    [
        (math.log(17.25888), 0.0001, "17.3"),
        (math.log(17.25888), 0.1, "17"),
        (math.log(4.394), 0, "4.39"),
        (math.log(440), 0.3, "400"),
        (math.log(999.9), 0.001, "1.00 x 10^3"),
        (-6.864510, 0.001, "0.00104"),
        (-12.838488, 0.01, "2.66 x 10^-6"),
        (0, 0, "1.00"),
        (1e6, 0.001, "3.03 x 10^434294"),
        (-1e6, NAN, "3.30 x 10^-434295"),
        (25, 2, "≈ 10^11"),
        (-400, 90, "≈ 10^-170"),
        (INF, 0, "—"),
        (NAN, NAN, "—"),
    ],
)
def test_bayes_factors(log_bf, error, expected):
    assert typed(numbers.bayes_factor(log_bf, error)) == expected


@settings(derandomize=True)
@given(st.floats(-12, 12) | st.floats(-1e6, 1e6), st.floats(0, 0.499))
def test_a_printed_bayes_factor_is_positive_and_right(log_bf, error):
    printed = Decimal(typed(numbers.bayes_factor(log_bf, error)).replace(" x 10^", "e"))
    assert abs(float(printed.ln()) - log_bf) <= max(0.006, 0.7 * error)


@pytest.mark.parametrize(
    ("value", "places", "expected"),
    [(0, 3, "< .001"), (0.0004, 3, "< .001"), (0.0432, 3, ".043"), (1, 3, "> .999"), (0.97, 0, "> .9")],
)
def test_probabilities_never_print_as_certain(value, places, expected):
    assert numbers.probability(value, places) == expected


@pytest.mark.parametrize(
    ("log_bf", "error", "expected"),
    [(1, 0.1, "A"), (-1, NAN, "B"), (0.15, 0.1, "neither"), (0, NAN, "neither")],
)
def test_the_direction_is_named_only_beyond_doubt(log_bf, error, expected):
    assert numbers.favoured("A", "B", log_bf, error) == expected
