"""Users' Stan programs as problems for the estimators, with their priors' mass accounted for."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cogeval.core.errors import InputError
from cogeval.core.files import write_atomically
from cogeval.core.hashing import content_hash
from cogeval.core.paths import cache_dir
from cogeval.core.stan_data import read_stan_data
from cogeval.evidence.problem import Problem
from cogeval.stan.audit import audit, observed_variables
from cogeval.stan.posterior import StanPosterior
from cogeval.stan.program import read_program


@dataclass(frozen=True)
class StanProblem:
    problem: Problem
    prior: Problem | None  # the same program with the likelihood off, whose integral divides the problem's
    notes: tuple[str, ...]
    inputs: Mapping[str, str]


def stan_problem(
    model: Any, data: Any, *, name: str | None, improper: list[str], prior_data: Any, program: Any, seed: int
) -> StanProblem:
    """`model` is a path, Stan code, or a cmdstanpy model or fit."""
    posterior: Callable[..., StanPosterior] = partial(StanPosterior, seed=seed)
    if hasattr(model, "draws"):
        from cogeval.stan import fits

        if not isinstance(model, fits.CmdStanMCMC):
            raise InputError(
                f"Only fits from cmdstanpy's `sample` can be used, not a {type(model).__name__}."
            )
        earlier = fits.EarlierDraws.of(model)
        posterior, seed = partial(fits.FittedPosterior, earlier=earlier), earlier.seed
        model, data = program or fits.program_of(model), fits.data_of(model) if data is None else data
    elif program is not None:
        raise InputError("`program` goes with a cmdstanpy fit. Otherwise the program is the first argument.")
    source = read_program(_program_path(model))
    values = source.shape_data(read_stan_data(data))
    dataset = Path(data).stem if isinstance(data, str | os.PathLike) else "data"
    problem = Problem(
        name or source.path.stem, {"dataset": dataset}, "", partial(posterior, source.path, values)
    )
    inputs = {f"{problem.model} program": source.hash, f"{problem.model} data": content_hash(values)}

    if prior_data is None:
        found = audit(source.path, values, improper=improper)
        problem = replace(
            problem,
            data_hash=_data_hash(values, found.observed, found.sizes, found.forms),
            constant=problem.constant - found.log_mass,
            improper=tuple(f"{key}: {form}" for key, form in sorted(found.improper.items())),
            checked_by="" if found.unseen else "prior's mass, read from the program",
        )
        notes = tuple(f"{problem.model}: {note}" for note in found.corrections + found.unseen)
        return StanProblem(problem, None, notes, inputs)

    if improper:
        raise InputError(
            "An improper prior has no mass to divide by: give `improper` or `prior_data`, not both."
        )
    switched = {**values, **source.shape_data(read_stan_data(prior_data))}
    if content_hash(switched) == content_hash(values):
        raise InputError(
            "prior_data changes nothing that the program reads. It must switch the likelihood off."
        )
    if remaining := observed_variables(source.path, switched):
        raise InputError(f"With prior_data the program still has a likelihood for {', '.join(remaining)}.")
    prior = replace(problem, posterior=partial(StanPosterior, source.path, switched, seed=seed))
    problem = replace(
        problem,
        data_hash=_data_hash(values, observed_variables(source.path, values)),
        checked_by="prior's mass, estimated from prior_data",
    )
    return StanProblem(problem, prior, (), {**inputs, f"{problem.model} prior data": content_hash(switched)})


def _program_path(model: Any) -> Path:
    model = getattr(model, "stan_file", model)
    if isinstance(model, str) and "{" in model and not os.path.isfile(model):  # noqa: PTH113 (code is no valid path)
        path = cache_dir() / "programs" / content_hash(model)[:24] / "model.stan"
        if not path.exists():
            write_atomically(path, model)
        return path
    if not isinstance(model, str | os.PathLike):
        raise InputError(
            f"A model is a GCM, a Stan file, Stan code or a cmdstanpy fit, not a {type(model).__name__}."
        )
    return Path(model).expanduser()


def _data_hash(
    values: Mapping[str, Any],
    observed: tuple[str, ...],
    sizes: tuple[str, ...] = (),
    forms: Mapping[str, str] | None = None,
) -> str:
    """Of the observed values however they are named, split or ordered; then of what can be told by name."""
    arrays = {
        name: np.sort(np.ravel(values[name])) + 0.0  # as floats, and without -0.0
        for name in observed + sizes
        if isinstance(values.get(name), np.ndarray | int | float)
    }
    together = [arrays[name] for name in observed if name in arrays]
    if not together:
        return ""
    whole = content_hash(np.sort(np.concatenate(together)))[:16]
    named = {name: content_hash(array)[:8] for name, array in arrays.items()} | dict(forms or {})
    return " ".join([whole, *(f"{name}={value}" for name, value in named.items())])
