"""The arguments of the generalized context model, checked."""

import math
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from cogeval.core.arguments import as_choice, as_number
from cogeval.core.errors import InputError
from cogeval.models.interface import PEOPLE, CognitiveModel
from cogeval.models.priors import (
    Cauchy,
    Dirichlet,
    Gamma,
    LogNormal,
    Normal,
    Ordered,
    ScalarPrior,
    alternatives,
)
from cogeval.models.specification import Specification, as_setting

EXPONENTS = (0.01, 20.0)  # the range of a fixed r or p, within which plain powers of distances are safe
TYPICAL_C = 2.0  # where distances are in units of the exemplars' standard deviation


@dataclass(frozen=True)
class Relative(Specification):
    """A prior on c for distances in units of the exemplars' standard deviation."""

    prior: Any

    def settings(self) -> dict[str, Any]:
        return self.prior.settings()

    def changed(self, key: str, value: Any) -> Self:
        return type(self)(self.prior.changed(key, value))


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
class Arguments(CognitiveModel):
    """See `GCM`."""

    r: Any = 2.0
    p: Any = 1.0
    c: Any = None
    attention: Any = None
    bias: Any = None
    gamma: Any = 1.0
    prototype: bool = False
    people: str = "separate"
    spread: Any = None
    lapse: Any = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.prototype, bool | np.bool_):
            raise InputError(f"prototype must be true or false, not {self.prototype!r}.")
        self._set(prototype=bool(self.prototype), people=as_choice(self.people, "people", PEOPLE))
        if self.spread is not None and self.people != "hierarchical":
            raise InputError('spread is the variation between people; it needs people="hierarchical".')
        for name in ("r", "p", "c", "gamma", "lapse", "spread", "attention", "bias"):
            value = getattr(self, name)
            if value is not None or name in ("r", "p", "gamma", "lapse"):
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

    def settings(self) -> dict[str, Any]:
        """Each argument, or what stands for it by default."""
        given = {name: _DEFAULTS[name] if x is None else x for name, x in super().settings().items()}
        return {name: x for name, x in given.items() if name != "spread" or self.people == "hierarchical"}


_DEFAULTS = {
    "c": Relative(LogNormal(math.log(TYPICAL_C), 1)),
    "attention": Dirichlet(),
    "bias": "equal",
    "spread": Gamma(2, 2),
}


def _scalar(setting: Any, name: str) -> Any:
    for _, value in alternatives(setting.prior if name == "c" and isinstance(setting, Relative) else setting):
        if not isinstance(value, float | ScalarPrior):
            raise InputError(f"{name} must be one number or a prior on one number, not {value!r}.")
        if name == "lapse":
            _check_share(value, "lapse")
        elif (value.support[0] if isinstance(value, ScalarPrior) else value) < 0:
            remedy = " Give it lower=0." * isinstance(value, Normal | Cauchy)
            raise InputError(f"{name} cannot be negative, but {value} allows that.{remedy}")
        if name in ("r", "p") and isinstance(value, float) and not EXPONENTS[0] <= value <= EXPONENTS[1]:
            raise InputError(
                f"A fixed {name} must be from {EXPONENTS[0]} to {EXPONENTS[1]:g}, not {value:g}."
            )
    return setting


def _check_share(value: float | ScalarPrior, what: str) -> None:
    lower, upper = value.support if isinstance(value, ScalarPrior) else (value, value)
    if lower < 0 or upper > 1:
        remedy = " Give it lower=0 and upper=1." * isinstance(value, Normal | Cauchy)
        raise InputError(f"{what} is from 0 to 1, but {value} goes beyond that.{remedy}")


def _weights(setting: Any, name: str) -> Any:
    kinds = float | tuple | dict | Dirichlet | Ordered | ScalarPrior | OptimalAttention
    for _, value in alternatives(setting):
        if not (isinstance(value, kinds) or value == "equal"):
            raise InputError(f'{name} must be weights, "equal" or a prior, not {value!r}.')
        if isinstance(value, OptimalAttention) and name != "attention":
            raise InputError(f"OptimalAttention is a prior on attention, not on {name}.")
        if isinstance(value, float | ScalarPrior):
            _check_share(value, f"A weight of {name}")
        if isinstance(value, tuple | dict):
            total = sum(value.values() if isinstance(value, dict) else value)
            if abs(total - 1) > 1e-6:
                raise InputError(f"The weights of {name} must sum to 1, not {total:g}.")
    return setting
