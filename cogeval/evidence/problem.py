"""What an estimator is given, and what it returns."""

import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from cogeval.core.errors import InputError
from cogeval.evidence.observations import Observations

LogDensity = Callable[[np.ndarray], np.ndarray]
"""Points (n x d) to their log densities (n), -inf where the density is zero."""


class Doubt(StrEnum):
    """The reasons for doubt that code acts on."""

    IMPOSSIBLE = "The model has no parameters, and gives the data no probability."
    ROUNDED = (
        "The posterior reaches values that round onto a parameter's bound or overflow, so the mass beyond "
        "them is lost. Write that parameter and its prior on the log or logit scale."
    )


class Normalisation(StrEnum):
    """What shows that a density has all its constants."""

    NOT_CHECKED = "not checked"
    CONSTRUCTED = "by construction"
    READ = "prior's mass, read from the program"
    ESTIMATED = "prior's mass, estimated from prior_data"


class NotApplicableError(InputError):
    """A method cannot be used on this problem; the message says why."""


@dataclass(frozen=True)
class Estimate:
    """A natural logarithm with its standard error. Any reason makes it unreliable."""

    value: float
    error: float = 0.0
    reasons: tuple[str, ...] = ()  # each a sentence with the cause and the remedy
    diagnostics: Mapping[str, float] = field(default_factory=dict)

    @property
    def status(self) -> str:
        return "unreliable" if self.reasons else "ok"

    def doubted(self, *reasons: str) -> "Estimate":
        return replace(self, reasons=tuple(dict.fromkeys(self.reasons + reasons)))

    @staticmethod
    def summed(parts: "list[Estimate]") -> "Estimate":
        """The logarithm of the sum of independent integrals, with the diagnostics of the largest."""
        values = np.array([part.value for part in parts])
        total = float(np.logaddexp.reduce(values))
        shared = list(zip(np.exp(values - total), parts, strict=True))
        error = math.hypot(*(share * part.error for share, part in shared if share != 0))
        # A doubtful part is harmless only if it would stay negligible were it many times larger.
        reasons = [reason for share, part in shared if not share < 1e-6 for reason in part.reasons]
        return Estimate(total, error, diagnostics=parts[np.argmax(values)].diagnostics).doubted(*reasons)

    def __add__(self, other: "Estimate") -> "Estimate":
        """The sum of independent estimates, with the diagnostics of the first."""
        total = replace(self, value=self.value + other.value, error=math.hypot(self.error, other.error))
        return total.doubted(*other.reasons)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return self + replace(other, value=-other.value)


@dataclass(frozen=True)
class Draws:
    """Posterior draws on the unconstrained scale."""

    points: np.ndarray  # chains x draws x d
    gradients: np.ndarray | None = None  # of the log density, shaped like the points
    divergences: int = 0
    reasons: tuple[str, ...] = ()  # why the sampler itself doubts them
    rough: bool = False  # a run with longer steps diverged, so there may be a neck that these never entered

    def extended(self, more: "Draws") -> "Draws":
        """The same chains, run on."""
        gradients = None
        if self.gradients is not None and more.gradients is not None:
            gradients = np.concatenate([self.gradients, more.gradients], axis=1)
        points = np.concatenate([self.points, more.points], axis=1)
        return Draws(
            points, gradients, self.divergences + more.divergences, self.reasons + more.reasons, self.rough
        )


@dataclass(frozen=True, eq=False)
class Mode:
    """A local maximum of a density, with the normal approximation there."""

    point: np.ndarray
    factor: np.ndarray  # Cholesky factor of the covariance
    log_mass: float  # of the density around it, by importance sampling
    misfit: float  # standard deviation of the log weights: 0 if the density is normal
    typical: np.ndarray  # a few points that could be draws, to start chains from
    smooth: bool = True  # otherwise the approximation is from moments, as at a wall, not from curvature
    walled: bool = False  # the density drops to zero, or jumps, within its reach
    rare: bool = False  # the search reached it only once

    @cached_property
    def whitening(self) -> np.ndarray:
        return np.linalg.inv(self.factor)

    def squared_radii(self, points: np.ndarray) -> np.ndarray:
        return (((points - self.point) @ self.whitening.T) ** 2).sum(axis=1)


@dataclass(frozen=True)
class Settings:
    """How long a sampler runs."""

    tolerance: float = 0.01  # the standard error of log ML to reach
    max_draws: int = 100_000  # over all chains
    chains: int = 4


class Chains(Protocol):
    """A Markov chain sampler."""

    def sample(self, draws: int, *, chains: int, seed: int) -> Draws:
        """`draws` more from each chain. The first call warms the chains up; later calls go on from there."""
        ...

    def start_in(self, mode: Mode) -> None:
        """Have the next call of `sample` warm up new chains, all in this mode."""
        ...

    def shorten_steps(self) -> bool:
        """Have it warm up new chains that are less likely to diverge; False if there are none."""
        ...


class Posterior(Chains, Protocol):
    """An unnormalised density on all of R^d, with its constants and Jacobian, that can be sampled."""

    dimension: int
    normal_prior: bool  # the density is a likelihood times the standard normal

    def log_density(self, points: np.ndarray) -> np.ndarray: ...

    def value_and_gradient(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

    def modes(self) -> list[Mode]:
        """The local maxima that a search finds, without their copies, the one with the most mass first."""
        ...

    def rounding(self, points: np.ndarray) -> tuple[str, ...]:
        """`Doubt.ROUNDED`, if these draws come near where doubles can no longer hold the parameters."""
        ...

    def symmetries(self) -> list[np.ndarray]:
        """Orthogonal matrices that leave the density unchanged, and generate the copies of the modes."""
        ...


@dataclass(frozen=True)
class Standardised:
    """A model in coordinates where its prior is standard normal. The likelihood's mean is its integral."""

    dimension: int
    log_likelihood: LogDensity


@dataclass(frozen=True)
class Problem:
    """One model on one set of data. It can be pickled, and opens nothing until a method asks."""

    model: str
    labels: Mapping[str, Any]  # `dataset`, then `condition` and `participant` where the data have them
    observations: Observations | None  # None if they cannot be told
    posterior: Callable[[], AbstractContextManager[Posterior]]
    constant: Estimate = Estimate(0.0)  # added to the log integral of `posterior`, such as -log prior mass
    improper: tuple[str, ...] = ()  # priors that a rival must share: improper, or made from the observations
    normalisation: Normalisation = Normalisation.NOT_CHECKED
    # Both raise NotApplicableError where they cannot serve. `standardised` has the integral of `posterior`.
    # A model with a `grid` has a second implementation behind both, which shares no code with `posterior`.
    grid: Callable[[], Estimate] | None = None  # the whole value, `constant` included
    standardised: Callable[[], AbstractContextManager[Standardised]] | None = None
    check: Callable[[], Estimate] | None = None  # zero, with any error or doubt that only running it shows
    others: tuple["Problem", ...] = ()  # further parts of the parameter space, whose integrals are added
    prior: "Problem | None" = None  # the same with the likelihood off, whose integral divides this one's
    method: str = "bridge"  # the estimator that serves by default
    notes: tuple[str, ...] = ()  # on how the model was read
