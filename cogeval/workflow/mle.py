"""Maximum likelihood, with profile intervals and likelihood-ratio tests. Priors only give the bounds."""

import itertools
import math
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from cogeval.core.errors import InputError
from cogeval.core.frames import Tables, doubts, joined, labelled, stacked
from cogeval.models.interface import Applied, Case, CognitiveModel, Nesting
from cogeval.workflow.profile import Maximum, Profile
from cogeval.workflow.running import Run

DROP = float(special.chdtri(1, 0.05)) / 2  # of the log likelihood, at the ends of a 95% interval
RESTARTS = 4


def check_people(models: Iterable[CognitiveModel]) -> None:
    if any(model.people == "hierarchical" for model in models):
        raise InputError('Maximum likelihood has no hierarchical form; use method="bayes".')


def mle_tables(applied: Sequence[Applied], starts: int, run: Run) -> Tables:
    groups = [(one, [(one.name, case, run.seed_for(case.labels)) for case in one.cases]) for one in applied]
    found = run.each(partial(_tables, starts), groups, "Fits")
    tests = [
        labelled(
            _wilks(own["criteria"], other["criteria"], nesting),
            {**case.labels, "model": larger.name, "baseline": smaller.name},
        )
        for (larger, owns), (smaller, others) in itertools.permutations(zip(applied, found, strict=True), 2)
        if larger.model.people == smaller.model.people
        for case, simpler, own, other in zip(larger.cases, smaller.cases, owns, others, strict=False)
        if case.n_parameters > simpler.n_parameters and (nesting := case.nesting(simpler))
    ]
    tables = joined([tables for own in found for tables in own])
    return tables | ({"likelihood_ratios": stacked(tests)} if tests else {})


def maximise(
    case: Case, starts: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame, float, list[str]]:
    """The table `parameters`, all values at the maximum, its log likelihood, and reasons to doubt that."""
    with case.likelihoods() as parts:
        maxima = [Maximum.of(part, starts, rng) for part in parts]
        if not max(one.height for one in maxima) > -math.inf:
            where = ", ".join(case.labels.values())
            raise InputError(
                f"The model gives the data of {where} no probability at any start. Check its priors."
            )
        for _ in range(RESTARTS):
            best = max(maxima, key=lambda one: one.height)
            level = best.height - DROP
            near = {
                k: Profile(x, best.height, level)
                for k, x in enumerate(maxima)
                if x.height > level and x.likelihood.bounds
            }
            found = {k: profile.ends() for k, profile in near.items()}
            if not (higher := {k: x.higher for k, x in near.items() if x.higher is not None}):
                break
            for k, point in higher.items():
                maxima[k] = Maximum.above(
                    parts[k], maxima[k].candidates, np.vstack([point, maxima[k].ends.points])
                )
        converged = best.converged and not higher
        reasons = [] if converged else ["The search for the maximum did not converge; give narrower priors."]
        values = pd.DataFrame(best.likelihood.named(best.point[None]), index=[0])
        errors = dict(
            zip(best.likelihood.bounds, best.errors() if best.likelihood.bounds else [], strict=True)
        )
        rows = []
        for name in case.free:
            # The interval spans all parts of the prior that come near the maximum.
            ends, own = [], []
            for k, one in enumerate(maxima):
                if k in found and name in (bounds := one.likelihood.bounds):
                    interval, settled = (x[list(bounds).index(name)] for x in found[k])
                    ends += list(interval)
                    if np.isinf(bounds[name]).any() and (interval == bounds[name]).any():
                        own.append(
                            f"The data leave the interval of {name} open, which no standard error describes."
                        )
                    if not settled.all():
                        own.append(f"The search for the ends of the interval of {name} did not converge.")
                elif one.height > level:
                    ends.append(one.likelihood.named(one.point[None])[name][0])
            if math.isnan(error := errors.get(name, math.nan)):
                own.insert(
                    0, f"{name} is on a bound, or the data do not determine it, so it has no standard error."
                )
            estimate = {"method": "mle", "parameter": name, "estimate": values.at[0, name], "error": error}
            rows.append(estimate | {"conf_low": min(ends), "conf_high": max(ends)} | doubts(reasons + own))
    columns = ["method", "parameter", "estimate", "error", "conf_low", "conf_high", "status", "reason"]
    return pd.DataFrame(rows, columns=columns), values, best.height, reasons


def _tables(starts: int, item: tuple[str, Case, int]) -> Tables:
    """All that maximum likelihood reports on one case."""
    name, case, seed = item
    rng = np.random.default_rng(seed)
    parameters, values, height, reasons = maximise(case, starts, rng)
    size, trials, fitted = case.n_parameters, case.n_trials, case.fitted(0, values)
    criteria = {"log_likelihood": height, "n_parameters": size, "n_trials": trials}
    criteria |= {"aic": 2 * size - 2 * height, "bic": size * math.log(np.maximum(trials, 1)) - 2 * height}
    tables = {"parameters": parameters, "criteria": pd.DataFrame([criteria | doubts(reasons)])}
    tables |= {key: x for key, x in fitted.replicate(rng).items() if key != "checks"}
    tables |= {**fitted.extras(), "maximum": values}
    return {key: labelled(table, {**case.labels, "model": name}) for key, table in tables.items()}


def _wilks(larger: pd.DataFrame, smaller: pd.DataFrame, nesting: Nesting) -> pd.DataFrame:
    pair = pd.concat([smaller, larger])
    statistic, df = 2 * pair["log_likelihood"].diff().iloc[1], int(pair["n_parameters"].diff().iloc[1])
    reasons = list(pair["reason"].dropna())
    if nesting is Nesting.EDGE:
        reasons.append("A fixed value is on the bound of its range, where this p value is too large.")
    if statistic < -1e-3:
        reasons.append("The larger model fits worse, so its maximum was missed; use more starts.")
    statistic = max(statistic, 0.0)
    return pd.DataFrame(
        [{"statistic": statistic, "df": df, "p_value": special.chdtrc(df, statistic), **doubts(reasons)}]
    )
