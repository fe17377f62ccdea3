"""Small tables in any format, as a caption, titles over the columns, and rows of plain text."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import multimode
from typing import NamedTuple

import pandas as pd

from sim.core.errors import InputError
from sim.output.files import PathLike, read_text
from sim.parsing import storage
from sim.parsing.cells import cell_text
from sim.parsing.pages import page_tables
from sim.parsing.typeset import Cell, Printed, figure_in, is_missing, plain, unread_macro

MAX_TABLES, MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 100, 2000, 500, 100_000
_LIMIT_MB, _LATEX_LIMIT_MB = 10, 1
_WIDEST_SPAN = 100
"""HTML's authors write colspan=1000 for a heading."""
_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)
_LATEX_ROW = re.compile(r"\\begin\{(tabular|longtable)|&[^&\n]*\\\\[^\w\n]*($|\\|\[)", re.MULTILINE)

IsTitle = Callable[[str], bool]


class Line(NamedTuple):
    place: str
    """Such as "line 7"."""
    cells: list[str]
    """As many as were typed, and a merged cell's text in each place that it covers."""

    @property
    def heading(self) -> str:
        """The text of a row that has no other."""
        texts = set(self.cells) - {""}
        is_heading = len(texts) == 1 and (
            self.cells[0] or (all(self.cells[1:]) and len(self.cells) > 2)
        )
        return texts.pop() if is_heading else ""

    @property
    def has_figures(self) -> bool:
        return any(figure_in(cell) or unread_macro(cell) for cell in self.cells)


class Grid(NamedTuple):
    source: str
    caption: str
    titles: list[tuple[str, ...]]
    """Each column's, from the top row of the header down."""
    header_place: str
    above: list[Line]
    """What stands over the header."""
    body: list[Line]
    is_typeset: bool
    """It is printed in columns, so a short row plainly lacks its last cells."""


def read_grids(given: PathLike | pd.DataFrame, is_title: IsTitle) -> list[Grid]:
    """Every table of a file. `is_title` knows the usual titles, by which a header is found."""
    if isinstance(given, pd.DataFrame):
        return [_frame_grid(given, "DataFrame")]
    grids = list(itertools.islice(_file_grids(Path(given), is_title), MAX_TABLES + 1))
    if len(grids) > MAX_TABLES:
        raise InputError(f"{given}: its tables are over the limit of {MAX_TABLES}. Give fewer.")
    return grids


def _file_grids(path: Path, is_title: IsTitle) -> Iterator[Grid]:
    source, suffix = str(path), path.suffix.lower()
    if suffix in storage.PARQUET:
        names, _, rows = storage.parquet_header(path)
        _check_size(source, rows, len(names))
        yield _frame_grid(storage.parquet_columns(path, names), source)
    elif suffix in storage.WORKBOOKS:
        for name, text in storage.sheets(path).items():
            yield from _grids(_delimited(text, ",", source, name), source, "row", False, is_title)
    else:
        text = _FENCE.sub("", _text_of(path))
        typeset = page_tables(text) or _latex(text, source)
        for table in typeset or [_delimited(*_separated(text, is_title), source)]:
            yield from _grids(table, source, "line", bool(typeset), is_title)


def _text_of(path: Path) -> str:
    is_packed = storage.unpacked_name(path) != path
    text = storage.file_text(path) if is_packed else read_text(path, _LIMIT_MB)
    if len(text) > _LIMIT_MB * 10**6:
        raise InputError(f"{path}: its content is over the limit of {_LIMIT_MB} MB.")
    if "\0" in text:
        raise InputError(f"{path}: this is a binary file. Save the table as UTF-8 CSV.")
    return text


def _latex(text: str, source: str) -> list[Printed]:
    if not _LATEX_ROW.search(text):
        return []
    if len(text) > _LATEX_LIMIT_MB * 10**6:
        raise InputError(
            f"{source}: LaTeX is limited to {_LATEX_LIMIT_MB} MB. Give only the table."
        )
    from sim.parsing.latex import latex_tables

    try:
        return latex_tables(text)
    except RecursionError:
        raise InputError(f"{source}: its braces are nested too deeply. Close them.") from None


def _frame_grid(frame: pd.DataFrame, source: str) -> Grid:
    _check_size(source, *frame.shape)
    places = [f"row {label}" for label in frame.index]
    if named := [level for level in frame.index.names if level is not None and level not in frame]:
        frame = frame.reset_index(named)
    elif pd.api.types.is_string_dtype(frame.index):
        frame = frame.reset_index(names="", allow_duplicates=True)
    levels = [title if isinstance(title, tuple) else (title,) for title in frame.columns]
    titles = [_stacked([plain(cell_text(level)) for level in own]) for own in levels]
    rows = [[plain(cell_text(value)) for value in row] for row in frame.itertuples(index=False)]
    return Grid(
        source, "", titles, "header", [], _placed_apart(list(map(Line, places, rows))), False
    )


def _check_size(source: str, rows: int, columns: int) -> None:
    limits = {"rows": MAX_ROWS, "columns": MAX_COLUMNS, "cells": MAX_CELLS}
    for count, (what, most) in zip((rows, columns, rows * columns), limits.items(), strict=True):
        if count > most:
            raise InputError(f"{source}: {count:,} {what} or more are over the limit of {most:,}.")


def _separated(text: str, is_title: IsTitle) -> tuple[str, str]:
    """The text, and the separator that leaves the most cells that are titles or numbers."""
    readings = [(text, separator) for separator in "\t;|,"]
    if re.match(r'"[^"\n]*" "', text):  # as R's write.table writes
        readings.append((text, " "))
    readings.append((re.sub(r"(?<=\S) {2,}|^ {2,}", "\t", text, flags=re.MULTILINE), "\t"))

    def sense(reading: tuple[str, str]) -> int:
        rows = [line[:5000].split(reading[1]) for line in reading[0].split("\n", 100)[:100]]
        cells = [plain(cell.strip(' "')) for row in rows if len(row) > 1 for cell in row]
        return sum(bool(figure_in(cell)) or 3 * is_title(cell) for cell in cells)

    return max(readings, key=sense)


def _delimited(text: str, separator: str, source: str, caption: str = "") -> Printed:
    table = Printed(caption, has_spans=False)
    lines = text.split("\n")
    # An empty last line is swallowed by a cell that was left open, which then shows.
    reader = csv.reader(io.StringIO(f"{text}\n\n"), delimiter=separator, skipinitialspace=True)
    csv.field_size_limit(max(csv.field_size_limit(), len(text) + 2))
    first = 1
    for cells in reader:
        if cells and reader.line_num > len(lines):
            raise InputError(f"{source}, line {first}: a quotation mark is never closed. Close it.")
        if any(cell.count("\n") and cell.count(separator) >= len(cells) > 1 for cell in cells):
            raise InputError(
                f"{source}, line {first}: a quotation mark joins it to line {reader.line_num}. "
                "If those are rows, delete the mark."
            )
        if any(cell.strip() for cell in cells):
            _check_size(source, len(table.rows), len(cells))
            table.rows.append((first, [Cell(plain(cell_text(cell))) for cell in cells]))
        first = reader.line_num + 1
    if _has_row_names(table, lines, separator):
        table.rows[0][1].insert(0, Cell(""))
    return table


def _has_row_names(table: Printed, lines: Sequence[str], separator: str) -> bool:
    """R starts each row with its name, and gives that column no title.

    An unquoted decimal comma adds a cell too, so that must be ruled out.
    """
    if len(table.rows) < 2:
        return False
    (_, header), *rows = table.rows
    names = {cells[0].text for _, cells in rows}
    if {len(cells) for _, cells in rows} != {len(header) + 1} or len(names) < len(rows):
        return False
    typed = [lines[number - 1] for number, _ in rows]
    has_points = separator != "," or any(re.search(r",\d*\.\d", line) for line in typed)
    is_numbered = all(map(str.isdecimal, names))
    return len(header) > 1 and (
        all(line[0] == '"' for line in typed) or (is_numbered and has_points)
    )


def _unmerged(table: Printed, source: str, unit: str) -> list[Line]:
    """The rows that are neither empty nor a rule, with merged cells taken apart."""
    lines: list[Line] = []
    covering: dict[int, tuple[int, str]] = {}  # by column: the last row covered, and the text
    for row, (number, typed) in enumerate(table.rows):
        covered = {at: text for at, (last, text) in covering.items() if last >= row}
        cells: list[str] = []
        for cell in typed:
            while table.omits_covered and len(cells) in covered:
                cells.append(covered[len(cells)])
            end = len(cells) + min(cell.across, _WIDEST_SPAN)
            _check_size(source, 0, end)
            for at in range(len(cells), end):
                cells.append(cell.text or covered.get(at, ""))
                if cell.text:
                    covering[at] = (row + cell.down - 1, cell.text)
                for above in lines[cell.down + 1 :] if cell.down < -1 else ():
                    if at < len(above.cells):
                        above.cells[at] = above.cells[at] or cell.text
        while len(cells) in covered:
            cells.append(covered[len(cells)])
        _check_size(source, row, len(cells))
        lines.append(Line(f"{unit} {number}", cells))
    return _placed_apart([line for line in lines if any(cell.strip(":-") for cell in line.cells)])


def _placed_apart(lines: list[Line]) -> list[Line]:
    """Several rows may stand on one line, and a message or a flag must tell them apart."""
    counts = Counter(line.place for line in lines)
    return [
        Line(f"{place} (#{number})", cells) if counts[place] > 1 else Line(place, cells)
        for number, (place, cells) in enumerate(lines, 1)
    ]


def _grids(
    table: Printed, source: str, unit: str, is_typeset: bool, is_title: IsTitle
) -> Iterator[Grid]:
    """A header that differs from the one above starts another table."""
    lines = _unmerged(table, source, unit)

    def is_header(line: Line) -> bool:
        return sum(map(is_title, set(line.cells))) > 1 and not line.has_figures

    while lines:
        start = _header_start(lines, is_typeset, is_title)
        if start is None:
            return
        end = start + 1
        while end < len(lines) and _continues_header(lines[start:end], lines[end], is_title):
            end += 1
        header = [line.cells for line in lines[start:end]]
        others = (at for at in range(end, len(lines)) if is_header(lines[at]))
        stop = next((at for at in others if lines[at].cells not in header), len(lines))
        caption = " ".join([table.caption, *(_text(line) for line in lines[:start])]).strip()
        titles = _titles(header, table.has_spans)
        place = lines[start].place
        yield Grid(source, caption, titles, place, lines[:start], lines[end:stop], is_typeset)
        lines = lines[stop:]


def _text(line: Line) -> str:
    return ", ".join(dict.fromkeys(filter(None, line.cells)))


def _header_start(lines: Sequence[Line], is_typeset: bool, is_title: IsTitle) -> int | None:
    """Plain text may have lines of any kind over its header, so its titles must show it."""
    wide = [at for at, line in enumerate(lines) if len(line.cells) > 1 and not _is_title_line(line)]
    if is_typeset or not wide:
        return next(iter(wide), None)
    titled = (at for at in wide if sum(map(is_title, set(lines[at].cells))) > 1)
    usual = max(multimode(_extent(lines[at]) for at in wide))
    start = next(itertools.chain(titled, (at for at in wide if _extent(lines[at]) >= usual)))
    if start - 1 in wide and _continues_header([lines[start - 1]], lines[start], is_title):
        own = lines[start].cells[: _extent(lines[start])]
        is_incomplete = len(set(own)) < len(own) or not all(own)
        if is_incomplete and len(lines[start - 1].cells) >= len(own):  # a caption is shorter
            return start - 1
    return start


def _is_title_line(line: Line) -> bool:
    return bool(line.cells[0] and line.heading)


def _extent(line: Line) -> int:
    return max(at + 1 for at, cell in enumerate(line.cells) if cell)


def _continues_header(header: Sequence[Line], line: Line, is_title: IsTitle) -> bool:
    """A further row of titles has two of these three signs."""
    if _is_title_line(line):
        return False
    first, *rest = line.cells
    stacks = [_stacked(column) for column in _columns([above.cells for above in header])]
    over_cells = [stack for stack, cell in zip(stacks[1:], rest, strict=False) if cell]
    starts_no_row = first in ("", *stacks[0]) or is_title(first)
    tells_columns_apart = len(set(over_cells)) < len(over_cells) or () in over_cells
    filled = list(filter(None, rest))
    has_only_words = not any(
        is_missing(c) or c[0].isdigit() or figure_in(c) or unread_macro(c) for c in filled
    )
    return starts_no_row + tells_columns_apart + has_only_words >= 2


def _columns(rows: Sequence[list[str]]) -> list[list[str]]:
    width = max(map(len, rows))
    return [[row[at] if at < len(row) else "" for row in rows] for at in range(width)]


def _titles(header: Sequence[list[str]], has_spans: bool) -> list[tuple[str, ...]]:
    columns = _columns(header)
    for at in range(2, len(columns)) if not has_spans else ():
        left, own = columns[at - 1], columns[at]
        for level in range(len(header) - 1):
            if not own[level] and own[:level] == left[:level]:
                own[level] = left[level] if left[-1] and own[-1] else ""
    return list(map(_stacked, columns))


def _stacked(levels: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, levels)))
