"""Bayes factors as one setting changes. It is named by its path, such as "attention.presentations"."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import pandas as pd

from cogeval.core.errors import InputError
from cogeval.core.seeds import derive_seed
from cogeval.evidence.comparison import TIMED_OUT, aligned, bayes_factor_table, flagged, grouped, rows_of
from cogeval.evidence.problem import Settings
from cogeval.models.interface import CognitiveModel
from cogeval.models.specification import Specification
from cogeval.workflow.evidence import Rivals, quickest
from cogeval.workflow.results import Sensitivity
from cogeval.workflow.running import Models, Run

SETTINGS = Settings()


def sensitivity(
    rivals: Models, setting: str, values: Sequence[Any], method: str | None, run: Run
) -> Sensitivity:
    models = {name: model for name, (model, _) in rivals.items()}
    variants = [varied(models, setting, value) for value in values]
    # A model that the setting leaves alone is computed once.
    distinct = {repr((name, x.spec())): (name, x) for variant in variants for name, x in variant.items()}
    method = quickest(method, [(model, rivals[name][1]) for name, model in distinct.values()])
    applied = {
        key: model.apply(rivals[name][1], name, derive_seed(run.seed, key), SETTINGS.tolerance)
        for key, (name, model) in distinct.items()
    }
    keys = [[repr((name, model.spec())) for name, model in variant.items()] for variant in variants]
    for own in keys:
        Rivals([applied[key] for key in own], SETTINGS, run).check()
    everyone = Rivals(list(applied.values()), SETTINGS, run)
    evidence, frames = dict(zip(applied, everyone.evidence(method), strict=True)), []
    numeric = all(isinstance(value, Real) for value in values)
    for value, (baseline, *others) in zip(values, keys, strict=True):
        for rival in others:
            pair = aligned([evidence[rival], evidence[baseline]])
            frame = bayes_factor_table(pair, applied[baseline].name)
            if TIMED_OUT in pair:
                cases = grouped(rows_of(pair), "condition", "participant")
                frame[TIMED_OUT] = [any(row[TIMED_OUT] for row in rows) for rows in cases]
            frame.insert(frame.columns.get_loc("log_bf"), "setting", setting)
            frame.insert(frame.columns.get_loc("log_bf"), "value", float(value) if numeric else str(value))
            frames.append(frame)
    table = flagged(pd.concat(frames, ignore_index=True))
    curves = table.groupby(
        [x for x in ("condition", "participant", "model") if x in table], sort=False, dropna=False
    )
    record = everyone.record(method, setting=setting, models={name: x.spec() for name, x in models.items()})
    return Sensitivity({"sensitivity": table.iloc[curves.ngroup().argsort(kind="stable")]}, record)


def varied(models: Mapping[str, CognitiveModel], setting: Any, value: Any) -> dict[str, CognitiveModel]:
    """The models, with the setting changed in each that has it, or in the one that its path begins with."""
    changed, known = dict(models), {path: None for model in models.values() for path in _paths(model)}
    found = False
    for name, model in models.items():
        path = str(setting).removeprefix(f"{name}.") if setting not in known else setting
        if path in _paths(model):
            changed[name], found = _changed(model, path.split("."), value), True
    if not found:
        raise InputError(f"No model has the setting {setting!r}. There are: {', '.join(known)}.")
    return changed


def _paths(holder: Any) -> list[str]:
    inside = holder.settings() if isinstance(holder, Specification) else {}
    return [path for key, item in inside.items() for path in (key, *(f"{key}.{x}" for x in _paths(item)))]


def _changed(holder: Any, path: list[str], value: Any) -> Any:
    return holder.changed(path[0], _changed(holder.settings()[path[0]], path[1:], value)) if path else value
