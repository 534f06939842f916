"""What a fitted `Model` predicts, and how well. A learner's trials are replicated from the real history."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import xlogy

from cogeval.core.frames import Tables
from cogeval.core.hashing import content_hash
from cogeval.evidence.observations import Observations
from cogeval.evidence.problem import NotApplicableError
from cogeval.models.choice.batches import Points
from cogeval.models.choice.responses import Choices
from cogeval.models.interface import INTERVAL, REPLICATIONS, Fitted, Pointwise

CELLS = 4_000_000  # probabilities at a time
MAX_CELLS = 100_000_000  # that are kept, for all draws


@dataclass(frozen=True, eq=False)
class FittedChoices(Fitted):
    responses: Choices
    points: Points

    def _probabilities(self, draws: np.ndarray) -> Iterator[np.ndarray]:
        """The episodes' trials x options x some of these draws."""
        runner, episodes = self.responses.runner, self.responses.episodes
        cells = episodes.lengths.sum() * len(runner.trials.options)
        for some in np.array_split(draws, min(len(draws), 1 + cells * len(draws) // CELLS)):
            distinct, place = np.unique(some, return_inverse=True)
            found = runner.probabilities(episodes, self.points[distinct])
            yield found if len(distinct) == len(some) else found[..., place]

    def replicate(self, rng: np.random.Generator) -> Tables:
        runner, episodes = self.responses.runner, self.responses.episodes
        trials, at, times = runner.trials, episodes.trials, episodes.weights.repeat(episodes.lengths)
        tasks, task = np.unique(trials.task[at], return_inverse=True)
        by_task, options = _summing(task), len(trials.options)
        count = int(np.clip(MAX_CELLS // (4 * len(tasks) * options), 100, REPLICATIONS))
        follows = np.flatnonzero(~runner.fresh[at])
        expected, replicated, repeats = [], [], []
        for chances in self._probabilities(np.linspace(0, self.points.count - 1, count).astype(int)):
            drawn = drawn_counts(chances, times, rng)
            expected.append(by_task @ (chances * times[:, None, None]).reshape(len(at), -1))
            replicated.append(by_task @ drawn.reshape(len(at), -1))
            repeats.append(drawn[follows, trials.response[at[follows] - 1]].sum(axis=0))
        means, counts = (
            np.dstack([x.reshape(len(tasks), options, -1) for x in own]) for own in (expected, replicated)
        )
        observed = by_task @ (trials.chosen[at] * times[:, None])
        n = observed.sum(axis=1, keepdims=True)
        low, high = np.quantile(counts, INTERVAL, axis=2) / n
        index = pd.MultiIndex.from_product(
            [[trials.tasks[k] for k in tasks], trials.options], names=["task", "response"]
        )
        cells = {
            "n": n.repeat(options, axis=1).astype(np.int64),
            "observed": observed / n,
            "estimate": means.mean(axis=2) / n,
            "conf_low": low,
            "conf_high": high,
        }
        predictions = pd.DataFrame({name: x.ravel() for name, x in cells.items()}, index).reset_index()
        deviances = (
            2 * xlogy(x, x / np.maximum(means, 1e-300)).sum(axis=(0, 1))
            for x in (observed[..., None], counts)
        )
        checks = [_check("deviance", *deviances)]
        if len(follows):
            same = trials.response[at[follows]] == trials.response[at[follows] - 1]
            checks.append(
                _check("repetitions", np.array(same.mean()), np.concatenate(repeats) / len(follows))
            )
        return {
            "predictions": predictions[(by_task @ trials.offered[at]).ravel() > 0],
            "checks": pd.DataFrame(checks),
        }

    def pointwise(self, unit: str) -> Pointwise:
        runner, episodes, rows = self.responses.runner, self.responses.episodes, self.responses.rows
        draws, at = np.arange(self.points.count), episodes.trials
        trials = runner.trials
        said = (
            np.array(names)[codes[rows]].astype(object)
            for names, codes in ((trials.tasks, trials.task), (trials.options, trials.response))
        )
        record = Observations(content_hash(*said)[:16], source="trials")
        summing = sparse.eye_array(len(at), format="csr")
        if unit != "trial":
            known = unit in (*runner.columns.before, *runner.columns.after)
            group = runner.columns.changes(unit if known else None).cumsum()[rows]
            summing = sparse.csr_array(
                (np.ones(len(rows)), (np.unique(group, return_inverse=True)[1], episodes.member))
            )
            if summing.shape[0] < 2:
                raise NotApplicableError(
                    "A model that learns carries each response into later trials, so LOO leaves out whole"
                    " blocks or people, and there is only one. Compare marginal likelihoods."
                )
        if summing.shape[0] * len(draws) > MAX_CELLS:
            raise NotApplicableError(
                f"LOO takes at most {MAX_CELLS:,} for {unit}s times draws. Use fewer draws."
            )
        chosen = (
            chances[np.arange(len(at)), runner.trials.response[at]] for chances in self._probabilities(draws)
        )
        found = np.hstack([summing @ np.log(np.maximum(x, 1e-300)) for x in chosen])
        if unit != "trial":
            return Pointwise(found, np.arange(len(found)), np.ones(len(found)), record)
        if not runner.trials.counted:
            return Pointwise(found, episodes.member, np.ones(len(rows)), record)
        # Like trials stay one observation, as they were read.
        differs = np.diff(episodes.member, prepend=-1) != 0
        for name in ("participant", *runner.trials.known):
            differs |= runner.columns.changes(name)[rows]
        first = np.flatnonzero(differs)
        return Pointwise(found, episodes.member[first], np.diff(first, append=len(rows)), record)


def drawn_counts(chances: np.ndarray, times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For trials x options x draws, how often each option is chosen in so many `times`."""
    if times.max() > 1:
        return rng.multinomial(
            times[:, None], (chances / chances.sum(axis=1, keepdims=True)).swapaxes(1, 2)
        ).swapaxes(1, 2)
    bounds = chances.cumsum(axis=1)
    choice = (bounds <= rng.random((len(bounds), 1, bounds.shape[2])) * bounds[:, -1:]).sum(
        axis=1, keepdims=True
    )
    return (choice == np.arange(bounds.shape[1])[:, None]).astype(float)


def _summing(group: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(group)), (group, np.arange(len(group)))))


def _check(statistic: str, observed: np.ndarray, replicated: np.ndarray) -> dict[str, object]:
    found = {"observed": observed.mean(), "replicated": replicated.mean()}
    return {"statistic": statistic, **found, "p_value": np.mean(replicated >= observed - 1e-9)}
