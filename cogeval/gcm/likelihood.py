"""The GCM's choice probabilities in NumPy, for many parameter values at once. Shares no code with Stan's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cogeval.core.errors import InputError
from cogeval.evidence.proposal import log_sum
from cogeval.gcm.data import Design
from cogeval.models.parts import Values

MAX_CELLS = 20_000_000  # stimuli times references times dimensions
CACHED = 30_000  # similarities computed at a time, so that they stay in the processor's cache
SMALLEST = 1e-280  # sums of similarities below this have lost digits


@dataclass(frozen=True, eq=False)
class Space:
    """Stimuli, and the exemplars or prototypes that they are compared with."""

    gaps: np.ndarray  # references x stimuli x dimensions: absolute differences
    memory: np.ndarray  # references x categories

    @classmethod
    def of(
        cls, design: Design, prototype: bool, unit: float = 1, points: np.ndarray | None = None
    ) -> "Space":
        """For the design's stimuli or other `points`, with distances in the given unit."""
        references, memory = design.references(prototype)
        points = design.coordinates if points is None else points
        if len(references) * points.size > MAX_CELLS:
            raise InputError(
                f"{len(points)} stimuli against {len(references)} exemplars would not fit in memory. Use"
                " fewer stimuli at a time, or the prototype model."
            )
        gaps = np.abs(points - references[:, None])
        # A prototype that is a stimulus but for rounding is at distance 0; that matters for a small r or p.
        return cls(np.where(gaps < 1e-13 * np.abs(references).max(axis=0), 0, gaps) / unit, memory)

    def log_probabilities(self, values: Values) -> np.ndarray:
        """Categories x stimuli x points."""
        return np.concatenate([self._log_probabilities(batch) for batch in self._batches(values)], axis=-1)

    def log_likelihood(self, values: Values, counts: np.ndarray) -> np.ndarray:
        """Without coefficients. `counts` is stimuli x categories, or has a first axis for people too."""
        cells = counts.swapaxes(-1, -2).reshape(*counts.shape[:-2], np.prod(counts.shape[-2:])).astype(float)
        batches = map(self._log_probabilities, self._batches(values))
        return np.concatenate([cells @ batch.reshape(cells.shape[-1], -1) for batch in batches], axis=-1)

    def _batches(self, values: Values) -> list[Values]:
        size, step = max(x.shape[-1] for x in values.values()), max(1, CACHED // self.gaps[..., 0].size)
        return [
            {name: x[..., start : start + step] if x.shape[-1] > 1 else x for name, x in values.items()}
            for start in range(0, size, step)
        ]

    @cached_property
    def _longest(self) -> tuple[np.ndarray, np.ndarray]:
        """The log of each pair's longest gap, and of every gap relative to it."""
        longest = self.gaps.max(axis=2, keepdims=True)
        return np.log(longest), np.log(self.gaps / np.where(longest > 0, longest, 1))

    def _powered_distances(self, weights: np.ndarray, r: np.ndarray, p: np.ndarray) -> np.ndarray:
        """d^p: references x stimuli x points."""
        shape = (*self.gaps.shape[:2], -1)
        if r.size == 1 and p.size == 1 and max(r[0], p[0]) <= 20 and r[0] >= 0.01:
            total = ((self.gaps ** r[0]).reshape(-1, len(weights)) @ weights).reshape(shape)
            return total if p[0] == r[0] else total ** float(p[0] / r[0])
        if not (used := weights.any(axis=1)).all() and used.any():  # an ignored gap must not be the longest
            return Space(self.gaps[..., used], self.memory)._powered_distances(weights[used], r, p)
        log_longest, log_relative = self._longest
        total = sum(np.exp(log_relative[..., [k]] * r) * weight for k, weight in enumerate(weights))
        return np.exp(p * (log_longest + np.log(total) / r))

    @np.errstate(all="ignore")
    def _log_probabilities(self, values: Values) -> np.ndarray:
        distances = self._powered_distances(np.exp(values["attention"]), values["r"], values["p"])
        # Relative to the nearest reference, whose similarity is then 1 at any c.
        distances -= distances.min(axis=0)
        exponents = distances * -values["c"]
        sums = (self.memory.T @ np.exp(exponents).reshape(len(exponents), -1)).reshape(
            -1, *exponents.shape[1:]
        )
        evidence = np.log(sums)
        if not sums.min() > SMALLEST:
            lost = ~(sums.min(axis=(0, 1)) > SMALLEST)
            far = np.maximum(exponents[..., lost], -1e300)
            for k, strengths in enumerate(self.memory.T):
                own = strengths > 0
                evidence[k][:, lost] = log_sum(far[own] + np.log(strengths[own])[:, None, None])
        return _normalised(evidence * values["gamma"] + values["bias"][:, None])


def _normalised(log_odds: np.ndarray) -> np.ndarray:
    log_odds -= log_odds.max(axis=0)
    log_odds -= np.log(np.exp(log_odds).sum(axis=0))
    return log_odds
