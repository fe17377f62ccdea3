"""An Excel workbook's sheets as CSV."""

import csv
import io
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from sim.core.errors import InputError
from sim.parsing.cells import UNSAVED, cell_text

MAX_CELLS = 50 * 10**6
"""Of a sheet, counting the empty ones that lie between others."""
_Rows = dict[int, dict[int, str]]
"""The cells that hold something, by row and column. One stray cell may lie very far out."""


def sheet_texts(path: Path) -> dict[str, str]:
    """Each sheet that has cells, with a line for each row, and without its empty columns."""
    sheets: dict[str, _Rows] = {}
    formulas = set()
    for sheet, cell in _cells(path, saved_values=False):
        if cell.data_type == "f":
            formulas.add((sheet, cell.row, cell.column))
        else:
            _put(sheets, sheet, cell, _text(cell))
    if formulas:
        # A program that computes nothing saves no value, or saves 0 and asks for a recalculation.
        with zipfile.ZipFile(path) as archive:
            is_stale = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        for sheet, cell in _cells(path, saved_values=True):
            if (sheet, cell.row, cell.column) in formulas:
                is_blank = cell.value is None or (is_stale and cell.value == 0)
                is_unsaved = cell.data_type == "n" and is_blank
                _put(sheets, sheet, cell, UNSAVED if is_unsaved else _text(cell))
    return {name: _as_csv(path, rows) for name, rows in sheets.items()}


def _cells(path: Path, saved_values: bool) -> Iterator[tuple[str, Any]]:
    """Each cell that the file mentions, after its sheet's name."""
    import openpyxl
    from openpyxl.cell.read_only import EMPTY_CELL

    with closing(openpyxl.load_workbook(path, read_only=True, data_only=saved_values)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # or every row is as wide as the widest
            size = 0
            for row in sheet.iter_rows():
                _check_size(path, size := size + len(row))
                yield from ((sheet.title, cell) for cell in row if cell is not EMPTY_CELL)


def _text(cell: Any) -> str:
    return "" if cell.data_type == "e" else cell_text(cell.value).replace("\n", " ")


def _put(sheets: dict[str, _Rows], sheet: str, cell: Any, text: str) -> None:
    if text:
        sheets.setdefault(sheet, {}).setdefault(cell.row, {})[cell.column] = text


def _as_csv(path: Path, rows: _Rows) -> str:
    columns = sorted({column for cells in rows.values() for column in cells})
    _check_size(path, len(rows) * len(columns))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for number in range(1, max(rows) + 1):
        writer.writerow([rows[number].get(at, "") for at in columns] if number in rows else [])
    return text.getvalue()


def _check_size(path: Path, cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(
            f"{path}: a sheet spans over {MAX_CELLS:,} cells, which is the limit. Delete what lies "
            "outside the table, or save the table as CSV."
        )
