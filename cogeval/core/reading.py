"""Reading tables as people save them: the one place that knows separators, workbooks and titles."""

import csv
import io
import os
import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogeval.core.errors import InputError
from cogeval.core.hashing import content_hash, file_hash
from cogeval.core.table import Cells, Table, cell_text, header_key

__all__ = ["Table", "read_table", "read_text"]

SEPARATORS = (",", ";", "\t", "|", " ")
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

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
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


def _from_text(path: Path, patterns: Sequence[str]) -> Table:
    text = read_text(path)
    if not text or text.isspace():
        raise InputError(f"{path} is empty.")
    lines = list(islice(io.StringIO(text[:1_000_000]), HEAD))
    try:
        heads = {mark: list(_split(lines, mark)) for mark in SEPARATORS}
        found = {mark: _find_header(head, patterns) for mark, head in heads.items()}
        # Spaces part the words of a title too, so they count only if nothing else gives a header.
        usual = max(SEPARATORS[:-1], key=lambda mark: found[mark][0])
        separator = " " if found[usual][0][1] < 2 <= found[" "][0][0] else usual
        start = found[separator][1]
        reader = _split(lines, separator)
        for _ in range(start):
            next(reader)
        quoted = lines[reader.line_num].startswith('"') and lines[reader.line_num].rstrip().endswith('"')
        header = [cell_text(cell) for cell in next(reader)]
        text = text[sum(map(len, lines[: reader.line_num])) :]
        width = max(map(len, heads[separator][start:]))
        content = (_blank_r_missing(text, separator) if quoted else text).encode()
        del text
        body = _parse(content, separator, width)
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"{path} cannot be read as a table: {error}") from error
    if width == len(header) + 1 and (quoted or separator in "\t ") and _has_row_names(body):
        header = ["", *header]
    return _table(str(path), header, body, start + 2, partial(file_hash, path), separator)


def _split(lines: list[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _parse(content: bytes, separator: str, width: int) -> pd.DataFrame:
    return pd.read_csv(
        io.BytesIO(content),
        sep=separator,
        names=range(width),
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )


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


def _filled(column: pd.Series) -> np.ndarray:
    cells = Cells.of(
        column.map(str) if column.dtype == object and column.map(type).eq(list).any() else column
    )
    return (cells.texts != "")[cells.codes]


def _table(
    name: str, header: list[str], body: pd.DataFrame, first_row: int, digest: Any, separator: str = ""
) -> Table:
    """Name the columns, and leave out empty rows and columns without a name, such as R's row names."""
    names = [cell for cell in header if cell]
    if repeated := [cell for cell in names if names.count(cell) > 1]:
        raise InputError(f"{name} has two columns named {repeated[0]!r}. Rename or remove one.")
    for index in range(len(header), body.shape[1]):
        if (filled := _filled(body.iloc[:, index])).any():
            raise InputError(
                f"{name}, row {first_row + filled.argmax()}: there are more cells than the header has. "
                f"Put quotes around any cell that contains {separator!r}."
            )
    columns = {cell: body.iloc[:, index] for index, cell in enumerate(header[: body.shape[1]]) if cell}
    empty = np.arange(len(body))
    for column in columns.values():
        empty = empty[~_filled(column.iloc[empty])]
    kept = np.delete(np.arange(len(body)), empty)
    if not len(kept):
        raise InputError(f"{name} has no rows of data.")
    columns = {cell: column.iloc[kept] for cell, column in columns.items()}
    return Table(name, columns, kept + first_row, digest, separator)
