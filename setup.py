"""The metadata is in setup.cfg. This puts stan/, data/ and r/ inside the package when a wheel is built."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithShippedFolders(build_py):
    def run(self) -> None:
        package = Path(self.build_lib, "cogeval")
        shutil.rmtree(package, ignore_errors=True)  # an earlier build may hold files deleted since
        super().run()
        if not self.editable_mode:
            for folder in ("stan", "data", "r"):
                ignore = shutil.ignore_patterns("__pycache__", "tests", "*.Rcheck")
                shutil.copytree(folder, package / "shipped" / folder, ignore=ignore)


setup(cmdclass={"build_py": BuildWithShippedFolders})
