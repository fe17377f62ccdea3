"""One file's or folder's table, with what its format says of it.

A format's record that has no score says why under PROBLEM, so that crashes and judge errors are
counted. Anything else that the user should be told goes under NOTE.
"""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sim.core.errors import InputError
from sim.parsing.cells import column_key
from sim.parsing.sheet import Sheet, dig, record_table
from sim.parsing.storage import file_text

Record = dict[str, Any]
Chosen = dict[str, list[str]]
"""Each role's column, or its several columns."""
PROBLEM, NOTE = "unscored because", "note to the user"
TABLE = "table"
"""The format of a file that is no benchmark's own."""
HEADLINES = (
    *("accuracy", "success_rate", "pass_rate", "resolve_rate", "resolved_rate"),
    *("mean_score", "avg_score", "average_score", "mean_reward", "avg_reward", "score"),
)
_SUMMARIES = ("summary", "metrics", "stats", "overall", "aggregate")
_OTHER_COLUMNS, _SAMPLE = 200, 50


class Stated(NamedTuple):
    """A headline figure that a file gives for itself."""

    name: str
    value: float
    reason: str = ""
    """Why it may differ from the mean of the scores, where the format tells."""


@dataclass(frozen=True)
class Source:
    path: Path
    sheet: Sheet
    format: str = TABLE
    records: Sequence[Record] = ()
    """The sheet's rows, if it was made of records."""
    files: Sequence[Path] = ()
    """Those that were used."""
    passed_over: Mapping[Path, str] = field(default_factory=dict)
    """Files that might have been used, each with the reason why it was not."""
    notes: tuple[str, ...] = ()
    axes: tuple[str, ...] = ()
    """Those that apply if the user names none."""
    roles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a role that the format settles, the names to look for in place of the usual ones."""
    stated: Stated | None = None
    name: str = ""
    """The agent's name if no column gives it, where that is not the file's."""
    is_run: bool = False
    """Whether it was found in a folder, where several may be one agent's."""
    has_vague_agents: bool = False
    """Whether an agent's name leaves out its model or its flags, so that two may share it."""
    agent: str | None = None
    """The agent's name, whatever the columns say."""
    chosen: Chosen = field(default_factory=dict)
    """Empty until the roles are settled."""

    def with_records(self, records: Sequence[Record]) -> "Source":
        sheet = record_table(records, self.sheet.source, "record")
        sheet = replace(sheet, passed_over=self.sheet.passed_over)
        return replace(self, sheet=sheet, records=records)

    def other_columns(self, chosen: Chosen | None = None) -> list[str]:
        """The columns without a role that hold labels or numbers, and not lists or objects."""
        used = [name for names in (chosen or self.chosen).values() for name in names]
        barred = set(map(column_key, used))
        free = [title for title in self.sheet.titles() if column_key(title) not in barred]
        return [title for title in free[:_OTHER_COLUMNS] if self._is_plain(title)]

    def _is_plain(self, title: str) -> bool:
        first: pd.Series[Any] = self.sheet.column(title).iloc[:_SAMPLE]
        return not any(isinstance(cell, dict | list | np.ndarray) for cell in first)


def from_records(
    path: Path,
    found: Iterable[Record],
    format: str,
    unit: str = "record",
    places: Sequence[Any] = (),
    **fields: Any,
) -> Source:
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
    fields = {"files": [path], "notes": tuple(f"{path}: {note}." for note in notes)} | fields
    return Source(path, record_table(records, str(path), unit, places), format, records, **fields)


def headline(whole: Record) -> Stated | None:
    """The figure that an object gives for the records inside it."""
    for name in HEADLINES:
        for place in (name, *(f"{summary}.{name}" for summary in _SUMMARIES)):
            value = dig(whole, place)
            if type(value) in (int, float) and math.isfinite(value) and 0 <= value <= 100:
                return Stated(place, value / 100 if value > 1 else float(value))
    return None


def total(amounts: Iterable[float | None]) -> float | None:
    """The sum of those that are known, if any is."""
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if known else None


def seconds_between(start: str | None, end: str | None) -> float | None:
    try:
        elapsed = datetime.fromisoformat(end or "") - datetime.fromisoformat(start or "")
    except (ValueError, TypeError):
        return None
    return elapsed.total_seconds()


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
