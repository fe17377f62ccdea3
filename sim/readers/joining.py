"""Several sources' rows in one frame, and the checks that need all of them."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sim.core.errors import InputError
from sim.parsing.cells import NO_VALUE, column_key
from sim.parsing.coded import CodedText, joined, numbered
from sim.readers.columns import AXIS, OUTCOMES, USUAL, Request, flag
from sim.readers.parts import Part
from sim.stats.groups import members

MAX_NAMES = 1000
"""Of agents, and of apps."""
FILE = "file"
"""The column that numbers each row's source."""
_SUMMARY_ROW = re.compile(
    r"(grand |sub-?)?(totals?|sum|mean|average|avg|median|sd|std|stdev|count|overall|all)"
    r"( (tasks|score))?[.:]?",
    re.IGNORECASE,
)
_LAST_ROWS = 10
_FEW_VALUES = 20
_MARKS_PER_ROW = 32
"""Bytes that may be spent on a row to find repeats without sorting."""
_SUITE_AXES = ("instance", "profile", "theme", "start_screen")


def axis_keys(frame: pd.DataFrame) -> list[str]:
    return [key for key in frame.columns if key.startswith(AXIS)]


def codes_of(frame: pd.DataFrame, key: str) -> NDArray[Any]:
    """A categorical column's codes."""
    return cast(pd.Categorical, frame[key].array).codes


def group_keys(frame: pd.DataFrame, *roles: str) -> NDArray[Any]:
    """One number for the rows of an agent's configuration that also agree on `roles`."""
    wanted = ("agent", "app", "task", *axis_keys(frame), *roles)
    columns = [cast(pd.Categorical, frame[key].array) for key in wanted if key in frame]
    is_narrow = math.prod(len(column.categories) for column in columns) < 2**31
    keys: NDArray[Any] = np.zeros(len(frame), np.int32 if is_narrow else np.int64)
    size = 1
    for column in columns:
        width = len(column.categories)
        if size * width >= 2**63:
            keys, size = pd.factorize(keys)[0], len(frame)
        keys *= width
        keys += column.codes
        size *= width
    return keys


def is_pooled(parts: Sequence[Part], asked: Request) -> bool:
    """Whether files that repeat an agent's task are further trials of it."""
    return len(parts) > 1 and (asked.pool or all(p.source.agent is not None for p in parts))


class Joined(NamedTuple):
    frame: pd.DataFrame
    """A column for each role. Labels are categorical, and tasks are numbered."""
    tasks: Any
    """An Arrow array of the tasks' names."""
    notes: list[str]


def join(parts: Sequence[Part], asked: Request) -> Joined:
    """The parts' rows, and what the user should be told."""
    roles = [role for role in parts[0].cells if all(role in part.cells for part in parts)]
    for part in parts:
        for role in part.cells.keys() - {*roles, *asked.extras}:
            lacking = next(other for other in parts if role not in other.cells)
            raise InputError(
                f"Only one of {part.table.source} and {lacking.table.source} has a column for "
                f"the {role}. Add it, or ignore it with {flag(role.split()[0])} ''."
            )
    columns = {role: _concatenated([part.cells[role] for part in parts]) for role in roles}
    labels = {role: column for role, column in columns.items() if isinstance(column, CodedText)}
    tasks = labels["task"]
    columns |= {role: column.categorical() for role, column in labels.items() if role != "task"}
    columns["task"] = numbered(tasks.codes, len(tasks.names))
    files = np.arange(len(parts), dtype=np.int32).repeat([len(part) for part in parts])
    columns[FILE] = numbered(files, len(parts))
    frame = pd.DataFrame(columns, copy=False)
    for role in ("agent", "app"):
        if role in frame and (count := len(frame[role].cat.categories)) > MAX_NAMES:
            raise InputError(
                f"{parts[0].table.source}: {count:,} {role}s, and the limit is {MAX_NAMES:,}. "
                f"Is {flag(role)} the right column?"
            )
    notes = [note for part in parts for note in (*part.notes, *_summary_rows(part))]
    notes += _check_spellings(labels, parts) + _stray_marks(frame) + _missing_labels(frame, parts)
    notes += _check_repeats(frame, tasks, parts, is_pooled(parts, asked))
    notes += _shards(frame, parts) + _unnamed_suite_axes(frame, parts)
    return Joined(frame, tasks.names, list(dict.fromkeys(notes)))


def others(parts: Sequence[Part]) -> dict[str, CodedText]:
    """The columns without a role that all the parts have."""
    tables = [part.others() for part in parts]
    shared = [name for name in tables[0] if all(name in table for table in tables)]
    return {name: joined([table[name] for table in tables]) for name in shared}


def _concatenated(columns: Sequence[Any]) -> Any:
    if len(columns) == 1:
        return columns[0]
    return joined(columns) if isinstance(columns[0], CodedText) else np.concatenate(columns)


def _place(parts: Sequence[Part], row: int) -> str:
    """Where a row of the joined tables came from."""
    starts = np.cumsum([0, *map(len, parts)])
    at = int(np.searchsorted(starts, row, side="right")) - 1
    return parts[at].place(row - starts[at])


def _summary_rows(part: Part) -> list[str]:
    """A spreadsheet's totals are only pointed out, since a task may well be called "sum"."""
    rows = {part.cells["task"].name(row): row for row in range(len(part))[-_LAST_ROWS:]}
    return [
        f"{part.place(row)}: {task!r} counts as a task. If it is a summary, delete it."
        for task, row in rows.items()
        if _SUMMARY_ROW.fullmatch(task)
    ]


def _unnamed_suite_axes(frame: pd.DataFrame, parts: Sequence[Part]) -> list[str]:
    """A CSV file of the suite world can't declare its axes, and numbers trials across them."""
    if axis_keys(frame) or not set(_SUITE_AXES) <= set(parts[0].table.header):
        return []
    flags = " ".join(f"--axis {axis}" for axis in _SUITE_AXES)
    return [
        "No axis is named, so a task's configurations count as its trials, and pass^k and pass@k "
        f"are taken across them. To keep them apart, add {flags}."
    ]


def _stray_marks(frame: pd.DataFrame) -> list[str]:
    """Labels such as "mail" and "mail."."""
    notes = []
    for role in ("agent", "app"):
        labels = frame[role].cat.categories if role in frame else ()
        for label in labels:
            if (plain := label.rstrip(".,;:")) != label and plain in labels:
                notes.append(
                    f"The {role}s {plain!r} and {label!r} count as two. If they are one, spell "
                    "them alike."
                )
    return notes


def _missing_labels(frame: pd.DataFrame, parts: Sequence[Part]) -> list[str]:
    """R writes a missing label as NA, which may also be North America."""
    notes = []
    for role in ("agent", "app"):
        for label in frame[role].cat.categories if role in frame else ():
            if label.lower() in NO_VALUE or label == "<NA>":
                rows = np.flatnonzero(frame[role] == label)
                notes.append(
                    f"{_place(parts, rows[0])}: {label!r} counts as an {role} of its own, with "
                    f"{len(rows):,} of the rows. If the {role} is missing there, fill it in."
                )
    return notes


def _check_spellings(columns: Mapping[str, CodedText], parts: Sequence[Part]) -> list[str]:
    """Labels such as Mail and mail. Ids may differ so on purpose; agents and apps hardly do."""
    notes = []
    for role, column in columns.items():
        if twins := column.twins():
            first, second = (column.names[code].as_py() for code in twins)
            found = (
                f"{_place(parts, int((column.codes == twins[1]).argmax()))}: the {role} "
                f"{second!r} differs from {first!r} only in case or letter form."
            )
            if role in ("agent", "app"):
                raise InputError(f"{found} Spell them alike, or rename one.")
            notes.append(f"{found} They count as two. If they are one, spell them alike.")
    return notes


def _check_repeats(
    frame: pd.DataFrame, tasks: CodedText, parts: Sequence[Part], pooled: bool
) -> list[str]:
    """Rows that agree on every label are trials, unless trials or rubrics are numbered."""
    keys = group_keys(frame, "trial", "rubric", *([FILE] if pooled else []))
    if not len(repeated := _repeated(keys)):
        return []
    rows = np.flatnonzero(keys == repeated[0])[:2]
    first, second = (_place(parts, row) for row in rows)
    same = f"{second} repeats task {tasks.name(rows[0])!r} of {first}"
    columns = _differing_columns(frame, parts, keys, repeated)
    differ = f" Such rows differ in {' and '.join(map(repr, columns))}." if columns else ""
    if "trial" in frame or "rubric" in frame:
        in_two_files = frame[FILE].iloc[rows].nunique() > 1
        pool = " If the files are further trials, give --pool." if in_two_files else ""
        if "trial" in parts[0].chosen or "rubric" in frame:
            same += f", with the same {'rubric' if 'rubric' in frame else 'trial'}"
        raise InputError(
            f"{same}.{differ} Delete the duplicate, or name the column that tells them apart with "
            f"--trial, --agent, --app, --axis or --rubric.{pool}"
        )
    if columns:
        return [
            f"{same}.{differ} They are averaged as repeated trials. If they are not, name that "
            f"column, as in --agent {columns[0]} or --axis {columns[0]}."
        ]
    return [f"{same}. Such rows count as repeated trials. If they are duplicates, delete them."]


def _repeated(keys: NDArray[Any]) -> NDArray[Any]:
    """The keys that occur again, in order. Most files have none, which marking shows quickly."""
    if (size := int(keys.max()) + 1) <= _MARKS_PER_ROW * len(keys):
        seen = np.zeros(size, bool)
        seen[keys] = True
        if np.count_nonzero(seen) == len(keys):
            return keys[:0]
    ordered = np.sort(keys)
    return np.extract(ordered[1:] == ordered[:-1], ordered[1:])


def _differing_columns(
    frame: pd.DataFrame, parts: Sequence[Part], keys: NDArray[Any], repeated: NDArray[Any]
) -> list[str]:
    """The columns of few values that vary within most of some agent's repeated tasks.

    A run's id or time differs on every row, and a failure's kind only now and then.
    """
    outcomes = {column_key(name) for role in OUTCOMES for name in USUAL[role]}
    unused = {name: own for name, own in others(parts).items() if column_key(name) not in outcomes}
    if not unused:
        return []
    repeats = np.isin(keys, repeated)
    group = pd.factorize(keys[repeats])[0]
    member = members(group)
    agent = codes_of(frame, "agent")[repeats][member]
    most = max(_FEW_VALUES, np.bincount(group).max())
    found = []
    for name, column in unused.items():
        if len(column.names) > most:
            continue
        labels, codes = column.names.to_pylist(), column.codes[repeats]
        varies = np.bincount(group, codes != codes[member][group]) > 0
        fraction = (np.bincount(agent, varies) / np.maximum(np.bincount(agent), 1)).max()
        is_numeric = all(re.fullmatch(r"[\d.eE+-]*", label) for label in labels)
        # Measurements and error messages vary by chance, so they must vary everywhere to count.
        if fraction == 1 or (fraction > 0.5 and not is_numeric and "" not in labels):
            found.append((is_numeric, "" in labels, -fraction, name))
    return [name for *_, name in sorted(found)[:4]]


def _shards(frame: pd.DataFrame, parts: Sequence[Part]) -> list[str]:
    """Files that are an agent each, yet look like one agent's."""
    if len(parts) < 2 or len(frame["agent"].cat.categories) < 2:
        return []
    if any("agent" in part.chosen or part.source.agent is not None for part in parts):
        return []
    tasks = sum(len(part.cells["task"].names) for part in parts)
    if tasks == len(frame["task"].cat.categories):
        found = "The files share no task, yet each counts as an agent."
    elif all(part.source.name for part in parts):
        found = f"Each of the {len(parts):,} runs counts as an agent."
    else:
        return []
    return [f"{found} If they are one agent's, give --pool."]
