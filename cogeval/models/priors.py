"""Priors: immutable descriptions of proper distributions, which models read as data."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from cogeval.core.arguments import as_int, as_list, as_number
from cogeval.core.errors import InputError
from cogeval.models.specification import Specification, as_numbers, as_setting


def _concentration(alpha: Any) -> float | tuple[float, ...]:
    numbers = tuple(as_number(value, "alpha", above=0) for value in as_list(alpha) or [alpha])
    return numbers[0] if len(numbers) == 1 else numbers


class ScalarPrior(Specification):
    """A distribution of one number."""

    @property
    def support(self) -> tuple[float, float]:
        """The lowest and the highest value."""
        return 0.0, math.inf

    def log_density(self, x: np.ndarray) -> np.ndarray:
        """The normalised log density, within the support."""
        raise NotImplementedError

    def cdf(self, x: float) -> float:
        """The mass below `x`, within the support."""
        raise NotImplementedError

    def quantile(self, q: np.ndarray) -> np.ndarray:
        """The inverse of `cdf`."""
        raise NotImplementedError

    def upper_quantile(self, q: np.ndarray) -> np.ndarray:
        """The value with the mass `q` above it, accurate where 1 - q would round to 1."""
        return self.quantile(1 - q)


@dataclass(frozen=True)
class Uniform(ScalarPrior):
    """Every value from `lower` to `upper` is equally likely.

    Examples
    --------
    >>> Uniform(0, 5)
    Uniform(lower=0.0, upper=5.0)
    """

    lower: float = 0.0
    upper: float = 1.0

    def __post_init__(self) -> None:
        lower = as_number(self.lower, "lower")
        self._set(lower=lower, upper=as_number(self.upper, "upper", above=lower))

    @property
    def support(self) -> tuple[float, float]:
        return self.lower, self.upper

    def log_density(self, x: np.ndarray) -> np.ndarray:
        return np.full(np.shape(x), -math.log(self.upper - self.lower))

    def cdf(self, x: float) -> float:
        return (x - self.lower) / (self.upper - self.lower)

    def quantile(self, q: np.ndarray) -> np.ndarray:
        return self.lower + q * (self.upper - self.lower)


@dataclass(frozen=True)
class Gamma(ScalarPrior):
    """The gamma distribution with mean `shape` / `rate`.

    Examples
    --------
    >>> Gamma(2, 1)
    Gamma(shape=2.0, rate=1.0)
    """

    shape: float
    rate: float

    def __post_init__(self) -> None:
        self._set(shape=as_number(self.shape, "shape", above=0), rate=as_number(self.rate, "rate", above=0))

    def log_density(self, x: np.ndarray) -> np.ndarray:
        constant = self.shape * math.log(self.rate) - math.lgamma(self.shape)
        return constant + (self.shape - 1) * np.log(x) - self.rate * x

    def cdf(self, x: float) -> float:
        return float(special.gammainc(self.shape, self.rate * x))

    def quantile(self, q: np.ndarray) -> np.ndarray:
        return special.gammaincinv(self.shape, q) / self.rate

    def upper_quantile(self, q: np.ndarray) -> np.ndarray:
        return special.gammainccinv(self.shape, q) / self.rate


@dataclass(frozen=True)
class LogNormal(ScalarPrior):
    """The logarithm is normal, with mean `mu` and standard deviation `sigma`.

    Examples
    --------
    >>> LogNormal(0, 0.5)
    LogNormal(mu=0.0, sigma=0.5)
    """

    mu: float = 0.0
    sigma: float = 1.0

    def __post_init__(self) -> None:
        self._set(mu=as_number(self.mu, "mu"), sigma=as_number(self.sigma, "sigma", above=0))
        if abs(self.mu) + 5 * self.sigma > 600:
            raise InputError(f"{self} has mass beyond the range of a double; choose a smaller mu or sigma.")

    def log_density(self, x: np.ndarray) -> np.ndarray:
        log_x = np.log(x)
        standard = (log_x - self.mu) / self.sigma
        return -0.5 * standard**2 - log_x - math.log(self.sigma * math.sqrt(2 * math.pi))

    def cdf(self, x: float) -> float:
        return float(special.ndtr((math.log(x) - self.mu) / self.sigma)) if x > 0 else 0.0

    def quantile(self, q: np.ndarray) -> np.ndarray:
        return np.exp(self.mu + self.sigma * special.ndtri(q))

    def upper_quantile(self, q: np.ndarray) -> np.ndarray:
        return np.exp(self.mu - self.sigma * special.ndtri(q))


@dataclass(frozen=True)
class Beta(ScalarPrior):
    """The beta distribution with mean `a` / (`a` + `b`), usually for the first of two weights.

    Examples
    --------
    >>> Beta(8, 2)
    Beta(a=8.0, b=2.0)
    """

    a: float
    b: float

    def __post_init__(self) -> None:
        self._set(a=as_number(self.a, "a", above=0), b=as_number(self.b, "b", above=0))

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    def log_density(self, x: np.ndarray) -> np.ndarray:
        return special.xlogy(self.a - 1, x) + special.xlog1py(self.b - 1, -x) - special.betaln(self.a, self.b)

    def cdf(self, x: float) -> float:
        return float(special.betainc(self.a, self.b, x))

    def quantile(self, q: np.ndarray) -> np.ndarray:
        return special.betaincinv(self.a, self.b, q)

    def upper_quantile(self, q: np.ndarray) -> np.ndarray:
        return 1 - special.betaincinv(self.b, self.a, q)


class _Symmetric(ScalarPrior):
    """A location-scale family, cut off at `lower` and `upper` and normalised between them."""

    lower: float | None
    upper: float | None

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self.settings().items() if value is not None)
        return f"{type(self).__name__}({', '.join(given)})"

    @property
    def frame(self) -> tuple[float, float]:
        """The location and the scale."""
        raise NotImplementedError

    def _standard(self, z: Any) -> tuple[Any, Any]:
        """The standard member's log density and distribution function."""
        raise NotImplementedError

    def _inverse(self, q: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _check_bounds(self) -> None:
        for name, none in (("lower", -math.inf), ("upper", math.inf)):
            value = getattr(self, name)
            self._set(**{name: None if value is None or value == none else as_number(value, name)})
        if not self._mass > 1e-200:
            raise InputError(f"{self} has no mass between lower and upper.")

    @property
    def support(self) -> tuple[float, float]:
        return -math.inf if self.lower is None else self.lower, math.inf if self.upper is None else self.upper

    @property
    def _ends(self) -> np.ndarray:
        return (np.array(self.support) - self.frame[0]) / self.frame[1]

    def _between(self, low: float, high: float) -> float:
        """From the lower tail, where the distribution function has all its digits."""
        low, high = (-high, -low) if low > 0 else (low, high)
        return float(self._standard(high)[1] - self._standard(low)[1])

    @property
    def _mass(self) -> float:
        return self._between(*self._ends)

    def log_density(self, x: np.ndarray) -> np.ndarray:
        return self._standard((x - self.frame[0]) / self.frame[1])[0] - math.log(self.frame[1] * self._mass)

    def cdf(self, x: float) -> float:
        return self._between(self._ends[0], (x - self.frame[0]) / self.frame[1]) / self._mass

    def _beyond(self, end: float, q: np.ndarray) -> np.ndarray:
        """The standard value that has the share q of the mass between `end` and itself."""
        sign = -1 if end > 0 else 1
        return sign * self._inverse(self._standard(sign * end)[1] + sign * q * self._mass)

    def quantile(self, q: np.ndarray) -> np.ndarray:
        return self.frame[0] + self.frame[1] * self._beyond(self._ends[0], q)

    def upper_quantile(self, q: np.ndarray) -> np.ndarray:
        return self.frame[0] - self.frame[1] * self._beyond(-self._ends[1], q)


@dataclass(frozen=True, repr=False)
class Normal(_Symmetric):
    """The normal distribution with mean `mu` and standard deviation `sigma`, optionally truncated.

    Examples
    --------
    >>> round(Normal(0, 1, lower=0).cdf(1), 4)
    0.6827
    """

    mu: float = 0.0
    sigma: float = 1.0
    lower: float | None = None
    upper: float | None = None

    def __post_init__(self) -> None:
        self._set(mu=as_number(self.mu, "mu"), sigma=as_number(self.sigma, "sigma", above=0))
        self._check_bounds()

    @property
    def frame(self) -> tuple[float, float]:
        return self.mu, self.sigma

    def _standard(self, z: Any) -> tuple[Any, Any]:
        return -(z**2 + math.log(2 * math.pi)) / 2, special.ndtr(z)

    def _inverse(self, q: np.ndarray) -> np.ndarray:
        return special.ndtri(q)


@dataclass(frozen=True, repr=False)
class Cauchy(_Symmetric):
    """The Cauchy distribution, optionally truncated. Half of its mass is within `scale` of `location`.

    Examples
    --------
    >>> Cauchy(0, 2).cdf(2)
    0.75
    """

    location: float = 0.0
    scale: float = 1.0
    lower: float | None = None
    upper: float | None = None

    def __post_init__(self) -> None:
        self._set(
            location=as_number(self.location, "location"), scale=as_number(self.scale, "scale", above=0)
        )
        self._check_bounds()

    @property
    def frame(self) -> tuple[float, float]:
        return self.location, self.scale

    def _standard(self, z: Any) -> tuple[Any, Any]:
        return -np.log1p(z**2) - math.log(math.pi), np.arctan2(1, -z) / math.pi

    def _inverse(self, q: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return -1 / np.tan(math.pi * q)


@dataclass(frozen=True, repr=False)
class Tabulated(ScalarPrior):
    """A density that is linear between the given points and zero outside them.

    Parameters
    ----------
    values : sequence of float
        Increasing values of the parameter.
    densities : sequence of float
        The density at each, up to a factor: the table is normalised exactly.

    Examples
    --------
    >>> Tabulated([0, 0.8, 1], [0, 7, 0]).cdf(0.8)
    0.8
    """

    values: tuple[float, ...]
    densities: tuple[float, ...]

    def __post_init__(self) -> None:
        values, densities = (
            as_numbers(self.values, "values", signed=True),
            as_numbers(self.densities, "densities"),
        )
        if len(values) < 2 or len(values) != len(densities):
            raise InputError("Tabulated needs two or more values, and one density for each.")
        if np.any(np.diff(values) <= 0):
            raise InputError("The values of a Tabulated prior must increase; sort them and drop repeats.")
        if not any(densities):
            raise InputError("The densities of a Tabulated prior are all zero.")
        self._set(values=values, densities=densities)

    def __repr__(self) -> str:
        return f"Tabulated({len(self.values)} values from {self.values[0]:g} to {self.values[-1]:g})"

    def table(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The values, their normalised densities, and the mass below each."""
        x, y = np.array(self.values), np.array(self.densities) / max(self.densities)
        below = np.append(0, np.cumsum(np.diff(x) * (y[1:] + y[:-1]) / 2))
        return x, y / below[-1], below / below[-1]

    @property
    def support(self) -> tuple[float, float]:
        return self.values[0], self.values[-1]

    def log_density(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(np.interp(x, *self.table()[:2]))

    def cdf(self, x: float) -> float:
        values, densities, below = self.table()
        i = np.searchsorted(values, x, side="right") - 1
        return float(below[i] + (x - values[i]) * (densities[i] + np.interp(x, values, densities)) / 2)

    def quantile(self, q: np.ndarray) -> np.ndarray:
        values, densities, below = self.table()
        i = np.clip(np.searchsorted(below, q) - 1, 0, len(values) - 2)
        rest, slope = q - below[i], (np.diff(densities) / np.diff(values))[i]
        reached = np.sqrt(np.maximum(densities[i] ** 2 + 2 * slope * rest, 0))
        return values[i] + 2 * rest / np.maximum(densities[i] + reached, 1e-300)


@dataclass(frozen=True)
class Dirichlet(Specification):
    """Weights that sum to 1. `alpha` is one number for all, or one for each; 1 is uniform.

    Examples
    --------
    >>> Dirichlet([4, 1, 1])
    Dirichlet(alpha=(4.0, 1.0, 1.0))
    """

    alpha: float | tuple[float, ...] = 1.0

    def __post_init__(self) -> None:
        self._set(alpha=_concentration(self.alpha))


@dataclass(frozen=True)
class Ordered(Specification):
    """A Dirichlet prior confined to weights in a given order, and normalised there.

    Parameters
    ----------
    order : sequence, optional
        Dimensions (categories, for a bias) from the largest weight down, by name or by position from 1.
        Those left out are free. Several such sequences hold together. By default w_1 > w_2 > ... > w_D.
    alpha : float or sequence of float
        As for `Dirichlet`.

    Examples
    --------
    >>> Ordered([2, 1]).order  # w_2 > w_1
    ((2, 1),)
    >>> Ordered([["size", "hue"], ["size", "angle"]]).order  # size has the largest weight
    (('size', 'hue'), ('size', 'angle'))
    """

    order: Any = None
    alpha: float | tuple[float, ...] = 1.0

    def __post_init__(self) -> None:
        self._set(alpha=_concentration(self.alpha))
        if self.order is None:
            return
        items = as_list(self.order)
        chains = [as_list(item) for item in items] if items and len(as_list(items[0])) > 1 else [items]
        if min(map(len, chains)) < 2:
            raise InputError("An order names two or more weights, the largest first: Ordered([1, 2]).")
        position = "A position in an order"
        order = [[str(x) if isinstance(x, str) else as_int(x, position) for x in chain] for chain in chains]
        self._set(order=tuple(map(tuple, order)))


@dataclass(frozen=True)
class Mixture(Specification):
    """One of several priors, each with a probability.

    Parameters
    ----------
    components : sequence
        Anything that the parameter takes: priors, and fixed values as point masses.
    weights : sequence of float, optional
        Their probabilities, up to a factor. Equal by default.

    Examples
    --------
    >>> Mixture([Beta(20, 2), Beta(2, 20), 0.5], [1, 1, 2]).weights
    (0.25, 0.25, 0.5)
    """

    components: tuple[Any, ...]
    weights: Any = None

    def __post_init__(self) -> None:
        components = tuple(
            as_setting(item, "A mixture's component", signed=True) for item in as_list(self.components)
        )
        weights = as_numbers([1] * len(components) if self.weights is None else self.weights, "weights")
        if len(weights) != len(components) or not any(weights):
            raise InputError("A Mixture needs one weight for each component, and not all of them zero.")
        total = 1.0 if math.isclose(sum(weights), 1, abs_tol=1e-14) else sum(weights)
        self._set(components=components, weights=tuple(weight / total for weight in weights))

    def settings(self) -> dict[str, Any]:
        """The components are numbered from 1."""
        return {"weights": self.weights} | {str(i + 1): item for i, item in enumerate(self.components)}

    def changed(self, key: str, value: Any) -> Self:
        if key == "weights":
            return replace(self, weights=value)
        return replace(
            self, components=tuple(value if str(i + 1) == key else x for i, x in enumerate(self.components))
        )


def alternatives(setting: Any) -> list[tuple[float, Any]]:
    """The components of a mixture with their probabilities; anything else is its own only one."""
    if not isinstance(setting, Mixture):
        return [(1.0, setting)]
    pairs = zip(setting.weights, setting.components, strict=True)
    return [(weight * inner, part) for weight, item in pairs if weight for inner, part in alternatives(item)]
