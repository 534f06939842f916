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
from cogeval.workflow.maximum import Maximum, Terrain
from cogeval.workflow.profile import Profile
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


@np.errstate(all="ignore")
def maximise(
    case: Case, starts: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame, float, list[str]]:
    """The table `parameters`, all values at the maximum, its log likelihood, and reasons to doubt that."""
    with case.likelihoods() as parts:
        maxima = [Terrain.of(part, 20 * starts, rng).maximum(starts) for part in parts]
        if not max(one.height for one in maxima) > -math.inf:
            where = ", ".join(case.labels.values())
            raise InputError(
                f"The model gives the data of {where} no probability at any start. Check its priors."
            )
        for _ in range(RESTARTS):
            best = max(maxima, key=lambda one: one.height)
            found = {k: _intervals(x, best.height, rng) for k, x in enumerate(maxima)}
            if not (higher := {k: point for k, (_, point) in found.items() if point is not None}):
                break
            for k, point in higher.items():
                maxima[k] = maxima[k].terrain.above(np.vstack([point, maxima[k].others]), maxima[k].inner)
        values, errors = pd.DataFrame(best.named(), index=[0]), best.errors()
    converged = best.converged and not higher
    reasons = [] if converged else ["The search for the maximum did not converge; use more starts."]
    rows = []
    for name in case.free:
        # The interval spans all parts of the prior that come near the maximum.
        ends, doubted = zip(*(own[name] for own, _ in found.values() if own), strict=True)
        own = list(dict.fromkeys(itertools.chain(*doubted)))
        if name not in errors:
            own.insert(0, f"{name} is on a bound or a kink, or not determined, so it has no standard error.")
        estimate = {"method": "mle", "parameter": name, "estimate": values.at[0, name]}
        estimate |= {"error": errors.get(name, math.nan), "conf_low": np.min(ends), "conf_high": np.max(ends)}
        rows.append(estimate | doubts(reasons + own))
    columns = ["method", "parameter", "estimate", "error", "conf_low", "conf_high", "status", "reason"]
    return pd.DataFrame(rows, columns=columns), values, best.height, reasons


def _intervals(
    maximum: Maximum, top: float, rng: np.random.Generator
) -> tuple[dict[str, tuple[np.ndarray, list[str]]], np.ndarray | None]:
    """Each parameter's ends within one part, with reasons for doubt; and any point that is above `top`."""
    if not maximum.height > top - DROP:
        return {}, None
    found = {name: (np.repeat(value, 2), list[str]()) for name, value in maximum.named().items()}
    if not (bounds := maximum.terrain.likelihood.bounds):
        return found, None
    profile = Profile(maximum, top, top - DROP, rng)
    for name, ends, settled in zip(bounds, *profile.ends(), strict=True):
        reasons = []
        if np.isinf(bounds[name]).any() and (ends == bounds[name]).any():
            reasons.append(f"The data leave the interval of {name} open, which no standard error describes.")
        if not settled.all():
            reasons.append(f"The search for the ends of the interval of {name} did not converge.")
        found[name] = ends, reasons
    return found, profile.higher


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
