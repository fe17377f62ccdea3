"""Which of a table's rows hold data, and its columns over those rows."""

import itertools
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sim.core.errors import InputError, unknown
from sim.papers.blocks import fill_blocks
from sim.papers.columns import HEADINGS, Column, named
from sim.papers.lookalikes import ONE_FIGURE, holds_two_numbers
from sim.papers.problems import Problem, refuse
from sim.papers.titles import Vocabulary
from sim.parsing.account import PassedOver
from sim.parsing.cells import column_key
from sim.parsing.grid import Grid, Line
from sim.parsing.typeset import figure_in, is_missing, plain, unread_macro


class Body(NamedTuple):
    places: list[str]
    """Of the rows of data."""
    columns: list[Column]
    sizes: dict[Column, int]
    """What a row such as "# Tasks" gives for each column."""
    passed_over: list[PassedOver]
    notes: list[str]


def body_of(grid: Grid, ignore: Sequence[str], known: Vocabulary) -> Body:
    """`ignore` names columns, or rows by their place or by the text of a cell."""
    lines, headings, passed = _under_headings(grid)
    width = len(grid.titles)
    cells = [[*line.cells[:width], *[""] * (width - len(line.cells))] for line in lines]
    every = _columns(grid, cells, headings)
    fill_blocks(every)
    left_out = _left_out(lines, every, [name for name in ignore if not named(every, name)])

    of_figures = [at for at in range(width) if every[at].numbers]
    has_column_n = any(known.label(column.name) == "n" for column in every)
    kept = []
    sizes: dict[int, int] = {}
    for row, line in enumerate(lines):
        if row in left_out:
            passed.append(PassedOver("row", 1, "left out", line.place))
        elif not line.has_figures and not _has_mistyped_figure(line, of_figures):
            passed.append(PassedOver("row", 1, "no figure", line.place))
        elif not (sizes or has_column_n) and _is_row_of_sizes(line, known):
            counts = [cell.replace(",", "") for cell in cells[row]]
            sizes = {at: int(count) for at, count in enumerate(counts) if count.isdecimal()}
        else:
            kept.append(row)
    notes = _check_widths(grid, [lines[row] for row in kept], ignore)
    if not kept:
        if not left_out and (pair := next(filter(holds_two_numbers, itertools.chain(*cells)), "")):
            raise InputError(f"{grid.source}: {pair!r:.40} looks like two rates. {ONE_FIGURE}")
        raise InputError(
            f"{grid.source}: the table has no row of figures. Give one for each model."
        )
    columns = [column.only(kept) for column in every]
    places = [lines[row].place for row in kept]
    _check_macros(grid.source, columns, places, ignore)
    by_column = {columns[at]: count for at, count in sizes.items()}
    return Body(places, columns, by_column, passed, notes)


def _under_headings(grid: Grid) -> tuple[list[Line], list[str], list[PassedOver]]:
    """The other rows, and the heading that each stands under."""
    passed = [PassedOver("row", 1, "above the header", line.place) for line in grid.above]
    titles = {title for levels in grid.titles for title in levels}
    lines, headings = [], []
    heading, follows_heading = grid.above[-1].heading if grid.above else "", False
    for line in grid.body:
        if line.heading:
            passed.append(PassedOver("row", 1, "a heading or a note", repr(line.heading[:40])))
            heading, follows_heading = line.heading, True
        elif set(line.cells) - {""} <= titles and line.cells[0] in ("", *grid.titles[0]):
            passed.append(PassedOver("row", 1, "the header again", line.place))
        else:
            # A model may be named on a row of its own, over its figures.
            first = line.cells[0] or heading * follows_heading
            lines.append(line._replace(cells=[first, *line.cells[1:]]))
            headings.append(heading)
            follows_heading = False
    return lines, headings, passed


def _columns(grid: Grid, rows: list[list[str]], headings: list[str]) -> list[Column]:
    """Each under a name of its own, by which a flag can speak of it."""
    columns, seen = [], Counter[str]()
    for at, levels in enumerate(grid.titles):
        name = " / ".join(levels) or f"column {at + 1}"
        seen[column_key(name)] += 1
        if (count := seen[column_key(name)]) > 1:
            name += f" #{count}"
        cells = [row[at] for row in rows]
        columns.append(Column(name, levels, cells, list(itertools.accumulate(cells, _or_above))))
    if any(headings):
        columns.append(Column(HEADINGS, (), headings, headings))
    return columns


def _or_above(above: str, cell: str) -> str:
    return cell or above


def _left_out(lines: Sequence[Line], columns: Sequence[Column], names: Collection[str]) -> set[int]:
    rows_by_key: dict[str, set[int]] = {}
    for row, line in enumerate(lines if names else ()):
        texts = [column.cells[row] for column in columns if not figure_in(column.cells[row])]
        for text in line.place, columns[0].carried[row], *texts:
            rows_by_key.setdefault(column_key(text), set()).add(row)
    left_out: set[int] = set()
    for name in names:
        if not name or column_key(plain(name)) not in rows_by_key:
            choices = [*(column.name for column in columns), *columns[0].cells]
            raise InputError(f"--ignore: {unknown('column or row', name, choices)}")
        left_out |= rows_by_key[column_key(plain(name))]
    return left_out


def _has_mistyped_figure(line: Line, of_figures: Sequence[int]) -> bool:
    """A digit in a short cell where the other rows have a number, as in "4O.2"."""
    cells = [line.cells[at] for at in of_figures if 0 < at < len(line.cells)]
    return any(" " not in cell and any(map(str.isdigit, cell)) for cell in cells)


def _is_row_of_sizes(line: Line, known: Vocabulary) -> bool:
    counts = [cell for cell in line.cells[1:] if not is_missing(cell)]
    return known.label(line.cells[0]) == "n" and all(c.replace(",", "").isdecimal() for c in counts)


def _check_macros(
    source: str, columns: Sequence[Column], places: Sequence[str], ignore: Sequence[str]
) -> None:
    """A macro's other number may be an error after the figure, or a shade before it."""
    left_out = {column for name in ignore for column in named(columns, name)}
    fix = "has two numbers, and either may be the figure. Put its \\newcommand above the table."
    problems = [
        Problem(place, f"the macro {macro} {fix}")
        for column in columns
        for place, cell in zip(places, column.cells, strict=True)
        if column not in left_out and (macro := unread_macro(cell))
    ]
    refuse(source, problems, ignore, len({problem.place for problem in problems}))


def _check_widths(grid: Grid, lines: Sequence[Line], ignore: Sequence[str]) -> list[str]:
    """A cell too few or too many may have put every other one under the wrong title."""
    width = max(at + 1 for at, levels in enumerate(grid.titles) if levels)
    short = [line for line in lines if len(line.cells) < width]
    long = [line for line in lines if any(line.cells[len(grid.titles) :])]
    problems = []
    for line in long if grid.is_typeset else [*short, *long]:
        fix = "Complete it" if len(line.cells) < width else "Quote a cell that holds the separator"
        text = f"the header has {width} cells and this row has {len(line.cells)}. {fix}."
        problems.append(Problem(line.place, text))
    refuse(grid.source, problems, ignore, len(lines))
    if not short:
        return []
    return [f"{grid.source}, {short[0].place} is short. Its last cells are taken to be empty."]
