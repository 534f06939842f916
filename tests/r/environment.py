"""R for the tests and benchmarks: the user's if it has what they need, otherwise conda-forge's."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

from cogeval.run.conda import ensure_environment

PACKAGE = Path(__file__).resolve().parents[2] / "r"
R_VERSION = "4.4"
PACKAGES = (
    "generics",
    "jsonlite",
    "ggplot2",
    "knitr",
    "litedown",
    "testthat",
    "lintr",
    "coda",
    "posterior",
    "readr",
)
RETICULATE_VERSION = "1.46"
SUITABLE = f"""stopifnot(
  getRversion() >= "{R_VERSION}",
  packageVersion("reticulate") >= "{RETICULATE_VERSION}",
  lengths(lapply(c{PACKAGES}, find.package)) > 0
)"""


@functools.cache
def _variables():
    variables = {**os.environ, "RETICULATE_PYTHON": sys.executable}
    own = shutil.which("Rscript")
    if own and subprocess.run([own, "-e", SUITABLE], capture_output=True).returncode == 0:
        return variables
    specs = [f"r-base>={R_VERSION}", f"r-reticulate>={RETICULATE_VERSION}", *(f"r-{p}" for p in PACKAGES)]
    prefix = ensure_environment("r", specs, "R")
    # The user's libraries were built for another R.
    variables = {name: value for name, value in variables.items() if not name.startswith("R_")}
    path = os.pathsep.join([str(prefix / "bin"), os.environ["PATH"]])
    return {**variables, "PATH": path, "R_LIBS_USER": "NULL"}


def start(program, *arguments, cwd=None, **variables):
    """Start `R` or `Rscript` with the given environment variables added."""
    env = {**_variables(), **{name: str(value) for name, value in variables.items()}}
    command = [shutil.which(program, path=env["PATH"]), *map(str, arguments)]
    return subprocess.Popen(
        command, cwd=cwd, env=env, encoding="utf-8", stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def run(program, *arguments, timeout=600, **options):
    """The program's output; an error with all that it said if it fails."""
    with start(program, *arguments, **options) as process:
        try:
            output, messages = process.communicate(timeout=timeout)
        finally:
            process.kill()
    if process.returncode:
        raise RuntimeError(f"{program} failed:\n{output}\n{messages}")
    return output


rscript = functools.partial(run, "Rscript")
