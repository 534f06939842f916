from collections import Counter, defaultdict

import numpy as np
import pandas as pd

PROTOCOLS = ["adaption", "prediction", "coverage", "loo-coverage"]


def plain(people=6, length=8, tasks=4, options="xyz", seed=0):
    """Simulated trials as a plain table."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "participant": np.repeat(np.arange(1, people + 1), length).astype(str),
            "trial": np.tile(np.arange(1, length + 1), people),
            "task": rng.choice([f"t{k}" for k in range(tasks)], people * length),
            "options": "|".join(options),
            "response": rng.choice(list(options), people * length),
        }
    )


def bandit(people=6, seed=0):
    """Simulated trials with a block, a feature of the task and one of the trial, and outcomes."""
    frame, rng = plain(people, seed=seed), np.random.default_rng(seed)
    return frame.assign(
        block=(frame["trial"] + 3) // 4,
        condition="calm",
        feature_size=frame["task"].str[1].astype(float),
        feature_stake=rng.random(len(frame)),
        outcome_x=rng.normal(size=len(frame)),
        outcome_y=rng.normal(size=len(frame)),
    )


def probabilities(result):
    return result.trials().filter(regex="^p_").to_numpy()


def scores(result):
    """The tables without the names of models."""
    return result.trials().drop(columns="model"), result.participants().drop(columns="model")


def assert_same_scores(first, second):
    for one, other in zip(scores(first), scores(second), strict=True):
        pd.testing.assert_frame_equal(one, other, rtol=1e-7)


class Counting:
    """The most frequent answer, written trial by trial."""

    def fit(self, others):
        self.counts = defaultdict(Counter)
        for task, response in zip(others.task, others.response, strict=True):
            self.counts[task][response] += 1
        self.overall = Counter(others.response)

    def predict(self, trial):
        counts = self.counts.get(trial.task, self.overall)
        weights = {option: counts[option] + 0.5 for option in trial.options}
        return {option: weight / sum(weights.values()) for option, weight in weights.items()}


class Habit:
    """The person's own answers so far."""

    def __init__(self):
        self.own = Counter()

    def predict(self, trial):
        total = sum(self.own[option] + 1 for option in trial.options)
        return {option: (self.own[option] + 1) / total for option in trial.options}

    def adapt(self, trial, response):
        self.own[response] += 1
