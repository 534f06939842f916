"""Publication tables, built from tidy frames as data/tables.json declares them for Python and R alike."""

import json
import math
from collections.abc import Callable
from functools import cache
from typing import Any

import pandas as pd

from cogeval.core.errors import InputError
from cogeval.core.paths import shipped
from cogeval.core.result import Result
from cogeval.output import numbers, text
from cogeval.output.csv_files import column_type
from cogeval.output.frames import RESTS_ON_DOUBT, Frames, rests_on_doubt
from cogeval.output.layout import Column, Table
from cogeval.output.text import Span, Text

MAX_ROWS = 5000
MAX_REASONS = 3
_ENDS = ("conf_low", "conf_high")

Spec = dict[str, Any]
Row = dict[Any, Any]


@cache
def declarations() -> Spec:
    """The contents of tables.json."""
    return json.loads((shipped("data") / "tables.json").read_text(encoding="utf-8"))


def label(column: str, value: Any) -> str:
    """How a value of a text column is spelled in tables and figures."""
    spelled = str(value).upper() if isinstance(value, bool) else str(value)
    return declarations()["labels"].get(column, {}).get(spelled, spelled)


def contrast(model: str, baseline: Any) -> str:
    """A model, or the direction of a Bayes factor."""
    return model if pd.isna(baseline) else f"{model} over {baseline}"


def _value(row: Row, column: str | None) -> float:
    return math.nan if pd.isna(row.get(column)) else float(row[column])


def _decimals(row: Row, spec: Spec) -> int:
    error = _value(row, spec.get("error"))
    if spec.get("error") == "interval":
        error = numbers.interval_error(*(_value(row, x) for x in ("estimate", "error", *_ENDS)))
    return numbers.decimals(error, spec.get("digits", numbers.DIGITS))


def rounded(row: Row, spec: Spec, column: str) -> str:
    """The row's estimate or an end of its interval, as the column `spec` prints it."""
    value, places = _value(row, column), _decimals(row, spec)
    # An interval that excludes 0 must not seem to reach it.
    if spec.get("error") == "interval" and (_value(row, "conf_low") > 0 or _value(row, "conf_high") < 0):
        places = numbers.nonzero(value, places, spec.get("digits", numbers.DIGITS))
    return numbers.fixed(value, places, "proportion" in spec)


def _bayes_factor(row: Row, spec: Spec) -> tuple[float, float]:
    return _value(row, spec["column"]), _value(row, spec["error"])


# Each takes a row whose value is present, and its column's declaration.
_TEXT_FORMATS: dict[str, Callable[[Row, Spec], str]] = {
    "text": lambda row, spec: label(spec["column"], row[spec["column"]]),
    "contrast": lambda row, spec: contrast(row[spec["column"]], row.get("baseline")),
    "favours": lambda row, spec: numbers.favoured(row["model"], row["baseline"], *_bayes_factor(row, spec)),
}
_NUMBER_FORMATS: dict[str, Callable[[Row, Spec], str | Text]] = {
    "plain": lambda row, spec: numbers.plain(row[spec["column"]]),
    "estimate": lambda row, spec: rounded(row, spec, spec["column"]),
    "significant": lambda row, spec: numbers.significant(row[spec["column"]], spec["digits"]),
    "error": lambda row, spec: numbers.standard_error(
        row[spec["column"]], spec.get("digits", numbers.DIGITS), "proportion" in spec
    ),
    "interval": lambda row, spec: numbers.interval(*(rounded(row, spec, end) for end in _ENDS)),
    "probability": lambda row, spec: numbers.probability(row[spec["column"]], _decimals(row, spec)),
    "bayes_factor": lambda row, spec: numbers.bayes_factor(*_bayes_factor(row, spec)),
}


def _rows(frames: Frames, spec: Spec) -> pd.DataFrame:
    frame = frames[spec["source"]]
    for column, value in spec.get("only", {}).items():
        frame = frame[frame[column] == value]
    for column, value in spec.get("unless", {}).items():
        frame = frame[frame[column] != value]
    return frame[frame[spec["last"]] == frame[spec["last"]].max()] if "last" in spec else frame


def declared(result: Result) -> dict[str, Spec]:
    """The publication tables that `result` has rows for, the main one first."""
    frames = result.frames()
    specs = [spec for spec in declarations()["tables"] if spec["source"] in frames]
    return {spec["name"]: spec for spec in specs if len(_rows(frames, spec))}


def _undeclared(result: Result, name: str) -> Spec:
    """Any other tidy table, column for column."""
    frame = result.frames()[name]
    skipped = {key["column"] for key in declarations()["keys"]} | {"status", "reason", "in_sample"}
    columns, marked = [], {"estimate", "accuracy", "log_ml", "log_bf"}.intersection(frame)
    digits = 10 if "parameter" in frame else numbers.DIGITS  # a parameter may be of any size
    for column in [column for column in frame if column not in skipped]:
        spec: Spec = {"column": column, "header": text.literal(column)}
        error = "error" if column in (*marked, *_ENDS) else f"{column}_error"
        if column_type(frame[column]) in ("text", "logical"):
            columns.append(spec)
        elif column.rpartition("_")[2] == "error":
            columns.append(spec | {"format": "error", "digits": digits})
        elif column in ("estimate", *_ENDS) and {"estimate", *_ENDS} <= set(frame):
            columns.append(spec | {"format": "estimate", "error": "interval", "digits": digits, "mark": True})
        elif error in frame:
            columns.append(spec | {"format": "estimate", "error": error, "mark": True})
        else:
            columns.append(spec | {"format": "plain"} | ({} if marked else {"mark": True}))
    table = {"name": name, "source": name, "caption": name.replace("_", " ").title(), "columns": columns}
    return table | {"note": RESTS_ON_DOUBT if rests_on_doubt(result.frames(), name) else ""}


def build_table(result: Result, name: str | None = None, *, head: int | None = None) -> Table:
    """The main publication table, or the named one; with `head`, no more than that many rows of it."""
    specs = declared(result)
    name = next(iter([*specs, *result.tables])) if name is None else name
    if name not in specs and name not in result.tables:
        names = ", ".join(dict.fromkeys([*specs, *result.tables]))
        raise InputError(f"table must be one of {names}; not {name!r}.")
    by_source = {spec["source"]: spec for spec in reversed(specs.values())}
    spec = specs.get(name) or by_source.get(name) or _undeclared(result, name)
    frame = _rows(result.frames(), spec)
    if frame.empty or (head is None and len(frame) > MAX_ROWS):
        raise InputError(
            f"The table {name} has {len(frame)} rows; a publication table takes 1 to {MAX_ROWS}. "
            "Use write_results for the full data."
        )
    columns, folded = _columns(frame, spec, frame.iloc[:head].to_dict("records"))
    settings = result.run["settings"].items()
    variant = [each["note"] for each in spec.get("variants", []) if each["settings"].items() <= settings]
    explained = [x["note"] for x in spec["columns"] if "note" in x and _is_shown(frame, x)]
    notes = [*map(text.marked_up, [spec.get("note", ""), *explained, *variant[:1]]), *folded]
    caption = spec["caption"]
    if "in_sample" in frame and frame["in_sample"].any():
        caption += declarations()["in_sample"]["caption"]
        notes.insert(0, text.literal(declarations()["in_sample"]["note"]))
    if head is not None and len(frame) > head:
        notes.append(text.literal(f"The first {head} of {len(frame)} rows; {spec['source']}.csv has all."))
    if result.run["seed"] is not None:
        notes.append(text.literal(f"Seed: {result.run['seed']}."))
    note = (Span("Note.", "italic"), *(span for part in notes if part for span in (Span(" "), *part)))
    remarks = text.literal(" ".join(result.run.get("notes", []) if spec.get("remarks", True) else []))
    return Table(spec["name"], caption, columns, note if len(note) > 1 else (), remarks, _footnotes(frame))


def _is_shown(frame: pd.DataFrame, spec: Spec) -> bool:
    return spec["column"] in frame and ("mark" in spec or frame[spec["column"]].notna().any())


def _columns(frame: pd.DataFrame, table: Spec, rows: list[Row]) -> tuple[list[Column], list[Text]]:
    """The columns to show, and a sentence for each that is left out because it has a single value."""
    keys = declarations()["keys"]
    columns, folded, shown_keys = [], [], []
    for spec in [*keys, *table["columns"]]:
        if not _is_shown(frame, spec):
            continue
        column = _column(frame, spec, rows)
        if spec.get("fold") and frame[spec["column"]].nunique(dropna=False) == 1:
            folded.append((*column.header, Span(": "), *column.cells[0], Span(".")))
            continue
        if spec in keys:
            shown_keys.append(column.cells)
            paths = list(zip(*shown_keys, strict=True))
            cells = [() if i and path == paths[i - 1] else path[-1] for i, path in enumerate(paths)]
            column = Column(column.header, cells, numeric=False)
        columns.append(column)
    return columns, folded


def _column(frame: pd.DataFrame, spec: Spec, rows: list[Row]) -> Column:
    name = spec.get("format", "text")
    if name == "plain" and column_type(frame[spec["column"]]) == "text":
        name = "text"
    missing = spec.get("missing", numbers.MISSING)
    format_cell = (_TEXT_FORMATS | _NUMBER_FORMATS)[name]
    formatted = [missing if pd.isna(row[spec["column"]]) else format_cell(row, spec) for row in rows]
    cells = [text.literal(cell) if isinstance(cell, str) else cell for cell in formatted]
    header = text.marked_up(spec["header"]) if isinstance(spec["header"], str) else spec["header"]
    if name in _TEXT_FORMATS:
        return Column(header, cells, numeric=False)
    marks = declarations()["marks"] if spec.get("mark") else {}
    status = own if (own := f"{spec['column']}_status") in frame else "status"
    marked = [
        (*cell, Span(marks[row[status]], "super")) if row.get(status) in marks else cell
        for cell, row in zip(cells, rows, strict=True)
    ]
    return Column(header, marked, numeric=True)


def _footnotes(frame: pd.DataFrame) -> list[Text]:
    notes: list[Text] = []
    for status, mark in declarations()["marks"].items():
        if "status" in frame and (rows := frame["status"] == status).any():
            found = frame.loc[rows, "reason"].dropna().unique() if "reason" in frame else []
            reasons = [reason.rstrip(".") for reason in found if reason]
            if len(reasons) > MAX_REASONS:
                reasons[MAX_REASONS:] = [f"and {len(reasons) - MAX_REASONS} more in the CSV file"]
            sentence = status.capitalize() + (": " + "; ".join(reasons) if reasons else "")
            notes.append((Span(mark, "super"), *text.literal(f" {sentence}.")))
    return notes
