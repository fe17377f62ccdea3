"""Delimited text: where its header is, and its rows as columns.

Arrow parses a regular file. It refuses one with short or long rows and names no line, so the csv
module reads those.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from sim.core.errors import InputError
from sim.parsing.cells import cell_text, column_key, is_outcome

_SEPARATORS = ",;\t|"
_QUOTED_AND_SPACED = re.compile(r'^"[^"\n]*"( "[^"\n]*")+$', re.MULTILINE)
_HEAD_LINES, _HEAD_CHARACTERS = 50, 10**6
_CELL_LINES = 5000
"""Lines that are searched for the end of a quoted cell in the head."""
_LONGEST_CELL = 2**31 - 1
_CLOSING = "\n\n"
"""An empty last line is swallowed by a cell that was left open, which then shows."""


class Header(NamedTuple):
    names: list[str]
    separator: str
    last_line: int


class Cut(NamedTuple):
    """A file's rows: the first and last line of each, and the wanted columns as text."""

    first: NDArray[np.int64]
    last: NDArray[np.int64]
    columns: list[Any]


class _Row(NamedTuple):
    first: int
    last: int
    separator: str
    cells: list[str]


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
    if _has_row_names(len(titles), below, lines):
        titles.insert(0, "")
    return Header(titles, header.separator, header.last)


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
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield _Row(at + 1, at + span, separator, cells)
        at += span


def _has_row_names(width: int, rows: Sequence[_Row], lines: Sequence[str]) -> bool:
    """R starts each row with its name, and gives that column no title.

    An unquoted decimal comma adds a cell too, so a comma-separated file needs both of R's signs.
    """
    if not rows or max(len(row.cells) for row in rows) != width + 1:
        return False
    names = {row.cells[0] for row in rows}
    full = all(
        lines[row.first - 1].count(row.separator) >= width or row.last > row.first for row in rows
    )
    if len(names) < len(rows) or not full:
        return False
    quoted = all(lines[row.first - 1].startswith('"') for row in rows)
    numbered = all(name.isdigit() for name in names)
    return (quoted and numbered) if rows[0].separator == "," else (quoted or numbered)


def split(text: str, source: str, header: Header, wanted: Mapping[int, bool]) -> Cut:
    """The rows below the header. `wanted` says of each position whether it should hold numbers."""
    start = 0
    for _ in range(header.last_line):
        start = text.find("\n", start) + 1 or len(text)
    cut = _split_regular(text, start, header, list(wanted))
    if cut is None:
        cut = _split_any(text[start:] + _CLOSING, source, header, wanted)
    if (cut.last > cut.first).any():
        numeric = [position for position in wanted if wanted[position]]
        _refuse_swallowed_rows(text.split("\n"), cut, source, header, numeric)
    return cut


def _split_regular(text: str, start: int, header: Header, wanted: Sequence[int]) -> Cut | None:
    """The rows from the character `start` on, or None if they need the csv module."""
    separator, quoted = re.escape(header.separator), '"' in text
    if quoted:
        if re.search(rf'{separator} +"(?!"[^{separator}\n])', text):
            return None  # Arrow takes a quotation mark after a space for text
        text = text.rstrip("\n") + _CLOSING
    names = list(map(str, range(len(header.names))))
    # Any cell may hold a line break, so counting lines takes every column.
    read = names if quoted else [names[position] for position in wanted] or names[:1]
    # Arrow's own copy of a large text takes a quarter of the time of `text.encode()`.
    content = pa.array([text], pa.large_string()).buffers()[-1]
    try:
        table = pyarrow.csv.read_csv(
            content.slice(len(text[:start].encode())),
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**22),
            pyarrow.csv.ParseOptions(
                delimiter=header.separator, newlines_in_values=quoted, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(read, pa.string()),
                include_columns=read,
            ),
        )
    except pa.ArrowInvalid:
        return None
    first = last = np.arange(header.last_line + 1, header.last_line + 1 + len(table))
    if quoted and (lines := text.count("\n", start)) != len(table):
        breaks = sum(pc.count_substring(column, "\n").to_numpy() for column in table.columns)
        last = last + np.cumsum(breaks)
        first = last - breaks
        if last[-1] != header.last_line + lines:
            return None
    rows = len(table) - 1 if quoted else len(table)  # without the empty line that was added
    return Cut(first[:rows], last[:rows], [table[names[at]][:rows] for at in wanted])


def _split_any(body: str, source: str, header: Header, wanted: Collection[int]) -> Cut:
    width, separator, above = len(header.names), header.separator, header.last_line
    reader = csv.reader(io.StringIO(body), delimiter=separator, skipinitialspace=True)
    line, end = above + 1, above + body.count("\n")
    spans: list[tuple[int, int]] = []
    cells: list[str] = []
    for row in reader:
        last = above + reader.line_num
        if last == end and row:
            raise InputError(f"{source}, line {line}: a quotation mark is never closed. Close it.")
        if len(row) >= width and not "".join(row[width:]).strip():
            spans.append((line, last))
            cells += [row[position] for position in wanted]
        elif "".join(row).strip():
            fix = f"Quote cells that hold {separator!r}" if len(row) > width else "Complete it"
            if last > line:
                fix = f"A quotation mark joins it to line {last}. Correct that"
            raise InputError(
                f"{source}, line {line}: the header has {width} cells and this row has "
                f"{len(row)}. {fix}, or delete the row."
            )
        line = last + 1
    first, final = np.array(spans, np.int64).reshape(-1, 2).T
    columns = [cells[at :: len(wanted)] for at in range(len(wanted))]
    return Cut(first, final, [pa.chunked_array([texts], pa.string()) for texts in columns])


def _refuse_swallowed_rows(
    lines: Sequence[str], cut: Cut, source: str, header: Header, numeric: Sequence[int]
) -> None:
    """In a file that quotes nothing, two stray quotation marks join the rows between them."""
    joined = cut.last > cut.first
    for first, last in zip(cut.first[joined].tolist(), cut.last[joined].tolist(), strict=True):
        rows = [line.split(header.separator) for line in lines[first - 1 : last] if line]
        if all(len(row) == len(header.names) for row in rows) and any(
            all(is_outcome(row[position]) for row in rows) for position in numeric
        ):
            raise InputError(
                f"{source}, line {first}: a quotation mark opens a cell that runs to line {last}, "
                "yet each of those lines looks like a row. If they are rows, delete the mark."
            )
