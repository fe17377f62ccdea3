"""One source's rows, checked, with each column under the name of its role."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sim.core.errors import InputError
from sim.parsing.cells import VERDICTS, column_key
from sim.parsing.coded import CodedText, constant, from_values
from sim.parsing.sheet import Sheet
from sim.readers.columns import (
    AXIS,
    COUNTS,
    LABELS,
    OUTCOMES,
    SIDE_OUTCOMES,
    Request,
    assign,
    candidates,
)
from sim.readers.source import Source
from sim.stats.groups import Floats

MAX_COUNTED = 50 * 10**6
"""Trajectories that a table of counts may stand for."""
_OTHER_COLUMNS = 200
_WHOLE = ("n_apps", "n_rubrics", *COUNTS)


@dataclass(frozen=True)
class Part:
    source: Source
    table: Sheet
    chosen: dict[str, str]
    """Each role's column."""
    cells: dict[str, Any]
    """By role: `CodedText`, or numbers. An outcome is from 0 to 1, or NaN."""
    notes: list[str]
    copies: NDArray[np.int64] | None = None
    """In a table of counts, the trajectories that each of its rows became."""

    def __len__(self) -> int:
        return len(self.cells["task"].codes)

    def place(self, row: int) -> str:
        """Where a row came from, for a message."""
        if self.copies is not None:
            row = int(self.copies.cumsum().searchsorted(row, side="right"))
        return self.table.place(row)

    def others(self) -> dict[str, CodedText]:
        """The columns that have no role, with a row for each of this part's."""
        keys = pd.Index(map(column_key, self.table.header))
        used = {"", *map(column_key, self.chosen.values())}
        free = ~keys.duplicated(keep=False) & ~keys.isin(used)
        names = [name for name, is_free in zip(self.table.header, free, strict=True) if is_free]
        names = [name for name in names[:_OTHER_COLUMNS] if self.source.is_plain(name)]
        if not names:
            return {}
        table = self.source.table([*self.chosen.values(), *names])
        rows = np.flatnonzero(~table.labels(self.chosen["task"]).empty_rows())
        if self.copies is not None:
            rows = rows.repeat(self.copies)
        return {name: table.labels(name).take(rows) for name in names if name in table}


def read_part(source: Source, agent: str, asked: Request) -> Part:
    """`agent` is the name that applies if no column gives one."""
    axes = list(filter(None, asked.axes or source.axes))
    if not asked.axes:  # a declared axis that the user gave another role is no axis
        axes = [axis for axis in axes if axis not in asked.named.values()]
    looked_for = candidates(asked, source.roles, axes)
    if source.agent is not None:
        agent, looked_for["agent"] = source.agent, []
    wanted = [name for names in (*looked_for.values(), axes) for name in names]
    labels = {name for role in LABELS for name in looked_for.get(role, ())}
    table = source.table(wanted, set(wanted) - labels - set(axes))
    chosen, notes = assign(table, looked_for, asked)
    table.require(*axes)
    chosen |= {AXIS + axis: axis for axis in axes}
    cells: dict[str, Any] = {"agent": constant(agent, len(table))}
    for role in chosen:
        try:
            cells[role] = _column(table, role, chosen, asked.threshold)
        except InputError as error:
            if role not in asked.extras or role in asked.named:
                raise
            notes.append(f"The column {table.title(chosen[role])!r} is left out. {error}")
    chosen = {role: name for role, name in chosen.items() if role in cells}
    if "weight" in cells and "score" in cells:
        wrong = np.isnan(cells["weight"]) & (cells["score"] >= 0)
        if wrong.any():
            table.refuse(chosen["weight"], wrong, "Give every scored rubric a weight.")
    part = Part(source, table, chosen, cells, [*source.notes, *notes])
    return _from_counts(part) if "trials" in cells else part


def _column(table: Sheet, role: str, chosen: Mapping[str, str], threshold: float | None) -> Any:
    name = chosen[role]
    if role in OUTCOMES:
        verdicts = role != "score" or "rubric" in chosen
        return _outcome(table, name, verdicts, threshold, role != "score")
    if role in SIDE_OUTCOMES:
        return _outcome(table, name, role != "true_score", None, False)
    if role in LABELS or role.startswith(AXIS):
        labels = table.labels(name)
        if role in ("task", "agent", "app") and (empty := labels.empty_rows()).any():
            table.refuse(name, empty, f"Give every row its {role}, or delete the row.")
        return labels
    values = table.numbers(name)
    least = 1 if role in ("n_apps", "n_rubrics") else 0
    if (wrong := (values < least) | (values > 10**9)).any():
        table.refuse(name, wrong, f"Give a number from {least} to a billion.")
    if role in _WHOLE and (wrong := values % 1 > 0).any():
        table.refuse(name, wrong, "Give a whole number.")
    return values


def _outcome(
    table: Sheet, name: str, verdicts: bool, threshold: float | None, audited: bool
) -> Floats:
    values = table.numbers(name, VERDICTS)
    partial = (values > 0) & (values < 1)
    outside = (values < 0) | (values > 1)
    if threshold is not None and not np.isinf(values).any():
        # One side of an audit often has verdicts, and the other a scale.
        if audited and not (partial | outside).any():
            return values
        return _thresholded(table, name, values, threshold)
    fix = "give --threshold, the lowest score that passes."
    if outside.any():
        counts = "" if verdicts else " If it counts successes, give --successes and --trials."
        table.refuse(
            name, outside, f"Scores run from 0 to 1: correct it, rescale, or {fix}{counts}"
        )
    if verdicts and partial.any():
        table.refuse(name, partial, f"A verdict is needed here: {fix}")
    return values


def _thresholded(table: Sheet, name: str, values: Floats, threshold: float) -> Floats:
    """Words such as "pass" are verdicts already, on any scale."""
    numbers = table.numbers(name, dict.fromkeys(VERDICTS, math.nan))
    given = ~np.isnan(numbers)
    if given.any() and numbers[given].max() <= 1 < threshold:
        raise InputError(
            f"{table.source}: no {table.title(name)} is above 1, so none reaches --threshold "
            f"{threshold:g}. Give a fraction for percentages. Write verdicts as pass or fail."
        )
    # A score stored as float32 may lie just under the same decimal.
    return np.where(given, numbers >= threshold - 1e-7 * abs(threshold), values)


def _from_counts(part: Part) -> Part:
    """A row for each trial, the successes first. An empty number of successes is unscored."""
    table, cells = part.table, dict(part.cells)
    successes, trials = cells.pop("successes"), cells.pop("trials")
    if (wrong := np.isnan(trials) & (successes >= 0)).any():
        table.refuse(part.chosen["trials"], wrong, "Give the number of trials.")
    if (wrong := successes > trials).any():
        table.refuse(part.chosen["successes"], wrong, "That is more than the row's trials.")
    if np.nansum(trials) > MAX_COUNTED:
        raise InputError(f"{table.source}: the trials are over the limit of {MAX_COUNTED:,}.")
    # A task without trials stays, as one unscored trajectory.
    copies = np.where(trials >= 1, trials, 1).astype(np.int64)
    successes = np.where(trials >= 1, successes, np.nan)
    row = np.arange(len(table)).repeat(copies)
    trial = np.arange(len(row)) - (np.cumsum(copies) - copies)[row]
    cells = {role: values.take(row) for role, values in cells.items()}
    cells["score"] = np.where(np.isnan(successes[row]), np.nan, trial < successes[row])
    if "trial" in cells:  # batches of one task
        trial += cells["trial"].codes.astype(np.int64) * copies.max()
    cells["trial"] = from_values(trial)
    return replace(part, cells=cells, copies=copies)
