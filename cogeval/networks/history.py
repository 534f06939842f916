"""The bound's inputs: for each trial and option of a person, what their other responses say about it.

A response enters only through a matrix that is a multiple of `visible`, entry by entry. So the protocol
alone decides what a prediction can know.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from cogeval.networks.panel import Panel, normalised, visibility
from cogeval.networks.peers import PSEUDOCOUNT, TINY, Peers, Rates

INPUTS, INPUTS_PER_CUE = 35, 2


class History:
    """One person's trials beside other people's. Arrays have a row for each trial."""

    def __init__(self, peers: Peers, panel: Panel, person: int) -> None:
        count = panel.length[person]
        self.peers, self.person = peers, person
        self.task, self.offered, self.chosen = (
            a[person, :count] for a in (panel.task, panel.offered, panel.chosen)
        )
        self.rates = Rates(*(table[self.task] for table in peers.rates(person)))
        self.usual = self.rates.proportions(self.offered)
        self.logs = np.log(self.usual + 1 - self.offered)
        self.visible = visibility(count, panel.protocol)
        self.weights = {name: self.visible * kernel for name, kernel in self._kernels().items()}

    def inputs(self) -> np.ndarray:
        """Trial, option, input. The first input is the log of the others' proportions."""
        groups = (
            self._context(),
            self._frequencies(),
            self._slopes(),
            self._mirror_images(),
            self._neighbours(),
        )
        result = np.empty((INPUTS + INPUTS_PER_CUE * self.peers.cues.shape[2], *self.usual.shape), np.float32)
        for place, column in zip(result, chain(*groups), strict=True):
            place[:] = column
        return result.transpose(1, 2, 0)

    def _kernels(self) -> dict[str, np.ndarray]:
        """Ways in which one trial can bear on another."""
        task, distance = self.task, self.peers.distance
        position, root = np.arange(len(task), dtype=np.float32), np.sqrt(self.usual)
        lag = np.minimum(np.abs(position[:, None] - position), 200)  # later powers would be slow subnormals
        gap = np.clip((1 - root @ root.T) / self.peers.typical_gap, 0, 5)
        far = np.zeros_like(gap) if distance is None else np.minimum(distance[task][:, task], 15)
        return {
            "all": np.ones_like(gap),
            "last": lag == 1,
            "recent": 0.7**lag,
            "lately": 0.93**lag,
            "same task": task[:, None] == task,
            "like answers": np.exp(-2 * gap),
            "same answers": np.exp(-6 * gap),
            "like features": np.exp(-2 * far),
            "like both": np.exp(-1.5 * far - 2 * gap),
        }

    def _context(self) -> Iterator[np.ndarray]:
        """What holds for anybody on this trial."""
        yield self.logs
        yield self.usual
        yield np.log(normalised(self.rates.guess * self.offered) + 1 - self.offered)
        yield (self.rates.counts.sum(axis=1, keepdims=True) + 1) ** -0.5
        yield np.log1p(np.arange(len(self.task)))[:, None]
        yield from self.peers.cues[self.task].transpose(2, 0, 1)

    def _frequencies(self) -> Iterator[np.ndarray]:
        """How much more often than others the person chose this option, and it or its mirror image."""
        pair = self.peers.mirror.option
        for name, weights in self.weights.items():
            observed, expected = weights @ self.chosen, weights @ self.usual
            yield _log_ratio(observed, expected, 0.5)
            if name in ("all", "recent", "like features"):
                yield _log_ratio(observed + observed[:, pair], expected + expected[:, pair], 0.5)

    def _slopes(self) -> Iterator[np.ndarray]:
        """How far the person follows the majority, and each cue."""
        for name in ("all", "recent", "lately", "like answers"):
            slope, centred = self._slope(self.logs, self.weights[name], 5)
            yield slope * centred
            if name == "all":
                yield slope
        for cue in self.peers.cues[self.task].transpose(2, 0, 1):
            yield np.multiply(*self._slope(cue, self.visible, 2))

    def _slope(
        self, values: np.ndarray, weights: np.ndarray, precision: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """One Newton step for the person's coefficient on `values`, and those values centred."""
        centred = values - _total(self.usual * values)
        information = weights @ _total(self.usual * centred * centred) + precision
        return weights @ _total(self.chosen * centred) / information, centred

    def _mirror_images(self) -> Iterator[np.ndarray]:
        """The choice between an option and its mirror image, and responses to the task's mirror image."""
        mirror, direction = self.peers.mirror, self.peers.direction
        share = self.usual / (self.usual + self.usual[:, mirror.option] + TINY)
        in_pair = (self.chosen + self.chosen[:, mirror.option]) * share
        contrasts = [
            (direction, "all"),
            (direction, "recent"),
            (direction, "like features"),
            (self.logs, "all"),
        ]
        for values, name in contrasts:
            centred = (1 - share) * (values - values[..., mirror.option])
            information = self.weights[name] @ _total(in_pair * centred * centred) + 2
            yield self.weights[name] @ _total(self.chosen * centred) / information * centred
        residual = (self.visible * (mirror.task[self.task, None] == self.task)) @ (self.chosen - self.usual)
        yield residual
        yield residual[:, mirror.option]
        counts = self.rates.mirrored * self.offered
        yield _log_ratio(normalised(counts + PSEUDOCOUNT * self.usual), self.usual, TINY)

    def _neighbours(self) -> Iterator[np.ndarray]:
        """What people like this one do, by their traits and by their very responses."""
        peers, usual = self.peers, self.usual
        trial, response = np.arange(len(self.task)), self.chosen.argmax(axis=1)
        expected = usual[trial, response, None]
        tempered = self.visible / np.sqrt(1 + _total(self.visible) / 10)
        similar = 1.5 * self.weights["like answers"]

        # Each neighbour's traits are a point of a prior over people, which the responses make a posterior.
        by_traits = np.exp(np.clip(peers.shift[self.task] + self.logs[..., None] * peers.slope, -30, 30))
        by_traits *= self.offered[..., None]
        by_traits /= by_traits.sum(axis=1, keepdims=True)
        evidence = np.log(by_traits[trial, response] / expected)
        for weights in (tempered, 0.8 * self.visible, self.weights["lately"], similar):
            yield _log_ratio(_weighted(by_traits, self._posterior(weights @ evidence)), usual, TINY)

        choices, offers = peers.chosen[self.task], peers.offered[self.task]
        agreed, asked = choices[trial, response], offers[trial, response]
        evidence = np.log((agreed / expected + PSEUDOCOUNT) / (asked + PSEUDOCOUNT))
        for weights in (tempered, similar):
            posterior = self._posterior(weights @ evidence)
            # So that it sums to the effective number of neighbours.
            posterior /= _total(posterior * posterior) + TINY
            observed, possible = _weighted(choices, posterior), _weighted(offers, posterior)
            yield _log_ratio(observed, possible * usual, PSEUDOCOUNT * usual + 0.001)

    def _posterior(self, evidence: np.ndarray) -> np.ndarray:
        others = self.peers.neighbours != self.person
        evidence = np.where(others, evidence, evidence.min(axis=1, keepdims=True))
        return normalised(others * np.exp(np.maximum(evidence - evidence.max(axis=1, keepdims=True), -30)))


def _total(values: np.ndarray) -> np.ndarray:
    return values.sum(axis=1, keepdims=True)


def _weighted(by_neighbour: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (by_neighbour @ weights[..., None])[..., 0]


def _log_ratio(observed: np.ndarray, expected: np.ndarray, prior: float | np.ndarray) -> np.ndarray:
    return np.log((observed + prior) / (expected + prior))
