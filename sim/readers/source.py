"""One file's or folder's rows, before their columns have roles.

A record without a score says why under PROBLEM, so that crashes and judge errors are counted.
Anything else that the user should be told goes under NOTE.
"""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sim.core.errors import InputError
from sim.parsing.cells import cell_text, column_key
from sim.parsing.sheet import Sheet, frame_table, parse_table, read_table
from sim.parsing.storage import file_text

Record = dict[str, Any]
PROBLEM, NOTE = "unscored because", "note to the user"


class Stated(NamedTuple):
    """A headline figure that a file gives for itself."""

    name: str
    value: float
    reason: str = ""
    """Why it may differ from the mean of the scores, where the format tells."""


@dataclass(frozen=True)
class Source:
    path: Path
    rows: pd.DataFrame | list[Record] | str | None
    """Delimited text stays whole, and a workbook or Parquet file (None) stays unread, until the
    wanted columns are known."""
    format: str = "table"
    unit: str = "record"
    places: Sequence[Any] = ()
    """Each record's line, key or file, for messages. By default the records are numbered."""
    notes: tuple[str, ...] = ()
    axes: tuple[str, ...] = ()
    """Those that apply if the user names none."""
    roles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a role that the format settles, the names to look for in place of the usual ones."""
    stated: Stated | None = None
    name: str | None = None
    """The agent's name, if it is not the file's and no column gives it."""
    agent: str | None = None
    """The agent's name, whatever the columns say."""
    sheet: str | None = None

    def table(self, names: Collection[str], numeric: Collection[str] = ()) -> Sheet:
        if self.rows is None:
            return read_table(self.path, names, numeric=numeric, sheet=self.sheet)
        if isinstance(self.rows, str):
            return parse_table(self.rows, str(self.path), names, numeric=numeric)
        if isinstance(self.rows, pd.DataFrame):
            return self._frame_table(self.rows, names, numeric)
        return self._record_table(self.rows, names, numeric)

    def is_plain(self, name: str) -> bool:
        """Whether a column holds labels or numbers, and not transcripts in lists or objects."""
        if not isinstance(self.rows, list):
            return True
        return not any(isinstance(record.get(name), dict | list) for record in self.rows[:50])

    def _frame_table(
        self, rows: pd.DataFrame, names: Collection[str], numeric: Collection[str]
    ) -> Sheet:
        for name in names:
            top, dot, rest = name.partition(".")
            if dot and name not in rows and top in rows:
                values = [dig(value, rest) for value in rows[top]]
                if any(value is not None for value in values):  # else it is misspelt
                    rows = rows.assign(**{name: pd.Series(values, rows.index, object)})
        return frame_table(rows, str(self.path), names, numeric=numeric, unit=self.unit)

    def _record_table(
        self, records: list[Record], names: Collection[str], numeric: Collection[str]
    ) -> Sheet:
        """Only the wanted keys become columns, since each record may have keys of its own."""
        keys = dict.fromkeys(key for record in records for key in record)
        wanted = {column_key(part) for name in names for part in (name, name.split(".")[0])}
        titles = [key for key in keys if column_key(key) in wanted]
        columns = [pd.Series([row.get(key) for row in records], dtype=object) for key in titles]
        frame = pd.DataFrame(dict(enumerate(columns)), range(len(records)))
        frame.columns = pd.Index(titles, dtype=object)
        table = self._frame_table(frame, names, numeric)
        places = pd.Index(self.places or range(1, len(records) + 1))
        # A table skips empty rows, but a record such as {"error": "timeout"} is a lost trajectory.
        for skipped in np.delete(np.arange(len(records)), table.places).tolist():
            if any(map(cell_text, records[skipped].values())):
                raise InputError(
                    f"{self.path}, {self.unit} {places[skipped]}: this has neither a task nor a "
                    "score. Give it its task, or delete it."
                )
        header = list(dict.fromkeys([*map(cell_text, keys), *table.header]))
        return replace(table, header=header, places=places[table.places])


def dig(value: Any, path: str) -> Any:
    """The value at a dotted path such as `info.app`, or None."""
    if isinstance(value, dict) and path in value:
        return value[path]
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def from_records(path: Path, found: Iterable[Record], format: str, **fields: Any) -> Source:
    """Records as a source, with a note that counts each kind of missing score."""
    records = list(found)
    problems = Counter(record.pop(PROBLEM, None) for record in records)
    remarks = dict.fromkeys(record.pop(NOTE, None) for record in records)
    notes = [
        f"{count:,} of {len(records):,} rows without a score: {problem}"
        for problem, count in problems.items()
        if problem
    ]
    notes += filter(None, remarks)
    return Source(
        path, records, format, notes=tuple(f"{path}: {note}." for note in notes), **fields
    )


def read_json(path: Path) -> Any:
    """A file that holds one JSON document."""
    documents = parse_json(file_text(path), path)
    if len(documents) > 1:
        raise InputError(f"{path}: this should hold one JSON object, and it holds several.")
    return next(iter(documents.values()))


def parse_json(text: str, path: Path) -> dict[int, Any]:
    """Each document of a JSON or JSON Lines file, under the number of its line."""
    number = 1
    try:
        try:
            return {1: json.loads(text)}
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
        documents = {}
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip():
                documents[number] = json.loads(line)
        return documents
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path}, line {number + getattr(error, 'lineno', 1) - 1}: this is not valid JSON "
            f"({getattr(error, 'msg', error)}). If the file is cut off, delete its last record."
        ) from None
