"""A user's Stan program as a model."""

import os
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from cogeval.core.arguments import as_choice, as_list, as_number
from cogeval.core.errors import InputError
from cogeval.core.files import write_atomically
from cogeval.core.hashing import content_hash
from cogeval.core.paths import cache_dir
from cogeval.core.seeds import derive_seed
from cogeval.evidence.problem import Settings
from cogeval.models.interface import PEOPLE, Applied, CognitiveModel, Experiment, Schedule
from cogeval.models.stan.case import StanCase
from cogeval.models.stan.data import Data, Replicate, read_people
from cogeval.reading.stan_data import as_json, naming, read_stan_data
from cogeval.stan.factors import Source
from cogeval.stan.program import Program, read_program
from cogeval.stan.toolchain import find_toolchain
from cogeval.stan.tuning import Tuning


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
        program = read_program(self.program)
        earlier: dict[str, Any] = {}
        if self.fit is not None:
            from cogeval.stan import fits

            data = fits.data_of(self.fit) if data is None else data
        dataset, people = read_people(data, program)
        if self.fit is not None and list(people) == [""] and not self.constants:
            earlier = {"kind": fits.FittedPosterior, "earlier": fits.EarlierDraws.of(self.fit)}
            seed = earlier["earlier"].seed
        sources = [self._source(program, seed, tolerance, person, own) for person, own in people.items()]
        inputs = {f"{name} program": program.hash}
        for key, part in (("data", "data"), ("prior data", "prior_data"))[
            : 1 + (self.prior_data is not None)
        ]:
            each = {source.person: getattr(source, part) for source in sources}
            inputs[f"{name} {key}"] = content_hash(each.get("", each))
        many, cases = "" not in people or isinstance(data, Replicate), []
        for own in [sources] if self.people == "pooled" else [[source] for source in sources]:
            is_named = self.people == "separate" and own[0].person
            labels = {"dataset": dataset} | ({"participant": own[0].person} if is_named else {})
            cases.append(StanCase(name, labels, own, self.tuning, earlier, many))
        return Applied(self, name, cases, inputs)

    def experiment(self, design: Any, schedule: Schedule) -> Experiment:
        from cogeval.models.stan.simulation import StanExperiment

        program = read_program(self.program)
        source_of = partial(self._source, program, 0, Settings.tolerance)
        return StanExperiment(
            program, source_of, design, schedule, constants=self.constants, is_pooled=self.people == "pooled"
        )

    def _source(self, program: Program, seed: int, tolerance: float, person: str, data: Data) -> Source:
        if unknown := [name for name in self.constants if name not in program.inputs]:
            raise InputError(
                f"`constants` names `{unknown[0]}`, which is not in the data block of {program.path.name}."
                f" Its data are: {', '.join(program.inputs) or 'none'}."
            )
        with naming(person):
            values, switched = program.shape_data({**data, **self.constants}), None
            if self.prior_data is not None:
                switched = {**values, **program.shape_data(self.prior_data)}
                if content_hash(switched) == content_hash(values):
                    raise InputError(
                        "prior_data changes nothing that the program reads. It must switch the likelihood"
                        " off."
                    )
        # Each person has a seed of their own, so that people's errors and replicates are independent.
        seed, digest = (
            derive_seed(seed, person) if person else seed,
            content_hash(program.hash, values, switched),
        )
        return Source(program.path, digest, self.improper, tolerance, seed, values, switched, person)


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
