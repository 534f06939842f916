"""The arguments `models` and `data`, in whatever form users give them."""

from collections.abc import Mapping
from typing import Any

from cogeval.core.arguments import as_list
from cogeval.core.errors import InputError
from cogeval.models.interface import CognitiveModel


def listed(models: Any) -> list[tuple[str | None, Any]]:
    """A mapping's names, or None where a model keeps its own."""
    if isinstance(models, Mapping):
        return [(str(name), model) for name, model in models.items()]
    return [(None, model) for model in (models if isinstance(models, list | tuple) else [models])]


def with_data(
    models: list[tuple[str | None, Any]], data: Any, least: int = 1, **for_stan: Any
) -> dict[str, tuple[CognitiveModel, Any]]:
    """Each model with its data, by name. Whatever is no model yet is a Stan program."""
    if len(models) < least:
        raise InputError(f"models must be {least} or more, as in {{'Null': first, 'Effect': second}}.")
    found, trials = {}, data
    for name, given in models:
        model, own = given if isinstance(given, tuple) and len(given) == 2 else (given, data)
        if not isinstance(model, CognitiveModel):
            from cogeval.models.stan.model import StanModel

            model = StanModel.of(model, **for_stan)
        elif named := [key for key, value in for_stan.items() if as_list(value)]:
            raise InputError(
                f"`{named[0]}` is for plain Stan programs. A StanModel takes it itself, and the priors of"
                " other models are proper."
            )
        if (name := str(name or model.name)) in found:
            raise InputError(
                'Two models have the same name. Give each a name of its own, as in {"A": first, "B": second}.'
            )
        if model.takes_trials:  # trials are read here, where their domains are known
            from cogeval.api.prediction import as_trials

            shared = own is data
            own = as_trials(trials if shared else own)
            trials = own if shared else trials
        found[name] = model, own
    return found
