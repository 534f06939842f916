"""Users' Stan programs as problems for the estimators, with their priors' mass accounted for."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from cogeval.core.errors import InputError
from cogeval.core.files import write_atomically
from cogeval.core.hashing import content_hash
from cogeval.core.paths import cache_dir
from cogeval.evidence.problem import Problem
from cogeval.reading.stan_data import read_stan_data
from cogeval.stan.factors import Source
from cogeval.stan.posterior import StanPosterior
from cogeval.stan.program import read_program


@dataclass(frozen=True)
class StanProblem:
    problem: Problem
    prior: Problem | None  # the same program with the likelihood off, whose integral divides the problem's
    notes: tuple[str, ...]
    inputs: Mapping[str, str]


def stan_problem(
    model: Any,
    data: Any,
    *,
    name: str | None,
    improper: list[str],
    prior_data: Any,
    program: Any,
    tolerance: float,
    seed: int,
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
    text = read_program(_program_path(model))
    values = text.shape_data(read_stan_data(data))
    name = name or text.path.stem
    labels = {"dataset": Path(data).stem if isinstance(data, str | os.PathLike) else "data"}
    inputs = {f"{name} program": text.hash, f"{name} data": content_hash(values)}
    switched = None
    if prior_data is not None:
        switched = {**values, **text.shape_data(read_stan_data(prior_data))}
        inputs[f"{name} prior data"] = content_hash(switched)
        if improper:
            raise InputError(
                "An improper prior has no mass to divide by: give `improper` or `prior_data`, not both."
            )
        if content_hash(switched) == content_hash(values):
            raise InputError(
                "prior_data changes nothing that the program reads. It must switch the likelihood off."
            )

    def problem_of(
        values: Mapping[str, Any], posterior: Callable[..., StanPosterior]
    ) -> tuple[Problem, Source]:
        digest = content_hash(text.hash, values, switched)
        source = Source(text.path, digest, tuple(improper), tolerance, seed, values, switched)
        sampled = partial(posterior, text.path, values)
        if prior := source.audit.prior:
            rejects = bool(prior.constraints.prior.causes or prior.constraints.observed.causes)
            sampled = partial(sampled, prior_draws=source.dispersed_draws, is_constrained=rejects)
        return Problem(name, labels, "", sampled, standardised=source.standardised), source

    problem, source = problem_of(values, posterior)
    found = source.audit
    how = "read from the program" if switched is None else "estimated from prior_data"
    problem = replace(
        problem,
        data_hash=str(found.observations or ""),
        constant=problem.constant - found.log_mass,
        improper=tuple(f"{key}: {form}" for key, form in sorted(found.unshared.items())),
        checked_by="" if found.unseen else f"prior's mass, {how}",
        check=source.check,
    )
    prior = None if switched is None else problem_of(switched, partial(StanPosterior, seed=seed))[0]
    notes = tuple(f"{name}: {note}" for note in found.corrections + found.unseen + found.remarks)
    return StanProblem(problem, prior, notes, inputs)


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
