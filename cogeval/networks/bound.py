"""The bound: other people's response proportions, corrected by what the person's own responses reveal.

Its constants were settled on other data than Ragni2016; see docs/networks.md before changing one.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from cogeval.networks.backend import Tensor, compiled, in_blocks, keras, tf
from cogeval.networks.history import INPUTS, INPUTS_PER_CUE, History
from cogeval.networks.panel import Panel, Shape, shuffled
from cogeval.networks.peers import Peers
from cogeval.networks.training import NEVER, Fold, Network, Weights, cross_entropy

MEMBERS = 4  # each one trains without a quarter of the people
UNITS = 16  # of a member
GATES = 4  # those of its units that set how sure it is of the trial
BATCH = 128
RATE = 0.01
MIN_SPREAD, LIMIT = 0.05, 6.0  # a new person's inputs may lie where no training person's did
# Of the normal prior on each array of weights.
PRECISION = {
    "shared": 80,
    "own": 800,
    "bias": 10,
    "hidden": 25,
    "context": 35,
    "identity": 10,
    "offset": 1,
    "output": 25,
}


class Scorer(keras.layers.Layer):
    """A small ensemble that scores each option with the same weights, but for a few of the option's own."""

    def build(self, inputs_shape: tuple[int, ...]) -> None:
        _, options, inputs = inputs_shape
        shapes = {
            "shared": (inputs, MEMBERS),
            "own": (options, inputs, MEMBERS),
            "bias": (options, MEMBERS),
            "hidden": (inputs, UNITS * MEMBERS),
            "context": (inputs, UNITS * MEMBERS),
            "identity": (options, UNITS * MEMBERS),
            "offset": (UNITS * MEMBERS,),
            "output": (UNITS * MEMBERS,),
        }
        self.parts = {name: self.add_weight(shape, "zeros", name=name) for name, shape in shapes.items()}

    def call(self, inputs: Tensor, offered: Tensor) -> Tensor:
        """Logits by member, trial and option."""
        ops, part = keras.ops, self.parts
        trials, options, width = inputs.shape
        usual, absent = inputs[..., 0], NEVER * (1 - offered)
        linear = ops.einsum("tki,kim->mtk", inputs, part["shared"] + part["own"])
        linear += usual + ops.transpose(part["bias"])[:, None]
        context = ops.einsum("tki,tk->ti", inputs, ops.softmax(usual + absent)) @ part["context"]
        hidden = ops.reshape(ops.reshape(inputs, (-1, width)) @ part["hidden"], (trials, options, -1))
        hidden = ops.relu(hidden + context[:, None] + part["identity"] + part["offset"])
        terms = ops.reshape(hidden * part["output"], (trials, options, MEMBERS, UNITS))
        gate, shift = (ops.transpose(ops.sum(each, -1), (2, 0, 1)) for each in ops.split(terms, [GATES], -1))
        gate = ops.sum(gate * ops.softmax(linear + absent), axis=-1, keepdims=True)
        # Bounded, or a few weights could learn small data by heart.
        return (linear + shift) * (1 + ops.tanh(2 * gate) / 2)


class Preprocessing(NamedTuple):
    """The training people's responses, and the scale of the inputs among them."""

    peers: Peers
    centre: np.ndarray
    spread: np.ndarray

    def standardise(self, inputs: np.ndarray) -> np.ndarray:
        """In place, but for the first input, which is a log probability and stays one."""
        usual = inputs[..., 0].copy()
        inputs -= self.centre
        inputs /= self.spread
        np.clip(inputs, -LIMIT, LIMIT, out=inputs)
        inputs[..., 0] = usual
        return inputs


class Corrector(Network):
    """Trained by log loss under the protocol it is scored by. Its priors weigh less as the data grow."""

    epochs = 8
    min_steps = 500

    def __init__(self, shape: Shape) -> None:
        self.width = INPUTS + INPUTS_PER_CUE * shape.cues
        super().__init__(shape)
        self._score = compiled(self._score_block)

    def build(self) -> keras.Model:
        inputs = keras.Input((self.shape.options, self.width), batch_size=BATCH)
        offered = keras.Input((self.shape.options,), batch_size=BATCH)
        return keras.Model([inputs, offered], Scorer()(inputs, offered))

    def initial(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Close to no correction at all."""
        limits = {"hidden": self.width**-0.5, "context": 0.3 * self.width**-0.5, "output": 0.3 * UNITS**-0.5}
        return [
            (2 * rng.random(variable.shape, np.float32) - 1) * limits.get(variable.name, 0)
            for variable in self.model.trainable_variables
        ]

    def epoch_steps(self, people: int, trials: int) -> int:
        return -(-trials // BATCH)

    def prepare(self, known: Panel, people: np.ndarray, steps: int, rng: np.random.Generator) -> Fold:
        peers, options = Peers(known, people, rng), self.shape.options
        inputs = np.zeros((*known.offered.shape, self.width), np.float32)
        for person in people:
            inputs[person, : known.length[person]] = History(peers, known, person).inputs()
        cells, share = inputs.reshape(-1, self.width), known.offered.ravel() / known.offered.sum()
        centre = share @ cells
        memory = Preprocessing(peers, centre, np.sqrt(share @ cells**2 - centre**2 + MIN_SPREAD**2))
        trains = np.ones((self.shape.people, MEMBERS), np.float32)
        trains[rng.permutation(people), np.arange(len(people)) % MEMBERS] = 0
        data = {
            "inputs": memory.standardise(inputs).reshape(-1, options, self.width),
            "chosen": known.chosen.reshape(-1, options),
            "offered": known.offered.reshape(-1, options),
            "trains": np.repeat(trains, self.shape.length, axis=0),
            "batches": shuffled(np.flatnonzero(known.present), steps * BATCH, rng).reshape(steps, BATCH),
            "trials": np.array(known.length.sum(), np.float32),
        }
        return Fold(known, people, rng, data, memory)

    def rate(self, data: Any, step: Tensor) -> Tensor:
        return RATE * (1 - step / data["batches"].shape[0])

    def loss(self, data: Any, weights: Weights, step: Tensor, carry: Tensor) -> tuple[Tensor, Tensor]:
        names = ("inputs", "chosen", "offered", "trains")
        inputs, chosen, offered, trains = (tf.gather(data[name], data["batches"][step]) for name in names)
        losses = cross_entropy(self.call(weights, [inputs, offered]), chosen, offered) * tf.transpose(trains)
        pairs = zip(self.model.trainable_variables, weights, strict=True)
        prior = sum(PRECISION[variable.name] * tf.nn.l2_loss(array) for variable, array in pairs)
        return tf.reduce_sum(losses) / BATCH + prior / data["trials"], carry

    def outputs(self, weights: Weights, fold: Fold, panel: Panel, people: np.ndarray) -> np.ndarray:
        inputs = fold.data["inputs"].reshape(*panel.offered.shape, self.width)[people]
        for place in np.flatnonzero(fold.known.length[people] == 0):
            own = History(fold.memory.peers, panel, people[place]).inputs()
            inputs[place, : len(own)] = fold.memory.standardise(own)
        rows = (values.reshape(-1, *values.shape[2:]) for values in (inputs, panel.offered[people]))
        logits = in_blocks(partial(self._score, weights), *rows, size=BATCH).mean(axis=1)
        usual = inputs[..., 0]
        return usual + self._shrinkage(weights, fold) * (logits.reshape(usual.shape) - usual)

    def _shrinkage(self, weights: Weights, fold: Fold) -> float:
        """The share of the correction that best predicts training people, by the members that lacked them."""
        rows = np.flatnonzero(fold.known.present)
        names = ("inputs", "chosen", "offered", "trains")
        inputs, chosen, offered, trains = (fold.data[name][rows] for name in names)
        logits = in_blocks(partial(self._score, weights), inputs, offered, size=BATCH)
        usual = inputs[..., 0].copy()
        correction = logits[trains == 0] - usual

        def log_loss(share: float) -> float:
            return -np.log(self.probabilities(usual + share * correction, offered)[chosen > 0]).mean()

        return float(minimize_scalar(log_loss, bounds=(0, 1), options={"xatol": 0.01}).x)

    def _score_block(self, weights: Weights, inputs: Tensor, offered: Tensor) -> Tensor:
        return tf.transpose(self.call(weights, [inputs, offered]), (1, 0, 2))
