"""How a table's columns follow from each other, and stay in step when a stage changes one."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sim.core.errors import InputError, unknown
from sim.model import masks

Column = NDArray[Any]
_IDENTITY = ("agent", "task", "trial", "n_rubrics", "task_type", "weighting")
_FIRST_COLUMNS = ("agent", "app", "group", "task", "trial", "success", "score")
_UNSAVED = ("failed", "true_failed", "mode_mask", "side_mask", "weighting", "task_type")


class Grid(NamedTuple):
    """The order of simulated rows: each task (or configuration) in turn, with all its trials."""

    first: int
    """The place of the first task (or configuration) in the random streams."""
    trials: int
    copies: int = 1
    """In a batch, the number of tables of one size that follow each other."""


@dataclass(frozen=True, eq=False, repr=False)
class Columns:
    """What statistics read of `Trajectories`: its columns, stored or derived."""

    columns: Mapping[str, NDArray[Any]]
    """The stored columns. `column` also derives those that follow from them."""
    labels: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """For each column of codes, such as `group`, what code 0, 1, … stands for."""
    axes: tuple[str, ...] = ()
    """The columns that tell one task's configurations apart."""
    task_types: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Attributes that are looked up by the column `task_type`."""
    weights: NDArray[np.float64] | None = None
    """Rubric weights: a row for each code of the column `weighting`."""
    grid: Grid | None = None
    is_retried: bool = field(default=False, kw_only=True)
    """Whether a row's steps may be those of several attempts."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    @functools.cached_property
    def cache(self) -> dict[Any, Any]:
        """What has been worked out from the stored columns."""
        return {}

    def has(self, name: str) -> bool:
        """Whether the column `name` is stored or can be derived."""
        return self._find(name) is not None

    def column(self, name: str) -> NDArray[Any]:
        """One value for each trajectory. A labelled column, such as `group`, gives its codes.

        Args:
            name: The column's name.
        """
        values = self._find(name)
        if values is None:
            raise InputError(unknown("column", name, self.column_names()))
        return values

    def _find(self, name: str) -> NDArray[Any] | None:
        if name not in self.cache:
            if name in self.columns:
                self.cache[name] = np.ascontiguousarray(self.columns[name])
            elif name in self.task_types:
                self.cache[name] = self.task_types[name].take(self.column("task_type"))
            else:
                self.cache[name] = DERIVED[name](self) if name in DERIVED else None
        values: NDArray[Any] | None = self.cache[name]
        return values

    def column_names(self) -> list[str]:
        """The columns of `to_frame`, in its order."""
        names = [name for name in _FIRST_COLUMNS if self.has(name)]
        if "agent" not in self.labels:
            names.remove("agent")
        place = names.index("task") + 1
        names[place:place] = self.axes
        names += [*self.task_types, *self.columns]
        if "true_failed" in self.columns:
            names += ["true_success", "true_score"]
        return [name for name in dict.fromkeys(names) if name not in _UNSAVED]

    @property
    def agents(self) -> list[str]:
        """The agents' names."""
        return list(self.labels.get("agent", ["agent"]))

    def passed(self) -> NDArray[np.bool_]:
        """`success` as flags. A trajectory whose outcome is unknown has not passed."""
        success = self.column("success")
        return success if success.dtype == bool else np.asarray(success == 1)

    def required(self, name: str, who: str) -> NDArray[Any]:
        """A column, or an error that says who needs it."""
        if not self.has(name):
            raise InputError(
                f"{who} needs the column {name!r}. These trajectories have: "
                f"{', '.join(self.column_names())}."
            )
        return self.column(name)


def _agent(rows: Columns) -> Column:
    return np.zeros(len(rows), np.int8)


def _task(rows: Columns) -> Column | None:
    if rows.grid is None:
        return None
    first, trials, copies = rows.grid
    tasks = np.arange(first, first + len(rows) // (trials * copies))
    return np.tile(tasks.repeat(trials), copies)


def _trial(rows: Columns) -> Column:
    if rows.grid is not None:
        return np.tile(np.arange(rows.grid.trials), len(rows) // rows.grid.trials)
    # Rows that repeat a configuration are its trials, in their order.
    configuration = group_codes(rows, "agent", "app", "task", *rows.axes)
    order = np.argsort(configuration, kind="stable")
    trial = np.empty(len(rows), np.int64)
    trial[order] = np.arange(len(rows)) - configuration[order].searchsorted(configuration[order])
    return trial


def _success(rows: Columns, prefix: str = "") -> Column | None:
    if f"{prefix}failed" in rows.columns:
        return np.asarray(rows.column(f"{prefix}failed") == 0)
    if f"{prefix}score" in rows.columns:
        score = rows.column(f"{prefix}score")
        unscored = np.isnan(score)
        return np.where(unscored, np.nan, score == 1) if unscored.any() else score == 1
    return rows.column("success") if prefix else None


def _score(rows: Columns, prefix: str = "") -> Column | None:
    if f"{prefix}failed" in rows.columns:
        failed = rows.column(f"{prefix}failed")
        if rows.weights is None and (count := shared_rubric_count(rows)):
            return masks.scores_out_of(failed, count)
        counts = rows.column("n_rubrics").astype(np.uint32, copy=False)
        if rows.weights is None:
            return masks.plain_scores(failed, counts)
        return masks.weighted_scores(failed, counts, rows.weights, rows.column("weighting"))
    if f"{prefix}success" in rows.columns:
        return rows.column(f"{prefix}success").astype(np.float64)
    return rows.column("score") if prefix else None


def shared_rubric_count(rows: Columns) -> int | None:
    """Every task's number of rubrics, if a world stored it once, in a column with no stride."""
    counts = rows.columns.get("n_rubrics")
    return int(counts[0]) if counts is not None and counts.strides == (0,) and len(counts) else None


def _has_one_rubric(rows: Columns) -> bool:
    """A task that only passes or fails is a task with one rubric."""
    if "n_rubrics" in rows.columns or "n_rubrics" in rows.task_types:
        return False
    return bool(np.array_equal(rows.column("score"), rows.column("success")))


def _failed(rows: Columns) -> Column | None:
    return (rows.column("success") == 0).astype(np.uint32) if _has_one_rubric(rows) else None


def _n_rubrics(rows: Columns) -> Column | None:
    if "failed" in rows.columns or _has_one_rubric(rows):
        return np.ones(len(rows), np.uint32)
    return None


DERIVED: Mapping[str, Callable[[Columns], Column | None]] = {
    "agent": _agent,
    "task": _task,
    "trial": _trial,
    "success": _success,
    "score": _score,
    "failed": _failed,
    "n_rubrics": _n_rubrics,
    "true_success": functools.partial(_success, prefix="true_"),
    "true_score": functools.partial(_score, prefix="true_"),
}
"""For a column that is not stored, how to work it out. None means that the table can't."""


def group_codes(rows: Columns, *names: str) -> NDArray[np.int64]:
    """One code, from 0 without gaps, for the rows that agree on those of `names` that exist."""
    codes = np.zeros(len(rows), np.int64)
    for name in names:
        if rows.has(name):
            distinct, own = np.unique(rows.column(name), return_inverse=True)
            if len(distinct) > 1:
                codes = np.unique(codes * len(distinct) + own, return_inverse=True)[1]
    return codes


def checked_column(rows: Columns, name: str, given: ArrayLike) -> Column:
    """What a stage gave for a column, or an error that says what is wrong with it."""
    if name in _IDENTITY or name in rows.labels or name in rows.axes:
        raise InputError(f"The column {name!r} says what a row is, so a stage can't change it.")
    values = np.asarray(given)
    if values.shape != (len(rows),):
        raise InputError(
            f"The column {name!r} was given the shape {values.shape}. Give one value for each of "
            f"the {len(rows):,} trajectories."
        )
    if values.dtype.kind not in "biuf":
        raise InputError(f"The column {name!r} was given {values.dtype} values. Give numbers.")
    if name == "success" and values.dtype != bool:
        if not np.isin(values, (0, 1)).all():
            raise InputError("success must be true or false. Partial credit belongs in score.")
        return values.astype(bool)
    if name == "score":
        if not ((values >= 0) & (values <= 1)).all():
            raise InputError("score must lie from 0 to 1.")
        return values.astype(np.float64)
    if name == "failed":
        if values.dtype.kind not in "iu":
            raise InputError("failed is a bit mask. To fail trajectories, use rows.fail(where).")
        return values.astype(np.uint32, copy=False) & masks.all_rubrics(rows.column("n_rubrics"))
    return values


def outcome_changes(
    rows: Columns, given: Mapping[str, Column]
) -> tuple[set[str], dict[str, Column]]:
    """The stored columns that `given` makes stale, and the columns to store."""
    changed = dict(given)
    if "failed" in given:
        return {"success", "score"}, changed
    if "score" in given:
        if "success" in rows.columns and "failed" not in rows.columns and "success" not in given:
            # A world's own success need not be a full score, so it stays where the score does.
            same = given["score"] == rows.column("score")
            changed["success"] = np.where(same, rows.column("success"), given["score"] == 1)
        return {"success", "failed"}, changed
    if "success" not in given:
        return set(), changed
    # A trajectory whose success changes passes or fails whole. The others keep their rubrics.
    success = given["success"]
    flipped = success != rows.column("success")
    if "failed" not in rows.columns:
        changed["score"] = np.where(flipped, success, rows.column("score"))
        return set(), changed
    whole = np.where(success, np.uint32(0), masks.all_rubrics(rows.column("n_rubrics")))
    changed["failed"] = np.where(flipped, whole, rows.column("failed"))
    return {"score"}, changed
