import os
from pathlib import Path

import pytest

os.environ["COGEVAL_NO_DOWNLOAD"] = "1"  # only the test of the download lifts this, for its own server
if os.environ.get("COGEVAL_DATA"):  # tests change their working folder
    os.environ["COGEVAL_DATA"] = str(Path(os.environ["COGEVAL_DATA"]).resolve())


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data, which is not part of the repository."""
    folder = os.environ.get("COGEVAL_DATA")
    if not folder:
        pytest.skip("COGEVAL_DATA does not name the folder of real data")
    return Path(folder)


@pytest.fixture
def seeded(monkeypatch):
    """Calls without a seed get a fixed one."""
    monkeypatch.setattr("secrets.randbelow", lambda _: 1)


def _fail_skip_in_ci(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skip_in_ci((yield))
