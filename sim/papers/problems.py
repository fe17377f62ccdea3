"""Faults in a table's cells, which are refused together."""

from collections.abc import Sequence
from typing import NamedTuple

from sim.model import registry
from sim.papers.columns import Layout
from sim.parsing.refusal import Refusal

_MOST_LISTED = 20


class Problem(NamedTuple):
    place: str
    text: str
    column: str = ""
    """Its name, or its axis, if one cell is at fault."""


class BadCellError(Exception):
    """It is caught row by row, so that one fault hides no other."""

    def __init__(self, name: str, cell: str, fix: str) -> None:
        super().__init__(f"{name} is {cell!r:.60}. {fix}")
        self.name = name

    def at(self, place: str) -> Problem:
        return Problem(place, str(self), self.name)


def refuse(
    source: str,
    problems: Sequence[Problem],
    ignore: Sequence[str],
    rows: int,
    layout: Layout | None = None,
) -> None:
    """No flag can correct a cell, so the mend leaves out its row, or else mends its column."""
    if not problems:
        return
    problems = sorted(problems, key=lambda problem: (len(problem.place), problem.place))
    texts = list(dict.fromkeys(f"{source}, {place}: {text}" for place, text, _ in problems))
    if len(texts) > _MOST_LISTED:
        texts[_MOST_LISTED:] = [f"{source}: {len(texts) - _MOST_LISTED:,} more cells are at fault."]
    places = list(dict.fromkeys(problem.place for problem in problems))
    if len(places) < rows and len(places) <= _MOST_LISTED:
        texts[-1] += f" Or leave out {'that row' if len(places) == 1 else 'those rows'}."
        raise Refusal(*texts, ignore=[*ignore, *places])
    name = problems[0].column
    if layout and name != "group" and name in registry.AXES and layout.having(name):
        texts[-1] += " Or read that column as groups of tasks."
        raise Refusal(*texts, columns={"group": [c.name for c in layout.having("group", name)]})
    sure = [column.name for column in layout.figures if not column.is_doubtful] if layout else []
    if name in sure and len(sure) > 1:
        texts[-1] += f" Or leave out the column {name!r}."
        raise Refusal(*texts, ignore=[*ignore, name])
    raise Refusal(*texts)
