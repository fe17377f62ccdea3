"""Users' tables, from files, JSON records or DataFrames, as text and numbers."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sim.core.errors import InputError, unknown
from sim.core.parallel import ordered_map
from sim.parsing import storage
from sim.parsing.account import PassedOver
from sim.parsing.cells import MAYBE_THOUSANDS
from sim.parsing.cells import cell_text as cell_text
from sim.parsing.cells import column_key as column_key
from sim.parsing.cells import to_number as to_number
from sim.parsing.coded import CodedText, from_arrow, from_values
from sim.parsing.delimited import find_header, split

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Sheet:
    """The columns that a reader asked for, under the reader's own spelling of their names."""

    source: str
    header: list[str]
    """Every column's name, as the user wrote it."""
    columns: Mapping[str, CodedText | Floats]
    places: "pd.Index[Any]"
    """The number of each row's `unit`."""
    unit: str = "line"
    passed_over: tuple[PassedOver, ...] = ()

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __len__(self) -> int:
        return len(self.places)

    def require(self, *names: str) -> None:
        for name in names:
            if name not in self:
                raise InputError(f"{self.source}: {unknown('column', name, self.header)}")

    def title(self, name: str) -> str:
        """A column's name as the user wrote it."""
        return next(title for title in self.header if column_key(title) == column_key(name))

    def place(self, row: int) -> str:
        """Where row number `row` (from 0) stands, for a message."""
        return f"{self.source}, {self.unit} {self.places[row]}"

    def refuse(self, name: str, wrong: NDArray[np.bool_], fix: str) -> NoReturn:
        """Raise an InputError about the first cell of the column that is `wrong`."""
        row = int(wrong.argmax())
        column = self.columns[name]
        value = column.name(row) if isinstance(column, CodedText) else cell_text(column[row])
        raise InputError(f"{self.place(row)}: {self.title(name)} is {value[:60]!r}. {fix}")

    def rows(self) -> Iterator[tuple[str, dict[str, str]]]:
        """Each row's place and its cells as text: for small tables."""
        texts = {name: list(self.text(name)) for name in self.columns}
        for row in range(len(self)):
            yield self.place(row), {name: cells[row] for name, cells in texts.items()}

    def labels(self, name: str) -> CodedText:
        column = self.columns[name]
        return column if isinstance(column, CodedText) else from_values(column)

    def text(self, name: str) -> pd.Categorical:
        return self.labels(name).categorical()

    def numbers(self, name: str, words: Mapping[str, float] | None = None) -> Floats:
        """The column as `to_number` reads it. `words`, in lower case, stand for numbers too."""
        column, words = self.columns[name], words or {}
        if not isinstance(column, CodedText):
            return column
        cells = column.names.to_pylist()
        values = np.empty(len(cells))
        if any("," in cell and not MAYBE_THOUSANDS.fullmatch(cell) for cell in cells):
            cells = [cell.replace(",", ".") for cell in cells]  # 0,875 settles what 1,000 means
        for code, cell in enumerate(cells):
            try:
                values[code] = words[cell.lower()] if cell.lower() in words else to_number(cell)
            except ValueError as error:
                self.refuse(name, column.codes == code, str(error))
        return values.take(column.codes)


def read_table(
    path: Path, names: Collection[str], *, numeric: Collection[str] = (), sheet: str | None = None
) -> Sheet:
    """Read a table from delimited text, which may be compressed, or from Excel or Parquet.

    Args:
        path: The file.
        names: The columns to read, of which the file may lack any.
        numeric: Those of `names` to parse as numbers at once where they can be, which is faster.
        sheet: A workbook's sheet. It is needed only if several have some of `names`.
    """
    if path.suffix.lower() in storage.PARQUET:
        table = frame_table(storage.parquet_columns(path, names), str(path), names, numeric=numeric)
        return replace(table, header=list(map(cell_text, storage.parquet_header(path)[0])))
    if path.suffix.lower() in storage.WORKBOOKS:
        return _sheet_table(path, names, numeric, sheet)
    return parse_table(storage.file_text(path), str(path), names, numeric=numeric)


def _sheet_table(
    path: Path, names: Collection[str], numeric: Collection[str], sheet: str | None
) -> Sheet:
    texts = storage.sheets(path)
    if sheet is None:
        keys = set(map(column_key, names))
        known = {
            name: len(keys.intersection(map(column_key, find_header(text, name, names).names)))
            for name, text in texts.items()
        }
        tables = [name for name in texts if known[name] > 1]
        if len(tables) > 1:
            raise InputError(
                f"{path}: the sheets {', '.join(map(repr, tables))} each hold a table. "
                "Keep one, or for results name one with --records."
            )
        sheet = max(known, key=known.__getitem__)
    if sheet not in texts:
        raise InputError(f"{path}: {unknown('sheet', sheet, texts)}")
    source = f"{path}, sheet {sheet}" if len(texts) > 1 else str(path)
    return replace(parse_table(texts[sheet], source, names, numeric=numeric), unit="row")


def parse_table(
    text: str, source: str, names: Collection[str], *, numeric: Collection[str] = ()
) -> Sheet:
    """The same from delimited text. `source` names it in messages."""
    if "\0" in text:
        raise InputError(f"{source}: this is a binary file. Save the table as UTF-8 CSV.")
    header = find_header(text, source, names)
    found = _match(header.names, names, source)
    wanted = {position: name in numeric for name, position in found.items()}
    cut = split(text, source, header, wanted)
    jobs = zip(cut.columns, wanted.values(), strict=True)
    read = dict(zip(wanted, ordered_map(lambda job: _parsed(*job), jobs, None), strict=True))
    columns = {name: read[position] for name, position in found.items()}
    return _table(source, header.names, columns, pd.Index(cut.first, copy=False), "line")


def frame_table(
    frame: pd.DataFrame,
    source: str,
    names: Collection[str],
    *,
    numeric: Collection[str] = (),
    unit: str = "row",
) -> Sheet:
    """The same from a DataFrame, whose index then names the rows in messages."""
    named = [level for level in frame.index.names if level is not None and level not in frame]
    frame = frame.reset_index(named).set_axis(frame.index) if named else frame
    header = list(map(cell_text, frame.columns))
    columns = {}
    for name, at in _match(header, names, source).items():
        column = frame.iloc[:, at]
        ready = name in numeric and pd.api.types.is_numeric_dtype(column)
        columns[name] = (
            column.to_numpy(np.float64, na_value=np.nan) if ready else from_values(column)
        )
    return _table(source, header, columns, frame.index, unit)


def _table(
    source: str,
    header: list[str],
    columns: Mapping[str, CodedText | Floats],
    places: Any,
    unit: str,
) -> Sheet:
    """The rows that are not empty."""
    empty = np.full(len(places), bool(columns))
    for column in columns.values():
        if empty.any():
            empty &= column.empty_rows() if isinstance(column, CodedText) else np.isnan(column)
    if empty.all():
        raise InputError(f"{source}: the table has no rows. Give one for each result.")
    if empty.any():
        filled = ~empty
        places = places[filled]
        columns = {
            name: column.only(filled) if isinstance(column, CodedText) else column[filled]
            for name, column in columns.items()
        }
    return Sheet(source, header, columns, places, unit)


def _parsed(texts: Any, numeric: bool) -> Any:
    """Numbers if they are wanted and all plain, and otherwise labels."""
    if numeric:
        with suppress(pa.ArrowInvalid):
            _plain_numbers(texts[:100])  # Arrow is slow to fail on a whole column of words
            return _plain_numbers(texts)
    return from_arrow(texts)


def _plain_numbers(texts: Any) -> Any:
    empty = pc.equal(texts, "")
    given = pc.if_else(empty, None, texts) if pc.any(empty).as_py() else texts
    return pc.cast(given, pa.float64()).to_numpy()


def _match(header: Sequence[str], names: Collection[str], source: str) -> dict[str, int]:
    """The position of each of `names` that the header has."""
    keys = list(map(column_key, header))
    found = {name: keys.index(column_key(name)) for name in names if column_key(name) in keys}
    for position in found.values():
        if keys.count(keys[position]) > 1:
            raise InputError(f"{source}: two columns are named {header[position]!r}. Rename one.")
    return found
