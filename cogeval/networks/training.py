"""What the networks share: Adam inside a compiled loop, and a stack of folds in one graph.

A Keras model is only a definition here. Weights are passed in and out, so folds share a graph and no state.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from cogeval.networks.backend import Tensor, compiled, keras, tf
from cogeval.networks.calibration import Calibration
from cogeval.networks.panel import Panel, Shape

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8
NEVER = -1e4  # the logit of an option that is not offered
Weights = list[Tensor]


class State(NamedTuple):
    """Adam's progress. `carry` is whatever a loss hands from one step to the next."""

    step: Tensor
    weights: Weights
    mean: Weights
    square: Weights
    carry: Tensor

    @classmethod
    def fresh(cls, weights: Weights, carry: Tensor) -> "State":
        zeros = [tf.zeros_like(array) for array in weights]
        return cls(tf.constant(0), list(weights), zeros, zeros, carry)


def descend(
    loss: Callable[[Weights, Tensor, Tensor], tuple[Tensor, Tensor]],
    state: State,
    stop: Tensor,
    rate: Callable[[Tensor], Tensor],
) -> State:
    """Adam on `loss(weights, step, carry)` up to step `stop`. On TensorFlow, Keras has no stateless Adam."""

    def step(state: State) -> tuple[State]:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(state.weights)
            value, carry = loss(state.weights, state.step, state.carry)
        gradients = [tf.convert_to_tensor(part) for part in tape.gradient(value, state.weights)]
        done = tf.cast(state.step + 1, "float32")
        mean = [BETA_1 * m + (1 - BETA_1) * g for m, g in zip(state.mean, gradients, strict=True)]
        square = [BETA_2 * s + (1 - BETA_2) * g * g for s, g in zip(state.square, gradients, strict=True)]
        correction = tf.sqrt(1 - BETA_2**done)
        size, floor = rate(done - 1) * correction / (1 - BETA_1**done), EPSILON * correction
        weights = [
            w - size * m / (tf.sqrt(s) + floor) for w, m, s in zip(state.weights, mean, square, strict=True)
        ]
        return (State(state.step + 1, weights, mean, square, carry),)

    return tf.while_loop(lambda state: state.step < stop, step, (state,))[0]


def cross_entropy(logits: Tensor, chosen: Tensor, offered: Tensor) -> Tensor:
    """Each trial's log loss among its offered options; 0 where nothing was chosen."""
    return -tf.reduce_sum(chosen * tf.nn.log_softmax(logits + NEVER * (1 - offered)), axis=-1)


class Fold(NamedTuple):
    """One training run. `known` holds the trials of the training people alone."""

    known: Panel
    people: np.ndarray
    rng: np.random.Generator
    data: dict[str, np.ndarray]  # what the loss reads; the same shapes in every fold
    memory: Any = None  # what else the network keeps of the training people


class Network(ABC):
    """A Keras model with its loss, its batches and its way of predicting a person."""

    epochs: ClassVar[int]
    min_steps: ClassVar[int] = 0  # so that small data are not left half learned
    squared_error: ClassVar[bool] = False  # or else cross-entropy

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.model = self.build()
        self._advance = compiled(self._train)
        self._fit = compiled(self._train_stack)

    @abstractmethod
    def build(self) -> keras.Model:
        """The layers."""

    @abstractmethod
    def epoch_steps(self, people: int, trials: int) -> int:
        """The steps of one pass over training data of this size."""

    @abstractmethod
    def prepare(self, known: Panel, people: np.ndarray, steps: int, rng: np.random.Generator) -> Fold:
        """The training data, with the random draws of all `steps`."""

    @abstractmethod
    def loss(self, data: Any, weights: Weights, step: Tensor, carry: Tensor) -> tuple[Tensor, Tensor]:
        """The loss on a step's batch, and the new carry."""

    @abstractmethod
    def outputs(self, weights: Weights, fold: Fold, panel: Panel, people: np.ndarray) -> np.ndarray:
        """The last layer for each person, trial and option, given what the protocol shows of the person."""

    def steps(self, people: int, trials: int) -> int:
        """The steps of a whole training."""
        return max(self.epochs * self.epoch_steps(people, trials), self.min_steps)

    def probabilities(self, outputs: np.ndarray, offered: np.ndarray) -> np.ndarray:
        """Outputs as probabilities of the offered options."""
        logits = outputs.astype(float) + NEVER * (1 - offered)
        weights = np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), -50))
        return offered * weights / weights.sum(axis=-1, keepdims=True)

    def calibration(self, weights: Weights, fold: Fold) -> Calibration:
        """What turns `probabilities` into calibrated ones. Training by cross-entropy needs nothing."""
        return Calibration()

    def calibrated_on(
        self, outputs: np.ndarray, fold: Fold, people: np.ndarray, used: np.ndarray
    ) -> Calibration:
        """The calibration that suits the `used` trials of some training people."""
        offered, chosen = fold.known.offered[people][used], fold.known.chosen[people][used]
        return Calibration.fit(self.probabilities(outputs[used], offered), offered, chosen)

    def rate(self, data: Any, step: Tensor) -> Tensor:
        """Adam's step size."""
        return 0.001

    def carry(self) -> Tensor:
        """The carry before the first step."""
        return tf.zeros(())

    def initial(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Weights uniform within 1 / sqrt(inputs of their layer), as in the authors' PyTorch layers."""
        weights, inputs = [], 1
        for variable in self.model.trainable_variables:
            inputs = variable.shape[0] if variable.ndim > 1 else inputs
            weights.append((2 * rng.random(variable.shape, np.float32) - 1) * inputs**-0.5)
        return weights

    def call(self, weights: Weights, inputs: Any) -> Any:
        """The model's outputs with these weights."""
        fixed = [variable.value for variable in self.model.non_trainable_variables]
        return self.model.stateless_call(weights, fixed, inputs)[0]

    def fit(self, folds: Sequence[Fold], steps: int, stack: int) -> list[Weights]:
        """Each fold's trained weights, from one call. Spare places in the stack take no steps."""
        runs = [(self.initial(fold.rng), fold.data, np.int32(steps)) for fold in folds]
        runs += [(*runs[0][:2], np.int32(0))] * (stack - len(runs))
        stacked = self._fit(tf.nest.map_structure(lambda *parts: np.stack(parts), *runs))
        return [[array[place] for array in stacked] for place in range(len(folds))]

    def trace(self, fold: Fold, epochs: int, epoch_steps: int) -> Iterator[Weights]:
        """The weights after each epoch."""
        data, weights = tf.nest.map_structure(tf.constant, (fold.data, self.initial(fold.rng)))
        state = State.fresh(weights, self.carry())
        for epoch in range(1, epochs + 1):
            state = self._advance(state, data, tf.constant(epoch * epoch_steps))
            yield state.weights

    def _train(self, state: State, data: Any, stop: Tensor) -> State:
        return descend(partial(self.loss, data), state, stop, partial(self.rate, data))

    def _train_stack(self, runs: Any) -> Weights:
        # Fold after fold rather than side by side, so that each one's weights stay in the cache.
        def train(run: Any) -> Weights:
            weights, data, stop = run
            return self._train(State.fresh(weights, self.carry()), data, stop).weights

        return tf.map_fn(train, runs, fn_output_signature=["float32"] * len(runs[0]))
