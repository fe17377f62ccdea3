"""A name that is printed once for a block of rows, but not on the first of them."""

import itertools
from collections.abc import Sequence

from sim.papers.columns import Column, Layout
from sim.parsing.refusal import Refusal


def fill_blocks(columns: Sequence[Column]) -> None:
    """An empty first cell shows that names may not head their blocks."""
    texts = [column for column in columns if column.levels and column.is_text]
    untitled = [column for column in columns[:1] if not column.levels and column.is_text]
    for outer, inner in itertools.pairwise([*untitled, *texts]):
        named = [row for row, cell in enumerate(outer.cells) if cell]
        if outer.cells[0] or len(named) < 2 or all(outer.cells[named[0] :]):
            continue
        if carried := _names_by_block(outer.cells, inner.cells):
            outer.carried, outer.blocks = carried, "found"
            continue
        # A baseline that has no name may stand over blocks that each start with theirs.
        firsts, above = {inner.cells[row] for row in named}, set(inner.cells[: named[0]])
        if len(firsts) > 1 or above & set(inner.cells[named[0] :]):
            outer.blocks = "unclear"


def _names_by_block(names: Sequence[str], labels: Sequence[str]) -> list[str]:
    """A block starts wherever the first label recurs. None is found unless each has one name."""
    starts = [row for row, label in enumerate(labels) if label == labels[0]]
    carried = []
    for start, end in itertools.pairwise([*starts, len(names)]):
        own = list(filter(None, names[start:end]))
        if len(own) != 1:
            return []
        carried += own * (end - start)
    return carried


def check_blocks(layout: Layout) -> None:
    """Only a column that is used needs its blocks."""
    for column in layout.having("model", "group"):
        if column.role == "group" and layout.filled_down(column) != column.carried:
            continue
        if column.blocks == "unclear":
            raise Refusal(
                f"{layout.source}: {column.name!r} is empty in the first row, so it is unclear "
                "which rows each name covers. Put each name on the first row of its block."
            )
        if column.blocks:
            layout.notes.append(
                f"Each name in {column.name!r} is taken to cover its block of rows, those above "
                "it too."
            )
