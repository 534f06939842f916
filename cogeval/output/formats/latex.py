"""A table to `\\input` or paste into a manuscript. It needs booktabs, and longtable if it spans pages."""

import re
from functools import cache

from pylatexenc.latexencode import unicode_to_latex

from cogeval.output.layout import Column, Table
from cogeval.output.text import Text, literal, width

PAGE_ROWS = 30
GAP = 0.7  # ems
WIDER = 1.12  # Computer Modern against Times
LINE = 31  # ems of Times that fit the narrowest common line, the article class's
_STYLES = {"plain": "%s", "italic": r"\textit{%s}", "super": r"\textsuperscript{%s}"}
_SPECIAL = {
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",  # the default font encoding has no straight quotation mark
    "[": "{[}",  # after \\, these two would be read as its arguments
    "*": "{*}",
    "`": "{}`",
    "—": r"\textemdash{}",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
}


@cache
def _character(character: str) -> str:
    if character in _SPECIAL:
        return _SPECIAL[character]
    command = unicode_to_latex(character, unknown_char_warning=False)
    if maths := re.fullmatch(r"\\ensuremath\{(.*)\}", command):
        return f"${maths[1]}$"
    # Letters stay in UTF-8, which LaTeX sets with whatever fonts the manuscript has loaded.
    return command if character.isascii() else character


def _latex(text: Text) -> str:
    source = "".join(_STYLES[span.style] % "".join(map(_character, span.text)) for span in text)
    return re.sub(r"(?<=-)-", "{}-", source)  # hyphens must not join into a dash


def _phantom(text: Text) -> str:
    return rf"\phantom{{{_latex(text).replace(' ', '~')}}}" if text else ""


def _cells(column: Column, ems: float) -> list[str]:
    if column.numeric:
        pairs = zip(column.cells, column.padding, strict=True)
        return [_phantom(before) + _latex(cell) + _phantom(after) for cell, (before, after) in pairs]
    wrapped = rf"\parbox[t]{{{ems * WIDER:.1f}em}}{{\raggedright %s\strut}}"
    return [(wrapped if width(cell) > ems else "%s") % _latex(cell) for cell in column.cells]


def _type_size(widths: list[float]) -> str:
    """Commands that step down through the sizes until the table fits the manuscript's line."""
    needed = WIDER * sum(widths) + GAP * (len(widths) - 1)
    sizes = ("small", "footnotesize", "scriptsize")
    return "".join(rf"\ifdim\linewidth<{needed:.0f}em\{size}\fi" for size in sizes)


def render(table: Table) -> str:
    """A `table` float as wide as the line, or a `longtable`."""
    widths = table.fit(LINE, GAP)
    alignment = "".join("c" if column.numeric else "l" for column in table.columns)
    preamble = rf"{{@{{\extracolsep{{\fill}}}}{alignment}@{{}}}}"
    caption = rf"\caption{{{_latex(literal(table.caption))}}}\label{{tab:{table.name}}}"
    head = [r"\toprule", " & ".join(_latex(column.header) for column in table.columns) + r" \\", r"\midrule"]
    rows = [" & ".join(row) + r" \\" for row in zip(*map(_cells, table.columns, widths), strict=True)]
    notes = [rf"{{\footnotesize\raggedright\noindent {_latex(note)}\par}}" for note in table.notes]
    spacing = rf"{_type_size(widths)}\setlength{{\tabcolsep}}{{{GAP / 2}em}}"
    if len(rows) <= PAGE_ROWS:
        lines = [r"% Needs \usepackage{booktabs}", r"\begin{table}[htbp]", caption + r"\smallskip", spacing]
        lines += [rf"\noindent\begin{{tabular*}}{{\linewidth}}{preamble}", *head, *rows, r"\bottomrule"]
        lines += [r"\end{tabular*}\par\smallskip", *notes, r"\end{table}"]
    else:
        lines = [r"% Needs \usepackage{booktabs, longtable}", r"\begingroup", spacing]
        lines += [r"\setlength{\LTleft}{0pt}\setlength{\LTright}{0pt}\setlength{\LTpost}{\smallskipamount}"]
        lines += [rf"\begin{{longtable}}{preamble}", caption + r" \\", *head, r"\endfirsthead", *head]
        lines += [r"\endhead", r"\bottomrule", r"\endfoot", *rows, r"\end{longtable}", *notes, r"\endgroup"]
    return "\n".join(lines) + "\n"
