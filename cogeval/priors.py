"""Priors for the parameters of a `GCM` or a `Model`."""

from cogeval.models.priors import (
    Beta,
    Cauchy,
    Dirichlet,
    Gamma,
    LogNormal,
    Mixture,
    Normal,
    Ordered,
    Tabulated,
    Uniform,
)

__all__ = [
    "Beta",
    "Cauchy",
    "Dirichlet",
    "Gamma",
    "LogNormal",
    "Mixture",
    "Normal",
    "Ordered",
    "Tabulated",
    "Uniform",
]
