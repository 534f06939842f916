"""A pipe table for GitHub, Pandoc and Quarto."""

import re

from tabulate import tabulate

from cogeval.output.layout import Column, Table
from cogeval.output.numbers import MINUS
from cogeval.output.text import Text, literal, width

_STYLES = {"plain": "%s", "italic": "*%s*", "super": "%s"}
# Underscores within a word, as in GCM_opt, and "< .001" mean nothing in Markdown, and stay readable.
_ACTIVE = re.compile(r"[\\`*|~^$@{}]|(?<![^\W_])_|_(?![^\W_])|<(?! )|&(?! )|\](?=[(\[:])|(?<=-)-")


def _markdown(text: Text) -> str:
    return "".join(_STYLES[span.style] % _ACTIVE.sub(r"\\\g<0>", span.text) for span in text)


def _number(cell: Text) -> str:
    """A power of ten is a formula, since Pandoc drops <sup> in PDF and Word, which would change it."""
    if len(cell) == 1 or not cell[1].text[-1].isdigit():
        return _markdown(cell)
    mantissa, exponent = cell[0].text.removesuffix("10"), cell[1].text.replace(MINUS, "-")
    return f"{mantissa}$10^{{{exponent}}}${_markdown(cell[2:])}"


def _cells(column: Column) -> list[str]:
    """Markdown aligns only edges, so blanks as wide as a digit and as a point line up the decimals."""
    if not column.numeric:
        return [_markdown(cell) for cell in column.cells]
    cells = [_number(cell) for cell in column.cells]
    blanks = [divmod(round(4 * width(after)), 2) for _, after in column.padding]
    return [
        cell + "\N{FIGURE SPACE}" * digits + "\N{PUNCTUATION SPACE}" * points
        for cell, (digits, points) in zip(cells, blanks, strict=True)
    ]


def fragment(table: Table) -> str:
    """The caption, the table and its notes, as paragraphs."""
    body = tabulate(
        zip(*map(_cells, table.columns), strict=True),
        headers=[_markdown(column.header) for column in table.columns],
        tablefmt="pipe",
        colalign=["right" if column.numeric else "left" for column in table.columns],
        disable_numparse=True,
        preserve_whitespace=True,
    )
    caption = f"*{_markdown(literal(table.caption))}*"
    return "\n\n".join([caption, body, *map(_markdown, table.notes)]) + "\n"


def render(table: Table) -> str:
    """The table under its number."""
    return f"**Table 1**\n\n{fragment(table)}"
