"""Measure the share of a prior that its constraints leave."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy import special, stats
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cogeval.evidence.problem import Estimate, Settings, Standardised
from cogeval.evidence.proposal import SCRAMBLES
from cogeval.stan.audit import sentences
from cogeval.stan.audit.constraints import Region, dispersed
from cogeval.stan.audit.sampling import Sampler, normal_scores
from cogeval.stan.audit.symbols import Batch, Unit, Value

PENALTY = 1e200  # times a constraint's violation, so that tempering leads to values that satisfy it
_MOST_NUMBERS = 2**25  # scores, over all scrambles
_RARE = 0.002  # a share that plain draws meet too seldom
_MOST_TIED = 0.01
_OUTER, _INNER = 128, 512
_NEGLIGIBLE = 1e-3  # a loss so small that truncating and dividing agree


def independent_parts(region: Region, sampler: Sampler) -> Iterator[Region]:
    """Each person's own constraint is measured by itself, or the share would be too small to meet."""
    if not region.causes:
        return
    steps = [
        (step.units[0], other)
        for step in sampler.ancestry(region.units).steps
        for other in (*step.units, *step.parents)
    ]
    sets = {clause: sorted(region.units_of(clause), key=lambda unit: unit.order) for clause in region.causes}
    links = np.array([(a.order, b.order) for a, b in steps + [(u[0], b) for u in sets.values() for b in u]])
    graph = coo_array((np.ones(len(links)), tuple(links.T)), shape=(links.max() + 1,) * 2)
    labels = connected_components(graph, directed=False)[1]
    for label in dict.fromkeys(labels[found[0].order] for found in sets.values()):
        yield region.part(clause for clause, found in sets.items() if labels[found[0].order] == label)


def log_share(
    region: Region, sampler: Sampler, log_weight: Callable[[Batch], Value], tolerance: float, seed: int
) -> Estimate:
    """The log probability of lying outside the region. Draws that doubles cannot place count as error."""
    found = _measured(region, sampler, log_weight, tolerance, seed)
    batch = sampler.draw(normal_scores(min(4096, region.rows), sampler.size, np.random.default_rng(seed)))
    allowed = np.atleast_1d((region.depth(batch) == 0) & (log_weight(batch) > -math.inf))
    tied = np.sum(allowed & (Region(region.causes, with_ties=True).depth(batch) > 0)) / max(allowed.sum(), 1)
    found += Estimate(0.0, float(tied))
    return found.doubted(sentences.tied(region.cause, region.names, tied)) if tied > _MOST_TIED else found


def _measured(
    region: Region, sampler: Sampler, log_weight: Callable[[Batch], Value], tolerance: float, seed: int
) -> Estimate:
    """By scrambled Sobol points, or else by tempering."""
    rng, rows, size = np.random.default_rng(seed), region.rows, 256

    def evaluate(scores: np.ndarray) -> np.ndarray:
        batches = (sampler.draw(part) for part in np.split(scores, range(rows, len(scores), rows)))
        return np.hstack([np.broadcast_arrays(log_weight(batch), region.depth(batch)) for batch in batches])

    while True:
        weights, depths = evaluate(
            np.vstack([normal_scores(size, sampler.size, rng) for _ in range(SCRAMBLES)])
        )
        scaled = np.exp(weights - weights.max()).reshape(SCRAMBLES, size)
        whole, kept = scaled.mean(axis=1), (scaled * (depths == 0).reshape(scaled.shape)).mean(axis=1)
        share = kept.sum() / whole.sum()
        # A t variable's variance, and one point's worth in case all the scrambles happen to agree.
        spread = np.std(kept - share * whole, ddof=1) * math.sqrt(
            (SCRAMBLES - 1) / (SCRAMBLES - 3) / SCRAMBLES
        )
        error = math.hypot(spread, 1 / scaled.size) / whole.mean() / (share + 1e-300)
        found = Estimate(math.log(share + 1e-300), error)
        if scaled.sum() ** 2 < 200 * (scaled**2).sum() and not scaled.size * sampler.size < _MOST_NUMBERS / 4:
            return found.doubted(sentences.unmeasured(region.cause, region.names))
        spent = 4 * scaled.size * max(sampler.size, 8 * 2048 // min(rows, 16384)) > _MOST_NUMBERS
        if error < tolerance / (1 if size > 2**13 else 20) or (share > _RARE and spent):
            return found
        if spent or (share < _RARE and size >= 2**12):
            break
        size *= 4

    from cogeval.evidence.smc import smc

    def penalised(scores: np.ndarray) -> np.ndarray:
        weight, depth = evaluate(scores)
        return weight - PENALTY * depth

    total = special.logsumexp(weights) - math.log(len(weights))
    tempered = smc(Standardised(sampler.size, penalised), Settings(2 * tolerance), seed)
    tempered -= Estimate(float(total), float(whole.std(ddof=1) / whole.mean()) / math.sqrt(SCRAMBLES))
    doubts = (sentences.unmeasured(region.cause, region.names),) if tempered.reasons else ()
    return replace(tempered, reasons=doubts, diagnostics={})


def is_unconditional(region: Region, sampler: Sampler) -> bool:
    """Refuses a region whose share of a prior changes with its parents; False if too rare to tell."""
    rng = np.random.default_rng(0)
    parents = {unit: step.parents for step in sampler.steps for unit in step.units}
    while children := [unit for unit in region.units if parents[unit]]:
        given = sampler.ancestry(parent for unit in children for parent in parents[unit])
        fixed = {unit for step in given.steps for unit in step.units}
        lowest = [unit for unit in children if unit not in fixed]
        own = region.part(
            clause for clause in region.causes if not region.units_of(clause).isdisjoint(lowest)
        )
        region = region.part(clause for clause in region.causes if clause not in own.causes)
        columns, tallies = sampler.columns(fixed), []
        for outer in np.array_split(dispersed(rng.standard_normal((_OUTER, columns.sum()))), _OUTER // 8):
            scores = rng.standard_normal((len(outer) * _INNER, sampler.size))
            scores[:, columns] = np.repeat(outer, _INNER, axis=0)
            batch = sampler.draw(scores)
            weights = np.exp(sampler.log_weight(batch, without=fixed)) * (region.depth(batch) == 0)
            weights, kept = (
                x.reshape(-1, _INNER) for x in np.broadcast_arrays(weights, own.depth(batch) == 0)
            )
            tallies.append([weights.sum(1), (weights * kept).sum(1), (weights**2).sum(1)])
        varies = _varies(*np.hstack(tallies))
        if varies is None:
            return False
        if varies:
            first: Unit = min(parents[lowest[0]], key=lambda unit: unit.order)
            raise sentences.varying_share(lowest[0], first, own.cause)
    return True


def _varies(total: np.ndarray, kept: np.ndarray, squares: np.ndarray) -> bool | None:
    """A test of equal proportions, or None if too few draws are kept."""
    usable = total**2 > 20 * squares
    shares, sizes = kept[usable] / total[usable], total[usable] ** 2 / squares[usable]
    if len(shares) < 2:
        return None
    if np.mean(shares[: len(shares) // 2]) > 1 - _NEGLIGIBLE:  # these are the draws that were not dispersed
        return False
    mean = np.average(shares, weights=sizes)
    statistic = sizes @ (shares - mean) ** 2 / (mean * (1 - mean) + 1e-300)
    return None if mean * sizes.sum() < 100 else bool(statistic > stats.chi2.isf(1e-7, len(shares) - 1))
