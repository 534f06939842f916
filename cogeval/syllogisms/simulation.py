"""Simulated reasoners, from a population so simple that the best possible prediction is known exactly."""

import numpy as np
import pandas as pd

from cogeval.core.errors import InputError
from cogeval.prediction.model import Job, Predictions
from cogeval.prediction.trials import SEPARATOR, Trials, code_trials
from cogeval.syllogisms.domain import Syllogisms
from cogeval.syllogisms.notation import RESPONSES, TASKS
from cogeval.syllogisms.theories import PHM, Atmosphere, Conversion, Logic, Matching, VerbalModels

THEORIES = (Atmosphere, Conversion, Logic, Matching, PHM, VerbalModels)
PREFERENCE = 4.0  # the odds for conclusions in a reasoner's preferred direction
LAPSES = (0.2, 0.5)


def population(individual: bool = True) -> np.ndarray:
    """Response probabilities by type of reasoner, task and response. The types are equally common.

    A type follows one theory, prefers one direction and sometimes guesses. Without `individual`
    differences there is one type, their average.
    """
    types = []
    for theory in THEORIES:
        allowed = theory().table(TASKS, RESPONSES)
        for direction in ("ac", "ca"):
            weights = allowed * [PREFERENCE if name.endswith(direction) else 1 for name in RESPONSES]
            weights /= weights.sum(axis=1, keepdims=True)
            types += [(1 - lapse) * weights + lapse / len(RESPONSES) for lapse in LAPSES]
    return np.array(types) if individual else np.mean(types, axis=0, keepdims=True)


def simulate_reasoners(people: int, length: int, seed: int, individual: bool) -> Trials:
    """Each person does `length` trials: the 64 tasks in a random order, again and again."""
    rng = np.random.default_rng(seed)
    types = population(individual)
    blocks = np.tile(np.arange(len(TASKS)), (people, -(-length // len(TASKS)), 1))
    task = rng.permuted(blocks, axis=2).reshape(people, -1)[:, :length].ravel()
    person = np.repeat(np.arange(people), length)
    cumulative = types.cumsum(axis=2)[rng.integers(len(types), size=people)[person], task, :-1]
    response = (rng.random((len(task), 1)) > cumulative).sum(axis=1)
    columns = {
        "participant": (person, [f"simulated-{p + 1}" for p in range(people)]),
        "task": (task, TASKS),
        "options": (0 * task, [SEPARATOR.join(RESPONSES)]),
        "response": (response, RESPONSES),
        "response_type": (0 * task, ["single-choice"]),
    }
    rows = pd.DataFrame({name: pd.Categorical.from_codes(*coded) for name, coded in columns.items()})
    rows["trial"] = np.tile(np.arange(1, length + 1), people)
    return code_trials(rows, "simulated reasoners", domain=Syllogisms(), notes=["These data are simulated."])


class BestPossible:
    """The posterior predictive under the true population: no model can expect a better score."""

    kind = "bound"

    def __init__(self, individual: bool = True) -> None:
        self.individual = individual

    def predict_all(self, job: Job) -> Predictions:
        """Probabilities given those trials of the person that the protocol shows."""
        trials = job.trials
        if trials.options != RESPONSES or not set(trials.tasks) <= set(TASKS):
            raise InputError(
                f"The best possible prediction is known for simulated reasoners, not {trials.name}."
            )
        types = population(self.individual)[:, [TASKS.index(task) for task in trials.tasks]]
        evidence = job.own_sum(np.log(types).transpose(1, 2, 0)[trials.task, trials.response])
        posterior = np.exp(evidence - evidence.max(axis=1, keepdims=True))
        posterior /= posterior.sum(axis=1, keepdims=True)
        probabilities = np.zeros(trials.offered.shape)
        for weights, table in zip(posterior.T, types, strict=True):
            probabilities += weights[:, None] * table[trials.task]
        return Predictions(probabilities)
