import pickle
import subprocess
import sys

import pandas as pd
import pytest

from cogeval.core.result import Result


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


@pytest.mark.parametrize("code", ["import cogeval", "import cogeval.cli"])
def test_starting_loads_no_numerical_library(code):
    assert not loaded_by(code) & {"tensorflow", "keras", "matplotlib", "numpy", "pandas", "scipy"}


def test_every_public_name_exists_without_tensorflow_or_matplotlib():
    assert not loaded_by("from cogeval import *") & {"tensorflow", "keras", "matplotlib"}


def test_a_result_unpickled_in_a_fresh_process_shows_itself_in_a_notebook():
    result = Result({"mine": pd.DataFrame({"estimate": [0.25], "error": [0.01]})}, {})
    script = (
        "import pickle, sys; result = pickle.load(sys.stdin.buffer)\n"
        "pickle.dump([result._repr_html_(), result._repr_markdown_()], sys.stdout.buffer)"
    )
    shown = pickle.loads(subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(result)))
    assert shown == [result._repr_html_(), result._repr_markdown_()]
    assert "<table" in shown[0]
