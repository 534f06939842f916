"""A finished table, as the formats receive it: every number is rounded, and only styling is left."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_

from cogeval.output.numbers import MISSING
from cogeval.output.text import Span, Text, as_string, width

# Widths at which text may wrap, in ems. Smaller type, which stretches the line, beats narrow columns.
_WRAPS = {24: 1.0, 20: 1.0, 17: 1.0, 14: 1.25, 12: 1.25, 10: 1.25}

# What stands left of the point of alignment: an interval's comma, or else the end of the whole number.
_HEAD = re.compile(r"[\[(][^,]*|[^\d.]*\d*")


def _halves(cell: Text) -> tuple[Text, Text]:
    first, *rest = cell
    end = next(_HEAD.finditer(first.text)).end()
    return (Span(first.text[:end]),), (Span(first.text[end:]), *rest)


def _glyphs(text: Text) -> Counter[Span]:
    return Counter(Span("0" if c.isdigit() else c, span.style) for span in text for c in span.text)


def _padding(parts: list[Text]) -> list[Text]:
    """For each part, the glyphs that it lacks to be as wide as every other, in any font."""
    counts = [_glyphs(part) for part in parts]
    widest = reduce(or_, counts, Counter[Span]())
    return [tuple(Span(glyph.text * n, glyph.style) for glyph, n in (widest - own).items()) for own in counts]


@dataclass(frozen=True)
class Column:
    """A header over its cells. Numeric cells are aligned on their decimal points, others to the left."""

    header: Text
    cells: list[Text]
    numeric: bool

    @cached_property
    def padding(self) -> list[tuple[Text, Text]]:
        """The invisible text before and after each numeric cell that aligns the column when centred."""
        present = [row for row, cell in enumerate(self.cells) if cell[0].text != MISSING]
        heads, tails = ([_halves(self.cells[row])[side] for row in present] for side in (0, 1))
        padding = dict(zip(present, zip(_padding(heads), _padding(tails), strict=True), strict=True))
        return [padding.get(row, ((), ())) for row in range(len(self.cells))]

    @cached_property
    def _extent(self) -> tuple[float, float]:
        """The least width, with a word on each line, and the width without wrapping."""
        if self.numeric:
            cells = zip(self.cells, self.padding, strict=True)
            least = most = max(width((*before, *cell, *after)) for cell, (before, after) in cells)
        else:
            words = {word for cell in self.cells for word in as_string(cell).split()}
            least = max((width((Span(word),)) for word in words), default=0)
            most = max(map(width, self.cells))
        return max(least, width(self.header)), most

    def width(self, wrap: float) -> float:
        """The width that the column needs if text wraps at `wrap`, in ems."""
        least, most = self._extent
        return max(least, min(most, wrap))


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

    def fit(self, line: float, gap: float) -> list[float]:
        """The columns' widths in ems, with text wrapped as little as lets them fit `line`, if they can."""
        for wrap, stretch in _WRAPS.items():
            widths = [column.width(wrap) for column in self.columns]
            if sum(widths) + gap * (len(widths) - 1) <= line * stretch:
                break
        return widths
