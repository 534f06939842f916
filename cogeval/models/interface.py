"""What `workflow/` asks of a model, whatever its kind.

A `CognitiveModel` holds no data. Applied to data it gives a `Case` for each person or condition, and on a
design an `Experiment`. Values of parameters travel as frames, with a row a draw and a column a parameter.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from cogeval.core.errors import InputError
from cogeval.core.frames import Tables
from cogeval.core.result import Result
from cogeval.evidence.observations import Observations
from cogeval.evidence.problem import Problem
from cogeval.models.specification import Specification

PEOPLE = ("separate", "pooled", "hierarchical")
INTERVAL = (0.025, 0.975)
REPLICATIONS = 1000  # of the data, in a predictive check
Labels = Mapping[str, str]
Bounds = Mapping[str, tuple[float, float]]


class Marginal(NamedTuple):
    """One parameter's prior: sorted values, and the mass up to each."""

    values: np.ndarray
    below: np.ndarray
    bounds: tuple[float, float]
    noisy: bool  # from random draws, not from quantiles


class Pointwise(NamedTuple):
    """Log likelihoods of what LOO leaves out, in an order that does not depend on the model."""

    log_likelihoods: np.ndarray  # distinct observations x draws
    rows: np.ndarray  # each observation's row of those
    times: np.ndarray  # how often each occurred
    observations: Observations | None = None  # with their order, where the model's author chooses that
    reasons: tuple[str, ...] = ()  # for doubt


class Nesting(Enum):
    """Where a simpler model lies within a larger one."""

    INSIDE = "inside"
    EDGE = "edge"


class Fitted:
    """Responses, with the draws or the one estimate that was fitted to them."""

    def replicate(self, rng: np.random.Generator) -> Tables:
        """The tables `predictions` and `checks`, where the model can give them."""
        raise NotImplementedError

    def pointwise(self, unit: str) -> Pointwise:
        raise NotImplementedError

    def derived(self) -> pd.DataFrame:
        """For each draw, quantities that are reported beside the parameters."""
        return pd.DataFrame()

    def arrays(self) -> pd.DataFrame:
        """For each draw, values of each observation, which are stored with the draws if there is room."""
        return pd.DataFrame()

    def extras(self) -> Tables:
        """Tables that only this kind of model has. The column `note` of `notes` goes to the run's record."""
        return {}


class Likelihood:
    """One smooth part of a model with its data, as a function of unconstrained points (n x size)."""

    @property
    def size(self) -> int:
        raise NotImplementedError

    @property
    def bounds(self) -> Bounds:
        """Of each parameter that is free in this part."""
        raise NotImplementedError

    def log_likelihood(self, points: np.ndarray) -> np.ndarray:
        """With all constants; -inf where it cannot be computed."""
        raise NotImplementedError

    def named(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """Each parameter's values as users read them, the fixed ones too."""
        raise NotImplementedError

    def starts(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Points from the bulk of the prior."""
        raise NotImplementedError


class Case:
    """A model on what it is fitted to at once: a person, or a condition. It can be pickled.

    Its parameter space may be in several parts, such as the components of a mixture prior.
    """

    @property
    def labels(self) -> Labels:
        """`dataset`, then `condition` and `participant` where they apply."""
        raise NotImplementedError

    @property
    def owners(self) -> list[Labels]:
        """Who has parameters: the case itself, and after it each person of a hierarchy."""
        return [self.labels]

    @property
    def free(self) -> list[str]:
        """The parameters that a fit reports."""
        raise NotImplementedError

    @property
    def units(self) -> tuple[str, ...]:
        """What LOO can leave out, the finest first."""
        raise NotImplementedError

    @property
    def n_trials(self) -> float:
        """The n of BIC; NaN if it cannot be told."""
        raise NotImplementedError

    @property
    def n_parameters(self) -> int:
        """The free parameters that data can tell apart."""
        raise NotImplementedError

    @property
    def n_parts(self) -> int:
        return len(self.problems())

    def problems(self) -> list[Problem]:
        """One for each part. The marginal likelihood is the sum of their integrals."""
        raise NotImplementedError

    def quickest(self, part: int) -> str | None:
        """A method that beats the default one on this part, if there is one."""
        return None

    def sample(
        self, part: int, draws: int, chains: int, seed: int
    ) -> tuple[list[pd.DataFrame], tuple[str, ...]]:
        """The part's posterior draws, chain after chain, for each of `owners`; and reasons for doubt."""
        raise NotImplementedError

    def marginals(self) -> Mapping[str, Marginal]:
        """The priors of the free parameters, where they are proper."""
        raise NotImplementedError

    def fitted(self, owner: int, values: pd.DataFrame) -> Fitted:
        raise NotImplementedError

    def likelihoods(self) -> AbstractContextManager[Sequence[Likelihood]]:
        """One for each part, to be maximised."""
        raise NotImplementedError

    def nesting(self, simpler: "Case") -> Nesting | None:
        """None unless `simpler` is known to be this model with some parameters fixed."""
        return None


@dataclass(frozen=True)
class Applied:
    """A named model with its data."""

    model: "CognitiveModel"
    name: str
    cases: Sequence[Case]
    inputs: Mapping[str, str]  # a hash of each
    notes: Sequence[str] = ()
    tables: Tables = field(default_factory=dict)  # of the data, for a fit to keep


@dataclass(frozen=True)
class Schedule:
    """How an experiment departs from its design. What is None is as in the design."""

    trials: Any = None
    participants: int | None = None
    environment: Callable[..., Any] | None = None


class Group(NamedTuple):
    """The people of one condition of an experiment."""

    labels: Labels
    people: tuple[str, ...]  # one empty name if the design names nobody
    trials: int  # of all of them together


class Experiment:
    """A model on a design, yet to be run. It can be pickled."""

    name: str  # the `dataset` of what is simulated
    groups: Sequence[Group]
    inputs: Mapping[str, str]

    def variables(self, group: int) -> Mapping[str, Sequence[str]]:
        """The parameters that each argument of the model stands for, such as a simplex's weights."""
        raise NotImplementedError

    def bounds(self, group: int) -> Bounds:
        """Of each free parameter."""
        raise NotImplementedError

    def check(self, group: int, given: Mapping[str, np.ndarray]) -> None:
        """Refuse true values that cannot hold together, such as weights that do not sum to 1."""

    def draw(self, group: int, count: int, rng: np.random.Generator) -> pd.DataFrame:
        """Values from the prior."""
        raise NotImplementedError

    def draw_hierarchy(
        self, group: int, given: Mapping[str, float], rng: np.random.Generator
    ) -> pd.DataFrame:
        """The group's values, from the prior unless they are given, and below them each person's."""
        raise NotImplementedError

    def respond(self, group: int, values: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """Rows of the table `responses`, given a row of values for each person."""
        raise NotImplementedError

    def result(self, tables: Tables, run: Mapping[str, Any]) -> Result:
        """What `simulate` returns."""
        raise NotImplementedError

    def data(self, responses: pd.DataFrame) -> Any:
        """What this experiment's model can be applied to, whichever rival gave the responses."""
        raise NotImplementedError


class CognitiveModel(Specification):
    """Parameters with a prior, and one person's likelihood."""

    people: str
    takes_trials: ClassVar[bool] = False  # its data are `Trials`, and it has a `panel` for the benchmark
    checked_by: ClassVar[tuple[str, ...] | None] = None  # the methods of `validate`, if not all of them

    @property
    def name(self) -> str:
        """What results call the model, unless it is given a name."""
        raise NotImplementedError

    @property
    def together(self) -> int:
        """How many cases make one task, in which their calls of the likelihood are merged."""
        return 1

    def apply(self, data: Any, name: str, seed: int, tolerance: float) -> Applied:
        """`tolerance` is the error that log marginal likelihoods are to reach."""
        raise NotImplementedError

    def experiment(self, design: Any, schedule: Schedule) -> Experiment:
        raise NotImplementedError

    def panel(self, job: Any) -> Any:
        """The `Panel` for a benchmark's job."""
        raise NotImplementedError

    def tuned(self, arguments: Mapping[str, Any]) -> Self:
        """The same with these arguments for its sampler."""
        if arguments:
            raise InputError(
                f"`{next(iter(arguments))}` is no argument for {self.name}. Only a Stan program takes those"
                " of NUTS."
            )
        return self

    def quickest(self, data: Any) -> str | None:
        """A method that beats the default one on these data or this design, if there is one."""
        return None

    def software(self, methods: Sequence[str]) -> dict[str, str]:
        """The versions of the programs that these methods run."""
        return {}
