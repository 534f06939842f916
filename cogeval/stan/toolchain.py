"""Find a usable CmdStan, or fetch one, and learn its compiler commands from its own makefile."""

import functools
import hashlib
import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cogeval.core.errors import SetupError
from cogeval.run.conda import ensure_environment, forbidden, installed_environment
from cogeval.run.progress import say

# The audit reads stanc's syntax tree, which is no stable interface. Add a version once the tests pass on it.
TESTED = ("2.39.0",)
PACKAGES = [f"cmdstan =={TESTED[-1]}"]
EXE = ".exe" if os.name == "nt" else ""

# Read after CmdStan's makefile, so that the user's make/local applies.
_QUERY = """
$(info $(CMDSTAN_VERSION))
$(info $(COMPILE.cpp) $(CXXFLAGS_OPTIM))
$(info $(LINK.cpp))
$(info $(LDLIBS) $(SUNDIALS_TARGETS) $(MPI_TARGETS) $(TBB_TARGETS))
$(info $(CMDSTAN_MAIN_O))
cogeval-query: ; @$(CXX) --version
"""


@dataclass(frozen=True)
class Toolchain:
    """A built CmdStan. Its commands hold relative paths, so they run in `home`."""

    home: Path
    version: str
    compiler: str
    compile: tuple[str, ...]
    link: tuple[str, ...]
    libraries: tuple[str, ...]
    main_object: str
    prefix: Path | None  # the conda environment that holds the compiler, if we installed it

    @property
    def stanc(self) -> Path:
        return self.home / "bin" / f"stanc{EXE}"

    @property
    def key(self) -> str:
        """Changes with anything that changes what is built."""
        return hashlib.sha256(repr(self).encode()).hexdigest()[:12]

    @property
    def environment(self) -> dict[str, str]:
        return _environment(self.prefix)

    def run(self, command: Sequence[str | Path], folder: Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command, cwd=folder, env=self.environment, capture_output=True, encoding="utf-8", errors="replace"
        )


def _environment(prefix: Path | None) -> dict[str, str]:
    environment = dict(os.environ)
    if prefix is not None:
        # R exports its own library path and compiler flags, which would shadow the toolchain's.
        for name in ("LD_LIBRARY_PATH", "CXX", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "MAKE", "MAKEFLAGS"):
            environment.pop(name, None)
        folders = [prefix / "bin", prefix / "Library" / "bin"]
        environment["PATH"] = os.pathsep.join([*map(str, folders), environment.get("PATH", "")])
        for compiler in sorted(path for folder in folders for path in folder.glob(f"*-*-*g++{EXE}")):
            environment["CXX"] = compiler.name
    return environment


@functools.cache
def _inspect(home: Path, prefix: Path | None = None) -> Toolchain:
    environment = _environment(prefix)
    make = shutil.which(environment.get("MAKE", "make"), path=environment.get("PATH"))
    if make is None:
        raise SetupError(f"CmdStan at {home} needs `make`, which is not on the PATH.")
    command = [make, "-s", "--no-print-directory", "-f", "makefile", "-f", "-", "cogeval-query"]
    answer = subprocess.run(command, input=_QUERY, cwd=home, env=environment, capture_output=True, text=True)
    if answer.returncode:
        raise SetupError(f"CmdStan at {home} has no working C++ compiler: {answer.stderr.strip()}")
    version, compile_, link, libraries, main_object, compiler = answer.stdout.splitlines()[:6]
    if version not in TESTED:
        raise SetupError(
            f"CmdStan at {home} is version {version}, and cogeval is tested to read programs rightly only "
            f"with {' or '.join(TESTED)}."
        )
    words = [tuple(shlex.split(line)) for line in (compile_, link, libraries)]
    toolchain = Toolchain(home, version, compiler, words[0], words[1], words[2], main_object, prefix)
    if not (toolchain.stanc.exists() and (home / main_object).exists()):
        raise SetupError(f"CmdStan at {home} is not built; run `make build` there.")
    return toolchain


def users_toolchain() -> Toolchain:
    """The CmdStan that cmdstanpy would use. The error says why it is not suitable."""
    import cmdstanpy

    try:
        home = cmdstanpy.cmdstan_path()
    except ValueError as error:
        cause = error if os.environ.get("CMDSTAN") else "There is no CmdStan in CMDSTAN or ~/.cmdstan."
        raise SetupError(str(cause)) from error
    return _inspect(Path(home).resolve())


def _in_environment(prefix: Path) -> Toolchain:
    prefix = prefix.resolve()  # caches that link to one environment then share what is built with it
    return _inspect((prefix / "Library" if os.name == "nt" else prefix) / "bin" / "cmdstan", prefix)


def fetched_toolchain() -> Toolchain | None:
    """conda-forge's CmdStan, if it is in the cache."""
    prefix = installed_environment("cmdstan", PACKAGES)
    return None if prefix is None else _in_environment(prefix)


def find_toolchain() -> Toolchain:
    """The user's CmdStan if it is suitable, otherwise conda-forge's, installed on first use."""
    try:
        return users_toolchain()
    except SetupError as error:
        passed_over = str(error)
    if found := fetched_toolchain():
        return found
    if not forbidden():
        say(passed_over)
    try:
        return _in_environment(
            ensure_environment("cmdstan", PACKAGES, f"CmdStan {TESTED[-1]} with a C++ compiler")
        )
    except SetupError as error:
        raise SetupError(f"{passed_over} {error}") from error
