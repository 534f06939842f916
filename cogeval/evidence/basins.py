"""The integral of a density whose chains do not mix between its modes, as a sum over their basins.

The draws of a chain that fall within a region are a Markov chain for the density restricted to it. So any
division of the space gives the right sum, and a good one makes each part easy.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from cogeval.core.seeds import derive_seed
from cogeval.evidence.approximation import mode_of_draws
from cogeval.evidence.diagnostics import diagnose
from cogeval.evidence.fitting import normal_fit
from cogeval.evidence.importance import around, importance_sampling
from cogeval.evidence.modes import (
    FAR_FROM_NORMAL,
    NEARLY_NORMAL,
    NEGLIGIBLE,
    mixture_of,
    notable,
    shares_of,
    unfinished,
)
from cogeval.evidence.problem import Chains, Draws, Estimate, LogDensity, Mode, Posterior, Settings
from cogeval.evidence.proposal import Proposal
from cogeval.evidence.sequential import bridge_until_precise, first_draws
from cogeval.run.pace import Rounds, portion

MAX_BRIDGED = 8
HEAVY = 0.1  # share of the mass from which a basin always gets chains of its own
SLIGHT = 1e-5  # share of the mass below which one batch of importance sampling is enough
MIN_KEPT = 0.2  # share of its chains' draws that must fall within a basin
PILOT_RHAT = 1.2
MAX_OCCUPANCY_ERROR = 0.05
# Added to the log density outside a basin. Were it infinite, the edge would excuse divergences as walls do.
OUTSIDE = -1e4


def bridge_basins(
    posterior: Posterior, chains: Chains, settings: Settings, seed: int, *, warp: bool
) -> Estimate:
    """Bridge the heaviest basins one by one, until importance sampling serves for all the rest."""
    found = posterior.modes()
    modes = notable(found if unfinished(found) else _piloted(posterior, chains, settings, seed), NEGLIGIBLE)
    if len(modes) < 2:
        rounds = Rounds()
        draws = first_draws(chains, posterior.dimension, settings, seed)
        estimate = bridge_until_precise(
            posterior.log_density, chains, draws, modes, settings, seed, warp=warp, rounds=rounds
        )
        return estimate.doubted(*unfinished(found))
    total = float(special.logsumexp([mode.log_mass for mode in modes]))
    parts: list[Estimate] = []
    leaky: list[Mode] = []  # modes that chains do not serve
    rest, left = _Region(), modes
    tries = 1 if unfinished(found) else MAX_BRIDGED
    for k in range(tries):
        step, start, rounds = derive_seed(seed, "basin", k), left[0], Rounds()
        chains.start_in(start)
        draws = first_draws(chains, posterior.dimension, settings, step)
        own = _mixed(draws, start, left + leaky, modes)
        others = [mode for mode in left + leaky if mode not in own]
        region, beyond = rest.divided(own, others, draws)
        part = None
        if region.holds(draws.points).mean() >= MIN_KEPT:
            within = _Within(chains, region, [mode for mode in modes if mode not in own])
            density, allowed = region.restrict(posterior.log_density), _allowed(settings, own, total)
            with portion(0.5 if others else 1):
                part = bridge_until_precise(
                    density, within, within.kept(draws), own, allowed, step, warp=warp, rounds=rounds
                )
            part = replace(part, error=math.hypot(part.error, within.strays / within.count))
        # Chains do badly at the edge of a spike in a slab, although both may be close to normal.
        if part is None or (others and _is_poor(part, allowed) and start.misfit < NEARLY_NORMAL):
            left, leaky = left[1:], [*leaky, start]
        else:
            parts.append(part)
            if not others:
                return Estimate.summed(parts).doubted(*(unfinished(found) if k else ()))
            rest, left, leaky = beyond, [m for m in left if m in others], [m for m in leaky if m in others]
            total = float(special.logsumexp([p.value for p in parts] + [mode.log_mass for mode in others]))
        last = not left or k == tries - 1
        if not last and left[0].log_mass > total + math.log(HEAVY):
            continue
        allowed = _allowed(settings, left + leaky, total)
        if not last:  # another basin's chains cost less than a long run that fails
            allowed = replace(allowed, max_draws=min(allowed.max_draws, 10_000))
        if (left + leaky)[0].log_mass < total + math.log(SLIGHT):
            allowed = replace(allowed, max_draws=0)
        density, rng = rest.restrict(posterior.log_density), np.random.default_rng(step)
        light = importance_sampling(density, around(left + leaky), allowed, rng, first=256, timed=True)
        # Doubt about a part that would not matter at several times its size only widens the error.
        if 10 * math.exp(min(0, light.value - total)) < settings.tolerance:
            light = Estimate(light.value, 3.0) if light.reasons else light
            break
        if last or not _is_poor(light, allowed) or not (light.reasons or rounds.time_for(1)):
            break
    return Estimate.summed([*parts, light]).doubted(*unfinished(found))


def _piloted(posterior: Posterior, chains: Chains, settings: Settings, seed: int) -> list[Mode]:
    """The modes, with those that are far from normal described by pilot chains instead.

    In a hierarchical model the draws lie far from the maximum, where a normal fit misses nearly all the mass.
    """
    modes = list(posterior.modes())
    rivals = [m for m in modes if m.log_mass + m.misfit > modes[0].log_mass + math.log(SLIGHT)]
    poor = [mode for mode in rivals if mode.misfit > FAR_FROM_NORMAL and not mode.walled]
    for k, mode in enumerate(poor[:MAX_BRIDGED] if len(rivals) > 1 else []):
        chains.start_in(mode)
        draws = first_draws(chains, posterior.dimension, settings, derive_seed(seed, "pilot", k))
        if diagnose(draws)[0]["rhat"] < PILOT_RHAT:
            settled = mode_of_draws(posterior, draws.points.reshape(-1, posterior.dimension))
            others = [other for other in modes if other is not mode and other.misfit <= FAR_FROM_NORMAL]
            others += [other for other in modes if other not in posterior.modes()]
            if not others or (_cores(settled.typical, others) >= 0).mean() < 0.5:
                modes[modes.index(mode)] = replace(settled, smooth=mode.smooth)
    modes.sort(key=lambda mode: -mode.log_mass)
    if poor and len(rivals) > 1:
        chains.start_in(modes[0])
    return modes


def _is_poor(part: Estimate, allowed: Settings) -> bool:
    return bool(part.reasons) or part.error > 2 * allowed.tolerance


def _allowed(settings: Settings, modes: Sequence[Mode], total: float) -> Settings:
    """Errors of tolerance / sqrt(share) in the parts add up to the tolerance."""
    share = min(1.0, sum(math.exp(min(0, mode.log_mass - total)) for mode in modes))
    return replace(settings, tolerance=settings.tolerance / math.sqrt(max(share, 0.01)))


@dataclass(frozen=True)
class _Region:
    """Where, in each of some pairs of mixtures, the first is higher than the second by more than a margin."""

    contests: tuple[tuple[Proposal, Proposal, float], ...] = ()

    def holds(self, points: np.ndarray) -> np.ndarray:
        flat = points.reshape(-1, points.shape[-1])
        inside = np.ones(len(flat), bool)
        for first, second, margin in self.contests:
            rows = np.flatnonzero(inside)
            for part in np.array_split(rows, 1 + len(rows) // 4096) if len(rows) else ():
                inside[part] = first.log_density(flat[part]) - second.log_density(flat[part]) > margin
        return inside.reshape(points.shape[:-1])

    def restrict(self, log_density: LogDensity) -> LogDensity:
        return lambda points: log_density(points) + OUTSIDE * ~self.holds(points)

    def divided(self, own: list[Mode], others: list[Mode], draws: Draws) -> tuple["_Region", "_Region"]:
        """The part that goes with the modes `own`, in which the draws began, and the rest."""
        if not others:
            return self, self
        df = 4.0 + draws.points.shape[2]
        ours, theirs = mixture_of(own, df), mixture_of(others, df)
        margin = float(
            np.subtract(*(special.logsumexp([m.log_mass for m in side]) for side in (others, own)))
        )
        # The draws know the basin's shape better than the curvature at its mode does.
        flat = draws.points.reshape(-1, draws.points.shape[2])
        elsewhere = _Region(((theirs, ours, -margin),)).holds(flat) & (_cores(flat, others) >= 0)
        flat = flat[~_excursions(~_Region(((ours, theirs, margin),)).holds(flat), elsewhere)]
        if len(flat) > 100 and flat.std(axis=0).all():
            ours = Proposal((*ours.components, normal_fit(flat, None)), np.append(ours.weights, 1) / 2, df)
        return (
            _Region((*self.contests, (ours, theirs, margin))),
            _Region((*self.contests, (theirs, ours, -margin))),
        )


class _Within:
    """Implements `Chains` for the density restricted to a region."""

    def __init__(self, chains: Chains, region: _Region, foreign: list[Mode]) -> None:
        self._chains, self._region, self._foreign = chains, region, foreign
        self.start_in, self.shorten_steps = chains.start_in, chains.shorten_steps
        # Strays left the region without reaching another mode: they show mass that no part may count.
        self.strays = self.count = 0

    def sample(self, draws: int, *, chains: int, seed: int) -> Draws:
        return self.kept(self._chains.sample(draws, chains=chains, seed=seed))

    def kept(self, draws: Draws) -> Draws:
        """The draws within the region, laid end to end and cut into chains of equal length again."""
        chains, _, dimension = draws.points.shape
        flat = draws.points.reshape(-1, dimension)
        inside = self._region.holds(flat)
        if not inside.all():
            arrived = _excursions(~inside, _cores(flat, self._foreign) >= 0)
            self.strays += int((~inside & ~arrived).sum())
        self.count += int(inside.sum())
        rows = np.flatnonzero(inside)[: inside.sum() // chains * chains].reshape(chains, -1)
        gradients = None if draws.gradients is None else draws.gradients.reshape(flat.shape)[rows]
        divergences = round(draws.divergences * inside.mean())
        return replace(draws, points=flat[rows], gradients=gradients, divergences=divergences)


def _excursions(outside: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """The draws in those unbroken runs of `outside` that hold a marked one."""
    runs = np.cumsum(~outside)
    return outside & (np.bincount(runs, outside & marked)[runs] > 0)


def _cores(points: np.ndarray, modes: Sequence[Mode]) -> np.ndarray:
    """For each point, the likeliest of the modes if the point could be a draw from it, or else -1."""
    mixture, labels = mixture_of(modes, math.inf), []
    for part in np.array_split(points, 1 + len(points) // 4096):
        radii = mixture.squared_radii(part)
        best = mixture.log_terms(radii).argmax(axis=0)
        labels.append(
            np.where(radii[best, np.arange(len(part))] < special.chdtri(part.shape[1], 0.01), best, -1)
        )
    return np.concatenate(labels)


def _mixed(draws: Draws, start: Mode, candidates: list[Mode], modes: list[Mode]) -> list[Mode]:
    """The mode where the chains began, and those candidates whose mass their draws represent as well.

    All chains begin in one mode, so the time that they spend in another comes from real transitions.
    """
    chains, length, dimension = draws.points.shape
    flat = draws.points.reshape(-1, dimension)
    labels = _cores(flat, modes).reshape(chains, length)
    entries = np.zeros(len(modes))
    for chain in labels:
        path = np.append(modes.index(start), chain[chain >= 0])
        entries += np.bincount(path[1:][np.diff(path) != 0], minlength=len(modes))
    seen = np.bincount(labels[labels >= 0], minlength=len(modes)) / max(1, (labels >= 0).sum())
    expected = shares_of(modes)
    error = np.maximum(seen, expected) * np.sqrt(2 / np.maximum(entries, 1))
    mixed = (entries >= 5) & (error < MAX_OCCUPANCY_ERROR) & (seen > expected / 5)
    # Among very many shallow modes few are ever entered, but all lie within the bulk of settled chains.
    diagnostics, reasons = diagnose(draws)
    if not reasons and diagnostics["ess"] > flat.shape[0] / 10:
        bulk = normal_fit(flat, None)
        whitening = np.diag(bulk.inverse) if bulk.inverse.ndim == 1 else bulk.inverse
        radii = bulk.squared_radii(np.array([mode.point for mode in modes]))
        for k in np.flatnonzero(~mixed & (radii < special.chdtri(dimension, 0.05))):
            sizes = np.linalg.svd(whitening @ modes[k].factor, compute_uv=False)
            mixed[k] = sizes[-1] > 0.3 and sizes[0] < 1.5
    return [
        start,
        *(m for m, ok in zip(modes, mixed, strict=True) if ok and m in candidates and m is not start),
    ]
