"""A user's table, whose columns are taken as text or as numbers only when a reader asks for them."""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.arguments import R_MISSING_INTEGER
from cogeval.core.errors import InputError

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: a decimal, or a thousand?
_NO_NUMBER = {"na", "nan", "n/a", "#n/a", "null", "none", ".", "-"}
_GAP = r"[\s_.\-]+"


def header_key(name: str) -> str:
    """A column name without regard to case or to how its words are parted."""
    return re.sub(_GAP, "_", name.strip().casefold())


def cell_text(value: Any) -> str:
    """A cell as the user would type it; empty if it is missing."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip().replace("\N{NO-BREAK SPACE}", " "))
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if value is None or value is pd.NA or value != value or value == R_MISSING_INTEGER:
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


@dataclass(frozen=True)
class Cells:
    """A column as its distinct texts and a code for each row, so that each text is examined once."""

    codes: np.ndarray
    texts: np.ndarray

    @classmethod
    def of(cls, column: pd.Series) -> "Cells":
        codes, values = pd.factorize(column, use_na_sentinel=False)
        return cls(codes, np.asarray(values)).renamed([cell_text(value) for value in values.tolist()])

    def renamed(self, texts: list[str]) -> "Cells":
        merged, distinct = pd.factorize(np.array(texts, dtype=object))
        return Cells(merged[self.codes], distinct)


class Table:
    """Named columns of cells. Positions count the rows of data from 0; messages give the user's row."""

    def __init__(
        self,
        name: str,
        columns: Mapping[str, pd.Series],
        rows: np.ndarray,
        digest: Callable[[], str],
        separator: str = "",
    ) -> None:
        self.name = name
        self.columns = tuple(columns)
        self.rows = rows  # as a spreadsheet numbers them
        self._raw = columns
        self._cells: dict[str, Cells] = {}
        self._digest = digest
        self._separator = separator

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def hash(self) -> str:
        """The SHA-256 of the file, or a digest of the frame."""
        return self._digest()

    def error(self, position: int, column: str | None, cause: str) -> InputError:
        """An error that names the file, row and column."""
        where = f"{self.name}, row {self.rows[position]}" + (f", column {column!r}" if column else "")
        return InputError(f"{where}: {cause.rstrip('.')}.")

    def find(self, name: str) -> str | None:
        """The column of this name, ignoring case and spaces."""
        if name in self.columns:
            return name
        key = header_key(name).replace("_", "")
        found = [column for column in self.columns if header_key(column).replace("_", "") == key]
        if len(found) > 1:
            raise InputError(
                f"{self.name}: both {found[0]!r} and {found[1]!r} could be {name!r}. Rename one."
            )
        return found[0] if found else None

    def require(self, name: str) -> str:
        """As `find`, but the column must be there."""
        column = self.find(name)
        if column is None:
            raise InputError(f"{self.name} has no column {name!r}. It has: {', '.join(self.columns)}.")
        return column

    def prefixed(self, prefix: str) -> dict[str, str]:
        """The columns such as `n_A` or `N A` for the prefix `n`, each with the rest of its name."""
        pattern = re.compile(rf"{re.escape(prefix.rstrip('_'))}\s*[\s_.\-]\s*(.+)", re.IGNORECASE)
        return {column: match[1] for column in self.columns if (match := pattern.fullmatch(column))}

    def factor(
        self, column: str, required: bool = True, *, labels: Collection[str] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """A code for each row (-1 if missing), and the distinct texts in order of appearance.

        `NA` is a name like any other, unless it stands among numbers or is none of the known `labels`.
        """
        cells = self._column(column)
        if labels is not None:  # pandas writes the label 1 as 1.0 in a column with gaps
            spelled = {f"{label}.0": label for label in labels if f"{label}.0" not in labels}
            cells = cells.renamed([spelled.get(text) or text for text in cells.texts])
        missing = cells.texts == ""
        written = cells.texts == "NA"
        if written.any():
            others = cells.texts[~missing & ~written]
            among_numbers = len(others) > 0 and all(map(_NUMBER.fullmatch, others))
            missing |= written & (among_numbers if labels is None else "NA" not in labels)
        if required and missing.any():
            raise self.error(int(missing[cells.codes].argmax()), self.require(column), "the value is missing")
        return np.where(missing, -1, np.cumsum(~missing) - 1)[cells.codes], cells.texts[~missing]

    def text(
        self, column: str, required: bool = True, *, labels: Collection[str] | None = None
    ) -> np.ndarray:
        """The column as an object array of text, with None where it is missing. See `factor`."""
        codes, texts = self.factor(column, required, labels=labels)
        return np.append(texts, np.array([None]))[codes]

    def numbers(self, column: str, required: bool = True, *, minimum: float = -math.inf) -> np.ndarray:
        """The column as finite floats, with NaN where it is missing."""
        cells = self._column(column)
        texts = [text.replace("\N{MINUS SIGN}", "-") for text in cells.texts]
        missing = np.array([not text or text.casefold() in _NO_NUMBER for text in texts])
        if required:
            self._refuse(column, missing, "the value is missing")
        valid = np.array([_NUMBER.fullmatch(text) is not None for text in texts])
        self._refuse(column, ~valid & ~missing, "{!r} is not a number")
        self._check_decimal_mark(column, texts, valid)
        values = np.full(len(texts), np.nan)
        values[valid] = [float(text.replace(",", ".")) for text, ok in zip(texts, valid, strict=True) if ok]
        self._refuse(column, np.isinf(values), "{!r} is too large")
        self._refuse(column, values < minimum, f"{{!r}} is less than {minimum:g}")
        return values[cells.codes]

    def integers(self, column: str, *, minimum: float = -math.inf) -> np.ndarray:
        """The column as whole numbers, none of them missing."""
        cells = self._column(column)
        # Where commas part the cells, a point cannot be what parts the thousands.
        mark = "," if self._separator in ("", ",") else ""
        grouped = np.array([mark in text and bool(_GROUPED.fullmatch(text)) for text in cells.texts])
        self._refuse(column, grouped, "{!r} must be a whole number, written without a thousands separator")
        values = np.empty(len(cells.texts))
        values[cells.codes] = self.numbers(column, minimum=minimum)
        self._refuse(column, values != np.round(values), "{!r} is not a whole number")
        self._refuse(column, np.abs(values) > 2**53, "{!r} is too large")
        return values.astype(np.int64)[cells.codes]

    def _column(self, name: str) -> Cells:
        column = self.require(name)
        if column not in self._cells:
            try:
                self._cells[column] = Cells.of(self._raw[column])
            except TypeError as error:
                raise InputError(f"{self.name}, column {column!r}: each cell must be one value.") from error
        return self._cells[column]

    def _refuse(self, column: str, faulty: np.ndarray, cause: str) -> None:
        """Raise for the first row that holds a faulty text."""
        if faulty.any():
            cells = self._column(column)
            position = int(faulty[cells.codes].argmax())
            raise self.error(position, self.require(column), cause.format(cells.texts[cells.codes[position]]))

    def _check_decimal_mark(self, column: str, texts: list[str], valid: np.ndarray) -> None:
        commas = valid & np.array(["," in text for text in texts])
        if not commas.any():
            return
        points = valid & np.array(["." in text for text in texts])
        if points.any():
            rarer = min(commas, points, key=np.sum)
            self._refuse(column, rarer, "{!r} is ambiguous, as the column has both decimal commas and points")
        if self._separator != ";" and not self._has_decimal_commas:
            self._refuse(
                column, commas, "the comma in {!r} could mark decimals or thousands. Use a point, or none"
            )

    @cached_property
    def _has_decimal_commas(self) -> bool:
        texts = (text for column in self.columns for text in self._column(column).texts)
        return any("," in text and _NUMBER.fullmatch(text) and not _GROUPED.fullmatch(text) for text in texts)
