"""Grouping a table's rows into the units that trials repeat: tasks, or their configurations."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.core.jit import kernel
from sim.model.columns import Columns, group_codes

Floats = NDArray[np.float64]
Codes = NDArray[np.int64]


@dataclass(frozen=True)
class Units:
    most_trials: int
    copies: int = 1
    unit: Codes | None = None
    """Each row's unit. None if the rows come unit by unit, each with `most_trials` rows."""
    task: Codes | None = None
    """Each unit's task. None if a task is one unit."""

    def first(self, values: NDArray[Any]) -> NDArray[Any]:
        """Each unit's value of an attribute that its rows share."""
        if self.unit is None:
            return values[:: self.most_trials]
        found = np.empty(self.unit.max() + 1, values.dtype)
        found[self.unit[::-1]] = values[::-1]
        return found

    def sum_and_count(self, values: NDArray[Any]) -> tuple[Floats, Any]:
        """Each unit's sum, and its number of defined values: one number, if all have as many."""
        undefined = _undefined(values)
        if self.unit is None and undefined is None:
            by_unit = values.astype(np.float64, copy=False).reshape(-1, self.most_trials)
            return _row_sums(by_unit), self.most_trials
        unit = np.arange(len(values)) // self.most_trials if self.unit is None else self.unit
        if undefined is None:
            return np.bincount(unit, values).astype(np.float64), np.bincount(unit)
        sums = np.bincount(unit, np.where(undefined, 0, values))
        return sums.astype(np.float64), np.bincount(unit, ~undefined)

    def mean(self, values: NDArray[Any]) -> NDArray[Any]:
        """Each unit's mean over its trials; NaN if none has a value."""
        if self.unit is None and self.most_trials == 1:
            return values
        sums, counts = self.sum_and_count(values)
        return np.asarray(sums / np.where(counts > 0, counts, np.nan))

    def total(self, values: NDArray[Any], inside: NDArray[np.bool_] | None) -> Floats:
        """The sum over tasks of the units' `values`, and the number of tasks, for each copy."""
        if inside is None and self.task is None:
            by_copy = values.reshape(self.copies, -1)
            sums = _plain_sums(by_copy)
            if values.dtype.kind != "f" or not np.isnan(sums).any():
                found = np.empty((2, self.copies))
                found[0], found[1] = sums, by_copy.shape[1]
                return found
        values, counted = self.by_task(values, inside)
        return _totals(values.reshape(self.copies, -1), counted.reshape(self.copies, -1))

    def by_task(
        self, values: NDArray[Any], inside: NDArray[np.bool_] | None
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """Each task's mean of its units' `values`, and whether it has a unit `inside`."""
        counted = np.ones(len(values), bool) if inside is None else np.ascontiguousarray(inside)
        values = values.astype(np.float64, copy=False)
        if self.task is not None:
            counted = counted & ~np.isnan(values)
            units_of_task = np.bincount(self.task, counted)
            counted, values = (
                units_of_task > 0,
                np.bincount(self.task, np.where(counted, values, 0)),
            )
            values = values / np.maximum(units_of_task, 1)
        return values, counted


def units_of(rows: Columns) -> Units:
    if Units not in rows.cache:
        rows.cache[Units] = _ragged(rows) if rows.grid is None else _on_grid(rows)
    units: Units = rows.cache[Units]
    return units


def _on_grid(rows: Columns) -> Units:
    assert rows.grid is not None
    _, trials, copies = rows.grid
    if not rows.axes:
        return Units(trials, copies)
    task = rows.column("task")[::trials]
    return Units(trials, copies, task=task - task[0])


def _ragged(rows: Columns) -> Units:
    task = group_codes(rows, "agent", "app", "task")
    unit = group_codes(rows, "agent", "app", "task", *rows.axes) if rows.axes else task
    units = Units(int(np.bincount(unit).max()), unit=unit)
    return Units(units.most_trials, unit=unit, task=units.first(task)) if rows.axes else units


def _plain_sums(by_copy: NDArray[Any]) -> NDArray[Any]:
    if by_copy.dtype == bool and len(by_copy) == 1:
        return np.array([np.count_nonzero(by_copy)])
    if by_copy.dtype == np.uint32:
        return _word_sums(by_copy)
    return np.asarray(by_copy.sum(axis=1))


def _undefined(values: NDArray[Any]) -> NDArray[np.bool_] | None:
    if values.dtype.kind != "f":
        return None
    undefined = np.isnan(values)
    return undefined if undefined.any() else None


@kernel
def _word_sums(words: NDArray[np.uint32]) -> NDArray[np.uint64]:
    """NumPy would first copy the words into wider ones."""
    sums = np.zeros(len(words), np.uint64)
    for i in range(len(words)):
        sums[i] = words[i].sum()
    return sums


@kernel
def _row_sums(values: Floats) -> Floats:
    sums = np.empty(len(values))
    for i in range(len(values)):
        total = 0.0
        for trial in range(values.shape[1]):
            total += values[i, trial]
        sums[i] = total
    return sums


@kernel
def _totals(values: Floats, counted: NDArray[np.bool_]) -> Floats:
    """Each row's sum and count of the values that are counted and defined.

    Sixteen running sums, in a fixed order, let the loop vectorise and round alike on every CPU.
    """
    found, lanes = np.zeros((2, len(values))), np.empty(16)
    size = values.shape[1]
    for copy in range(len(values)):
        row, flags, count = values[copy], counted[copy], 0
        for j in range(size):
            count += flags[j] & (row[j] == row[j])
        lanes[:] = 0
        for start in range(0, size, len(lanes)):
            part, part_flags = row[start:], flags[start:]
            for j in range(min(len(lanes), size - start)):
                lanes[j] += part[j] if part_flags[j] & (part[j] == part[j]) else 0.0
        found[0, copy], found[1, copy] = lanes.sum(), count
    return found
