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
LOWEST = -300.0  # log of a similarity that is safe to sum as it is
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
        size = counts.shape[-2] * counts.shape[-1]
        cells = counts.swapaxes(-1, -2).reshape(*counts.shape[:-2], size).astype(float)
        batches = map(self._log_probabilities, self._batches(values))
        return np.concatenate([cells @ batch.reshape(size, -1) for batch in batches], axis=-1)

    def _batches(self, values: Values) -> list[Values]:
        size, step = max([x.shape[-1] for x in values.values()]), max(1, CACHED // self._pairs[1].size)
        if size <= step:
            return [values]
        return [
            {name: x[..., start : start + step] if x.shape[-1] > 1 else x for name, x in values.items()}
            for start in range(0, size, step)
        ]

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct gaps, which are few in a factorial design; and each reference's and stimulus's row."""
        flat = self.gaps.reshape(-1, self.gaps.shape[-1])
        order = np.lexsort(flat.T)
        new = np.append(True, np.diff(flat[order], axis=0).any(axis=1))
        return flat[order[new]], (new.cumsum() - 1)[order.argsort()].reshape(self.gaps.shape[:2])

    @np.errstate(all="ignore")
    def _log_probabilities(self, values: Values) -> np.ndarray:
        (gaps, pair), gamma, bias, lapse = self._pairs, values["gamma"], values["bias"], values["lapse"]
        distances = _powered_distances(gaps, np.exp(values["attention"]), values["r"], values["p"])
        exponents = distances * -values["c"]
        if not exponents.min() > LOWEST:
            log_chances = _normalised(
                self._far_evidence(distances[pair], values["c"]) * gamma + bias[:, None]
            )
        elif gamma.size == 1 and gamma[0] == 1 and bias.min() > LOWEST:
            odds = self._summed(np.exp(exponents).take(pair, axis=0)) * np.exp(bias)[:, None]
            log_chances = np.log(odds / odds.sum(axis=0))
        else:
            evidence = np.log(self._summed(np.exp(exponents).take(pair, axis=0)))
            log_chances = _normalised(evidence * gamma + bias[:, None])
        if lapse.size == 1 and lapse[0] == 0:
            return log_chances
        mixed = (1 - lapse) * np.exp(log_chances) + lapse / len(log_chances)
        return np.where(lapse > 0, np.log(mixed), log_chances)  # without guesses, a chance may underflow

    def _summed(self, similarities: np.ndarray) -> np.ndarray:
        """Over each category's references."""
        return (self.memory.T @ similarities.reshape(len(similarities), -1)).reshape(
            -1, *similarities.shape[1:]
        )

    def _far_evidence(self, distances: np.ndarray, c: np.ndarray) -> np.ndarray:
        """The log of summed similarity, relative to the nearest reference's, which is then 1 at any c."""
        exponents = (distances - distances.min(axis=0)) * -c
        sums = self._summed(np.exp(exponents))
        evidence = np.log(sums)
        if not sums.min() > SMALLEST:
            lost = ~(sums.min(axis=(0, 1)) > SMALLEST)
            far = np.maximum(exponents[..., lost], -1e300)
            for k, strengths in enumerate(self.memory.T):
                own = strengths > 0
                evidence[k][:, lost] = log_sum(far[own] + np.log(strengths[own])[:, None, None])
        return evidence


def _powered_distances(gaps: np.ndarray, weights: np.ndarray, r: np.ndarray, p: np.ndarray) -> np.ndarray:
    """d^p: pairs x points."""
    if r.size == 1 and p.size == 1 and max(r[0], p[0]) <= 20 and r[0] >= 0.01:
        total = gaps ** float(r[0]) @ weights
        return total if p[0] == r[0] else total ** float(p[0] / r[0])
    if (used := weights.any(axis=1)).any():  # an ignored gap must not be the longest
        gaps, weights = gaps[:, used], weights[used]
    # Relative to the pair's longest gap, so that no power overflows.
    longest = gaps.max(axis=1, keepdims=True)
    log_relative = np.log(gaps / np.where(longest > 0, longest, 1))
    total = sum(np.exp(log_relative[:, [k]] * r) * weight for k, weight in enumerate(weights))
    return np.exp(p * (np.log(longest) + np.log(total) / r))


def _normalised(log_odds: np.ndarray) -> np.ndarray:
    log_odds -= log_odds.max(axis=0)
    log_odds -= np.log(np.exp(log_odds).sum(axis=0))
    return log_odds
