"""Results as files: the export, publication tables, figures and the report.

Each function imports what it needs when called, so that writing a CSV file does not load matplotlib.
"""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from cogeval.core.arguments import as_choice
from cogeval.core.errors import InputError
from cogeval.core.files import write_atomically
from cogeval.core.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PathLike = str | os.PathLike[str]

# The class of each kind of result. Only these are ever imported on the word of a run.json.
KINDS = {
    "tables": "cogeval.core.result:Result",
    "evidence": "cogeval.evidence.results:Evidence",
    "bayes_factor": "cogeval.evidence.results:BayesFactor",
    "comparison": "cogeval.evidence.results:Comparison",
    "validation": "cogeval.evidence.results:Validation",
    "categories": "cogeval.gcm.data:CategoryData",
    "stan_data": "cogeval.models.stan.data:StanData",
    "fit": "cogeval.workflow.results:Fit",
    "mle": "cogeval.workflow.results:MaximumLikelihood",
    "sensitivity": "cogeval.workflow.results:Sensitivity",
    "recovery": "cogeval.workflow.recovery_result:Recovery",
    "parameter_recovery": "cogeval.workflow.results:ParameterRecovery",
    "simulated_trials": "cogeval.models.choice.simulation:SimulatedTrials",
    "benchmark": "cogeval.prediction.results:Benchmark",
    "curves": "cogeval.networks.results:TrainingCurves",
}
# Fits that have kept their stimuli can predict new ones.
WITH_STIMULI = {"fit": "cogeval.gcm.results:CategoryFit", "mle": "cogeval.gcm.results:CategoryMaximum"}


def result_class(kind: str, tables: Collection[str]) -> type[Result]:
    """The class that rebuilds a result of this kind from its frames and run record."""
    if kind not in KINDS:
        raise InputError(f"The result is of the unknown kind {kind!r}. Upgrade cogeval.")
    return resolve_name((KINDS | WITH_STIMULI if "stimuli" in tables else KINDS)[kind])


def _checked(result: Any) -> Result:
    if not isinstance(result, Result):
        raise InputError(
            f"result must be what a cogeval function returned, not a {type(result).__name__}. "
            "read_results gives one from an export folder."
        )
    return result


def _path(path: Any, name: str = "path") -> Path:
    if not isinstance(path, str | os.PathLike) or path == "":
        raise InputError(f"{name} must be the name of a file or folder, not {path!r}.")
    return Path(path).expanduser()


def _suffix(path: Path, suffixes: Collection[str]) -> str:
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path} must end in one of {', '.join(suffixes)}, which names its format.")
    return path.suffix.lower()


def write_results(result: Result, directory: PathLike, *, overwrite: bool = False) -> Path:
    """Write a result as tidy CSV files at full precision, with run.json beside them.

    Parameters
    ----------
    result : Result
        What any cogeval function returned.
    directory : path
        The folder, which is made if need be. Nothing in it changes unless every file could be written.
    overwrite : bool
        Whether to replace another run's results, and remove the tables, figures and report made from them.

    Returns
    -------
    Path
        The folder.

    Examples
    --------
    >>> result = ce.benchmark(ce.datasets.simulated_reasoners(), ["mfa", "random"], seed=1)
    >>> folder = ce.write_results(result, "out")
    """
    from cogeval.output.export import RECORD, write_export
    from cogeval.output.folder import derived_files

    folder = _path(directory, "directory")
    derived = derived_files(folder) if (folder / RECORD).exists() else ()
    write_export(_checked(result), folder, overwrite=overwrite, derived=derived)
    return folder


def read_results(directory: PathLike) -> Result:
    """Read an export back as the result that it was, without computing anything.

    Parameters
    ----------
    directory : path
        A folder from `write_results` or from a command's `--out`.

    Returns
    -------
    Result
        Of the original class, with exactly the original tables.

    Examples
    --------
    >>> result = ce.benchmark(ce.datasets.simulated_reasoners(), ["mfa", "random"], seed=1)
    >>> ce.read_results(ce.write_results(result, "out")).tidy().equals(result.tidy())
    True
    """
    from cogeval.output.export import read_export

    kind, frames, run = read_export(_path(directory, "directory"))
    return result_class(kind, frames)(frames, run)


def apa_table(
    result: Result, path: PathLike | None = None, *, table: str | None = None, format: str | None = None
) -> Path | str:
    """Write a publication table in APA 7 style, with no digit that its error does not support.

    Parameters
    ----------
    result : Result
        What any cogeval function returned.
    path : path, optional
        A file ending in .tex, .docx, .html or .md. Without it, the table is returned as text.
    table : str, optional
        Another table than the main one, such as "evidence" or "differences".
    format : {"latex", "word", "html", "markdown"}, optional
        By default the one that `path` names, or Markdown.

    Returns
    -------
    Path or str
        The file, or the text.

    References
    ----------
    American Psychological Association (2020). Publication Manual, 7th edition, chapter 7.

    Examples
    --------
    >>> result = ce.benchmark(ce.datasets.simulated_reasoners(), ["mfa", "random"], seed=1)
    >>> file = ce.apa_table(result, "accuracy.docx")
    >>> latex = ce.apa_table(result, table="differences", format="latex")
    """
    from cogeval.output import formats
    from cogeval.output.tables import build_table

    file = None if path is None else _path(path)
    if format is None:
        named = {suffix: name for name, suffixes in formats.FORMATS.items() for suffix in suffixes}
        format = named[_suffix(file, named)] if file else "markdown"
    content = formats.render(
        build_table(_checked(result), table), as_choice(format, "format", formats.FORMATS)
    )
    if file:
        write_atomically(file, content)
        return file
    if isinstance(content, bytes):
        raise InputError(f"A table in the format {format} is not text; give a path to write it to.")
    return content


def plot(result: Result, path: PathLike | None = None, *, figure: str | None = None) -> Figure:
    """Draw a result's figure, colour-blind safe and sized for a journal's column.

    Parameters
    ----------
    result : Result
        What any cogeval function returned.
    path : path, optional
        A file ending in .pdf, .svg or .png, to save it to.
    figure : str, optional
        Another figure than the main one, such as "densities" or "by_task".

    Returns
    -------
    matplotlib.figure.Figure
        Shown by notebooks, and yours to change and `savefig`.

    Examples
    --------
    >>> figure = ce.plot(ce.datasets.nosofsky1989("angle"), "stimuli.pdf")
    """
    from cogeval.output import figures

    file = None if path is None else _path(path)
    format = _suffix(file, [f".{each}" for each in figures.FORMATS])[1:] if file else ""
    drawn = figures.draw(_checked(result), figure)
    if file:
        write_atomically(file, drawn.encode(format))
    return drawn


def write_report(result: Result, path: PathLike) -> Path:
    """Write one self-contained HTML page: the finding, tables, figures, diagnostics and methods.

    Parameters
    ----------
    result : Result
        What any cogeval function returned.
    path : path
        A file ending in .html.

    Returns
    -------
    Path
        The file.

    Examples
    --------
    >>> result = ce.benchmark(ce.datasets.simulated_reasoners(), ["mfa", "random"], seed=1)
    >>> file = ce.write_report(result, "report.html")
    """
    from cogeval.output import figures
    from cogeval.output.report import render_report

    _suffix(file := _path(path), (".html", ".htm"))
    svgs = {
        name: figures.encode(result, name, ["svg"])["svg"] for name in figures.available(_checked(result))
    }
    write_atomically(file, render_report(result, svgs))
    return file
