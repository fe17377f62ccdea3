"""The tasks and trials behind each figure: from a flag, a title, a cell or a column."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sim.core.errors import InputError, check_range, unknown
from sim.model import registry
from sim.model.world import MAX_TRIALS
from sim.papers.columns import Column, Layout
from sim.papers.problems import BadCellError
from sim.papers.rows import Entries, Entry
from sim.papers.titles import is_average, is_rate, names_a_variant, tasks_in
from sim.parsing.cells import column_key, to_number
from sim.parsing.refusal import Refusal, flags
from sim.parsing.typeset import figure_in, is_missing, with_carets
from sim.studies.plan import MAX_SIZE

Tasks = int | str | Sequence[int | str] | Mapping[str, int]
"""The number of all tasks, or of each bin's, as a mapping or as texts like "easy=83"."""
_MANY_TASKS = 10**6
"""It stands for a placeholder, since so many tasks rule out no reading of the rates."""
_MOST_RUNS, _MOST_SAMPLES = 10, 256
"""Of each task, behind a plain rate and behind pass@k. A larger n counts tasks."""
_LIKE_SAMPLES = re.compile(r"(?:@|^pass ?\^)[^/]*(?:/ \W*)?\bn ?=|\d samples", re.IGNORECASE)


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


def drop_counts_of_trials(layout: Layout, n: Tasks | None) -> None:
    """A title's bare n may count each task's samples, as in "Pass@1 (n=16)"."""
    bare = [column for column in layout.figures if column.title.may_count_trials]
    by_bin: dict[str, set[int | None]] = {}
    for column in bare:
        by_bin.setdefault(column.label or column.title.rest, set()).add(column.title.tasks)
    if len(set(map(frozenset, by_bin.values()))) > 1:
        return  # it differs with the bin, as tasks do
    is_given = "" in _flagged(n)
    dropped = []
    for column in bare:
        title = column.title
        is_binned = bool(title.rest or column.label)
        if _LIKE_SAMPLES.search(with_carets(column.name)):
            most = _MOST_SAMPLES
        else:
            most = 0 if is_binned else _MOST_RUNS
        if (title.tasks or 0) <= most or (is_given and not is_binned):
            column.title = replace(title, tasks=None)
            dropped.append(
                f"The n in {column.name!r} is not taken for the number of tasks. If it counts the "
                f"trials of each, pass --trials {title.tasks}."
            )
    layout.notes += dropped[:1]


def fill_tasks(entries: Entries, layout: Layout, n: Tasks | None, caption: str) -> None:
    """Give each figure its tasks. If only some bins have a number, the others are passed over."""
    flagged = _of_subsets(_flagged(n), entries.used, must_exist=not layout.ignore)
    of_rows = _from_cells(entries, layout)
    # The count in an amount's title, as in "Steps (n=41)", may be of only the solved tasks.
    counted = [
        e for e in entries.used if e.tasks and (is_rate(e.statistic) or not e.column.title.tasks)
    ]
    if "" in flagged and (of_all := [entry for entry in counted if not entry.subset]):
        raise _given_twice(layout.source, of_all)
    known = {entry.subset: entry.tasks for entry in counted if entry.tasks} | flagged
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
    rates = [entry for entry in entries.used if is_rate(entry.statistic)] or entries.used
    if has_gap or not any(entry.tasks for entry in rates):
        names = list(dict.fromkeys(_name(entry) for entry in lacking if entry.subset))
        _ask_about_variants(layout, lacking)
        guess = None if has_gap else _likely_tasks(len(names), of_rows, flagged.get(""), caption)
        raise _ask(layout.source, names, guess, lacking)
    entries.pass_over(lacking, "no number of tasks")
    example = flags(n=f"{_name(lacking[0]) or 'all'}=N")
    entries.notes.append(f"To use a bin that has no number of tasks, pass it, as in {example}.")


def _likely_tasks(bins: int, of_rows: int | None, in_all: int | None, caption: str) -> int | None:
    """The number to suggest for each of `bins` bins or, with none, for all the tasks."""
    if bins == 0:
        # Beside pass@k, a caption's n may count the samples of each task.
        return None if "@" in caption else tasks_in(caption)[0]
    if bins == 1:
        return of_rows or in_all
    return of_rows


def _given_twice(source: str, entries: Sequence[Entry]) -> Refusal:
    split = [entry for entry in entries if (figure := figure_in(entry.cell)) and figure.of]
    if len({entry.tasks for entry in split}) > 1:
        return Refusal(
            f"--n: {source} has cells such as {split[0].cell!r}. If they are successes over tasks, "
            "leave out --n. If they are two rates, give one figure in a cell."
        )
    return Refusal(f"--n: {source} gives the number of tasks. Give one or the other.", n=None)


def _ask_about_variants(layout: Layout, lacking: Sequence[Entry]) -> None:
    """Columns of models, runs or allowances share their tasks, where groups would add them up."""
    columns = list(dict.fromkeys(entry.column for entry in lacking if entry.has_own_tasks))
    titles = list(dict.fromkeys(column.title.rest for column in columns))
    variants = list(filter(names_a_variant, titles))
    if 2 * len(variants) <= len(titles):
        return
    problem = f"{layout.source}: titles such as {variants[0]!r} look like runs on the same tasks"
    means = [column for column in layout.figures if is_average(column.title.rest)]
    are_repeats = all(re.match("run|seed|trial", title, re.IGNORECASE) for title in titles)
    if are_repeats and len(means) == 1 and not any(c.title.statistic for c in (*means, *columns)):
        problem += f", with their mean in {means[0].name!r}."
        raise Refusal(problem, columns={"success": means[0].name}, trials=len(titles))
    models = [column.name for column in layout.having("model") if column.is_assigned]
    raise Refusal(
        f"{problem}, so each is a variant of its row's model. If they are groups of tasks, give "
        f"each its number instead, as in {flags(n=f'{variants[0]}=N')}.",
        columns={"model": [*models, "*"]},
    )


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
    if doubted := [entry.column.name for entry in lacking if entry.column.title.may_count_trials]:
        how += f" The n in {doubted[0]!r} may count the trials of each task."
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
