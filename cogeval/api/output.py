"""Results as files: the export, publication tables, figures and the report."""

import os
from pathlib import Path
from pkgutil import resolve_name

from cogeval.core.errors import InputError
from cogeval.core.result import Result

PathLike = str | os.PathLike[str]

# The class of each kind of result. Only these are ever imported on the word of a run.json.
KINDS = {
    "tables": "cogeval.core.result:Result",
    "evidence": "cogeval.evidence.results:Evidence",
    "bayes_factor": "cogeval.evidence.results:BayesFactor",
    "comparison": "cogeval.evidence.results:Comparison",
    "validation": "cogeval.evidence.results:Validation",
    "categories": "cogeval.gcm.data:CategoryData",
    "fit": "cogeval.gcm.results:Fit",
    "mle": "cogeval.gcm.results:MaximumLikelihood",
    "sensitivity": "cogeval.gcm.results:Sensitivity",
    "recovery": "cogeval.gcm.results:Recovery",
}


def result_class(kind: str) -> type[Result]:
    """The class that rebuilds a result of this kind from its frames and run record."""
    if kind not in KINDS:
        raise InputError(f"The result is of the unknown kind {kind!r}. Upgrade cogeval.")
    return resolve_name(KINDS[kind])


def write_results(result: Result, directory: PathLike, *, overwrite: bool = False) -> Path:
    """Write a result as tidy CSV files and run.json."""
    from cogeval.output.export import write_export

    write_export(result, Path(directory), overwrite=overwrite)
    return Path(directory)


def read_results(directory: PathLike) -> Result:
    """Read an export back."""
    from cogeval.output.export import read_export

    kind, frames, run = read_export(Path(directory))
    return result_class(kind)(frames, run)


write_folder = write_results
