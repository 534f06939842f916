import subprocess
import sys

import pytest


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


@pytest.mark.parametrize("code", ["import cogeval", "import cogeval.cli"])
def test_starting_loads_no_numerical_library(code):
    assert not loaded_by(code) & {"tensorflow", "keras", "matplotlib", "numpy", "pandas", "scipy"}


def test_every_public_name_exists_without_tensorflow_or_matplotlib():
    assert not loaded_by("from cogeval import *") & {"tensorflow", "keras", "matplotlib"}
