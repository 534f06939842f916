"""A Stan program with its data, as a posterior that the estimators can evaluate and sample."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import stanio

from cogeval.core.errors import InputError
from cogeval.core.seeds import derive_seed
from cogeval.evidence.approximation import mode_of_draws
from cogeval.evidence.diagnostics import diagnose
from cogeval.evidence.modes import FAR_FROM_NORMAL, NEARLY_NORMAL, notable
from cogeval.evidence.problem import Doubt, Draws, Mode
from cogeval.evidence.samplers import mode_within_walls
from cogeval.evidence.search import (
    HESSIAN_LIMIT,
    Landscape,
    Swaps,
    box_points,
    explore,
    modes_from,
    random_starts,
)
from cogeval.evidence.symmetry import exchanges, separates
from cogeval.stan.density import DensityServer, Operation, serve
from cogeval.stan.labels import label_swaps
from cogeval.stan.sampler import Chain, Run, Sampler
from cogeval.stan.tuning import Tuning

DENSE_METRIC_LIMIT = 100
RETRY_DIVERGENT = 0.0005
JUDGED_FROM = 250  # draws a chain; shorter ones fail the diagnostics however well they were warmed up
# Ever more careful warm-ups: iterations and adapt_delta. The first adapts the step size alone.
WARM_UPS = ((100, 0.85), (300, 0.85), (1000, 0.95), (1000, 0.99))
QUICK, ADAPTED, CAUTIOUS = range(3)
WALL_STEP = 0.25  # standard deviations. Adapting it fails, since steps of any size diverge at a wall


class StanPosterior:
    """A context manager that implements `evidence.problem.Posterior`.

    The search for modes begins at the unconstrained points `starts`, or among `prior_draws`, which gives so
    many rows of constrained values in the order of `names`. `seed` feeds that search and any `_rng` in the
    program. A program `is_constrained` if it is known to reject part of its prior. With any `tuning` the
    warm-up is a full one, as CmdStan's own is.
    """

    normal_prior = False

    def __init__(
        self,
        path: Path | str,
        data: Mapping[str, Any],
        *,
        starts: np.ndarray | None = None,
        prior_draws: Callable[[int, np.random.Generator], np.ndarray] | None = None,
        is_constrained: bool = False,
        seed: int = 1,
        tuning: Tuning | None = None,
    ) -> None:
        self._prior_draws, self._is_constrained = prior_draws, is_constrained
        self._path, self._data, self._starts, self._seed = path, data, starts, seed
        self._chains: list[Chain] = []
        self._origin: Mode | None = None
        self._tuning = tuning or Tuning()
        self._first_level = CAUTIOUS if self._tuning.given() else QUICK
        self._level, self._rough = self._first_level, False

    def __enter__(self) -> Self:
        self._cleanup = ExitStack()
        self._server = server = self._cleanup.enter_context(serve(self._path, self._data, self._seed))
        depth = self._tuning.max_treedepth or Sampler.max_depth
        self._sampler = Sampler(server.executables.sampler, server.data_file, self._seed, depth)
        self.dimension = server.dimension
        self.names = server.parameters
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def log_density(self, points: np.ndarray) -> np.ndarray:
        return _rejected_as_zero(self._server.call(Operation.DENSITY, points)[:, 0])

    def value_and_gradient(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        out = self._server.call(Operation.GRADIENT, points)
        return _rejected_as_zero(out[:, 0]), out[:, 1:]

    def constrain(
        self, points: np.ndarray, *, transformed: bool = False, generated: bool = False
    ) -> dict[str, np.ndarray]:
        """Each variable's values at the points (... x d), with the variable's own shape last."""
        operation = (
            Operation.GENERATED
            if generated
            else Operation.TRANSFORMED
            if transformed
            else Operation.PARAMETERS
        )
        flat = self._server.call(operation, points.reshape(int(np.prod(points.shape[:-1])), self.dimension))
        return self._variables(flat.reshape(*points.shape[:-1], flat.shape[1]))

    def unconstrain(self, values: np.ndarray) -> np.ndarray:
        """The points for rows of values in the order of `names`; not finite on or past a bound."""
        return self._server.call(Operation.UNCONSTRAIN, values)

    def modes(self) -> list[Mode]:
        return self._landscape.modes

    def symmetries(self) -> list[np.ndarray]:
        return self._landscape.symmetries

    def start_in(self, mode: Mode) -> None:
        self._origin, self._chains, self._level, self._rough = mode, [], self._first_level, False

    def shorten_steps(self) -> bool:
        if self._level + 1 == len(WARM_UPS) or self._tuning.adapt_delta:
            return False
        # The curvature at a mode may be a poor metric, but an adapted run that diverges has met a neck.
        self._rough |= self._level > QUICK
        self._chains, self._level = [], self._level + 1
        return True

    def sample(self, draws: int, *, chains: int, seed: int) -> Draws:
        if self._chains:
            run = self._sampler.run(self._chains, draws, seed)
        else:
            run = self._warm_up(draws, chains, seed)
        ends = zip(run.draws.points, run.metrics, run.step_sizes, strict=True)
        self._chains = [Chain(self._start(points[::-1]), metric, step) for points, metric, step in ends]
        return replace(run.draws, reasons=self.rounding(run.draws.points))

    @cached_property
    def _landscape(self) -> Landscape:
        rng = np.random.default_rng(derive_seed(self._seed, "modes"))
        if self._starts is not None:
            return modes_from(self, self._usable_starts(rng), rng)
        swaps = swaps_of(self._server)
        found = explore(self, self._prior_points, swaps, rng)
        if found.modes or self.dimension > HESSIAN_LIMIT:
            return found
        if self._is_constrained:
            starts = self._prior_points(2048, rng)
            if mode := mode_within_walls(self, starts[np.isfinite(self.log_density(starts))], rng):
                return Landscape([mode], [])
        # A hierarchical mixture may have no maximum, and yet copies. A pilot chain finds one of them.
        if symmetries := exchanges(self.log_density, swaps(), self._usable_starts(rng)):
            start = self._start(self._usable_starts(rng))
            pilot = Chain(start, np.ones(self.dimension), warmup=500, adapt_metric=True)
            mode = mode_of_draws(
                self, self._sampler.run([pilot], 200, int(rng.integers(2**30))).draws.points[0]
            )
            if symmetries := [matrix for matrix in symmetries if separates(self.log_density, matrix, mode)]:
                return Landscape([mode], symmetries)
        return found

    def _prior_points(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if self._prior_draws is None:
            return np.empty((0, self.dimension))
        return self.unconstrain(self._prior_draws(count, rng))

    def _warm_up(self, draws: int, chains: int, seed: int) -> Run:
        """Ever longer warm-ups, until the draws are good or the warm-up is a cautious one."""
        rng = np.random.default_rng(seed)
        modes = [self._origin] if self._origin else notable(self.modes())
        walled = bool(modes) and modes[0].walled
        if not any(mode.smooth or mode.walled for mode in self.modes()):  # a funnel has no smooth mode
            self._rough |= self.dimension <= HESSIAN_LIMIT
            self._level = max(self._level, CAUTIOUS)
        elif modes[0].misfit > NEARLY_NORMAL and (modes[0].smooth or not walled):
            self._level = max(self._level, ADAPTED)
        allowed = RETRY_DIVERGENT * draws * chains
        while True:
            started = [self._new_chain(modes[k % len(modes)] if modes else None, rng) for k in range(chains)]
            started = [self._tuned(chain, k) for k, chain in enumerate(started)]
            run = self._sampler.run(started, draws, derive_seed(seed, self._level))
            if self._level >= CAUTIOUS:
                return replace(run, draws=replace(run.draws, rough=self._rough))
            if run.draws.divergences > allowed and not (walled and self._level == QUICK):
                self.shorten_steps()
                allowed = 0  # after one run has diverged, the next has to be free of divergences
            elif draws >= JUDGED_FROM and self._unsettled(run.draws):
                self._level += 1
            else:
                return run

    def _unsettled(self, draws: Draws) -> bool:
        """Chains that have moved to other modes, or to copies, disagree however well they are tuned."""
        if len(self.modes()) > 1 or self.symmetries():
            heights = self.log_density(draws.points.reshape(-1, self.dimension))
            draws = Draws(heights.reshape(*draws.points.shape[:2], 1))
        return bool(diagnose(draws, walled=True)[1])

    def _new_chain(self, mode: Mode | None, rng: np.random.Generator) -> Chain:
        # A lone mode that is far from normal may be the neck of a funnel, which is no place to start.
        if mode and (self._level < CAUTIOUS or mode.misfit < FAR_FROM_NORMAL or self._origin):
            points, metric = rng.permutation(mode.typical), (mode.factor**2).sum(axis=1)
            if self._level == QUICK and 1 < self.dimension <= DENSE_METRIC_LIMIT:
                metric = mode.factor @ mode.factor.T
            if self._level == QUICK and mode.walled:
                return Chain(self._start(points), metric, step_size=WALL_STEP)
        else:
            points, metric = self._usable_starts(rng), np.ones(self.dimension)
        warmup, delta = WARM_UPS[self._level]
        adapt = self._level > QUICK
        return Chain(self._start(points), metric, warmup=warmup, adapt_metric=adapt, adapt_delta=delta)

    def _tuned(self, chain: Chain, k: int) -> Chain:
        tuning, metric = self._tuning, self._tuning.metric
        warmup = chain.warmup if tuning.iter_warmup is None else tuning.iter_warmup
        start = chain.start
        if tuning.inits and not self._origin:  # a chain that measures one mode has to start in it
            start = tuning.inits[k % len(tuning.inits)]
            known = {name.partition(".")[0].partition(":")[0] for name in self.names}
            if isinstance(start, Mapping) and (unknown := sorted(start.keys() - known)):
                raise InputError(f"inits names `{unknown[0]}`, which is not in the parameters block.")
        if metric == "unit_e":
            chain = replace(chain, metric=np.ones(self.dimension), adapt_metric=False)
        return Chain(
            start,
            np.diag(chain.metric) if metric == "dense_e" else chain.metric,
            tuning.step_size or chain.step_size,
            warmup,
            chain.adapt_metric and warmup > 0,
            tuning.adapt_delta or chain.adapt_delta,
        )

    def _usable_starts(self, rng: np.random.Generator) -> np.ndarray:
        starts = np.reshape([] if self._starts is None else self._starts, (-1, self.dimension))
        starts = starts[np.isfinite(self.log_density(starts))]
        if not len(starts):
            # Not the overdispersed half, whose highest points lie deep in the neck of any funnel.
            starts = np.concatenate([self._prior_points(32, rng)[:16], box_points(4, self.dimension, rng)])
            heights = self.log_density(starts)
            starts = starts[np.argsort(-heights)[: min(8, np.isfinite(heights).sum())]]
        if not len(starts):
            starts = random_starts(self, rng, least=4)
        if not len(starts):
            raise InputError(
                f"The density of {self._path} is zero at every starting point tried. Check that the "
                "bounds of its parameters match their priors, and that the data are possible. "
                f"{self._server.first_error()}"
            )
        return starts

    def _start(self, points: np.ndarray) -> dict[str, Any]:
        """The first of the points that survives Stan's round trip through constrained values."""
        values = self._server.call(Operation.PARAMETERS, points[:32])
        usable = np.isfinite(self.log_density(self.unconstrain(values)))
        return self._variables(values[usable][0]) if usable.any() else {}

    def _variables(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        names = self._server.names[: flat.shape[-1]]
        return stanio.stan_variables(stanio.parse_header(",".join(names)), flat) if names else {}

    def rounding(self, points: np.ndarray) -> tuple[str, ...]:
        return rounding(self._server, points)


def rounding(server: DensityServer, points: np.ndarray) -> tuple[str, ...]:
    """Doubt draws that come near where doubles round onto a bound: the mass beyond is lost."""
    flat = points.reshape(-1, server.dimension)
    rows = np.concatenate([flat.argmin(axis=0), flat.argmax(axis=0)])
    columns = np.tile(np.arange(server.dimension), 2)
    far = np.abs(flat[rows, columns]) > 15
    rows, columns = rows[far], columns[far]
    probes = flat[rows]
    probes[np.arange(len(rows)), columns] += 0.25 * (
        flat[rows, columns] - np.median(flat[:, columns], axis=0)
    )
    if np.isfinite(server.call(Operation.UNCONSTRAIN, server.call(Operation.PARAMETERS, probes))).all():
        return ()
    return (Doubt.ROUNDED,)


def swaps_of(server: DensityServer) -> Swaps:
    maps = (partial(server.call, operation) for operation in (Operation.PARAMETERS, Operation.UNCONSTRAIN))
    return partial(label_swaps, server.parameters, server.dimension, *maps)


def _rejected_as_zero(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, -np.inf)
