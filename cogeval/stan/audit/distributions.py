"""Stan's continuous distributions: where each lives, and how much of it lies in an interval."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cogeval.stan.audit.symbols import Node, Value, apply

INF = math.inf


@dataclass(frozen=True, eq=False)
class Family:
    """A distribution of one real number. Calling it gives the log density."""

    scipy_name: str
    convert: Callable[..., tuple[Value, ...]]  # Stan's arguments to SciPy's shapes, location and scale
    support: Callable[..., tuple[Value, Value]] = lambda *_: (-INF, INF)
    centre: Callable[..., Value] | None = None  # of a symmetric family
    periodic: bool = False

    def scipy(self, method: str, x: Value, args: Sequence[Value]) -> Value:
        import scipy.stats

        converted = self.convert(*(np.asarray(argument, dtype=float) for argument in args))
        return getattr(getattr(scipy.stats, self.scipy_name), method)(x, *converted)

    def __call__(self, x: Value, *args: Value) -> Value:
        return self.scipy("logpdf", x, args)

    def between(self, lower: Value, upper: Value, *args: Value) -> Value:
        """The log probability of an interval, from whichever tail loses fewer digits."""
        if self.periodic:  # Stan's distribution function starts at -pi, wherever the centre is
            ends = [np.nan_to_num(end, posinf=np.pi, neginf=-np.pi) for end in (lower, upper)]
            return np.log(self.scipy("cdf", ends[1], args) - self.scipy("cdf", ends[0], args))
        if np.all(upper == INF):
            return self.scipy("logsf", lower, args)
        below, up_to = self.scipy("logcdf", lower, args), self.scipy("logcdf", upper, args)
        above, beyond = self.scipy("logsf", lower, args), self.scipy("logsf", upper, args)
        found: Value = np.where(below < beyond, log_diff_exp(up_to, below), log_diff_exp(above, beyond))
        return found[()]

    def log_mass(self, lower: Value, upper: Value, *args: Value) -> Value:
        """`between` for scalars, settled from their form where possible: the arguments may be unknown."""
        first, last = self.support(*args)
        lower = -INF if at_most(lower, first) else lower
        upper = INF if at_most(last, upper) else upper
        if (lower, upper) == (-INF, INF):
            return 0.0
        if self.centre and (lower, upper) in ((self.centre(*args), INF), (-INF, self.centre(*args))):
            return -math.log(2)
        return apply(self.between, lower, upper, *args)


def at_most(one: Value, other: Value) -> bool:
    """Whether the form of two scalars shows that the first is no larger."""
    if type(one) is Node or type(other) is Node:
        return one is other or one == -INF or other == INF
    return bool(one <= other)


def overlap(one: tuple[Value, Value], other: tuple[Value, Value]) -> tuple[Value, Value]:
    (a, b), (c, d) = one, other
    return (
        c if at_most(a, c) else a if at_most(c, a) else apply(np.maximum, a, c),
        d if at_most(d, b) else b if at_most(b, d) else apply(np.minimum, b, d),
    )


def log_diff_exp(larger: Value, smaller: Value) -> Value:
    return larger + np.where(smaller == -INF, 0, np.log(-np.expm1(smaller - larger)))[()]


def truncated(log_density: Value, x: Value, lower: Value, upper: Value, log_mass: Value) -> Value:
    """What `T[lower, upper]` makes of a density."""
    return np.where((x < lower) | (x > upper), -INF, log_density - log_mass)


def _same(*args: Value) -> tuple[Value, ...]:
    return args


def _positive(*args: Value) -> tuple[float, float]:
    return 0.0, INF


def _unit(*args: Value) -> tuple[float, float]:
    return 0.0, 1.0


def _symmetric(scipy_name: str) -> Family:
    return Family(scipy_name, _same, centre=lambda *args: args[-2])


def _shape_scale(scipy_name: str) -> Family:
    return Family(scipy_name, lambda shape, scale: (shape, 0, scale), _positive)


FAMILIES = {
    "std_normal": Family("norm", _same, centre=lambda: 0.0),
    "normal": _symmetric("norm"),
    "student_t": _symmetric("t"),
    "cauchy": _symmetric("cauchy"),
    "double_exponential": _symmetric("laplace"),
    "logistic": _symmetric("logistic"),
    "gumbel": Family("gumbel_r", _same),
    "skew_normal": Family("skewnorm", lambda xi, omega, alpha: (alpha, xi, omega)),
    "exp_mod_normal": Family("exponnorm", lambda mu, sigma, rate: (1 / (sigma * rate), mu, sigma)),
    "skew_double_exponential": Family(
        "laplace_asymmetric",
        lambda mu, s, tau: (np.sqrt(tau / (1 - tau)), mu, s / np.sqrt(4 * tau * (1 - tau))),
    ),
    "lognormal": Family("lognorm", lambda mu, sigma: (sigma, 0, np.exp(mu)), _positive),
    "chi_square": Family("chi2", _same, _positive),
    "inv_chi_square": Family("invgamma", lambda nu: (nu / 2, 0, 0.5), _positive),
    "scaled_inv_chi_square": Family("invgamma", lambda nu, s: (nu / 2, 0, nu * s**2 / 2), _positive),
    "exponential": Family("expon", lambda rate: (0, 1 / rate), _positive),
    "gamma": Family("gamma", lambda shape, rate: (shape, 0, 1 / rate), _positive),
    "inv_gamma": _shape_scale("invgamma"),
    "weibull": _shape_scale("weibull_min"),
    "frechet": _shape_scale("invweibull"),
    "rayleigh": Family("rayleigh", lambda sigma: (0, sigma), _positive),
    "loglogistic": Family("fisk", lambda scale, shape: (shape, 0, scale), _positive),
    "pareto": Family("pareto", lambda least, alpha: (alpha, 0, least), lambda least, _: (least, INF)),
    "pareto_type_2": Family("lomax", lambda mu, scale, alpha: (alpha, mu, scale), lambda mu, *_: (mu, INF)),
    "beta": Family("beta", _same, _unit),
    "beta_proportion": Family("beta", lambda mu, kappa: (mu * kappa, (1 - mu) * kappa), _unit),
    "uniform": Family("uniform", lambda a, b: (a, b - a), lambda a, b: (a, b)),
    "von_mises": Family("vonmises", lambda mu, kappa: (kappa, mu), periodic=True),
}
