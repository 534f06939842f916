"""Reading tables as people save them: the one place that knows separators, workbooks and titles."""

import csv
import io
import os
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.errors import InputError
from cogeval.core.hashing import content_hash, file_hash
from cogeval.reading.table import Table, cell_text, header_key

SEPARATORS = (",", ";", "\t", "|")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
HEAD = 100  # the header is among this many first rows


def read_table(source: Any, *, expected: Collection[str]) -> Table:
    """Read a delimited text file, a workbook or a data frame.

    The header is the first row with the most of the `expected` names, which may be patterns like `dim_*`.
    """
    if isinstance(source, pd.DataFrame):
        return _from_frame(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"The data must be the path of a file or a data frame, not a {type(source).__name__}."
        )
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"{path} is a folder, not a file." if path.is_dir() else f"There is no file {path}.")
    patterns = [header_key(name) for name in expected]
    return (_from_workbook if path.suffix.lower() in WORKBOOKS else _from_text)(path, patterns)


def read_text(path: Path) -> str:
    """The text of a UTF-8 file."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from error
    except OSError as error:
        raise InputError(f"Could not read {path}: {error.strerror}.") from error


def _from_frame(frame: pd.DataFrame) -> Table:
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    header = [cell_text(name) for name in frame.columns]
    return _table("The data frame", header, frame, 1, lambda: content_hash(frame.astype(str)))


def _from_workbook(path: Path, patterns: Sequence[str]) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    merged = path.suffix.lower() not in (".ods", ".xlsb")  # calamine cannot tell in these
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                name: _sheet_rows(book.get_sheet_by_name(name, load_merged_cells=merged))
                for name in book.sheet_names
            }
    except (CalamineError, OSError) as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). Save it again, or as CSV."
        ) from error
    heads = {name: [list(map(cell_text, row)) for row in rows[:HEAD]] for name, rows in sheets.items()}
    found = {name: _find_header(head, patterns) for name, head in heads.items()}
    best = max(score for score, _ in found.values())
    names = [name for name, (score, _) in found.items() if score[0] == best[0] and score[1]]
    if not names:
        raise InputError(f"{path} is empty.")
    if len(names) > 1:
        raise InputError(f"{path} has data on the sheets {', '.join(names)}. Save the one to use on its own.")
    name = names[0]
    start = found[name][1]
    body = pd.DataFrame(sheets[name][start + 1 :], dtype=object)
    return _table(f"{path} (sheet {name})", heads[name][start], body, start + 2, partial(file_hash, path))


def _sheet_rows(sheet: Any) -> list[list[Any]]:
    """A sheet's cells, where a value merged down a column holds for each of its rows."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _from_text(path: Path, patterns: Sequence[str]) -> Table:
    text = read_text(path)
    if not text or text.isspace():
        raise InputError(f"{path} is empty.")
    lines = list(islice(io.StringIO(text[:1_000_000]), HEAD))
    try:
        separator, start = _find_separator(lines, patterns)
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}.") from error
    reader = _split(lines, separator)
    list(islice(reader, start))
    line = lines[reader.line_num].rstrip()
    quoted = line.startswith('"') and line.endswith('"')
    header = [cell_text(cell) for cell in next(reader)]
    text = text[sum(map(len, lines[: reader.line_num])) :]
    width = max([len(header), *map(len, reader)])
    body = _parse(path, _blank_r_missing(text, separator) if quoted else text, separator, width, start + 2)
    if width == len(header) + 1 and (quoted or separator in "\t ") and _has_row_names(body):
        header = ["", *header]
    return _table(str(path), header, body, start + 2, partial(file_hash, path), separator)


def _split(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _find_separator(lines: list[str], patterns: Sequence[str]) -> tuple[str, int]:
    """The separator that gives the best header, and that header's position."""
    found = {mark: _find_header(list(_split(lines, mark)), patterns) for mark in (*SEPARATORS, " ")}
    separator = max(SEPARATORS, key=lambda mark: found[mark][0])
    # Spaces part the words of a title too, so they count only if nothing else gives a header.
    if not found[separator][0][0] and found[" "][0][0] >= 2:
        separator = " "
    return separator, found[separator][1]


def _parse(path: Path, text: str, separator: str, width: int, first_row: int) -> pd.DataFrame:
    options = {"dtype": object, "na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
    with suppress(pd.errors.ParserError):
        body = pd.read_csv(io.BytesIO(text.encode()), sep=separator, names=range(width), **options)
        if len(body) == text.count("\n") + (not text.endswith("\n")):
            return body
    # pandas names no row for a fault, and lets a stray quote swallow rows. So take the slow and strict way.
    rows: list[list[str]] = []
    try:
        rows.extend(_split(io.StringIO(text), separator, strict=True))
    except csv.Error as error:
        raise InputError(f"{path}, row {first_row + len(rows)}: a quote is not closed ({error}).") from error
    width = max(map(len, rows), default=0)
    return pd.DataFrame([row + [""] * (width - len(row)) for row in rows], dtype=object)


def _find_header(rows: Sequence[Sequence[str]], patterns: Sequence[str]) -> tuple[tuple[int, int], int]:
    """The best row's score (expected names, filled cells) and its position."""
    keys = [{header_key(cell) for cell in row} - {""} for row in rows] or [set()]
    matches = [sum(any(fnmatchcase(key, pattern) for pattern in patterns) for key in row) for row in keys]
    best = int(np.argmax(matches if any(matches) else [len(row) for row in keys]))
    return (matches[best], len(keys[best])), best


def _blank_r_missing(text: str, separator: str) -> str:
    """R quotes the header and all text, so in such a file a bare NA is missing and "NA" is a name."""
    if "NA" not in text:
        return text
    parts = text.split('"')
    edge = re.escape(separator) + r"\n"
    outside = re.sub(rf"NA(?<![^{edge}]NA)(?![^{edge}])", "\0", '"'.join(parts[::2]))
    parts[::2] = [part.replace("\0", '""') for part in outside.split('"')]
    return '"'.join(parts)


def _has_row_names(body: pd.DataFrame) -> bool:
    """R's write.table starts each row with a name for which the header has no cell."""
    names = body.iloc[:, 0]
    return bool(names[names != ""].is_unique and (body.iloc[:, -1] != "").any())


def _rows_of(text: str, column: pd.Series, among: np.ndarray) -> np.ndarray:
    """Those of the rows `among` whose cell holds this text."""
    return among[[cell_text(cell) == text for cell in column.iloc[among].tolist()]] if len(among) else among


def _table(
    name: str, header: list[str], body: pd.DataFrame, first_row: int, digest: Any, separator: str = ""
) -> Table:
    """Leave out empty rows, the headers of files that were joined, and nameless columns (R's row names)."""
    names = [cell for cell in header if cell]
    if repeated := [cell for cell in names if names.count(cell) > 1]:
        raise InputError(f"{name} has two columns named {repeated[0]!r}. Rename or remove one.")
    every = np.arange(len(body))
    for index in range(len(header), body.shape[1]):
        if len(filled := np.delete(every, _rows_of("", body.iloc[:, index], every))):
            raise InputError(
                f"{name}, row {first_row + filled[0]}: there are more cells than the header has. "
                f"Put quotes around any cell that contains {separator!r}."
            )
    body = body.set_axis(range(body.shape[1]), axis=1)
    body = body.reindex(columns=range(len(header)), fill_value="")
    columns = {cell: body[index] for index, cell in enumerate(header) if cell}
    empty, headers = every, every
    for cell, column in columns.items():
        empty, headers = _rows_of("", column, empty), _rows_of(cell, column, headers)
    kept = np.delete(every, np.concatenate([empty, headers]))
    if not len(kept):
        raise InputError(f"{name} has no rows of data.")
    columns = {cell: column.iloc[kept] for cell, column in columns.items()}
    return Table(name, columns, kept + first_row, digest, separator)
