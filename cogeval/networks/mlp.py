"""The multilayer perceptron of Riesterer, Brand and Ragni (2019): from a task to a response."""

from typing import Any

import numpy as np

from cogeval.networks.backend import BLOCK, Tensor, compiled, in_blocks, keras, tf
from cogeval.networks.calibration import Calibration
from cogeval.networks.panel import Panel, Shape
from cogeval.networks.training import NEVER, Fold, Network, State, Weights, descend

UNITS = 256
ADAPTION_RATE = 0.0003


class Perceptron(Network):
    """Two layers of 256 ReLUs under squared error, which go on to train on each response of the person."""

    epochs = 150
    squared_error = True

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self._adapt = compiled(self._adapt_block)

    def build(self) -> keras.Model:
        layers = [(UNITS, "relu"), (UNITS, "relu"), (self.shape.options, None)]
        dense = [keras.layers.Dense(*layer, kernel_initializer="zeros") for layer in layers]
        return keras.Sequential([keras.Input((self.shape.inputs,)), *dense])

    def epoch_steps(self, people: int, trials: int) -> int:
        return 1

    def prepare(self, known: Panel, people: np.ndarray, steps: int, rng: np.random.Generator) -> Fold:
        # Up to a constant, the squared error of all trials is that of the table of proportions, weighted.
        chosen, offered = known.totals(known.chosen), known.totals(known.offered)
        target, weight = chosen / np.maximum(offered, 1), offered / offered.sum()
        return Fold(known, people, rng, {"inputs": known.inputs, "target": target, "weight": weight}, offered)

    def loss(self, data: Any, weights: Weights, step: Tensor, carry: Tensor) -> tuple[Tensor, Tensor]:
        errors = self.call(weights, data["inputs"]) - data["target"]
        return tf.reduce_sum(data["weight"] * errors * errors), carry

    def outputs(self, weights: Weights, fold: Fold, panel: Panel, people: np.ndarray) -> np.ndarray:
        if panel.protocol == "loo-coverage":
            return np.array([self._each_left_out(weights, fold, panel, person) for person in people])
        before, after = self._passes(weights, fold, panel, people)
        return after if panel.protocol == "coverage" else before

    def probabilities(self, outputs: np.ndarray, offered: np.ndarray) -> np.ndarray:
        """The nearest probabilities in squared error: outputs less a threshold, cut at zero."""
        values = outputs.astype(float) + NEVER * (1 - offered)
        largest = -np.sort(-values, axis=-1)
        thresholds = (largest.cumsum(axis=-1) - 1) / np.arange(1, self.shape.options + 1)
        return offered * np.maximum(values - thresholds.max(axis=-1, keepdims=True), 0)

    def calibration(self, weights: Weights, fold: Fold) -> Calibration:
        """Fitted on some training people's outputs, less their own part in the table that was learned."""
        people = fold.rng.permutation(fold.people)[:BLOCK]
        known, target, shown = fold.known, fold.data["target"], fold.memory
        chosen, offered = (known.by_task(values, people) for values in (known.chosen, known.offered))
        without = (target * shown - chosen) / np.maximum(shown - offered, 1)
        shift = np.take_along_axis(without - target, known.task[people][..., None], axis=1)
        outputs = self._passes(weights, fold, known, people)[0] + shift
        return self.calibrated_on(outputs, fold, people, known.present[people])

    def _passes(self, weights: Weights, fold: Fold, panel: Panel, people: np.ndarray) -> np.ndarray:
        """Outputs just before each trial's own step, and after the person's last step."""
        steps = panel.length[people] * (panel.protocol != "prediction")
        trials = (values[people] for values in (panel.task, panel.chosen, panel.offered))
        return self._run(weights, fold, steps, *trials)

    def _each_left_out(self, weights: Weights, fold: Fold, panel: Panel, person: int) -> np.ndarray:
        """A copy of the network for each trial, which comes last for it and is not learned."""
        count, positions = panel.length[person], np.arange(self.shape.length)
        result = np.zeros_like(panel.chosen[person])
        for start in range(0, count, BLOCK):
            left = np.arange(start, min(start + BLOCK, count))
            order = np.argsort(positions == left[:, None], axis=1, kind="stable")
            trials = (values[person][order] for values in (panel.task, panel.chosen, panel.offered))
            result[left] = self._run(weights, fold, np.full(len(left), count - 1), *trials)[1][:, -1]
        return result

    def _run(self, weights: Weights, fold: Fold, steps: np.ndarray, *trials: np.ndarray) -> np.ndarray:
        def adapt(*block: np.ndarray) -> Tensor:
            return self._adapt(weights, fold.data["inputs"], block, fold.known.protocol.endswith("coverage"))

        return in_blocks(adapt, steps.astype(np.int32), *trials).swapaxes(0, 1)

    def _adapt_block(self, weights: Weights, inputs: Tensor, block: Any, covered: bool) -> Tensor:
        table = self.call(weights, inputs)

        def adapt(person: Any) -> Tensor:
            steps, task, chosen, offered = person
            rows = tf.gather(inputs, task)

            def loss(own: Weights, step: Tensor, before: Tensor) -> tuple[Tensor, Tensor]:
                output = self.call(own, rows[step][None])[0]
                error = tf.reduce_mean(offered[step] * (output - chosen[step]) ** 2)
                return error, tf.tensor_scatter_nd_update(before, [[step]], output[None])

            end = descend(loss, State.fresh(weights, tf.gather(table, task)), steps, lambda _: ADAPTION_RATE)
            after = self.call(end.weights, rows) if covered else end.carry
            return tf.stack([end.carry, after])

        return tf.map_fn(adapt, block, fn_output_signature="float32")
