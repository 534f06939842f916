"""Prediction models: the built-in ones by name, imported only when asked for, and users' in any form."""

import os
import sys
from collections import Counter
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.errors import InputError
from cogeval.models.interface import CognitiveModel
from cogeval.prediction.isolation import blamed, seeded
from cogeval.prediction.lookup import LookUp, read_lookup
from cogeval.prediction.model import Job, Predictor
from cogeval.prediction.portfolio import Portfolio
from cogeval.prediction.source import Source
from cogeval.prediction.stepwise import Stepwise
from cogeval.prediction.trials import Trials

MODELS = {
    "random": "prediction.baselines:Random",
    "mfa": "prediction.baselines:MostFrequent",
    "ubcf": "prediction.neighbours:Neighbours",
    "logic": "syllogisms.theories:Logic",
    "nvc": "syllogisms.theories:NoValidConclusion",
    "atmosphere": "syllogisms.theories:Atmosphere",
    "conversion": "syllogisms.theories:Conversion",
    "matching": "syllogisms.theories:Matching",
    "mental_models": "syllogisms.theories:MentalModels",
    "phm": "syllogisms.theories:PHM",
    "psycop": "syllogisms.theories:PSYCOP",
    "verbal_models": "syllogisms.theories:VerbalModels",
    "mlp": "networks.models:MLP",
    "rnn": "networks.models:RNN",
    "autoencoder": "networks.models:Autoencoder",
    "bound": "networks.models:Bound",
}
PORTFOLIO = "portfolio"
NAMES = (*MODELS, PORTFOLIO)


def built_in(name: str) -> Any:
    """The built-in model of this name."""
    module, factory = MODELS[name].split(":")
    return getattr(import_module(f"cogeval.{module}"), factory)()


def applicable(trials: Trials) -> list[str]:
    """The names of the baselines and theories that have something to say about these trials."""
    names = ["random", "mfa"]
    if trials.domain is not None:
        tables = {name: built_in(name) for name, home in MODELS.items() if home.startswith("syllogisms.")}
        names += [name for name, theory in tables.items() if theory.table(trials.tasks, trials.options).any()]
    return names


def named_predictors(models: Any, job: Job) -> dict[str, Predictor]:
    """One model, a list of them or a mapping from labels to them, as predictors by label."""
    if models is None:
        models = [*applicable(job.trials), "ubcf", PORTFOLIO]
    if isinstance(models, Mapping) and not callable(models.get("predict")):
        labelled = [(str(label), model) for label, model in models.items()]
    else:
        listed = list(models) if isinstance(models, list | tuple | np.ndarray) else [models]
        labelled = [_labelled(model) for model in listed]
        times = Counter(label for label, _ in labelled)
        labelled = [  # such as two anonymous functions
            (f"{label} {number}" if times[label] > 1 and not isinstance(model, str) else label, model)
            for number, (label, model) in enumerate(labelled, 1)
        ]
    if not labelled:
        raise InputError(f"Give at least one model. The built-in ones are {', '.join(NAMES)}.")
    predictors = {}
    for label, model in labelled:
        if label in predictors or not label.strip():
            raise InputError(
                f"Each model needs a label of its own, not {label!r}. Give them as {{label: model}}."
            )
        predictors[label] = _predictor(model, label, job)
    return predictors


def _labelled(model: Any) -> tuple[str, Any]:
    if isinstance(model, str | os.PathLike):
        file, member = _split_source(text := str(model))
        if "=" in text and not Path(file).is_file():
            label, _, text = text.partition("=")
            return label, text
        return member or Path(file).stem, text
    if isinstance(model, list | tuple):
        return PORTFOLIO, model
    if isinstance(model, pd.DataFrame | pd.Series | Mapping):
        return "model", model
    names = (getattr(model, "name", None), getattr(model, "__name__", None), type(model).__name__)
    return next(name for name in names if isinstance(name, str)), model


def _predictor(model: Any, label: str, job: Job, source: Source | None = None) -> Predictor:
    if isinstance(model, str | os.PathLike):
        return _from_text(str(model), label, job)
    if isinstance(model, type):
        with seeded(job.seed, "make"), blamed(lambda: f"Model {label!r} could not be made without arguments"):
            model = model()
    if isinstance(model, pd.DataFrame):
        return read_lookup(model)
    if isinstance(model, list | tuple):
        return Portfolio(named_predictors(model, job))
    if isinstance(model, Mapping | pd.Series) and not callable(model.get("predict")):
        return LookUp(dict(model))
    if isinstance(model, CognitiveModel) and not hasattr(model, "as_predictor"):
        if not model.takes_trials:
            raise InputError(f"Model {label!r} gives no probabilities trial by trial. Write it as a Model.")
        from cogeval.workflow.predictor import GroupPredictor

        return GroupPredictor(model.panel)
    if hasattr(model, "as_predictor"):
        with blamed(lambda: f"Model {label!r} needs arguments, so pass model.as_predictor(...) instead"):
            return model.as_predictor()
    if isinstance(model, Predictor):
        return model
    # Whoever has such a model has imported ccobra.
    if "ccobra" in sys.modules and isinstance(model, sys.modules["ccobra"].CCobraModel):
        from cogeval.prediction.ccobra.predictor import CcobraPredictor

        return CcobraPredictor(source or Source.of(model))
    if isinstance(model, Mapping) or callable(model) or callable(getattr(model, "predict", None)):
        return Stepwise(source or Source.of(model))
    raise InputError(
        f"Model {label!r} is of type {type(model).__name__}. Give a built-in model's name, an object with a "
        "predict method, a function of the trial, or a table of predictions. A table that is a dict needs a "
        "label, as in {'Mine': {task: prediction}}."
    )


def _from_text(text: str, label: str, job: Job) -> Predictor:
    """A built-in model's name, a table file, or `file.py` with an optional `:Name`."""
    if text == PORTFOLIO:
        members = applicable(job.trials) + (["ubcf"] if job.trials.domain is None else [])
        return Portfolio(named_predictors(members, job))
    if text in MODELS:
        return built_in(text)
    file, member = _split_source(text)
    path = Path(file).expanduser()
    if not path.is_file():
        raise InputError(f"{text!r} is neither a file nor one of the models {', '.join(NAMES)}.")
    if path.suffix != ".py":
        return read_lookup(path)
    source = Source.in_file(path, member, job.seed)
    return _predictor(source.model(), label, job, source)


def _split_source(text: str) -> tuple[str, str | None]:
    file, found, member = text.rpartition(".py:")
    return (f"{file}.py", member) if found else (text, None)
