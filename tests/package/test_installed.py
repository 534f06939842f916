"""The package as users get it: installed from a wheel or a git URL, and run outside the checkout."""

import os
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pandas as pd
import pytest

from cogeval.core.paths import cache_dir
from tests.run.caches import borrow

ROOT = Path(__file__).parents[2]
SOURCES = ("cogeval", "stan", "data", "r")
FILES = ("setup.cfg", "setup.py", "pyproject.toml", "MANIFEST.in", "README.md", "LICENSE", "CITATION.cff")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def install(requirement, folder):
    """A new environment with cogeval alone; its dependencies are borrowed from this one."""
    venv.create(folder, symlinks=os.name != "nt")
    paths = {
        name: Path(sysconfig.get_path(name, "venv", {"base": folder})) for name in ("purelib", "scripts")
    }
    (paths["purelib"] / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    options = ("--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed", "--no-cache-dir")
    run(paths["scripts"] / "python", "-m", "pip", "install", *options, requirement, cwd=folder)
    return paths


@pytest.fixture(scope="module")
def installations(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    clone = folder / "clone"
    for name in SOURCES:
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in FILES:
        shutil.copy(ROOT / name, clone)
    git = (
        "git",
        "-C",
        clone,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@localhost",
        "-c",
        "commit.gpgsign=0",
    )
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run(*git, *arguments)
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, clone)  # by way of the sdist
    requirements = {"wheel": next(folder.glob("*.whl")), "git": f"git+{clone.as_uri()}"}
    installed = {name: install(requirement, folder / name) for name, requirement in requirements.items()}
    shutil.rmtree(clone, ignore_errors=True)
    return installed


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_every_file_is_installed(installations, source):
    package = installations[source]["purelib"] / "cogeval"
    missing = [
        path
        for name in SOURCES
        for path in (ROOT / name).rglob("*")
        if path.is_file() and not {"__pycache__", "tests"} & set(path.relative_to(ROOT).parts)
        if not (
            package / ("" if name == "cogeval" else f"shipped/{name}") / path.relative_to(ROOT / name)
        ).exists()
    ]
    assert not missing
    assert not (package.parent / "stan").exists()  # that name is PyStan's


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_main_job_runs_outside_the_checkout(installations, source, tmp_path):
    (cache_dir() / "stan").mkdir(parents=True, exist_ok=True)
    borrow(tmp_path / "cache", "stan")  # but not the syllogism data, which the user's cache may hold
    environment = {
        name: value for name, value in os.environ.items() if name not in ("COGEVAL_DATA", "PYTHONPATH")
    }
    environment["COGEVAL_CACHE"] = str(tmp_path / "cache")
    command = installations[source]["scripts"] / "cogeval"
    said = run(command, "reproduce", "--out", "results", "--seed", 1, cwd=tmp_path, env=environment)

    evidence = pd.read_csv(tmp_path / "results" / "attention" / "evidence.csv")
    log_ml = evidence.set_index(["dataset", "model", "method"])["log_ml"]
    assert log_ml["criss-cross", "GCM", "bridge"] == pytest.approx(-68.304592, abs=0.005)
    assert set(evidence["status"]) == {"ok"}
    assert "skipped" in said and "COGEVAL_DATA" in said
