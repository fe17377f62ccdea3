"""Reading a paper's table.

    grid → body → layout → entries → sizes → units → figures

Each step refuses what it can't settle, with the flags that would settle it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from sim.core.errors import InputError, unknown
from sim.output.files import PathLike
from sim.papers import MAX_CELLS, Paper, check_limits, falloff, measured
from sim.papers.body import Body, body_of
from sim.papers.choosing import chosen, described
from sim.papers.columns import HEADINGS, Layout
from sim.papers.figures import figures_of
from sim.papers.layout import assign_roles
from sim.papers.names import name_models
from sim.papers.rows import Entries, entries_of
from sim.papers.sizes import Tasks, drop_counts_of_trials, fill_tasks, trials_of
from sim.papers.titles import Vocabulary, is_rate
from sim.papers.units import Units
from sim.parsing.account import Account, PassedOver
from sim.parsing.cells import column_key
from sim.parsing.grid import Grid, read_grids
from sim.parsing.refusal import flags, with_every_problem
from sim.parsing.roles import Columns
from sim.parsing.typeset import figure_in


@dataclass(frozen=True)
class TableOptions:
    """What a user can say of a table. docs/tables.md describes them."""

    units: str | None = None
    scale: float | None = None
    n: Tasks | None = None
    trials: int | None = None
    columns: Columns | None = None
    ignore: Sequence[str] = ()
    """Columns or rows to leave out."""
    records: int | str | None = None
    """Which of a file's tables: its number, or a part of its caption."""


def read_paper(
    given: PathLike | pd.DataFrame,
    units: str | None = None,
    families: Iterable[str] = (),
    *,
    as_released: bool = False,
    **options: Any,
) -> Paper:
    """The figures of a table.

    Args:
        given: A file or a DataFrame.
        units: "percent" or "fraction", for a table that leaves it open.
        families: A model whose name differs from one of these only in case is that family.
        as_released: Read a table of perfect and score by apps or rubrics as the first release
            did, which only noted any other column.
        **options: Those of `TableOptions`.
    """
    for key in options.keys() - vars(TableOptions()).keys():
        raise InputError(unknown("option for a table:", key, vars(TableOptions())))
    ignore = options.get("ignore") or ()
    options["units"] = units
    options["ignore"] = [ignore] if isinstance(ignore, str) else list(map(str, ignore))
    known, families = Vocabulary(), list(families)
    grids = read_grids(given, lambda cell: known.is_title(cell) or cell.lower() in measured.TITLES)
    if not grids:
        raise InputError(
            f"{given}: no table was found. If only spaces separate the cells, put a comma or a tab "
            "between them, since a name may hold spaces too."
        )

    def read(mended: dict[str, Any]) -> Paper:
        own = TableOptions(**mended)
        grid = chosen(grids, own.records, known)
        paper = _paper(grid, own, known, families, as_released and falloff.is_falloff(grid))
        assert paper.account is not None
        others = [other for other in grids if other is not grid]
        passed = [
            PassedOver("table", 1, "not chosen with --records", described(each)) for each in others
        ]
        files = int(not isinstance(given, pd.DataFrame))
        passed += paper.account.passed_over
        return paper._replace(account=replace(paper.account, files=files, passed_over=passed))

    return with_every_problem(read, options)


def _paper(
    grid: Grid, options: TableOptions, known: Vocabulary, families: list[str], is_falloff: bool
) -> Paper:
    units = Units(options.units, options.scale)
    body = body_of(grid, options.ignore, known)
    if any(column_key(column.name) == "measurement" for column in body.columns):
        return measured.measurements_in(grid.source, body, units, options.ignore)
    layout = Layout(grid.source, body.columns, options.ignore)
    if is_falloff:
        falloff.keep_released_columns(layout)
    assign_roles(layout, options.columns, grid.caption, known)
    for column, tasks in body.sizes.items():
        column.title = replace(column.title, tasks=tasks, may_count_trials=False)
    if is_falloff:
        layout.figures.sort(key=lambda column: column.title.statistic)
    layout.figures.sort(key=lambda column: not is_rate(column.title.statistic))

    # The limit is on the figures that are used, but far too many are refused before that is known.
    if (printed := sum(len(column.numbers) for column in layout.figures)) > 4 * MAX_CELLS:
        check_limits(grid.source, 0, printed)
    drop_counts_of_trials(layout, options.n)
    entries = entries_of(layout, body.places, known)
    name_models(entries, families, keep_stars=is_falloff)
    fill_tasks(entries, layout, options.n, grid.caption)
    check_limits(grid.source, len({entry.model for entry in entries.used}), len(entries.used))
    trials = trials_of(entries, layout, options.trials)
    figures = figures_of(entries, layout, units, None if is_falloff else trials)
    if not figures:
        names = " or ".join(column.name for column in layout.figures[:8])
        raise InputError(f"{grid.source}: no {names} cell is filled. Fill at least one.")

    models: dict[str, dict[str, Any]] = {entry.model: {} for entry in figures}
    bins: dict[str, int] = {}
    for entry, figure in figures.items():
        bins[entry.label] = max(bins.get(entry.label, 0), figure.n)
        for column in layout.having("shape"):
            if shape := column.cells[entry.row]:
                models[entry.model]["shape"] = shape
    notes = list(
        dict.fromkeys([*body.notes, *layout.notes, *_assumed(entries, layout), *entries.notes])
    )
    account = _account(body, layout, entries, trials)
    return Paper(list(figures.values()), models, notes, trials, bins, account)


def _assumed(entries: Entries, layout: Layout) -> list[str]:
    notes = []
    columns = dict.fromkeys(entry.column for entry in entries.used)
    if not layout.having("statistic") and not any(column.title.statistic for column in columns):
        otherwise = flags(columns={"score": "*"})
        notes.append(
            "No title names a statistic, so the figures are read as success. If they are another, "
            f"say so, as in {otherwise}."
        )
    if any((figure := figure_in(entry.cell)) and figure.aside for entry in entries.used):
        notes.append(
            f"In {layout.source}, ± errors and brackets after a figure are not used: a figure's "
            "error follows from n."
        )
    for column in columns:
        if column.title.scale not in (None, 100):
            notes.append(f"{column.name!r} is read as a share of {column.title.scale}.")
    for entry in {e.column: e for e in entries.used if not is_rate(e.statistic)}.values():
        if entry.per:
            notes.append(f"{entry.column.name!r} is divided by {entry.per:,}, for one trajectory.")
        elif entry.statistic != "steps":
            notes.append(
                f"{entry.column.name!r} is read as the mean for one trajectory. If it is a total, "
                f"pass {flags(ignore=entry.column.name)}."
            )
    return notes


def _account(body: Body, layout: Layout, entries: Entries, trials: int) -> Account:
    passed = [*body.passed_over, *entries.accounted(body.places)]
    for column in layout.columns:
        if not column.role and column not in layout.figures and column.name != HEADINGS:
            reason = layout.reasons.get(column, "not used")
            passed.append(PassedOver("column", 1, reason, repr(column.name)))
    rows = {entry.row for entry in entries.used}
    passed_rows = {each.example for each in passed if each.unit == "row"}
    for row, place in enumerate(body.places):
        if row not in rows and place not in passed_rows:
            passed.append(PassedOver("row", 1, "no figure that is used", place))
    counts = {
        "agents": len({entry.model for entry in entries.used}),
        "tasks": _all_tasks(entries),
        "trials": trials,
        "figures": len(entries.used),
    }
    return Account(1, len(rows) + bool(body.sizes), counts, passed)


def _all_tasks(entries: Entries) -> int:
    """Bins along the same axes hold different tasks."""
    sizes: dict[frozenset[str], dict[str, int]] = {}
    for entry in entries.used:
        own = sizes.setdefault(entry.axes, {})
        own[entry.subset] = max(own.get(entry.subset, 0), entry.tasks or 0)
    totals = {axes: sum(own.values()) for axes, own in sizes.items()}
    return totals.get(frozenset()) or max(totals.values())
