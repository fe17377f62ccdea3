"""Each figure of a table with its model, statistic and bin, whether a row or a title gives them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from sim.core.errors import InputError
from sim.model import registry
from sim.model.masks import MAX_RUBRICS
from sim.papers.columns import Column, Layout
from sim.papers.lookalikes import DIFFERENCE, ONE_FIGURE, is_gain, names_two
from sim.papers.problems import BadCellError, Problem
from sim.papers.titles import (
    ALL,
    Title,
    Vocabulary,
    is_average,
    is_rate,
    lacks_k,
    names_a_difference,
    names_a_summary,
    tasks_in,
)
from sim.parsing.account import PassedOver
from sim.parsing.typeset import figure_in, is_missing, name_key, unmarked

_UNNAMED_MODEL, _EMPTY = "agent", "no figure"
_NUMBER, _K = r"\d+(?:\.\d+)?", r"[1-9]\d{0,4}"


@dataclass(eq=False)
class Entry:
    """A cell that holds a figure."""

    row: int
    place: str
    column: Column
    model: str
    statistic: str
    bin: dict[str, str]
    """The value on each axis. A group is on the axis `group`."""
    tasks: int | None = None
    has_own_tasks: bool = False
    """Its column is of only some of its row's tasks."""
    per: int | None = None
    """It is a total over so many tasks."""

    @property
    def cell(self) -> str:
        return self.column.cells[self.row]

    @property
    def label(self) -> str:
        """Its bin as a statistic names it, or "" for all tasks."""
        return _label(self.bin)

    @property
    def axes(self) -> frozenset[str]:
        """Those that select its tasks, which a budget does not."""
        return frozenset(self.bin) - {"budget"}

    @property
    def subset(self) -> str:
        """The label of its tasks."""
        return _label({axis: value for axis, value in self.bin.items() if axis in self.axes})

    def fault(self, fix: str) -> BadCellError:
        return BadCellError(self.column.name, self.cell, fix)


@dataclass
class Entries:
    """The figures that are still in use, and what became of the others."""

    used: list[Entry] = field(default_factory=list)
    passed_over: list[tuple[int, Column, str]] = field(default_factory=list)
    """The row, the column and the reason."""
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def pass_over(self, entries: Iterable[Entry], reason: str) -> None:
        gone = dict.fromkeys(entries)
        self.passed_over += [(entry.row, entry.column, reason) for entry in gone]
        self.used = [entry for entry in self.used if entry not in gone]

    def accounted(self, places: Sequence[str]) -> list[PassedOver]:
        """As whole rows or columns where none of their figures is used, and otherwise as cells."""
        rows, columns = {e.row for e in self.used}, {e.column for e in self.used}
        found: dict[object, PassedOver] = {}
        for row, column, reason in sorted(self.passed_over, key=lambda each: each[2] == _EMPTY):
            if column not in columns:
                found.setdefault(column, PassedOver("column", 1, reason, repr(column.name)))
            elif row not in rows:
                found.setdefault(row, PassedOver("row", 1, reason, places[row]))
            else:
                place = f"{column.name!r} in {places[row]}"
                found[row, column] = PassedOver("cell", 1, reason, place)
        return list(found.values())


def entries_of(layout: Layout, places: Sequence[str], known: Vocabulary) -> Entries:
    entries = Entries()
    roles = ("model", "statistic", "k", *known.axes)
    labels = {role: [layout.filled_down(c) for c in layout.having(role)] for role in roles}
    rates = {column.title.statistic for column in layout.figures if column.names_a_rate}
    usual = rates.pop() if len(rates) == 1 else "success"
    for row, place in enumerate(places):
        cells = {role: [own[row] for own in columns] for role, columns in labels.items() if columns}
        for column in layout.figures:
            entry = Entry(row, place, column, "", column.title.statistic or usual, {})
            try:
                reason = _EMPTY if is_missing(entry.cell) else _locate(entry, cells, layout, known)
            except BadCellError as fault:
                entries.problems.append(fault.at(place))
                continue
            if reason:
                entries.passed_over.append((row, column, reason))
            else:
                entries.used.append(entry)
    _pass_over_differences(entries, layout.source)
    _pass_over_averages(entries)
    _spell_groups_alike(entries)
    _read_many_rubrics_as_length(entries)
    return entries


def _locate(entry: Entry, cells: Mapping[str, list[str]], layout: Layout, known: Vocabulary) -> str:
    """Fill in what the entry is a figure of. Returns a reason to pass it over, or ""."""
    title = entry.column.title
    groups, entry.per = _place_in_row(entry, cells, known), title.per
    if "statistic" in cells:
        of_row = known.title(cells["statistic"])
        if not of_row.statistic and not title.statistic:
            return "its metric is not known"
        if of_row.is_error or (of_row.lower_is_better and is_rate(of_row.statistic)):
            return "its metric is an error, or better when lower"
        if "/" in entry.cell and any(map(names_two, cells["statistic"])):
            raise entry.fault(ONE_FIGURE)
        entry.statistic, entry.per = of_row.statistic or entry.statistic, of_row.per or entry.per
        groups += _take_values(entry, of_row, cells, known)
    elif groups and not title.statistic:
        of_row = known.title(groups[-1:])  # such as "Airline (pass^4)"
        if "↓" in "".join(cells.get("group", [])):
            return "lower is better"
        if of_row.statistic and of_row.statistic not in known.statistics.values():
            entry.statistic, groups[-1:] = of_row.statistic, filter(None, [of_row.rest])
    names = cells.get("model", [])
    if layout.models_across:
        names, entry.tasks = [*names, title.rest], entry.tasks or title.tasks
    else:
        before = entry.subset
        own_groups = _take_values(entry, title, cells, known)
        entry.has_own_tasks = bool(own_groups) or entry.subset != before
        groups += own_groups
        entry.tasks = title.tasks or (None if entry.has_own_tasks else entry.tasks)
    if lacks_k(entry.statistic):
        raise entry.fault(f"Give the k of {entry.statistic}k in its title, or in a column k.")
    can_be_cut = is_rate(entry.statistic) or known.axis_of(entry.statistic) == "budget"
    if "budget" in entry.bin and not can_be_cut:
        return "only rates and steps can be fitted by budget"
    if groups:
        entry.bin["group"] = " / ".join(groups)
    parts = [name for name in names if name and not (len(names) > 1 and is_missing(name))]
    entry.model = " / ".join(parts) if names else _UNNAMED_MODEL
    if not entry.model:
        raise BadCellError("model", "", "Name the model.")
    return ""


def _place_in_row(entry: Entry, cells: Mapping[str, list[str]], known: Vocabulary) -> list[str]:
    """Put the row's values on their axes, and return its groups."""
    on_axes = [(axis, cell) for axis in known.axes for cell in cells.get(axis, [])]
    groups = []
    for axis, typed in on_axes:
        tasks, cell = tasks_in(typed)
        entry.tasks, cell = tasks or entry.tasks, unmarked(cell)
        if cell.lower() in ALL or (not cell and len(on_axes) > 1):
            continue
        if not cell and axis == "group":
            raise BadCellError(axis, cell, "Name the group in every row, or write all.")
        if axis == "group" or is_average(cell):
            groups.append(cell)
        else:
            entry.bin[axis] = _value_on(known.axes[axis], cell)
    return groups


def _take_values(
    entry: Entry, title: Title, cells: Mapping[str, list[str]], known: Vocabulary
) -> list[str]:
    """Take a k and a value on an axis from a title, and return the groups that it names."""
    if entry.column.label:
        entry.bin |= _bin_of(entry.column.label)
        return [entry.bin.pop("group")] if "group" in entry.bin else []
    groups = []
    for part in filter(None, title.rest.split(" / ")):
        k = re.fullmatch(rf"(?:k ?= ?)?({_K})", part, re.IGNORECASE)
        if k and lacks_k(entry.statistic):
            entry.statistic += k[1]
        elif title.axis not in ("", "group") and re.match(r"[<>≤≥=\d]", part):
            entry.bin[title.axis] = _value_on(known.axes[title.axis], part)
        elif part.lower() not in ALL:
            groups.append(unmarked(part))
    if lacks_k(entry.statistic) and "k" in cells and re.fullmatch(_K, cells["k"][0]):
        entry.statistic += cells["k"][0]
    return groups


def _bin_of(label: str) -> dict[str, str]:
    """The reverse of `_label`, for a bin that a flag gives."""
    chosen = registry.parse_bin(label)
    values = {"group": " / ".join(chosen.names)} if chosen.names else {}
    for part in label.split(","):
        axis, _, value = part.strip().rpartition(" ")
        if registry.parse_bin(part).names == () and value not in ("", "all"):
            values[axis or "apps"] = value
    return values


def _label(values: Mapping[str, str]) -> str:
    parts = [
        values[axis] if axis == "apps" else f"{axis} {values[axis]}"
        for axis in dict.fromkeys([*registry.AXES, *values])
        if axis in values and axis != "group"
    ]
    return ",".join([*parts, group_label(values["group"])] if "group" in values else parts)


def group_label(group: str) -> str:
    """A group's name, with "group" before it if it would be taken for another kind of bin."""
    try:
        stands_alone = registry.parse_bin(group).names == (group,)
    except InputError:
        stands_alone = False
    return group if stands_alone else f"group {group}"


def _value_on(axis: registry.Axis, cell: str) -> str:
    """A range as bins are written: 2-3 for "2 to 3 apps", and 7+ for "≥7"."""
    units = "|".join(f"{re.escape(word.removesuffix('s'))}s?$" for word in (axis.name, "steps"))
    value = re.sub("[–—−]|to", "-", re.sub(rf"\s|{units}", "", cell.lower()))
    value = re.sub(rf"^(?:≥|>=)({_NUMBER})$", r"\1+", value)
    if axis.name == "budget":
        if not value.isdecimal() or int(value) == 0:
            raise BadCellError(axis.name, cell, "Write the number of steps allowed, or all.")
        return str(int(value))
    if axis.is_whole:
        value = re.sub("^(?:≤|<=)", "1-", value)
        value = re.sub(r"^>(\d{1,9})$", lambda found: f"{int(found[1]) + 1}+", value)
        value = re.sub(r"^<(\d{1,9})$", lambda found: f"1-{int(found[1]) - 1}", value)
        match, forms = re.fullmatch(r"(\d+)(?:-(\d+)|\+)?", value), "1, 2-3, 7+ or all"
    else:
        value = re.sub("^(?:≤|<=)", "0-", value).replace(">", "") + ("+" if ">" in value else "")
        match = re.fullmatch(rf"({_NUMBER})(?:-<?({_NUMBER})|\+)?|<{_NUMBER}", value)
        forms = "<15, 15-60, 60+ or all, in one unit and without its name"
    if not match or (match[2] and float(match[2]) < float(match[1])):
        fix = f"Write a bin like {forms}. (Spreadsheets turn 2-3 to a date.)"
        raise BadCellError(axis.name, cell, fix)
    return value


def _pass_over_differences(entries: Entries, source: str) -> None:
    """No rate is printed as +4.0. Beside one such gain, a zero or a loss is a difference too."""
    rates = [entry for entry in entries.used if is_rate(entry.statistic)]
    gains = {entry.row for entry in rates if is_gain(entry.cell) and not entry.column.is_doubtful}

    def is_difference(entry: Entry) -> bool:
        names = [*entry.model.split(" / "), *entry.bin.get("group", "").split(" / ")]
        figure = figure_in(entry.cell)
        is_no_gain = figure and re.fullmatch(r"[-−].*|[0.,%]+", figure.value)
        is_signed = entry.row in gains and (is_gain(entry.cell) or is_no_gain)
        return bool(is_signed) or any(map(names_a_difference, names))

    entries.pass_over(filter(is_difference, entries.used), DIFFERENCE)
    if rates and not entries.used and not entries.problems:
        raise InputError(f"{source}: its figures are all differences. Give the rates themselves.")


def _pass_over_averages(entries: Entries) -> None:
    """An average may weigh groups equally, so it is not the figure for all tasks."""
    last = entries.used[-1] if entries.used else None
    models = {entry.model for entry in entries.used}
    summaries = {model for model in models if any(map(names_a_summary, model.split(" / ")))}
    if last and is_average(last.model):
        summaries.add(last.model)
    if len(models - summaries) < 2 and not (last and last.row > 1):
        summaries.clear()  # there is nothing to sum up
    averages = [
        entry
        for entry in entries.used
        if any(map(is_average, entry.bin.get("group", "").split(" / "))) or entry.model in summaries
    ]
    if len(averages) < len(entries.used):
        entries.pass_over(averages, "it sums up other figures")


def _spell_groups_alike(entries: Entries) -> None:
    spellings: dict[str, str] = {}
    for entry in entries.used:
        if typed := entry.bin.get("group"):
            entry.bin["group"] = first = spellings.setdefault(name_key(typed), typed)
            if first != typed:
                entries.notes.append(f"{typed!r} is taken for the group {first!r}.")


def _read_many_rubrics_as_length(entries: Entries) -> None:
    counts = {entry.bin["rubrics"] for entry in entries.used if "rubrics" in entry.bin}
    fewest = [int(re.split(r"\D", count)[0]) for count in counts]
    if max(fewest, default=0) <= MAX_RUBRICS or any("length" in e.bin for e in entries.used):
        return
    for entry in entries.used:
        if "rubrics" in entry.bin:
            entry.bin["length"] = entry.bin.pop("rubrics")
    entries.notes.append(
        f"A task may have at most {MAX_RUBRICS} rubrics, so the table's numbers of rubrics are "
        "read as the tasks' length."
    )
