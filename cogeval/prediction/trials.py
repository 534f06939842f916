"""Trials of a discrete-choice experiment, coded as integers."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from cogeval.core.errors import InputError

SEPARATOR = "|"  # between the options of a trial, a multiple choice's responses, and tied predictions
MULTIPLE = "multiple-choice"
COLUMNS = ("participant", "trial", "task", "options", "response", "response_type")
MAX_CELLS = 200_000_000  # trials times options


@dataclass(frozen=True)
class Mirror:
    """Pairs of tasks that pose one problem in two ways, such as a syllogism with its premises swapped.

    Option `k` of task `t` corresponds to option `option[k]` of task `task[t]`, which is -1 if not in the data.
    """

    task: np.ndarray
    option: np.ndarray


@dataclass(frozen=True)
class Design:
    """What is known of the tasks before anyone responds. Arrays have a row for each task."""

    features: np.ndarray | None = None
    feature_names: tuple[str, ...] = ()
    mirror: Mirror | None = None
    validity: tuple[str, ...] | None = None


class Domain(Protocol):
    """A family of tasks with a notation and a structure of its own."""

    name: str

    def translate(
        self, task: str, options: Sequence[str], responses: Sequence[str], verify: bool
    ) -> tuple[str, Sequence[str], Sequence[str]]:
        """The short names of a written task, its options and responses; raises `Malformed`."""

    def spell(self, task: str, options: Sequence[str]) -> tuple[str, Sequence[str]]:
        """A task and options in CCOBRA's notation, from their short names."""

    def order(self, names: Iterable[str]) -> list[str]:
        """Tasks, or options, in their customary order."""

    def design(self, tasks: Sequence[str], options: Sequence[str]) -> Design:
        """The structure of these tasks."""

    @property
    def implicit_options(self) -> tuple[str, ...]:
        """Options that files often leave unlisted. One that anybody chose was open to everybody."""


class Malformed(ValueError):
    """A cell that cannot be read. The reader adds the file and row."""

    def __init__(self, column: str, cause: str) -> None:
        super().__init__(cause)
        self.column = column


@dataclass(frozen=True, eq=False, repr=False)
class Trials:
    """People's responses, sorted by person and then by the order in which they were given.

    `person`, `task` and `response` index `participants`, `tasks` and `options`. `offered` and `chosen`
    have a row for each trial and a column for each option. With several responses a trial (`multiple`),
    `response` is -1 and only `chosen` holds them.
    """

    name: str
    hash: str
    participants: tuple[str, ...]
    tasks: tuple[str, ...]
    options: tuple[str, ...]
    person: np.ndarray
    task: np.ndarray
    response: np.ndarray
    offered: np.ndarray
    chosen: np.ndarray
    rows: pd.DataFrame  # `COLUMNS`, as text in categoricals but for `trial`
    extra: pd.DataFrame  # the file's other columns, which predictions do not see
    written: pd.DataFrame | None = None  # task, choices, response and domain as a CCOBRA file has them
    design: Design = field(default_factory=Design)
    domain: Domain | None = None
    multiple: bool = False
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.person)

    def __repr__(self) -> str:
        sizes = f"{len(self.participants)} people, {len(self.tasks)} tasks, {len(self.options)} options"
        return "\n".join([f"{self.name}: {len(self)} trials, {sizes}", *self.notes])

    @property
    def features(self) -> np.ndarray | None:
        """A row of numbers for each task, if there are any."""
        return self.design.features

    @cached_property
    def starts(self) -> np.ndarray:
        """Person `p` has the trials from `starts[p]` up to `starts[p + 1]`."""
        return np.searchsorted(self.person, np.arange(len(self.participants) + 1))

    @cached_property
    def position(self) -> np.ndarray:
        """How many trials the person has done before each one."""
        return np.arange(len(self)) - self.starts[self.person]

    @cached_property
    def guess(self) -> np.ndarray:
        """The probabilities of pure guessing."""
        return self.offered / (2 if self.multiple else self.offered.sum(axis=1, keepdims=True))

    def where(self, row: int) -> str:
        """A trial, named for an error message."""
        return f"participant {self.participants[self.person[row]]}, trial {self.rows['trial'].iloc[row]}"

    def tidy(self) -> pd.DataFrame:
        """A flat frame with a row for each trial, which `read_trials` reads back."""
        parts = [self.rows, self.extra]
        if self.features is not None and self.domain is None:
            parts.insert(1, pd.DataFrame(self.features[self.task], columns=list(self.design.feature_names)))
        frame = pd.concat(parts, axis=1)
        return frame.astype(
            {name: object for name in frame if not pd.api.types.is_numeric_dtype(frame[name])}
        )

    def as_patterns(self) -> tuple["Trials", np.ndarray]:
        """Multiple choices as single choices among the combinations that occur, and each one's members."""
        members, response = np.unique(self.chosen, axis=0, return_inverse=True)
        names = tuple(SEPARATOR.join(np.array(self.options)[row]) for row in members)
        single = replace(
            self,
            options=names,
            response=response,
            offered=~(~self.offered @ members.T),
            chosen=response[:, None] == np.arange(len(members)),
            design=replace(self.design, mirror=None),
            multiple=False,
        )
        return single, members


def natural_order(names: Iterable[str]) -> list[str]:
    """Names sorted so that 2 comes before 10."""
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda run: run[0].zfill(20), name), name))


def code_trials(
    rows: pd.DataFrame,
    name: str,
    *,
    digest: str | None = None,
    domain: Domain | None = None,
    features: pd.DataFrame | None = None,
    extra: pd.DataFrame | None = None,
    written: pd.DataFrame | None = None,
    notes: Sequence[str] = (),
) -> Trials:
    """Trials from checked `COLUMNS`, in any order of rows. `features` is indexed by task."""
    order = natural_order if domain is None else domain.order
    rows = rows.astype({column: "category" for column in COLUMNS if column != "trial"})
    for column, sort in (("participant", natural_order), ("task", order)):
        used = rows[column].cat.remove_unused_categories()
        rows[column] = used.cat.reorder_categories(sort(used.cat.categories.tolist()))
    by_time = np.lexsort((rows["trial"], rows["participant"].cat.codes))

    def in_order(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.iloc[by_time].reset_index(drop=True)

    rows = in_order(rows[list(COLUMNS)])
    tasks = tuple(rows["task"].cat.categories)
    options = tuple(order({one for listed in rows["options"].unique() for one in listed.split(SEPARATOR)}))
    if len(rows) * len(options) > MAX_CELLS:
        raise InputError(
            f"{name} has {len(options)} different options in {len(rows)} trials, above the limit of "
            f"{MAX_CELLS:,} for their product. Give options that mean the same the same name."
        )
    chosen = _indicators(rows["response"], options)
    multiple = bool((rows["response_type"] == MULTIPLE).any())
    design = Design() if domain is None else domain.design(tasks, options)
    if features is not None:
        values = features.loc[list(tasks)].to_numpy(float)
        design = replace(design, features=values, feature_names=tuple(features.columns))
    return Trials(
        name=name,
        hash=digest or hashlib.sha256(pd.util.hash_pandas_object(rows).to_numpy()).hexdigest(),
        participants=tuple(rows["participant"].cat.categories),
        tasks=tasks,
        options=options,
        person=rows["participant"].cat.codes.to_numpy(np.intp),
        task=rows["task"].cat.codes.to_numpy(np.intp),
        response=np.full(len(rows), -1) if multiple else chosen.argmax(axis=1),
        offered=_indicators(rows["options"], options),
        chosen=chosen,
        rows=rows,
        extra=pd.DataFrame(index=rows.index) if extra is None else in_order(extra),
        written=None if written is None else in_order(written),
        design=design,
        domain=domain,
        multiple=multiple,
        notes=tuple(notes),
    )


def _indicators(lists: pd.Series, options: Sequence[str]) -> np.ndarray:
    """Which of `options` each entry of a categorical names."""
    index = {option: k for k, option in enumerate(options)}
    table = np.zeros((len(lists.cat.categories), len(options)), bool)
    for row, listed in zip(table, lists.cat.categories, strict=True):
        row[[index[one] for one in listed.split(SEPARATOR) if one in index]] = True
    return table[lists.cat.codes.to_numpy()]
