"""Columns that look like a rate or an amount, and hold something else."""

import re
from dataclasses import replace

from sim.papers.columns import Column, Layout
from sim.papers.titles import Vocabulary, is_rate, names_a_difference
from sim.parsing.refusal import Refusal
from sim.parsing.typeset import figure_in

DIFFERENCE = "a difference, and no rate"
ONE_FIGURE = "Give one figure in a cell, with a column for each."
_TWO_NUMBERS = re.compile(r"\d[\d.,]* ?%? ?/ ?\d[\d.,]* ?%?")
_NOT_A_WHOLE = re.compile(
    r"/(?! ?#? ?(?:\d|(?:total|all|n|tasks?|attempt\w*|submitted|instances|problems)\b))",
    re.IGNORECASE,
)
_LIMIT = re.compile(r"[<>≤≥=]* ?\d[\d.,]*[kKM]?")


def tell_amounts_from_limits(layout: Layout, known: Vocabulary) -> None:
    """A word such as "steps" or "tokens" names a mean, or the limit under which a rate was got."""
    columns = [column for column in layout.columns if not column.role and column.numbers]
    rates = [c for c in columns if c.title.statistic and is_rate(c.title.statistic)]
    for upper in {c.levels[0] for c in columns if c.title.axis and len(c.levels) > 1}:
        under = [column for column in columns if column.levels[:1] == (upper,)]
        others = {c.title.rest for c in columns if c not in under and not c.title.axis}
        has_values = any(c.title.statistic or _LIMIT.match(c.title.rest) for c in under)
        stands_beside_rates = rates or all(column.title.rest in others for column in under)
        if (statistic := known.statistic(upper)) and stands_beside_rates and not has_values:
            for column in under:
                column.title = replace(column.title, statistic=statistic, axis="")
    limits = [c for c in columns if c.title.statistic and _LIMIT.fullmatch(c.title.rest)]
    if not rates and (len(limits) > 1 or limits == columns):
        for column in limits:
            column.title = replace(column.title, statistic="", rest=column.name)


def names_two(title: str) -> bool:
    """As "seen/unseen" does, and "solved/total" does not."""
    return bool(_NOT_A_WHOLE.search(title))


def holds_two_numbers(cell: str) -> bool:
    return bool(_TWO_NUMBERS.fullmatch(cell))


def leave_out_pairs(layout: Layout) -> None:
    """The cell 41/61 may be two rates, and not 41 successes of 61."""
    unused = [c for c in layout.spare if c.title.statistic and c not in layout.figures]
    rates = [column for column in (*layout.figures, *unused) if is_rate(column.title.statistic)]
    pairs = [column for column in rates if _holds_pairs(column, layout)]
    if pairs and not any(c in layout.figures and c not in pairs for c in rates):
        cell = next(cell for cell in pairs[0].cells if "/" in cell)
        raise Refusal(
            f"{layout.source}: in {pairs[0].name!r}, {cell!r:.40} looks like two rates. "
            f"{ONE_FIGURE} If it is successes over tasks, title the column 'Solved/total'."
        )
    _leave_out(layout, pairs, "two figures in a cell")


def _holds_pairs(column: Column, layout: Layout) -> bool:
    if not column.numbers:
        return any(map(holds_two_numbers, column.cells))
    split = [(f.value, f.of) for f in map(figure_in, column.cells) if f and f.of]
    wholes = {whole for _, whole in split}
    if not split or max(wholes) > 100:
        return False
    if len(wholes) > 1 and any(part.isdecimal() and float(part) > whole for part, whole in split):
        return True
    # A group may be called "I/O", and then its whole is the same in every row.
    is_group = len(split) > len(wholes) == 1 and not column.title.statistic
    return any(map(names_two, column.levels)) and not (is_group or layout.models_across)


def is_gain(cell: str) -> bool:
    return cell.startswith(("+", "↑", "↓")) and bool(figure_in(cell))


def leave_out_differences(layout: Layout) -> None:
    """A column of them would otherwise be taken for a group of tasks."""
    unnamed = [column for column in layout.figures if not column.names_a_statistic]
    differences = [c for c in unnamed if names_a_difference(c.name) or _is_all_signed(c)]
    if len(differences) < len(layout.figures):
        _leave_out(layout, differences, DIFFERENCE)


def _is_all_signed(column: Column) -> bool:
    unsigned = [cell for cell in column.cells if re.match(r"[0.,]*[1-9]", cell)]
    return any(map(is_gain, column.cells)) and not unsigned


def _leave_out(layout: Layout, columns: list[Column], reason: str) -> None:
    layout.figures = [column for column in layout.figures if column not in columns]
    layout.reasons |= dict.fromkeys(columns, reason)
