"""What comparisons of models make of data that were simulated from each."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from cogeval.core.frames import doubts
from cogeval.core.seeds import derive_seed
from cogeval.evidence.comparison import summed_over_people
from cogeval.evidence.problem import Settings
from cogeval.workflow.evidence import Rivals
from cogeval.workflow.recovery_result import Recovery
from cogeval.workflow.running import Run
from cogeval.workflow.simulation import Simulator

BINS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])  # inner edges, for the calibration of probabilities
NULL_DRAWS = 2000
SETTINGS = Settings(tolerance=0.05)


def model_recovery(rivals: Mapping[str, Simulator], count: int, method: str | None, run: Run) -> Recovery:
    tasks = [(name, i + 1, derive_seed(run.seed, name, i)) for i in range(count) for name in rivals]
    runs = pd.concat(run.tasks(partial(_once, rivals, method), tasks, "Simulations"), ignore_index=True)
    record = next(iter(rivals.values())).record(
        run.seed, method="/".join(runs["method"].unique()), simulations=count
    )
    record["settings"]["models"] = {name: rival.model.spec() for name, rival in rivals.items()}
    return Recovery(recovery_tables(runs, run.seed), record)


def _once(rivals: Mapping[str, Simulator], method: str | None, task: tuple[str, int, int]) -> pd.DataFrame:
    """Every model's marginal likelihood of one simulated experiment, over all its people."""
    truth, number, seed = task
    responses = rivals[truth].tables(seed)["responses"]
    data = {name: (rival.model, rival.experiment.data(responses)) for name, rival in rivals.items()}
    run = Run(seed, 1)
    everyone = Rivals(run.apply(data, SETTINGS.tolerance), SETTINGS, run)
    if number == 1:
        everyone.check()
    frame = pd.concat(map(summed_over_people, everyone.evidence(method)), ignore_index=True)
    frame = frame.assign(
        dataset=next(iter(rivals.values())).experiment.name, true_model=truth, simulation=number
    )
    frame["probability"] = frame.groupby(_keys(frame))["log_ml"].transform(special.softmax)
    columns = [
        "true_model",
        "simulation",
        "model",
        "method",
        "log_ml",
        "error",
        "probability",
        "status",
        "reason",
    ]
    return frame[[*_keys(frame), *columns]]


def _keys(frame: pd.DataFrame) -> list[str]:
    return [key for key in ("dataset", "condition") if key in frame]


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


def recovery_tables(simulations: pd.DataFrame, seed: int) -> dict[str, pd.DataFrame]:
    """How often each model won, and whether its probability matches how often it was the true one."""
    keys = _keys(simulations)
    experiment = [simulations[key] for key in (*keys, "true_model", "simulation")]
    best = simulations["probability"] > simulations["probability"].groupby(experiment).transform("max") - 1e-9
    simulations = simulations.assign(won=best / best.groupby(experiment).transform("sum"))
    recovery, calibration = [], []
    for where, runs in simulations.groupby(keys, sort=False):
        labels = dict(zip(keys, where, strict=True))
        for (truth, model), own in runs.groupby(["true_model", "model"], sort=False):
            status = doubts(_unreliable(runs[runs["true_model"] == truth]))
            recovery.append(
                labels | {"true_model": truth, "model": model} | _share(own["won"].sum(), len(own)) | status
            )
        for model, own in runs.groupby("model", sort=False):
            chance, true = own["probability"].to_numpy(), (own["true_model"] == model).to_numpy()
            test = {"p_value": calibration_test(chance, true, np.random.default_rng(seed))} | doubts(
                _unreliable(runs)
            )
            bins = np.searchsorted(BINS, chance)
            for inside in (bins == k for k in np.unique(bins)):
                row = {"model": model, "probability": chance[inside].mean()}
                calibration.append(labels | row | _share(true[inside].sum(), inside.sum()) | test)
    tables = {"recovery": pd.DataFrame(recovery), "calibration": pd.DataFrame(calibration)}
    return tables | {"simulations": simulations.drop(columns="won")}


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
