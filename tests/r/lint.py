"""Lint the R code: `python -m tests.r.lint`."""

import sys
import tempfile

from tests.r.environment import PACKAGE, rscript, run

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as library:
        # lintr looks the package's own functions up in its installed namespace.
        run("R", "CMD", "INSTALL", "--no-docs", "--no-byte-compile", "--no-test-load", "-l", library, PACKAGE)
        code = "for (lint in lintr::lint_dir()) print(lint)"
        lints = rscript("-e", code, cwd=PACKAGE, R_LIBS=library)
    sys.exit(lints.strip() or 0)
