"""The table of perfect and score by apps or rubrics, as a plan of format 1 reads it."""

from sim.papers.columns import Layout
from sim.papers.layout import RELEASED
from sim.parsing.cells import column_key
from sim.parsing.grid import Grid


def keep_released_columns(layout: Layout) -> None:
    """Any other column is passed over, unless it looks like a rate that is missing."""
    keys = {_bare(column.name) for column in layout.columns}
    known = {column_key(role) for role in RELEASED if role != "rubrics" or "apps" not in keys}
    for column in layout.columns:
        if _bare(column.name) not in known:
            layout.unknown.append(column)
            for rate in {"perfect", "score"} - keys:
                if rate[:4] in column.name.lower():
                    raise layout.ask(
                        f"the column {column.name!r} is nearly {rate!r}.", rate, column
                    )


def is_falloff(grid: Grid) -> bool:
    """Whether the table has the columns that the first release asked for."""
    keys = {_bare(levels[-1]) for levels in grid.titles if levels}
    return {"model", "n"} <= keys and all(
        keys & either for either in ({"apps", "rubrics"}, {"perfect", "score"})
    )


def _bare(title: str) -> str:
    return column_key(title.replace("%", "").replace("()", "").replace("[]", ""))
