"""A GCM on a design, as the smooth parts of its prior."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.errors import InputError
from cogeval.gcm.arguments import TYPICAL_C, Arguments, OptimalAttention, Relative
from cogeval.gcm.data import Design
from cogeval.gcm.likelihood import Space
from cogeval.models.blocks import Block, Fixed, Share, Simplex
from cogeval.models.parts import Option, Part, Values, combinations, position, scalars, simplex, smooth
from cogeval.models.priors import Beta, Dirichlet, Ordered, ScalarPrior

SCALARS = ("c", "gamma", "p", "r", "lapse")
PARAMETERS = (*SCALARS, "attention", "bias")
GRID_WORK = 10**7


@dataclass(frozen=True, eq=False)
class GCMPart(Part):
    design: Design
    space: Space
    unit: float  # of distance, in the units of the data

    @property
    def guessing(self) -> bool:
        """Whether it is a plateau where responses do not depend on the stimulus, whatever the lapse."""
        return bool(self.plateaus & {"c", "gamma"})

    @property
    def suits_grid(self) -> bool:
        """Whether the grid is quicker than sampling: its nodes grow about twentyfold with each parameter."""
        return self.size <= 3 and self.space.gaps[..., 0].size * 20**self.size <= GRID_WORK

    @np.errstate(all="ignore")
    def named(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """With c in the units of the data."""
        values = super().named(points)
        return values | {"c": values["c"] / self.unit ** values["p"]}


@dataclass(frozen=True, eq=False)
class Learner:
    """The ideal learner, who sees the exemplars with their labels as often as `counts` says."""

    space: Space
    counts: np.ndarray
    c: float
    p: float
    r: float

    @cached_property
    def _fixed(self) -> Values:
        numbers = {"c": self.c, "p": self.p, "r": self.r, "gamma": 1.0, "lapse": 0.0, "bias": [0.0]}
        return {name: np.array([x]) for name, x in numbers.items()}

    def __call__(self, log_attention: np.ndarray) -> np.ndarray:
        """The log likelihood of those labels."""
        return self.space.log_likelihood({**self._fixed, "attention": log_attention}, self.counts)


def columns(design: Design) -> dict[str, list[str]]:
    """The parameters that each argument of the model stands for."""
    weights = {
        "attention": [f"w_{x}" for x in design.dimensions],
        "bias": [f"b_{x}" for x in design.categories],
    }
    return {name: weights.get(name, [name]) for name in PARAMETERS}


def values_of(frame: pd.DataFrame, design: Design) -> Values:
    """The inverse of `named`, for a space in the units of the data."""
    frame = frame if "lapse" in frame else frame.assign(lapse=0.0)  # older exports have no such column
    values = {name: frame[name].to_numpy(float) for name in SCALARS}
    values = {name: x[:1] if name != "c" and np.ptp(x) == 0 else x for name, x in values.items()}
    with np.errstate(divide="ignore"):
        return values | {
            x: np.log(frame[columns(design)[x]].to_numpy(float).T) for x in ("attention", "bias")
        }


def split(model: Arguments, design: Design, trials: int = 0) -> list[GCMPart]:
    """The model's parts. Plateaus are cut off where so many `trials` could not tell them from flat."""
    settings = model.settings()
    unit = design.spread if isinstance(settings["c"], Relative) else 1.0
    space = Space.of(design, model.prototype, unit)
    settings["c"] = getattr(settings["c"], "prior", settings["c"])
    floors = dict.fromkeys(SCALARS, 1e-3 / trials if trials else 0.0)
    floors["lapse"] = 0.0  # however small, it matters to a response that has no other probability
    steepest = max(
        x.quantile(np.array(0.99)) if isinstance(x, ScalarPrior) else x for _, x in smooth(model.p)
    )
    floors["c"] /= max(1.0, space.gaps.max()) ** min(steepest, 20)
    options = {name: scalars(settings[name], floors[name]) for name in SCALARS}
    for name, labels in (("attention", design.dimensions), ("bias", design.categories)):
        options[name] = [
            Option(w, _weights(x, name, labels, model, design)) for w, x in smooth(settings[name])
        ]
    spreads = dict.fromkeys(PARAMETERS, settings["spread"]) if "spread" in settings else {}
    found = combinations(options, spreads, floors["p"])
    return [GCMPart(*first, columns(design), design, space, unit) for first in found]


def _weights(item: Any, name: str, labels: Sequence[str], model: Arguments, design: Design) -> Block:
    size = len(labels)
    what = (
        f"the data have {size} {'dimensions' if name == 'attention' else 'categories'} ({', '.join(labels)})"
    )
    if size == 1 and isinstance(item, Dirichlet | Ordered | OptimalAttention):
        return Fixed(np.zeros(1))
    if isinstance(item, OptimalAttention):
        return Simplex(np.ones(size), likelihood=_learner(item, model, design))
    if isinstance(item, Dirichlet | Ordered):
        if isinstance(item.alpha, tuple) and len(item.alpha) != size:
            raise InputError(f"The prior on {name} has {len(item.alpha)} values of alpha, but {what}.")
        return simplex(item, labels, what)
    if isinstance(item, ScalarPrior):
        if size != 2:
            raise InputError(f"{item} is a prior on the first of two weights, but {what}. Use Dirichlet.")
        return Simplex(np.array([item.a, item.b])) if isinstance(item, Beta) else Share(item)
    if item == "equal" or (isinstance(item, float) and math.isclose(item * size, 1)):
        item = [1.0] * size
    elif isinstance(item, dict):
        item = {labels[position(key, labels, what)]: weight for key, weight in item.items()}
        item = [item.get(label, 0.0) for label in labels]
    elif isinstance(item, float):
        item = [item, 1 - item]
    if len(item) != size:
        raise InputError(f"{name} needs a weight for each, since {what}.")
    if name == "bias" and min(item) == 0:
        raise InputError("Every category needs a bias above 0.")
    with np.errstate(divide="ignore"):
        return Fixed(np.log(np.array(item) / sum(item)))


def _learner(prior: OptimalAttention, model: Arguments, design: Design) -> Learner:
    times = per_stimulus(prior.presentations, design, "presentations", exemplars_only=True)
    seen = design.memory[design.trained]
    counts = times[design.trained, None] * seen / seen.sum(axis=1, keepdims=True)
    unit = design.spread if prior.c is None else 1.0
    space = Space.of(design, model.prototype, unit, design.coordinates[design.trained])
    return Learner(space, counts, prior.c or TYPICAL_C, prior.p or model.p, prior.r or model.r)


def per_stimulus(given: Any, design: Design, name: str, exemplars_only: bool = False) -> np.ndarray:
    """A number for each stimulus, from one for all, a tuple in their order, or a dict by name."""
    needed = design.trained if exemplars_only else np.ones(len(design.stimuli), bool)
    if isinstance(given, dict):
        if missing := [s for s, need in zip(design.stimuli, needed, strict=True) if need and s not in given]:
            raise InputError(f"{name} has no number for stimulus {missing[0]!r}.")
        return np.array([given.get(stimulus, 0.0) for stimulus in design.stimuli])
    numbers = np.zeros(len(needed))
    if np.size(given) not in (1, len(needed), needed.sum()):
        raise InputError(
            f"{name} has {np.size(given)} numbers, but there are {len(needed)} stimuli,"
            f" {design.trained.sum()} of them exemplars."
        )
    numbers[needed if np.size(given) < len(needed) else slice(None)] = given
    return numbers
