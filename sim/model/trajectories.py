"""The table that every world makes, every stage changes and every reader of real files gives."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sim.core.errors import InputError
from sim.model import masks, statistics
from sim.model.columns import Columns, checked_column, outcome_changes
from sim.model.columns import Grid as Grid
from sim.model.registry import parse

if TYPE_CHECKING:
    import pandas as pd

_MISSING = -1
"""The code of a missing label, as in pandas."""


@dataclass(frozen=True, eq=False, repr=False)
class Trajectories(Columns):
    """A row for each trajectory: one agent's one trial of one task.

    `rows["pass^3"]` is a statistic, `rows.column("steps")` is an array, and `rows.to_frame()` is a
    DataFrame. A column's name is its role, so nothing needs guessing:

        agent, task, trial            who, on what, and which repeat
        success, score                whether all rubrics passed; the weighted fraction that did
        failed, n_rubrics             a mask whose bit k is set if rubric k failed; the rubric count
        app, group, n_apps, length    the task's attributes
        steps, cost, tokens, seconds  what it spent
        true_success, true_score      the outcomes before any judge graded them
    """

    def __repr__(self) -> str:
        return f"<Trajectories: {len(self):,} rows of {', '.join(self.column_names())}>"

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(max_rows=10, index=False, show_dimensions=True)

    def __getitem__(self, statistic: str) -> Any:
        """A statistic, such as "success", "pass^3" or "score[rubrics 3-5]".

        It is a number. With several agents it is a Series by agent, except "disagreement".
        """
        name, parsed = str(statistic), parse(str(statistic))
        if parsed.quantity == "disagreement":
            return statistics.disagreement(self, parsed.bin)
        if parsed.quantity != "rank" and statistics.is_of_one_agent(self, parsed):
            return statistics.value(self, name)
        import pandas as pd

        values = np.array([statistics.value(own, name) for _, own in self.by_agent()])
        if parsed.quantity == "rank":
            values = statistics.ranks(values)
        return pd.Series(values, pd.Index(self.agents[: len(values)], name="agent"), name=name)

    def to_frame(self) -> "pd.DataFrame":
        """A DataFrame with a row for each trajectory, in order of task and then trial."""
        import pandas as pd

        table: dict[str, Any] = {}
        for name in self.column_names():
            values = self.column(name)
            if name in self.labels:
                table[name] = pd.Categorical.from_codes(values, pd.Index(self.labels[name]))
            elif values.dtype.kind in "biu":
                table[name] = values.astype(np.int64)
            else:
                table[name] = values
        frame = pd.DataFrame(table)
        if self.grid is None:
            order = np.lexsort((self.column("trial"), self.column("task")))
            frame = frame.take(order).reset_index(drop=True)
        frame.attrs["axis"] = list(self.axes)
        return frame

    def rubric_frame(self) -> "pd.DataFrame":
        """A DataFrame with a row for each rubric: row (of this table), rubric, passed, weight."""
        import pandas as pd

        failed, counts = self.column("failed"), self.column("n_rubrics")
        row, rubric = np.nonzero(np.arange(counts.max()) < counts[:, None])
        weight = np.ones(len(row))
        if self.weights is not None:
            weight = self.weights[self.column("weighting")[row], rubric]
        passed = 1 - (failed[row] >> rubric & 1)
        return pd.DataFrame({"row": row, "rubric": rubric, "passed": passed, "weight": weight})

    # What a stage does to a table. Each method gives a new table.

    def replace(self, **columns: ArrayLike) -> Self:
        """A copy with columns changed or added. `success`, `score` and `failed` stay in step.

        Args:
            **columns: For each column, one value for each trajectory.
        """
        given = {name: checked_column(self, name, values) for name, values in columns.items()}
        stale, changed = outcome_changes(self, given)
        kept = {name: values for name, values in self.columns.items() if name not in stale}
        return dataclasses.replace(self, columns=kept | changed)

    def fail(self, where: ArrayLike) -> Self:
        """A copy in which more has failed.

        Args:
            where: True for each trajectory that fails whole. Or a row for each trajectory, with
                True for each rubric that fails.
        """
        flags = np.asarray(where, bool)
        if flags.ndim not in (1, 2) or len(flags) != len(self):
            raise InputError(
                f"fail(where) was given the shape {flags.shape}. Give one value for each of the "
                f"{len(self):,} trajectories, or one row of values for each."
            )
        if flags.ndim == 1 and not self.has("failed"):
            return self.replace(score=np.where(flags, 0.0, self.column("score")))
        every = masks.all_rubrics(self.column("n_rubrics"))
        if flags.ndim == 1:
            struck = np.where(flags, every, np.uint32(0))
        else:
            struck = masks.packed(flags[:, : masks.MAX_RUBRICS]) & every
        return self.replace(failed=self.column("failed") | struck)

    def judged(self, **verdicts: ArrayLike) -> Self:
        """Like `replace`, for a judge: the true outcomes stay as `true_success` and `true_score`.

        Args:
            **verdicts: The judge's `success`, `score` or `failed`, for each trajectory.
        """
        truth: dict[str, NDArray[Any]] = {}
        if not {"true_failed", "true_success"} & set(self.columns):
            outcomes = ["failed"] if "failed" in self.columns else ["success", "score"]
            truth = {f"true_{name}": self.column(name) for name in outcomes}
        graded = self.replace(**verdicts)
        return dataclasses.replace(graded, columns={**graded.columns, **truth})

    # Several agents.

    def named(self, agent: str) -> Self:
        """A copy in which every trajectory belongs to one agent.

        Args:
            agent: Its name.
        """
        columns = {name: values for name, values in self.columns.items() if name != "agent"}
        return dataclasses.replace(self, columns=columns, labels={**self.labels, "agent": [agent]})

    def by_agent(self) -> Iterator[tuple[str, "Trajectories"]]:
        """Each agent's name, with its own trajectories."""
        if len(self.agents) == 1:
            yield self.agents[0], self
            return
        codes = self.column("agent")
        parts = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        for agent, rows in zip(self.agents, parts, strict=False):
            yield agent, self.take(rows).named(agent)

    def take(self, rows: NDArray[Any]) -> "Trajectories":
        """The trajectories at the positions `rows`."""
        names = dict.fromkeys([*self.columns, "task", "trial"])
        columns = {name: self.column(name)[rows] for name in names}
        return dataclasses.replace(self, columns=columns, grid=None)

    @staticmethod
    def combine(agents: Mapping[str, "Trajectories"]) -> "Trajectories":
        """One table of several agents. Rows with the same `task` are on the same task.

        Args:
            agents: Each agent's trajectories, under its name.
        """
        if not agents:
            raise InputError("Give at least one agent's trajectories.")
        for agent, rows in agents.items():
            if len(rows.agents) > 1:
                raise InputError(f"The table of {agent!r} has several agents. Give each its own.")
        return _joined([rows.named(agent) for agent, rows in agents.items()])


def _joined(tables: Sequence[Trajectories]) -> Trajectories:
    """The tables' rows in one table, with the columns that all of them have."""
    stored = [name for rows in tables for name in (*rows.columns, *rows.task_types)]
    wanted = dict.fromkeys(["agent", "task", "trial", "success", "score", *stored])
    names = [name for name in wanted if all(rows.has(name) for rows in tables)]
    columns, labels = {}, {}
    for name in names:
        if any(name in rows.labels for rows in tables):
            columns[name], labels[name] = _joined_labels(tables, name)
        elif name not in ("task_type", "weighting"):
            columns[name] = np.concatenate([rows.column(name) for rows in tables])
    weights = None
    if "failed" in columns and any(rows.weights is not None for rows in tables):
        columns["weighting"], weights = _joined_weights(tables)
    axes = tuple(axis for axis in tables[0].axes if axis in columns)
    is_retried = any(rows.is_retried for rows in tables)
    return Trajectories(columns, labels, axes, weights=weights, is_retried=is_retried)


def _joined_labels(tables: Sequence[Trajectories], name: str) -> tuple[NDArray[Any], list[Any]]:
    codes: dict[Any, int] = {}
    parts = []
    for rows in tables:
        own, labels = rows.column(name), rows.labels.get(name)
        if labels is None:
            distinct, own = np.unique(own, return_inverse=True)
            labels = [str(value) for value in distinct]
        recoded = [codes.setdefault(label, len(codes)) for label in labels]
        parts.append(np.array([*recoded, _MISSING])[own])
    return np.concatenate(parts), list(codes)


def _joined_weights(tables: Sequence[Trajectories]) -> tuple[NDArray[Any], NDArray[np.float64]]:
    weights, weighting = [np.ones((1, masks.MAX_RUBRICS))], []
    for rows in tables:
        if rows.weights is None:
            weighting.append(np.zeros(len(rows), np.uint32))
        else:
            weighting.append(rows.column("weighting") + np.uint32(sum(map(len, weights))))
            weights.append(rows.weights)
    return np.concatenate(weighting), np.concatenate(weights)
