"""Set the methods' estimates side by side, and say what their agreement shows."""

import itertools
import math

import pandas as pd

from cogeval.evidence.comparison import Row, factor_row, grouped, labels_of
from cogeval.evidence.problem import Normalisation

NOT_APPLICABLE = "not applicable"
FROM_PRIOR = "smc"  # the sampler that shares no starts with the others
MAX_Z = 4.0
NEGLIGIBLE = 1e-4  # a difference in log ML that no table would show


def validation_table(rows: list[Row], baseline: str) -> pd.DataFrame:
    """From evidence rows of all methods, including those that did not apply."""
    table = []
    for rivals in grouped(rows, "condition", "participant"):
        models = {methods[0]["model"]: methods for methods in grouped(rivals, "model")}
        for methods in models.values():
            table += _standardised([{**row, "baseline": None} for row in methods], "log_ml")
        for model, methods in models.items():
            if model != baseline:
                pairs = zip(methods, models[baseline], strict=True)
                table += _standardised([factor_row(row, base) for row, base in pairs], "log_bf")
    return pd.DataFrame(table)


def _standardised(methods: list[Row], quantity: str) -> list[Row]:
    """Each method against the most precise one that can be trusted."""
    reference = min(
        (row for row in methods if row["status"] == "ok"), key=lambda row: row["error"], default=None
    )
    return [
        {
            **labels_of(row),
            "quantity": quantity,
            **{name: row[name] for name in ("model", "baseline", "method")},
            "estimate": row[quantity],
            **{name: row[name] for name in ("error", "status", "reason")},
            "reference": reference and reference["method"],
            "z": math.nan if reference is None or row is reference else _z(row, reference, quantity),
        }
        for row in methods
    ]


def _z(row: Row, other: Row, quantity: str = "log_ml") -> float:
    return (row[quantity] - other[quantity]) / math.hypot(row["error"], other["error"], NEGLIGIBLE / MAX_Z)


def verdict_table(rows: list[Row]) -> pd.DataFrame:
    """Rows say if the model `has_second` implementation, and if the method ran on it: `independent`."""
    verdicts = []
    for methods in grouped(rows, "condition", "participant", "model"):
        trusted = [row for row in methods if row["status"] == "ok"]
        shared = [row for row in trusted if not row["independent"]]
        agree, on_samplers = _agreement(shared)
        normalisation, on_normalisation = _normalisation(
            shared, [row for row in trusted if row["independent"]], methods[0]
        )
        doubted = ", ".join(row["method"] for row in methods if row["status"] == "unreliable")
        left_out = f" Unreliable, and left out: {doubted}." if doubted else ""
        verdicts.append(
            {
                **labels_of(methods[0]),
                "model": methods[0]["model"],
                "samplers_agree": agree,
                "normalisation": normalisation,
                "verdict": f"{on_samplers} {on_normalisation}{left_out}",
            }
        )
    return pd.DataFrame(verdicts).astype({"samplers_agree": "boolean"})


def _clash(pairs: list[tuple[Row, Row]]) -> str | None:
    first, second = max(pairs, key=lambda pair: abs(_z(*pair)))
    if abs(_z(first, second)) <= MAX_Z:
        return None
    gap = abs(first["log_ml"] - second["log_ml"])
    return (
        f"{first['method']} and {second['method']} differ by {gap:.3g} ({abs(_z(first, second)):.0f} errors)"
    )


def _agreement(shared: list[Row]) -> tuple[bool | None, str]:
    if len(shared) < 2:
        return None, "Fewer than two samplers gave a reliable value, so none is confirmed."
    from_modes = [row for row in shared if row["method"] != FROM_PRIOR]
    pairs = [(row, other) for row in shared if row["method"] == FROM_PRIOR for other in from_modes]
    if pairs and (clash := _clash(pairs)):
        return False, (
            f"The samplers disagree: {clash}. Only {FROM_PRIOR} does not start from the modes that the "
            "search found, so agreement among the others shows little. The lower value may lack a mode."
        )
    if clash := _clash(list(itertools.combinations(shared, 2))):
        return False, f"The samplers disagree: {clash}. One may have missed a mode."
    return True, f"The {len(shared)} samplers agree."


def _normalisation(shared: list[Row], independent: list[Row], first: Row) -> tuple[str, str]:
    if shared and independent:
        best = min(shared, key=lambda row: row["error"])
        if clash := "; ".join(filter(None, (_clash([(best, row)]) for row in independent))):
            return (
                "failed",
                f"The NumPy likelihood contradicts them: {clash}. A constant or a mode is missing.",
            )
        return "NumPy likelihood", "The normalisation was checked against the NumPy likelihood."
    stated = Normalisation(first["normalisation"])
    if stated in (Normalisation.READ, Normalisation.ESTIMATED):
        return stated.value, f"The normalisation was checked by the {stated}."
    if stated is Normalisation.CONSTRUCTED and not first["has_second"]:
        return stated.value, "The priors are proper, and the probabilities were checked to sum to 1."
    sentence = "The normalisation was not checked: samplers that share a density share its mistakes."
    return Normalisation.NOT_CHECKED.value, sentence
