"""A result's main table, as Jupyter and Quarto show it."""

from cogeval.core.display import Format
from cogeval.core.result import Result
from cogeval.output import formats
from cogeval.output.tables import build_table

MAX_ROWS = 40


def render(result: Result, format: Format) -> str:
    """Markdown is for Quarto's PDF and Word output, which would drop the notes of an HTML table."""
    return str(formats.module(format).fragment(build_table(result, head=MAX_ROWS)))
