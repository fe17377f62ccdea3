"""Which of a file's tables is read."""

from collections.abc import Sequence

from sim.core.errors import InputError
from sim.papers.body import body_of
from sim.papers.titles import Vocabulary, is_rate
from sim.parsing.grid import Grid
from sim.parsing.refusal import Refusal

_MOST_LISTED = 20


def described(grid: Grid) -> str:
    return f"{grid.caption[:50]!r} at {grid.header_place}" if grid.caption else grid.header_place


def chosen(grids: Sequence[Grid], records: int | str | None, known: Vocabulary) -> Grid:
    """A page's other tables, such as one of settings, are not counted as results."""
    with_figures = [grid for grid in grids if any(line.has_figures for line in grid.body)]
    results = [grid for grid in with_figures if len(grids) > 1 and _holds_results(grid, known)]
    results = results or with_figures or [grids[0]]
    numbered = {str(number): grid for number, grid in enumerate(results, 1)}
    listed = "; ".join(f"{key}: {described(numbered[key])}" for key in [*numbered][:_MOST_LISTED])
    if records is None and len(results) > 1:
        problem = f"{grids[0].source} has {len(results)} tables. Choose one of {listed}."
        raise Refusal(problem, records=1)
    wanted = "1" if records is None else str(records).casefold()
    if wanted in numbered:
        return numbered[wanted]
    matches = [grid for grid in grids if wanted in (grid.caption.casefold(), grid.header_place)]
    if not matches and not wanted.isdecimal():
        matches = [grid for grid in with_figures if wanted in grid.caption.casefold()]
    if len(matches) != 1:
        raise InputError(f"--records {records}: give the number of one of {listed}.")
    return matches[0]


def _holds_results(grid: Grid, known: Vocabulary) -> bool:
    """It names models or a statistic, or has several columns of rates."""
    try:
        columns = body_of(grid, (), known).columns
    except InputError:
        return True
    rates = [c for c in columns if c.may_be_rates and not known.label(c.name)]
    names_models = any(known.label(column.name) == "model" for column in columns)
    names_a_rate = any(is_rate(own) for c in rates if (own := known.title(c.levels).statistic))
    return names_a_rate or sum(not c.is_whole for c in rates) > 1 or bool(names_models and rates)
