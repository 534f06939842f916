"""Evidence and individual-level prediction for cognitive models.

Public names load on first use, so that importing the package, and `cogeval --help`, cost nothing.
"""

from importlib import import_module
from typing import Any

from cogeval.core import display as _display

__version__ = "0.1.0"

_SUBMODULES = ("datasets", "priors")
_HOMES = {
    "marginal_likelihood": "api.evidence",
    "bridge_sampler": "api.evidence",
    "bayes_factor": "api.evidence",
    "compare": "api.evidence",
    "validate": "api.evidence",
    "Model": "models.choice.model",
    "softmax": "models.choice.functions",
    "StanModel": "models.stan.model",
    "GCM": "gcm.model",
    "OptimalAttention": "gcm.arguments",
    "read_categories": "api.gcm",
    "fit": "api.workflow",
    "sensitivity": "api.workflow",
    "simulate": "api.workflow",
    "model_recovery": "api.workflow",
    "parameter_recovery": "api.workflow",
    "read_trials": "api.prediction",
    "benchmark": "api.prediction",
    "training_curves": "api.networks",
    "write_results": "api.output",
    "read_results": "api.output",
    "apa_table": "api.output",
    "plot": "api.output",
    "write_report": "api.output",
    "resumable": "run.checkpoint",
    "CogevalError": "core.errors",
}
__all__ = [*_SUBMODULES, *_HOMES]


def _show_in_notebook(result: Any, format: _display.Format) -> str:
    from cogeval.output.notebook import render

    return render(result, format)


_display.render = _show_in_notebook  # here, as this runs however a result was made or unpickled


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
