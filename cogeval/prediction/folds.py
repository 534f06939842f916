"""Who is predicted, and whose trials a model may learn from first."""

from dataclasses import dataclass

import numpy as np

from cogeval.core.errors import InputError
from cogeval.core.seeds import derive_seed


@dataclass(frozen=True, eq=False)
class Folds:
    """A split of people. Each array has an entry for each person.

    Fold `f` predicts the `tested` people with `fold == f`, and trains on the `trains` people of every other
    fold. People who are in training data only have fold -1. So no matrix of folds by people is stored.
    """

    label: str
    fold: np.ndarray
    tested: np.ndarray
    trains: np.ndarray

    def __len__(self) -> int:
        return int(self.fold.max()) + 1

    def train(self, fold: int | np.ndarray) -> np.ndarray:
        """A mask of the people whom a fold trains on; for an array of folds, a row for each."""
        return self.trains & (self.fold != np.asarray(fold)[..., None])

    def test(self, fold: int | np.ndarray) -> np.ndarray:
        """A mask of the people whom a fold predicts; for an array of folds, a row for each."""
        return self.tested & (self.fold == np.asarray(fold)[..., None])

    def merged(self, count: int, seed: int) -> "Folds":
        """At most `count` folds, made by joining these at random. Nobody gains a training person."""
        if len(self) <= count:
            return self
        joined = np.random.default_rng(derive_seed(seed, "folds")).permutation(len(self)) % count
        label = f"{count} folds of people" if self.tested.all() else f"{self.label}, in {count} folds"
        return Folds(label, np.where(self.fold < 0, -1, joined[self.fold]), self.tested, self.trains)


def leave_one_out(people: int) -> Folds:
    """Each person is predicted from all the others."""
    everyone = np.ones(people, bool)
    return Folds("leave one person out", np.arange(people), everyone, everyone)


def k_folds(people: int, count: int, seed: int) -> Folds:
    """People dealt at random into `count` folds."""
    if count > people:
        raise InputError(f"{count} folds need at least {count} people, but the data have {people}.")
    return leave_one_out(people).merged(count, seed)
