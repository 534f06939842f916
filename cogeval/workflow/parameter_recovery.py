"""How well fitting finds the values that data were simulated from."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.errors import InputError
from cogeval.core.frames import doubts, labelled, stacked
from cogeval.core.seeds import derive_seed
from cogeval.evidence.problem import Settings
from cogeval.models.interface import Case
from cogeval.prediction.model import visible_sum
from cogeval.reading.table import cell_text
from cogeval.workflow import mle, posterior
from cogeval.workflow.results import ParameterRecovery
from cogeval.workflow.running import Run
from cogeval.workflow.simulation import Simulator

DRAWS, CHAINS, STARTS = 500, 4, 10
ENOUGH = 100  # fits, by default
OWNER = ["condition", "participant"]


def parameter_recovery(simulator: Simulator, count: int | None, method: str, run: Run) -> ParameterRecovery:
    fits = len(simulator.experiment.groups[0].people) if simulator.model.people == "separate" else 1
    count = count or math.ceil(ENOUGH / fits)
    found = stacked(
        run.tasks(partial(_once, simulator, method, run.seed), range(1, count + 1), "Simulations")
    )
    if found.empty:
        raise InputError(f"{simulator.name} has no free parameter to recover.")
    keys = [key for key in ("dataset", "condition", "model", "method", "level", "parameter") if key in found]
    rows = [
        dict(zip(keys, where, strict=True)) | _summary(own) for where, own in found.groupby(keys, sort=False)
    ]
    tables = {"parameter_recovery": pd.DataFrame(rows), "recovered": found}
    return ParameterRecovery(tables, simulator.record(run.seed, method=method, simulations=count))


def _once(simulator: Simulator, method: str, seed: int, number: int) -> pd.DataFrame:
    """One simulated experiment's estimates beside the true values."""
    run = Run(derive_seed(seed, number), workers=1)
    tables = simulator.tables(run.seed)
    data = simulator.experiment.data(tables["responses"])
    applied = simulator.model.apply(data, simulator.name, run.seed, Settings.tolerance)
    truth = tables["true_parameters"].reindex(columns=[*OWNER, "parameter", "value"])
    known = {(*map(cell_text, key),): value for *key, value in truth.itertuples(index=False)}
    (found,) = run.each(partial(_estimates, method, known, run), [(applied, applied.cases)], "Fits")
    frame = stacked(found)
    frame.insert(frame.columns.get_loc("method"), "simulation", number)
    frame.insert(frame.columns.get_loc("method"), "model", simulator.name)
    return frame


def _estimates(method: str, known: Mapping[tuple[str, ...], float], run: Run, case: Case) -> pd.DataFrame:
    rng, pieces = np.random.default_rng(seed := run.seed_for(case.labels)), []
    frames, reasons = ([None], []) if method == "mle" else posterior.sample(case, DRAWS, CHAINS, seed)
    for owner, (labels, draws) in enumerate(zip(case.owners, frames, strict=True)):
        if draws is None:
            rows = mle.maximise(case, STARTS, rng)[0]
        else:
            rows = (
                posterior.summary(draws, case.free, CHAINS)
                .drop(columns=["rhat", "ess"])
                .assign(**doubts(reasons))
            )
        who = [labels.get(key, "") for key in OWNER]
        true = [known.get((*who, name), math.nan) for name in rows["parameter"]]
        rows.insert(rows.columns.get_loc("estimate"), "true_value", true)
        rows = rows.dropna(subset="true_value")  # as a Stan program's transformed parameters have none
        if draws is not None:  # ties, as at a point mass, are broken at random
            gaps = draws[rows["parameter"]].to_numpy(float) - rows["true_value"].to_numpy()
            rank = (gaps < 0).mean(axis=0) + rng.random(len(rows)) * (gaps == 0).mean(axis=0)
            rows.insert(rows.columns.get_loc("status"), "rank", rank)
        if len(frames) > 1:
            rows.insert(1, "level", "person" if owner else "group")
        pieces.append(labelled(rows, labels))
    return stacked(pieces)


@np.errstate(all="ignore")
def _summary(rows: pd.DataFrame) -> dict[str, Any]:
    """Errors are by the jackknife: over fits, or over experiments where people share a hierarchy."""
    true, found = rows["true_value"].to_numpy(float), rows["estimate"].to_numpy(float)
    covered = (rows["conf_low"] - 1e-12 <= true) & (true <= rows["conf_high"] + 1e-12)
    x, y = true - np.median(true), found - np.median(found)
    terms = np.c_[np.ones(len(x)), x, y, x * x, y * y, x * y, found - true, (found - true) ** 2, covered]
    units = rows["simulation"].to_numpy() if "level" in rows else np.arange(len(x))
    sums = pd.DataFrame(terms).groupby(units).sum().to_numpy()
    totals = np.vstack([sums.sum(axis=0), visible_sum(sums, "loo-coverage")])  # of all, then of all but each
    x, y, xx, yy, xy, bias, square, coverage = totals.T[1:] / totals.T[0]
    correlation = (xy - x * y) / np.sqrt((xx - x * x) * (yy - y * y))
    summary: dict[str, Any] = {"n": len(rows)}
    for name, values in {
        "correlation": correlation,
        "bias": bias,
        "rmse": square**0.5,
        "coverage": coverage,
    }.items():
        summary |= {name: values[0], f"{name}_error": np.sqrt((len(sums) - 1) * np.var(values[1:]))}
    if summary["coverage_error"] == 0:  # all or none were covered: as if half a fit had gone the other way
        summary["coverage_error"] = math.sqrt(0.5) / len(rows)
    doubted = rows.loc[rows["status"] != "ok", "reason"]
    return summary | doubts(
        [f"{len(doubted)} of {len(rows)} estimates are unreliable. {x}" for x in doubted[:1]]
    )
