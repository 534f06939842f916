"""The results of the evidence functions."""

from collections.abc import Mapping
from typing import Any, Self

import pandas as pd

from cogeval.core.result import Result, printed
from cogeval.evidence.comparison import (
    TIMED_OUT,
    Row,
    bayes_factor_table,
    probability_table,
    summed_over_people,
)
from cogeval.evidence.inclusion import inclusion_table
from cogeval.evidence.problem import Estimate, Normalisation, Problem

DIAGNOSTICS = ("draws", "rhat", "ess", "divergences", "overlap")
_WHO = ("condition", "participant")
_OF_GROUPS = {
    "prevalence": (
        "Prevalence: each model's share of the population, if people differ in their model",
        ("model", "estimate", "error", "conf_low", "conf_high", "exceedance", "protected_exceedance"),
    ),
    "inclusion": ("Log inclusion Bayes factor, on all people together", ("family", "log_bf", "error")),
}


def estimate_columns(method: str, estimate: Estimate) -> Row:
    """The columns of the `evidence` table that follow the labels and the model."""
    return {
        "method": method,
        "log_ml": float(estimate.value),
        "error": float(estimate.error),
        "status": estimate.status,
        "reason": " ".join(estimate.reasons) or None,
        **{name: float(estimate.diagnostics.get(name, "nan")) for name in DIAGNOSTICS},
        "normalisation": Normalisation.NOT_CHECKED.value,
        "improper": None,
        "data_hash": None,
    }


def evidence_row(problem: Problem, method: str, estimate: Estimate, timed_out: bool = False) -> Row:
    """A row of the `evidence` table. `timed_out` is a column only where a time limit stopped something."""
    if timed_out and estimate.reasons:
        estimate = estimate.doubted("It was stopped early, so a longer time_limit may help.")
    return {
        **problem.labels,
        "model": problem.model,
        **estimate_columns(method, estimate),
        "normalisation": problem.normalisation.value,
        "improper": "; ".join(problem.improper) or None,
        "data_hash": problem.observations and str(problem.observations),
        **({TIMED_OUT: True} if timed_out else {}),
    }


class _Estimates(Result):
    def _column(self, name: str) -> Any:
        """One value, or an array of them where the data have several conditions or people."""
        values = self.tidy()[name].to_numpy()
        return values.tolist()[0] if len(values) == 1 else values

    @property
    def status(self) -> Any:
        """Either "ok", or "unreliable" where the error cannot be trusted."""
        return self._column("status")

    @property
    def reason(self) -> Any:
        """Why the value is unreliable, and the remedy."""
        return self._column("reason")

    @property
    def error(self) -> Any:
        """The standard error of the logarithm."""
        return self._column("error")

    def summary(self) -> str:
        reasons = self.tidy()["reason"].dropna().unique()
        lines = [f"Unreliable: {reason}" for reason in reasons[:5]]
        return "\n".join([super().summary(), *lines])


class Evidence(_Estimates):
    """Log marginal likelihoods: one, or one for each condition and person."""

    kind = "evidence"
    title = "Log marginal likelihood"
    shown = ("dataset", *_WHO, "model", "method", "log_ml", "error", "status")

    @property
    def log_ml(self) -> Any:
        return self._column("log_ml")

    def total(self) -> Self:
        """The evidence from all people together, each with parameters of their own."""
        return type(self)({"evidence": summed_over_people(self.tidy())}, self.run)


class BayesFactor(_Estimates):
    """Log Bayes factors of `model` over `baseline`."""

    kind = "bayes_factor"
    title = "Log Bayes factor, model over baseline"
    shown = ("dataset", *_WHO, "model", "baseline", "method", "log_bf", "error", "status")

    @property
    def log_bf(self) -> Any:
        return self._column("log_bf")

    def total(self) -> Self:
        """The Bayes factor from all people together, if one model holds for them all."""
        evidence = summed_over_people(self.tidy("evidence"))
        factors = bayes_factor_table(evidence, self.tidy()["baseline"][0])
        return type(self)({"bayes_factors": factors, "evidence": evidence}, self.run)


class Comparison(_Estimates):
    """Rival models with their Bayes factors and posterior probabilities.

    `status` is that of a row's log ML and Bayes factor; its probability has `probability_status`.
    """

    kind = "comparison"
    title = "Model comparison"
    shown = (*_WHO, "model", "log_ml", "error", "log_bf", "log_bf_error", "probability", "status")

    @classmethod
    def of(cls, evidence: pd.DataFrame, run: Mapping[str, Any]) -> Self:
        """With the `baseline`, `prior_probabilities` and any `families` of the run's settings."""
        settings = run["settings"]
        baseline, priors = settings["baseline"], settings["prior_probabilities"]
        tables = {
            "comparison": probability_table(evidence, baseline, priors),
            "bayes_factors": bayes_factor_table(evidence, baseline),
            "evidence": evidence,
        }
        if _has_several_people(evidence):
            from cogeval.evidence.prevalence import prevalence_table  # SciPy's optimisers are slow to import

            tables["prevalence"] = prevalence_table(evidence)
        if "families" in settings:
            tables["inclusion"] = inclusion_table(evidence, settings["families"], priors)
        return cls(tables, run)

    def _printed(self) -> list[str]:
        parts = super()._printed()
        if _has_several_people(self.tidy("evidence")):
            together = printed(self.total().tidy(), self.shown)
            parts += ["", "All people together, if one model holds for them all", together]
        for name, (title, columns) in _OF_GROUPS.items():
            if name in self.tables:
                table = self.tidy(name)
                parts += ["", title, printed(table.round(6), ("condition", *columns, "status"))]
                # Any doubt about a single estimate is among the main table's reasons.
                if self.tidy()["reason"].isna().all():
                    parts += [f"Unreliable: {reason}" for reason in table["reason"].dropna().unique()[:5]]
        return parts

    def summary(self) -> str:
        table = self.tidy()
        doubted = (table.get("probability_status", table["status"]) != table["status"]).any()
        line = "The probabilities rest on all rivals, so they are unreliable wherever one rival is."
        return "\n".join([super().summary(), *[line] * bool(doubted)])

    def total(self) -> Self:
        """The comparison on all people together, if one model holds for them all."""
        return self.of(summed_over_people(self.tidy("evidence")), self.run)


def _has_several_people(evidence: pd.DataFrame) -> bool:
    """In any one condition."""
    if "participant" not in evidence:
        return False
    own = evidence[evidence["participant"].notna()]
    return bool(own.duplicated([name for name in ("condition", "model") if name in own]).any())


class Validation(Result):
    """Each quantity by every method, and whether the methods agree."""

    kind = "validation"
    title = "Validation across samplers"
    shown = (*_WHO, "quantity", "model", "method", "estimate", "error", "z", "status")

    def summary(self) -> str:
        verdicts: pd.DataFrame = self.tidy("verdict")
        lines = [
            ", ".join(str(row[name]) for name in (*_WHO, "model") if row.get(name)) + f": {row['verdict']}"
            for row in verdicts.head(12).to_dict("records")
        ]
        return "\n".join([super().summary(), *lines])
