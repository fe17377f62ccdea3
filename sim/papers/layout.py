"""Which of a table's columns describe its rows, and which hold its figures."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from sim.core.errors import nearest, unknown
from sim.model import registry
from sim.papers.blocks import check_blocks
from sim.papers.columns import HEADINGS, Column, Layout, named
from sim.papers.lookalikes import leave_out_differences, leave_out_pairs, tell_amounts_from_limits
from sim.papers.sides import find_models, tell_rows_apart
from sim.papers.titles import (
    FAILURE,
    LABELS,
    SUCCESSES,
    Title,
    Vocabulary,
    hint_in,
    is_average,
    is_rate,
    lacks_k,
)
from sim.parsing.cells import column_key
from sim.parsing.refusal import Refusal, flags
from sim.parsing.roles import Columns, named_columns

UNNAMED = "*"
"""In --column, the columns of figures whose titles name no statistic."""
_FEW_COLUMNS = 4
RELEASED = ("model", "apps", "rubrics", "n", "perfect", "score", "score_se", "held_out", "shape")
"""The titles that the first release knew."""


def assign_roles(layout: Layout, roles: Columns | None, caption: str, known: Vocabulary) -> None:
    """Give each column its role: by the user's word, then by its title, then by its cells."""
    given = _checked(roles, known)
    of_unnamed = [role for role, names in given.items() if UNNAMED in names]
    _read_titles(layout, {role for role in given if role not in of_unnamed}, known)
    tell_amounts_from_limits(layout, known)
    for role, names in given.items():
        for name in names:
            if name != UNNAMED:
                _assign(layout, role, name, known)
    for name in layout.ignore:
        for column in named(layout.columns, name):
            column.role, layout.reasons[column] = "", "left out"
    _choose_figures(layout)
    _take_statistics_from_headings(layout, known)
    layout.models_across = "model" in of_unnamed
    find_models(layout, known)
    leave_out_pairs(layout)
    leave_out_differences(layout)
    if FAILURE not in of_unnamed:
        _leave_out_failure_rates(layout)
    if not layout.models_across:
        _doubt_unknown_titles(layout)
    _name_the_unnamed(layout, of_unnamed, caption, known)
    if not any(lacks_k(column.title.statistic) for column in layout.figures):
        for column in layout.having("k"):
            column.role = ""
    _refuse_near_misses(layout)
    tell_rows_apart(layout, known)
    check_blocks(layout)


def _checked(roles: Columns | None, known: Vocabulary) -> dict[str, list[str]]:
    """Besides the fixed roles, any statistic is one, with or without a bin."""
    allowed = [*LABELS, *known.axes, *known.statistics.values(), FAILURE, SUCCESSES]
    allowed += [f"{quantity.name}k" for quantity in registry.shared() if quantity.takes_k]
    allowed += [f"{statistic}_se" for statistic in known.statistics.values()]
    if isinstance(roles, Mapping):
        roles = {"model" if role == "agent" else role: names for role, names in roles.items()}
        allowed += [role for role in roles if registry.find_statistic(str(role))]
    return named_columns(roles, allowed)


def _read_titles(layout: Layout, taken: set[str], known: Vocabulary) -> None:
    """`taken` has the roles that the user gave to certain columns."""
    for column in layout.columns:
        if column.levels and column not in layout.unknown:
            column.title = known.title(column.levels)
            column.role = known.label(column.levels[-1])
            if column.role in taken or (column.title.statistic in taken and not column.title.rest):
                column.role, layout.reasons[column] = "", "--column names another"


def _assign(layout: Layout, role: str, name: str, known: Vocabulary) -> None:
    if not (columns := named(layout.columns, name)):
        names = [column.name for column in layout.columns]
        mend = {"columns": {role: meant}} if (meant := nearest(name, names)) else {}
        raise Refusal(f"--column: {unknown('column', name, names)}", **mend)
    for column in columns:
        layout.reasons.pop(column, None)
        column.is_assigned = True
        if role in LABELS or role in known.axes or role.endswith("_se"):
            column.role, column.title = role, Title()
            continue
        # The user's word replaces the title's, except for a unit or a number of tasks.
        statistic, _, label = _statistic_of(role).partition("[")
        column.role, column.label = "", label.removesuffix("]")
        rest = column.title.rest if lacks_k(statistic) else ""
        column.title = replace(
            column.title,
            statistic=statistic,
            rest=rest,
            axis="",
            lower_is_better=False,
            is_error=False,
        )


def _statistic_of(role: str) -> str:
    return role.removesuffix("k") if lacks_k(role.removesuffix("k")) else role


def _choose_figures(layout: Layout) -> None:
    """The columns that name a statistic, and those of unknown titles that look like rates."""
    for column in layout.columns:
        title = column.title
        if column.role or column in layout.reasons or (title == Title() and not column.levels):
            continue
        if column in layout.unknown and not column.is_assigned:
            continue
        if title.is_error and title.statistic in ("", "success"):
            layout.reasons[column] = "an error, which follows from n"
        elif title.is_error:
            column.role = f"{title.statistic}_se"
        elif column.names_a_statistic or _may_hold_figures(column):
            layout.figures.append(column)
    if not layout.figures:
        raise _no_rates(layout)


def _take_statistics_from_headings(layout: Layout, known: Vocabulary) -> None:
    """Headings such as Pass@1 and Pass@5 say what the rates under them are."""
    for column in named(layout.spare, HEADINGS):
        statistics = {known.title([heading]).statistic for heading in column.cells}
        if len(statistics) < 2 or not all(statistics):
            continue
        if any(figure.title.statistic not in ("", "success") for figure in layout.figures):
            raise Refusal(
                f"{layout.source}: both the heading rows and the titles name statistics. Leave "
                "out every column that the headings are not about, with --ignore."
            )
        column.role = "statistic"


def _no_rates(layout: Layout) -> Refusal:
    titles = ", ".join(repr(column.name) for column in layout.columns[:16])
    return Refusal(
        f"{layout.source}: no column holds rates, or is called a statistic such as success or "
        f"score. If one is, pass --column success=NAME. The header has: {titles}."
    )


def _may_hold_figures(column: Column) -> bool:
    if column.title.statistic:
        return bool(column.numbers)
    numbers_rows = (
        column.is_whole and column.name.isalpha() and hint_in(column.name)
    )  # as "Level" does
    return column.may_be_rates and not numbers_rows


def _leave_out_failure_rates(layout: Layout) -> None:
    rates = [column for column in layout.figures if is_rate(column.title.statistic)]
    lower = [column for column in rates if column.title.lower_is_better]
    others = [c for c in rates if c not in lower and (c.names_a_rate or not c.is_whole)]
    if lower and not others:
        problem = (
            f"in the column {lower[0].name!r}, lower is better, and trajsim fits success. If it is "
            f"the share of tasks that fail, give it the role {FAILURE}."
        )
        if len(lower) > 1 and not any(column.title.statistic for column in lower):
            raise Refusal(f"{layout.source}: {problem}", columns={FAILURE: UNNAMED})
        raise layout.ask(problem, FAILURE, lower[0])
    layout.figures = [column for column in layout.figures if column not in lower]
    layout.reasons |= dict.fromkeys(lower, "lower is better")


def _doubt_unknown_titles(layout: Layout) -> None:
    """They are groups of tasks, unless another column is the rate, or they look like counts."""
    has_rates = any(column.names_a_rate for column in layout.figures)
    rates = [column for column in layout.figures if is_rate(column.title.statistic)]
    with_decimals = [at for at, column in enumerate(rates) if not column.is_whole]
    for column in layout.figures:
        title = column.title
        if column.names_a_statistic or title.axis or lacks_k(title.statistic):
            continue
        if has_rates or column not in rates:
            column.is_doubtful = True
        elif with_decimals and _may_be_counts(column):
            column.is_doubtful = not with_decimals[0] < rates.index(column) < with_decimals[-1]


def _may_be_counts(column: Column) -> bool:
    """Whole numbers beside decimals, unless they are too few to tell, or the title is a bin's."""
    is_bin = column.title.tasks or column.title.scale or hint_in(column.name) == "group"
    is_telling = sum(map(bool, column.values)) > 2 or column.values == [1, 2]
    return column.is_whole and is_telling and not is_bin


def _name_the_unnamed(
    layout: Layout, roles: Sequence[str], caption: str, known: Vocabulary
) -> None:
    """ROLE=* is a title over the columns that name no statistic. So is a caption's pass^k."""
    axis = next((role for role in roles if role in known.axes), "")
    statistic = next(
        (_statistic_of(role) for role in roles if role not in (*known.axes, *LABELS)), ""
    )
    of_caption = known.title([caption]).statistic
    if of_caption not in known.statistics.values() and not any(
        c.names_a_rate for c in layout.figures
    ):
        statistic = statistic or of_caption
    for column in layout.figures:
        if not column.title.statistic:
            column.title = replace(
                column.title, statistic=statistic, axis=axis or column.title.axis
            )
    sure = [column for column in layout.figures if not column.is_doubtful] or layout.figures[:1]
    if not layout.having("statistic"):
        _ask_what_figures_are(layout, sure, known)
    is_one_bin = len({column.title.rest for column in sure}) == 1 and not layout.models_across
    for column in sure:
        title = column.title
        if is_one_bin and title.rest and not title.axis and not lacks_k(title.statistic):
            if not column.names_a_statistic and not layout.having("statistic"):
                layout.notes.append(f"{column.name!r} is read as {title.statistic or 'success'}.")
            column.title = replace(title, rest="")  # "WebArena SR" is of all the tasks


def _ask_what_figures_are(layout: Layout, columns: Sequence[Column], known: Vocabulary) -> None:
    """Several columns that name no statistic are success by bin, if their titles say which bin."""
    unnamed = [column for column in columns if not (column.title.statistic or column.title.axis)]
    if len(unnamed) == 1 and sum(is_rate(column.title.statistic) for column in columns) == 1:
        if unnamed[0].is_whole and len(layout.columns) > _FEW_COLUMNS:
            raise _no_rates(layout)
        if "rate" in unnamed[0].name.lower().split():  # of refusals or of wins, say
            raise Refusal(
                f"{layout.source}: {unnamed[0].name!r} is no known statistic. If it is the share "
                f"of tasks that succeed, pass {flags(columns={'success': unnamed[0].name})}. If "
                f"it is the share that fail, pass {flags(columns={FAILURE: unnamed[0].name})}."
            )
        problem = f"no column is called a rate. It looks as if {unnamed[0].name!r} is success."
        raise layout.ask(problem, "success", unnamed[0])
    bins = [column for column in unnamed if not is_average(column.title.rest)]
    if layout.models_across or len(bins) < 2:
        return
    titles = f"{layout.source}: titles such as {bins[0].name!r}"
    rises = fmean(bins[-1].values) > fmean(bins[0].values)
    of_k = "pass@k" if rises else "pass^k"
    if all(column_key(column.title.rest).startswith("k=") for column in bins):
        trend = "rise" if rises else "fall"
        problem = f"{titles} name no statistic. The figures {trend} with k, as {of_k} does."
        raise Refusal(problem, columns={of_k: UNNAMED})
    if all(column.title.rest.isdecimal() for column in bins):
        likely = "group" if not rises else of_k if bins[0].title.rest == "1" else "budget"
        others = ", ".join(role for role in (*known.axes, of_k) if role != likely)
        problem = f"{titles} do not say what they count. If not {likely}, it may be: {others}."
        raise Refusal(problem, columns={likely: UNNAMED})


def _refuse_near_misses(layout: Layout) -> None:
    """A title that is nearly a missing column's is a mistake."""
    present = {column.role for column in layout.columns}
    present |= {column.title.statistic for column in layout.figures if column.names_a_statistic}
    missing = {column_key(role): role for role in (*RELEASED, "success") if role not in present}
    for column in layout.spare:
        for key in difflib.get_close_matches(column_key(column.name), missing, 1, cutoff=0.75):
            role, otherwise = missing[key], flags(ignore=column.name)
            if role != "model" and (column.numbers or role in LABELS):
                problem = (
                    f"the column {column.name!r} is nearly {role!r}. If not, pass {otherwise}."
                )
                raise layout.ask(problem, role, column)
