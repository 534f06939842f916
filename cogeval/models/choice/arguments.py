"""The arguments of a `Model`, checked, and the parts of its prior."""

import inspect
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cogeval.core.arguments import as_choice
from cogeval.core.errors import InputError
from cogeval.core.frames import LABELS
from cogeval.models.blocks import Block, Fixed
from cogeval.models.choice.columns import Columns
from cogeval.models.choice.functions import Function, Functions, parts_of
from cogeval.models.interface import PEOPLE, CognitiveModel
from cogeval.models.parts import Option, Part, combinations, scalars, simplex
from cogeval.models.priors import Dirichlet, Gamma, Ordered, ScalarPrior, alternatives
from cogeval.models.specification import as_setting

RESERVED = ("state", "trial", "model", "chain", "draw", *LABELS)
MAX_PARAMETERS = 40


@dataclass(frozen=True, repr=False, eq=False)
class Arguments(CognitiveModel):
    """See `Model`."""

    priors: Mapping[str, Any]
    predict: Any
    adapt: Any = None
    start: Any = 0
    restart: str | None = None
    people: str = "separate"
    spread: Any = None

    __eq__, __hash__ = object.__eq__, object.__hash__  # functions have no equality of their own

    def __post_init__(self) -> None:
        if not isinstance(self.priors, Mapping) and self.priors not in (None, []):
            raise InputError("priors must give each parameter's prior, or its fixed value, by name.")
        priors = {_name(name): _prior(prior, name) for name, prior in (self.priors or {}).items()}
        self._set(priors=priors, people=as_choice(self.people, "people", PEOPLE))
        if self.restart is not None and not isinstance(self.restart, str):
            raise InputError(f'restart must be the name of a column, such as "block", not {self.restart!r}.')
        if not callable(self.start):
            self._set(start=_state(self.start))
        if self.spread is not None:
            if self.people != "hierarchical":
                raise InputError('spread is the variation between people; it needs people="hierarchical".')
            self._set(spread=_spread(self.spread, priors))
        self.functions()
        if max(part.group.size for part in self.parts(self.people == "hierarchical")) > MAX_PARAMETERS:
            raise InputError(
                f"A Model has at most {MAX_PARAMETERS} free parameters. Write a larger one in Stan."
            )

    def __repr__(self) -> str:
        shown = [f"{name}={prior!r}" for name, prior in self.priors.items()]
        shown += [
            f"{name}={getattr(self, name)!r}"
            for name in ("restart", "people", "spread")
            if getattr(self, name) not in (None, "separate")
        ]
        return f"Model({', '.join(shown)})"

    @property
    def name(self) -> str:
        return "Model"

    def spec(self) -> dict[str, Any]:
        """Functions are recorded by their source."""
        spec = super().spec()
        own = {name: _described(getattr(self, name)) for name in ("predict", "adapt", "start")}
        return spec | {"arguments": spec["arguments"] | own}

    def settings(self) -> dict[str, Any]:
        """The parameters' priors, and `start` if it is a number."""
        own: dict[str, Any] = {"start": self.start} if isinstance(self.start, float) else {}
        if self.people == "hierarchical" and not isinstance(self.spread, Mapping):
            own["spread"] = Gamma(2, 2) if self.spread is None else self.spread
        return own | dict(self.priors)

    def changed(self, key: str, value: Any) -> Self:
        return (
            replace(self, priors={**self.priors, key: value})
            if key in self.priors
            else super().changed(key, value)
        )

    def functions(self) -> Functions:
        available = ["state", "trial", *self.priors]
        return Functions(
            Function.of("predict", self.predict, available),
            None if self.adapt is None else Function.of("adapt", self.adapt, available),
            Function.of("start", self.start, list(self.priors)) if callable(self.start) else self.start,
        )

    def unused(self) -> list[str]:
        """The parameters that no function lists."""
        listed = {
            x for one in vars(self.functions()).values() if isinstance(one, Function) for x in one.arguments
        }
        return [name for name in self.priors if name not in listed]

    def parts(self, hierarchical: bool = False) -> list[Part]:
        columns, options = {}, {}
        for name, prior in self.priors.items():
            width = _width(alternatives(prior)[0][1])
            columns[name] = [name] if width == 1 else [f"{name}[{k + 1}]" for k in range(width)]
            weights = (Option(w, _weights(x, name, width)) for w, x in alternatives(prior))
            options[name] = scalars(prior) if width == 1 else list(weights)
        spreads = {name: self._spread_of(name) for name in self.priors} if hierarchical else {}
        return [Part(*first, columns) for first in combinations(options, spreads)]

    def check_trials(self, columns: Columns) -> None:
        trials = columns.trials
        if self.restart is not None and not columns.describes_design(self.restart):
            usable = [
                x for x in dict.fromkeys([*columns.before, *columns.after]) if columns.describes_design(x)
            ]
            raise InputError(
                f"restart must name a column that is known before the response, not {self.restart!r}. In"
                f" {trials.name} these are: {', '.join(usable)}."
            )
        if self.adapt is not None and not columns.has_order:
            raise InputError(
                f"A model that learns needs the order of the trials, but {trials.name} has counts."
            )

    def _spread_of(self, name: str) -> Any:
        """By default Gamma(2, 2): on the log or logit scale, or in units of an unbounded prior's scale."""
        if (given := self.spread.get(name) if isinstance(self.spread, Mapping) else self.spread) is not None:
            return given
        free = [x for _, x in alternatives(self.priors[name]) if isinstance(x, ScalarPrior)]
        scales = {x.frame[1] if x.support == (-math.inf, math.inf) else 1.0 for x in free}  # type: ignore[attr-defined]
        if len(scales) > 1:
            raise InputError(
                f"The prior of {name} has no single scale, so say how much {name} varies between people:"
                ' people="hierarchical" with a spread for it.'
            )
        return Gamma(2, 2 / max(scales, default=1.0))


def _name(name: Any) -> str:
    if not isinstance(name, str) or not name.isidentifier() or name in RESERVED or name.startswith("spread_"):
        raise InputError(
            f"A parameter cannot be called {name!r}. Use letters, digits and _, not spread_ at the start, and"
            f" none of {', '.join(RESERVED)}."
        )
    return name


def _prior(given: Any, name: str) -> Any:
    prior = as_setting(given, name, signed=True)
    for _, item in alternatives(prior):
        if not isinstance(item, float | tuple | ScalarPrior | Dirichlet | Ordered):
            raise InputError(f"{name} must be a prior or a number, not {item!r}.")
        if isinstance(item, Dirichlet | Ordered) and not isinstance(item.alpha, tuple):
            raise InputError(f"The prior of {name} needs an alpha for each of its parts, such as three ones.")
    if len({_width(item) for _, item in alternatives(prior)}) > 1:
        raise InputError(f"The components of the prior of {name} differ in their number of parts.")
    return prior


def _width(item: Any) -> int:
    return int(np.size(getattr(item, "alpha", item if isinstance(item, tuple) else 0)))


def _weights(item: Any, name: str, width: int) -> Block:
    if isinstance(item, tuple):
        with np.errstate(divide="ignore"):
            return Fixed(np.log(item))
    return simplex(item, [str(k + 1) for k in range(width)], f"{name} has {width} parts")


def _state(start: Any) -> Any:
    try:
        arrays = {key: np.array(value, float) for key, value in parts_of(start).items() if value is not None}
    except (TypeError, ValueError):
        arrays = {}
    if len(arrays) < len(parts_of(start)) or isinstance(start, str):
        raise InputError(f"start must be a number, an array, a dict of those, or a function; not {start!r}.")
    parts = {key: array if array.ndim else float(array) for key, array in arrays.items()}
    return parts.get(None, parts)


def _spread(given: Any, priors: Mapping[str, Any]) -> Any:
    if isinstance(given, Mapping):
        if unknown := [name for name in given if name not in priors]:
            raise InputError(f"spread names {unknown[0]!r}, but the parameters are: {', '.join(priors)}.")
        return {name: _spread(prior, {}) for name, prior in given.items()}
    for _, item in alternatives(prior := as_setting(given, "spread")):
        if (
            not isinstance(item, float | ScalarPrior)
            or (item if isinstance(item, float) else item.support[0]) < 0
        ):
            raise InputError(
                f"spread must be a number or a prior on one, and cannot be negative; not {item!r}."
            )
    return prior


def _described(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _described(part) for key, part in value.items()}
    if not callable(value):
        return value.tolist() if isinstance(value, np.ndarray) else value
    try:
        return getattr(value, "source", None) or inspect.getsource(value).strip()
    except (OSError, TypeError):  # typed at a prompt, or no plain function
        return getattr(value, "__qualname__", type(value).__name__)
