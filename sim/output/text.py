"""Numbers and users' text as text, for terminals, Markdown, CSV and JSON."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_MARKUP = re.compile(r"[\\`*\[\]<>|$&~#]|(?<![^\W_])_|_(?![^\W_])")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def printable(text: object) -> str:
    """Spell out control characters, which would move a cursor or break a row."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], str(text))


def number(value: float | None, digits: int = 3) -> str:
    """`digits` significant digits, without an exponent for everyday sizes."""
    if value is None or not math.isfinite(value):
        return "undefined"
    return f"{value:,.0f}" if abs(value) >= 10**digits - 0.5 else f"{value + 0.0:.{digits}g}"


def percent(share: float | None, decimals: int = 0) -> str:
    return "–" if share is None or math.isnan(share) else f"{share:.{decimals}%}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def few(names: Sequence[str], most: int = 12) -> str:
    """The first few names, and how many more there are."""
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed


def markdown(text: object) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table whose every cell is escaped."""
    return pipe_table(*([markdown(cell) for cell in row] for row in (header, *rows)))


def pipe_table(header: Sequence[str], *rows: Sequence[str]) -> str:
    """A table whose cells are Markdown already."""
    head, *body = (f"| {' | '.join(row)} |" for row in (header, *rows))
    return "\n".join([head, "|" + "---|" * len(header), *body])


def csv_cell(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula. Undefined is empty."""
    if isinstance(value, str) and value.startswith(FORMULA_STARTS):
        return "'" + value
    return "" if isinstance(value, float) and not math.isfinite(value) else value


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(csv_cell, row) for row in (header, *rows))
    return buffer.getvalue()


def json_text(document: object) -> str:
    """Strict JSON: null stands for NaN and the infinities."""
    return json.dumps(_strict(document), indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def _strict(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if hasattr(value, "tolist"):
        return _strict(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value
