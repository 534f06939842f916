"""Maximum likelihood, with standard errors from the observed information. Priors only give the bounds."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from cogeval.core.errors import InputError
from cogeval.core.seeds import derive_seed
from cogeval.gcm.blocks import Block, Fixed, Scalar, Simplex
from cogeval.gcm.data import CategoryData, Sample
from cogeval.gcm.model import GCM, OptimalAttention, alternatives
from cogeval.gcm.parameters import Task, doubts, free_settings, joined, labelled, named, names
from cogeval.gcm.parts import Part, split
from cogeval.gcm.peaks import Peak, climb
from cogeval.gcm.predictive import Fitted
from cogeval.gcm.problems import most_trials, samples
from cogeval.gcm.target import Target

FLAT = 1e-3  # curvature on the unconstrained scale below which the data say nothing, or a bound is reached
Z = float(special.ndtri(0.975))


def mle_tasks(model: GCM, name: str, data: CategoryData, starts: int, seed: int) -> Iterator[Task]:
    """The work on each condition or person."""
    if model.people == "hierarchical":
        raise InputError('Maximum likelihood has no hierarchical form; use method="bayes".')
    if any(isinstance(prior, OptimalAttention) for _, prior in alternatives(model.attention)):
        raise InputError(
            'Optimal attention is a prior, which maximum likelihood would ignore; use method="bayes".'
        )
    for condition, own in samples(model, data):
        parts = split(model, condition.design, most_trials(own))
        for sample in own:
            own_seed = derive_seed(seed, *sample.place)
            yield partial(_tables, name, parts, sample, model.prototype, starts, own_seed)


def _tables(
    name: str, parts: Sequence[Part], sample: Sample, prototype: bool, starts: int, seed: int
) -> dict[str, pd.DataFrame]:
    """All that maximum likelihood reports on one person or condition."""
    rng = np.random.default_rng(seed)
    peak, part = max(
        ((_highest(part, sample, starts, rng), part) for part in parts), key=lambda x: x[0].height
    )
    reasons = [] if peak.converged else ["The search for the maximum did not converge; give narrower priors."]
    size, trials = max(_identified(part, prototype) for part in parts), int(sample.counts.sum())
    criteria = {"log_likelihood": peak.height, "n_parameters": size, "n_trials": trials}
    criteria |= {"aic": 2 * size - 2 * peak.height, "bic": size * math.log(max(trials, 1)) - 2 * peak.height}
    best = named(part, peak.point[None])
    fitted = Fitted(sample.design, prototype, sample.counts.sum(axis=0), best)
    tables = {
        "parameters": _estimates(part, peak, free_settings(parts), reasons),
        "criteria": pd.DataFrame([criteria | doubts(reasons)]),
        "predictions": fitted.replicate(rng)[0],
        **fitted.regions(),
        "maximum": best,
    }
    return {table: labelled(frame, {**sample.labels, "model": name}) for table, frame in tables.items()}


def _identified(part: Part, prototype: bool) -> int:
    """The free parameters that data can tell apart.

    A prototype model depends only on the product of c and gamma, and one dimension leaves r no role.
    """
    c, gamma, r = (part.blocks[name].size for name in ("c", "gamma", "r"))
    return part.size - c * gamma * prototype - r * (len(part.design.dimensions) == 1)


def _highest(part: Part, sample: Sample, starts: int, rng: np.random.Generator) -> Peak:
    likelihood = Target(part, sample).log_likelihood
    candidates = part.from_cube(rng.uniform(0.01, 0.99, (20 * starts, part.size)))[0]
    return climb(likelihood, candidates[np.argsort(-likelihood(candidates))[:starts]], 1e-8, 300)[0]


def _estimates(part: Part, peak: Peak, settings: list[str], reasons: list[str]) -> pd.DataFrame:
    """Errors by the delta method, and Wald intervals on the log or logit scale."""
    values, vectors = np.linalg.eigh(peak.curvature)
    root, flat = vectors[:, values > FLAT] / np.sqrt(values[values > FLAT]), vectors[:, values <= FLAT]
    nearby = named(part, peak.point + 1e-6 * np.vstack([np.zeros(part.size), np.eye(part.size)]))
    rows = []
    for setting in settings:
        block, weights = part.blocks[setting], setting in ("attention", "bias")
        link, inverse = (special.logit, special.expit) if weights else (np.log, np.exp)
        for name in names(setting, part.design):
            x = nearby[name].to_numpy()
            with np.errstate(all="ignore"):
                slopes = (link(x[1:]) - link(x[0])) / 1e-6
                # One of many free weights can reach 0 while the others are well determined.
                alone = isinstance(block, Simplex) and not block.above
                loose = not np.linalg.norm(slopes @ flat if alone else flat[part.places[setting]]) < 0.1
                loose |= weights and x[0] > 1 - 1e-6  # where the slopes have rounded to 0
                loose |= not block.size  # a point mass of the prior fits best
                width = math.nan if loose else np.linalg.norm(slopes @ root)
                interval = inverse(link(x[0]) + np.array([-Z, Z]) * width)
            if type(block) is Scalar:
                interval = np.clip(interval, *block.bounds)
            doubt = [f"{name} is on a bound, or the data do not determine it, so it has no standard error."]
            error = width * x[0] * (1 - x[0] if weights else 1)
            rows.append(
                ["mle", name, x[0], error, *interval, *doubts(reasons + doubt * bool(loose)).values()]
            )
    columns = ["method", "parameter", "estimate", "error", "conf_low", "conf_high", "status", "reason"]
    return pd.DataFrame(rows, columns=columns)


def likelihood_ratios(
    models: Mapping[str, GCM], data: CategoryData, criteria: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    """Wilks's test wherever one model is another with some parameters fixed."""
    rows = []
    for (name, model), (baseline, simpler) in itertools.permutations(models.items(), 2):
        if (model.prototype, model.people) != (simpler.prototype, simpler.people):
            continue
        for condition, own in samples(model, data):
            (larger, *more), (smaller, *others) = (split(m, condition.design) for m in (model, simpler))
            places = [_place(block, smaller.blocks[key]) for key, block in larger.blocks.items()]
            gained = _identified(larger, model.prototype) - _identified(smaller, model.prototype)
            if more or others or gained <= 0 or "outside" in places:
                continue
            for sample in own:
                here = criteria[(criteria[list(sample.labels)] == list(sample.labels.values())).all(axis=1)]
                test = _wilks(here.set_index("model").loc[[name, baseline]], "edge" in places)
                rows.append({**sample.labels, "model": name, "baseline": baseline, **test})
    return joined([{"likelihood_ratios": pd.DataFrame(rows)}]) if rows else {}


def _wilks(pair: pd.DataFrame, on_edge: bool) -> dict[str, object]:
    statistic, df = -2 * pair["log_likelihood"].diff().iloc[1], -int(pair["n_parameters"].diff().iloc[1])
    reasons = list(pair["reason"].dropna())
    if on_edge:
        reasons.append("A fixed value is on the bound of its range, where this p value is too large.")
    if statistic < -1e-3:
        reasons.append("The larger model fits worse, so its maximum was missed; use more starts.")
    statistic = max(statistic, 0.0)
    return {"statistic": statistic, "df": df, "p_value": special.chdtrc(df, statistic), **doubts(reasons)}


def _place(larger: Block, smaller: Block) -> str:
    """Where one block's range is in the other's: "inside", on its "edge", or "outside"."""
    if not isinstance(smaller, Fixed):
        return "inside" if _range(larger) == _range(smaller) else "outside"
    if isinstance(larger, Fixed):
        return "inside" if np.allclose(larger.fixed, smaller.fixed, rtol=1e-12, atol=0) else "outside"
    x = np.exp(smaller.fixed) if smaller.fixed.ndim else smaller.fixed[None]
    if isinstance(larger, Simplex):
        room = min([*x, *(x[j] - x[k] for k, others in larger.above for j in others)])
    else:
        assert isinstance(larger, Scalar)
        room = min(x[0] - larger.prior.support[0], larger.prior.support[1] - x[0])
    return "inside" if room > 1e-12 else "edge" if room > -1e-12 else "outside"


def _range(block: Block) -> object:
    if isinstance(block, Simplex):
        return block.above or (0.0, 1.0)
    return block.prior.support if isinstance(block, Scalar) else None
