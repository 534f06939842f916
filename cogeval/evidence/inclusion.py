"""Inclusion Bayes factors: a family of models against all the others."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from cogeval.evidence.comparison import Row, joint_status, labels_of, rivals, summed_over_people
from cogeval.evidence.problem import Estimate


def inclusion_table(
    evidence: pd.DataFrame, families: Mapping[str, Sequence[str]], priors: Mapping[str, float]
) -> pd.DataFrame:
    """Posterior odds over prior odds, on all people of a condition together."""
    table = []
    for rows in rivals(summed_over_people(evidence)):
        for family, members in families.items():
            inside = _averaged([row for row in rows if row["model"] in members], priors)
            factor = inside - _averaged([row for row in rows if row["model"] not in members], priors)
            numbers = {"log_bf": factor.value, "error": factor.error}
            table.append({**labels_of(rows[0]), "family": family, **numbers, **joint_status(rows)})
    return pd.DataFrame(table)


@np.errstate(invalid="ignore")  # an estimate that failed is NaN
def _averaged(rows: list[Row], priors: Mapping[str, float]) -> Estimate:
    """The log marginal likelihood of these models as one, each weighted by its prior probability."""
    total = math.fsum(priors[row["model"]] for row in rows)
    return Estimate.summed(
        [Estimate(row["log_ml"] + math.log(priors[row["model"]] / total), row["error"]) for row in rows]
    )
