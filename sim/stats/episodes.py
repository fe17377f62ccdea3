"""One agent's trajectories, nested: trials in configurations in tasks in apps.

The released names here call a trajectory an episode, a trial a rollout and a task a scenario.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sim.core.errors import InputError
from sim.stats.groups import Codes, Floats, combine, encode, group_means, members

EQUAL_WEIGHTS = (
    "apps equally, an app's scenarios equally, and a scenario's configurations equally, "
    "whatever their numbers of rollouts"
)


@dataclass(frozen=True, eq=False, repr=False)
class Episodes:
    """What `nest` returns, and the statistics take.

    Codes run from 0 without gaps. Configurations are numbered in order of task and levels,
    and tasks in order of app.
    """

    score: Floats
    configuration: Codes
    """Of each trajectory."""
    scenario: Codes
    """The task of each configuration."""
    levels: Mapping[str, Codes]
    """For each axis, the level of each configuration."""
    app: Codes
    """Of each task."""
    scenario_labels: NDArray[Any]
    app_labels: NDArray[Any]

    def __repr__(self) -> str:
        return (
            f"<Episodes: {len(self.score):,} in {len(self.task):,} configurations, "
            f"{len(self.app):,} tasks and {len(self.app_labels):,} apps>"
        )

    @cached_property
    def binary(self) -> bool:
        return bool(((self.score == 0) | (self.score == 1)).all())

    @property
    def task(self) -> Codes:
        """Of each configuration."""
        return self.scenario

    @property
    def task_labels(self) -> NDArray[Any]:
        return self.scenario_labels

    @cached_property
    def task_means(self) -> Floats:
        return group_means(group_means(self.score, self.configuration), self.task)

    @property
    def scenario_means(self) -> Floats:
        return self.task_means

    def pooled(self) -> "Episodes":
        """The same tasks in one app, so that they all weigh equally, as on a leaderboard."""
        labels = np.rec.fromarrays([self.app_labels[self.app], self.task_labels])
        return replace(
            self,
            app=np.zeros_like(self.app),
            scenario_labels=np.asarray(labels),
            app_labels=np.array(["all"]),
        )

    def by_app(self) -> dict[Any, "Episodes"]:
        """Each app's trajectories, under its label."""
        apps = np.arange(len(self.app_labels) + 1)
        task_edges = np.searchsorted(self.app, apps)
        configuration_edges = np.searchsorted(self.task, task_edges)
        # NumPy sorts narrow integers in linear time.
        app = self.app[self.task].astype(np.min_scalar_type(len(apps)))[self.configuration]
        rows = np.split(np.argsort(app, kind="stable"), np.cumsum(np.bincount(app))[:-1])
        parts = {}
        for index, label in enumerate(self.app_labels.tolist()):
            tasks = slice(*task_edges[index : index + 2])
            configurations = slice(*configuration_edges[index : index + 2])
            parts[label] = Episodes(
                score=self.score[rows[index]],
                configuration=self.configuration[rows[index]] - configurations.start,
                scenario=self.task[configurations] - tasks.start,
                levels={axis: level[configurations] for axis, level in self.levels.items()},
                app=self.app[tasks] - index,
                scenario_labels=self.task_labels[tasks],
                app_labels=self.app_labels[index : index + 1],
            )
        return parts


def nest(score: Any, scenario: Any, *, app: Any = None, axes: Any = None) -> Episodes:
    """Arrange one agent's trajectories for the statistics. Each argument has an item for each.

    A task's trajectories that agree on every axis are trials of one configuration, and a missing
    level counts as a level of its own. Designs may be ragged: only what was observed is averaged.

    Args:
        score: From 0 to 1.
        scenario: The task, as a label or an integer code. The same label in two apps is two tasks.
        app: The app, likewise. Without it, all tasks are in one app.
        axes: A DataFrame, or a dict from each axis's name to its labels.
    """
    scores = _checked_scores(score)
    n = len(scores)
    names, task_labels = _encoded("scenario", scenario, n)
    apps, app_labels = (
        (np.zeros(n, np.int64), np.array(["all"])) if app is None else _encoded("app", app, n)
    )
    axes = {} if axes is None else axes
    if not isinstance(axes, Mapping | pd.DataFrame):
        raise InputError("axes: give a DataFrame, or a dict from each axis's name to its column.")
    levels = {str(axis): _encoded(axis, axes[axis], n, gaps=True)[0] for axis in axes}

    configuration = task = combine(apps, names)
    for level in levels.values():
        configuration = combine(configuration, level)
    configuration_row, task_row = members(configuration), members(task)
    return Episodes(
        score=scores,
        configuration=configuration,
        scenario=task[configuration_row],
        levels={axis: level[configuration_row] for axis, level in levels.items()},
        app=apps[task_row],
        scenario_labels=task_labels[names[task_row]],
        app_labels=app_labels,
    )


def _checked_scores(score: Any) -> Floats:
    try:
        scores = np.array(score, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"score: {error}. Give numbers from 0 to 1.") from None
    if scores.ndim != 1 or not len(scores):
        raise InputError("score: give one column, with at least one trajectory.")
    if not (valid := (scores >= 0) & (scores <= 1)).all():
        row = int(valid.argmin())
        raise InputError(
            f"score[{row}] = {scores[row]:g}: give a number from 0 to 1. "
            "Leave out trajectories without a score, and report how many there were."
        )
    return scores


def _encoded(name: Any, labels: Any, n: int, *, gaps: bool = False) -> tuple[Codes, NDArray[Any]]:
    if isinstance(labels, str) or not hasattr(labels, "__len__") or len(labels) != n:
        raise InputError(f"{name}: give a column with one label for each of the {n:,} scores.")
    codes, distinct = encode(labels)
    if not gaps and pd.isna(distinct[-1]):
        raise InputError(f"{name}[{codes.argmax()}] is missing: give every trajectory a label.")
    return codes, distinct
