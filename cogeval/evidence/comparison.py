"""Bayes factors and posterior model probabilities from a table of marginal likelihoods."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.errors import InputError
from cogeval.core.frames import LABELS, stacked
from cogeval.evidence.observations import Observations

Row = dict[str, Any]
TIMED_OUT = "timed_out"


def flagged(evidence: pd.DataFrame) -> pd.DataFrame:
    """With False in the rows that say nothing of a time limit, if others do."""
    return (
        evidence.assign(**{TIMED_OUT: evidence[TIMED_OUT].isin([True])})
        if TIMED_OUT in evidence
        else evidence
    )


def rows_of(frame: pd.DataFrame) -> list[Row]:
    """Records with None for missing text."""
    text = [name for name in frame if name in (*LABELS, "reason", "improper", "data_hash")]
    rows = frame.to_dict("records")
    return [{**row, **{name: None for name in text if pd.isna(row[name])}} for row in rows]


def grouped(rows: list[Row], *keys: str) -> Iterator[list[Row]]:
    """The rows that share the keys' values, in order of appearance."""
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row.get(key) for key in keys), []).append(row)
    return iter(groups.values())


def labels_of(row: Row) -> Row:
    return {name: row[name] for name in LABELS if name in row}


def joint_status(rows: list[Row], by: str = "model") -> Row:
    """What is built on an unreliable value is unreliable, and says whose fault that is."""
    doubted = [row for row in rows if row["status"] != "ok"]
    reasons = [f"{row[by]}: {row['reason']}" for row in doubted]
    more = [f"(and {len(reasons) - 3} more)"] if len(reasons) > 3 else []
    status = min((row["status"] for row in doubted), default="ok")  # "not applicable" before "unreliable"
    return {"status": status, "reason": " ".join(reasons[:3] + more) or None}


def summed_over_people(evidence: pd.DataFrame) -> pd.DataFrame:
    """People are independent given the model, so their log marginal likelihoods add.

    Each method has a sum of its own if a person has several. Otherwise people may differ in their method.
    """
    if "participant" not in evidence:
        return evidence
    repeated = evidence.duplicated([name for name in (*LABELS, "model") if name in evidence]).any()
    keys = ["method"] if repeated else []
    totals = []
    for people in grouped(rows_of(evidence), "dataset", "condition", "model", *keys):
        if people[0]["participant"] is None:
            totals += people
            continue
        part = pd.DataFrame(people)
        records = [Observations.parse(row["data_hash"]) for row in people if row["data_hash"]]
        totals.append(
            {
                **people[0],
                **joint_status(people, "participant"),
                **part.agg({"rhat": "max", "ess": "min", "overlap": "min"}),
                **part[["draws", "divergences"]].sum(min_count=1),
                **({TIMED_OUT: part[TIMED_OUT].any()} if TIMED_OUT in part else {}),
                "log_ml": math.fsum(part["log_ml"]),
                "error": math.hypot(*part["error"]),
                "method": "/".join(dict.fromkeys(part["method"])),
                "data_hash": str(Observations.total(records)) if len(records) == len(people) else None,
            }
        )
    return pd.DataFrame(totals).drop(columns="participant")


def aligned(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Rivals' evidence in one table. Beside a model of all people, a model of each person is summed."""
    tables = list(map(flagged, tables))
    if not all("participant" in table for table in tables):
        tables = [summed_over_people(table) for table in tables]
    if all(len(table) == 1 for table in tables):
        # Labels are only names; the hashes tell whether the data are the same.
        first = labels_of(tables[0].iloc[0].to_dict())
        tables = [table.drop(columns=list(LABELS), errors="ignore").assign(**first) for table in tables]
    return flagged(stacked(tables))


def rivals(evidence: pd.DataFrame) -> Iterator[list[Row]]:
    """For each condition and person, one row of each model, checked to describe the same data."""
    models = list(evidence["model"].unique())
    for rows in grouped(rows_of(evidence), "condition", "participant"):
        if absent := set(models) - {row["model"] for row in rows}:
            where = ", ".join(f"{name} {value}" for name, value in labels_of(rows[0]).items())
            raise InputError(f"{min(absent)} has no result for {where}. Rivals must be given the same data.")
        distinct = [alike[0] for alike in grouped(rows, "data_hash", "improper")]
        for k, row in enumerate(distinct):
            for other in distinct[:k]:
                check_comparable(other, row)
        yield rows


def check_comparable(first: Mapping[str, Any], second: Mapping[str, Any]) -> None:
    pair = f"{first['model']} and {second['model']}"
    records = [Observations.parse(row["data_hash"]) for row in (first, second) if row["data_hash"]]
    if len(records) == 2 and (difference := records[0].difference(records[1])):
        raise InputError(
            f"{pair} describe different data, so their ratio is no Bayes factor: {difference}. "
            "If the data are only coded differently, pass same_data=True to `compare` or `bayes_factor`."
        )
    if (first["improper"] or None) != (second["improper"] or None):
        raise InputError(
            f"{pair} do not share their improper priors, or those that depend on the observations "
            f"({first['improper'] or 'none'} against {second['improper'] or 'none'}), so the Bayes factor is "
            "arbitrary. State proper priors that do not use the observations."
        )


def factor_row(row: Row, base: Row) -> Row:
    return {
        **labels_of(row),
        "model": row["model"],
        "baseline": base["model"],
        "method": "/".join(dict.fromkeys([row["method"], base["method"]])),
        "log_bf": row["log_ml"] - base["log_ml"],
        "error": 0.0 if row is base else math.hypot(row["error"], base["error"]),
        **joint_status([row, base]),
    }


def _baseline(rows: list[Row], baseline: str) -> Row:
    return next(row for row in rows if row["model"] == baseline)


def bayes_factor_table(evidence: pd.DataFrame, baseline: str) -> pd.DataFrame:
    factors = [
        factor_row(row, _baseline(rows, baseline))
        for rows in rivals(evidence)
        for row in rows
        if row["model"] != baseline
    ]
    return pd.DataFrame(factors)


def probability_table(evidence: pd.DataFrame, baseline: str, priors: Mapping[str, float]) -> pd.DataFrame:
    table = []
    for rows in rivals(evidence):
        log_odds = np.array([row["log_ml"] + math.log(priors[row["model"]]) for row in rows])
        shares = np.exp(log_odds - log_odds.max())
        shares /= shares.sum()
        slopes = np.diag(shares) - np.outer(shares, shares)
        errors = np.linalg.norm(slopes * [row["error"] for row in rows], axis=1)
        base, status = _baseline(rows, baseline), joint_status(rows)["status"]
        for row, share, error in zip(rows, shares, errors, strict=True):
            factor = factor_row(row, base)
            table.append(
                {
                    **labels_of(row),
                    **{name: factor[name] for name in ("model", "baseline")},
                    **{name: row[name] for name in ("method", "log_ml", "error")},
                    "log_bf": factor["log_bf"],
                    "log_bf_error": factor["error"],
                    "prior_probability": priors[row["model"]],
                    "probability": share,
                    "probability_error": error,
                    "probability_status": status,  # it rests on every model
                    **{name: factor[name] for name in ("status", "reason")},
                }
            )
    return pd.DataFrame(table)
