"""User-based collaborative filtering: people who answered like this person so far get the larger vote."""

import numpy as np

from cogeval.core.errors import InputError
from cogeval.core.seeds import derive_seed
from cogeval.prediction.baselines import MostFrequent
from cogeval.prediction.model import Job, Predictions, visible_sum
from cogeval.prediction.trials import MAX_CELLS, Trials

MAX_NEIGHBOURS = 300  # beyond this many training people a sample votes, which keeps the cost linear
SHARPNESS = 2.0
MFA_VOTES = 2.0  # the weight of everybody's answers, where the nearest neighbour has 1


class Neighbours:
    """Votes weigh exp(SHARPNESS * a / sqrt(n)), for a agreements beyond the usual in n trials seen."""

    kind = "baseline"
    takes_multiple = True

    def predict_all(self, job: Job) -> Predictions:
        trials, folds = job.trials, job.folds
        usual = MostFrequent().predict_all(job)
        voters, note = np.flatnonzero(folds.trains), usual.note
        if len(voters) > MAX_NEIGHBOURS:
            rng = np.random.default_rng(derive_seed(job.seed, "neighbours"))
            voters = np.sort(rng.choice(voters, MAX_NEIGHBOURS, replace=False))
            note = f"Its neighbours are a sample of {MAX_NEIGHBOURS} people. {note or ''}".strip()
        profiles, answered, task = _profiles(trials, voters)
        # For a multiple choice, leaving out an option is an answer too.
        answers = trials.chosen.astype(float)
        if trials.multiple:
            answers = (2 * answers - 1) * trials.offered / np.sqrt(trials.offered.sum(axis=1, keepdims=True))
        probabilities = usual.probabilities
        expected = np.einsum("ik,ik->i", answers, probabilities)
        scale = SHARPNESS / np.sqrt(np.maximum(job.own_sum(np.ones(len(trials))), 1))
        for person in np.flatnonzero(folds.tested):
            excluded = folds.fold[voters] == folds.fold[person]
            if excluded.all():
                continue
            rows = slice(*trials.starts[person : person + 2])
            theirs, did = profiles[task[rows]], answered[task[rows]]
            agreement = (answers[rows, None] @ theirs)[:, 0] - expected[rows, None] * did
            closeness = visible_sum(agreement, job.protocol) * scale[rows, None]
            closeness[:, excluded] = -np.inf
            weights = np.exp(closeness - closeness.max(axis=1, keepdims=True))
            votes = (theirs @ weights[..., None])[..., 0] * trials.offered[rows]
            votes += MFA_VOTES * probabilities[rows]
            total = (weights * did).sum(axis=1) + MFA_VOTES if trials.multiple else votes.sum(axis=1)
            probabilities[rows] = votes / total[:, None]
        return Predictions(probabilities, note=note)


def _profiles(trials: Trials, voters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each voter's share of each answer (task, option, voter), whether they did it, and each trial's task.

    Tasks that no voter did, or that occur just once, share the empty first row.
    """
    rows = np.flatnonzero(np.isin(trials.person, voters) & (np.bincount(trials.task) > 1)[trials.task])
    kept = np.isin(np.arange(len(trials.tasks)), trials.task[rows])
    index = (np.cumsum(kept) * kept)[trials.task]
    shape = (kept.sum() + 1, len(trials.options), len(voters))
    if np.prod(shape) > MAX_CELLS:
        raise InputError(f"{trials.name} has too many tasks and options for ubcf to fit in memory. Use mfa.")
    task, voter = index[rows], np.searchsorted(voters, trials.person[rows])
    times, profiles = np.zeros(shape[::2]), np.zeros(shape)
    np.add.at(times, (task, voter), 1)
    np.add.at(profiles.transpose(0, 2, 1), (task, voter), trials.chosen[rows] / times[task, voter, None])
    return profiles, np.minimum(times, 1), index
