"""Faults in a table's cells, which are refused together."""

from collections.abc import Sequence
from typing import NamedTuple

from sim.parsing.refusal import Refusal

_MOST_LISTED = 20


class Problem(NamedTuple):
    place: str
    text: str


class BadCellError(Exception):
    """It is caught row by row, so that one fault hides no other."""

    def __init__(self, name: str, cell: str, fix: str) -> None:
        super().__init__(f"{name} is {cell!r:.60}. {fix}")


def refuse(source: str, problems: Sequence[Problem], ignore: Sequence[str], rows: int) -> None:
    """No flag can correct a cell, so the mend leaves its row out, unless none would be left."""
    if not problems:
        return
    problems = sorted(problems, key=lambda problem: (len(problem.place), problem.place))
    texts = list(dict.fromkeys(f"{source}, {place}: {text}" for place, text in problems))
    if len(texts) > _MOST_LISTED:
        texts[_MOST_LISTED:] = [f"{source}: {len(texts) - _MOST_LISTED:,} more cells are at fault."]
    places = list(dict.fromkeys(problem.place for problem in problems))
    if len(places) >= rows or len(places) > _MOST_LISTED:
        raise Refusal(*texts)
    texts[-1] += f" Or leave out {'that row' if len(places) == 1 else 'those rows'}."
    raise Refusal(*texts, ignore=[*ignore, *places])
