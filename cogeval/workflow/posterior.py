"""The posterior of each case, and its tables."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from cogeval.core.frames import Tables, doubts, joined, labelled
from cogeval.core.seeds import derive_seed
from cogeval.evidence.methods import estimate_or_retry
from cogeval.evidence.problem import Settings
from cogeval.evidence.proposal import normalised
from cogeval.models.densities import densities
from cogeval.models.interface import INTERVAL, Applied, Case
from cogeval.workflow.loo import loo_tables, with_differences
from cogeval.workflow.running import Run

FIRST = ("parameters", "predictions", "checks", "loo", "pointwise")  # the order of a fit's tables
MAX_STORED = 5_000_000  # values of single observations in a fit's draws


def posterior_tables(applied: Sequence[Applied], draws: int, chains: int, run: Run) -> Tables:
    # Each model takes the finest of its units that most rivals have too, so that they can be compared.
    offers = Counter(unit for one in applied for unit in set(one.cases[0].units))
    groups = []
    for one in applied:
        units = sorted(one.cases[0].units, key=lambda unit: -offers[unit])
        groups.append(
            (one, [(one.name, case, units, run.seed_for(case.labels, one.name)) for case in one.cases])
        )
    room = MAX_STORED // sum(len(one.cases) for one in applied)
    pieces = [x for own in run.each(partial(_tables, draws, chains, room), groups, "Fits") for x in own]
    arrays = [piece.pop("arrays", None) for piece in pieces]
    if any(own is None for own in arrays):
        note = (
            f"The draws lack `log_lik` and replicates, which hold over {MAX_STORED:,} numbers. To keep them,"
            " fit fewer people or models at a time, or take fewer draws."
        )
        pieces.append({"notes": pd.DataFrame({"note": [note]})})
    else:
        for piece, own in zip(pieces, arrays, strict=True):
            piece["draws"] = pd.concat([piece["draws"], own], axis=1)
    tables = with_differences(joined(pieces))
    return {name: tables[name] for name in FIRST if name in tables} | tables


def sample(case: Case, draws: int, chains: int, seed: int) -> tuple[list[pd.DataFrame], list[str]]:
    """Draws, chain after chain, for each of the case's owners; and reasons for doubt.

    Each draw is taken from one part of the model, chosen by that part's share of the marginal likelihood.
    """
    reasons: list[str] = []
    source = np.zeros(draws * chains, int)
    if case.n_parts > 1:
        masses = [
            estimate_or_retry(
                problem, case.quickest(k) or problem.method, Settings(), derive_seed(seed, "part", k)
            )[1]
            for k, problem in enumerate(case.problems())
        ]
        shares = normalised(np.array([mass.value for mass in masses]))
        reasons += [
            x for mass, share in zip(masses, shares, strict=True) if share > 1e-6 for x in mass.reasons
        ]
        source = np.random.default_rng(seed).choice(len(shares), len(source), p=shares)
    pieces = []
    for k in np.unique(source).tolist():
        frames, doubted = case.sample(k, draws, chains, derive_seed(seed, k))
        pieces.append([frame[source == k] for frame in frames])
        reasons += doubted
    return [pd.concat(frames).sort_index() for frames in zip(*pieces, strict=True)], reasons


def _tables(draws: int, chains: int, room: int, item: tuple[str, Case, list[str], int]) -> Tables:
    """All that a fit reports on one case."""
    name, case, units, seed = item
    frames, reasons = sample(case, draws, chains, seed)
    rng, pieces = np.random.default_rng(derive_seed(seed, "replications")), []
    arrays = []
    for owner, (labels, frame) in enumerate(zip(case.owners, frames, strict=True)):
        fitted = case.fitted(owner, frame)
        arrays.append(fitted.arrays().reindex(frame.index))
        frame = pd.concat([frame, derived := fitted.derived()], axis=1)
        tables = {"parameters": summary(frame, [*case.free, *derived], chains).assign(**doubts(reasons))}
        if owner or len(frames) == 1:  # in a hierarchy it is the people who meet the data
            tables |= fitted.replicate(rng)
            tables |= {"checks": tables["checks"].assign(**doubts(reasons))} if "checks" in tables else {}
            tables |= loo_tables(fitted, units[0], chains, reasons) if units else {}
        if not owner:
            tables |= {"densities": densities(case.marginals(), frame), **fitted.extras()}
        chain, draw = np.divmod(np.arange(len(frame)), draws)
        tables["draws"] = pd.concat([pd.DataFrame({"chain": chain + 1, "draw": draw + 1}), frame], axis=1)
        pieces.append({key: labelled(table, {**labels, "model": name}) for key, table in tables.items()})
    fits = sum(own.size for own in arrays) <= room
    return joined(pieces) | ({"arrays": pd.concat(arrays, ignore_index=True)} if fits else {})


def summary(frame: pd.DataFrame, names: Sequence[str], chains: int) -> pd.DataFrame:
    """Rows of the table `parameters`, for those of the names that the draws have."""
    free = [name for name in names if name in frame]
    series = frame[free].to_numpy(float).T
    series = np.where(np.isfinite(series), series, np.nan)  # as a derived quantity may not be
    low, high = np.quantile(series, INTERVAL, axis=1)
    rhat, ess = np.full((2, len(free)), np.nan)
    if (moved := np.ptp(series, axis=1) > 0).any():
        by_chain = series[moved].reshape(moved.sum(), chains, -1)
        with np.errstate(all="ignore"):
            rhat[moved], ess[moved] = array_stats.rhat(by_chain), array_stats.ess(by_chain)
    moments = {"estimate": series.mean(axis=1), "error": series.std(axis=1, ddof=1)}
    interval = {"conf_low": low, "conf_high": high}
    return pd.DataFrame(
        {"method": "bayes", "parameter": free, **moments, **interval, "rhat": rhat, "ess": ess}
    )
