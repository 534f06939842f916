"""The generalized context model and its relatives, as specifications that hold no data."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from cogeval import priors
from cogeval.core.arguments import as_choice, as_number
from cogeval.core.errors import InputError
from cogeval.priors import (
    Dirichlet,
    Gamma,
    LogNormal,
    Mixture,
    Ordered,
    ScalarPrior,
    Specification,
    as_setting,
)

if TYPE_CHECKING:
    import pandas as pd

    from cogeval.evidence.problem import Problem
    from cogeval.gcm.predictor import GCMPredictor

PEOPLE = ("separate", "pooled", "hierarchical")
EXPONENTS = (0.01, 20.0)  # the range of a fixed r or p, within which plain powers of distances are safe
TYPICAL_C = 2.0  # where distances are in units of the exemplars' standard deviation


@dataclass(frozen=True)
class Relative(Specification):
    """A prior on c for distances in units of the exemplars' standard deviation."""

    prior: Any


@dataclass(frozen=True)
class OptimalAttention(Specification):
    """A prior on attention: the posterior of an ideal learner who starts uniform and sees the exemplars.

    Parameters
    ----------
    presentations : float, sequence or dict
        How often the learner sees each exemplar with its label: one number, one for each stimulus (or each
        exemplar) in the order of the data, or a dict by stimulus.
    c : float, optional
        The learner's sensitivity, in the units of the data. By default 2, with distances in units of the
        exemplars' standard deviation.
    r, p : float, optional
        The learner's metric and gradient. They are the model's where it fixes them, and required otherwise.

    References
    ----------
    Vanpaemel, W., & Lee, M. D. (2012). Using priors to formalize theory: Optimal attention and the
    generalized context model. Psychonomic Bulletin & Review, 19, 1047-1056.

    Examples
    --------
    >>> OptimalAttention(presentations=64, c=3)
    OptimalAttention(presentations=64.0, c=3.0, r=None, p=None)
    """

    presentations: Any
    c: float | None = None
    r: float | None = None
    p: float | None = None

    def __post_init__(self) -> None:
        if isinstance(self.presentations, Specification | str):
            raise InputError("presentations must be one number, or one for each stimulus.")
        self._set(presentations=as_setting(self.presentations, "presentations"))
        for name in ("c", "r", "p"):
            if (value := getattr(self, name)) is not None:
                self._set(**{name: _scalar(as_number(value, f"The ideal learner's {name}", above=0), name)})


@dataclass(frozen=True, repr=False)
class GCM(Specification):
    """The generalized context model. A number fixes a parameter, and a prior frees it.

    Parameters
    ----------
    r, p : float or prior
        The Minkowski metric (1 city-block, 2 Euclidean) and the gradient (1 exponential, 2 Gaussian).
    c : float or prior, optional
        Sensitivity, in the units of the data: similarity is exp(-c d^p). By default log-normal with median 2
        and sigma 1, with distances in units of the exemplars' standard deviation.
    attention : prior, sequence, dict or "equal", optional
        The dimensions' weights; uniform on the simplex by default. Takes `Dirichlet`, `Ordered`,
        `OptimalAttention` and `Mixture`. With two dimensions, also the first one's weight or a prior on it.
    bias : prior, sequence or dict, optional
        The categories' weights, given like `attention`; equal by default.
    gamma : float or prior
        Response determinism.
    prototype : bool
        Compare stimuli with each category's mean instead of its exemplars.
    people : {"separate", "pooled", "hierarchical"}
        A model for each person, one set of parameters for all, or people who vary around a group's.
    spread : float or prior, optional
        For a hierarchical model, the standard deviation between people of each parameter on its
        unconstrained (log or logit) scale. Gamma(2, 2) by default.

    References
    ----------
    Nosofsky, R. M. (1986). Attention, similarity, and the identification-categorization relationship.
    Journal of Experimental Psychology: General, 115, 39-57.

    Examples
    --------
    >>> GCM(r=1, c=priors.Uniform(0, 5))
    GCM(r=1.0, p=1.0, c=Uniform(lower=0.0, upper=5.0))
    """

    r: Any = 2.0
    p: Any = 1.0
    c: Any = None
    attention: Any = None
    bias: Any = None
    gamma: Any = 1.0
    prototype: bool = False
    people: str = "separate"
    spread: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.prototype, bool | np.bool_):
            raise InputError(f"prototype must be true or false, not {self.prototype!r}.")
        self._set(prototype=bool(self.prototype), people=as_choice(self.people, "people", PEOPLE))
        if self.spread is not None and self.people != "hierarchical":
            raise InputError('spread is the variation between people; it needs people="hierarchical".')
        for name in ("r", "p", "c", "gamma", "spread", "attention", "bias"):
            value = getattr(self, name)
            if value is not None or name in ("r", "p", "gamma"):
                check = _weights if name in ("attention", "bias") else _scalar
                self._set(**{name: check(as_setting(value, name), name)})
        for _, learner in alternatives(self.attention):
            for name in ("r", "p") if isinstance(learner, OptimalAttention) else ():
                if getattr(learner, name) is None and not isinstance(getattr(self, name), float):
                    raise InputError(
                        f"{name} is free in the model, so the ideal learner needs its own:"
                        f" OptimalAttention(..., {name}=...)."
                    )

    def __repr__(self) -> str:
        shown = [f.name for f in fields(self) if f.name in ("r", "p") or getattr(self, f.name) != f.default]
        return f"GCM({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    @property
    def name(self) -> str:
        """What results call the model, unless it is given a name."""
        suffix = "_opt" if isinstance(self.attention, OptimalAttention) else ""
        return ("prototype" if self.prototype else "GCM") + suffix

    def setting(self, name: str) -> Any:
        """An argument, or what stands for it by default."""
        value = getattr(self, name)
        return _DEFAULTS[name] if value is None else value

    def problems(self, data: Any, name: str | None = None, seed: int = 0) -> "list[Problem]":
        """What the estimators of a marginal likelihood take: one problem for each condition or person."""
        from cogeval.gcm.problems import problems

        return problems(self, data, name or self.name, seed)

    def prior(self, design: Any) -> "pd.DataFrame":
        """Each free parameter's marginal prior density on a design (a path, a frame or category data)."""
        from cogeval.gcm.densities import prior_table

        return prior_table(self, design)

    def as_predictor(self, stimuli: Any = None, condition: str | None = None) -> "GCMPredictor":
        """This model for `benchmark`: fitted to the other people, and adapting through its posterior.

        Parameters
        ----------
        stimuli : path, data frame or category data
            The coordinates and training categories of the trials' tasks. Counts in it are not used.
        condition : str, optional
            The condition to take, if several have all the tasks.
        """
        from cogeval.gcm.predictor import GCMPredictor

        return GCMPredictor.of(self, stimuli, condition)


_DEFAULTS = {
    "c": Relative(LogNormal(math.log(TYPICAL_C), 1)),
    "attention": Dirichlet(),
    "bias": "equal",
    "spread": Gamma(2, 2),
}


def alternatives(setting: Any) -> list[tuple[float, Any]]:
    """The components of a mixture with their probabilities; anything else is its own only one."""
    if not isinstance(setting, Mixture):
        return [(1.0, setting)]
    pairs = zip(setting.weights, setting.components, strict=True)
    return [(weight * inner, part) for weight, item in pairs if weight for inner, part in alternatives(item)]


def _scalar(setting: Any, name: str) -> Any:
    for _, value in alternatives(setting.prior if name == "c" and isinstance(setting, Relative) else setting):
        if not isinstance(value, float | ScalarPrior):
            raise InputError(f"{name} must be one number or a prior on one number, not {value!r}.")
        if isinstance(value, ScalarPrior) and value.support[0] < 0:
            raise InputError(f"{name} cannot be negative, but {value} allows that.")
        if name in ("r", "p") and isinstance(value, float) and not EXPONENTS[0] <= value <= EXPONENTS[1]:
            raise InputError(
                f"A fixed {name} must be from {EXPONENTS[0]} to {EXPONENTS[1]:g}, not {value:g}."
            )
    return setting


def _weights(setting: Any, name: str) -> Any:
    kinds = float | tuple | dict | Dirichlet | Ordered | ScalarPrior | OptimalAttention
    for _, value in alternatives(setting):
        if not (isinstance(value, kinds) or value == "equal"):
            raise InputError(f'{name} must be weights, "equal" or a prior, not {value!r}.')
        if isinstance(value, OptimalAttention) and name != "attention":
            raise InputError(f"OptimalAttention is a prior on attention, not on {name}.")
        reach = value.support if isinstance(value, ScalarPrior) else (0, value if type(value) is float else 1)
        if reach[0] < 0 or reach[1] > 1:
            raise InputError(f"A weight of {name} is from 0 to 1, but {value} goes beyond that.")
        if isinstance(value, tuple | dict):
            total = sum(value.values() if isinstance(value, dict) else value)
            if abs(total - 1) > 1e-6:
                raise InputError(f"The weights of {name} must sum to 1, not {total:g}.")
    return setting


def from_spec(spec: Any) -> Any:
    """The model or prior that `.spec()` described, given as data or as JSON text."""
    kinds = {kind.__name__: kind for kind in (GCM, OptimalAttention, Relative)}
    kinds |= {name: getattr(priors, name) for name in priors.__all__}

    def build(value: Any) -> Any:
        if isinstance(value, Mapping) and isinstance(value.get("arguments"), Mapping):
            kind = kinds[as_choice(value.get("type"), "The type of a specification", kinds)]
            return kind(**{name: build(argument) for name, argument in value["arguments"].items()})
        return [build(item) for item in value] if isinstance(value, list) else value

    return build(json.loads(spec) if isinstance(spec, str) else spec)
