"""The recurrent network of Riesterer, Brand and Ragni (2019): from the sequence of tasks to a response."""

from functools import partial
from typing import Any

import numpy as np

from cogeval.networks.backend import Tensor, compiled, in_blocks, keras, tf
from cogeval.networks.panel import Panel, Shape, shuffled
from cogeval.networks.training import Fold, Network, Weights, cross_entropy

UNITS = 64
WINDOW = 4  # trials that a gradient reaches back; the state itself runs through the whole sequence
LANES = 32  # sequences side by side
RATE = 0.002


class Recurrent(Network):
    """Two LSTM layers of 64 units under cross-entropy. It sees no responses, so no protocol affects it."""

    epochs = 10
    min_steps = 200

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self._read = compiled(self._read_block)

    def build(self) -> keras.Model:
        tasks, before = keras.Input((WINDOW, self.shape.inputs)), keras.Input((4, UNITS))
        zeros = {"kernel_initializer": "zeros", "recurrent_initializer": "zeros", "seed": 0}
        values, after = tasks, []
        for first in (0, 2):
            layer = keras.layers.LSTM(UNITS, return_sequences=True, return_state=True, unroll=True, **zeros)
            values, *state = layer(values, initial_state=[before[:, first], before[:, first + 1]])
            after += state
        logits = keras.layers.Dense(self.shape.options, kernel_initializer="zeros")(values)
        return keras.Model([tasks, before], [logits, keras.ops.stack(after, axis=1)])

    def epoch_steps(self, people: int, trials: int) -> int:
        return -(-trials // (LANES * WINDOW))

    def prepare(self, known: Panel, people: np.ndarray, steps: int, rng: np.random.Generator) -> Fold:
        data = {name: _windows(getattr(known, name)) for name in ("task", "chosen", "offered")}
        # People follow each other in one long line of windows, which is cut into lanes.
        windows = -(-known.length // WINDOW)
        order = shuffled(people, len(people) * -(-steps * LANES // windows.sum()), rng)
        place, window = np.nonzero(np.arange(data["task"].shape[1]) < windows[order, None])
        line = np.stack([order[place], window], axis=1)[: steps * LANES].astype(np.int32)
        data |= {"inputs": known.inputs, "batches": line.reshape(LANES, steps, 2).swapaxes(0, 1)}
        return Fold(known, people, rng, data)

    def rate(self, data: Any, step: Tensor) -> Tensor:
        return RATE

    def carry(self) -> Tensor:
        return tf.zeros((LANES, 4, UNITS))

    def loss(self, data: Any, weights: Weights, step: Tensor, carry: Tensor) -> tuple[Tensor, Tensor]:
        batch = data["batches"][step]
        task, chosen, offered = (tf.gather_nd(data[name], batch) for name in ("task", "chosen", "offered"))
        same_person = tf.cast(batch[:, 1, None, None] > 0, "float32")
        logits, carry = self.call(weights, [tf.gather(data["inputs"], task), carry * same_person])
        return tf.reduce_mean(cross_entropy(logits, chosen, offered)), carry

    def outputs(self, weights: Weights, fold: Fold, panel: Panel, people: np.ndarray) -> np.ndarray:
        logits = in_blocks(partial(self._read, weights, fold.data["inputs"]), _windows(panel.task[people]))
        return logits.reshape(len(people), -1, self.shape.options)[:, : self.shape.length]

    def _read_block(self, weights: Weights, inputs: Tensor, tasks: Tensor) -> Tensor:
        def read(last: list[Tensor], window: Tensor) -> list[Tensor]:
            return self.call(weights, [tf.gather(inputs, window), last[1]])

        start = [tf.zeros((tasks.shape[0], *shape)) for shape in ((WINDOW, self.shape.options), (4, UNITS))]
        return tf.transpose(tf.scan(read, tf.transpose(tasks, (1, 0, 2)), start)[0], (1, 0, 2, 3))


def _windows(values: np.ndarray) -> np.ndarray:
    """Positions cut into windows, the last one filled up with zeros."""
    padding = [(0, 0), (0, -values.shape[1] % WINDOW), *[(0, 0)] * (values.ndim - 2)]
    return np.pad(values, padding).reshape(len(values), -1, WINDOW, *values.shape[2:])
