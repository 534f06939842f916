"""A user's Stan program as a model, with its prior's mass accounted for."""

import os
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from cogeval.core.arguments import as_choice, as_list, as_number
from cogeval.core.errors import InputError
from cogeval.core.files import write_atomically
from cogeval.core.hashing import content_hash
from cogeval.core.paths import cache_dir
from cogeval.evidence.problem import Normalisation, Problem
from cogeval.models.interface import PEOPLE, Applied, Case, CognitiveModel, Labels
from cogeval.reading.stan_data import as_json, read_stan_data
from cogeval.stan.factors import Source
from cogeval.stan.posterior import StanPosterior
from cogeval.stan.program import read_program
from cogeval.stan.toolchain import find_toolchain
from cogeval.stan.tuning import Tuning


@dataclass(frozen=True)
class StanCase(Case):
    problem: Problem

    @property
    def labels(self) -> Labels:
        return self.problem.labels

    def problems(self) -> list[Problem]:
        return [self.problem]


@dataclass(frozen=True, init=False, repr=False, eq=False)
class StanModel(CognitiveModel):
    """A Stan program that is written for one person. Nothing is compiled until it is used.

    Its data are one Stan data set, or one for each person: `{"p01": {...}, "p02": "p02.json"}`, or a list.

    Parameters
    ----------
    program : path, str, or a cmdstanpy model or fit
        A Stan file, or Stan code.
    people : {"separate", "pooled"}
        Parameters for each person, or one set for all, whose prior counts once.
    improper : str or sequence, optional
        Parameters whose improper priors every rival shares.
    prior_data : dict or path, optional
        Data that switch the likelihood off, to estimate the prior's mass and divide by it.
    constants : dict or path, optional
        Data that belong to the model, such as a prior's scale. They replace those of every person.
    **sampler
        For NUTS, by cmdstanpy's names: `adapt_delta`, `max_treedepth`, `iter_warmup`, `step_size`, `metric`
        and `inits`.

    Examples
    --------
    >>> code = "data { real scale; } parameters { real mu; } model { mu ~ normal(0, scale); }"
    >>> ce.StanModel(code, people="pooled", constants={"scale": 2})
    StanModel(program='model.stan', people='pooled', constants={'scale': 2})
    """

    program: Path
    people: str
    improper: tuple[str, ...]
    prior_data: Mapping[str, Any] | None
    constants: Mapping[str, Any]
    tuning: Tuning
    fit: Any  # of cmdstanpy, whose draws are used first

    def __init__(
        self,
        program: Any,
        *,
        people: str = "separate",
        improper: Any = None,
        prior_data: Any = None,
        constants: Any = None,
        **sampler: Any,
    ) -> None:
        if as_choice(people, "people", PEOPLE) == "hierarchical":
            raise InputError(
                'A StanModel cannot be hierarchical yet. Use people="separate" or "pooled", or write the'
                " hierarchy in Stan and give all people as one data set."
            )
        if as_list(improper) and prior_data is not None:
            raise InputError(
                "An improper prior has no mass to divide by: give `improper` or `prior_data`, not both."
            )
        fit = _checked_fit(program)
        if fit is not None:
            from cogeval.stan.fits import program_of

            program = program_of(fit)
        self._set(
            program=_program_path(program),
            people=people,
            improper=tuple(map(str, as_list(improper))),
            prior_data=None if prior_data is None else read_stan_data(prior_data),
            constants=read_stan_data(constants),
            tuning=Tuning(),
            fit=fit,
        )
        self._set(tuning=self.tuned(sampler).tuning)

    @classmethod
    def of(cls, model: Any, program: Any = None, **options: Any) -> Self:
        """From a plain program; or from a cmdstanpy fit, whose `program` may be given."""
        if program is None:
            return cls(model, **options)
        if _checked_fit(model) is None:
            raise InputError(
                "`program` goes with a cmdstanpy fit. Otherwise the program is the first argument."
            )
        return cls(program, **options)._with(fit=model)

    def _with(self, **changes: Any) -> Self:
        (changed := copy(self))._set(**changes)
        return changed

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name, value in self.spec()["arguments"].items() if value)
        return f"StanModel({', '.join(shown)})"

    @property
    def name(self) -> str:
        return self.program.stem

    def spec(self) -> dict[str, Any]:
        arguments = {"program": self.program.name, "people": self.people, "improper": list(self.improper)}
        data = {name: as_json(x) for name in ("prior_data", "constants") if (x := getattr(self, name))}
        return {"type": "StanModel", "arguments": arguments | data | self.tuning.given()}

    def settings(self) -> dict[str, Any]:
        """The program's scalar data."""
        inputs = read_program(self.program).inputs
        scalars = [name for name, x in inputs.items() if x["type"] in ("int", "real") and not x["dimensions"]]
        return {name: self.constants.get(name) for name in scalars}

    def changed(self, key: str, value: Any) -> Self:
        return self._with(constants={**self.constants, key: as_number(value, key)})

    def tuned(self, arguments: Mapping[str, Any]) -> Self:
        tuning = self.tuning.updated(arguments)
        if self.people == "pooled" and (given := list(tuning.given())):
            raise InputError(f"`{given[0]}` is for NUTS, which does not sample a pooled model.")
        return self._with(tuning=tuning)

    def software(self, methods: Sequence[str]) -> dict[str, str]:
        return {"cmdstan": find_toolchain().version}

    def apply(self, data: Any, name: str, seed: int, tolerance: float) -> Applied:
        posterior: Callable[..., StanPosterior] = partial(StanPosterior, seed=seed, tuning=self.tuning)
        if self.fit is not None:
            from cogeval.stan import fits

            earlier = fits.EarlierDraws.of(self.fit)
            posterior, seed = partial(fits.FittedPosterior, earlier=earlier), earlier.seed
            data = fits.data_of(self.fit) if data is None else data
        text = read_program(self.program)
        values = text.shape_data({**read_stan_data(data), **self.constants})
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


def _checked_fit(model: Any) -> Any:
    """The model if it is a fit of cmdstanpy, and otherwise None."""
    if not hasattr(model, "draws"):
        return None
    from cogeval.stan.fits import CmdStanMCMC

    if not isinstance(model, CmdStanMCMC):
        raise InputError(f"Only fits from cmdstanpy's `sample` can be used, not a {type(model).__name__}.")
    return model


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
