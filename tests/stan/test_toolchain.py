import contextlib
import shutil
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

from benchmarks.suite import many_groups
from cogeval.cli import commands
from cogeval.core.errors import SetupError
from cogeval.stan.build import build
from cogeval.stan.program import read_program
from cogeval.stan.toolchain import TESTED, find_toolchain, users_toolchain

ROOT = Path(__file__).parents[2]


@pytest.fixture
def bare_machine(monkeypatch, tmp_path):
    for name, value in {
        "COGEVAL_CACHE": tmp_path,
        "CMDSTAN": tmp_path / "none",
        "COGEVAL_NO_INSTALL": 1,
    }.items():
        monkeypatch.setenv(name, str(value))


def test_fetching_can_be_forbidden_and_doctor_says_how_to_mend_it(bare_machine):
    with pytest.raises(SetupError, match="COGEVAL_NO_INSTALL"):
        find_toolchain()
    answer = CliRunner().invoke(commands, ["doctor"])
    assert answer.exit_code == 1
    assert "problem CmdStan" in answer.output
    assert "install_cmdstan" in answer.output


def test_doctor_reports_the_toolchain():
    version = find_toolchain().version
    assert f"ok      CmdStan: {version}" in CliRunner().invoke(commands, ["doctor"]).output


def test_the_users_cmdstan_comes_first(monkeypatch, tmp_path):
    found = find_toolchain()
    for name, value in {**found.environment, "CMDSTAN": found.home, "COGEVAL_CACHE": tmp_path}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("COGEVAL_NO_INSTALL", "1")
    assert (find_toolchain().home, find_toolchain().prefix) == (found.home, None)


@pytest.mark.parametrize("version", ["2.30.1", "2.38.0", "2.39.1", "2.40.0-rc1", "3.0.0"])
def test_an_untested_cmdstan_is_passed_over(monkeypatch, tmp_path, version):
    fetched = find_toolchain()
    monkeypatch.setenv("PATH", fetched.environment["PATH"])
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    (tmp_path / "makefile").write_text(f"CMDSTAN_VERSION := {version}\nCXX := make\n")
    with pytest.raises(SetupError, match=f"version {version}"):
        users_toolchain()
    if fetched.prefix:
        assert find_toolchain() == fetched
        assert f"version {version}" in CliRunner().invoke(commands, ["doctor"]).output
    monkeypatch.setenv("COGEVAL_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("COGEVAL_NO_INSTALL", "1")
    with pytest.raises(SetupError, match=rf"version {version}.*only with {TESTED[-1]}.*COGEVAL_NO_INSTALL"):
        find_toolchain()


def test_the_cache_key_follows_includes_and_not_the_path(tmp_path):
    def hash_of(folder, included):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "part.stan").write_text(included)
        (tmp_path / folder / "main.stan").write_text("data {\n#include part.stan\n}")
        return read_program(tmp_path / folder / "main.stan")

    first, edited = hash_of("a", "int n;"), hash_of("a", "real x;")
    assert first.hash != edited.hash
    assert list(edited.inputs) == ["x"]
    assert hash_of("odd, $(name) 'b'", "int n;").hash == first.hash


def test_two_processes_compile_a_new_program_once(tmp_path):
    program = tmp_path / "my model; $(x).stan"
    program.write_text(f"// {uuid.uuid4()}\nparameters {{ real<lower=0, upper=1> p; }}")
    code = "import sys, cogeval; print(cogeval.marginal_likelihood(sys.argv[1], seed=1).log_ml)"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", code, program], **pipes) for _ in range(2)]
    (first, said), (second, also_said) = (process.communicate() for process in processes)
    assert first == second
    assert float(first) == pytest.approx(0, abs=0.005)
    assert (said + also_said).count("Compiling") == 1
    shutil.rmtree(build(read_program(program)).sampler.parent)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_stan_process_outlives_an_interrupted_run(how):
    build(read_program(many_groups(2000).program))
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from benchmarks.suite import many_groups; many_groups(2000).estimate(1, tolerance=1e-6)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL, cwd=ROOT) as parent:
        children = {}
        while "sampler" not in children.values() and parent.poll() is None:
            time.sleep(0.2)
            with contextlib.suppress(psutil.NoSuchProcess):
                children = {child: child.name() for child in psutil.Process(parent.pid).children()}
        parent.send_signal(how)
    assert "sampler" in children.values()
    alive = list(children)
    deadline = time.monotonic() + 60
    while (alive := [child for child in alive if _running(child)]) and time.monotonic() < deadline:
        time.sleep(0.2)
    assert not alive


def _running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
