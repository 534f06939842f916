"""Calling a CCOBRA model's hooks in CCOBRA's order."""

import json
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd
from ccobra import CCobraModel

from cogeval.core.errors import InputError
from cogeval.prediction.ccobra.notation import plain
from cogeval.prediction.ccobra.records import Records, Row, by_person, quick_items, rows_of
from cogeval.prediction.isolation import blamed, fresh_copy, seeded
from cogeval.prediction.model import Job
from cogeval.prediction.source import Source


class Target(NamedTuple):
    """A column to predict, and the names of the model's methods for it."""

    column: str = "response"
    predict: str = "predict"
    adapt: str | None = "adapt"


@dataclass(frozen=True, eq=False)
class Material:
    """Frames in CCOBRA's columns, each sorted by person and time. `test` has the rows of the job's trials."""

    test: pd.DataFrame
    train: pd.DataFrame | None
    train_fold: dict[Any, int]  # the fold that must not see a training person
    corresponding: bool  # whether `pre_train` follows `start_participant`, or comes before the copy
    person: pd.DataFrame | None = None
    background: pd.DataFrame | None = None
    targets: tuple[Target, ...] = (Target(),)


class Outcome(NamedTuple):
    """One person's predictions, by trial and target, and what the model logged, as JSON."""

    predictions: list[list[Any]]
    logs: list[str]


@dataclass(eq=False)
class Session:
    """Runs batches of people, and keeps what they share for as long as it stays in one process."""

    source: Source
    material: Material
    job: Job

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __call__(self, people: list[int]) -> list[Outcome]:
        self.source.model()
        with self.source.active(), quick_items():
            return [self._run(person) for person in people]

    @cached_property
    def _columns(self) -> list[str]:
        return [target.column for target in self.material.targets]

    @cached_property
    def _test(self) -> list[Row]:
        return rows_of(self.material.test, self._columns)

    @cached_property
    def _training(self) -> dict[Any, Records]:
        return {key: Records(rows) for key, rows in by_person(self.material.train, self._columns).items()}

    @cached_property
    def _earlier(self) -> list[dict[Any, list[Row]]]:
        return [by_person(frame, self._columns) for frame in (self.material.person, self.material.background)]

    @cached_property
    def _trained(self) -> dict[int, Any]:
        return {}

    def _prototype(self, fold: int) -> Any:
        """The model from which the people of a fold get their copies."""
        key = -1 if self.material.corresponding else fold
        if key not in self._trained:
            model = fresh_copy(self.source.model(), self.job.name)
            with (
                seeded(self.job.seed, "fit", key),
                blamed(lambda: f"Model {self.job.name!r} failed in training"),
            ):
                model.setup_environment(self.job.protocol)
                if not self.material.corresponding:
                    self._pre_train(model, fold)
            self._trained.clear()
            self._trained[key] = model
        return self._trained[key]

    def _pre_train(self, model: Any, fold: int) -> None:
        if self.material.train is not None and _defines(model, "pre_train"):
            held = self.material.train_fold
            model.pre_train(
                [records.get() for key, records in self._training.items() if held.get(key) != fold]
            )

    def _run(self, person: int) -> Outcome:
        job, material = self.job, self.material
        start, stop = job.trials.starts[person : person + 2]
        rows, fold = self._test[start:stop], int(job.folds.fold[person])
        identifier, participant = rows[0].cells["id"], job.trials.participants[person]
        model = fresh_copy(self._prototype(fold), job.name)
        with (
            seeded(job.seed, "person", participant),
            blamed(lambda: f"Model {job.name!r}, participant {participant}"),
        ):
            model.start_participant(id=identifier)
            if material.corresponding:
                self._pre_train(model, fold)
            own, background = (earlier.get(identifier, []) for earlier in self._earlier)
            if material.background is not None:
                model.pre_person_background([row.record() for row in background])
            if job.protocol == "loo-coverage":
                return self._leave_each_out(model, rows, start)
            if job.protocol == "coverage" or material.person is not None:
                model.pre_train_person(
                    [row.record() for row in (rows if job.protocol == "coverage" else own)]
                )
            predictions = [self._step(model, row, start + index) for index, row in enumerate(rows)]
            return Outcome(predictions, _end(model, identifier))

    def _leave_each_out(self, model: Any, rows: list[Row], start: int) -> Outcome:
        outcome, records = Outcome([], []), Records(rows)
        for index, row in enumerate(rows):
            current, others = fresh_copy(model, self.job.name), records.get()
            del others[index]
            current.pre_train_person(others)
            outcome.predictions.append(self._step(current, row, start + index))
            outcome.logs.extend(_end(current, row.cells["id"]))
        return outcome

    def _step(self, model: Any, row: Row, index: int) -> list[Any]:
        """Predict every target of a trial and then, under adaption, show the model each."""
        known, revealed = self.job.trials.known.columns, self.job.reveal
        shown = {name: value for name, value in row.aux.items() if name in revealed or name in known}
        try:
            predictions = [
                plain(getattr(model, one.predict)(row.item(), **shown)) for one in self.material.targets
            ]
        except Exception as error:
            hidden = [name for name in row.aux if name not in shown and repr(name) in str(error)]
            hint = (
                f". The column {hidden[0]!r} is hidden from predictions unless `reveal` names it"
                if hidden
                else ""
            )
            where = f"Model {self.job.name!r}, {self.job.trials.where(index)}"
            raise InputError(f"{where}: {type(error).__name__}: {error}{hint}.") from error
        for target in self.material.targets if self.job.protocol == "adaption" else ():
            if target.adapt and _defines(model, target.adapt):
                full = row.full()
                getattr(model, target.adapt)(row.item(), full.pop(target.column), **full)
        return predictions


def _defines(model: Any, hook: str) -> bool:
    """Whether the model has this hook, other than the empty one that it inherits."""
    method = getattr(model, hook, None)
    return method is not None and getattr(method, "__func__", method) is not getattr(CCobraModel, hook, None)


def _end(model: Any, identifier: Any) -> list[str]:
    log: dict[Any, Any] = {}
    model.end_participant(identifier, log)
    return (
        [json.dumps({str(key): value for key, value in log.items()}, default=plain, skipkeys=True)]
        if log
        else []
    )
