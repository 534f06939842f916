"""What `cogeval doctor` reports. Looking installs and downloads nothing."""

import os
import platform
import shutil
from dataclasses import dataclass
from importlib import metadata

from cogeval.core.errors import SetupError
from cogeval.core.paths import cache_dir, shipped
from cogeval.datasets import local_ragni2016
from cogeval.run import conda
from cogeval.stan.toolchain import TESTED, fetched_toolchain, users_toolchain

NEEDED_GIGABYTES = 3
EXTRAS = {"ccobra": "ccobra", "distributed": "dask"}


@dataclass(frozen=True)
class Finding:
    state: str  # "ok"; "absent" for what is optional or comes by itself; "problem"
    subject: str
    detail: str


def examine() -> list[Finding]:
    python = Finding("ok", "Python", platform.python_version())
    packages = [_package(name) for name in ("cmdstanpy", "tensorflow", "keras", *EXTRAS)]
    return [python, _cache(), _stan(), *packages, _ragni(), _r()]


def _cache() -> Finding:
    existing = next(folder for folder in (cache_dir(), *cache_dir().parents) if folder.exists())
    remedy = "Set COGEVAL_CACHE to another folder."
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        return Finding("problem", "Cache", f"{existing} cannot be written to. {remedy}")
    free = shutil.disk_usage(existing).free / 1e9
    if free < NEEDED_GIGABYTES and not (cache_dir() / "stan").exists():
        return Finding(
            "problem", "Cache", f"Stan needs {NEEDED_GIGABYTES} GB; {free:.1f} GB are free. {remedy}"
        )
    return Finding("ok", "Cache", f"{cache_dir()} ({free:.0f} GB free)")


def _stan() -> Finding:
    try:
        found = users_toolchain()
    except SetupError as error:
        try:
            fetched = fetched_toolchain()
        except (SetupError, OSError) as broken:
            return Finding(
                "problem", "CmdStan", f"{broken} Delete {cache_dir() / 'environments'} to fetch it anew."
            )
        if fetched is not None:
            return Finding(
                "ok", "CmdStan", f"{fetched.version} from conda-forge, with {fetched.compiler}. {error}"
            )
        if conda.forbidden():
            remedy = f"Unset {conda.OPT_OUT}, or run `install_cmdstan --version {TESTED[-1]}`."
            return Finding("problem", "CmdStan", f"{error} {remedy}")
        return Finding("absent", "CmdStan", f"{error} It will be fetched from conda-forge when first needed.")
    return Finding("ok", "CmdStan", f"{found.version} at {found.home}, with {found.compiler}")


def _package(name: str) -> Finding:
    try:
        return Finding("ok", name, metadata.version(name))
    except metadata.PackageNotFoundError:
        if name in EXTRAS:
            return Finding("absent", name, f'Optional: run `pip install ".[{EXTRAS[name]}]"` in the clone.')
        return Finding("problem", name, f"Run `pip install {name}`.")


def _ragni() -> Finding:
    try:
        path = local_ragni2016()
    except SetupError as error:
        return Finding("problem", "Ragni2016", str(error))
    if path is None:
        detail = (
            "It will be downloaded when first needed; or set COGEVAL_DATA to a folder with Ragni2016.csv."
        )
        return Finding("absent", "Ragni2016", detail)
    return Finding("ok", "Ragni2016", str(path))


def _r() -> Finding:
    scripts = f"install.R and tables.R are in {shipped('r')}."
    if rscript := shutil.which("Rscript"):
        return Finding("ok", "R", f"{rscript}; {scripts}")
    return Finding("absent", "R", f"Optional: put Rscript on the PATH. {scripts}")
