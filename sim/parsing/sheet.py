"""A user's table, from a file, JSON records or a DataFrame, as columns of text and numbers."""

import csv
import functools
import io
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from sim.core.errors import InputError, unknown
from sim.output.text import counted
from sim.parsing import storage
from sim.parsing.account import PassedOver
from sim.parsing.cells import MAYBE_THOUSANDS, Shared, cell_text, column_key, is_equal, to_number
from sim.parsing.delimited import find_header, split
from sim.parsing.pages import page_tables
from sim.parsing.refusal import Refusal
from sim.parsing.workbook import Span

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Sheet:
    """A table whose columns are read when they are asked for, since some hold whole transcripts.

    A column is named by its title, in any case. `info.app` reaches into the objects of the column
    `info`, and `status=done` is true wherever the column `status` says `done`.
    """

    source: str
    header: list[str]
    read: Callable[[int], "pd.Series[Any]"]
    """Gives the column at a position in the header."""
    places: "pd.Index[Any]"
    """The number or the name of each row's `unit`."""
    unit: str = "line"
    passed_over: tuple[PassedOver, ...] = ()
    notes: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    """The titles of columns that are not the user's."""
    texts: dict[str, pd.Categorical] = field(default_factory=dict)
    """The columns that `text` has given so far."""

    def __post_init__(self) -> None:
        if not len(self):
            raise InputError(f"{self.source}: the table has no rows. Give one for each result.")

    def __len__(self) -> int:
        return len(self.places)

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self._positions or self._derived(name) is not None

    @functools.cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for at, title in enumerate(self.header):
            positions.setdefault(column_key(title), []).append(at)
        return positions

    def titles(self) -> list[str]:
        """Those of the user's that name just one column."""
        titles = [self.header[at[0]] for key, at in self._positions.items() if key and len(at) == 1]
        return [title for title in titles if title not in self.added]

    def title(self, name: str) -> str:
        """A column's name as the user wrote it."""
        positions = self._positions.get(column_key(name))
        return self.header[positions[0]] if positions else name

    def column(self, name: str) -> "pd.Series[Any]":
        """A column's values, as they are stored."""
        positions = self._positions.get(column_key(name), [])
        if len(positions) > 1:
            title = self.title(name)
            raise InputError(f"{self.source}: two columns are named {title!r}. Rename one.")
        values = self.read(positions[0]) if positions else self._derived(name)
        if values is None:
            raise InputError(f"{self.source}: {unknown('column', name, self.header)}")
        return values

    def has_some(self, name: str) -> bool:
        """Like `in`, but a comparison must hold somewhere, or its value may be misspelt."""
        is_comparison = "=" in name and column_key(name) not in self._positions
        return name in self and (not is_comparison or bool(self.column(name).any()))

    def _derived(self, name: str) -> "pd.Series[Any] | None":
        title, equals, value = name.partition("=")
        if equals and title in self:
            cells = self.text(title)
            equal = pd.array([is_equal(cell, value) for cell in cells.categories], "boolean")
            return pd.Series(equal.take(cells.codes))
        title, dot, path = name.partition(".")
        if dot and title in self:
            inner = [dig(value, path) for value in self.column(title)]
            if any(value is not None for value in inner):  # or else it is misspelt
                return pd.Series(inner, dtype=object)
        return None

    def text(self, name: str) -> pd.Categorical:
        """A column as labels, in order of appearance. A missing one is ""."""
        if name not in self.texts:
            codes, cells = _distinct(self.column(name))
            merged, labels = pd.factorize(np.array(cells, object))
            self.texts[name] = categorical(merged[codes], labels)
        return self.texts[name]

    def numbers(self, name: str, words: Mapping[str, float] | None = None) -> Floats:
        """The column as `to_number` reads it. `words`, in lower case, stand for numbers too."""
        column, words = self.column(name), words or {}
        if pd.api.types.is_numeric_dtype(column):
            return column.to_numpy(np.float64, na_value=np.nan)
        with suppress(ValueError, TypeError):  # most columns are plain numbers
            given = column.mask(column == "")
            if isinstance(column.dtype, pd.ArrowDtype):  # which Arrow parses far faster
                return np.asarray(pa.array(given).cast(pa.float64()), np.float64)
            return given.to_numpy(object, na_value=np.nan).astype(np.float64)
        cells = self.text(name).categories
        # 0,875 settles what 1,000 means.
        is_decimal = any("," in cell and not MAYBE_THOUSANDS.fullmatch(cell) for cell in cells)

        def number(cell: str) -> float:
            if cell.lower() in words:
                return words[cell.lower()]
            return to_number(cell.replace(",", ".") if is_decimal else cell)

        return self.parsed(name, number)

    def parsed(self, name: str, number: Callable[[str], float]) -> Floats:
        """The column as `number` reads each cell. Its ValueError gives the fix."""
        cells = self.text(name)
        values = np.empty(len(cells.categories))
        for code, cell in enumerate(cells.categories.tolist()):
            try:
                values[code] = number(cell)
            except ValueError as error:
                self.refuse(name, cells.codes == code, str(error))
        return values.take(cells.codes)

    def rows(self) -> Iterator[tuple[str, dict[str, str]]]:
        """Each row's place and its cells as text: for small tables."""
        texts = {title: list(self.text(title)) for title in self.titles()}
        for row in range(len(self)):
            yield self.place(row), {title: cells[row] for title, cells in texts.items()}

    def require(self, *names: str) -> None:
        for name in names:
            self.column(name)

    def place(self, row: int) -> str:
        """Where row number `row` (from 0) stands, for a message."""
        return f"{self.source}, {self.unit} {self.places[row]}"

    def first(self, name: str, where: Flags) -> str:
        """The place and the value of a column's first cell that is marked, for a message."""
        row = int(where.argmax())
        value = cell_text(self.column(name).iloc[row])[:60]
        return f"{self.place(row)}: {self.title(name)} is {repr(value) if value else 'missing'}."

    def refuse(self, name: str, wrong: Flags, fix: str, **mend: Any) -> NoReturn:
        more = f" {wrong.sum():,} rows are like that." if wrong.sum() > 1 else ""
        raise Refusal(f"{self.first(name, wrong)} {fix}{more}", **mend)

    def without(self, rows: Flags, reason: str) -> "Sheet":
        """A copy that passes over some rows."""
        first = f"{self.unit} {self.places[int(rows.argmax())]}"
        return replace(
            self,
            read=lambda at: self.read(at)[~rows],
            places=self.places[~rows],
            texts={},
            passed_over=(*self.passed_over, PassedOver("row", int(rows.sum()), reason, first)),
        )

    def with_column(self, title: str, read: Callable[[], Any]) -> "Sheet":
        """A copy with one more column."""
        width = len(self.header)
        return replace(
            self,
            header=[*self.header, title],
            added=(*self.added, title),
            read=lambda at: self.read(at) if at < width else pd.Series(read()),
        )


def categorical(codes: NDArray[Any], labels: Any) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, pd.Index(labels, dtype="object"))


def concatenated(parts: Sequence[Any]) -> pd.Categorical:
    """Columns of labels, one after another."""
    if len(parts) == 1:
        return pd.Categorical(parts[0])
    whole = pd.api.types.union_categoricals(list(parts))
    return categorical(whole.codes, whole.categories)


def _distinct(column: "pd.Series[Any]") -> tuple[NDArray[Any], list[str]]:
    """Each row's code, and each code's text, so that a value is cleaned and parsed only once."""
    try:
        codes, values = pd.factorize(column, use_na_sentinel=False)
    except TypeError:  # lists or objects from JSON
        codes, values = pd.factorize(column.map(cell_text))
    return codes, list(map(cell_text, values.to_numpy(object)))


def dig(value: Any, path: str) -> Any:
    """The value at a dotted path such as `info.app`, or None."""
    if isinstance(value, dict) and path in value:
        return value[path]
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def read_table(path: Path, names: Collection[str], *, sheet: str | None = None) -> Sheet:
    """Read a table from delimited text, which may be compressed, or from Excel or Parquet.

    Args:
        path: The file.
        names: Likely titles, by which the header is found.
        sheet: A workbook's sheet. It is needed only if several have some of `names`.
    """
    if path.suffix.lower() in storage.PARQUET:
        return parquet_table(path)
    if path.suffix.lower() in storage.WORKBOOKS:
        pages = storage.workbook_pages(path)
        texts = {name: page.text for name, page in pages.items()}
        sheet = _chosen(texts, "sheet", path, names, sheet)
        return _unmerged(_one_of(texts, "sheet", path, names, sheet), pages[sheet].spans)
    return parse_table(storage.file_text(path), str(path), names)


def _unmerged(table: Sheet, spans: Sequence[Span]) -> Sheet:
    """A merged cell holds for each of its rows, as pandas writes the levels of an index."""

    def read(at: int) -> "pd.Series[Any]":
        own = [(span.first, span.last + 1) for span in spans if span.at == at]
        if not own:
            return table.read(at)
        cells, rows = table.read(at).to_numpy(object), table.places.to_numpy()
        for (first, _), (start, stop) in zip(own, rows.searchsorted(own), strict=True):
            if start < stop and rows[start] == first:  # or it is in the header
                cells[start:stop] = [Shared(cells[start])] * (stop - start)
        return pd.Series(cells, dtype=object)

    return replace(table, read=read)


def parse_table(text: str, source: str, names: Collection[str]) -> Sheet:
    """The same from delimited text. `source` names it in messages."""
    if "\0" in text:
        raise InputError(f"{source}: this is a binary file. Save the table as UTF-8 CSV.")
    header = find_header(text, source, names)
    body = split(text, source, header, names)

    def read(at: int) -> "pd.Series[Any]":
        width = len(header.names)
        cells = [batch.take(np.arange(at, len(batch), width)) for batch in body.batches]
        return pd.Series(pd.arrays.ArrowExtensionArray(pa.chunked_array(cells)))

    places, notes = pd.Index(np.asarray(body.lines)), (header.note,) if header.note else ()
    return Sheet(source, header.names, read, places, "line", body.passed_over, notes)


def frame_table(frame: pd.DataFrame, source: str) -> Sheet:
    """The same from a DataFrame, whose index then names the rows in messages."""
    named = [level for level in frame.index.names if level is not None and level not in frame]
    whole = frame.reset_index(named) if named else frame
    header = list(map(cell_text, whole.columns))
    return Sheet(source, header, lambda at: whole.iloc[:, at], frame.index, "row")


def record_table(
    records: Sequence[Mapping[str, Any]], source: str, unit: str, places: Sequence[Any] = ()
) -> Sheet:
    """The same from JSON objects, each of which may have keys of its own."""
    keys = list(dict.fromkeys(key for record in records for key in record))

    def read(at: int) -> "pd.Series[Any]":
        return pd.Series([record.get(keys[at]) for record in records], dtype=object)

    index = pd.Index(places or range(1, len(records) + 1))
    return Sheet(source, list(map(cell_text, keys)), read, index, unit)


def parquet_table(path: Path, parts: Sequence[Path] = ()) -> Sheet:
    """The same from a Parquet file, or from the `parts` of a folder."""
    titles, _, rows = storage.parquet_header(path, parts)

    def read(at: int) -> "pd.Series[Any]":
        return storage.parquet_columns(path, [titles[at]], parts)[titles[at]]

    return Sheet(str(path), list(map(cell_text, titles)), read, pd.RangeIndex(1, rows + 1), "row")


def page_table(text: str, path: Path, names: Collection[str], number: str | None) -> Sheet | None:
    """The same from a Markdown page, if it has a table. Several are told apart by `number`."""
    texts, long_lines = {}, {}
    for count, table in enumerate(page_tables(text), 1):
        width, rows = len(table.rows[0][1]), io.StringIO()
        csv.writer(rows, lineterminator="\n").writerows(
            [cell.text for cell in cells[:width]] for _, cells in table.rows
        )
        texts[str(count)] = rows.getvalue()
        long_lines[str(count)] = [line for line, cells in table.rows if len(cells) > width]
    if not texts:
        return None
    number = _chosen(texts, "table", path, names, number)
    sheet = _one_of(texts, "table", path, names, number)
    if not (lines := long_lines[number]):
        return sheet
    note = (
        f"{path}: {counted(len(lines), 'row')}, first at line {lines[0]}, with more cells than the "
        "header. The last ones are left out, as Markdown does. A bar inside a cell is written \\|."
    )
    return replace(sheet, notes=(*sheet.notes, note))


def _chosen(
    texts: Mapping[str, str], unit: str, path: Path, names: Collection[str], given: str | None
) -> str:
    """Of a file's sheets or tables, the one that is `given`, or else the one that holds results."""
    if given is not None:
        if given not in texts:
            raise InputError(f"{path}: {unknown(unit, given, texts)}")
        return given
    keys = set(map(column_key, names))
    known = {
        name: len(keys.intersection(map(column_key, find_header(text, name, names).names)))
        for name, text in texts.items()
    }
    best = max(known, key=known.__getitem__)
    if len(tables := [name for name in texts if known[name] > 1]) > 1:
        raise Refusal(
            f"{path}: the {unit}s {', '.join(map(repr, tables))} each hold results. "
            "Name one with --records.",
            records=best,
        )
    return best


def _one_of(
    texts: Mapping[str, str], unit: str, path: Path, names: Collection[str], given: str | None
) -> Sheet:
    own = _chosen(texts, unit, path, names, given)
    table = parse_table(texts[own], f"{path}, {unit} {own}" if len(texts) > 1 else str(path), names)
    others = [PassedOver(unit, 1, "not the results", name) for name in texts if name != own]
    return replace(table, unit="row", passed_over=(*table.passed_over, *others))
