"""Runs the examples of each docstring, in a namespace and a folder of their own."""

import doctest
import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cogeval as ce

PACKAGE = Path(ce.__file__).parent
# Found in the text, since importing every module would load TensorFlow.
PROMPTS = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): count
    for path in sorted(PACKAGE.rglob("*.py"))
    if (count := len(re.findall(r"^ *>>> ", path.read_text(encoding="utf-8"), re.MULTILINE)))
}


@pytest.mark.parametrize("module", PROMPTS)
def test_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.delenv("COGEVAL_DATA", raising=False)  # a reader has not set it
    tests = doctest.DocTestFinder().find(import_module(module), extraglobs={"ce": ce, "np": np, "pd": pd})
    assert sum(len(test.examples) for test in tests) >= PROMPTS[module], "doctest overlooks an example"
    runner, failures = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS), []
    for test in tests:
        (tmp_path / test.name).mkdir()
        monkeypatch.chdir(tmp_path / test.name)
        runner.run(test, out=failures.append)
    assert not failures, "".join(failures)
