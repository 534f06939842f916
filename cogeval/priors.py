"""Priors for the parameters of a `GCM` or a `Model`."""

from cogeval.models.priors import Beta, Dirichlet, Gamma, LogNormal, Mixture, Ordered, Tabulated, Uniform

__all__ = ["Beta", "Dirichlet", "Gamma", "LogNormal", "Mixture", "Ordered", "Tabulated", "Uniform"]
