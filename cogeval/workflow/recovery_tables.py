"""From the marginal likelihoods of simulated experiments to recovery, power and calibration."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from cogeval.core.frames import Tables, doubts
from cogeval.evidence.validation import NOT_APPLICABLE

BINS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])  # inner edges, for the calibration of probabilities
NULL_DRAWS = 2000
TIE = 1e-9

Row = dict[str, Any]


def recovery_tables(simulations: pd.DataFrame, threshold: float, stated: Sequence[str], seed: int) -> Tables:
    """`stated` are the models whose true values did not all come from their priors."""
    keys = [key for key in ("dataset", "condition", "participants") if key in simulations]
    rows: dict[str, list[Row]] = {"recovery": [], "power": [], "calibration": []}
    conditions = simulations.groupby(keys[:-1], sort=False).ngroup()
    for where, runs in simulations.iloc[conditions.argsort(kind="stable")].groupby(keys, sort=False):
        labels = dict(zip(keys, where, strict=True))
        for truth, own in runs.groupby("true_model", sort=False):
            first, status = labels | {"true_model": truth}, doubts(_unreliable(own))
            rows["recovery"] += [first | row | status for row in _recovery(own)]
            rows["power"].append(first | _power(own, threshold) | status)
        rows["calibration"] += [labels | row for row in _calibration(runs, stated, seed)]
    return {name: pd.DataFrame(own) for name, own in rows.items()} | {"simulations": simulations}


def _recovery(runs: pd.DataFrame) -> Iterator[Row]:
    """How often each model won on one true model's data. Ties are shared."""
    best = runs["probability"] > runs.groupby("simulation")["probability"].transform("max") - TIE
    won = best / best.groupby(runs["simulation"]).transform("sum")
    for model, own in won.groupby(runs["model"], sort=False):
        yield {"model": model} | _share(own.sum(), len(own))


def _power(runs: pd.DataFrame, threshold: float) -> Row:
    """How often the true model's Bayes factor over its best rival reaches the threshold, or its inverse."""
    log_ml, truth = (
        runs.pivot(index="simulation", columns="model", values="log_ml"),
        runs["true_model"].iloc[0],
    )
    lead, n = log_ml[truth] - log_ml.drop(columns=truth).max(axis=1, skipna=False), len(log_ml)
    row: Row = {"threshold": threshold, "n": n}
    for name, log_bf in (("compelling", lead), ("misleading", -lead)):
        count = int((log_bf > np.log(threshold) - TIE).sum())
        # Agresti and Coull's (1998) error, since none out of n does not show that a share is 0.
        centre = (count + 2) / (n + 4)
        row |= {name: count / n, f"{name}_error": np.sqrt(centre * (1 - centre) / (n + 4))}
    return row


def _calibration(runs: pd.DataFrame, stated: Sequence[str], seed: int) -> Iterator[Row]:
    """Whether a model's probability matches how often it was the true one."""
    for model, own in runs.groupby("model", sort=False):
        chance, true = own["probability"].to_numpy(), (own["true_model"] == model).to_numpy()
        test: Row
        if stated:
            reason = (
                f"The true values of {', '.join(stated)} were given, and model probabilities are calibrated"
                " only for values drawn from the priors. Leave out `parameters` to test them."
            )
            test = {"p_value": np.nan, "status": NOT_APPLICABLE, "reason": reason}
        else:
            p_value = calibration_test(chance, true, np.random.default_rng(seed))
            test = {"p_value": p_value} | doubts(_unreliable(runs))
        bins = np.searchsorted(BINS, chance)
        for inside in (bins == k for k in np.unique(bins)):
            row = {"model": model, "probability": chance[inside].mean()}
            yield row | _share(true[inside].sum(), inside.sum()) | test


def _share(successes: float, n: int) -> dict[str, float]:
    """With the Clopper-Pearson interval."""
    share = successes / n
    return {
        "n": n,
        "estimate": share,
        "error": np.sqrt(share * (1 - share) / n),
        "conf_low": special.betaincinv(successes, n - successes + 1, 0.025) if successes else 0.0,
        "conf_high": special.betaincinv(successes + 1, n - successes, 0.975) if successes < n else 1.0,
    }


def _unreliable(runs: pd.DataFrame) -> list[str]:
    reasons = runs.loc[runs["status"] != "ok", "reason"]
    return (
        [f"{len(reasons)} of {len(runs)} marginal likelihoods are unreliable. {reasons.iloc[0]}"]
        if len(reasons)
        else []
    )


def calibration_test(chance: np.ndarray, true: np.ndarray, rng: np.random.Generator) -> float:
    """A Monte Carlo p value for bias in `chance`, or too much or little confidence (Spiegelhalter's z)."""
    contrasts = np.stack([np.ones(len(chance)), 1 - 2 * chance], axis=1)
    scales = np.sqrt(chance * (1 - chance) @ contrasts**2) + 1e-12

    def statistic(outcomes: np.ndarray) -> float:
        return np.abs((outcomes - chance) @ contrasts / scales).max()

    null = np.array([statistic(rng.random(len(chance)) < chance) for _ in range(NULL_DRAWS)])
    return float((1 + np.sum(null >= statistic(true) - 1e-9)) / (1 + NULL_DRAWS))
