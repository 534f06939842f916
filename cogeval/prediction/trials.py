"""Trials of a discrete-choice experiment, coded as integers."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from cogeval.core.errors import InputError
from cogeval.core.hashing import content_hash
from cogeval.core.seeds import derive_seed

SEPARATOR = "|"  # between the options of a trial, a multiple choice's responses, and tied predictions
MULTIPLE = "multiple-choice"
COLUMNS = ("participant", "trial", "task", "options", "response", "response_type")
WRITTEN = ("domain", "written_task", "written_options")  # as a CCOBRA file has them
VERDICTS = ("False", "True")  # the options of a verification
FEATURE = re.compile(r"(dim|feature)[\s_.\-]", re.IGNORECASE)  # how the name of a feature's column starts
OUTCOME = re.compile(r"outcome($|[\s_.\-])", re.IGNORECASE)
MAX_CELLS = 100_000_000  # trials times options
MAX_TRIALS = 10_000_000  # that counts or a design may ask for


@dataclass(frozen=True)
class Mirror:
    """Pairs of tasks that pose one problem in two ways, such as a syllogism with its premises swapped.

    Option `k` of task `t` corresponds to option `option[k]` of task `task[t]`, or -1 if the data lack it.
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
    cues: np.ndarray | None = None  # task, option, cue: such as whether logic or a theory allows the option


class Domain(Protocol):
    """A family of tasks with a notation and a structure of its own."""

    @property
    def name(self) -> str:
        """What CCOBRA calls the domain."""

    def claims(self, domains: Sequence[str], tasks: Sequence[str], responses: Sequence[str]) -> bool:
        """Whether a file with these distinct values is of this domain."""

    def usual_options(self, tasks: Iterable[str], responses: Iterable[str]) -> list[str]:
        """The options of a file that lists none."""

    def translate(
        self, task: str, options: Sequence[str], responses: Sequence[str], verify: bool
    ) -> tuple[str, Sequence[str], Sequence[str]]:
        """The short names of a written task, its options and responses; raises `Malformed`."""

    def verified(self, task: str) -> str:
        """The statement that a task of this short name asks to verify; empty for a choice."""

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
    `response` is -1 and only `chosen` holds them. In a design, `response` is -1 and nothing is `chosen`.
    """

    name: str
    participants: tuple[str, ...]
    tasks: tuple[str, ...]
    options: tuple[str, ...]
    person: np.ndarray
    task: np.ndarray
    response: np.ndarray
    offered: np.ndarray
    chosen: np.ndarray
    rows: pd.DataFrame  # `COLUMNS` and any of `WRITTEN`, as text in categoricals but for `trial`
    known: pd.DataFrame  # what is known before the response, besides the task: `block` and the features
    extra: pd.DataFrame  # `condition`, the outcomes and the file's other columns, hidden from predictions
    own_features: pd.DataFrame | None = None  # the known features that each task fixes, a row for each task
    design: Design = field(default_factory=Design)
    domain: Domain | None = None
    multiple: bool = False
    listed: bool = True  # whether the file gave the options, or they are just the responses that occur
    responded: bool = True  # false for a design
    ordered: bool = True  # false for counts without trial numbers
    counted: bool = False  # whether a row of the file stood for several trials
    header: tuple[str, ...] = ()  # the file's columns, for messages
    notes: tuple[str, ...] = ()

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached, so that the same trials always look the same to a checkpoint."""
        return {one.name: getattr(self, one.name) for one in fields(self)}

    def __len__(self) -> int:
        return len(self.person)

    def __repr__(self) -> str:
        sizes = f"{len(self.participants)} people, {len(self.tasks)} tasks, {len(self.options)} options"
        what = (
            f"{len(self)} trials" if self.responded else f"a design of {len(self)} trials without responses"
        )
        return "\n".join([f"{self.name}: {what}, {sizes}", *self.notes])

    @property
    def features(self) -> np.ndarray | None:
        """A row of numbers for each task, if there are any."""
        return self.design.features

    @cached_property
    def outcomes(self) -> np.ndarray | None:
        """What each option paid or would have paid on each trial, if the file says; NaN where it does not."""
        names = [f"outcome_{option}" for option in self.options]
        return self.extra.reindex(columns=names).to_numpy(float) if set(names) & set(self.extra) else None

    @cached_property
    def hash(self) -> str:
        """A digest of the trials, whatever the layout of their file."""
        labels = (self.participants, self.tasks, self.options)
        columns = {name: self.known[name] for name in self.known if name not in self.design.feature_names}
        columns |= {name: self.extra[name] for name in self.extra if OUTCOME.match(name)}
        more = [(name, _values(columns[name])) for name in sorted(columns)]
        return content_hash(labels, self.person, self.task, self.offered, self.chosen, self.features, *more)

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

    def require_responses(self) -> None:
        """Refuse a design, which may be data whose column of responses has another name."""
        if not self.responded:
            raise InputError(f"{self.name} is a design, but this needs data. {no_responses(self.header)}")

    def frame(self) -> pd.DataFrame:
        """What `tidy` gives, with its text still in categoricals.

        Trials from counts have a `count` of 1, and unordered ones no `trial`, so that they read back alike.
        """
        rows = self.rows.drop(columns=["trial"] * (not self.ordered) + ["response"] * (not self.responded))
        if self.counted or not self.ordered:
            rows = rows.assign(count=1)
        return pd.concat([rows, self.known, self.extra], axis=1)

    def tidy(self) -> pd.DataFrame:
        """A flat frame with a row for each trial, which `read_trials` reads back."""
        frame = self.frame()
        return frame.astype(
            {name: object for name in frame if not pd.api.types.is_numeric_dtype(frame[name])}
        )

    def take(self, rows: Any) -> "Trials":
        """The trials at these positions, or of a mask, and their people. Tasks and options all stay."""
        rows = np.arange(len(self))[rows]
        rows = rows[np.argsort(self.person[rows], kind="stable")]
        present, person = np.unique(self.person[rows], return_inverse=True)
        return self._dealt(rows, person, [self.participants[one] for one in present])

    def for_people(self, count: int, groups: Sequence[np.ndarray] | None = None) -> "Trials":
        """A design for people named 1, 2, ..., who take the present people's trials in turn.

        Each of `groups` of present people gives `count` new ones. The design has no `outcome`, which
        followed somebody else's response.
        """
        own = [
            np.resize(group, min(count, MAX_TRIALS + 1))
            for group in groups or [np.arange(len(self.participants))]
        ]
        sources = np.concatenate(own)
        sizes = np.diff(self.starts)[sources]
        total = int(sizes.sum())
        if not 0 < total <= MAX_TRIALS:
            raise InputError(
                f"{count} people would do {total:,} trials, but a design has 1 to {MAX_TRIALS:,}."
            )
        _check_cells(self.name, total, len(self.options))
        design = replace(
            self,
            response=np.full(len(self), -1),
            chosen=np.zeros_like(self.chosen),
            rows=self.rows.assign(
                response=pd.Categorical.from_codes(np.zeros(len(self), int), pd.Index([""]))
            ),
            extra=self.extra.drop(columns="outcome", errors="ignore"),
            responded=False,
        )
        rows = np.arange(total) + (self.starts[sources] - sizes.cumsum() + sizes).repeat(sizes)
        names = [str(one + 1) for one in range(len(sources))]
        return design._dealt(rows, np.arange(len(sources)).repeat(sizes), names)

    def shuffled(self, seed: int) -> "Trials":
        """Each person's trials in a random order, and numbered anew, since a number may betray its row."""
        orders = [
            start + np.random.default_rng(derive_seed(seed, "order", name)).permutation(size)
            for name, start, size in zip(self.participants, self.starts, np.diff(self.starts), strict=False)
        ]
        mixed = self._dealt(np.concatenate(orders), self.person, self.participants)
        return replace(mixed, rows=mixed.rows.assign(trial=self.position + 1))

    def _dealt(self, rows: np.ndarray, person: np.ndarray, participants: Sequence[str]) -> "Trials":
        """The trials at `rows`, as those of other people. `person` is sorted."""
        arrays = {name: getattr(self, name)[rows] for name in ("task", "response", "offered", "chosen")}
        frames = {
            name: getattr(self, name).take(rows).reset_index(drop=True) for name in ("rows", "known", "extra")
        }
        frames["rows"]["participant"] = pd.Categorical.from_codes(person, pd.Index(participants))
        return replace(self, participants=tuple(participants), person=person, **arrays, **frames)

    def as_patterns(self, people: np.ndarray | None = None) -> tuple["Trials", np.ndarray]:
        """Multiple choices as single choices among combinations of options, and each one's members.

        The combinations are the lone options and those given by `people` (a mask; by default everyone).
        Any other response counts as the nearest of them.
        """
        given = self.chosen if people is None else self.chosen[people[self.person]]
        members = np.unique(np.vstack([given, np.eye(len(self.options), dtype=bool)]), axis=0)
        offered = ~(~self.offered @ members.T)
        agreement = (2.0 * self.chosen - 1) @ members.T
        response = np.where(offered, agreement, -np.inf).argmax(axis=1)
        names = tuple(SEPARATOR.join(np.array(self.options)[row]) for row in members)
        cues = self.design.cues
        if cues is not None:
            cues = (members / members.sum(axis=1, keepdims=True)) @ cues
        single = replace(
            self,
            options=names,
            response=response,
            offered=offered,
            chosen=response[:, None] == np.arange(len(members)),
            design=replace(self.design, mirror=None, cues=cues),
            multiple=False,
        )
        return single, members


def no_responses(header: Sequence[str]) -> str:
    """What to tell someone whose data were taken for a design."""
    return (
        f"It has no responses in a column 'response'; its columns are: {', '.join(header)}. "
        "If one holds them, rename it, or name it with read_trials(..., response=)."
    )


def options_in(rows: pd.DataFrame) -> set[str]:
    """Every option that some row offers."""
    return {one for listed in rows["options"].unique() for one in listed.split(SEPARATOR)}


def as_numbers(labels: Iterable[str]) -> np.ndarray | None:
    """The numbers that the labels spell, if they all do."""
    numbers = pd.to_numeric(np.array(list(labels), object), errors="coerce").astype(float)
    return numbers if np.isfinite(numbers).all() else None


def natural_order(names: Iterable[str]) -> list[str]:
    """Names sorted so that 2 comes before 10."""
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda run: run[0].zfill(20), name), name))


def code_trials(
    rows: pd.DataFrame,
    name: str,
    *,
    domain: Domain | None = None,
    known: pd.DataFrame | None = None,
    extra: pd.DataFrame | None = None,
    listed: bool = True,
    notes: Sequence[str] = (),
) -> Trials:
    """Trials from checked `COLUMNS`, in any order of rows. `known` and `extra` have the same rows."""
    order = natural_order if domain is None else domain.order
    rows = rows.astype({column: "category" for column in rows if column != "trial"})
    for column, sort in (("participant", natural_order), ("task", order)):
        used = rows[column].cat.remove_unused_categories()
        rows[column] = used.cat.reorder_categories(sort(used.cat.categories.tolist()))
    by_time = np.lexsort((rows["trial"], rows["participant"].cat.codes))

    def in_order(frame: pd.DataFrame | None) -> pd.DataFrame:
        return (
            pd.DataFrame(index=range(len(by_time)))
            if frame is None
            else frame.iloc[by_time].reset_index(drop=True)
        )

    rows = in_order(rows[[column for column in COLUMNS + WRITTEN if column in rows]])
    tasks = tuple(rows["task"].cat.categories)
    options = tuple(order(options_in(rows)))
    if (numbers := as_numbers(options)) is not None:  # such as ratings from -2 to 2
        options = tuple(options[k] for k in np.argsort(numbers, kind="stable"))
    _check_cells(name, len(rows), len(options))
    chosen = _indicators(rows["response"], options)
    multiple = bool((rows["response_type"] == MULTIPLE).any())
    design = Design() if domain is None else domain.design(tasks, options)
    task, known, responded = rows["task"].cat.codes.to_numpy(np.intp), in_order(known), bool(chosen.any())
    if (features := _task_features(known, task, tasks)) is not None:
        design = replace(design, features=features.to_numpy(float), feature_names=tuple(features.columns))
    return Trials(
        name=name,
        participants=tuple(rows["participant"].cat.categories),
        tasks=tasks,
        options=options,
        person=rows["participant"].cat.codes.to_numpy(np.intp),
        task=task,
        response=chosen.argmax(axis=1) if responded and not multiple else np.full(len(rows), -1),
        offered=_indicators(rows["options"], options),
        chosen=chosen,
        rows=rows,
        known=known,
        extra=in_order(extra),
        own_features=features,
        design=design,
        domain=domain,
        multiple=multiple,
        listed=listed,
        responded=responded,
        notes=tuple(notes),
    )


def _check_cells(name: str, trials: int, options: int) -> None:
    if trials * options > MAX_CELLS:
        raise InputError(
            f"{name} has {options} different options in {trials} trials, above the limit of "
            f"{MAX_CELLS:,} for their product. Give options that mean the same the same name."
        )


def _task_features(known: pd.DataFrame, task: np.ndarray, tasks: Sequence[str]) -> pd.DataFrame | None:
    """The features that have one value for each task."""
    example = np.empty(len(tasks), np.intp)
    example[task] = np.arange(len(task))
    columns = {name: known[name].to_numpy() for name in known if FEATURE.match(name)}
    fixed = {name: each[example] for name, each in columns.items() if (each[example][task] == each).all()}
    return pd.DataFrame(fixed, index=pd.Index(tasks, dtype=object)) if fixed else None


def _values(column: pd.Series) -> np.ndarray:
    """A column's content, whatever type holds it."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float) + 0.0  # without negative zeros
    return column.astype(object).fillna("").to_numpy(object)


def _indicators(lists: pd.Series, options: Sequence[str]) -> np.ndarray:
    """Which of `options` each entry of a categorical names."""
    index = {option: k for k, option in enumerate(options)}
    table = np.zeros((len(lists.cat.categories), len(options)), bool)
    for row, listed in zip(table, lists.cat.categories, strict=True):
        row[[index[one] for one in listed.split(SEPARATOR) if one in index]] = True
    return table[lists.cat.codes.to_numpy()]
