"""The built-in prediction models by name, imported only when asked for."""

from importlib import import_module

from cogeval.core.arguments import as_choice
from cogeval.prediction.model import Predictor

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


def built_in(name: str) -> Predictor:
    """The built-in model of this name."""
    module, factory = MODELS[as_choice(name, "A model's name", MODELS)].split(":")
    return getattr(import_module(f"cogeval.{module}"), factory)()
