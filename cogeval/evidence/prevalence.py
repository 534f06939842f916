"""Random-effects model selection (Stephan et al., 2009), with protected exceedance (Rigoux et al., 2014).

Each person follows one of the models, whose shares r of the population have a uniform prior. With a person's
marginal likelihoods L, the likelihood of r is the product over people of L . r.
"""

import math
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from cogeval.core.frames import doubts
from cogeval.evidence.comparison import Row, grouped, joint_status, labels_of, rows_of
from cogeval.evidence.proposal import effective_count, normalised
from cogeval.evidence.simplex import weighted_shares
from cogeval.run.cores import using_cores

EFFECTIVE, MIN_EFFECTIVE = 40_000, 2000  # draws to reach, and to trust
BATCH, MAX_BATCHES = 2**14, 32
FOR_SLOPES = 4096  # draws
CACHED = 2**16  # numbers in one block of draws x people
MAX_NOISE = 0.5  # the numerical error of a share, over its posterior SD; it widens an interval by 12%
NUMBERS = (
    "estimate",
    "error",
    "conf_low",
    "conf_high",
    "exceedance",
    "exceedance_error",
    "protected_exceedance",
    "protected_exceedance_error",
    "omnibus_risk",
)
UNSAMPLED = "The models' shares could not be sampled well enough. Compare fewer models."
NOISY = "The errors of the people's marginal likelihoods add up to too much. Lower the tolerance."


def prevalence_table(evidence: pd.DataFrame) -> pd.DataFrame:
    """From the evidence of rivals, with a row of each for every person."""
    models, table = list(evidence["model"].unique()), list[Row]()
    for rows in grouped(rows_of(evidence[evidence["participant"].notna()]), "condition"):
        wide = pd.DataFrame(rows).pivot(index="participant", columns="model", values=["log_ml", "error"])
        with using_cores(1):
            numbers, reasons = prevalence(
                *(wide[name][models].to_numpy(float) for name in ("log_ml", "error"))
            )
        named = [
            row | {"model": f"{row['model']}, {row['participant']}"} for row in rows if row["status"] != "ok"
        ]
        status = joint_status(named) if named else doubts(reasons)
        labels = {name: x for name, x in labels_of(rows[0]).items() if name != "participant"}
        for model, own in zip(models, numbers.to_dict("records"), strict=True):
            table.append({**labels, "model": model, **own, **status})
    return pd.DataFrame(table)


def prevalence(log_ml: np.ndarray, errors: np.ndarray, seed: int = 0) -> tuple[pd.DataFrame, list[str]]:
    """A row for each model, from arrays of people x models, and any reasons for doubt.

    Tables keep the default seed, so that the same marginal likelihoods always give the same one.
    """
    count, best = log_ml.shape[1], log_ml.max(axis=1, keepdims=True)
    if not np.isfinite(best).all():
        return pd.DataFrame(math.nan, range(count), NUMBERS), ["A person's marginal likelihood is missing."]
    likelihoods, rng = np.exp(log_ml - best), np.random.default_rng(seed)
    shares, log_weights = _sample(likelihoods, rng)
    weights = normalised(log_weights)
    # The shares and whether each is the largest, side by side: both are wanted as posterior means.
    values = np.hstack([shares, np.eye(count)[shares.argmax(axis=1)]])
    means = weights @ values
    values -= means
    estimate, exceedance = means[:count], means[count:].clip(0, 1)
    spread = np.sqrt(weights @ values[:, :count] ** 2)
    # The hypothesis that all shares are equal has its evidence in closed form.
    log_bf = special.logsumexp(log_weights) - math.log(len(weights)) - np.log(likelihoods.mean(axis=1)).sum()
    risk = float(special.expit(-log_bf))

    def error_of(on_means: np.ndarray, on_log_bf: np.ndarray) -> np.ndarray:
        """Of the shares, exceedances and protected ones, from independent disturbances, one a row."""
        on_risk = -risk * (1 - risk) * on_log_bf[:, None]
        protected = (1 - risk) * on_means[:, count:] + on_risk * (1 / count - exceedance)
        return np.linalg.norm(np.hstack([on_means, protected]), axis=0).reshape(3, count)

    chosen = rng.choice(len(weights), FOR_SLOPES, p=weights)
    carried = error_of(*_disturbances(likelihoods, errors, shares[chosen], values[chosen]))
    numerical = np.hypot(carried, error_of(weights[:, None] * values, weights - 1 / len(weights)))
    ends = [np.quantile(own, [0.025, 0.975], weights=weights, method="inverted_cdf") for own in shares.T]
    columns = [estimate, np.hypot(spread, numerical[0]), *np.transpose(ends), exceedance, numerical[1]]
    columns += [(1 - risk) * exceedance + risk / count, numerical[2], np.full(count, risk)]
    reasons = [UNSAMPLED] * (effective_count(log_weights) < MIN_EFFECTIVE)
    reasons += [NOISY] * (not np.all(carried[0] <= MAX_NOISE * spread))
    return pd.DataFrame(dict(zip(NUMBERS, columns, strict=True))), reasons


def _sample(likelihoods: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    batches = weighted_shares(partial(_log_likelihood, likelihoods), likelihoods.shape[1], BATCH, rng)
    shares, log_weights = [], np.empty(0)
    for points, own in batches:
        shares.append(points)
        log_weights = np.append(log_weights, own)
        if len(shares) == MAX_BATCHES or effective_count(log_weights) >= EFFECTIVE:
            break
    return np.concatenate(shares), log_weights


def _log_likelihood(likelihoods: np.ndarray, shares: np.ndarray) -> np.ndarray:
    blocks = np.array_split(shares, 1 + len(shares) * len(likelihoods) // CACHED)
    return np.concatenate([np.log(block @ likelihoods.T).sum(axis=1) for block in blocks])


def _disturbances(
    likelihoods: np.ndarray, errors: np.ndarray, shares: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What one standard error of each log ML does to the values' means, and to the omnibus log Bayes factor.

    The log likelihood's slope in it is the probability, given the shares, that the person follows the model.
    So a posterior mean's slope is its covariance with that probability.
    """
    count = likelihoods.shape[1]
    terms = np.column_stack([values - values.mean(axis=0), np.ones(len(values))]) / len(values)
    slopes = np.empty((*likelihoods.shape, terms.shape[1]))
    for start in range(0, len(likelihoods), 256):
        people = slice(start, start + 256)
        inverse = 1 / (likelihoods[people] @ shares.T)
        for k in range(count):
            slopes[people, k] = likelihoods[people, k, None] * (inverse @ (shares[:, [k]] * terms))
    slopes[..., -1] -= likelihoods / likelihoods.sum(axis=1, keepdims=True)
    moved = (slopes * np.where(likelihoods > 0, errors, 0)[..., None]).reshape(-1, terms.shape[1])
    return moved[:, :-1], moved[:, -1]
