"""Data drawn from a model, and what comparisons of models make of such data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from cogeval.core.arguments import as_int
from cogeval.core.errors import InputError
from cogeval.core.seeds import derive_seed
from cogeval.evidence.methods import Settings, estimate
from cogeval.evidence.problem import Estimate
from cogeval.gcm.data import CategoryData, Sample
from cogeval.gcm.likelihood import Space
from cogeval.gcm.model import GCM
from cogeval.gcm.parameters import doubts, free_names, joined, labelled, named, values_of
from cogeval.gcm.parts import Part, per_stimulus, split
from cogeval.priors import as_setting

MAX_CELLS = 50_000_000  # people times stimuli times columns
BINS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])  # inner edges, for the calibration of probabilities
NULL_DRAWS = 2000


@dataclass(frozen=True, eq=False)
class Plan:
    """An experiment yet to be run. What is None is as in the design's own responses."""

    design: CategoryData
    trials: Any = None
    participants: int | None = None

    def schedule(self, sample: Sample) -> tuple[tuple[str, ...], np.ndarray]:
        """The people, and how often each sees each stimulus."""
        people, trials = sample.participants, sample.counts.sum(axis=2)
        if self.participants is not None:
            cells = len(sample.design.stimuli) * len(self.design.frames()["responses"].columns)
            count = as_int(self.participants, "participants", maximum=MAX_CELLS // cells)
            people = tuple(str(i + 1) for i in range(count))
        if self.trials is not None:
            if isinstance(given := as_setting(self.trials, "trials"), str):
                raise InputError("trials must be one number, or one for each stimulus.")
            numbers = per_stimulus(given, sample.design, "trials")
            trials = np.array([[as_int(n, "trials", minimum=0) for n in numbers]])
        if not trials.any():
            raise InputError(
                "The design has no responses, so `trials` must say how often each stimulus is shown."
            )
        return people, trials[np.arange(len(people)) % len(trials)]


def simulate(model: GCM, plan: Plan, seed: int) -> CategoryData:
    """Parameters from the prior, and responses from those."""
    rows, pieces, name = plan.design.tidy(), [], f"simulated {plan.design.name.removeprefix('simulated ')}"
    for sample in plan.design.samples:
        condition = {key: value for key, value in sample.labels.items() if key == "condition"}
        rng = np.random.default_rng(derive_seed(seed, *condition.values()))
        people, trials = plan.schedule(sample)
        parts = split(model, sample.design)
        owners, truth = _parameters(model, parts, people, rng)
        each = truth.iloc[-len(people) :]
        space = Space.of(sample.design, model.prototype)
        chances = np.exp(space.log_probabilities(values_of(each, sample.design))).T
        counts = rng.multinomial(trials, chances / chances.sum(axis=2, keepdims=True))
        own = rows[rows["condition"] == condition["condition"]] if condition else rows
        truth = truth[free_names(parts)].assign(participant=pd.Series(owners, dtype=object))
        truth = truth.melt("participant", var_name="parameter").dropna(subset="value")
        truth = truth if any(owners) else truth.drop(columns="participant")
        pieces.append(
            {
                "responses": _rows(own, people, counts, sample.design.categories),
                "true_parameters": labelled(truth, {"dataset": name, **condition}),
            }
        )
    tables = joined(pieces)
    data = CategoryData.of(tables["responses"], name)
    run = data.run | {"seed": seed, "settings": {"dataset": name, "model": model.spec()}}
    return CategoryData({**data.frames(), **tables}, run)


def _parameters(
    model: GCM, parts: Sequence[Part], people: tuple[str, ...], rng: np.random.Generator
) -> tuple[list[str | None], pd.DataFrame]:
    """Whose they are, and a row for each: the group's if there is one, then any people's."""
    count = len(people) if model.people == "separate" else 1
    source = rng.choice(len(parts), count, p=special.softmax([part.log_weight for part in parts]))
    points = {k: parts[k].draw(rng, np.sum(source == k)) for k in np.unique(source)}
    frames = [named(parts[k], own).set_axis(np.flatnonzero(source == k)) for k, own in points.items()]
    owners: list[str | None] = [name or None for name in people] if model.people == "separate" else [None]
    if model.people == "hierarchical":
        part, group = parts[source[0]], points[source[0]]
        deviations = part.spreads(part.values(group)).T * rng.standard_normal((len(people), part.group.size))
        own = named(part.group, group[:, : part.group.size] + deviations)
        frames.append(own.set_axis(range(1, len(people) + 1)))
        owners += people
    return owners, pd.concat(frames).sort_index()


def _rows(
    rows: pd.DataFrame, people: tuple[str, ...], counts: np.ndarray, categories: Sequence[str]
) -> pd.DataFrame:
    stimuli = rows.drop_duplicates("stimulus").drop(columns=["participant", "block"], errors="ignore")
    stimuli = stimuli.assign(**{column: 0 for column in rows if column.startswith("n_")})
    rows = stimuli.iloc[np.tile(np.arange(len(stimuli)), len(people))].reset_index(drop=True)
    rows[[f"n_{category}" for category in categories]] = counts.reshape(len(rows), -1)
    return (
        rows if people == ("",) else rows.assign(participant=np.repeat(people, len(stimuli)).astype(object))
    )


def recover_once(
    models: Mapping[str, GCM], plan: Plan, method: str, settings: Settings, task: tuple[str, int, int]
) -> pd.DataFrame:
    """Every model's marginal likelihood of one simulated experiment, over all its people."""
    truth, number, seed = task
    data, rows = simulate(models[truth], plan, seed), []
    for name, model in models.items():
        totals: dict[tuple[tuple[str, str], ...], Estimate] = {}
        for problem in model.problems(data, name, seed):
            where = tuple(item for item in problem.labels.items() if item[0] != "participant")
            found = estimate(problem, method, settings, derive_seed(seed, name, problem.data_hash))
            totals[where] = totals.get(where, Estimate(0.0)) + found
        rows += [
            {**dict(where), "true_model": truth, "simulation": number, "model": name, "method": method}
            | {"log_ml": total.value, "error": total.error, "probability": 0.0, **doubts(total.reasons)}
            for where, total in totals.items()
        ]
    frame = pd.DataFrame(rows)
    frame["probability"] = frame.groupby(_keys(frame))["log_ml"].transform(special.softmax)
    return frame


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
