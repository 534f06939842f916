"""Trials as a model's functions see them: columns with a row for each trial and set of parameter values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.errors import InputError
from cogeval.prediction.trials import OUTCOME, Trials, as_numbers

OWN = ("position", "offered", "chosen", "outcomes")
OF_RESPONSE = ("response", "chosen", "outcomes")


class UnknownColumnError(InputError, AttributeError):
    """Its message goes on from the name of the function."""


class Text(np.ndarray):
    """NumPy would find text unequal to every number, and so hide the mistake of comparing them."""

    def __eq__(self, other: object) -> Any:
        if self.dtype.kind == "U" and np.asarray(other).dtype.kind in "biuf":
            raise TypeError(f"a column of text, such as {str(self.flat[0])!r}, is compared with a number")
        return np.asarray(self) == other

    def __ne__(self, other: object) -> Any:
        return ~(self == other)

    def __array_wrap__(self, array: np.ndarray, *_: Any, **__: Any) -> Any:
        return np.asarray(array)


class Trial:
    """`trial.NAME`, or `trial["NAME"]`, is a column: rows x 1, or rows x options."""

    __slots__ = ("_lookup",)

    def __init__(self, lookup: Callable[[str], np.ndarray]) -> None:
        self._lookup = lookup

    def __getattr__(self, name: str) -> np.ndarray:
        return self._lookup(name)

    def __getitem__(self, name: str) -> np.ndarray:
        return self._lookup(name)


class Columns:
    """What is known `before` a response, and what only `after` it."""

    def __init__(self, trials: Trials, reveal: Sequence[str] = ()) -> None:
        self.trials, self.always_offered = trials, bool(trials.offered.all())
        self.has_order = trials.ordered and not trials.counted  # runs of like responses are no real order
        self.before = (
            "task",
            *["position"] * self.has_order,
            "offered",
            *trials.known,
            *(x for x in reveal if x in trials.extra),
        )
        self.after = ("response", "chosen", *["outcomes"] * (trials.outcomes is not None), *trials.extra)
        # Why some columns are absent.
        self.withheld = {"position": "Counts do not tell the order of the trials"}
        self._tables: dict[str, tuple[np.ndarray, np.ndarray | None]] = {}

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_tables": {}}

    def table(self, name: str) -> tuple[np.ndarray, np.ndarray | None]:
        """Width x trials; or for text, 1 x labels with each trial's code."""
        if name not in self._tables:
            self._tables[name] = self._table(name)
        return self._tables[name]

    def _table(self, name: str) -> tuple[np.ndarray, np.ndarray | None]:
        trials = self.trials
        if name == "response" and (numbers := as_numbers(trials.options)) is not None:
            return numbers[trials.response][None], None
        if name in ("task", "response"):
            return np.array([trials.tasks if name == "task" else trials.options], str), getattr(trials, name)
        if name in ("offered", "chosen", "outcomes"):
            return np.nan_to_num(np.array(getattr(trials, name).T, float, order="C"), nan=0.0), None
        if name == "position":
            return trials.position[None] + 1, None
        column = trials.known[name] if name in trials.known else trials.extra[name]
        if pd.api.types.is_numeric_dtype(column):
            return column.to_numpy(float)[None], None
        codes, labels = pd.factorize(column)
        return np.array([[*labels, ""]], str), codes

    def codes(self, name: str) -> np.ndarray:
        """Numbers that are equal where the column is."""
        table, codes = self.table(name)
        return pd.factorize(table[0])[0] if codes is None else codes

    def changes(self, name: str | None) -> np.ndarray:
        """Whether each trial is a person's first, or has another value in the column than the one before."""
        codes = self.trials.person if name in (None, "participant") else self.codes(str(name))
        return (self.trials.position == 0) | (np.diff(codes, prepend=-2) != 0)

    def describes_design(self, name: str) -> bool:
        """Whether the column is known before the response, or says the same of all of a person's trials."""
        if name in OF_RESPONSE or OUTCOME.match(name) or name == "offered":
            return False
        if name in (*self.before, "participant") or (name == "condition" and name in self.after):
            return True
        return name in self.after and self.changes(name).sum() == len(self.trials.participants)


@dataclass(eq=False)
class Rows:
    """The trials `at`, each repeated. `given` columns, such as simulated ones, replace those of the data."""

    columns: Columns
    at: np.ndarray
    repeats: np.ndarray
    given: Mapping[str, np.ndarray] = field(default_factory=dict)
    read: set[str] = field(default_factory=set)  # by a function, before the response

    def __post_init__(self) -> None:
        self.count = int(self.repeats.sum())
        self._cache = {name: read_only(values) for name, values in self.given.items()}

    def column(self, name: str) -> np.ndarray:
        """In Fortran order, which makes sums over few options several times faster."""
        if name == "offered" and self.columns.always_offered:
            return _ones(self.count, len(self.columns.trials.options))
        if name not in self._cache:
            table, codes = self.columns.table(name)
            own = table[:, self.at if codes is None else codes[self.at]]
            self._cache[name] = read_only(own.repeat(self.repeats, axis=1).T)
        return self._cache[name]

    def trial(self, *, after: bool) -> Trial:
        def lookup(name: str) -> np.ndarray:
            if name in OWN and name in self.columns.trials.extra:
                raise UnknownColumnError(
                    f"reads {name!r}, which is both cogeval's and a column of the data. Rename that"
                )
            if name in self.columns.before:
                self.read.add(name)
            elif not after or (name not in self.columns.after and name not in self.given):
                raise UnknownColumnError(self._absence(name, after))
            return found.view(Text) if (found := self.column(name)).dtype.kind == "U" else found

        return Trial(lookup)

    def take(self, rows: np.ndarray) -> "Rows":
        given = {name: values[rows] for name, values in self.given.items()}
        return Rows(self.columns, self.at.repeat(self.repeats)[rows], np.ones(len(rows), int), given)

    def where(self, row: int = 0) -> str:
        return self.columns.trials.where(int(self.at.repeat(self.repeats)[row]))

    def _absence(self, name: str, after: bool) -> str:
        columns, is_outcome = self.columns, bool(OUTCOME.match(str(name))) or name == "outcomes"
        if not after and (is_outcome or name in OF_RESPONSE):
            return f"reads the column {name!r}, which is hidden until the response is given. Use it in adapt"
        if name in columns.withheld:
            return f"reads the column {name!r}. {columns.withheld[name]}"
        known = ", ".join(dict.fromkeys([*columns.before, *([*columns.after, *self.given] if after else [])]))
        if name in columns.after:
            remedy = f"If people knew it beforehand, call it feature_{name}"
            return f"reads the column {name!r}, which is hidden from it. It sees: {known}. {remedy}"
        remedy = ". Simulated data have outcomes only from environment= or from outcome_<option>" * is_outcome
        return f"reads the column {name!r}, but {columns.trials.name} has none. There are: {known}{remedy}"


@lru_cache(maxsize=1)
def _ones(*shape: int) -> np.ndarray:
    return read_only(np.ones(shape, order="F"))


def read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view
