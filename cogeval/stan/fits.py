"""An existing cmdstanpy fit as the first draws of a posterior."""

import gc
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from cmdstanpy import CmdStanMCMC, CmdStanModel
from scipy import stats

from cogeval.core.errors import InputError
from cogeval.core.seeds import derive_seed
from cogeval.evidence.bridge import MIN_DRAWS
from cogeval.evidence.diagnostics import effective_size
from cogeval.evidence.problem import Draws
from cogeval.run.progress import say
from cogeval.stan.audit.parsing import read_tree
from cogeval.stan.posterior import StanPosterior


@dataclass(frozen=True)
class EarlierDraws:
    columns: tuple[str, ...]  # as in CmdStan's files
    values: np.ndarray  # chains x draws x columns
    seed: int

    @classmethod
    def of(cls, fit: CmdStanMCMC) -> Self:
        columns = tuple(
            name.replace("[", ".").replace(",", ".").replace("]", "") for name in fit.column_names
        )
        return cls(columns, fit.draws().swapaxes(0, 1), int(_configuration(fit)["random"]["seed"]))

    def select(self, names: list[str]) -> np.ndarray:
        positions = {name: k for k, name in enumerate(self.columns)}
        if absent := [name for name in names if name not in positions]:
            raise InputError(
                f"The fit has no draws of {absent[0]}. Give the program and data that it was made with."
            )
        return self.values[:, :, [positions[name] for name in names]]


def _configuration(fit: CmdStanMCMC) -> Mapping[str, Any]:
    return fit.config.model_extra or {}


def data_of(fit: CmdStanMCMC) -> Path | None:
    file = _configuration(fit)["data"]["file"]
    if file and not Path(file).is_file():
        raise InputError("cmdstanpy did not keep the data of this fit. Pass them as the second argument.")
    return Path(file) if file else None


def program_of(fit: CmdStanMCMC) -> Path:
    """A fit records only its program's name, so look among the live models and in the working folder."""
    name = fit.model_name.removesuffix("_model")
    models = [found for found in gc.get_objects() if type(found) is CmdStanModel and found.name == name]
    paths = {Path(model.stan_file) for model in models if model.stan_file} or {Path(f"{name}.stan")}
    if len(paths) > 1 or not min(paths).is_file():
        raise InputError(f'A fit does not record where its program is. Pass program="path/to/{name}.stan".')
    return min(paths)


def _matches(gaps: np.ndarray, values: np.ndarray, radial: int, rounding: float) -> bool:
    """Whether the gaps are constant, but for half a chi-square from the `radial` elements of unit vectors."""
    spread = np.subtract(*np.percentile(gaps, [75, 25]))
    if not radial:
        return bool(spread <= rounding)
    if len(gaps) < MIN_DRAWS:  # too few to judge, and too few to use
        return True
    expected = np.subtract(*stats.chi2.ppf([0.75, 0.25], radial)) / 2
    # That part is independent of the values, and what other data would add is not.
    ranks = stats.rankdata(np.column_stack([gaps, values[:, :50]]), axis=0)
    ranks -= ranks.mean(axis=0)
    products = (ranks[:, :1] * ranks[:, 1:]).T
    related = any(abs(p.mean()) > 6 * p.std() / np.sqrt(effective_size(p[None])) for p in products)
    return bool(spread <= 2 * expected + rounding and not related)


class FittedPosterior(StanPosterior):
    """Gives the fit's draws first, and samples on only if they do not reach the tolerance."""

    def __init__(self, path: Path, data: Mapping[str, Any], earlier: EarlierDraws, **options: Any) -> None:
        super().__init__(path, data, **options)
        self._earlier = earlier
        self._unused: Draws | None = None

    def __enter__(self) -> Self:
        super().__enter__()
        try:
            self._unused = self._convert() if self.dimension else None
        except BaseException:
            self.__exit__()
            raise
        return self

    def sample(self, draws: int, *, chains: int, seed: int) -> Draws:
        unused, self._unused = self._unused, None
        return unused or super().sample(draws, chains=len(self._earlier.values), seed=seed)

    def _unit_vectors(self) -> list[list[int]]:
        """The positions in `names` of each one's elements."""
        declared = {p.name for p in read_tree(Path(self._path)).parameters if p.constraint == "UnitVector"}
        found: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            if name.partition(".")[0] in declared:
                found.setdefault(name.rpartition(".")[0], []).append(position)
        return list(found.values())

    def _draw_radii(self, points: np.ndarray, rows: np.ndarray, spheres: list[list[int]]) -> None:
        """Stan samples a unit vector with a radius that it does not save: a chi, independent of all else."""
        rng = np.random.default_rng(derive_seed(self._seed, "radii"))
        for sphere in spheres:
            # At radius 1, the unconstrained coordinates are the vector's own.
            columns = [np.abs(points - rows[:, [k]]).max(axis=0).argmin() for k in sphere]
            points[:, columns] *= np.sqrt(rng.chisquare(len(sphere), (len(points), 1)))

    def _convert(self) -> Draws | None:
        values = self._earlier.select(self.names)
        rows, spheres = values.reshape(-1, values.shape[2]).copy(), self._unit_vectors()
        for sphere in spheres:  # Stan would refuse their rounded lengths
            rows[:, sphere] /= np.linalg.norm(rows[:, sphere], axis=1, keepdims=True)
        points = self.unconstrain(rows)
        densities, gradients = self.value_and_gradient(points)
        good = np.isfinite(densities) & np.isfinite(gradients).all(axis=1)
        recorded = self._earlier.select(["lp__"]).ravel()
        # The two densities differ by the constants that the sampler dropped, and by rounding.
        gaps, rounding = densities - recorded, 1e-3 + 2e-5 * np.abs(recorded).mean()
        if not good.any() or not _matches(gaps[good], rows[good], sum(map(len, spheres)), rounding):
            raise InputError(
                f"The fit's lp__ does not match {self._path} with these data. Give the program and data "
                "that it was made with, or pass the program in place of the fit."
            )
        if not good.all():
            say("The fit's draws were saved with too few digits to use, so the program is sampled again.")
            return None
        if spheres:
            self._draw_radii(points, rows, spheres)
            gradients = self.value_and_gradient(points)[1]
        shape = (*values.shape[:2], self.dimension)
        draws = Draws(
            points.reshape(shape), gradients.reshape(shape), int(self._earlier.select(["divergent__"]).sum())
        )
        return replace(draws, reasons=self.rounding(draws.points))
