"""Run cogeval from a clone, on a machine with nothing but Python.

    python run.py reproduce --out results    the main job; any other cogeval command works too
    python run.py test                       the tests; further arguments go to pytest
    python run.py setup                      only install, with the tools for development

Each first installs what it needs into .venv beside this file.
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = SCRIPTS / ("python.exe" if os.name == "nt" else "python")
EXTRAS = {"test": ["test"], "setup": ["test", "lint"]}


def succeeds(*command: object) -> bool:
    """Whether the command ends well. Its output goes to standard error, which leaves the rest to cogeval."""
    return subprocess.call([str(part) for part in command], stdout=sys.stderr) == 0


def install(extras: list) -> None:
    """Bring .venv up to date, unless it already is."""
    key = hashlib.sha256((ROOT / "setup.cfg").read_bytes() + os.fsencode(ROOT)).hexdigest()[:16]
    stamps = [VENV / f".installed-{key}-{extra}" for extra in extras]
    if PYTHON.exists() and all(stamp.exists() for stamp in stamps):
        return
    print(f"Installing cogeval and its dependencies into {VENV}.", file=sys.stderr)
    has_pip = PYTHON.exists() and any(SCRIPTS.glob("pip*"))
    if not has_pip and not succeeds(sys.executable, "-m", "venv", VENV):
        sys.exit("Could not create .venv. On Debian and Ubuntu, install the package python3-venv.")
    pip = (PYTHON, "-m", "pip", "install", "--disable-pip-version-check")
    project = ("--editable", f"{ROOT}[{','.join(extras)}]")
    # uv is many times faster, but only pip knows the mirrors and certificates in pip's configuration.
    uv = (PYTHON, "-m", "uv", "pip", "install", "--python", PYTHON)
    with_uv = succeeds(*pip, "--quiet", "uv") and succeeds(*uv, *project)
    if not with_uv and not succeeds(*pip, *project):
        sys.exit("The installation failed; see above. TensorFlow may not support this version of Python yet.")
    for stamp in stamps:
        stamp.touch()


def main(arguments: list) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("cogeval needs Python 3.11 or later.")
    if not arguments:
        sys.exit(__doc__)
    install(EXTRAS.get(arguments[0], ["ccobra", "dask"]))
    if arguments[0] == "setup":
        return
    command = [str(SCRIPTS / "cogeval"), *arguments]
    if arguments[0] == "test":
        os.chdir(ROOT)
        parallel = ["--numprocesses=logical", "--maxprocesses=4", "--dist=loadfile"]
        command = [str(PYTHON), "-m", "pytest", *parallel, *arguments[1:]]
    os.environ["PATH"] = os.pathsep.join([str(SCRIPTS), os.environ.get("PATH", os.defpath)])
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)  # so that signals reach the job itself


if __name__ == "__main__":
    main(sys.argv[1:])
