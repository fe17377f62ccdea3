"""Each agent's Trajectories: which of them count, and how they are nested for the intervals."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sim.core.errors import InputError, unknown
from sim.model.trajectories import Trajectories
from sim.output.text import percent
from sim.readers.columns import AXIS
from sim.readers.reading import check_unscored
from sim.readers.results import Results
from sim.stats import Episodes, nest
from sim.stats.groups import Codes, Floats, combine, encode
from sim.stats.intervals import mean_over_apps

WEIGHTINGS = {
    "apps": "Apps weigh equally, and so do an app's tasks.",
    "tasks": "Tasks weigh equally, whatever their app.",
}
OUTCOME = "(outcome)"
"""The column that a rate averages: the score, or from rubric rows the success. NaN is left out."""
UNSCORED = "(unscored)"
"""The column that marks a trajectory without a score, whether it is left out or failed."""
MAX_PAIRED_TASKS = 5 * 10**8
"""Pairs of agents × tasks."""

Agents = dict[str, Trajectories]


def check_choices(unscored: str, weighting: str = "apps") -> None:
    check_unscored(unscored)
    if weighting not in WEIGHTINGS:
        raise InputError(f"--weighting: {unknown('choice', str(weighting), WEIGHTINGS)}")


def agents_in(results: Results, unscored: str) -> Agents:
    """Each agent's trajectories, with the columns `OUTCOME` and `UNSCORED`."""
    read = results.column("success" if results.of_rubrics else "score")
    outcome = results.column("worst_case") if unscored == "fail" else read
    return dict(with_columns(results, {OUTCOME: outcome, UNSCORED: np.isnan(read)}).by_agent())


def with_columns(rows: Trajectories, columns: dict[str, Any]) -> Trajectories:
    """Unlike `rows.replace`, this allows NaN, and keeps no other column in step."""
    return replace(rows, columns={**rows.columns, **columns})


def in_label_order(results: Results) -> Results:
    """A copy in which the codes of tasks and axes follow their labels' order."""
    columns, labels = dict(results.columns), dict(results.labels)
    for name in ("task", *results.axes):
        rank, ordered = encode(list(labels[name]))
        columns[name], labels[name] = rank[columns[name]], list(ordered)
    return replace(results, columns=columns, labels=labels)


def itemized(results: Results) -> Trajectories:
    """A row for each rubric, with its own verdicts, if the results list rubrics."""
    assert results.origin is not None
    rubrics = results.origin.rubrics
    if rubrics is None:
        return results
    own = {key: rubrics[key].to_numpy() for key in ("judge", "human") if key in rubrics}
    own["rubric"], names = pd.factorize(rubrics["rubric"])
    rows = with_columns(results.take(rubrics["row"].to_numpy()), own)
    return replace(rows, labels={**rows.labels, "rubric": list(names)})


def having(rows: Trajectories, column: str = OUTCOME) -> Trajectories:
    """The trajectories that have a value in a column. By default, those that count in the rate."""
    key = (having, column)
    if key not in rows.cache:
        is_known = ~np.isnan(rows.column(column))
        rows.cache[key] = None if is_known.all() else rows.take(np.flatnonzero(is_known))
    known: Trajectories | None = rows.cache[key]
    return rows if known is None else known


def nested(rows: Trajectories, column: str = OUTCOME, weighting: str = "apps") -> Episodes:
    """A column's known values, as the input of the intervals. There must be some."""
    rows = having(rows, column)
    key = (nested, column, weighting)
    if key not in rows.cache:
        values = rows.column(column).astype(np.float64, copy=False)
        rows.cache[key] = replace(_nesting(rows, weighting), score=values)
    episodes: Episodes = rows.cache[key]
    return episodes


def _nesting(rows: Trajectories, weighting: str) -> Episodes:
    """What all of a table's columns share."""
    key = (_nesting, weighting)
    if key not in rows.cache:
        if weighting == "tasks":
            rows.cache[key] = _nesting(rows, "apps").pooled()
        else:
            # An axis that bears a role's name has a prefix in the table.
            axes = {axis.removeprefix(AXIS): rows.column(axis) for axis in rows.axes}
            rows.cache[key] = nest(
                np.zeros(len(rows)), rows.column("task"), app=_apps(rows), axes=axes
            )
    episodes: Episodes = rows.cache[key]
    return episodes


def _apps(rows: Trajectories) -> pd.Categorical | None:
    if not rows.has("app"):
        return None
    return pd.Categorical.from_codes(rows.column("app"), pd.Index(rows.labels["app"]))


def app_names(rows: Trajectories) -> set[str]:
    """The apps in which there is a trajectory, scored or not."""
    apps = _apps(rows)
    return {"all"} if apps is None else set(apps.unique())


def mean_of(episodes: Episodes) -> float:
    """The mean over trials, then configurations, then tasks, then apps."""
    return mean_over_apps(episodes.task_means, episodes.app).mean


def task_table(parts: Sequence[Episodes], weighting: str) -> tuple[Floats, Codes]:
    """Means with a row for each agent and a column for each task; and each task's app, which is
    the same for all if tasks weigh equally."""
    app = pd.factorize(np.concatenate([part.app_labels[part.app] for part in parts]))[0]
    task = combine(app, pd.factorize(np.concatenate([part.task_labels for part in parts]))[0])
    tasks, pairs = int(task.max()) + 1, len(parts) * (len(parts) - 1) // 2
    if pairs * tasks > MAX_PAIRED_TASKS:
        raise InputError(
            f"{len(parts):,} agents on {tasks:,} tasks are too many to rank: pairs of agents × "
            f"tasks may be {MAX_PAIRED_TASKS:,}. Keep fewer agents, or name two."
        )
    owner = np.repeat(np.arange(len(parts)), [len(part.app) for part in parts])
    means, task_app = np.full((len(parts), tasks), np.nan), np.empty(tasks, np.int64)
    means[owner, task] = np.concatenate([part.task_means for part in parts])
    task_app[task] = app
    return means, task_app if weighting == "apps" else np.zeros_like(task_app)


def count_unscored(rows: Trajectories) -> int:
    return int(np.count_nonzero(rows.column(UNSCORED)))


def leaves_some_out(rows: Trajectories) -> bool:
    return len(having(rows)) < len(rows)


def bounds(rows: Trajectories, weighting: str) -> list[float]:
    """The rate if every missing score is a fail, and if every one is a pass."""
    return [mean_of(nested(rows, end, weighting)) for end in ("worst_case", "best_case")]


def unscored_sentences(agents: Agents, weighting: str) -> list[str]:
    """What must stand beside each rate from incomplete scores."""
    sentences = []
    for agent, rows in agents.items():
        if unscored := count_unscored(rows):
            low, high = (percent(end, 1).replace(".0%", "%") for end in bounds(rows, weighting))
            fate = "are left out" if leaves_some_out(rows) else "count as failures, as asked"
            sentences.append(
                f"{agent}: {len(rows) - unscored:,} of {len(rows):,} trajectories scored; the "
                f"{unscored:,} unscored {fate}. Depending on them, the rate could lie anywhere "
                f"from {low} to {high}."
            )
    return sentences


def natural(name: str) -> str:
    """A key that sorts app 2 before app 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold())
