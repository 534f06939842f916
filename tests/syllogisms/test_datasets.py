import functools
import http.server
import shutil
import threading

import pytest

import cogeval as ce
from cogeval.core.errors import SetupError


@pytest.fixture
def served(tmp_path, monkeypatch, data_dir):
    """An empty cache, and a folder that a loopback server offers in place of the real host."""
    folder = tmp_path / "served"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("COGEVAL_DATA_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("COGEVAL_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("COGEVAL_DATA")
        monkeypatch.delenv("COGEVAL_NO_DOWNLOAD", raising=False)
        yield folder
        server.shutdown()


def test_the_file_is_downloaded_once_and_a_damaged_copy_replaced(served, data_dir, tmp_path):
    cached = tmp_path / "cache" / "data" / "Ragni2016.csv"
    cached.parent.mkdir(parents=True)
    cached.write_text("half a file")
    shutil.copy(data_dir / "Ragni2016.csv", served)
    assert len(ce.datasets.ragni2016()) == 139 * 64
    (served / "Ragni2016.csv").unlink()
    assert ce.datasets.ragni2016().name == "Ragni2016"


@pytest.mark.parametrize("content", [None, "another file"])
def test_a_failed_download_says_how_to_supply_the_file_and_keeps_nothing(served, tmp_path, content):
    if content:
        (served / "Ragni2016.csv").write_text(content)
    with pytest.raises(SetupError, match=r"(?s)Could not fetch.*set COGEVAL_DATA"):
        ce.datasets.ragni2016()
    assert not list((tmp_path / "cache").rglob("*.csv"))


def test_the_download_can_be_forbidden(served, data_dir, monkeypatch):
    shutil.copy(data_dir / "Ragni2016.csv", served)
    monkeypatch.setenv("COGEVAL_NO_DOWNLOAD", "1")
    with pytest.raises(SetupError, match=r"forbids.*set COGEVAL_DATA"):
        ce.datasets.ragni2016()


def test_a_supplied_file_must_be_the_published_one(served, monkeypatch):
    (served / "Ragni2016.csv").write_text("another file")
    monkeypatch.setenv("COGEVAL_DATA", str(served))
    with pytest.raises(SetupError, match="not the published file"):
        ce.datasets.ragni2016()
