"""Counts from proportions and a number of trials, as papers print them."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from cogeval.core.errors import InputError
from cogeval.reading.table import Table

HEADER = re.compile(r"(?i)(p|prop|proportion|pct|percent|percentage|%)(?:\s*[\s_.\-(]\s*|(?<=%))(.+?)\)?")
TOTALS = ("n", "trials", "n_trials", "total", "n_total")
DIGITS = np.arange(2, 8)  # to which a proportion may be rounded; spreadsheets drop the 0 of 0.50
SLACK = 1e-9  # for floating point
REMEDY = "name the columns p_A, p_B, ... after their categories, and give the number of trials in a column n"


def proportion_columns(table: Table) -> dict[str, str]:
    """The columns such as `p_A` or `P(A)`, each with the name in its header."""
    return {column: match[2] for column in table.columns if (match := HEADER.fullmatch(column))}


def total_columns(table: Table) -> list[str]:
    """The columns that may give each row's number of trials."""
    return list(filter(None, map(table.find, TOTALS)))


def counts_from(
    table: Table, columns: Mapping[str, str], categories: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """The counts nearest to the proportions in `columns`, which map to their categories; and notes."""
    totals, names = total_columns(table), list(columns.values())
    if len(totals) != 1:
        raise InputError(
            f"{table.name}: the proportions in {', '.join(columns)} need one column n with each row's number "
            f"of trials, but there is {' and '.join(totals) or 'none'}."
        )
    n = table.integers(totals[0], minimum=0)[:, None]
    shares, notes = _shares(table, list(columns), n[:, 0] > 0)
    if len(names) == 1 and len(categories) == 2:
        shares = np.column_stack([shares, 1 - shares])
        names += [name for name in categories if name not in names]
    low, high = _limits(shares, n)
    for row, index in np.argwhere(low > high)[:1]:
        column = list(columns)[index]
        raise table.error(
            row,
            column,
            f"no whole count out of {n[row, 0]} gives {table.text(column, required=False)[row]}. Check the "
            f"figure, and that {totals[0]!r} counts all the responses behind it",
        )
    spare, short = n[:, 0] - low.sum(axis=1), high.sum(axis=1) - n[:, 0]
    for row in np.flatnonzero((spare < 0) | (short < 0))[:1]:
        cause = f"no counts with these proportions add up to {n[row, 0]}"
        if others := [name for name in categories if name not in names]:
            cause += f". Give those of {', '.join(others)} too; transfer items have an empty category"
        raise table.error(row, next(iter(columns)), cause)
    if (uncertain := (spare > 0) & (short > 0) & ((high > low).sum(axis=1) > 1)).any():
        notes.append(
            f"The rounded proportions of {uncertain.sum()} rows fit several counts, up to "
            f"{(high - low)[uncertain].max()} apart. The nearest were taken; errors leave that out."
        )
    return pd.DataFrame(_nearest(shares * n, low, high, n), columns=names), notes


def _shares(table: Table, columns: list[str], tested: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The cells as proportions, and a note if only their size says that they are percentages."""
    texts = {c: pd.Series(table.text(c, required=False), dtype=object).fillna("") for c in columns}
    signed = np.column_stack([text.str.endswith("%") for text in texts.values()])
    # No proportion has thousands, so a comma is decimal, as it is between semicolons.
    bare = Table(table.name, {c: t.str.removesuffix("%") for c, t in texts.items()}, table.rows, str, ";")
    values = np.column_stack([bare.numbers(column, required=False, minimum=0) for column in columns])
    values[~tested] = 0
    sums = np.nansum(values, axis=1)
    percent = signed.any() or (sums.any() and np.median(sums[sums > 0]) > 2)
    shares = values / (100 if percent else 1)
    faults = {
        "the value is missing": np.isnan(values),
        "other cells have a % sign, but this one has none": signed.any() & ~signed & (values > 0),
        f"this is more than {'100%' if percent else '1'}": shares > 1 + SLACK,
    }
    for cause, faulty in faults.items():
        for row, index in np.argwhere(faulty)[:1]:
            raise table.error(row, columns[index], cause)
    unsaid = percent and not signed.any() and not re.match(r"(?i)pct|percent|%", columns[0])
    return shares, [f"The figures in {', '.join(columns)} were read as percentages."] * bool(unsaid)


def _limits(shares: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest count that rounds to each share.

    A share has as many digits as the longest, its zeros dropped, unless no count would then fit.
    """

    def within(digits: np.ndarray) -> np.ndarray:
        margin = 0.5 * 10.0**-digits + SLACK
        ends = np.ceil((shares - margin) * n), np.floor((shares + margin) * n)
        return np.clip(ends, 0, n).astype(np.int64)

    exact = np.array([np.abs(shares.round(digits) - shares) < SLACK for digits in DIGITS])
    own = np.where(exact.any(axis=0), DIGITS[exact.argmax(axis=0)], DIGITS[-1])
    strict = within(own.max())
    low, high = np.where(strict[0] <= strict[1], strict, within(own))
    return low, high


def _nearest(target: np.ndarray, low: np.ndarray, high: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Whole numbers within the limits that sum to n: a common shift, then the largest remainders."""
    below, above = -1.0 * n, 1.0 * n
    for _ in range(100):
        shift = (below + above) / 2
        shifted = np.clip(target + shift, low, high)
        enough = shifted.sum(axis=1, keepdims=True) >= n
        below, above = np.where(enough, below, shift), np.where(enough, shift, above)
    counts = np.floor(shifted).astype(np.int64)
    rank = (counts - shifted).argsort(axis=1, kind="stable").argsort(axis=1)
    return counts + (rank < n - counts.sum(axis=1, keepdims=True))
