"""An export folder: a CSV file for each table, and run.json, which says how to read them."""

import filecmp
import json
import platform
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd

from cogeval import __version__
from cogeval.core.errors import InputError
from cogeval.core.files import atomic_path
from cogeval.core.result import Result
from cogeval.output import spreadsheets
from cogeval.output.csv_files import describe, read_frame, write_frame
from cogeval.run.progress import say

FORMAT_VERSION = 1
RECORD = "run.json"
_LIBRARIES = {"numpy", "pandas", "scipy", "statsmodels", "cmdstanpy", "arviz-stats", "emcee", "dynesty"}
_LIBRARIES |= {"keras", "tensorflow", "ccobra"}


def software(result: Result) -> dict[str, str]:
    """The versions that computed `result`: as recorded if it was read from an export, else today's."""
    recorded = result.run.get("software", {})
    if "cogeval" in recorded:
        return recorded
    return {"cogeval": __version__, "python": platform.python_version(), **_installed(), **recorded}


@cache
def _installed() -> dict[str, str]:
    return {name: each.version for name in sorted(_LIBRARIES) for each in metadata.distributions(name=name)}


def write_export(result: Result, directory: Path, *, overwrite: bool, derived: Iterable[Path] = ()) -> None:
    """Write `result` into `directory`, changing nothing there unless all of it could be written.

    `derived` are the files, such as figures, that belong to whichever export the folder holds.
    """
    frames = result.frames()
    record = {"format_version": FORMAT_VERSION, "kind": result.kind, **result.run}
    record |= {"software": software(result), "tables": {name: describe(frames[name]) for name in frames}}
    record = json.loads(json.dumps(record), parse_constant=str)  # JSON has no Infinity, and R refuses it
    _check_names(frames, "The result")
    for leftover in [*directory.glob(".partial-*.csv"), *directory.glob(".partial-*.json")]:
        leftover.unlink()  # of an export that was killed
    # Files are put in place in reverse order. So run.json goes first and comes last, and a folder that has
    # one is never a mixture of two runs.
    with ExitStack() as stack:
        staged = {}

        def stage(name: str) -> Path:
            staged[directory / name] = stack.enter_context(atomic_path(directory / name))
            return staged[directory / name]

        stage(RECORD).write_text(json.dumps(record, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
        for name, frame in frames.items():
            write_frame(frame, stage(f"{name}.csv"))
        outdated = _outdated(directory, staged, record, [path for path in derived if path.exists()])
        if outdated and not overwrite:
            raise InputError(
                f"{directory} holds files of another run ({', '.join(path.name for path in outdated[:3])}). "
                "Choose another folder, or replace them with overwrite=True (--overwrite)."
            )
        _write_workbooks(frames, stage)
        for path in outdated:
            path.unlink()


def _outdated(
    directory: Path, staged: dict[Path, Path], record: dict[str, Any], derived: list[Path]
) -> list[Path]:
    """The files in `directory` that stand in the way of the staged export; none if it is the same export."""
    tables = [path for path in staged if path.name != RECORD and path.exists()]
    changed = [path for path in tables if not filecmp.cmp(path, staged[path], shallow=False)]
    if not (directory / RECORD).exists():
        return changed + derived
    try:
        previous = read_record(directory)
    except InputError:
        return [directory / RECORD, *changed, *derived]
    if not changed and {**previous, "software": None} == {**record, "software": None}:
        return []
    files = [
        directory / f"{name}{suffix}" for name in previous["tables"] for suffix in (".csv", ".text.xlsx")
    ]
    return list(dict.fromkeys([directory / RECORD, *changed, *filter(Path.exists, files), *derived]))


def _write_workbooks(frames: Mapping[str, pd.DataFrame], stage: Callable[[str], Path]) -> None:
    risky = {name: text for name, frame in frames.items() if (text := spreadsheets.formula_like(frame))}
    for name in risky:
        if len(frames[name]) <= spreadsheets.MAX_ROWS:
            spreadsheets.write_workbook(frames[name], stage(f"{name}.text.xlsx"))
    if risky:
        say(
            f"A spreadsheet would take {next(iter(risky.values()))!r} for a formula. In one, open the "
            ".text.xlsx files, or import the CSV files' columns as text."
        )


def _check_names(tables: Iterable[str], owner: str) -> None:
    for name in tables:
        if not re.fullmatch(r"[\w-]+", name):
            raise InputError(f"{owner} has a table named {name!r}; use letters, digits, - and _ only.")


def read_record(directory: Path) -> dict[str, Any]:
    """The contents of the export's run.json."""
    path = directory / RECORD
    if not path.is_file():
        inside = ", ".join(str(found.parent) for found in sorted(directory.glob(f"*/{RECORD}")))
        remedy = f"Name one of the exports inside it: {inside}." if inside else "Name a finished export."
        raise InputError(f"{directory} is not a folder with a {RECORD}. {remedy}")
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(record, dict) or not {"format_version", "kind", "tables"} <= set(record):
        raise InputError(f"{path} was not written by cogeval: it lacks format_version, kind or tables.")
    if record["format_version"] != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {record['format_version']}, and this cogeval reads version "
            f"{FORMAT_VERSION}. Upgrade cogeval."
        )
    _check_names(record["tables"], str(path))
    return record


def read_export(directory: Path) -> tuple[str, dict[str, pd.DataFrame], dict[str, Any]]:
    """The kind, frames and run record of the export in `directory`."""
    run = read_record(directory)
    del run["format_version"]
    frames = {name: read_frame(directory / f"{name}.csv", about) for name, about in run.pop("tables").items()}
    return run.pop("kind"), frames, run
