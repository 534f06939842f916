"""A Word document with one editable table."""

import io
from typing import Any

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt

from cogeval.output.layout import Column, Table
from cogeval.output.text import Span, Text, width

GAP = 1.4  # ems for a cell's margins, and to spare
PORTRAIT_EMS = 39  # an upright page at 12 points


def _write(paragraph: Any, text: Text) -> Any:
    for span in text:
        run = paragraph.add_run(span.text)
        if span.style == "italic":
            run.italic = True
        elif span.style == "super":
            run.font.superscript = True
    return paragraph


def _rule(cell: Any, *edges: str) -> None:
    """python-docx has no interface to borders."""
    borders = OxmlElement("w:tcBorders")
    for edge in edges:
        borders.append(OxmlElement(f"w:{edge}", {qn("w:val"): "single", qn("w:sz"): "6"}))
    cell._tc.get_or_add_tcPr().append(borders)


def _set_page(document: Any, ems: float) -> tuple[float, float]:
    """Turn the page if the table needs it; return the line's length and a font size that fits, in points."""
    section = document.sections[0]
    section.left_margin = section.right_margin = Inches(1)
    if ems * 9 > section.page_width.pt - 144:
        section.orientation = WD_ORIENT.LANDSCAPE
        section.page_width, section.page_height = section.page_height, section.page_width
    line = section.page_width.pt - 144
    size = max(8, min(12, int(line / ems)))
    style = document.styles["Normal"]
    style.font.name, style.font.size = "Times New Roman", Pt(size)
    style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(2)
    style.paragraph_format.line_spacing = 1
    return line, size


def _fill(cells: list[Any], column: Column, size: float) -> None:
    texts = [column.header, *column.cells]
    paragraphs = [_write(cell.paragraphs[0], text) for cell, text in zip(cells, texts, strict=True)]
    if column.numeric:
        # Indents rather than decimal tabs, which follow the reader's locale and miss the point in German.
        for paragraph, (before, after) in zip(paragraphs, [((), ()), *column.padding], strict=True):
            layout = paragraph.paragraph_format
            layout.alignment = WD_ALIGN_PARAGRAPH.CENTER
            layout.left_indent, layout.right_indent = Pt(width(before) * size), Pt(width(after) * size)
    _rule(cells[0], "top", "bottom")
    _rule(cells[-1], "bottom")


def render(table: Table) -> bytes:
    """The bytes of a .docx file."""
    document = docx.Document()
    properties = document.core_properties
    properties.title, properties.author, properties.comments = table.caption, "", ""
    widths = [each + GAP for each in table.fit(PORTRAIT_EMS, GAP)]
    ems = sum(widths)
    line, size = _set_page(document, ems)
    document.add_paragraph().add_run("Table 1").bold = True
    _write(document.add_paragraph(), (Span(table.caption, "italic"),)).paragraph_format.space_after = Pt(8)
    grid = document.add_table(len(table.columns[0].cells) + 1, len(table.columns))
    grid.autofit = False
    grid.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))  # repeat it on every page
    by_column = zip(*(row.cells for row in grid.rows), strict=True)
    for column, needed, track, cells in zip(table.columns, widths, grid.columns, by_column, strict=True):
        track.width = share = Pt(line * needed / ems)
        for cell in cells:
            cell.width = share
        _fill(list(cells), column, size)
    for note in table.notes:
        _write(document.add_paragraph(), note).paragraph_format.space_before = Pt(6)
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()
