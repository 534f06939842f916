"""Change one setting of models, named by its path through their priors, such as "attention.presentations"."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from cogeval.core.errors import InputError
from cogeval.gcm.model import GCM, Relative
from cogeval.priors import Mixture, Specification


def varied(models: Mapping[str, GCM], setting: Any, value: Any) -> dict[str, GCM]:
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


def _inside(holder: Any) -> dict[str, Any]:
    """What a path can go on to. A mixture's components are numbered from 1."""
    if isinstance(holder, Relative):
        return _inside(holder.prior)
    if isinstance(holder, Mixture):
        return {"weights": holder.weights} | {str(i + 1): item for i, item in enumerate(holder.components)}
    if isinstance(holder, GCM):
        unused = () if holder.people == "hierarchical" else ("spread",)
        return {f.name: holder.setting(f.name) for f in fields(holder) if f.name not in unused}
    return (
        {f.name: getattr(holder, f.name) for f in fields(holder)} if isinstance(holder, Specification) else {}
    )


def _paths(holder: Any) -> list[str]:
    return [
        path for key, item in _inside(holder).items() for path in (key, *(f"{key}.{x}" for x in _paths(item)))
    ]


def _changed(holder: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    if isinstance(holder, Relative):
        return Relative(_changed(holder.prior, path, value))
    key, new = path[0], _changed(_inside(holder)[path[0]], path[1:], value)
    if key.isdigit():
        key, new = "components", [new if str(i + 1) == key else x for i, x in enumerate(holder.components)]
    return replace(holder, **{key: new})
