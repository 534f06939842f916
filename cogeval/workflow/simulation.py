"""Data drawn from a model, with the true values behind them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.arguments import as_list, as_number
from cogeval.core.errors import InputError
from cogeval.core.frames import Tables, joined, labelled
from cogeval.core.result import Result
from cogeval.core.seeds import derive_seed
from cogeval.models.interface import CognitiveModel, Experiment, Schedule
from cogeval.reading.table import cell_text
from cogeval.workflow.results import Fits
from cogeval.workflow.running import Models


@dataclass(frozen=True, eq=False)
class Simulator:
    """True values come from the prior, unless `parameters` has numbers for them or is a fit."""

    model: CognitiveModel
    name: str
    experiment: Experiment
    parameters: Mapping[str, Any] | Fits

    def result(self, seed: int) -> Result:
        settings = {"dataset": self.experiment.name, "model": self.model.spec(), **self._given()}
        return self.experiment.result(self.tables(seed), {"seed": seed, "settings": settings})

    def record(self, seed: int, **settings: Any) -> dict[str, Any]:
        """The `run` of a result that rests on many simulations."""
        groups = self.experiment.groups
        sizes = {"participants": [len(x.people) for x in groups], "total_trials": [x.trials for x in groups]}
        settings = {"models": {self.name: self.model.spec()}, **settings, **sizes, **self._given()}
        return {"seed": seed, "settings": settings, "inputs": dict(self.experiment.inputs)}

    def tables(self, seed: int) -> Tables:
        """`responses` and `true_parameters`."""
        pieces = []
        for k, (labels, people, _) in enumerate(self.experiment.groups):
            rng = np.random.default_rng(derive_seed(seed, *labels.values()))
            shared = [None] * (self.model.people != "separate")
            owners = shared + [name or None for name in people] * (self.model.people != "pooled")
            truth = self._truth(k, owners, rng)
            each = truth.iloc[np.arange(-len(people), 0).clip(-len(truth))]
            shown = [x for x in truth if x in self.experiment.bounds(k) or x in self._numbers(k)]
            long = truth[shown].assign(participant=pd.Series(owners, dtype=object))
            long = long.melt("participant", value_name=" ")  # a parameter may be called `value`
            long = long.set_axis(["participant", "parameter", "value"], axis=1).dropna(subset="value")
            long = long if any(owners) else long.drop(columns="participant")
            responses = self.experiment.respond(k, each.reset_index(drop=True), rng)
            true = labelled(long, {"dataset": self.experiment.name, **labels})
            pieces.append({"responses": responses, "true_parameters": true})
        return joined(pieces)

    def _given(self) -> dict[str, Any]:
        if isinstance(self.parameters, Fits):
            return {"parameters": self.parameters.run}
        return {"parameters": {k: x.tolist() for k, x in self._numbers(0).items()}} if self.parameters else {}

    def _truth(self, group: int, owners: list[Any], rng: np.random.Generator) -> pd.DataFrame:
        """A row for each owner: the group if there is one, then any people."""
        hierarchical = self.model.people == "hierarchical"
        owners = owners[:1] if hierarchical else owners
        given = self._drawn(group, owners, rng) if isinstance(self.parameters, Fits) else self._numbers(group)
        for name, values in given.items():
            if len(values) not in (1, len(owners)):
                each = f", or one for each of the {len(owners)} people" * (len(owners) > 1)
                raise InputError(f"parameters has {len(values)} numbers for {name}. Give one{each}.")
        if hierarchical:
            return self.experiment.draw_hierarchy(group, {name: x[0] for name, x in given.items()}, rng)
        truth = self.experiment.draw(group, len(owners), rng)
        return truth.assign(**{name: np.resize(values, len(owners)) for name, values in given.items()})

    def _numbers(self, group: int) -> dict[str, np.ndarray]:
        """By column. The name of several weights takes one number for each."""
        variables, bounds, given = self.experiment.variables(group), self.experiment.bounds(group), {}
        known = [column for columns in variables.values() for column in columns]
        for name, value in ({} if isinstance(self.parameters, Fits) else self.parameters).items():
            if isinstance(value, Mapping) or (
                isinstance(value, pd.Series) and not isinstance(value.index, pd.RangeIndex)
            ):
                by_person, people = (
                    {cell_text(key): x for key, x in value.items()},
                    self.experiment.groups[group].people,
                )
                for person in (person for person in people if person not in by_person):
                    raise InputError(f"The true {name} is given by participant, but not for {person!r}.")
                value = [by_person[person] for person in people]
            numbers = np.array([as_number(x, f"The true {name}") for x in as_list(value) or [value]])
            if name in known:
                given[name] = numbers
            elif name not in variables:
                raise InputError(f"The model has no parameter {name!r}. It has: {', '.join(known)}.")
            elif len(numbers) == len(variables[name]):
                given |= dict(zip(variables[name], numbers[:, None], strict=True))
            else:
                raise InputError(f"{name} needs a number for each of {', '.join(variables[name])}.")
        for name, values in given.items():
            low, high = bounds.get(name, (-np.inf, np.inf))
            if values.min() < low or values.max() > high:
                raise InputError(
                    f"The true {name} must be within its prior's range, from {low:g} to {high:g}."
                )
        self.experiment.check(group, given)
        return given

    def _drawn(self, group: int, owners: list[Any], rng: np.random.Generator) -> dict[str, np.ndarray]:
        """A posterior draw for each owner: from that person's fit, or else from the fitted people in turn."""
        assert isinstance(self.parameters, Fits)
        draws, free = self.parameters.values(), list(self.experiment.bounds(group))
        spec = json.loads(json.dumps(self.model.spec()))
        alike = [name for name, own in self.parameters.run["settings"]["models"].items() if own == spec]
        for key, wanted in (
            ("model", alike[0] if len(alike) == 1 else self.name),
            ("condition", self.experiment.groups[group].labels.get("condition")),
        ):
            if key in draws and len(known := draws[key].unique()) > 1:
                if wanted not in known:
                    raise InputError(
                        f"The fit in `parameters` has the {key}s {', '.join(map(str, known))}, and none is"
                        f" {wanted!r}. Fit one {key} at a time."
                    )
                draws = draws[draws[key] == wanted]
        person = draws.get("participant", pd.Series(None, draws.index, object)).fillna("").to_numpy(object)
        rows = pd.Series(person).groupby(person, sort=False).indices
        # A model of a group takes a fitted group's values, and one of each person those of people.
        fitted = [x for x in dict.fromkeys(person) if bool(x) == (self.model.people == "separate")] or list(
            rows
        )
        if set(owners) <= set(fitted):
            fitted = owners
        elif len(fitted) > len(owners):
            fitted = list(rng.permutation(fitted))
        chosen = draws.iloc[[rng.choice(rows[fitted[k % len(fitted)]]) for k in range(len(owners))]]
        if missing := [name for name in free if name not in chosen or chosen[name].isna().any()]:
            raise InputError(f"The fit in `parameters` has no {missing[0]}. Give a fit of the same model.")
        return {name: chosen[name].to_numpy(float) for name in free}


def simulators(models: Models, schedule: Schedule, parameters: Any) -> dict[str, Simulator]:
    """`parameters` are for all the models in which they are free, or given by model."""
    parameters = parameters if isinstance(parameters, Fits) or as_list(parameters) else {}
    if not isinstance(parameters, Mapping | Fits):
        raise InputError("parameters must be numbers by name, or a result of `fit`.")
    experiments = {name: model.experiment(design, schedule) for name, (model, design) in models.items()}
    own: dict[str, Any] = dict.fromkeys(models, parameters)
    if isinstance(parameters, Mapping):
        if all(name in models and isinstance(x, Mapping | Fits) for name, x in parameters.items()):
            own = {name: parameters.get(name, {}) for name in models}
        elif len(models) > 1:  # a fixed value stays, since it may be what makes the null
            known = {name: _free_names(experiment) for name, experiment in experiments.items()}
            for name in parameters.keys() - set().union(*known.values()):
                raise InputError(f"No model has a free parameter {name!r}. Give fixed ones by model.")
            own = {name: {k: x for k, x in parameters.items() if k in known[name]} for name in models}
    return {name: Simulator(model, name, experiments[name], own[name]) for name, (model, _) in models.items()}


def _free_names(experiment: Experiment) -> set[str]:
    free = experiment.bounds(0).keys()
    return {
        x for key, columns in experiment.variables(0).items() if free & set(columns) for x in (key, *columns)
    }
