"""How well fitting finds the values that data were simulated from."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.frames import doubts, labelled, stacked
from cogeval.core.seeds import derive_seed
from cogeval.evidence.problem import Settings
from cogeval.models.interface import Case
from cogeval.workflow import mle, posterior
from cogeval.workflow.results import ParameterRecovery
from cogeval.workflow.running import Run
from cogeval.workflow.simulation import Simulator

DRAWS, CHAINS, STARTS = 500, 4, 10
ENOUGH = 100  # fits, by default


def parameter_recovery(simulator: Simulator, count: int | None, method: str, run: Run) -> ParameterRecovery:
    model = simulator.model
    fits = len(simulator.experiment.groups[0].people) if model.people == "separate" else 1
    count = count or math.ceil(ENOUGH / fits)
    estimates = stacked(
        run.tasks(partial(_once, simulator, method, run.seed), range(1, count + 1), "Simulations")
    )
    keys = [
        key for key in ("dataset", "condition", "model", "method", "level", "parameter") if key in estimates
    ]
    groups = estimates.groupby(keys, sort=False)
    rows = [dict(zip(keys, where, strict=True)) | _summary(own) for where, own in groups]
    tables = {"parameter_recovery": pd.DataFrame(rows), "recovered": estimates}
    return ParameterRecovery(tables, simulator.record(run.seed, method=method, simulations=count))


def _once(simulator: Simulator, method: str, seed: int, number: int) -> pd.DataFrame:
    """One simulated experiment's estimates beside the true values."""
    model, run = simulator.model, Run(derive_seed(seed, number), 1)
    tables = simulator.tables(run.seed)
    data = simulator.experiment.data(tables["responses"])
    applied = model.apply(data, simulator.name, run.seed, Settings.tolerance)
    truth = tables["true_parameters"]
    owners = zip(
        *(truth[key] if key in truth else [None] * len(truth) for key in ("condition", "participant")),
        strict=True,
    )
    known = {
        (*(x or None for x in owner), name): value
        for owner, name, value in zip(owners, truth["parameter"], truth["value"], strict=True)
    }
    (found,) = run.each(partial(_estimates, method, known, run), [(applied, applied.cases)], "Fits")
    frame = stacked(found)
    frame.insert(frame.columns.get_loc("method"), "simulation", number)
    frame.insert(frame.columns.get_loc("method"), "model", simulator.name)
    return frame


def _estimates(method: str, known: dict[Any, float], run: Run, case: Case) -> pd.DataFrame:
    seed, pieces = run.seed_for(case.labels), []
    if method == "mle":
        frames, summaries = [None], [mle.maximise(case, STARTS, np.random.default_rng(seed))[0]]
    else:
        frames, reasons = posterior.sample(case, DRAWS, CHAINS, seed)
        summaries = [
            posterior.summary(x, case.free, CHAINS).drop(columns=["rhat", "ess"]).assign(**doubts(reasons))
            for x in frames
        ]
    for owner, (labels, draws, summary) in enumerate(zip(case.owners, frames, summaries, strict=True)):
        true = [
            known.get((labels.get("condition"), labels.get("participant"), x), math.nan)
            for x in summary["parameter"]
        ]
        summary.insert(summary.columns.get_loc("estimate"), "true_value", true)
        summary = summary.dropna(subset="true_value")
        if draws is not None:  # ties, as at a point mass, are broken at random
            gaps = draws[summary["parameter"]].to_numpy(float) - summary["true_value"].to_numpy()
            ties = np.random.default_rng(seed).random(len(summary)) * (gaps == 0).mean(axis=0)
            summary.insert(summary.columns.get_loc("status"), "rank", (gaps < 0).mean(axis=0) + ties)
        if len(frames) > 1:
            summary.insert(1, "level", "person" if owner else "group")
        pieces.append(labelled(summary, labels))
    return stacked(pieces)


def _summary(rows: pd.DataFrame) -> dict[str, Any]:
    """Errors are by the jackknife: over fits, or over experiments where people share a hierarchy."""
    true, found = rows["true_value"].to_numpy(float), rows["estimate"].to_numpy(float)
    covered = (rows["conf_low"] - 1e-12 <= true) & (true <= rows["conf_high"] + 1e-12)
    x, y = true - np.median(true), found - np.median(found)
    terms = np.c_[np.ones(len(x)), x, y, x * x, y * y, x * y, found - true, (found - true) ** 2, covered]
    sums = (
        pd.DataFrame(terms)
        .groupby(rows["simulation"].to_numpy() if "level" in rows else np.arange(len(x)))
        .sum()
        .to_numpy()
    )
    with np.errstate(all="ignore"):
        _, x, y, xx, yy, xy, bias, square, coverage = (
            own := (sums.sum(axis=0) - np.vstack([0 * sums[0], sums])).T
        ) / own[0]
        statistics = {
            "correlation": (xy - x * y) / np.sqrt((xx - x * x) * (yy - y * y)),
            "bias": bias,
            "rmse": np.sqrt(square),
            "coverage": coverage,
        }
    summary: dict[str, Any] = {"n": len(rows)}
    for name, values in statistics.items():
        error = math.sqrt((len(sums) - 1) * np.var(values[1:])) if len(sums) > 1 else math.nan
        summary |= {name: values[0], f"{name}_error": error}
    if not summary["coverage_error"] > 0:  # all or none were covered: as if half a fit had gone the other way
        summary["coverage_error"] = math.sqrt(0.5) / len(rows)
    doubted = rows.loc[rows["status"] != "ok", "reason"]
    reasons = [f"{len(doubted)} of {len(rows)} estimates are unreliable. {x}" for x in doubted[:1]]
    return summary | doubts(reasons)
