"""Ways of writing a prior. The NumPy side need not be normalised: the quadrature does that."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

INF = math.inf
Density = Callable[..., np.ndarray]


@dataclass(frozen=True)
class Prior:
    """Of the parameters `@x` and `@z`, which are renamed when it joins a program."""

    declarations: tuple[str, ...]
    model: str
    ranges: tuple[tuple[float, float], ...]  # of each scalar
    density: Density
    scalars: tuple[str, ...] = ("@x",)
    lprior: str = ""  # added in transformed parameters, as brms does
    dependent: bool = (
        False  # whether the last scalar's prior depends on the first, so that no rule may cut it
    )


def _scalar(model: str, density: Density, lower: float = -INF, upper: float = INF, lprior: str = "") -> Prior:
    bounds = [f"{side}={end:g}" for side, end in (("lower", lower), ("upper", upper)) if math.isfinite(end)]
    declared = f"real<{', '.join(bounds)}> @x" if bounds else "real @x"
    return Prior((declared,), model, ((lower, upper),), density, lprior=lprior)


def scalars(m: float, s: float) -> list[Prior]:
    """With `m` as a location and `s` as a scale."""
    normal, half, shape = stats.norm(m, s).pdf, stats.norm(0, s).pdf, 1 + s
    return [
        _scalar("", np.ones_like, 0, 1),
        _scalar("", np.ones_like, m - 1, m + 2),
        _scalar(f"@x ~ beta({shape}, 2);", stats.beta(shape, 2).pdf, 0, 1),
        _scalar(f"@x ~ normal({m}, {s});", normal),
        _scalar(f"target += logistic_lpdf(@x | {m}, {s});", stats.logistic(m, s).pdf),
        _scalar(f"@x ~ gamma(2, {shape});", stats.gamma(2, scale=1 / shape).pdf, 0),
        _scalar(f"@x ~ normal({m}, {s});", normal, 0, 1),
        _scalar(f"@x ~ normal({m}, {s});", normal, upper=1),
        _scalar(f"@x ~ exponential({s});", stats.expon(scale=1 / s).pdf, 0.5, 3),
        _scalar(f"@x ~ normal(0, {s});", half, 0),
        _scalar(f"@x ~ cauchy(0, {s});", stats.cauchy(0, s).pdf, 0),
        _scalar(f"@x ~ student_t(4, 0, {s});", stats.t(4, 0, s).pdf, 0),
        _scalar(f"@x ~ normal({m}, {s}) T[0, ];", normal, 0),
        _scalar(f"@x ~ normal({m}, {s}) T[-1, 2];", normal, -1, 2),
        _scalar(f"target += normal_lpdf(@x | 0, {s}) + log(2);", half, 0),
        _scalar(f"@x ~ normal({m}, {s}); target += -normal_lccdf(0 | {m}, {s});", normal, 0),
        _scalar(f"target += -0.5 * square(@x / {s});", half),
        _scalar(f"target += log({s}) - {s} * @x;", stats.expon(scale=1 / s).pdf, 0),
        _scalar("target += log(@x) + 2 * log1m(@x);", stats.beta(2, 3).pdf, 0, 1),
        _scalar(
            f"target += log_mix(0.3, normal_lpdf(@x | -1, 0.7), normal_lpdf(@x | {m + 1}, {s}));",
            lambda x: 0.3 * stats.norm.pdf(x, -1, 0.7) + 0.7 * stats.norm.pdf(x, m + 1, s),
        ),
        _scalar(
            f"target += log_sum_exp(normal_lpdf(@x | {m}, {s}), exponential_lpdf(@x | 2)) - log(2);",
            lambda x: normal(x) + stats.expon.pdf(x, scale=0.5),
            0,
        ),
        _scalar("", normal, lprior=f"normal_lpdf(@x | {m}, {s})"),
        _scalar(
            "",
            stats.t(3, 0, s).pdf,
            0,
            lprior=f"student_t_lpdf(@x | 3, 0, {s}) - 1 * student_t_lccdf(0 | 3, 0, {s})",
        ),
    ]


def pairs(m: float, s: float) -> list[Prior]:
    """Priors of two dimensions."""
    normal, elements, named = stats.norm(m, s).pdf, ("@x[1]", "@x[2]"), ("@x", "@z")
    real, positive, unit = (-INF, INF), (0, INF), (0, 1)
    return [
        Prior(
            ("ordered[2] @x",), f"@x ~ normal({m}, {s});", (real, real), _ordered(normal, normal), elements
        ),
        Prior(
            ("ordered[2] @x",),
            f"@x[1] ~ normal({m}, {s}); @x[2] ~ normal(0, 1);",
            (real, real),
            _ordered(normal, stats.norm.pdf),
            elements,
        ),
        Prior(
            ("vector<lower=0>[2] @x",),
            f"@x ~ normal({m}, {s});",
            (positive, positive),
            lambda a, b: normal(a) * normal(b),
            elements,
        ),
        Prior(("simplex[3] @x",), "", (unit, unit), lambda a, b: 1.0 * (a + b < 1), elements),
        Prior(
            ("simplex[3] @x",),
            f"@x ~ dirichlet([{1 + s}, 1, 2]');",
            (unit, unit),
            lambda a, b: a**s * np.maximum(1 - a - b, 0),
            elements,
        ),
        Prior(
            ("real @x", "real @z"),
            f"@x ~ normal({m}, {s}); @z ~ normal(@x, 1);",
            (real, real),
            lambda x, z: normal(x) * stats.norm.pdf(z, x),
            named,
            dependent=True,
        ),
        Prior(
            ("real @x", "real<lower=0> @z"),
            f"@x ~ normal({m}, {s}); @z ~ normal(@x, 1) T[0, ];",
            (real, positive),
            lambda x, z: normal(x) * np.exp(stats.norm.logpdf(z, x) - stats.norm.logsf(0, x)),
            named,
            dependent=True,
        ),
        Prior(
            ("real<lower=0> @x", "real<lower=0> @z"),
            "@x ~ gamma(8, 8); @z ~ normal(0, @x);",
            (positive, positive),
            lambda x, z: stats.gamma.pdf(x, 8, scale=1 / 8) * stats.norm.pdf(z, 0, x),
            named,
            dependent=True,
        ),
    ]


def _ordered(first: Density, second: Density) -> Density:
    return lambda a, b: first(a) * second(b) * (a < b)
