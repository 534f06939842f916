"""Marginal likelihoods of rival models for each person or condition, and the results built on them."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any

import pandas as pd

from cogeval.core.errors import InputError
from cogeval.core.seeds import derive_seed
from cogeval.evidence.comparison import Row, aligned, flagged, rivals, rows_of
from cogeval.evidence.methods import METHODS, estimate, estimate_or_retry, is_independent
from cogeval.evidence.problem import Doubt, Estimate, NotApplicableError, Problem, Settings
from cogeval.evidence.results import Evidence, Validation, evidence_row
from cogeval.evidence.validation import NOT_APPLICABLE, validation_table, verdict_table
from cogeval.models.interface import Applied, CognitiveModel
from cogeval.run.pace import portion
from cogeval.workflow.running import Models, Run


@dataclass(frozen=True)
class Rivals:
    applied: Sequence[Applied]
    settings: Settings
    run: Run
    same_data: bool = False  # the user's word that all describe the same observations

    @classmethod
    def of(cls, models: Models, settings: Settings, run: Run, same_data: bool = False) -> "Rivals":
        """Refused now if they could not be compared."""
        found = cls(run.apply(models, settings.tolerance), settings, run, same_data)
        if len(models) > 1:
            found.check()
        return found

    @cached_property
    def problems(self) -> list[list[Problem]]:
        """For each model, one for each case, holding its other parts."""
        vouched: dict[str, Any] = {"observations": None} if self.same_data else {}
        parts = [[case.problems() for case in one.cases] for one in self.applied]
        return [[replace(first, others=tuple(rest), **vouched) for first, *rest in own] for own in parts]

    def check(self) -> None:
        """Refuse, before any work is done, rivals that could not be compared."""
        outlines = [[evidence_row(problem, "", Estimate(0.0)) for problem in own] for own in self.problems]
        list(rivals(aligned([pd.DataFrame(rows) for rows in outlines])))

    def evidence(self, method: str | None) -> list[pd.DataFrame]:
        """Each model's table, by the method or else by the model's default one."""
        items = [[(problem, method or problem.method) for problem in own] for own in self.problems]
        return [flagged(pd.DataFrame(rows)) for rows in self._rows(items, validating=False)]

    def record(self, method: str | None, **settings: Any) -> dict[str, Any]:
        methods = list(dict.fromkeys(method or own[0].method for own in self.problems))
        settings = {"method": "/".join(methods), **asdict(self.settings), **settings}
        return self._record(methods, settings)

    def _record(self, methods: Sequence[str], settings: Mapping[str, Any]) -> dict[str, Any]:
        """A note is said once, also if its numbers differ between people."""
        record = self.run.record(self.applied, methods, **settings)
        for own in self.problems:
            alike: dict[str, dict[str, Any]] = {}
            for problem in own:
                for note in problem.notes:
                    notes = alike.setdefault(re.sub(r"(?<= )-?\d[\d.e+-]*", "", note), {})
                    notes.setdefault(note, problem.labels.get("participant"))
            for notes in alike.values():
                (note, person), *others = notes.items()
                whose = f" That is for participant {person}; the others' numbers differ."
                said = [note + whose] if others and person else list(notes)
                record["notes"] += [note for note in said if note not in record["notes"]]
        return record

    def validation(self, methods: Sequence[str], baseline: str) -> Validation:
        """By these methods, or if there are none, by all that suit one of the models."""
        suited = [one.model.checked_by or METHODS for one in self.applied]
        methods = methods or [method for method in METHODS if any(method in own for own in suited)]
        items = [[(problem, method) for problem in own for method in methods] for own in self.problems]
        rows = rows_of(aligned([pd.DataFrame(rows) for rows in self._rows(items, validating=True)]))
        evidence = pd.DataFrame(rows).drop(columns=["independent", "has_second"])
        tables = {"validation": validation_table(rows, baseline), "verdict": verdict_table(rows)}
        tables["evidence"] = evidence[evidence["status"] != NOT_APPLICABLE]
        factors = tables["validation"].query("quantity == 'log_bf' and status != @NOT_APPLICABLE")
        if len(factors):
            factors = factors.drop(columns=["quantity", "reference", "z"])
            tables["bayes_factors"] = factors.rename(columns={"estimate": "log_bf"})
        settings = {"methods": methods, "baseline": baseline, **asdict(self.settings)}
        return Validation(tables, self._record(methods, settings))

    def _rows(self, items: list[list[tuple[Problem, str]]], *, validating: bool) -> list[list[Row]]:
        work = partial(_row, self.settings, self.run.seed, validating)
        return self.run.each(work, list(zip(self.applied, items, strict=True)), "Marginal likelihoods")


def _row(settings: Settings, seed: int, validating: bool, item: tuple[Problem, str]) -> Row:
    """`validate` shows each method as it is, and a row that says why where one does not apply."""
    problem, method = item
    seed = derive_seed(seed, problem.model, method, *map(problem.labels.get, ("condition", "participant")))
    checked = problem.check() if problem.check else Estimate(0.0)
    if not validating:
        with portion() as allowance:
            method, found = estimate_or_retry(problem, method, settings, seed)
        if Doubt.IMPOSSIBLE in found.reasons:
            raise InputError(f"{problem.model} has no parameters, and gives the data no probability.")
        return evidence_row(problem, method, found + checked, allowance.cut_short)
    marks = {"independent": is_independent(problem, method), "has_second": problem.grid is not None}
    try:
        with portion() as allowance:
            found = estimate(problem, method, settings, seed)
        return evidence_row(problem, method, found + checked, allowance.cut_short) | marks
    except NotApplicableError as error:
        absent = Estimate(math.nan, math.nan, (str(error),))
        return evidence_row(problem, method, absent) | {"status": NOT_APPLICABLE} | marks


def quickest(method: str | None, models: Iterable[tuple[CognitiveModel, Any]]) -> str | None:
    """The given method, or one that beats the default for all these models."""
    found = {method or model.quickest(data) for model, data in models}
    return found.pop() if len(found) == 1 else None


def joined_results(
    named: Sequence[tuple[str | None, Any]], same_data: bool
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Finished results as one table and one run record."""
    for _, result in named:
        if not isinstance(result, Evidence):
            raise InputError(
                f"Expected a result of marginal_likelihood or bridge_sampler, not a {type(result).__name__}."
            )
    names = [name or result.tidy()["model"][0] for name, result in named]
    names = [f"{name} ({k + 1})" if names.count(name) > 1 else name for k, name in enumerate(names)]
    results = dict(zip(names, (result for _, result in named), strict=True))
    runs: Mapping[str, Any] = {name: result.run for name, result in results.items()}
    seeds = {run["seed"] for run in runs.values()}
    run = {
        "seed": seeds.pop() if len(seeds) == 1 else None,
        "settings": {"runs": {name: {"seed": run["seed"], **run["settings"]} for name, run in runs.items()}},
        **{
            key: {k: v for run in runs.values() for k, v in run.get(key, {}).items()}
            for key in ("inputs", "software")
        },
        "notes": list(dict.fromkeys(note for run in runs.values() for note in run.get("notes", []))),
    }
    vouched = {"data_hash": None} if same_data else {}
    return aligned([result.tidy().assign(model=name, **vouched) for name, result in results.items()]), run
