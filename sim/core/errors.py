"""The one exception that bad input raises, and the wording that its messages share."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message names the place, the value and the mend."""


def nearest(name: str, known: Iterable[str]) -> str:
    """The known name that was most likely meant, or "" if none is close."""
    by_case = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(name.casefold(), by_case, n=1)
    return by_case[close[0]] if close else ""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, with the nearest name or a short list."""
    names = list(dict.fromkeys(known))
    if close := nearest(name, names):
        return f"unknown {kind} {name!r}. Did you mean {close!r}?"
    if not names:
        return f"unknown {kind} {name!r}. There are none."
    more = f" and {len(names) - 16} more" if len(names) > 16 else ""
    return f"unknown {kind} {name!r}. Choose from: {', '.join(names[:16])}{more}."


def check_range(name: str, value: int, low: int, high: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not low <= value <= high:
        raise InputError(f"{name} = {value!r}: give a whole number from {low:,} to {high:,}.")
    return int(value)
