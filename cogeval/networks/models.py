"""The networks as models of the benchmark. TensorFlow loads only in the processes that train one."""

from dataclasses import replace
from functools import lru_cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from cogeval.core.errors import InputError
from cogeval.core.seeds import derive_seed
from cogeval.networks.panel import Panel, Shape
from cogeval.prediction.baselines import MostFrequent
from cogeval.prediction.folds import Folds
from cogeval.prediction.model import Job, Predictions
from cogeval.prediction.trials import Trials
from cogeval.run.parallel import run_tasks
from cogeval.run.progress import say

if TYPE_CHECKING:
    from cogeval.networks.training import Network

MAX_BYTES = 4 * 2**30  # for one fold in one process
STACK = 4  # folds in one call of the graph, which is also the unit of progress and of checkpoints
STACK_BYTES = 2**30
MANY_FOLDS = 300
MAX_WORK = 20_000_000  # folds times trials times options; 150 people by 64 syllogisms need 13 million
CALIBRATED = (
    "Before the mixing with guessing, its outputs are raised to a power fitted on the training people."
)


class Run(NamedTuple):
    """What all folds share. They take equally many steps, set by the largest, and so need one trace."""

    definition: str
    panel: Panel
    folds: Folds
    seed: int
    stack: int
    people: int
    trials: int


class NetworkModel:
    """Trains a network from scratch in each fold."""

    kind = "bound"
    definition: ClassVar[str]  # module and class
    alternative: ClassVar[str]  # for data on which it would not fit in memory

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def floats(self, shape: Shape) -> int:
        """Roughly how many numbers training holds at once, besides the trials."""
        raise NotImplementedError

    def knows_new_tasks(self, trials: Trials) -> bool:
        """Whether its output means anything for a task that nobody in training saw."""
        return trials.features is not None

    def check_size(self, trials: Trials, name: str) -> int:
        """The bytes that a fold needs; refused above the limit."""
        shape = Shape.of(trials)
        size = 4 * (self.floats(shape) + 10 * shape.people * shape.length * shape.options)
        if size > MAX_BYTES:
            raise InputError(
                f"Model {name!r} would need about {size / 2**30:,.1f} GB for {trials.name} "
                f"({shape.people} people with up to {shape.length} trials, {shape.tasks} tasks, "
                f"{shape.options} options), above the limit of {MAX_BYTES // 2**30} GB. {self.alternative}"
            )
        return size

    def predict_all(self, job: Job) -> Predictions:
        """Probabilities for the tested people, each from a network that never saw them."""
        trials, folds = job.trials, job.folds
        size = self.check_size(trials, job.name)
        panel = Panel.of(trials, job.protocol)
        tested = np.unique(folds.fold[folds.tested]).tolist()
        sizes = np.array([(train.sum(), panel.length[train].sum()) for train in map(folds.train, tested)])
        if not sizes.all():
            raise InputError(f"Model {job.name!r} learns from other people, but {trials.name} has no others.")
        if len(tested) > MANY_FOLDS:
            say(f"{job.name}: training {len(tested)} networks, one a fold. With folds=10 it would be ten.")
        stack = STACK if len(tested) >= 2 * STACK and size * STACK <= STACK_BYTES else 1
        run = Run(self.definition, panel, folds, job.seed, stack, *sizes.max(axis=0).tolist())
        stacks = [tested[start : start + stack] for start in range(0, len(tested), stack)]
        parts = run_tasks(
            partial(_predict_stack, run), stacks, label=job.name, workers=job.workers, executor=job.executor
        )
        probabilities, rates = np.full(panel.offered.shape, np.nan), np.zeros(panel.shape.people)
        for fold, (given, rate) in zip(tested, (each for part in parts for each in part), strict=True):
            probabilities[folds.test(fold)], rates[folds.test(fold)] = given, rate
        rate = float(rates[folds.tested].mean())
        predictions = Predictions(probabilities[panel.present])
        if rate:
            predictions = replace(predictions, note=CALIBRATED, guess_rate=rate)
        return predictions if self.knows_new_tasks(trials) else _with_fallback(predictions, job)


class MLP(NetworkModel):
    """The paper's multilayer perceptron, which trains on each new response of the person."""

    definition = "mlp.Perceptron"
    alternative = "Describe the tasks by a few features, or use the model 'mfa'."

    def floats(self, shape: Shape) -> int:
        weights = 256 * (shape.inputs + 256 + shape.options)
        return 10 * weights + (shape.tasks + shape.length) * (3 * shape.inputs + 2048 + 40 * shape.options)


class RNN(NetworkModel):
    """The paper's recurrent network, which sees the person's tasks but not their responses."""

    definition = "rnn.Recurrent"
    alternative = MLP.alternative

    def floats(self, shape: Shape) -> int:
        return shape.inputs * (3 * shape.tasks + 3000) + 1000 * shape.options


class Autoencoder(NetworkModel):
    """The paper's denoising autoencoder, which completes the profile of the person's responses."""

    definition = "autoencoder.Denoiser"
    alternative = "Use the model 'mlp', which needs no input for each pair of task and option."

    def floats(self, shape: Shape) -> int:
        profile = shape.tasks * shape.options
        return profile * (10 * 4000 + 8 * shape.people) + shape.length * (
            2000 * shape.options + 6 * shape.length
        )

    def knows_new_tasks(self, trials: Trials) -> bool:
        return False


class Bound(NetworkModel):
    """The default upper bound: other people's response proportions, corrected for the person."""

    definition = "bound.Corrector"
    alternative = "Benchmark a sample of the people or of each one's trials, or use the model 'mlp'."

    def floats(self, shape: Shape) -> int:
        inputs = shape.people * shape.length * shape.options * (40 + 2 * shape.cues)
        voters = 10 * min(shape.people, 200) * shape.options * (shape.tasks + shape.length)
        return 3 * inputs + voters + 25 * shape.length**2 + 10 * shape.tasks**2

    def knows_new_tasks(self, trials: Trials) -> bool:
        return True

    def predict_all(self, job: Job) -> Predictions:
        """As for any network, but in ten folds of people where the folds asked for would take long."""
        if len(job.folds) * job.trials.offered.size <= MAX_WORK:
            return super().predict_all(job)
        folds = job.folds.merged(10, job.seed)
        return replace(super().predict_all(replace(job, folds=folds)), split=folds.label)


@lru_cache(maxsize=8)
def network_for(definition: str, shape: Shape) -> "Network":
    """The network with its compiled graphs, which every fold and seed in this process shares."""
    module, name = definition.split(".")
    return getattr(import_module(f"cogeval.networks.{module}"), name)(shape)


def _predict_stack(run: Run, numbers: list[int]) -> list[tuple[np.ndarray, float]]:
    """For each of these folds, its tested people's probabilities and the rate of guessing in them."""
    panel = run.panel
    network = network_for(run.definition, panel.shape)
    steps = network.steps(run.people, run.trials)
    folds = []
    for number in numbers:
        people = np.flatnonzero(run.folds.train(number))
        rng = np.random.default_rng(derive_seed(run.seed, "fold", number))
        folds.append(network.prepare(panel.only(people), people, steps, rng))
    results = []
    for number, fold, weights in zip(numbers, folds, network.fit(folds, steps, run.stack), strict=True):
        people = np.flatnonzero(run.folds.test(number))
        offered = panel.offered[people].astype(float)
        given = network.probabilities(network.outputs(weights, fold, panel, people), offered)
        calibration = network.calibration(weights, fold)
        results.append((calibration.apply(given, offered), calibration.rate))
    return results


def _with_fallback(predictions: Predictions, job: Job) -> Predictions:
    """The most frequent answer's own fallback, on the trials whose task nobody in training saw."""
    trials, folds = job.trials, job.folds
    own, trains = folds.fold[trials.person], folds.trains[trials.person]
    # A task is new to a fold if that fold is both the first and the last to hold it, or none holds it.
    first, last = np.full(len(trials.tasks), len(folds)), np.full(len(trials.tasks), -1)
    np.minimum.at(first, trials.task[trains], own[trains])
    np.maximum.at(last, trials.task[trains], own[trains])
    new = (first[trials.task] >= own) & (last[trials.task] <= own) & folds.tested[trials.person]
    if not new.any():
        return predictions
    usual = MostFrequent().predict_all(job)
    return replace(
        predictions,
        probabilities=np.where(new[:, None], usual.probabilities, predictions.probabilities),
        note=" ".join(filter(None, [predictions.note, usual.note])),
    )
