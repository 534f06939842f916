"""A user's Stan program as a model, with its prior's mass accounted for."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from cogeval.core.arguments import as_list
from cogeval.core.errors import InputError
from cogeval.core.files import write_atomically
from cogeval.core.hashing import content_hash
from cogeval.core.paths import cache_dir
from cogeval.evidence.problem import Normalisation, Problem
from cogeval.models.interface import Applied, Case, CognitiveModel, Labels
from cogeval.reading.stan_data import read_stan_data
from cogeval.stan.factors import Source
from cogeval.stan.posterior import StanPosterior
from cogeval.stan.program import read_program
from cogeval.stan.toolchain import find_toolchain


@dataclass(frozen=True)
class StanCase(Case):
    problem: Problem

    @property
    def labels(self) -> Labels:
        return self.problem.labels

    def problems(self) -> list[Problem]:
        return [self.problem]


@dataclass(frozen=True)
class StanModel(CognitiveModel):
    program: Path
    improper: tuple[str, ...] = ()
    prior_data: Any = None
    fit: Any = None  # of cmdstanpy, whose draws are used first
    people: str = "separate"

    @classmethod
    def of(cls, model: Any, improper: Any = None, prior_data: Any = None, program: Any = None) -> Self:
        """`model` is a path, Stan code, or a cmdstanpy model or fit."""
        fit = None
        if hasattr(model, "draws"):
            from cogeval.stan import fits

            if not isinstance(model, fits.CmdStanMCMC):
                raise InputError(
                    f"Only fits from cmdstanpy's `sample` can be used, not a {type(model).__name__}."
                )
            fit, model = model, program or fits.program_of(model)
        elif program is not None:
            raise InputError(
                "`program` goes with a cmdstanpy fit. Otherwise the program is the first argument."
            )
        return cls(_program_path(model), tuple(map(str, as_list(improper))), prior_data, fit)

    @property
    def name(self) -> str:
        return self.program.stem

    def spec(self) -> dict[str, Any]:
        return {"type": "StanModel", "arguments": {"program": self.program.name, "improper": self.improper}}

    def software(self, methods: Sequence[str]) -> dict[str, str]:
        return {"cmdstan": find_toolchain().version}

    def apply(self, data: Any, name: str, seed: int, tolerance: float) -> Applied:
        posterior: Callable[..., StanPosterior] = partial(StanPosterior, seed=seed)
        if self.fit is not None:
            from cogeval.stan import fits

            earlier = fits.EarlierDraws.of(self.fit)
            posterior, seed = partial(fits.FittedPosterior, earlier=earlier), earlier.seed
            data = fits.data_of(self.fit) if data is None else data
        text = read_program(self.program)
        values = text.shape_data(read_stan_data(data))
        labels = {"dataset": Path(data).stem if isinstance(data, str | os.PathLike) else "data"}
        inputs = {f"{name} program": text.hash, f"{name} data": content_hash(values)}
        switched = None
        if self.prior_data is not None:
            switched = {**values, **text.shape_data(read_stan_data(self.prior_data))}
            inputs[f"{name} prior data"] = content_hash(switched)
            if self.improper:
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
            source = Source(text.path, digest, self.improper, tolerance, seed, values, switched)
            sampled = partial(posterior, text.path, values)
            if prior := source.audit.prior:
                rejects = bool(prior.constraints.prior.causes or prior.constraints.observed.causes)
                sampled = partial(sampled, prior_draws=source.dispersed_draws, is_constrained=rejects)
            return Problem(name, labels, None, sampled, standardised=source.standardised), source

        problem, source = problem_of(values, posterior)
        found = source.audit
        how = Normalisation.READ if switched is None else Normalisation.ESTIMATED
        problem = replace(
            problem,
            observations=found.observations,
            constant=problem.constant - found.log_mass,
            improper=tuple(f"{key}: {form}" for key, form in sorted(found.unshared.items())),
            normalisation=Normalisation.NOT_CHECKED if found.unseen else how,
            check=source.check,
            prior=None if switched is None else problem_of(switched, partial(StanPosterior, seed=seed))[0],
        )
        notes = tuple(f"{name}: {note}" for note in found.corrections + found.unseen + found.remarks)
        return Applied(self, name, [StanCase(problem)], inputs, notes)


def _program_path(model: Any) -> Path:
    model = getattr(model, "stan_file", model)
    if isinstance(model, str) and "{" in model and not os.path.isfile(model):  # noqa: PTH113 (code is no valid path)
        path = cache_dir() / "programs" / content_hash(model)[:24] / "model.stan"
        if not path.exists():
            write_atomically(path, model)
        return path
    if not isinstance(model, str | os.PathLike):
        raise InputError(
            "A model is a GCM, a Model, a StanModel, a Stan file, Stan code or a cmdstanpy fit, not a"
            f" {type(model).__name__}."
        )
    return Path(model).expanduser()
