"""A Stan program with its data, as a posterior that the estimators can evaluate and sample."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import stanio

from cogeval.core.errors import InputError
from cogeval.core.seeds import derive_seed
from cogeval.evidence.diagnostics import diagnose
from cogeval.evidence.modes import HESSIAN_LIMIT, find_modes, notable, random_starts
from cogeval.evidence.problem import Draws, Mode
from cogeval.stan.density import Operation, serve
from cogeval.stan.sampler import Chain, Run, Sampler

DENSE_METRIC_LIMIT = 100
NEARLY_NORMAL = 1.0  # the misfit below which a mode's curvature serves as the metric
RETRY_DIVERGENT = 0.0005
JUDGED_FROM = 250  # draws a chain; shorter ones fail the diagnostics however well they were warmed up


class StanPosterior:
    """A context manager that implements `evidence.problem.Posterior`.

    The search for modes begins at the unconstrained points `starts`, or among `prior_draws`, which gives so
    many rows of constrained values in the order of `names`. `seed` feeds that search and any `_rng` in the
    program.
    """

    def __init__(
        self,
        path: Path | str,
        data: Mapping[str, Any],
        *,
        starts: np.ndarray | None = None,
        prior_draws: Callable[[int, np.random.Generator], np.ndarray] | None = None,
        seed: int = 1,
    ) -> None:
        self._prior_draws = prior_draws
        self._path, self._data, self._starts, self._seed = path, data, starts, seed
        self._modes: list[Mode] | None = None
        self._chains: list[Chain] = []

    def __enter__(self) -> Self:
        self._cleanup = ExitStack()
        self._server = server = self._cleanup.enter_context(serve(self._path, self._data, self._seed))
        self._sampler = Sampler(server.executables.sampler, server.data_file, self._seed)
        self.dimension = server.dimension
        self.names = server.names[: server.width(Operation.PARAMETERS)]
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
        if self._modes is None:
            rng = np.random.default_rng(derive_seed(self._seed, "modes"))
            self._modes = find_modes(self, self._usable_starts(rng), rng)
        return self._modes

    def sample(self, draws: int, *, chains: int, seed: int) -> Draws:
        if self._chains:
            run = self._sampler.run(self._chains, draws, seed)
        else:
            run = self._warm_up(draws, chains, seed)
        ends = zip(run.draws.points, run.metrics, run.step_sizes, strict=True)
        self._chains = [Chain(self._start(points[::-1]), metric, step) for points, metric, step in ends]
        return replace(run.draws, reasons=self._rounding(run.draws.points))

    def _warm_up(self, draws: int, chains: int, seed: int) -> Run:
        """Ever longer warm-ups, until the draws are good: step size alone, the metric too, then cautious."""
        rng = np.random.default_rng(seed)
        modes = notable(self.modes())
        rough = not modes and self.dimension <= HESSIAN_LIMIT  # a funnel has no smooth mode
        for adapt in () if not modes else (True,) if modes[0].misfit > NEARLY_NORMAL else (False, True):
            started = [self._from_mode(modes[k % len(modes)], rng, adapt) for k in range(chains)]
            run = self._sampler.run(started, draws, seed)
            # After one run has diverged, the next has to be free of divergences.
            rough = run.draws.divergences > (0 if rough else RETRY_DIVERGENT * draws * chains)
            if not rough and (draws < JUDGED_FROM or not diagnose(run.draws)[1]):
                return run
        cautious = []
        for k in range(chains):
            # A mode that is far from normal may be the neck of a funnel, which is no place to start.
            if modes and (mode := modes[k % len(modes)]).misfit < 3 * NEARLY_NORMAL:
                points, metric = rng.permutation(mode.typical), (mode.factor**2).sum(axis=1)
            else:
                points, metric = self._usable_starts(rng), np.ones(self.dimension)
            cautious.append(
                Chain(self._start(points), metric, warmup=1000, adapt_metric=True, adapt_delta=0.95)
            )
        run = self._sampler.run(cautious, draws, derive_seed(seed, "cautious"))
        return replace(run, draws=replace(run.draws, rough=rough))

    def _from_mode(self, mode: Mode, rng: np.random.Generator, adapt: bool) -> Chain:
        start, variances = self._start(rng.permutation(mode.typical)), (mode.factor**2).sum(axis=1)
        if adapt:
            return Chain(start, variances, warmup=300, adapt_metric=True, adapt_delta=0.85)
        dense = 1 < self.dimension <= DENSE_METRIC_LIMIT
        return Chain(start, mode.factor @ mode.factor.T if dense else variances, warmup=100, adapt_delta=0.85)

    def _usable_starts(self, rng: np.random.Generator) -> np.ndarray:
        starts = np.reshape([] if self._starts is None else self._starts, (-1, self.dimension))
        starts = starts[np.isfinite(self.log_density(starts))]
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

    def _rounding(self, points: np.ndarray) -> tuple[str, ...]:
        """Doubt draws that come near where doubles round onto a bound: the mass beyond is lost."""
        flat = points.reshape(-1, self.dimension)
        rows = np.concatenate([flat.argmin(axis=0), flat.argmax(axis=0)])
        columns = np.tile(np.arange(self.dimension), 2)
        far = np.abs(flat[rows, columns]) > 15
        rows, columns = rows[far], columns[far]
        probes = flat[rows]
        probes[np.arange(len(rows)), columns] += 0.25 * (
            flat[rows, columns] - np.median(flat[:, columns], axis=0)
        )
        if np.isfinite(self.unconstrain(self._server.call(Operation.PARAMETERS, probes))).all():
            return ()
        return (
            "The posterior reaches values that round onto a parameter's bound or overflow, so the mass "
            "beyond them is lost. Write that parameter and its prior on the log or logit scale.",
        )


def _rejected_as_zero(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, -np.inf)
