"""Leave-one-out cross-validation by Pareto-smoothed importance sampling, with paired differences."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from cogeval.core.frames import Tables, doubts
from cogeval.evidence.diagnostics import effective_size
from cogeval.evidence.observations import Observations
from cogeval.evidence.problem import NotApplicableError
from cogeval.evidence.proposal import log_sum
from cogeval.evidence.validation import NOT_APPLICABLE
from cogeval.models.interface import Fitted

MIN_SPREAD = 20  # times the largest weight that the sum must be, where no tail can be fitted
UNPAIRED = (
    "No difference is given, as the rivals are not known to describe the same observations in one order."
)


def loo_tables(fitted: Fitted, unit: str, chains: int, reasons: Sequence[str]) -> Tables:
    """One fit's row of `loo`, and its rows of `pointwise`."""
    try:
        log_likelihoods, rows, times, observations, doubted = fitted.pointwise(unit)
    except NotApplicableError as error:
        row = {"unit": unit} | dict.fromkeys(["elpd", "error", "p_loo", "pareto_k"], math.nan)
        return {"loo": pd.DataFrame([row | {"status": NOT_APPLICABLE, "reason": str(error)}])}
    reasons = [*reasons, *doubted]
    count, draws = log_likelihoods.shape
    by_chain = log_likelihoods.reshape(count, chains, draws // chains)
    elpd, shape, used = (x[rows] for x in _pointwise(by_chain, np.bincount(rows, times, count)))
    if not (worst := shape.max(initial=0)) <= min(0.7, 1 - 1 / np.log10(draws)):
        reasons = [*reasons, f"One {unit} sways the fit too much for PSIS (Pareto k {worst:.2f})."]
    row = {"unit": unit, "elpd": times @ elpd, "error": _error(elpd, times), "p_loo": times @ used}
    record = {"data_hash": str(observations)} if observations else {}
    each = {"unit": unit, "observation": np.arange(len(rows)) + 1, "n": times.astype(np.int64), "elpd": elpd}
    return {
        "loo": pd.DataFrame([row | {"pareto_k": worst} | doubts(reasons) | record]),
        "pointwise": pd.DataFrame(each | {"pareto_k": shape}),
    }


def with_differences(tables: Tables) -> Tables:
    """Where several models were fitted to the same observations, each one's elpd less the best's."""
    if "pointwise" not in tables or tables["loo"]["model"].nunique() < 2:
        return tables
    loo, pointwise = tables["loo"].copy(), tables["pointwise"]
    keys = [key for key in ("condition", "participant", "unit") if key in loo]
    each = dict(iter(pointwise.fillna(dict.fromkeys(keys, "")).groupby([*keys, "model"], sort=False)))
    for where, rivals in loo.dropna(subset="elpd").fillna(dict.fromkeys(keys, "")).groupby(keys, sort=False):
        own = {row: each.get((*where, model), pointwise[:0]) for row, model in rivals["model"].items()}
        best = own[leader := rivals["elpd"].idxmax()]
        if not _same_observations(rivals):
            loo.loc[rivals.index, "note"] = UNPAIRED
        elif len(own) > 1 and all(np.array_equal(x["n"], best["n"]) for x in own.values()):
            for row, frame in own.items():
                gaps, times = frame["elpd"].to_numpy() - best["elpd"].to_numpy(), best["n"].to_numpy()
                loo.loc[row, ["difference", "difference_error"]] = times @ gaps, _error(gaps, times)
                if loo.at[leader, "status"] != "ok" and loo.at[row, "status"] == "ok":
                    doubt = f"The difference is from {loo.at[leader, 'model']}, which is unreliable."
                    loo.loc[row, ["status", "reason"]] = "unreliable", doubt
    return tables | {"loo": loo}


def _same_observations(rivals: pd.DataFrame) -> bool:
    """Models without a record leave out the same things in the same order."""
    records = [Observations.parse(text) for text in rivals.get("data_hash", ()) if isinstance(text, str)]
    differ = any(a.difference(b) for a, b in itertools.combinations(records, 2))
    return len(records) in (0, len(rivals)) and not differ


def _pointwise(log_likelihoods: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For observations x chains x draws: each one's elpd, Pareto k and effective number of parameters."""
    flat = log_likelihoods.reshape(len(times), np.prod(log_likelihoods.shape[1:]))
    lowest = flat.min(axis=1)
    weights = np.exp(lowest[:, None] - flat).sum(axis=1)  # relative to the largest
    elpd, draws = lowest - np.log(weights / flat.shape[1]), flat.shape[1]
    shape, used = np.where(weights > MIN_SPREAD, 0, np.inf), log_sum(flat.T) - math.log(draws) - elpd
    efficiency = np.clip(effective_size(np.tensordot(times, log_likelihoods, 1)) / draws, 0.1, 1)
    # There is no tail to smooth where weights hardly vary, or are tied at its ends, as at a point mass.
    length = min(draws / 5, 3 * math.sqrt(draws / efficiency))
    top, quartile, cutoff = np.quantile(flat, [0.01, 0.78 * length / draws, 0.98 * length / draws], axis=1)
    if (tailed := (flat.std(axis=1) > 1e-3) & (top > lowest) & (quartile < cutoff)).any():
        elpd[tailed], shape[tailed], used[tailed] = array_stats.loo(log_likelihoods[tailed], r_eff=efficiency)
    return elpd, shape, used


def _error(values: np.ndarray, times: np.ndarray) -> float:
    """Of the sum of the values, each taken so many times."""
    if (total := times.sum()) < 2:
        return math.nan
    return math.sqrt(times @ (values - times @ values / total) ** 2 * total / (total - 1))
