"""Means, paired differences and ratios, with the person as the unit. Arrays have a row for each person."""

import gc
from itertools import combinations

import numpy as np
import pandas as pd
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.weightstats import DescrStatsW

ROUNDING = 1e-12


def means(values: np.ndarray, bounded: bool = False) -> dict[str, np.ndarray]:
    """Each column's mean, standard error and 95% t interval, which `bounded` cuts at 0 and 1."""
    described = DescrStatsW(values)
    error = low = high = np.full(values.shape[1], np.nan)
    if len(values) > 1:
        error = np.where(described.std_mean < ROUNDING, 0, described.std_mean)
        low, high = (np.where(error == 0, described.mean, end) for end in described.tconfint_mean())
    if bounded:
        low, high = np.clip(low, 0, 1), np.clip(high, 0, 1)
    return {"estimate": described.mean, "error": error, "conf_low": low, "conf_high": high}


def paired_differences(values: pd.DataFrame) -> pd.DataFrame:
    """Each column less each later one, with paired t tests and Holm's correction over all the pairs."""
    first, second = (list(names) for names in zip(*combinations(values, 2), strict=True))
    differences = values[first].to_numpy() - values[second].to_numpy()
    differences[np.abs(differences) < ROUNDING] = 0
    table = pd.DataFrame({"model": first, "baseline": second, **means(differences)})
    if len(values) == 1:
        return table.assign(p_value=np.nan, p_holm=np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):  # equal differences have no spread
        p_value = np.where(differences.any(axis=0), DescrStatsW(differences).ttest_mean()[1], 1)
    return table.assign(p_value=p_value, p_holm=_holm(p_value))


def _holm(p_values: np.ndarray) -> np.ndarray:
    """statsmodels collects all garbage here, which is slow unless the heap is set aside."""
    if gc.get_freeze_count():  # the caller has seen to that
        return multipletests(p_values, method="holm")[1]
    gc.freeze()
    try:
        return multipletests(p_values, method="holm")[1]
    finally:
        gc.unfreeze()


def ratios(values: np.ndarray, reference: np.ndarray) -> dict[str, np.ndarray]:
    """Each column's mean over the mean of `reference`, with a paired interval by the delta method."""
    scale = reference.mean() if abs(reference.mean()) > ROUNDING else np.nan
    ratio = values.mean(axis=0) / scale
    return means(ratio + (values - ratio * reference[:, None]) / scale)


def means_by(group: np.ndarray, person: np.ndarray, scores: list[np.ndarray], bounded: bool) -> pd.DataFrame:
    """`means` in each group of trials, of each person's mean there. `model` indexes `scores`."""
    people = person.max() + 1
    cells, cell = np.unique(group * people + person, return_inverse=True)
    size = np.bincount(cell)
    values = np.empty((len(cells), len(scores)))
    for column, score in zip(values.T, scores, strict=True):
        column[:] = np.bincount(cell, score) / size
    groups, starts, sizes = np.unique(cells // people, return_index=True, return_counts=True)
    # Groups of equally many people are described together, since there may be thousands.
    parts = []
    for count in np.unique(sizes):
        alike = sizes == count
        block = values[starts[alike] + np.arange(count)[:, None]].reshape(count, -1)
        model, label = np.tile(np.arange(len(scores)), alike.sum()), np.repeat(groups[alike], len(scores))
        parts.append(
            pd.DataFrame({"model": model, "group": label, "n_participants": count, **means(block, bounded)})
        )
    return pd.concat(parts).sort_values(["model", "group"], ignore_index=True)
