"""The delta-rule learner, as a `Model` and in plain loops, with small data for it."""

import math

import numpy as np
import pandas as pd

import cogeval as ce
from cogeval.priors import Beta, LogNormal

PRIORS = {"rate": Beta(2, 2), "beta": LogNormal(-1, 1)}


def predict(state, trial, beta):
    return ce.softmax(beta * state, trial.offered)


def adapt(state, trial, rate):
    return state + rate * trial.chosen * (trial.outcome - state)


def learner(priors=PRIORS, **options):
    return ce.Model(priors, predict, adapt, **{"restart": "block"} | options)


def environment(trial, rng):
    return rng.normal(4 * trial.chosen[:, :1] * np.cos(trial.block), 2)


def bandit(seed=0, people=3, longest=12):
    """Ragged blocks, in which two or three of three options are on offer."""
    rng, rows = np.random.default_rng(seed), []
    for person in range(people):
        blocks = np.repeat(np.arange(4), rng.integers(1, longest, 4))
        for trial, block in enumerate(blocks):
            options = sorted(rng.choice(list("abc"), rng.integers(2, 4), replace=False))
            response = rng.choice(options)
            rows.append([person + 1, trial + 1, block, "t", "|".join(options), response, rng.normal(2)])
    return pd.DataFrame(
        rows, columns=["participant", "trial", "block", "task", "options", "response", "outcome"]
    )


def by_hand(rows, rate, beta, restart=True):
    """Each trial's log probability."""
    found, where = [], None
    for row in rows.itertuples():
        if where != (where := (row.participant, row.block if restart else 0)):
            values = dict.fromkeys("abc", 0.0)
        odds = {option: math.exp(beta * values[option]) for option in row.options.split("|")}
        found.append(math.log(odds[row.response] / sum(odds.values())))
        values[row.response] += rate * (row.outcome - values[row.response])
    return np.array(found)
