"""The denoising autoencoder of Riesterer, Brand and Ragni (2019): it completes a person's profile."""

from functools import partial
from typing import Any

import numpy as np

from cogeval.networks.backend import BLOCK, Tensor, compiled, in_blocks, keras, tf
from cogeval.networks.calibration import Calibration
from cogeval.networks.panel import Panel, Shape, normalised, shuffled, visibility
from cogeval.networks.training import Fold, Network, Weights

UNITS = 2000
BATCH = 32
KEPT = 0.8  # the chance that an input survives the noise


class Denoiser(Network):
    """One layer of 2000 sigmoids under squared error. A profile holds each response's share in each task."""

    epochs = 30
    min_steps = 120  # as many as the paper's 138 people give
    squared_error = True

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self._complete = compiled(self._complete_block)

    def build(self) -> keras.Model:
        width = self.shape.tasks * self.shape.options
        dense = [keras.layers.Dense(units, "sigmoid", kernel_initializer="zeros") for units in (UNITS, width)]
        return keras.Sequential([keras.Input((width,)), *dense])

    def epoch_steps(self, people: int, trials: int) -> int:
        return max(people // BATCH, 1)

    def prepare(self, known: Panel, people: np.ndarray, steps: int, rng: np.random.Generator) -> Fold:
        everyone = np.arange(self.shape.people)
        # It learns its training people by heart, so only responses it never saw can calibrate it.
        held_out = rng.permutation(people)[: np.clip(len(people) // 4, 1, BLOCK)]
        learned = np.ones((self.shape.people, self.shape.tasks, 1), np.float32)
        for person in held_out:
            learned[person, rng.permutation(np.unique(known.task[person, : known.length[person]]))[::2]] = 0
        data = {
            "profiles": learned * normalised(known.by_task(known.chosen, everyone)),
            "scored": learned
            * np.sign(known.by_task(known.offered, everyone)),  # a missing trial is no target
            "batches": shuffled(people, steps * BATCH, rng).reshape(steps, BATCH),
            "kept": rng.random((steps, BATCH, self.shape.tasks, 1), np.float32) < KEPT,
        }
        unlearned = known.present[held_out] & (learned[held_out[:, None], known.task[held_out], 0] == 0)
        return Fold(known, people, rng, data, (held_out, unlearned))

    def loss(self, data: Any, weights: Weights, step: Tensor, carry: Tensor) -> tuple[Tensor, Tensor]:
        profiles, scored = (tf.gather(data[name], data["batches"][step]) for name in ("profiles", "scored"))
        noisy = tf.reshape(profiles * tf.cast(data["kept"][step], "float32"), (BATCH, -1))
        errors = tf.reshape(self.call(weights, noisy), profiles.shape) - profiles
        return tf.reduce_mean(scored * errors * errors), carry

    def outputs(self, weights: Weights, fold: Fold, panel: Panel, people: np.ndarray) -> np.ndarray:
        visible = visibility(self.shape.length, panel.protocol)
        return in_blocks(partial(self._complete, weights, visible), panel.task[people], panel.chosen[people])

    def probabilities(self, outputs: np.ndarray, offered: np.ndarray) -> np.ndarray:
        """Each output estimates the probability of its response, but nothing makes them sum to 1."""
        return normalised(offered * np.maximum(outputs.astype(float), 1e-12))

    def calibration(self, weights: Weights, fold: Fold) -> Calibration:
        people, unlearned = fold.memory
        return self.calibrated_on(self.outputs(weights, fold, fold.known, people), fold, people, unlearned)

    def _complete_block(self, weights: Weights, visible: Tensor, tasks: Tensor, responses: Tensor) -> Tensor:
        """The model on the profile as it is at each trial, skipping inputs of 0 and other tasks' outputs."""
        count, options = self.shape.tasks, self.shape.options
        encode, decode = (layer.activation for layer in self.model.layers)
        encoder, hidden_bias, decoder, bias = weights
        decoder, bias = (
            tf.reshape(tf.transpose(decoder), (count, options, UNITS)),
            tf.reshape(bias, (count, -1)),
        )

        def complete(person: Any) -> Tensor:
            task, chosen = person
            seen = visible * tf.reduce_sum(chosen, axis=1)
            repeats = tf.gather(seen @ tf.one_hot(task, count), task, axis=1)
            rows = tf.gather(encoder, task * options + tf.argmax(chosen, axis=1, output_type="int32"))
            hidden = encode(seen / tf.maximum(repeats, 1) @ rows + hidden_bias)
            return decode(tf.linalg.matvec(tf.gather(decoder, task), hidden) + tf.gather(bias, task))

        return tf.map_fn(complete, (tasks, responses), fn_output_signature="float32")
