"""Runs the `python` blocks of each page in order, in one namespace and a folder of their own."""

import re
import shutil
from pathlib import Path
from urllib.parse import unquote

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(text_of(page))], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch, request):
    if '"bandit.csv"' in "".join(BLOCK.findall(text_of(page))):  # which the reader has fetched
        shutil.copy(request.getfixturevalue("data_dir") / "learning" / "bandit.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("COGEVAL_DATA", raising=False)  # a reader has not set it
    namespace = {"__name__": "__main__"}
    text = text_of(page)
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # so that a traceback names the page's line
        exec(compile(padding + block[1], str(page), "exec"), namespace)


def test_links_lead_to_files():
    broken = [
        f"{page.name}: {target}"
        for page in PAGES
        for target in re.findall(r"\]\(([^)#:]+)[)#]", re.sub(r"(?s)```.*?```|`.*?`", "", text_of(page)))
        if not (page.parent / unquote(target)).exists()
    ]
    assert not broken
