"""`reticulate::import("cogeval")` alone, without the R package."""

from pathlib import Path

from tests.r.environment import rscript


def test_rs_own_values_serve_as_arguments(tmp_path):
    script = Path(__file__).with_name("reticulate.R").as_posix()
    output = rscript("-e", f"testthat::test_file('{script}', reporter = 'check')", cwd=tmp_path)
    assert "FAIL 0 | WARN 0 | SKIP 0" in output, output
