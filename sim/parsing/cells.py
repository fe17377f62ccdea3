"""What one cell of a user's table says, as text or as a number."""

import functools
import math
import re
import unicodedata
from typing import Any

import pandas as pd

from sim.output.text import FORMULA_STARTS

_PASSES = (
    *("true", "t", "yes", "y", "pass", "passed", "correct", "c", "resolved", "solved"),
    *("success", "successful", "succeeded", "✓", "✔", "✅"),
)
_FAILS = (
    *("false", "f", "no", "n", "fail", "failed", "incorrect", "i", "wrong", "failure"),
    *("unresolved", "unsolved", "unsuccessful", "✗", "✘", "❌"),
    *(f"not {word}" for word in _PASSES if word.endswith(("ed", "ful", "correct"))),
)
_NO_VERDICT = (
    *("error", "errored", "crash", "crashed", "invalid", "skipped", "pending", "missing"),
    *("unsure", "uncertain", "unclear", "unknown", "inconclusive", "undetermined"),
    *("unscored", "ungraded", "unjudged", "not run", "not sure", "not evaluated"),
)
VERDICTS = {
    **dict.fromkeys(_PASSES, 1.0),
    **dict.fromkeys(_FAILS, 0.0),
    **dict.fromkeys(_NO_VERDICT, math.nan),
}
"""The words that stand for an outcome, in lower case."""
NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "–", "—", "?"}
MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
UNSAVED = "#FORMULA"
"""Stands in a workbook's cell for a formula whose value was never saved."""
RECALCULATE = "Its formula has no saved value: open the workbook, recalculate it and save it."
_ESCAPED = tuple(f"'{start}" for start in FORMULA_STARTS)


class Shared(str):
    """One cell's text in each of the rows that it holds for, as a merged cell's or a parent's."""


def cell_text(value: Any) -> str:
    """Any value as a label: trimmed, in one Unicode form, and "" if it is missing."""
    if not isinstance(value, str):
        if pd.isna(value) is True:
            return ""
        return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    text = value.strip()
    if not text.isascii():
        # JSON can hold half of an emoji, which no file or terminal takes.
        text = unicodedata.normalize("NFC", text.encode(errors="backslashreplace").decode())
    return text[1:] if text.startswith(_ESCAPED) else text


@functools.lru_cache(4096)
def column_key(name: str) -> str:
    """`Task ID`, `task-id` and `task_id` are one name."""
    return re.sub(r"[\s_-]+", "", cell_text(name)).casefold()


def to_number(cell: str) -> float:
    """Read 0.5, 0,5, $0.5 or 50%. An empty cell, NA or a dash is NaN. ValueError gives the fix."""
    if cell.lower() in NO_VALUE:
        return math.nan
    if cell == UNSAVED:
        raise ValueError(RECALCULATE)
    cell = cell.removeprefix("$")
    if MAYBE_THOUSANDS.fullmatch(cell):
        raise ValueError("The comma may mark decimals or thousands: use a point, or leave it out.")
    try:
        value = float(cell.removesuffix("%").replace(",", ".").replace("−", "-"))
    except ValueError:
        raise ValueError("Give a number, or leave the cell empty.") from None
    return value / 100 if cell.endswith("%") else value


def is_outcome(value: Any) -> bool:
    """Whether a value could be a score: a number, a verdict, or missing."""
    text = cell_text(value)
    if text.lower() in VERDICTS:
        return True
    try:
        to_number(text)
    except ValueError:
        return False
    return True


def is_equal(cell: str, value: str) -> bool | None:
    """Whether a cell says `value`, in any case. 0 and 1 match verdicts too. None if it is empty."""
    cell, value = cell.casefold(), cell_text(value).casefold()
    if not cell and value:
        return None
    if value in ("0", "1") and is_outcome(cell):
        number = VERDICTS[cell] if cell in VERDICTS else to_number(cell)
        return None if math.isnan(number) else number == int(value)
    return value in (cell, cell.removesuffix(".0"))  # as pandas saves whole numbers beside a gap
