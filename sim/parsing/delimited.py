"""Delimited text: where its header is, and its rows."""

import csv
import re
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import pyarrow as pa

from sim.core.errors import InputError
from sim.parsing.account import PassedOver
from sim.parsing.cells import cell_text, column_key, is_outcome

_SEPARATORS = ",;\t|"
_QUOTED_AND_SPACED = re.compile(r'^"[^"\n]*"( "[^"\n]*")+$', re.MULTILINE)
_HEAD_LINES, _HEAD_CHARACTERS = 50, 10**6
_CELL_LINES = 5000
"""Lines that are searched for the end of a quoted cell in the head."""
_LONGEST_CELL = 2**31 - 1
_CELLS_AT_ONCE = 10**5
"""Python's strings are large, so cells move to an Arrow array in batches."""


class Header(NamedTuple):
    names: list[str]
    separator: str
    lines_above: int
    last_line: int
    note: str = ""
    """What was made of rows that are one cell longer than the header."""


class Body(NamedTuple):
    """The rows below a header."""

    batches: list[Any]
    """Arrow arrays of cells, one row after another."""
    lines: Sequence[int]
    """Where each row starts."""
    passed_over: tuple[PassedOver, ...]


class _Row(NamedTuple):
    first: int
    last: int
    separator: str
    cells: list[str]
    """Without the empty ones at its end."""
    size: int
    """With them."""


def find_header(text: str, source: str, names: Collection[str]) -> Header:
    """The early row that has the most of `names`."""
    csv.field_size_limit(_LONGEST_CELL)
    head = text[: text.find("\n", _HEAD_CHARACTERS) + 1 or len(text)]
    lines = [f"{line}\n" for line in head.split("\n", _CELL_LINES)[:_CELL_LINES]]
    separators = _SEPARATORS
    if _QUOTED_AND_SPACED.match(head):  # as R's write.table writes
        separators += " "
    rows = [row for separator in separators for row in _early_rows(lines, separator)]
    inside_cells = {line for row in rows for line in range(row.first + 1, row.last + 1)}
    rows = sorted(row for row in rows if row.first not in inside_cells)
    if not rows:
        raise InputError(f"{source}: the file is empty. Give a header, and a row for each result.")
    keys = set(map(column_key, names))
    known = [len(keys.intersection(map(column_key, set(row.cells)))) for row in rows]
    header = rows[max(range(len(rows)), key=lambda at: (known[at], _width(rows[at], known[at])))]
    for row, count in zip(rows, known, strict=True):
        if count > 1 and any(row.last < other.first < header.first for other in rows):
            raise InputError(
                f"{source}: lines {row.first} and {header.first} both look like a header. "
                "Keep one table in the file."
            )
    titles = list(map(cell_text, header.cells))
    below = [row for row in rows if row.separator == header.separator and row.first > header.last]
    has_row_names, note = _row_names(header, below, lines, keys)
    if has_row_names:
        titles.insert(0, "")
    note = note and f"{source}: {note}"
    return Header(titles, header.separator, header.first - 1, header.last, note)


def _width(row: _Row, known: int) -> int:
    """Among rows that have no known name, a wider one is less likely to be a title."""
    return len(row.cells) if known < 2 else 0


def _early_rows(lines: Sequence[str], separator: str) -> Iterator[_Row]:
    at = 0
    while at < min(len(lines), _HEAD_LINES):
        following = (lines[index] for index in range(at, len(lines)))
        reader = csv.reader(following, delimiter=separator, skipinitialspace=True)
        cells, span = next(reader), reader.line_num
        if span > 1 and at + span == len(lines) and cells[-1].endswith("\n"):
            # The quotation mark is never closed, so the line stands alone.
            cells, span = lines[at].split(separator), 1
        size = len(cells)
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield _Row(at + 1, at + span, separator, cells, size)
        at += span


def _row_names(
    header: _Row, rows: Sequence[_Row], lines: Sequence[str], known: Collection[str]
) -> tuple[bool, str]:
    """Whether each row starts with its name, under no title, as R writes; and a note on that.

    An unquoted decimal comma adds a cell too, and so does a separator at the end of each row.
    There, the first cells need both of R's signs: quotation marks and numbers.
    """
    width, names = len(header.cells), {row.cells[0] for row in rows}
    if not rows or any(row.size <= width for row in rows) or len(names) < len(rows):
        return False, ""
    filled = max(len(row.cells) for row in rows)
    ends_empty = filled <= width
    if filled > width + 1 or (ends_empty and header.size > width):
        return False, ""
    quoted = all(lines[row.first - 1].startswith('"') for row in rows)
    numbered = all(name.isdigit() for name in names)
    if ends_empty:  # a known column that names would leave empty speaks against them
        has_names = quoted and numbered and column_key(header.cells[filled - 1]) not in known
    else:
        has_names = (quoted and numbered) if header.separator == "," else (quoted or numbered)
    longer = "each row has one cell more than the header"
    if has_names:
        return True, (
            f"{longer}, so the first is taken as the row's name, as R writes it. If the extra cell "
            "is another one, give it a title."
        )
    return False, (
        f"{longer}, and the last, which is empty, is left out. If the rows start with their "
        "names, as R writes them, then every title is over the wrong column: put "
        f"{'row' + header.separator!r} in front of the header."
    )


def split(text: str, source: str, header: Header, names: Collection[str]) -> Body:
    """The rows below the header, which must all be as wide as it is."""
    keys = set(map(column_key, names))
    known = [at for at, title in enumerate(header.names) if column_key(title) in keys]
    width, batches, starts = len(header.names), [], array("q")
    left_out: dict[str, list[int]] = defaultdict(list)
    cells: list[str] = []
    for first, last, row in _rows(text, source, header):
        if row == header.names or not "".join(row).strip():
            left_out["the header again" if row == header.names else "empty"].append(first)
            continue
        if len(row) < width or (len(row) > width and "".join(row[width:]).strip()):
            raise InputError(f"{source}, line {first}: {_misfit(row, first, last, header)}")
        if last > first and _are_swallowed_rows(row, header, known):
            raise InputError(
                f"{source}, line {first}: a quotation mark opens a cell that runs to line {last}, "
                "yet each of those lines looks like a row. If they are rows, delete the mark."
            )
        starts.append(first)
        cells += row[:width]
        if len(cells) >= _CELLS_AT_ONCE:
            batches.append(pa.array(cells, pa.string()))
            cells = []
    batches.append(pa.array(cells, pa.string()))
    passed_over = (
        PassedOver("row", header.lines_above, "above the header"),
        *(PassedOver("row", len(at), reason, f"line {at[0]}") for reason, at in left_out.items()),
    )
    return Body(batches, starts, passed_over)


def _rows(text: str, source: str, header: Header) -> Iterator[tuple[int, int, list[str]]]:
    """Each row below the header, after the numbers of its first and last line."""
    lines = (line[0] for line in re.finditer(r".*\n|.+", text))
    # An empty last line is swallowed by a cell that was left open, which then shows.
    end = text.count("\n") + (not text.endswith("\n")) + 1
    below = chain(islice(lines, header.last_line, None), ["\n"])
    reader = csv.reader(below, delimiter=header.separator, skipinitialspace=True)
    first = header.last_line + 1
    for row in reader:
        last = header.last_line + reader.line_num
        if last < end:
            yield first, last, row
        elif row:
            raise InputError(f"{source}, line {first}: a quotation mark is never closed. Close it.")
        first = last + 1


def _misfit(row: Sequence[str], first: int, last: int, header: Header) -> str:
    width = len(header.names)
    fix = f"Quote cells that hold {header.separator!r}" if len(row) > width else "Complete it"
    if last > first:
        fix = f"A quotation mark joins it to line {last}. Correct that"
    return f"the header has {width} cells and this row has {len(row)}. {fix}, or delete the row."


def _are_swallowed_rows(row: Sequence[str], header: Header, known: Sequence[int]) -> bool:
    """In a file that quotes nothing, two stray quotation marks join the rows between them."""
    lines = header.separator.join(row).split("\n")
    rows = [line.split(header.separator) for line in lines if line]
    if len(rows) < 2 or any(len(cells) != len(header.names) for cells in rows):
        return False
    columns = ([cells[at] for cells in rows if cells[at].strip()] for at in known)
    return any(len(column) > 1 and all(map(is_outcome, column)) for column in columns)
