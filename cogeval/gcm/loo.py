"""Leave-one-out cross-validation by Pareto-smoothed importance sampling, with paired differences."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from cogeval.evidence.diagnostics import effective_size
from cogeval.gcm.parameters import doubts, joined
from cogeval.gcm.predictive import Fitted


def loo_table(fits: Iterable[tuple[dict[str, Any], Fitted, list[str]]], unit: str) -> pd.DataFrame:
    """A row for each fit, given with its labels and its reasons for doubt.

    Where several models were fitted to the same responses, `difference` is each one's elpd less the best's.
    """
    rows: list[dict[str, Any]] = []
    rivals: dict[tuple[Any, ...], list[Any]] = {}
    for labels, fitted, reasons in fits:
        log_likelihoods, times = fitted.pointwise(unit)
        elpd, shape, used = _pointwise(log_likelihoods.reshape(len(times), *fitted.chains), times)
        if not (worst := shape.max(initial=0)) <= min(0.7, 1 - 1 / np.log10(len(fitted.draws))):
            reasons = [*reasons, f"One {unit} sways the fit too much for PSIS (Pareto k {worst:.2f})."]
        row = {**labels, "unit": unit, "elpd": times @ elpd, "error": _error(elpd, times)}
        rows.append(row | {"p_loo": times @ used, "pareto_k": worst} | doubts(reasons))
        rivals.setdefault((labels.get("condition"), labels.get("participant")), []).append(
            (rows[-1], elpd, times)
        )
    for group in (group for group in rivals.values() if len(group) > 1):
        best = max(group, key=lambda entry: entry[0]["elpd"])[1]
        for row, elpd, times in group:
            row |= {"difference": times @ (elpd - best), "difference_error": _error(elpd - best, times)}
    return joined([{"loo": pd.DataFrame(rows)}])["loo"]


def _pointwise(log_likelihoods: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For observations x chains x draws: each one's elpd, Pareto k and effective number of parameters."""
    flat = log_likelihoods.reshape(len(times), np.prod(log_likelihoods.shape[1:]))
    lowest = flat.min(axis=1)
    elpd = lowest - np.log(np.exp(lowest[:, None] - flat).mean(axis=1))
    shape, used = np.zeros((2, len(times)))
    # Weights that hardly vary, or whose largest ones are tied, have no tail to smooth.
    tailed = (flat.std(axis=1) > 1e-3) & (np.quantile(flat, 0.01, axis=1) > lowest)
    if tailed.any():
        efficiency = min(1, effective_size(np.tensordot(times, log_likelihoods, 1)) / flat.shape[1])
        found = array_stats.loo(log_likelihoods[tailed], r_eff=max(efficiency, 0.1))
        elpd[tailed], shape[tailed], used[tailed] = found
    return elpd, shape, used


def _error(values: np.ndarray, times: np.ndarray) -> float:
    """Of the sum of the values, each taken so many times."""
    total = times.sum()
    return (
        float(np.sqrt(times @ (values - times @ values / total) ** 2 * total / (total - 1)))
        if total > 1
        else np.nan
    )
