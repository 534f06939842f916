"""Tables of predictions as models: looked up once for each task, whoever does it."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from cogeval.core.errors import InputError
from cogeval.prediction.answers import Answers
from cogeval.prediction.choices import distinct_rows
from cogeval.prediction.model import Job, Predictions
from cogeval.prediction.reading import NAMES
from cogeval.prediction.trials import SEPARATOR
from cogeval.reading.files import Table, read_table
from cogeval.reading.table import cell_text

TASK_COLUMNS = ("task", "stimulus", "syllogism")
OPTION_COLUMNS = ("prediction", "option", "response")


def guess_where(silent: np.ndarray, probabilities: np.ndarray, job: Job) -> Predictions:
    """Predictions that fall back on guessing for the trials that a table does not cover, and say so."""
    tested = job.folds.tested[job.trials.person]
    if silent[tested].all():
        raise InputError(f"Model {job.name!r} has a prediction for none of the trials of {job.trials.name}.")
    probabilities[silent] = job.trials.guess[silent]
    count = silent[tested].sum()
    return Predictions(
        probabilities, note=f"It guesses on {count} trials that it does not cover." if count else None
    )


class LookUp:
    """Answers, as `predict` would give them, by task or by (participant, trial)."""

    kind = "model"
    takes_multiple = True

    def __init__(self, entries: Mapping[Any, Any], by_trial: bool = False) -> None:
        self.entries = dict(entries) if by_trial else {cell_text(task): one for task, one in entries.items()}
        self.by_trial = by_trial

    def predict_all(self, job: Job) -> Predictions:
        trials, answers = job.trials, Answers(job)
        if self.by_trial and (trials.counted or not trials.ordered):
            raise InputError(f"Model {job.name!r} predicts numbered trials, but {trials.name} has counts.")
        if self.by_trial:
            kinds = first = np.arange(len(trials))
            keys: list[Any] = list(zip(trials.rows["participant"], trials.rows["trial"], strict=True))
        else:
            kinds, first = distinct_rows([trials.task, trials.rows["options"].cat.codes.to_numpy()])
            keys = [trials.tasks[task] for task in trials.task[first]]
        table = np.zeros((len(keys), len(trials.options)))
        for index, (key, row) in enumerate(zip(keys, first.tolist(), strict=True)):
            if key in self.entries:
                table[index] = answers.probabilities(_parted(self.entries[key], answers.options(row)), row)
        silent = np.array([key not in self.entries for key in keys])
        return guess_where(silent[kinds], table[kinds], job)


def _parted(answer: Any, options: Mapping[str, int]) -> Any:
    """Several options in one cell, parted by | or, as in tables for CCOBRA, by semicolons or spaces."""
    cells = [answer] if isinstance(answer, str) else answer
    if not isinstance(cells, list) or not all(isinstance(cell, str) for cell in cells):
        return answer
    names = [name.strip() for cell in cells for name in cell.split(SEPARATOR)]
    parts = {name: re.split(r"[;\s]+", name) for name in names if name not in options}
    parts = {name: each for name, each in parts.items() if set(each) <= set(options)}
    return [part for name in names for part in parts.get(name, [name])]


def read_lookup(source: Any) -> LookUp:
    """A table with a `prediction` column, and perhaps `probability`; or with a column for each option."""
    roles = TASK_COLUMNS, OPTION_COLUMNS, NAMES["participant"], NAMES["trial"], ("probability",)
    table = read_table(source, expected=[name for names in roles for name in names])
    task, option, person, trial, probability = (
        next(filter(None, map(table.find, names)), None) for names in roles
    )
    if person == table.find("id") and not trial:  # then it numbers the rows
        person = None
    if person and option and option == table.find("response") and not probability:
        raise InputError(
            f"{table.name} has people's responses, but no column 'prediction'. It has: "
            f"{', '.join(table.columns)}."
        )
    if person:
        keys: list[Any] = list(zip(table.text(person), table.numbers(trial or "trial"), strict=True))
    else:
        keys = list(table.text(task or "task"))
    entries: dict[Any, Any] = {}
    if option and not probability:
        for key, name in zip(keys, table.text(option), strict=True):
            entries.setdefault(key, []).append(name)
    elif option:
        _add_probabilities(entries, table, keys, table.text(option), "probability")
    else:
        labels = {task, person, trial}
        for column in (column for column in table.columns if column not in labels):
            _add_probabilities(entries, table, keys, [column] * len(keys), column)
    return LookUp(entries, by_trial=person is not None)


def _add_probabilities(
    entries: dict[Any, Any], table: Table, keys: list[Any], names: Any, column: str
) -> None:
    for row, (key, name, value) in enumerate(zip(keys, names, table.numbers(column, minimum=0), strict=True)):
        if name in entries.setdefault(key, {}):
            raise table.error(row, column, f"the probability of {name!r} for {key!r} is given a second time")
        entries[key][name] = float(value)
