"""One agent's trajectories, nested: trials in configurations in tasks in apps.

The names in this package call a trajectory an episode, a trial a rollout and a task a scenario.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sim.core.errors import InputError
from sim.stats.groups import Codes, Floats, combine, encode, group_means, members, sums_and_sizes

EQUAL_WEIGHTS = (
    "apps equally, an app's scenarios equally, and a scenario's configurations equally, "
    "whatever their numbers of rollouts"
)


@dataclass(frozen=True, eq=False, repr=False)
class Episodes:
    """What `nest` returns, and the statistics take.

    Codes run from 0 without gaps. Configurations are numbered in order of scenario and levels,
    and scenarios in order of app.
    """

    score: Floats
    configuration: Codes
    """Of each episode."""
    scenario: Codes
    """Of each configuration."""
    levels: Mapping[str, Codes]
    """For each axis, the level of each configuration."""
    app: Codes
    """Of each scenario."""
    scenario_labels: NDArray[Any]
    app_labels: NDArray[Any]

    def __repr__(self) -> str:
        return (
            f"<Episodes: {len(self.score):,} in {len(self.scenario):,} configurations, "
            f"{len(self.app):,} scenarios and {len(self.app_labels):,} apps>"
        )

    @cached_property
    def binary(self) -> bool:
        return bool(((self.score == 0) | (self.score == 1)).all())

    @cached_property
    def scenario_means(self) -> Floats:
        sums, sizes = self._totals
        return group_means(sums / sizes, self.scenario)

    @cached_property
    def _totals(self) -> tuple[Floats, Codes]:
        return sums_and_sizes(self.score, self.configuration)

    @cached_property
    def _distinct(self) -> "tuple[Episodes, Codes]":
        wins, trials = self._totals
        kind = combine(self.app, combine(trials, wins.astype(np.int64)))
        kept = members(kind)
        wins, trials = wins[kept], trials[kept]
        scenario = np.arange(len(kept))
        configuration = scenario.repeat(trials)
        trial = np.arange(len(configuration)) - (trials.cumsum() - trials)[configuration]
        distinct = Episodes(
            score=(trial < wins[configuration]).astype(np.float64),
            configuration=configuration,
            scenario=scenario,
            levels={axis: level[kept] for axis, level in self.levels.items()},
            app=self.app[kept],
            scenario_labels=self.scenario_labels[kept],
            app_labels=self.app_labels,
        )
        return distinct, np.bincount(kind)

    def pooled(self) -> "Episodes":
        """The same tasks in one app, so that they all weigh equally, as on a leaderboard."""
        labels = np.rec.fromarrays([self.app_labels[self.app], self.scenario_labels])
        return replace(
            self,
            app=np.zeros_like(self.app),
            scenario_labels=np.asarray(labels),
            app_labels=np.array(["all"]),
        )

    def by_app(self) -> dict[Any, "Episodes"]:
        """Each app's trajectories, under its label."""
        apps = np.arange(len(self.app_labels) + 1)
        scenario_edges = np.searchsorted(self.app, apps)
        configuration_edges = np.searchsorted(self.scenario, scenario_edges)
        # NumPy sorts narrow integers in linear time.
        app = self.app[self.scenario].astype(np.min_scalar_type(len(apps)))[self.configuration]
        rows = np.split(np.argsort(app, kind="stable"), np.cumsum(np.bincount(app))[:-1])
        parts = {}
        for index, label in enumerate(self.app_labels.tolist()):
            scenarios = slice(*scenario_edges[index : index + 2])
            configurations = slice(*configuration_edges[index : index + 2])
            parts[label] = Episodes(
                score=self.score[rows[index]],
                configuration=self.configuration[rows[index]] - configurations.start,
                scenario=self.scenario[configurations] - scenarios.start,
                levels={axis: level[configurations] for axis, level in self.levels.items()},
                app=self.app[scenarios] - index,
                scenario_labels=self.scenario_labels[scenarios],
                app_labels=self.app_labels[index : index + 1],
            )
        return parts


def configuration_totals(episodes: Episodes) -> tuple[Floats, Codes]:
    """Each configuration's sum of scores, and its number of trials.

    Args:
        episodes: One agent's trajectories, from `nest`.
    """
    return episodes._totals


def distinct_scenarios(episodes: Episodes) -> tuple[Episodes, Codes]:
    """One scenario for all those that no statistic tells apart, and how many each stands for.

    With verdicts and no axes, those are an app's scenarios that have the same successes in the same
    number of trials. A million scenarios then come down to a few hundred.

    Args:
        episodes: One agent's trajectories, from `nest`.
    """
    if episodes.binary and len(episodes.scenario) == len(episodes.app):
        return episodes._distinct
    return episodes, np.ones(len(episodes.app), np.int64)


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
    scenarios, scenario_labels = _encoded("scenario", scenario, n)
    apps, app_labels = (
        (np.zeros(n, np.int64), np.array(["all"])) if app is None else _encoded("app", app, n)
    )
    axes = {} if axes is None else axes
    if not isinstance(axes, Mapping | pd.DataFrame):
        raise InputError("axes: give a DataFrame, or a dict from each axis's name to its column.")
    levels = {str(axis): _encoded(axis, axes[axis], n, gaps=True)[0] for axis in axes}

    configuration = nested_scenario = _in_order_of_app(apps, scenarios)
    for level in levels.values():
        configuration = combine(configuration, level)
    configuration_row = members(configuration)
    if levels:
        configuration_scenario = nested_scenario[configuration_row]
        scenario_row = configuration_row[members(configuration_scenario)]
    else:  # each task is one configuration, and not looking that up is faster
        configuration_scenario = np.arange(len(configuration_row))
        scenario_row = configuration_row
    return Episodes(
        score=scores,
        configuration=configuration,
        scenario=configuration_scenario,
        levels={axis: level[configuration_row] for axis, level in levels.items()},
        app=apps[scenario_row],
        scenario_labels=scenario_labels[scenarios[scenario_row]],
        app_labels=app_labels,
    )


def _in_order_of_app(apps: Codes, scenarios: Codes) -> Codes:
    """`combine(apps, scenarios)`, but faster if no two apps have a scenario of one label."""
    app = apps[members(scenarios)]
    if not np.array_equal(app[scenarios], apps):
        return combine(apps, scenarios)
    order = np.argsort(app.astype(np.min_scalar_type(app.max())), kind="stable")
    rank = np.empty(len(order), np.int64)
    rank[order] = np.arange(len(order))
    return rank[scenarios]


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
