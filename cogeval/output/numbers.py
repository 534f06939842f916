"""Numbers as publication tables print them: no digit that the error does not support.

The R script follows the same rules, which docs/formats.md states. Both round with C's `printf`.
"""

import math

from cogeval.output.text import Span, Text

MISSING = "—"
MINUS = "\N{MINUS SIGN}"
TIMES = "\N{MULTIPLICATION SIGN}"
DIGITS = 3
INTERVAL_WIDTH = 3.92  # of a 95% interval, in standard errors
MAX_ZEROS = 5  # that rounding leaves at the end of a number, before it takes an exponent


def place(error: float) -> int:
    """The decimal place of the first digit of `error`: 2 for 0.03, -1 for 40."""
    return -int(f"{error:.0e}".partition("e")[2])


def decimals(error: float, digits: int = DIGITS) -> int:
    """How many decimals `error` supports, up to `digits`; negative means tens, hundreds and so on."""
    if not error > 0:
        return min(DIGITS, digits)
    return 0 if math.isinf(error) else min(place(error), digits)


def interval_error(estimate: float, error: float, low: float, high: float) -> float:
    """The error that sets the digits of an estimate whose interval may be skewed or open.

    It is the standard error, unless there is none or the interval is far narrower than that implies.
    """
    arms = [arm for arm in (estimate - low, high - estimate) if math.isfinite(arm)]
    implied = 2 * sum(arms) / len(arms) / INTERVAL_WIDTH if arms else math.nan
    if math.isinf(high - low) and not implied > 0:  # nothing but the first digit is worth showing
        implied = abs(estimate)
    return error if 0 < error <= 2 * implied or not implied > 0 else implied


def nonzero(value: float, places: int, digits: int) -> int:
    """`places`, or as many more as keep the first digit of `value`."""
    return max(places, decimals(abs(value), digits)) if 0 < abs(value) < math.inf else places


def significant(value: float, digits: int) -> str:
    """Three significant digits, for a statistic of any size that has no error."""
    return fixed(value, max(0, decimals(abs(value) / 100, digits)) if value else 0)


def fixed(value: float, places: int, proportion: bool = False) -> str:
    """`value` rounded to `places`. APA style drops the leading zero of a proportion."""
    if math.isnan(value):
        return MISSING
    size = abs(value)
    if math.isinf(value):
        text = "∞"
    elif places >= 0:
        text = f"{size:.{places}f}"
    else:
        head = f"{size / 10.0**-places:.0f}"
        text = (head + "0" * -places).lstrip("0") or "0"
        if -places > MAX_ZEROS and text != "0":
            text = f"{float(text):.{len(head) - 1}e}"
    sign = MINUS if value < 0 and text.strip("0.") else ""
    return sign + (text[1:] if proportion and text.startswith("0.") else text)


def standard_error(error: float, digits: int = DIGITS, proportion: bool = False) -> str:
    """The first digit of `error`."""
    if error == 0:
        return "0"
    if math.isfinite(error) and place(error) > digits:
        return f"< {fixed(10.0**-digits, digits, proportion)}"
    return fixed(error, decimals(error, digits), proportion)


def interval(low: str, high: str) -> str:
    """Two rounded ends in brackets, or with a parenthesis where the interval is open."""
    if MISSING in (low, high):
        return MISSING
    return f"{'(' if '∞' in low else '['}{low}, {high}{')' if '∞' in high else ']'}"


def probability(value: float, places: int = DIGITS) -> str:
    """A probability or p value, which never prints as 0 or 1."""
    places = max(1, places)
    text, least = fixed(value, places, True), 10.0**-places
    if text == fixed(0, places, True):
        return f"< {fixed(least, places, True)}"
    return f"> {fixed(1 - least, places, True)}" if text == fixed(1, places) else text


def bayes_factor(log_bf: float, error: float) -> Text:
    """The Bayes factor, from its logarithm alone so that it never overflows."""
    if not math.isfinite(log_bf):
        return (Span(MISSING),)
    log10 = log_bf / math.log(10)
    if error >= 0.5:  # not even the first digit is known
        return Span("≈ 10"), Span(fixed(log10, decimals(error / math.log(10), 0)), "super")
    exponent = math.floor(log10)
    exact = 10 ** (log10 - exponent)
    places = decimals(exact * error, 2)
    mantissa, _, carry = f"{exact:.{places}e}".partition("e")
    exponent += int(carry)
    if -3 <= exponent <= 2:
        return (Span(fixed(float(mantissa) * 10.0**exponent, max(0, places - exponent))),)
    return Span(f"{mantissa} {TIMES} 10"), Span(fixed(exponent, 0), "super")


def favoured(
    model: str, baseline: str, log_bf: float, error: float, neither: str = "neither", missing: str = MISSING
) -> str:
    """The model that a Bayes factor favours, if its error leaves no doubt about the direction."""
    if math.isnan(log_bf):
        return missing
    if log_bf == 0 or abs(log_bf) <= 2 * error:
        return neither
    return model if log_bf > 0 else baseline


def plain(value: float) -> str:
    """A count or a setting, which has no error."""
    if not math.isfinite(value) or float(value).is_integer():
        return fixed(value, 0)
    return f"{value:.6g}".replace("-", MINUS)
