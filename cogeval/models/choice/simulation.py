"""Choices drawn from a `Model`, with the outcomes that follow them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.arguments import as_int
from cogeval.core.errors import InputError
from cogeval.core.frames import Tables
from cogeval.core.result import Result
from cogeval.models.cases import PartExperiment
from cogeval.models.choice.arguments import Arguments
from cogeval.models.choice.batches import ROWS
from cogeval.models.choice.columns import Columns, Rows, read_only
from cogeval.models.choice.functions import Arrays, Function
from cogeval.models.choice.predictive import drawn_counts
from cogeval.models.choice.responses import conditions
from cogeval.models.choice.steps import predicted
from cogeval.models.interface import Group, Schedule
from cogeval.prediction.reading import read_trials
from cogeval.prediction.trials import MAX_TRIALS, OUTCOME, Trials, as_numbers

FOLLOWS = (
    "It may have followed the real responses. If so, call it outcome or outcome_<name>, and give"
    " environment=. If not, leave the responses out of the design"
)


class SimulatedTrials(Result):
    """Trials from `simulate`, which every function takes as data, with their `true_parameters`."""

    kind = "simulated_trials"
    title = "Simulated trials"

    @property
    def name(self) -> str:
        """The `dataset` of every result."""
        return self.run["settings"]["dataset"]

    def summary(self) -> str:
        rows = self.frames()["responses"]
        return f"{self.name}: {len(rows)} trials, {rows['participant'].nunique()} people"


class ChoiceExperiment(PartExperiment):
    def __init__(self, model: Arguments, design: Trials, schedule: Schedule) -> None:
        if schedule.trials is not None:
            raise InputError(
                "`trials` is for a GCM. A Model does the trials of its design, which may have a column count."
            )
        if design.multiple:
            raise InputError(f"A Model describes one response a trial, but {design.name} has several.")
        self.name, self.inputs = (
            f"simulated {design.name.removeprefix('simulated ')}",
            {design.name: design.hash},
        )
        self.functions, self.environment = model.functions(), None
        if schedule.environment is not None:
            self.environment = Function.of("environment", schedule.environment, ["trial", "rng"])
        responded = design.responded
        # Simulated trials have a real order, whatever the design's counts.
        design = (
            replace(design, rows=design.rows.assign(trial=design.position + 1))
            if design.counted or not design.ordered
            else design
        )
        design = replace(design, ordered=True, counted=False)
        if schedule.participants is not None:
            design = _for_people(design, as_int(schedule.participants, "participants", maximum=MAX_TRIALS))
        self.columns = Columns(_without_outcomes(design))
        self.columns.withheld |= _absent_outcomes(design)
        # In real data, any hidden column that changes from trial to trial may have followed the response.
        self.shown = Columns(self.columns.trials)
        doubtful = [
            x
            for x in self.columns.trials.extra
            if responded and not (OUTCOME.match(x) or self.columns.describes_design(x))
        ]
        self.shown.after = tuple(name for name in self.columns.after if name not in doubtful)
        self.shown.withheld = self.columns.withheld | dict.fromkeys(doubtful, FOLLOWS)
        model.check_trials(self.columns)
        self.fresh = self.columns.changes(model.restart)
        labels, self.rows = zip(
            *conditions(self.columns, None if model.adapt is None else self.fresh), strict=True
        )
        people = [tuple(design.participants[k] for k in np.unique(design.person[rows])) for rows in self.rows]
        self.groups = list(map(Group, labels, people, map(len, self.rows)))
        self.parts = [model.parts(model.people == "hierarchical")] * len(self.groups)

    @np.errstate(all="ignore")
    def respond(self, group: int, values: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        rows, trials = self.rows[group], self.columns.trials
        _, first, person, sizes = np.unique(trials.person[rows], True, True, True)
        each = {name: values[list(own)].to_numpy(float) for name, own in self.parts[0][0].columns.items()}
        if self.functions.adapt is None and self.environment is None:  # all trials at once
            steps = np.array_split(np.arange(len(rows)), 1 + len(rows) // ROWS)
        else:  # a row is always the same person, should the environment keep a state
            order = np.argsort(-sizes, kind="stable")
            steps = [first[order[sizes[order] > t]] + t for t in range(sizes.max())]
        labels = np.array(trials.options) if (numbers := as_numbers(trials.options)) is None else numbers
        state: Arrays = {}
        found: list[Mapping[str, np.ndarray]] = []
        for step in steps:
            now = Rows(self.columns, rows[step], np.ones(len(step), int))
            own = {name: read_only(x[person[step]]) for name, x in each.items()}
            state = self._restarted(now, own, state)
            answer = predicted(self.functions, now, own, state, strict=True)
            for row in np.flatnonzero(~(answer.total > 1e-300))[:1]:
                empty = [
                    name
                    for name, x in (found[-1] if found else {}).items()
                    if pd.isna(x[row : row + 1]).any()
                ]
                cause = "".join(f". The trial before has no number as its {name}" for name in empty[:1])
                raise self.functions.predict.fault(now, answer.complaint(row) + cause, row)
            chosen = drawn_counts(answer.offered[..., None], now.repeats, rng)[..., 0]
            given = {"chosen": chosen, "response": labels[chosen.argmax(axis=1), None]}
            given |= self._outcomes(replace(now, given=given), rng)
            state = self.functions.adapted(
                replace(now, columns=self.shown, given=given), own, state, strict=True
            )
            outcomes = {name: x[:, 0] for name, x in given.items() if OUTCOME.match(name)}
            found.append({"response": np.array(trials.options)[chosen.argmax(axis=1)], **outcomes})
        if any(step.keys() != found[0].keys() for step in found):
            raise InputError("environment must return the same columns on every trial.")
        places = np.argsort(np.concatenate(steps))
        new = {name: np.concatenate([step[name] for step in found])[places] for name in found[0]}
        return self._frame.iloc[rows].assign(**new)

    def data(self, responses: pd.DataFrame) -> Trials:
        domain = self.columns.trials.domain
        return read_trials(responses, {}, None, self.name, [domain] if domain else [])

    def result(self, tables: Tables, run: Mapping[str, Any]) -> Result:
        return SimulatedTrials(tables, {**run, "inputs": self.inputs})

    @cached_property
    def _frame(self) -> pd.DataFrame:
        return replace(self.columns.trials, responded=True).tidy()

    def _restarted(self, now: Rows, values: Arrays, state: Arrays) -> Arrays:
        fresh = self.fresh[now.at] | (self.functions.adapt is None)
        state = {key: x[: now.count] for key, x in state.items()}
        if not fresh.any():
            return state
        initial = self.functions.initial(now, values, strict=True)
        return (
            initial
            if fresh.all()
            else {key: np.where(fresh, x.T, state[key].T).T for key, x in initial.items()}
        )

    def _outcomes(self, now: Rows, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """What the environment returns, and what follows from the options' outcomes."""
        found = self._from_environment(now, rng) if self.environment else {}
        names = [f"outcome_{option}" for option in self.columns.trials.options]
        if any(name in found or name in self.columns.after for name in names):
            absent = np.full((now.count, 1), np.nan)
            paid = np.hstack(
                [found.get(x, now.column(x) if x in self.columns.after else absent) for x in names]
            ).astype(float)
            found["outcomes"] = np.nan_to_num(paid, nan=0.0)
            found.setdefault("outcome", paid[now.column("chosen") > 0][:, None])
        return found

    def _from_environment(self, now: Rows, rng: np.random.Generator) -> dict[str, np.ndarray]:
        assert self.environment is not None
        answer = self.environment(now, {"trial": now.trial(after=True), "rng": rng})
        found: dict[str, np.ndarray] = {}
        options = self.columns.trials.options
        for name, given in (answer if isinstance(answer, Mapping) else {"outcome": answer}).items():
            array = np.asarray(given)
            if name == "outcomes" and array.shape == (now.count, len(options)):
                found |= {
                    f"outcome_{option}": array[:, [k]].astype(float) for k, option in enumerate(options)
                }
            elif not (name == "outcome" or str(name).startswith("outcome_")):
                raise self.environment.fault(
                    now, f"returns {name!r}, but its columns must be outcome or outcome_<name>"
                )
            elif (
                array.shape not in ((), (1,), (now.count,), (now.count, 1)) or array.dtype.kind not in "biufU"
            ):
                cause = f"must return one {name} for each of its {now.count} rows, not {repr(given)[:60]}"
                raise self.environment.fault(now, cause)
            else:
                array = array if array.dtype.kind == "U" else array.astype(float)
                found[name] = np.broadcast_to(array.reshape(-1, 1), (now.count, 1))
        return found


def _for_people(design: Trials, count: int) -> Trials:
    """So many in each condition, where those differ between people."""
    columns = Columns(design)
    between = "condition" in design.extra and columns.changes("condition").sum() == len(design.participants)
    groups = [np.unique(design.person[rows]) for _, rows in conditions(columns, None)] if between else None
    return design.for_people(count, groups)


def _without_outcomes(design: Trials) -> Trials:
    """Outcomes followed somebody else's responses, unless the design says what every option pays."""
    full = design.outcomes is not None and not np.isnan(design.outcomes[design.offered]).any()
    kept = [f"outcome_{option}" for option in design.options] * full
    return replace(design, extra=design.extra[[x for x in design.extra if x in kept or not OUTCOME.match(x)]])


def _absent_outcomes(design: Trials) -> dict[str, str]:
    """Why a model that reads them cannot be simulated."""
    cause = (
        "Simulated responses need outcomes of their own, from environment= or from columns outcome_<option>"
    )
    for row, k in (
        np.argwhere(np.isnan(design.outcomes) & design.offered)[:1] if design.outcomes is not None else ()
    ):
        cause += f", but {design.where(row)} has no outcome_{design.options[k]}"
    return dict.fromkeys(["outcome", "outcomes", *filter(OUTCOME.match, design.extra)], cause)
