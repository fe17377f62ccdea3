"""What analyze, compare, audit and plan return, and how it is shown and saved."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from sim.output.document import Document, Picture, Table, titled
from sim.output.presentable import Presentable
from sim.output.text import csv_text, json_text, percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from sim.readers.results import Results

SHOWN_ROWS = 60
# Papers print these in percent or as fractions, so the table for `tune` says which.
_PERCENT_COLUMNS = {"falloff": ("perfect", "score", "score_se")}

Block = str | Table


def section(
    caption: str, header: Sequence[str], rows: Iterable[Sequence[object]], most: int = SHOWN_ROWS
) -> list[Block]:
    """A table under its caption, or nothing if it has no rows.

    Args:
        caption: What the table shows.
        header: Its columns' names.
        rows: Its cells.
        most: How many rows to show. A line counts the rest.
    """
    listed = list(rows)
    if not listed:
        return []
    blocks: list[Block] = [Table(header, listed[:most], caption)]
    if len(listed) > most:
        blocks.append(f"… and {len(listed) - most:,} more rows, which the JSON has.")
    return blocks


def points(difference: float) -> str:
    """A signed difference in percentage points.

    Args:
        difference: Between two rates from 0 to 1.
    """
    return "–" if math.isnan(difference) else f"{round(100 * difference, 1) + 0.0:+.1f}"


def share(rate: float) -> str:
    """A rate in percent, to one decimal.

    Args:
        rate: From 0 to 1.
    """
    return percent(rate, 1)


def span(low: float, high: float, show: Callable[[float], str] = share) -> str:
    """An interval in words.

    Args:
        low: Its lower end, or NaN if there is no interval.
        high: Its upper end.
        show: Writes each end.
    """
    return "none" if math.isnan(low) else f"{show(low)} to {show(high)}"


def flatten(parents: Iterable[Mapping[str, Any]], key: str) -> list[dict[str, Any]]:
    """Every agent's list `key` as one list, with the agent's name in front.

    Args:
        parents: A summary of each agent.
        key: The list to take from each.
    """
    return [{"agent": parent["agent"], **row} for parent in parents for row in parent[key]]


@dataclass(frozen=True, repr=False)
class Findings(Presentable):
    """`findings[key]` reads the document that `--json` prints."""

    _data: dict[str, Any]
    _title: str
    _blocks: Sequence[Block]
    _records: Mapping[str, Sequence[Mapping[str, Any]]]
    _figures: Mapping[str, Callable[[], "Figure"]]
    _inputs: Sequence[Path] = ()
    """The files that were read, which `write` must not replace."""

    @property
    def kind(self) -> str:
        return self._title

    def __getitem__(self, key: str) -> Any:
        return self._data[key]

    def to_dict(self) -> dict[str, Any]:
        return self._data

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that `write` saves."""
        return {
            name: pd.DataFrame(
                [{k: v for k, v in row.items() if not isinstance(v, dict | list)} for row in rows]
            )
            for name, rows in self._records.items()
            if rows
        }

    def __repr__(self) -> str:
        return self._repr_markdown_()

    def summary(self) -> Document:
        return Document(self._title, self._blocks, self["notes"], inputs=self._inputs)

    def document(self) -> Document:
        tables = {f"{name}.csv": _csv(name, table) for name, table in self.tables.items()}
        pictures = [Picture(name, draw) for name, draw in self._figures.items()]
        blocks = [*self._blocks, *titled("Figures", pictures), f"Tables: {', '.join(tables)}."]
        files = {"findings.json": json_text(self._data), **tables}
        return replace(self.summary(), blocks=blocks, files=files)


def findings_on(
    results: "Results | None",
    title: str,
    document: Mapping[str, Any],
    blocks: Sequence[Block],
    records: Mapping[str, Sequence[Mapping[str, Any]]],
    figures: Mapping[str, Callable[[], "Figure"]],
) -> Findings:
    """A verb's findings, opened by the account of what it read, and with the reader's notes."""
    if results is None:
        data = {"account": None, **document, "columns": None}
        return Findings(data, title, blocks, records, figures)
    origin = results.origin
    assert origin is not None
    data = {"account": origin.account.to_dict(), **document, "columns": origin.columns}
    data["notes"] = [*origin.notes, *document["notes"]]
    return Findings(data, title, [origin.describe(), *blocks], records, figures, origin.paths)


def _csv(name: str, table: pd.DataFrame) -> str:
    for column in _PERCENT_COLUMNS.get(name, ()):
        table[column] = [f"{100 * x:.6g}%" if x >= 0 else "" for x in table[column]]
    return csv_text(list(table.columns), table.astype(object).itertuples(index=False))
