"""The formats of publication tables. Each is a module with `render(table) -> str | bytes`."""

from importlib import import_module
from types import ModuleType

from cogeval.output.layout import Table

# Module name: file suffixes, the usual one first. A module, and its library, load on first use.
FORMATS = {
    "latex": (".tex",),
    "word": (".docx",),
    "html": (".html", ".htm"),
    "markdown": (".md", ".markdown", ".qmd", ".rmd"),
}


def module(format: str) -> ModuleType:
    return import_module(f"{__name__}.{format}")


def render(table: Table, format: str) -> str | bytes:
    """The contents of a file that holds `table`."""
    return module(format).render(table)
