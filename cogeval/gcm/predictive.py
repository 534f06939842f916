"""What fitted parameters predict, and how well: observed against predicted, checks, decision regions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import xlogy

from cogeval.core.frames import Tables
from cogeval.gcm.data import Design, log_coefficient
from cogeval.gcm.likelihood import Space
from cogeval.gcm.parts import columns, values_of
from cogeval.models.interface import INTERVAL, REPLICATIONS, Fitted, Pointwise

REGION_STEPS = 41


@dataclass(frozen=True, eq=False)
class FittedCounts(Fitted):
    """Responses (stimuli x categories), and the draws or the one estimate that was fitted to them."""

    design: Design
    prototype: bool
    counts: np.ndarray
    draws: pd.DataFrame

    def log_probabilities(self, points: np.ndarray | None = None, most: int | None = None) -> np.ndarray:
        """Draws x stimuli x categories, for the design's stimuli or other points, from at `most` draws."""
        draws = self.draws.iloc[:: -(-len(self.draws) // most)] if most else self.draws
        space = Space.of(self.design, self.prototype, points=points)
        return space.log_probabilities(values_of(draws, self.design)).T

    @cached_property
    def _own(self) -> np.ndarray:
        return self.log_probabilities()

    def cells(self, stimuli: tuple[str, ...], **arrays: np.ndarray) -> pd.DataFrame:
        """Arrays of stimuli x categories as a long table."""
        index = pd.MultiIndex.from_product([stimuli, self.design.categories], names=["stimulus", "category"])
        return pd.DataFrame({name: x.ravel() for name, x in arrays.items()}, index=index).reset_index()

    def predict(self, stimuli: tuple[str, ...], points: np.ndarray) -> pd.DataFrame:
        """Choice probabilities for other stimuli; with draws, their posterior spread too."""
        frames, step = [], max(1, 2_000_000 // (len(self.draws) * len(self.design.categories)))
        for start in range(0, len(points), step):
            chances = np.exp(self.log_probabilities(points[start : start + step]))
            summary = {"estimate": chances.mean(axis=0)}
            if len(chances) > 1:
                low, high = np.quantile(chances, INTERVAL, axis=0)
                summary |= {"error": chances.std(axis=0, ddof=1), "conf_low": low, "conf_high": high}
            frames.append(self.cells(stimuli[start : start + step], **summary))
        return pd.concat(frames, ignore_index=True)

    def replicate(self, rng: np.random.Generator) -> Tables:
        trials = self.counts.sum(axis=1)
        chances = np.exp(self._own[np.linspace(0, len(self._own) - 1, REPLICATIONS).astype(int)])
        replicated = rng.multinomial(trials, chances / chances.sum(axis=2, keepdims=True))
        n = np.where(trials > 0, trials, np.nan)[:, None]
        low, high = np.quantile(replicated, INTERVAL, axis=0) / n
        predictions = self.cells(
            self.design.stimuli,
            n=np.repeat(trials, self.counts.shape[1]),
            observed=self.counts / n,
            estimate=np.exp(self._own).mean(axis=0),
            conf_low=low,
            conf_high=high,
        )
        expected = np.maximum(chances * trials[:, None], 1e-300)
        ours, theirs = (2 * xlogy(x, x / expected).sum(axis=(1, 2)) for x in (self.counts, replicated))
        check = {"statistic": "deviance", "observed": ours.mean(), "replicated": theirs.mean()}
        return {
            "predictions": predictions,
            "checks": pd.DataFrame([{**check, "p_value": np.mean(theirs >= ours)}]),
        }

    def log_likelihoods(self) -> np.ndarray:
        """Of each stimulus's counts: draws x stimuli."""
        return np.einsum("nik,ik->ni", self._own, self.counts) + log_coefficient(self.counts)

    def pointwise(self, unit: str) -> Pointwise:
        if unit == "trial":
            found, times = self._own[:, self.counts > 0].T, self.counts[self.counts > 0]
        else:
            found = self.log_likelihoods().T[self.counts.any(axis=1)]
            times = np.ones(len(found))
        return Pointwise(found, np.arange(len(found)), times)

    def extras(self) -> Tables:
        """The most probable category over the two most attended dimensions, the others at their means."""
        coordinates, attention = self.design.coordinates, self.draws[columns(self.design)["attention"]].mean()
        if len(attention) < 2:
            return {}
        shown = np.sort(np.argsort(-attention.to_numpy(), kind="stable")[:2])
        low, high = coordinates[:, shown].min(axis=0), coordinates[:, shown].max(axis=0)
        margin = 0.1 * np.where(high > low, high - low, self.design.spread)
        points = np.tile(coordinates[self.design.trained].mean(axis=0), (REGION_STEPS**2, 1))
        axes = np.linspace(low - margin, high + margin, REGION_STEPS).T
        points[:, shown] = np.reshape(np.meshgrid(*axes), (2, -1)).T
        rows = (
            self.log_probabilities(some, most=20) for some in np.array_split(points, min(8, len(self.draws)))
        )
        chances = np.exp(np.concatenate(list(rows), axis=1)).mean(axis=0)
        named = {
            f"{axis}_dimension": f"dim_{self.design.dimensions[k]}"
            for axis, k in zip("xy", shown, strict=True)
        }
        frame = pd.DataFrame({**named, "x": points[:, shown[0]], "y": points[:, shown[1]]})
        best = np.array(self.design.categories, object)[chances.argmax(axis=1)]
        return {"regions": frame.assign(category=best, probability=chances.max(axis=1))}
