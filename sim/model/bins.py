"""The trajectories that a bin selects, and what its budget leaves of them."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.core.errors import InputError, unknown
from sim.model.columns import Columns
from sim.model.quantities import failure
from sim.model.registry import AXES, BIN_FORMS, QUANTITIES, Bin, Term, find_axis

OUTCOMES: dict[str, Term] = {"succeeded": "success", "failed": failure}
"""Names in a bin that select by outcome, as in steps[failed], unless a group is called so."""


def rows_in(rows: Columns, chosen: Bin) -> NDArray[np.bool_] | None:
    """Which rows are in the bin, whatever their outcome. None stands for all of them."""
    conditions = []
    for attribute, low, high in chosen.ranges:
        axis = find_axis(attribute)
        assert axis is not None
        values = rows.required(axis.column, f"A bin of {attribute}")
        if values.dtype.kind in "iu":  # whole ends spare NumPy a conversion of every value
            low, high = math.ceil(low), math.floor(min(high, 2**62))
        conditions.append((values >= low) & (values <= high))
    for name in chosen.names:
        if found := _find_label(rows, name):
            column, code = found
            conditions.append(rows.column(column) == code)
        elif name not in OUTCOMES:
            known = [label for c, own in _labels(rows).items() if c != "agent" for label in own]
            raise InputError(f"{unknown('group', name, known)} A bin is written like {BIN_FORMS}.")
    return functools.reduce(np.logical_and, conditions) if conditions else None


def outcomes_in(rows: Columns, chosen: Bin) -> list[Term]:
    """The outcomes that the bin asks for."""
    return [OUTCOMES[n] for n in chosen.names if n in OUTCOMES and not _find_label(rows, n)]


def has_labels(rows: Columns, chosen: Bin) -> bool:
    """Whether the table knows each group or app that the bin names."""
    return all(name in OUTCOMES or _find_label(rows, name) for name in chosen.names)


def _labels(rows: Columns) -> dict[str, list[str]]:
    """Those of groups, apps, and any other column but a task's or a trial's."""
    columns = [c for c in dict.fromkeys(["group", "app", *rows.labels]) if c in rows.labels]
    return {c: list(map(str, rows.labels[c])) for c in columns if c not in ("task", "trial")}


def _find_label(rows: Columns, name: str) -> tuple[str, int] | None:
    """Its column and its code."""
    for column, labels in _labels(rows).items():
        if name in labels:
            return column, labels.index(name)
    return None


def term_values(rows: Columns, term: Term, budget: int | None) -> NDArray[Any]:
    """The term for each trajectory, had it been stopped at the budget."""
    if not isinstance(term, str):
        return term(lambda name: _cut(rows, name, budget))
    if term in rows.labels:
        raise InputError(f"The column {term!r} holds labels, which have no mean.")
    return _cut(rows, term, budget)


def _cut(rows: Columns, name: str, budget: int | None) -> NDArray[Any]:
    values = rows.required(name, "This statistic")
    if budget is None:
        return values
    if rows.is_retried:
        raise InputError(
            "A bin can't cut trials of several attempts, since a budget applies to each attempt. "
            f"Set the world's budget to {budget}."
        )
    limited = AXES["budget"].column
    steps = rows.required(limited, "A bin of a step budget")
    if name == limited:
        return np.asarray(np.minimum(steps, float(budget)))
    if any(axis.column == name for axis in AXES.values()):  # it is the task's
        return values
    if name not in QUANTITIES or not QUANTITIES[name].is_outcome:
        raise InputError(
            f"A bin can't cut {name} at a budget, since a row does not say what it was by then. "
            f"Set the world's budget to {budget}."
        )
    earned = np.where(steps <= budget, values, 0)
    return np.where(np.isnan(steps) | np.isnan(values), np.nan, earned)
