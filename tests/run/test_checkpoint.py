import errno
import json
import os
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from cogeval.core.errors import InputError, SetupError
from cogeval.core.result import Result
from cogeval.evidence.problem import Estimate
from cogeval.run.checkpoint import CHECKPOINTS, IDENTITY, resumable
from cogeval.run.encoding import decode, encode
from cogeval.run.fingerprint import Fingerprinter
from cogeval.run.parallel import run_tasks

SCRIPT = """
import os, sys
from cogeval.run.checkpoint import resumable
from cogeval.run.parallel import run_tasks

class Model:
    options = {"a", "b", "c", "d"}  # in another order in each process

    def __call__(self, item):
        import helper
        if str(item) == os.environ["DIE_AT"]:
            os._exit(9)
        print("computing", item)
        return item * helper.RATE

with resumable("out", "job") as seed:
    print(run_tasks(Model(), range(4), label="test", workers=1), seed)
"""


def test_a_killed_run_resumes_unless_its_code_has_changed(tmp_path):
    def launch(die_at):
        environment = {**os.environ, "DIE_AT": str(die_at), "PYTHONHASHSEED": "random"}
        command = [sys.executable, "-uB", "script.py"]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout

    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "helper.py").write_text("RATE = 1")
    assert launch(1) == "computing 0\n"
    seed = json.loads((tmp_path / "out" / IDENTITY).read_text())["seed"]
    (tmp_path / "helper.py").write_text("RATE = 2")
    assert launch(3) == "computing 0\ncomputing 1\ncomputing 2\n"
    assert launch(None) == f"computing 3\n[0, 2, 4, 6] {seed}\n"
    assert not (tmp_path / "out" / CHECKPOINTS).exists()


def noisy(item):
    print(item, end=" ")
    if os.environ.get("FAIL_AT") == str(item):
        raise InputError("the model failed")
    return item


def attempt(directory, items=range(4), **options):
    with resumable(directory, "job", **options):
        return run_tasks(noisy, items, label="test", workers=1)


def test_a_failure_or_a_torn_line_loses_nothing_else(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("FAIL_AT", "3")
    with pytest.raises(InputError, match="model failed"):
        attempt(tmp_path)
    [checkpoint] = (tmp_path / CHECKPOINTS).iterdir()
    checkpoint.write_bytes(checkpoint.read_bytes()[:-1])
    monkeypatch.delenv("FAIL_AT")
    capsys.readouterr()
    assert attempt(tmp_path, [3, 2, 1, 0]) == [3, 2, 1, 0]
    assert capsys.readouterr().out == "3 2 "


def test_a_workers_results_are_saved_when_another_item_fails(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("FAIL_AT", "1")
    with pytest.raises(InputError), resumable(tmp_path):
        run_tasks(noisy, range(2), label="test", workers=2)
    monkeypatch.delenv("FAIL_AT")
    capsys.readouterr()
    assert attempt(tmp_path, range(2)) == [0, 1]
    assert capsys.readouterr().out == "1 "


def test_a_full_disk_stops_the_run_and_keeps_what_was_saved(tmp_path, monkeypatch, capsys):
    def fill_up(value):
        if value == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        return value

    with monkeypatch.context() as patch, pytest.raises(SetupError, match="No space left"):
        patch.setattr("cogeval.run.checkpoint.encode", fill_up)
        attempt(tmp_path)
    assert attempt(tmp_path) == [0, 1, 2, 3]
    assert capsys.readouterr().out == "0 1 2 2 3 "


def test_another_runs_folder_is_refused_at_once(tmp_path):
    with resumable(tmp_path, "job") as seed:
        (tmp_path / "run.json").write_text("{}")
        with pytest.raises(InputError, match="Another run is writing"):
            attempt(tmp_path)
    with resumable(tmp_path, "job") as again:
        assert again == seed
    for identity, other_seed in [("another job", seed), ("job", seed + 1)]:
        with pytest.raises(InputError, match="--overwrite"), resumable(tmp_path, identity, seed=other_seed):
            pass
    assert attempt(tmp_path, seed=seed + 1, overwrite=True) == [0, 1, 2, 3]


def test_a_refused_run_leaves_no_folder(tmp_path):
    with pytest.raises(InputError), resumable(tmp_path / "out"):
        raise InputError("bad data")
    assert not (tmp_path / "out").exists()


def test_work_that_cannot_be_identified_is_never_reused(tmp_path, capsys):
    function = partial(lambda lock, item: item, threading.Lock())
    with resumable(tmp_path):
        assert run_tasks(function, [1], label="test") == [1]
        assert not (tmp_path / CHECKPOINTS).exists()
    assert "cannot be resumed" in capsys.readouterr().err


def fingerprint(value):
    return Fingerprinter().digest(value)


NOTEBOOK = """
import dataclasses, functools, numpy as np, pandas as pd
RATE = 0.1
WEIGHTS = np.array([1, 2])
TABLE = pd.DataFrame({"p": [0.5]}, index=["AA1"])

@functools.cache
def helper(x, power=2):
    return x**power * RATE

class Base:
    @property
    def bias(self):
        return WEIGHTS[0]

    @functools.cached_property
    def table(self):
        return TABLE

def make(offset):
    return lambda x: x + offset

@dataclasses.dataclass
class Model(Base):
    noise: float
    link = staticmethod(make(7))

    def predict(self, trial):
        return [helper(x) - Model.link(x) for x in trial]

model = Model(0.3)
"""


@pytest.mark.parametrize(
    "change",
    [
        "0.1>0.2",
        "[1, 2]>[1, 3]",
        "=2>=3",
        "[0]>[1]",
        "(7)>(8)",
        "0.3>0.4",
        ") - >) + ",
        "AA1>AA2",
        "[0.5]>[0.6]",
    ],
)
def test_any_change_to_a_model_changes_its_fingerprint(change):
    def model(code):
        namespace = {"__name__": "__main__"}
        exec(code, namespace)
        return namespace["model"]

    assert fingerprint(model(NOTEBOOK)) == fingerprint(model(NOTEBOOK))
    assert fingerprint(model(NOTEBOOK)) != fingerprint(model(NOTEBOOK.replace(*change.split(">"))))


@pytest.mark.parametrize("name", [Path, str])
@pytest.mark.parametrize(
    "files",
    [
        {"m.stan": "#include a.txt", "a.txt": '#include "lib/b.stan"', "lib/b.stan": "real x;"},
        {"m.py": "from lib import a", "lib/a.py": "from . import b", "lib/b.py": "x = 1"},
        {"m.py": "import lib.a", "lib/a.py": "from ..b import x", "b.py": "x = 1"},
        {"m.py": "open('weights.csv')", "weights.csv": "1,2"},
    ],
)
def test_a_file_counts_with_all_that_it_draws_on(tmp_path, name, files):
    (tmp_path / "lib").mkdir()
    for file, text in files.items():
        (tmp_path / file).write_text(text)
    first, *_, last = (tmp_path / file for file in files)
    before = fingerprint(name(first))
    (tmp_path / "unrelated.py").write_text("x = 2")
    assert fingerprint(name(first)) == before
    last.write_text("changed")
    assert fingerprint(name(first)) != before


def reloaded(value):
    return decode(json.loads(json.dumps(encode(value))))


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
VALUES = st.recursive(
    SCALARS | arrays.arrays(st.sampled_from([bool, "i1", "i8", "f4", "f8"]), arrays.array_shapes(min_dims=0)),
    lambda inner: (
        st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.integers() | st.text(), inner)
    ),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(VALUES)
def test_values_are_saved_exactly(value):
    assert fingerprint(reloaded(value)) == fingerprint(value)


def test_frames_and_results_are_saved_exactly():
    frame = pd.DataFrame(
        {
            "text": ["a", None],
            "object": pd.Series(["a", None], dtype=object),
            "category": pd.Categorical(["b", None], ["z", "b"]),
            "number": [0.1, np.nan],
            "logical": pd.array([True, None]),
        }
    )
    pd.testing.assert_frame_equal(reloaded(frame[::-1]), frame[::-1], check_index_type=False)
    result = reloaded(Result({"table": frame}, {"seed": 1}))
    pd.testing.assert_frame_equal(result.frames()["table"], frame)
    assert result.run["seed"] == 1
    estimate = Estimate(np.float64(0.1), 0.2, ("reason",), {"rhat": 1.0})
    assert reloaded(estimate) == estimate


def test_a_checkpoint_can_name_only_cogevals_classes():
    with pytest.raises(ValueError, match="not a class of cogeval"):
        decode(["dataclass", "cogeval.core.files:Path", ["dict"]])
