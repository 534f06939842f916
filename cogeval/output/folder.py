"""Everything about a result in one folder: the export, the report, and each table and figure as a file."""

from collections.abc import Iterator
from pathlib import Path

from cogeval.core.files import write_atomically
from cogeval.core.result import Result
from cogeval.output import figures, formats, tables
from cogeval.output.export import write_export
from cogeval.output.report import render_report

REPORT = "report.html"
MAX_TABLE_ROWS = 1000


def derived_files(directory: Path) -> Iterator[Path]:
    """Every file that `write_folder` may add to any export, and so that a new export makes stale."""
    yield directory / REPORT
    for spec in tables.declarations()["tables"]:
        yield from (directory / "tables" / (spec["name"] + each[0]) for each in formats.FORMATS.values())
    for name in figures.FIGURES:
        yield from (directory / "figures" / f"{name}.{format}" for format in figures.FORMATS)


def write_folder(result: Result, directory: Path, *, overwrite: bool = False, quick: bool = False) -> None:
    """What a command writes: the export first, then tables/, figures/ and report.html.

    `quick` leaves out Word, PDF and PNG files, for a command that would spend most of its time on them.
    """
    write_export(result, directory, overwrite=overwrite, derived=derived_files(directory))
    for name in tables.declared(result):
        table = tables.build_table(result, name, head=MAX_TABLE_ROWS)
        for format, (suffix, *_) in formats.FORMATS.items():
            if not quick or format != "word":
                write_atomically(directory / "tables" / (name + suffix), formats.render(table, format))
    svgs = {}
    for name in figures.available(result):
        files = figures.encode(result, name, ["svg"] if quick else figures.FORMATS)
        svgs[name] = files["svg"]
        for format, content in files.items():
            write_atomically(directory / "figures" / f"{name}.{format}", content)
    write_atomically(directory / REPORT, render_report(result, svgs))
