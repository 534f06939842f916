"""Cases and experiments of the models whose priors are given as `cogeval.priors`: the GCM and `Model`."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from cogeval.core.errors import InputError
from cogeval.core.seeds import derive_seed
from cogeval.evidence.climbing import climb
from cogeval.evidence.diagnostics import diagnose
from cogeval.evidence.modes import unfinished
from cogeval.evidence.numerical import Numerical
from cogeval.evidence.problem import Estimate, Problem
from cogeval.evidence.transforms import unconstrain
from cogeval.models.blocks import Block, Fixed, Scalar, Simplex
from cogeval.models.densities import prior_marginals
from cogeval.models.interface import Bounds, Case, Experiment, Labels, Likelihood, Marginal, Nesting
from cogeval.models.parts import Part, free_bounds
from cogeval.models.population import Joint
from cogeval.models.target import Responses, Target


@dataclass(frozen=True, eq=False)
class Prior:
    """A model's parts, which the cases of one condition share."""

    parts: Sequence[Part]
    hierarchical: bool
    tolerance: float = 0.003  # of a mass that has to be estimated

    @cached_property
    def bounds(self) -> Bounds:
        return free_bounds(self.parts)

    @cached_property
    def marginals(self) -> Mapping[str, Marginal]:
        return prior_marginals(self.parts)


@dataclass(frozen=True, eq=False)
class PartCase(Case):
    name: str
    prior: Prior
    responses: Responses
    seed: int

    def problem(self, target: Target, constant: Estimate) -> Problem:
        raise NotImplementedError

    def unconstrained(self, target: Target, points: np.ndarray) -> np.ndarray:
        """From the coordinates of the problem's posterior."""
        return points

    def worthwhile(self, targets: list[tuple[Target, Estimate]]) -> list[tuple[Target, Estimate]]:
        """Without parts that are known to have no mass."""
        return targets

    @cached_property
    def targets(self) -> list[tuple[Target, Estimate]]:
        """Each with its constant. A case has one of its own, so that people's errors are independent."""
        place = (label for key, label in self.labels.items() if key != "dataset")
        rng = np.random.default_rng(derive_seed(self.seed, "constant", self.name, *place))
        kind, parts = Joint if self.prior.hierarchical else Target, self.prior.parts
        return self.worthwhile(
            [(kind(x, self.responses), x.constant(rng, self.prior.tolerance)) for x in parts]
        )

    @cached_property
    def members(self) -> list[Responses]:
        """The responses of each of `owners`."""
        return [self.responses, *(self.responses.people() if self.prior.hierarchical else [])]

    @property
    def labels(self) -> Labels:
        return self.responses.labels

    @property
    def owners(self) -> list[Labels]:
        return [member.labels for member in self.members]

    @property
    def free(self) -> list[str]:
        return list(self.prior.bounds)

    @property
    def n_trials(self) -> float:
        return self.responses.n_trials

    def problems(self) -> list[Problem]:
        return [self.problem(*pair) for pair in self.targets]

    def sample(
        self, part: int, draws: int, chains: int, seed: int
    ) -> tuple[list[pd.DataFrame], tuple[str, ...]]:
        (target, constant), reasons = self.targets[part], list[str]()
        points = np.empty((draws * chains, 0))
        if target.size:
            with self.problem(target, constant).posterior() as posterior:
                found = posterior.sample(draws, chains=chains, seed=seed)
                reasons += [*diagnose(found)[1], *unfinished(posterior.modes())]
            points = self.unconstrained(target, found.points.reshape(len(points), -1))
        frames = [target.named(points), *map(target.part.group.named, target.individuals(points))]
        return [pd.DataFrame(frame, index=range(len(points))) for frame in frames], tuple(reasons)

    def marginals(self) -> Mapping[str, Marginal]:
        return self.prior.marginals

    def likelihoods(self) -> AbstractContextManager[Sequence[Likelihood]]:
        return nullcontext([Target(part, self.responses) for part in self.prior.parts])

    def nested_priors(self, simpler: "PartCase") -> Nesting | None:
        """`nesting`, for a rival that has the same likelihood. Plateaus are within their priors' range."""
        larger, smaller = ([x for x in case.prior.parts if not x.plateaus] for case in (self, simpler))
        if not len(larger) == len(smaller) == 1 or larger[0].columns != smaller[0].columns:
            return None
        places = {_nesting(block, smaller[0].blocks[name]) for name, block in larger[0].blocks.items()}
        return None if None in places else Nesting.EDGE if Nesting.EDGE in places else Nesting.INSIDE


def _nesting(larger: Block, smaller: Block) -> Nesting | None:
    if not isinstance(smaller, Fixed):
        return Nesting.INSIDE if _range(larger) == _range(smaller) else None
    if isinstance(larger, Fixed):
        return Nesting.INSIDE if np.allclose(larger.fixed, smaller.fixed, rtol=1e-12, atol=0) else None
    x = np.exp(smaller.fixed) if smaller.fixed.ndim else smaller.fixed[None]
    if isinstance(larger, Simplex):
        room = min([*x, *(x[j] - x[k] for k, others in larger.above for j in others)])
    else:
        assert isinstance(larger, Scalar)
        room = min(x[0] - larger.prior.support[0], larger.prior.support[1] - x[0])
    return Nesting.INSIDE if room > 1e-12 else Nesting.EDGE if room > -1e-12 else None


def _range(block: Block) -> object:
    if isinstance(block, Simplex):
        return block.above or (0.0, 1.0)
    return block.prior.support if isinstance(block, Scalar) else None


class PartExperiment(Experiment):
    parts: Sequence[Sequence[Part]]  # for each group

    def variables(self, group: int) -> Mapping[str, Sequence[str]]:
        part = self.parts[group][0]
        return {name: part.names(name) for name in part.blocks}

    def bounds(self, group: int) -> Bounds:
        return free_bounds(self.parts[group])

    def check(self, group: int, given: Mapping[str, np.ndarray]) -> None:
        for names in self.variables(group).values():
            own = [given[name] for name in names if name in given]
            if len(names) > 1 and own and (len(own) < len(names) or not np.allclose(sum(own), 1, atol=1e-6)):
                raise InputError(f"Give all of {', '.join(names)} or none, and let them sum to 1.")

    def draw(self, group: int, count: int, rng: np.random.Generator) -> pd.DataFrame:
        parts = self.parts[group]
        source = _chosen(parts, count, rng)
        rows = {k: np.flatnonzero(source == k) for k in np.unique(source)}
        frames = [pd.DataFrame(parts[k].named(parts[k].draw(rng, len(own))), own) for k, own in rows.items()]
        return pd.concat(frames).sort_index()

    def draw_hierarchy(
        self, group: int, given: Mapping[str, float], rng: np.random.Generator
    ) -> pd.DataFrame:
        parts = [part for part in self.parts[group] if _holds(part, given)] or self.parts[group]
        part = parts[_chosen(parts, 1, rng)[0]]
        point = _moved(part, part.draw(rng, 1), given)
        centre, spread = part.centre_and_spread(point)
        own = centre + spread * rng.standard_normal((len(self.groups[group].people), part.group.size))
        frames = [pd.DataFrame(part.named(point)), pd.DataFrame(part.group.named(own), range(len(own)))]
        return pd.concat(frames, ignore_index=True)


def _chosen(parts: Sequence[Part], count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(len(parts), count, p=special.softmax([part.log_weight for part in parts]))


def _holds(part: Part, given: Mapping[str, float]) -> bool:
    fixed, free = part.named(np.zeros((1, part.size))), part.bounds
    return all(
        free[k][0] < x < free[k][1] if k in free else k in fixed and fixed[k][0] == x
        for k, x in given.items()
    )


def _moved(part: Part, point: np.ndarray, given: Mapping[str, float]) -> np.ndarray:
    """The point, moved until these parameters have the given values."""

    def closeness(points: np.ndarray) -> np.ndarray:
        values = part.named(points)
        gaps = [
            unconstrain(values[name], *part.bounds[name]) - unconstrain(np.array(x), *part.bounds[name])
            for name, x in given.items()
            if name in part.bounds
        ]
        return -np.square([np.zeros(len(points)), *gaps]).sum(axis=0)

    if given and part.size:
        point = climb(Numerical(closeness, part.size), point, np.ones(part.size), gain=1e-14).points
    for name, value in given.items():
        if not np.isclose(part.named(point).get(name, [np.nan])[0], value, rtol=1e-4, atol=1e-4):
            raise InputError(
                f"The group's {name} cannot be {value:g}: it must lie inside the range of its prior."
            )
    return point
