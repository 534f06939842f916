"""Workbooks for the tables whose text a spreadsheet would run as a formula.

CSV cannot say that a cell is text, and a guard such as a leading apostrophe would change the text for R and
pandas. So the CSV file stays exact, and a workbook with typed cells is written beside it.
"""

import re
from pathlib import Path

import pandas as pd

from cogeval.output.csv_files import column_type

MAX_ROWS = 20_000  # a workbook is a hundred times slower to write than a CSV file
_FORMULA = re.compile(r"\s*(=|[-+@](?![\d.]*$)).", re.DOTALL)


def formula_like(frame: pd.DataFrame) -> str | None:
    """The first header or text in `frame` that a spreadsheet may evaluate."""
    texts = [frame.columns, *(frame[name].dropna().unique() for name in frame if _is_text(frame[name]))]
    return next((text for column in texts for text in map(str, column) if _FORMULA.match(text)), None)


def _is_text(column: pd.Series) -> bool:
    return column_type(column) == "text"


def write_workbook(frame: pd.DataFrame, path: Path) -> None:
    """Write `frame` with every text as a text cell."""
    import xlsxwriter

    literal = {"strings_to_formulas": False, "strings_to_urls": False, "nan_inf_to_errors": True}
    with xlsxwriter.Workbook(path, literal) as workbook:
        sheet = workbook.add_worksheet()
        cells = frame.astype(object).where(frame.notna(), None)
        for row, values in enumerate([frame.columns, *cells.itertuples(index=False)]):
            for column, value in enumerate(values):
                # write() would still take "{=1+1}" as an array formula.
                (sheet.write_string if isinstance(value, str) else sheet.write)(row, column, value)
