"""The tasks and trials behind each figure: from a flag, a title, a cell or a column."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from sim.core.errors import InputError, check_range, unknown
from sim.model import registry
from sim.model.world import MAX_TRIALS
from sim.papers.columns import Column, Layout
from sim.papers.problems import BadCellError
from sim.papers.rows import Entries, Entry
from sim.papers.titles import tasks_in
from sim.parsing.cells import column_key, to_number
from sim.parsing.refusal import Refusal, flags
from sim.parsing.typeset import figure_in, is_missing
from sim.studies.plan import MAX_SIZE

Tasks = int | str | Sequence[int | str] | Mapping[str, int]
"""The number of all tasks, or of each bin's, as a mapping or as texts like "easy=83"."""
_MANY_TASKS = 10**6
"""It stands for a placeholder, since so many tasks rule out no reading of the rates."""


class _Placeholder(str):
    """A suggested --n that the user must complete. The rest of the table is read meanwhile."""


def whole_number(name: str, cell: str, meaning: str, has_decimal_commas: bool = False) -> int:
    """A count has no decimals, so 1,200 and 1 200 are thousands."""
    marks = r"[,.\s]" if has_decimal_commas else r"[,\s]"
    is_grouped = re.fullmatch(rf"[1-9]\d{{0,2}}({marks}\d{{3}})+", cell)
    figure = figure_in(re.sub(marks, "", cell) if is_grouped else cell)
    try:
        value = to_number(figure.value) if figure and not figure.of else 0
    except ValueError:
        value = 0
    if not 1 <= value <= MAX_SIZE or value % 1:
        raise BadCellError(name, cell, f"Give the number of {meaning}, as a whole number.")
    return int(value)


def _flagged(n: Tasks | None) -> dict[str, int]:
    """By the name that the user gave each bin; "" is all tasks."""
    if isinstance(n, Mapping):
        n = [f"{name}={count}" for name, count in n.items()]
    if n is None:
        return {}
    counts = {}
    for text in n if isinstance(n, list | tuple) else [n]:
        name, _, typed = (part.strip() for part in str(text).rpartition("="))
        count: Any = int(typed) if re.fullmatch(r"-?\d{1,18}", typed) else typed
        count = _MANY_TASKS if isinstance(text, _Placeholder) else count
        counts["" if name.lower() == "all" else name] = check_range("--n", count, 1, MAX_SIZE)
    return counts


def fill_tasks(entries: Entries, layout: Layout, n: Tasks | None, caption: str) -> None:
    """Give each figure its tasks. If only some bins have a number, the others are passed over."""
    flagged = _of_subsets(_flagged(n), entries.used, must_exist=not layout.ignore)
    of_rows = _from_cells(entries, layout)
    if "" in flagged and any(entry.tasks for entry in entries.used if not entry.subset):
        problem = f"--n: {layout.source} gives the number of tasks. Give one or the other."
        raise Refusal(problem, n=None)
    known = {entry.subset: entry.tasks for entry in entries.used if entry.tasks} | flagged
    bins = {e.subset: e for e in entries.used if e.subset and not e.column.is_doubtful}
    if len({entry.axes for entry in bins.values()}) == 1 and bins.keys() <= known.keys():
        known.setdefault("", sum(known[subset] for subset in bins))
    for entry in entries.used:
        entry.tasks = flagged.get(entry.subset) or entry.tasks or known.get(entry.subset)

    doubtful = [entry for entry in entries.used if not entry.tasks and entry.column.is_doubtful]
    entries.pass_over(doubtful, "no known statistic")
    lacking = [entry for entry in entries.used if not entry.tasks]
    if not lacking:
        return
    # A column n with a gap is an oversight, where a flag for only some bins is a choice.
    has_gap = not flagged and layout.having("n") and not all(e.has_own_tasks for e in lacking)
    if has_gap or len(lacking) == len(entries.used):
        names = list(dict.fromkeys(_name(entry) for entry in lacking if entry.subset))
        guess = (flagged.get("") or of_rows) if names else tasks_in(caption)[0]
        raise _ask(layout.source, names, None if has_gap else guess, lacking)
    entries.pass_over(lacking, "no number of tasks")
    example = flags(n=f"{_name(lacking[0]) or 'all'}=N")
    entries.notes.append(f"To use a bin that has no number of tasks, pass it, as in {example}.")


def _from_cells(entries: Entries, layout: Layout) -> int | None:
    """Take each entry's tasks from a column n, or from a cell like 41/50. Returns a row's n."""
    count = None
    for entry in list(entries.used):
        column = _column_of_tasks(entry, layout)
        if column and not is_missing(cell := column.cells[entry.row]):
            try:
                count = whole_number(
                    column.name, cell, "tasks behind the row", layout.has_decimal_commas
                )
            except BadCellError as fault:
                entries.problems.append(fault.at(entry.place))
                entries.used.remove(entry)
                continue
            if not entry.has_own_tasks or _is_beside(column, entry):
                entry.tasks = entry.tasks or count
        if figure := figure_in(entry.cell):
            entry.tasks = entry.tasks or figure.of
    return count


def _is_beside(column: Column, entry: Entry) -> bool:
    """Both stand under one title, such as a domain's."""
    over = column.levels[:-1]
    return bool(over) and entry.column.levels[: len(over)] == over


def _column_of_tasks(entry: Entry, layout: Layout) -> Column | None:
    columns = layout.having("n")
    if len(columns) > 1:
        beside = [column for column in columns if _is_beside(column, entry)]
        columns = beside or [column for column in columns if len(column.levels) == 1]
    if len(columns) > 1:
        problem = f"{columns[0].name!r} and {columns[1].name!r} both count tasks. Choose one."
        raise layout.ask(problem, "n", columns[0])
    return next(iter(columns), None)


def _name(entry: Entry) -> str:
    return entry.bin["group"] if entry.axes == {"group"} else entry.subset


def _of_subsets(
    flagged: Mapping[str, int], entries: Sequence[Entry], must_exist: bool
) -> dict[str, int]:
    """A flag may name a bin as a statistic does, or by its group or its column."""
    subsets = {
        column_key(entry.column.name): entry.subset for entry in entries if entry.has_own_tasks
    }
    for entry in entries:
        subsets |= dict.fromkeys([column_key(entry.subset), column_key(_name(entry))], entry.subset)
    subsets[""] = ""
    for name in flagged:
        if must_exist and column_key(name) not in subsets:
            raise InputError(f"--n: {unknown('bin', name, filter(None, map(_name, entries)))}")
    return {
        subsets[column_key(name)]: count
        for name, count in flagged.items()
        if column_key(name) in subsets
    }


def _ask(source: str, bins: Sequence[str], guess: int | None, lacking: Sequence[Entry]) -> Refusal:
    values = [f"{name}={guess or 'N'}" for name in bins] or [str(guess or "N")]
    mend = values if guess else list(map(_Placeholder, values))
    how = (
        f"The command below takes it to be {guess:,}: correct that if it is not."
        if guess
        else "Put it in place of N."
    )
    if not bins:
        return Refusal(f"{source}: the number of tasks is not given. {how}", n=mend)
    listed = ", ".join(map(repr, bins[:4])) + (" and more" if len(bins) > 4 else "")
    problem = (
        f"{source}: the figures are read as those of the bins {listed}, and the number of tasks in "
        f"each is not given. {how} A bin that you leave out is passed over."
    )
    if any(entry.has_own_tasks and "group" in entry.axes for entry in lacking):
        problem += (
            " If the columns are no groups of tasks, choose one with --column success=NAME, or "
            "read them as variants of each model with --column 'model=*'."
        )
    if any(not entry.subset for entry in lacking):
        problem += " For the overall figures alone, pass --n N."
    return Refusal(problem, n=mend)


def trials_of(entries: Entries, layout: Layout, flagged: int | None) -> int:
    """One number for the table: the fewest that a row has, or the largest k if that is more."""
    columns = layout.having("trials")
    if flagged is not None and columns:
        raise Refusal(
            f"--trials: {layout.source} has the column {columns[0].name!r}. Give one or the other.",
            trials=None,
        )
    given, largest_k = set(), 1
    for entry in entries.used:
        statistic = registry.find_statistic(entry.statistic)
        k = statistic.trials if statistic else 1
        largest_k = max(largest_k, k)
        if flagged is not None:
            given.add(check_range("--trials", flagged, 1, MAX_TRIALS))
            if k > flagged:
                raise Refusal(
                    f"--trials {flagged}: {entry.statistic} needs at least {k}.", trials=k
                )
        elif columns and not is_missing(cell := columns[0].cells[entry.row]):
            try:
                given.add(trials := whole_number(columns[0].name, cell, "trials of each task"))
                if k > trials:
                    raise BadCellError(
                        columns[0].name, cell, f"{entry.statistic} needs at least {k}."
                    )
            except BadCellError as fault:
                entries.problems.append(fault.at(entry.place))
    trials = max(min(given, default=1), largest_k)
    if len(given) > 1:
        entries.notes.append(
            f"The rows differ in their trials. All are treated as having {trials}."
        )
    return check_range("trials", trials, 1, MAX_TRIALS)
