"""An Excel workbook's sheets as CSV."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from sim.core.errors import InputError
from sim.parsing.cells import UNSAVED, cell_text

MAX_CELLS = 50 * 10**6
"""Of a sheet, counting the empty ones that lie between others."""
_Rows = dict[int, dict[int, str]]
"""The cells that hold something, by row and column. One stray cell may lie very far out."""
_MERGED = re.compile(rb"mergeCell\s+ref=.([A-Z]+\d+:[A-Z]+\d+)")


class Span(NamedTuple):
    """A cell that is merged over several rows."""

    at: int
    """Its column's position in the text."""
    first: int
    last: int


class Page(NamedTuple):
    text: str
    """With a line for each row, and without the empty columns."""
    spans: list[Span]


def pages(path: Path) -> dict[str, Page]:
    """Each sheet that has cells."""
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
    merged = _merged_ranges(path)
    return {name: _page(path, rows, merged[name]) for name, rows in sheets.items()}


def _merged_ranges(path: Path) -> dict[str, list[Any]]:
    """openpyxl gives them only for a sheet that it has loaded whole, with every cell they cover."""
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.utils import range_boundaries

    reader = ExcelReader(path, read_only=True)
    with reader.archive as archive:
        reader.read_manifest()
        reader.read_workbook()
        return {
            sheet.name: [
                range_boundaries(cells.decode())
                for cells in _MERGED.findall(archive.read(part.target))
            ]
            for sheet, part in reader.parser.find_sheets()
            if part.target in reader.valid_files
        }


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


def _page(path: Path, rows: _Rows, merged: list[Any]) -> Page:
    columns = sorted({column for cells in rows.values() for column in cells})
    _check_size(path, len(rows) * len(columns))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for number in range(1, max(rows) + 1):
        writer.writerow([rows[number].get(at, "") for at in columns] if number in rows else [])
    at = {column: position for position, column in enumerate(columns)}
    spans = [Span(at[left], top, end) for left, top, _, end in merged if left in at and end > top]
    return Page(text.getvalue(), spans)


def _check_size(path: Path, cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(
            f"{path}: a sheet spans over {MAX_CELLS:,} cells, which is the limit. Delete what lies "
            "outside the table, or save the table as CSV."
        )
