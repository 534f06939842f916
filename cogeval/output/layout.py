"""A finished table, as the formats receive it: every number is rounded, and only styling is left."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_

from cogeval.output.text import Span, Text, width

MAX_COLUMN_EMS = 18.0  # longer text wraps

# What stands left of the point of alignment: an interval's comma, or else the end of the whole number.
_HEAD = re.compile(r"\[[^,]*|[^\d.]*\d*")


def _glyphs(text: Text) -> Counter[Span]:
    return Counter(Span("0" if c.isdigit() else c, span.style) for span in text for c in span.text)


def _padding(parts: list[Text]) -> list[Text]:
    """For each part, the glyphs that it lacks to be as wide as every other, in any font."""
    counts = [_glyphs(part) for part in parts]
    widest = reduce(or_, counts)
    return [tuple(Span(glyph.text * n, glyph.style) for glyph, n in (widest - own).items()) for own in counts]


@dataclass(frozen=True)
class Column:
    """A header over its cells. Numeric cells are aligned on their decimal points, others to the left."""

    header: Text
    cells: list[Text]
    numeric: bool

    @cached_property
    def halves(self) -> list[tuple[Text, Text]]:
        """Each numeric cell, split where it aligns with the others."""
        halves: list[tuple[Text, Text]] = []
        for first, *rest in self.cells:
            end = next(_HEAD.finditer(first.text)).end()
            halves.append(((Span(first.text[:end]),), (Span(first.text[end:]), *rest)))
        return halves

    @cached_property
    def padding(self) -> list[tuple[Text, Text]]:
        """The invisible text before and after each numeric cell that aligns the column when centred."""
        heads, tails = zip(*self.halves, strict=True)
        return list(zip(_padding(list(heads)), _padding(list(tails)), strict=True))

    @cached_property
    def width(self) -> float:
        """The width that the column needs, in ems."""
        if self.numeric:
            body = width(self.cells[0]) + sum(map(width, self.padding[0]))
        else:
            body = min(MAX_COLUMN_EMS, max(map(width, self.cells)))
        return max(body, width(self.header))


@dataclass(frozen=True)
class Table:
    """A caption, columns and notes. `remarks` are about the whole result, so a report gives them once."""

    name: str
    caption: str
    columns: list[Column]
    note: Text
    remarks: Text
    footnotes: list[Text]

    @property
    def notes(self) -> list[Text]:
        """The paragraphs under the table: the general note, then one for each mark."""
        general = (*self.note, Span(" "), *self.remarks) if width(self.remarks) else self.note
        return [note for note in (general, *self.footnotes) if note]

    def width(self, gap: float) -> float:
        """The width that the table needs with `gap` between columns, in ems."""
        return sum(column.width + gap for column in self.columns) - gap
