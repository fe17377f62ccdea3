"""An agent's rate: with apps weighing equally, with tasks weighing equally, and in each app."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from sim import stats
from sim.analysis.agents import Agents, app_names, having, natural, nested
from sim.analysis.findings import Block, section, share, span
from sim.core.errors import InputError, unknown
from sim.model.trajectories import Trajectories
from sim.stats.rates import METHOD, rate_intervals

Estimator = Callable[[Sequence[stats.Episodes]], list[stats.Interval]]
"""Gives an interval for each of several sets of trajectories."""
WEIGHTED_KEYS = {"app_weighted": "apps weigh equally", "task_weighted": "tasks weigh equally"}
_ENDS = ("estimate", "se", "low", "high")


def estimator(method: str, seed: int) -> Estimator:
    methods: dict[str, Estimator] = {
        METHOD: rate_intervals,
        "cluster-t": lambda parts: [stats.cluster_t(part) for part in parts],
        "bootstrap": lambda parts: [stats.bootstrap(part, seed=seed) for part in parts],
    }
    if method not in methods:
        raise InputError(f"--method: {unknown('method', str(method), methods)}")
    return methods[method]


def headline(
    rows: Trajectories, weighting: str, intervals: Estimator
) -> tuple[dict[str, Any], list[str]]:
    """The JSON keys of one agent's rate, and the remarks that go with it."""
    if not len(having(rows)):
        weighted = [key + end for key in WEIGHTED_KEYS for end in ("", "_low", "_high")]
        return dict.fromkeys([*_ENDS, *weighted], math.nan) | {"method": None, "tasks": 0}, []
    in_apps = nested(rows)
    if len(in_apps.app_labels) > 1:
        by_app, by_task = intervals([in_apps, nested(rows, weighting="tasks")])
    else:
        by_app = by_task = intervals([in_apps])[0]
    chosen = by_app if weighting == "apps" else by_task
    remarks = list(chosen.notes)
    if lost := sorted(app_names(rows) - set(in_apps.app_labels)):
        remarks.append(f"The rate leaves out apps with no score: {', '.join(map(repr, lost))}.")
    fields = {**ends(chosen), **weighted_fields(by_app, by_task)}
    return fields | {"method": chosen.method, "tasks": len(in_apps.app)}, remarks


def app_rows(rows: Trajectories, intervals: Estimator) -> list[dict[str, Any]]:
    """One agent's JSON list `apps`. It is empty if the agent ran in only one."""
    if not len(having(rows)) or len(app_names(rows)) == 1:
        return []
    apps = nested(rows).by_app()
    found = dict(zip(apps, intervals(list(apps.values())), strict=True))
    return [
        {"app": app, **ends(found[app]), "tasks": len(apps[app].app)}
        for app in sorted(apps, key=natural)
    ]


def ends(interval: stats.Interval) -> dict[str, Any]:
    """The JSON keys `estimate`, `se`, `low` and `high`.

    Args:
        interval: Of a rate.
    """
    return {key: getattr(interval, key) for key in _ENDS}


def weighted_fields(by_app: stats.Interval, by_task: stats.Interval) -> dict[str, Any]:
    """The JSON keys `app_weighted` and `task_weighted`, each with `_low` and `_high`.

    Args:
        by_app: The interval in which apps weigh equally.
        by_task: The one in which tasks do.
    """
    fields: dict[str, Any] = {}
    for key, found in zip(WEIGHTED_KEYS, (by_app, by_task), strict=True):
        fields |= {key: found.estimate, f"{key}_low": found.low, f"{key}_high": found.high}
    return fields


def rate_name(agents: Agents, of_rubrics: bool) -> str:
    """What the agents' rate should be called."""
    if not all(np.isin(rows.column("worst_case"), (0, 1)).all() for rows in agents.values()):
        return "Mean score"
    return "Perfect rate (all rubrics pass)" if of_rubrics else "Success rate"


def weightings_differ(rows: Sequence[Mapping[str, Any]]) -> bool:
    """Whether any row's two weightings would print differently.

    Args:
        rows: Each has the keys of `weighted_fields`.
    """
    return any(share(row["app_weighted"]) != share(row["task_weighted"]) for row in rows)


def other_weighting(weighting: str) -> str:
    """The opening of a sentence about the weighting that was not chosen.

    Args:
        weighting: The one that was: "apps" or "tasks".
    """
    if weighting == "apps":
        return "If tasks weigh equally, as on leaderboards (--weighting tasks)"
    return "If apps weigh equally (--weighting apps)"


def weighting_blocks(rows: Sequence[Mapping[str, Any]], weighting: str) -> list[Block]:
    """A table of the rates under the other weighting, or nothing if they are the same.

    Args:
        rows: Each has `agent` and the keys of `weighted_fields`.
        weighting: The one that was chosen: "apps" or "tasks".
    """
    if not weightings_differ(rows):
        return []
    key = "task_weighted" if weighting == "apps" else "app_weighted"
    lines = (
        (row["agent"], share(row[key]), span(row[f"{key}_low"], row[f"{key}_high"])) for row in rows
    )
    return section(f"{other_weighting(weighting)}:", ("Agent", "Rate", "Interval"), lines)
