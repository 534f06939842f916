"""What the training people say about a task and about kinds of people: the bound's knowledge of others.

Whatever describes a training person leaves that person out, so that they look as a new person will.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from cogeval.networks.panel import Panel, normalised
from cogeval.prediction.trials import Mirror

MAX_NEIGHBOURS = 200  # beyond this many training people a sample stands for them, which keeps the cost linear
PSEUDOCOUNT = 3.0
SLOPE_PRECISION, TRAIT_PRECISION = 4.0, 1.0
TINY = 1e-6


class Rates(NamedTuple):
    """Rows of tasks, or of a person's trials, and columns of options."""

    counts: np.ndarray
    guess: np.ndarray  # from the other tasks alone
    mirrored: np.ndarray  # the counts of the task's mirror image

    def proportions(self, offered: np.ndarray) -> np.ndarray:
        """The counts, shrunk towards the guess."""
        prior = 0.8 * normalised(self.guess * offered) + 0.2 * normalised(offered)
        return normalised(self.counts * offered + PSEUDOCOUNT * prior)


class Peers:
    """Response rates, and each neighbour's responses and latent traits."""

    def __init__(self, known: Panel, people: np.ndarray, rng: np.random.Generator) -> None:
        shape, design = known.shape, known.design
        self.known = known
        self.mirror = design.mirror or Mirror(np.full(shape.tasks, -1), np.arange(shape.options))
        self.direction = np.sign(self.mirror.option - np.arange(shape.options)).astype(np.float32)
        cues = np.zeros((shape.tasks, shape.options, 0)) if design.cues is None else design.cues
        self.cues = cues.astype(np.float32)
        self._all_chosen, self._all_offered = known.totals(known.chosen), known.totals(known.offered)
        self.distance = self._smoother = None
        if design.features is not None:
            self.distance = _relative(cdist(known.inputs, known.inputs, "sqeuclidean"))
            self._smoother = _from_other_tasks(self.distance, self._all_chosen.sum(axis=1))
        root = np.sqrt(normalised(self._all_chosen + TINY))
        self.typical_gap = max(float(np.median(1 - root @ root.T)), 0.01)
        self.neighbours = np.sort(rng.permutation(people)[:MAX_NEIGHBOURS])
        chosen, offered = (known.by_task(values, self.neighbours) for values in (known.chosen, known.offered))
        self.slope, shift = self._traits(chosen, offered)
        # Task, option, neighbour: a person's trials then pick whole blocks.
        self.chosen, self.offered, self.shift = (
            a.transpose(1, 2, 0).copy() for a in (chosen, offered, shift)
        )

    def rates(self, person: int) -> Rates:
        """For each task, among everybody else."""
        known, own = self.known, np.array([person])
        chosen = self._all_chosen - known.by_task(known.chosen, own)[0]
        offered = self._all_offered - known.by_task(known.offered, own)[0]
        trials = chosen.sum(axis=1, keepdims=True)
        counts = trials * normalised(chosen / np.maximum(offered, 1))  # as if every option had been on offer
        guess = np.tile(normalised((chosen.sum(axis=0) + 1) / (offered.sum(axis=0) + 2)), (len(counts), 1))
        if self._smoother is not None:
            roots = self._smoother @ np.sqrt((counts + guess) / (trials + 1))
            guess = np.maximum(roots, 0) ** 2 + 0.03 * guess
        mirrored = counts[self.mirror.task][:, self.mirror.option] * (self.mirror.task >= 0)[:, None]
        return Rates(counts, guess, mirrored)

    def _traits(self, chosen: np.ndarray, offered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each neighbour's MAP logits, as a slope on the others' log proportions and a shift.

        The shift is a bias for each option plus a weight on each cue.
        """
        count, tasks, options = chosen.shape
        shown = np.sign(offered)
        usual = [self.rates(one).proportions(row) for one, row in zip(self.neighbours, shown, strict=True)]
        logs, trials = np.log(np.array(usual) + TINY), chosen.sum(axis=2, keepdims=True)
        direction = np.broadcast_to(self.direction[:, None], (tasks, options, 1))
        cues = np.concatenate([self.cues, direction], axis=2).reshape(tasks * options, -1)
        precision = np.r_[SLOPE_PRECISION, np.full(options + cues.shape[1], TRAIT_PRECISION)]

        def unpacked(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            slope, bias, weight = np.split(flat.reshape(count, -1).astype(np.float32), [1, 1 + options], 1)
            return 1 + slope[:, 0], bias[:, None] + (weight @ cues.T).reshape(chosen.shape)

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            slope, shift = unpacked(flat)
            given = normalised(shown * np.exp(np.clip(slope[:, None, None] * logs + shift, -30, 30)))
            excess = trials * given - chosen
            parts = [(excess * logs).sum(axis=(1, 2)), excess.sum(axis=1), excess.reshape(count, -1) @ cues]
            pull = (precision * flat.reshape(count, -1)).ravel()
            fit = (chosen * np.log(given + 1e-30)).sum(dtype=float)
            return pull @ flat / 2 - fit, np.column_stack(parts).ravel() + pull

        start = np.zeros(count * len(precision))
        return unpacked(minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 25}).x)


def _relative(distance: np.ndarray) -> np.ndarray:
    return (distance / (distance.mean() or 1)).astype(np.float32)


def _from_other_tasks(distance: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """The weights by which a Gaussian process over the features predicts each task from all the others."""
    precision = np.linalg.inv(np.exp(-distance.astype(float) / 2) + 1 + np.diag(0.02 + 1 / (trials + 0.1)))
    return (np.eye(len(trials)) - precision / np.diag(precision)[:, None]).astype(np.float32)
