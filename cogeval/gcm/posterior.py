"""The posterior of one case, by Stan, and its tables."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from cogeval.core.seeds import derive_seed
from cogeval.evidence.diagnostics import diagnose
from cogeval.evidence.methods import Settings, estimate
from cogeval.gcm.data import CategoryData
from cogeval.gcm.densities import Marginals, densities, prior_marginals
from cogeval.gcm.importance import normalised
from cogeval.gcm.model import GCM
from cogeval.gcm.parameters import Task, doubts, joined, labelled, named
from cogeval.gcm.parts import split
from cogeval.gcm.predictive import INTERVAL, Fitted
from cogeval.gcm.problems import Case, cases


def fit_tasks(
    model: GCM, name: str, data: CategoryData, draws: int, chains: int, seed: int
) -> Iterator[Task]:
    """The work on each condition or person."""
    priors = {condition.design: prior_marginals(split(model, condition.design)) for condition in data.samples}
    for case in cases(model, data, name, seed):
        own_seed = derive_seed(seed, name, *case.sample.place)
        yield partial(_tables, case, model.prototype, priors[case.sample.design], draws, chains, own_seed)


def sample(case: Case, draws: int, chains: int, seed: int) -> tuple[list[pd.DataFrame], tuple[str, ...]]:
    """Draws, chain after chain, of the group and then of each person in a hierarchy; and reasons for doubt.

    Each draw is taken from one part of the model, chosen by that part's share of the marginal likelihood.
    """
    problems, reasons = case.problems(), []
    source = np.zeros(draws * chains, int)
    if len(problems) > 1:
        masses = [
            estimate(
                problem,
                "grid" if target.part.suits_grid and not target.people else "bridge",
                Settings(),
                derive_seed(seed, "part", k),
            )
            for k, (problem, target) in enumerate(zip(problems, case.targets, strict=True))
        ]
        shares = normalised(np.array([mass.value for mass in masses]))
        reasons += [
            text for mass, share in zip(masses, shares, strict=True) if share > 1e-6 for text in mass.reasons
        ]
        source = np.random.default_rng(seed).choice(len(shares), len(source), p=shares)
    pieces = []
    for k in np.unique(source):
        target, points = case.targets[k], np.empty((len(source), 0))
        if target.size:
            with problems[k].posterior() as posterior:
                found = posterior.sample(draws, chains=chains, seed=derive_seed(seed, k))
            reasons += diagnose(found)[1]
            points = found.points.reshape(len(source), -1)
        people = list(target.individuals(points)[0]) if target.hierarchical else []
        frames = [named(target.part, points), *(named(target.part.group, person) for person in people)]
        pieces.append([frame[source == k] for frame in frames])
    return [pd.concat(frames).sort_index() for frames in zip(*pieces, strict=True)], tuple(reasons)


def _tables(
    case: Case, prototype: bool, prior: Marginals, draws: int, chains: int, seed: int
) -> dict[str, pd.DataFrame]:
    """All that a fit reports on one case."""
    (group, *individuals), reasons = sample(case, draws, chains, seed)
    rng, data = np.random.default_rng(derive_seed(seed, "replications")), case.sample
    owners = [(data, group), *zip(data.people() if individuals else [], individuals, strict=True)]
    pieces = []
    for owner, frame in owners:
        fitted = Fitted(data.design, prototype, owner.counts.sum(axis=0), frame)
        summary = _summary(frame, [name for name in prior if name in frame], chains).assign(**doubts(reasons))
        tables = {"parameters": summary}
        if owner is not data or not individuals:
            tables["predictions"], checks = fitted.replicate(rng)
            tables["checks"] = checks.assign(**doubts(reasons))
        if owner is data:
            tables |= {"densities": densities(prior, frame), **fitted.regions()}
        position = np.divmod(np.arange(len(frame)), draws)
        tables["draws"] = pd.concat(
            [pd.DataFrame({"chain": position[0] + 1, "draw": position[1] + 1}), frame], axis=1
        )
        pieces.append(
            {name: labelled(table, {**owner.labels, "model": case.name}) for name, table in tables.items()}
        )
    return joined(pieces)


def _summary(frame: pd.DataFrame, free: list[str], chains: int) -> pd.DataFrame:
    series = frame[free].to_numpy(float).T
    low, high = np.quantile(series, INTERVAL, axis=1)
    rhat, ess = np.full((2, len(free)), np.nan)
    if (moved := np.ptp(series, axis=1) > 0).any():
        by_chain = series[moved].reshape(moved.sum(), chains, -1)
        with np.errstate(all="ignore"):
            rhat[moved], ess[moved] = array_stats.rhat(by_chain), array_stats.ess(by_chain)
    summary = {
        "estimate": series.mean(axis=1),
        "error": series.std(axis=1, ddof=1),
        "conf_low": low,
        "conf_high": high,
    }
    return pd.DataFrame({"method": "bayes", "parameter": free, **summary, "rhat": rhat, "ess": ess})
