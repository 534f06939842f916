"""Turn models and data into problems, and run the estimators on them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

from cogeval.core.arguments import as_int, as_list, as_number
from cogeval.core.errors import InputError
from cogeval.core.seeds import derive_seed
from cogeval.evidence.comparison import Row
from cogeval.evidence.methods import estimate, is_independent, second_attempt
from cogeval.evidence.problem import Estimate, NotApplicableError, Problem, Settings
from cogeval.evidence.results import evidence_row
from cogeval.evidence.validation import NOT_APPLICABLE
from cogeval.run.parallel import run_tasks


def read_settings(tolerance: Any, max_draws: Any, chains: Any) -> Settings:
    chains = as_int(chains, "chains", minimum=2, maximum=64)
    return Settings(
        as_number(tolerance, "tolerance", above=0),
        as_int(max_draws, "max_draws", minimum=max(100, 25 * chains), maximum=10**7),
        chains,
    )


def named_models(models: Any) -> list[tuple[str | None, Any]]:
    """A mapping's names, or None where a model keeps its own."""
    if isinstance(models, Mapping):
        return [(str(name), model) for name, model in models.items()]
    return [(None, model) for model in (models if isinstance(models, list | tuple) else [models])]


@dataclass
class Plan:
    """The problems of one call, with what its run record needs."""

    settings: Settings
    seed: int
    same_data: bool = False  # the user's word that Stan programs describe the same observations
    models: list[list[tuple[Problem, Problem | None]]] = field(default_factory=list)  # each with its prior's
    notes: list[str] = field(default_factory=list)
    inputs: dict[str, str] = field(default_factory=dict)
    specifications: dict[str, Any] = field(default_factory=dict)
    software: dict[str, str] = field(default_factory=dict)

    def add(
        self, model: Any, data: Any, name: str | None, improper: Any, prior_data: Any, program: Any = None
    ) -> None:
        if isinstance(model, tuple) and len(model) == 2:  # a model with data of its own
            model, data = model
        if not hasattr(model, "problems"):
            from cogeval.api.stan import stan_problem

            names = [str(one) for one in as_list(improper)]
            found = stan_problem(
                model,
                data,
                name=name,
                improper=names,
                prior_data=prior_data,
                program=program,
                tolerance=self.settings.tolerance,
                seed=self.seed,
            )
            problem = replace(found.problem, data_hash="") if self.same_data else found.problem
            self.models.append([(problem, found.prior)])
            self.notes += found.notes
            self.inputs.update(found.inputs)
            return
        if as_list(improper) or prior_data is not None or program is not None:
            raise InputError(
                "`improper`, `prior_data` and `program` are for Stan programs; a GCM's priors are proper."
            )
        problems = model.problems(data, name, self.seed)
        self.models.append([(problem, None) for problem in problems])
        self.specifications[problems[0].model] = model.spec()
        self.inputs.update(
            {"/".join(map(str, problem.labels.values())): problem.data_hash for problem in problems}
        )

    def outlines(self) -> list[list[Row]]:
        """Each model's rows without their values, so that rivals can be checked before any work is done."""
        return [[evidence_row(problem, "", Estimate(0.0)) for problem, _ in model] for model in self.models]

    def run(
        self, methods: Sequence[str], workers: Any, executor: Any, *, lenient: bool = False
    ) -> list[list[Row]]:
        """Each model's rows. If `lenient`, a method that does not apply gives a row that says why."""
        items = [(*pair, method) for model in self.models for pair in model for method in methods]
        if not all(is_independent(problem, method) for problem, _, method in items):
            from cogeval.stan.toolchain import find_toolchain

            self.software["cmdstan"] = find_toolchain().version
        work = partial(_evidence, self.settings, self.seed, lenient)
        rows = iter(run_tasks(work, items, label="Marginal likelihoods", workers=workers, executor=executor))
        return [[next(rows) for _ in range(len(model) * len(methods))] for model in self.models]

    def record(self, **settings: Any) -> dict[str, Any]:
        described = {"models": self.specifications} if self.specifications else {}
        return {
            "seed": self.seed,
            "settings": {**settings, **asdict(self.settings), **described},
            "inputs": self.inputs,
            "notes": self.notes,
            "software": self.software,
        }


def _evidence(settings: Settings, seed: int, lenient: bool, item: tuple[Problem, Problem | None, str]) -> Row:
    problem, prior, method = item
    seed = derive_seed(
        seed, problem.model, method, *(problem.labels.get(key) for key in ("condition", "participant"))
    )
    marks = {"independent": is_independent(problem, method)} if lenient else {}
    checked = problem.check() if problem.check else Estimate(0.0)
    try:
        if prior is None:
            found = estimate(problem, method, settings, seed)
            # `validate` is there to show each method as it is.
            is_default = method == "bridge" and not lenient and problem.grid is None
            if is_default and (cured := second_attempt(problem, found, settings, seed)):
                found, method = cured, "smc"
        else:
            halved = Settings(settings.tolerance / math.sqrt(2), settings.max_draws, settings.chains)
            mass = estimate(prior, method, halved, derive_seed(seed, "prior"))
            doubts = tuple(f"The prior may be improper. In sampling it: {reason}" for reason in mass.reasons)
            found = estimate(problem, method, halved, seed) - Estimate(mass.value, mass.error, doubts)
    except NotApplicableError as error:
        if not lenient:
            raise
        absent = Estimate(math.nan, math.nan, (str(error),))
        return {**evidence_row(problem, method, absent), "status": NOT_APPLICABLE, **marks}
    return {**evidence_row(problem, method, found + checked), **marks}
